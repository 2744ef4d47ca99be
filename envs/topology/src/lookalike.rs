//! Seeded chronics for any grid, which vary around the mean day of one real chronic.

use chrono::{NaiveDateTime, TimeDelta, Timelike};
use rlgrid_core::random::{self, RngExt};
use rlgrid_core::{Result, require};

use crate::chronic::{Chronic, MAX_VALUES, Outages, Series};
use crate::grid::Grid;
use crate::library::Source;
use crate::nameplate::Generator;
use crate::synthetic::{
    Drift, GeneratorSettings, INTERVAL_MINUTES, LEVEL_HOURLY_CORRELATION, LOAD_NOISE, hour_of_day,
    normal, periodic,
};

/// Each is a standard deviation, relative to the mean, and a correlation over one hour.
const LEVEL: (f64, f64) = (0.046, LEVEL_HOURLY_CORRELATION);
const OWN_LOAD: (f64, f64) = (0.04, 0.82);
const SHARED_WIND: (f64, f64) = (0.35, 0.97);
const OWN_WIND: (f64, f64) = (0.2, 0.9);

/// One element's mean at each hour of the day.
type Profile = [f64; 24];

pub(crate) struct Lookalikes {
    settings: GeneratorSettings,
    names: Vec<String>,
    /// Of `load_p`, `load_q` and `gen_p`.
    profiles: [Vec<Profile>; 3],
    /// The real chronic, cut to one row.
    model: Chronic,
    maintainable: Vec<usize>,
}

impl Lookalikes {
    pub fn new(grid: &Grid, mut model: Chronic, settings: GeneratorSettings) -> Result<Self> {
        let values = 4 * settings.rows() * (grid.plate.loads.len() + grid.plate.generators.len());
        require!(
            values <= MAX_VALUES,
            "`env.generator.days` makes a chronic of over {MAX_VALUES} values"
        );
        let profiles = [0, 1, 2].map(|at| mean_day(&model, &model.actual[at]));
        model.actual = model.actual.map(|s| Series::constant(s.row(0).iter().map(|&x| x.into())));
        (model.forecast, model.maintenance, model.hazards) = Default::default();
        let maintainable =
            if settings.maintenance_chance > 0.0 { grid.meshed_lines() } else { Vec::new() };
        Ok(Self { names: settings.names(), settings, profiles, model, maintainable })
    }
}

fn mean_day(chronic: &Chronic, series: &Series) -> Vec<Profile> {
    let (mut sums, mut counts) = (vec![[0.0; 24]; series.row(0).len()], [0.0; 24]);
    for row in 0..chronic.rows {
        let hour = (chronic.time(row) + TimeDelta::minutes(30)).hour() as usize;
        counts[hour] += 1.0;
        sums.iter_mut().zip(series.row(row)).for_each(|(sum, &x)| sum[hour] += f64::from(x));
    }
    let mean = |sums: Profile| {
        let overall = sums.iter().sum::<f64>() / chronic.rows as f64;
        std::array::from_fn(|at| if counts[at] > 0.0 { sums[at] / counts[at] } else { overall })
    };
    sums.into_iter().map(mean).collect()
}

impl Source for Lookalikes {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn rows(&self, _: &Grid, _: usize) -> Result<usize> {
        Ok(self.settings.rows())
    }

    fn load(&self, grid: &Grid, id: usize) -> Result<Chronic> {
        let (rows, generators) = (self.settings.rows(), &grid.plate.generators);
        let stream = &mut random::stream(self.settings.seed, "chronic", id as u64);
        let interval = TimeDelta::minutes(INTERVAL_MINUTES.into());
        let first = NaiveDateTime::from(self.model.time(0).date()) + TimeDelta::days(id as i64 % 7);
        let mut drift = |(std, correlation)| Drift::new(std, correlation, stream);
        let (mut level, mut wind) = (drift(LEVEL), drift(SHARED_WIND));
        let mut loads: Vec<_> = grid.plate.loads.iter().map(|_| drift(OWN_LOAD)).collect();
        let mut winds: Vec<_> = generators.iter().map(|_| drift(OWN_WIND)).collect();
        let (mut actual, mut forecast) = <([Vec<f32>; 3], [Vec<f32>; 3])>::default();
        let (mut factors, mut weather, mut clearness) = (Vec::new(), Vec::new(), 1.0);
        for row in 0..=rows {
            let hour = hour_of_day(first + interval * row as i32);
            let drifts = loads.iter_mut().chain(&mut winds).chain([&mut level, &mut wind]);
            drifts.for_each(|drift| drift.advance(stream));
            if hour == 0.0 {
                clearness = stream.random_range(0.6..1.3);
            }
            weather.clear();
            weather.extend(generators.iter().zip(&winds).map(|(unit, own)| match &*unit.source {
                "wind" => (1.0 + wind.value + own.value).max(0.0),
                "solar" => clearness,
                _ => 1.0,
            }));
            let shared = self.settings.load_scale * (1.0 + level.value);
            factors.clear();
            factors.extend(loads.iter().map(|own| shared * (1.0 + own.value)));
            if row > 0 {
                self.push_row(grid, hour, &factors, &weather, &mut forecast);
            }
            if row < rows {
                factors.iter_mut().for_each(|factor| *factor *= 1.0 + LOAD_NOISE * normal(stream));
                self.push_row(grid, hour, &factors, &weather, &mut actual);
            }
        }
        let series = |[load_p, load_q, gen_p]: [Vec<f32>; 3]| {
            let [p, q] = [load_p, load_q].map(|values| Series::new(loads.len(), values));
            [p, q, Series::new(generators.len(), gen_p), self.model.actual[3].clone()]
        };
        let mut chronic = Chronic {
            rows,
            start: first - interval,
            interval_minutes: INTERVAL_MINUTES,
            actual: series(actual),
            forecast: series(forecast).map(Some),
            maintenance: Outages::default(),
            ..self.model.clone()
        };
        if self.settings.maintenance_chance > 0.0 {
            chronic.maintenance = self.settings.maintenance(&self.maintainable, &chronic, stream);
            chronic.random_maintenance = None;
        }
        Ok(chronic)
    }
}

impl Lookalikes {
    /// Adds the mean day's row at `hour`, with each load and each renewable generator times its
    /// factor. The other generators make up the difference, each in proportion to its room.
    fn push_row(
        &self,
        grid: &Grid,
        hour: f64,
        load_factors: &[f64],
        weather: &[f64],
        [load_p, load_q, gen_p]: &mut [Vec<f32>; 3],
    ) {
        let usual = |at: usize| self.profiles[at].iter().map(move |day| periodic(day, hour));
        let scaled = |at: usize| usual(at).zip(load_factors).map(|(mw, factor)| mw * factor);
        load_p.extend(scaled(0).map(|mw| mw as f32));
        load_q.extend(scaled(1).map(|mvar| mvar as f32));
        let units = || grid.plate.generators.iter().zip(usual(2)).zip(weather);
        let given =
            || units().map(|((unit, mw), factor)| (unit, (mw * factor).min(unit.max_mw.max(mw))));
        let lack = scaled(0).sum::<f64>() - usual(0).sum::<f64>() + usual(2).sum::<f64>()
            - given().map(|unit| unit.1).sum::<f64>();
        // A unit that idles on the mean day is held in reserve, and takes only a small part.
        let room = |(unit, mw): (&Generator, f64)| match unit.is_renewable() {
            true => 0.0,
            false if lack < 0.0 => (mw - unit.min_mw).max(0.0),
            false => (unit.max_mw - mw).max(0.0).min(mw.max(0.05 * unit.max_mw)),
        };
        let total_room: f64 = given().map(room).sum();
        let share = if total_room > 0.0 { (lack / total_room).clamp(-1.0, 1.0) } else { 0.0 };
        gen_p.extend(given().map(|unit| (unit.1 + share * room(unit)) as f32));
    }
}
