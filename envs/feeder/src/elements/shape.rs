//! `LoadShape` and `TShape`: values over time, and the shapes that an element follows.

use std::ops::Range;
use std::sync::Arc;

use super::library::Link;
use super::{Class, Edit, Element, Library, Mode, Study};
use crate::error::{Error, Result, ensure, excerpt};
use crate::limits;
use crate::matrix::Complex;
use crate::script::{Format, Value};

pub const CLASS: Class = Class::data(
    "loadshape",
    "npts interval mult hour mean stddev csvfile sngfile dblfile action qmult useactual pmax qmax \
     sinterval minterval pbase qbase pmult pqcsvfile memorymapping interpolation like",
    |_| Box::new(Shape::default()),
);

pub const TEMPERATURE_CLASS: Class = Class::data(
    "tshape",
    "npts interval temp hour mean stddev csvfile sngfile dblfile sinterval minterval action like",
    |_| Box::new(Shape { is_temperature: true, ..Shape::default() }),
);

const SAME_HOUR: f64 = 1e-5;

/// The hourly shape that OpenDSS calls `default`.
const DEFAULT_DAY: [f64; 24] = [
    0.677, 0.6256, 0.6087, 0.5833, 0.58028, 0.6025, 0.657, 0.7477, 0.832, 0.88, 0.94, 0.989, 0.985,
    0.98, 0.9898, 0.999, 1.0, 0.958, 0.936, 0.913, 0.876, 0.876, 0.828, 0.756,
];

/// A shape that cannot be read is an error only when something uses it, as most snapshots do not.
#[derive(Clone, Debug)]
pub struct Shape {
    is_temperature: bool,
    count: usize,
    /// In hours. Zero means that each point has its own hour.
    interval: f64,
    hours: Arc<[f64]>,
    active: Arc<[f64]>,
    /// Empty if none were given.
    reactive: Arc<[f64]>,
    /// Whether the values are kW and kvar, rather than multipliers.
    is_actual: bool,
    /// What `action=normalize` divides by. Zero means the peak.
    bases: [f64; 2],
    /// The active value of greatest size.
    peak_index: usize,
    peak_kvar: Option<f64>,
    problem: Option<Error>,
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            is_temperature: false,
            count: 0,
            interval: 1.0,
            hours: Arc::default(),
            active: Arc::default(),
            reactive: Arc::default(),
            is_actual: false,
            bases: [0.0; 2],
            peak_index: 0,
            peak_kvar: None,
            problem: None,
        }
    }
}

/// A shape's value at one time.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// For active and for reactive power.
    pub value: Complex,
    pub is_actual: bool,
}

fn peak_index(values: &[f64]) -> usize {
    (0..values.len()).fold(0, |best, k| if values[k].abs() > values[best].abs() { k } else { best })
}

impl Shape {
    fn check(&self) -> Result<()> {
        if let Some(problem) = &self.problem {
            return Err(problem.clone());
        }
        let is_whole = self.count > 0
            && self.active.len() >= self.count
            && (self.reactive.is_empty() || self.reactive.len() >= self.count)
            && (self.interval > 0.0 || self.hours.len() >= self.count);
        ensure!(is_whole, "its shape lacks some of its values or hours");
        Ok(())
    }

    /// The kW and kvar that a shape of actual values gives its user in a snapshot.
    pub fn actual_peak(&self) -> Result<Option<Complex>> {
        if !self.is_actual {
            return Ok(None);
        }
        self.check()?;
        let kvar = self.peak_kvar.or(self.reactive.get(self.peak_index).copied());
        Ok(Some(Complex::new(self.active[self.peak_index], kvar.unwrap_or(0.0))))
    }

    fn point(&self, index: usize) -> Complex {
        let active = self.active[index];
        let by_default = if self.is_actual { 0.0 } else { active };
        Complex::new(active, self.reactive.get(index).copied().unwrap_or(by_default))
    }

    pub fn period_hours(&self) -> f64 {
        match self.count {
            0 | 1 => 0.0,
            count if self.interval > 0.0 => count as f64 * self.interval,
            count => self.hours.get(count - 1).copied().unwrap_or(0.0),
        }
    }

    /// Those after the start of `hours`, and up to their end. An unreadable shape has none.
    pub fn points(&self, hours: Range<f64>) -> impl Iterator<Item = Complex> {
        let count = if self.check().is_ok() { self.count } else { 0 };
        let passed = |hour: f64| {
            if self.interval > 0.0 {
                (((hour + SAME_HOUR) / self.interval) as usize).min(count)
            } else {
                self.hours[..count].partition_point(|&own| own <= hour + SAME_HOUR)
            }
        };
        (passed(hours.start)..passed(hours.end)).map(|index| self.point(index))
    }

    fn at(&self, hour: f64) -> Result<Reading> {
        self.check()?;
        let value = if self.count == 1 {
            self.point(0)
        } else if self.interval > 0.0 {
            // Points are counted from 1, and point 0 is the last.
            let number = (hour / self.interval).round_ties_even() as usize % self.count;
            self.point(number.checked_sub(1).unwrap_or(self.count - 1))
        } else {
            self.between_points(hour)
        };
        Ok(Reading { value, is_actual: self.is_actual })
    }

    fn between_points(&self, hour: f64) -> Complex {
        let hours = &self.hours[..self.count];
        let period = hours[self.count - 1];
        let hour = if hour > period { hour - (hour / period).trunc() * period } else { hour };
        let next = hours.partition_point(|&own| own <= hour - SAME_HOUR).min(self.count - 1);
        if hours[next] - hour < SAME_HOUR {
            return self.point(next);
        }
        // Before its first point, a shape rises from zero at hour 0.
        let (since, from) =
            next.checked_sub(1).map_or((0.0, Complex::ZERO), |k| (hours[k], self.point(k)));
        from + (self.point(next) - from) * ((hour - since) / (hours[next] - since))
    }

    fn set_active(&mut self, values: Vec<f64>) {
        (self.count, self.peak_index) = (values.len(), peak_index(&values));
        self.active = values.into();
    }

    fn set_hours(&mut self, hours: Vec<f64>) -> Result<()> {
        ensure!(hours.is_sorted(), "there must be `npts` hours, in rising order");
        self.hours = hours.into();
        Ok(())
    }

    fn read_table(&mut self, property: &str, name: Value, edit: &mut Edit) -> Result<()> {
        let (has_hours, has_reactive) = (self.interval == 0.0, property == "pqcsvfile");
        let width = 1 + usize::from(has_hours) + usize::from(has_reactive);
        let mut columns = edit.files.table(Format::of(property), name.text(), width, self.count)?;
        if has_hours {
            self.set_hours(columns.remove(0))?;
        }
        self.set_active(columns.remove(0));
        if let Some(reactive) = columns.pop() {
            self.reactive = reactive.into();
        }
        Ok(())
    }

    fn normalize(&mut self, edit: &mut Edit) -> Result<()> {
        for (values, base) in [&mut self.active, &mut self.reactive].into_iter().zip(self.bases) {
            edit.files.spend_values(values.len())?;
            let peak = values.get(peak_index(values)).map_or(0.0, |peak| peak.abs());
            if let Some(divisor) = [base, peak].into_iter().find(|&divisor| divisor > 0.0) {
                *values = values.iter().map(|value| value / divisor).collect();
            }
        }
        self.is_actual = false;
        Ok(())
    }

    fn try_set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        match property {
            "npts" => self.count = value.count(limits::SHAPE_VALUES)?,
            "interval" => self.interval = value.non_negative()?,
            "minterval" => self.interval = value.non_negative()? * (1.0 / 60.0),
            "sinterval" => self.interval = value.non_negative()? * (1.0 / 3600.0),
            "mult" | "pmult" | "temp" => self.set_active(edit.files.array(value, self.count)?),
            "qmult" => self.reactive = edit.files.array(value, self.count)?.into(),
            "hour" => {
                self.set_hours(edit.files.array(value, self.count)?)?;
                if !self.is_temperature {
                    self.interval = 0.0;
                }
            }
            "csvfile" | "pqcsvfile" | "sngfile" | "dblfile" => {
                self.read_table(property, value, edit)?;
            }
            "action" if value.name().starts_with('n') => self.normalize(edit)?,
            "useactual" => self.is_actual = value.yes()?,
            "pbase" => self.bases[0] = value.number()?,
            "qbase" => self.bases[1] = value.number()?,
            "qmax" => self.peak_kvar = Some(value.number()?),
            "interpolation" => {
                ensure!(value.choice(&["avg", "edge"])? == "avg", "only `avg` is supported");
            }
            _ => {}
        }
        Ok(())
    }
}

impl Element for Shape {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        if let Err(error) = self.try_set(property, value, edit) {
            self.problem.get_or_insert_with(|| error.about(property).at(edit.location));
        }
        Ok(())
    }
}

/// The shapes that an element follows in each mode.
#[derive(Clone, Debug, Default)]
pub struct Shapes {
    pub daily: Option<Link<Shape>>,
    pub yearly: Option<Link<Shape>>,
}

impl Shapes {
    /// Takes the property `daily`, `yearly` or `duty`, or the same with `t` before it for a
    /// temperature. Returns the shape that it names.
    pub fn set(&mut self, property: &str, name: Value, edit: &Edit) -> Option<Link<Shape>> {
        let class = if property.starts_with('t') { "tshape" } else { "loadshape" };
        let name = name.name();
        let link = match Link::find(edit.library, class, &name) {
            Some(link) => Some(link),
            None if name == "none" => None,
            None if name == "default" && class == "loadshape" => {
                let mut shape = Shape::default();
                shape.set_active(DEFAULT_DAY.to_vec());
                Some(Link::unlisted(shape))
            }
            None => {
                let unknown = Error::new(format!("unknown {class} `{}`", excerpt(&name)));
                let problem = Some(unknown.at(edit.location));
                Some(Link::unlisted(Shape { problem, ..Shape::default() }))
            }
        };
        match property.trim_start_matches('t') {
            "daily" => self.daily.clone_from(&link),
            "yearly" => self.yearly.clone_from(&link),
            _ => {}
        }
        link
    }

    pub fn refresh(&mut self, library: &Library) {
        self.daily.iter_mut().chain(&mut self.yearly).for_each(|link| link.refresh(library));
    }

    /// `None` if it has no shape for the study's mode.
    pub fn at(&self, study: &Study) -> Result<Option<Reading>> {
        self.read(study, self.yearly.as_ref())
    }

    /// As [`at`](Self::at), but a year without a shape of its own repeats the day.
    pub fn at_repeating(&self, study: &Study) -> Result<Option<Reading>> {
        self.read(study, self.yearly.as_ref().or(self.daily.as_ref()))
    }

    fn read(&self, study: &Study, yearly: Option<&Link<Shape>>) -> Result<Option<Reading>> {
        let shape = match study.mode {
            Mode::Daily => self.daily.as_ref(),
            Mode::Yearly => yearly,
            _ => None,
        };
        shape.map(|shape| shape.at(study.hour())).transpose()
    }
}
