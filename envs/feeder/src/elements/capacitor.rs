//! `Capacitor`: a shunt or series bank, switched in steps.

use std::f64::consts::TAU;

use super::model::{Connection, Model, admittance_of};
use super::{Class, Edit, Element, Study};
use crate::error::{Result, ensure};
use crate::limits;
use crate::matrix::{Complex, Matrix};
use crate::script::Value;

pub const CLASS: Class = Class::wired(
    "capacitor",
    "bus1 bus2 phases kvar kv conn cmatrix cuf r xl harm numsteps states normamps emergamps \
     faultrate pctperm repair basefreq enabled like",
    |study| Box::new(Capacitor::new(study)),
);

#[derive(Clone, Copy, Debug)]
pub struct Step {
    kvar: f64,
    microfarads: f64,
    /// In series with each phase, outside a delta, in ohms.
    filter: Complex,
    /// If not zero, the harmonic that the filter's reactance is tuned to.
    harmonic: f64,
    pub is_closed: bool,
}

/// Which property fixes the size: the one that was set last.
#[derive(Clone, Debug)]
enum Given {
    Kvar,
    Microfarads,
    Matrix(Vec<f64>),
}

#[derive(Clone, Debug)]
pub struct Capacitor {
    connection: Connection,
    pub steps: Vec<Step>,
    /// The number of the last closed step. A control switches from there, past any open before it.
    pub last_step: usize,
    given: Given,
    base_frequency: f64,
}

impl Capacitor {
    fn new(study: &Study) -> Self {
        let filter = Complex::ZERO;
        Self {
            connection: Connection::default(),
            steps: vec![Step {
                kvar: 1200.0,
                microfarads: 0.0,
                filter,
                harmonic: 0.0,
                is_closed: true,
            }],
            last_step: 1,
            given: Given::Kvar,
            base_frequency: study.frequency,
        }
    }

    pub fn is_delta(&self) -> bool {
        self.connection.is_delta
    }

    pub fn kvar(&self) -> f64 {
        self.steps.iter().map(|step| step.kvar).sum()
    }

    pub fn closed_steps(&self) -> usize {
        self.steps.iter().filter(|step| step.is_closed).count()
    }

    /// Closes the first `count` steps, and opens the rest.
    pub fn set_closed_steps(&mut self, count: usize) {
        self.steps.iter_mut().enumerate().for_each(|(k, step)| step.is_closed = k < count);
        self.last_step = count;
    }

    /// Closes the next step, or opens the last.
    pub fn switch_step(&mut self, closes: bool) {
        if closes && self.last_step < self.steps.len() {
            self.steps[self.last_step].is_closed = true;
            self.last_step += 1;
        } else if !closes && self.last_step > 0 {
            self.last_step -= 1;
            self.steps[self.last_step].is_closed = false;
        }
    }

    /// A step's admittance in each branch, and the impedance of its filter.
    fn parts(&self, step: &Step, frequency: f64) -> [Complex; 2] {
        let at_base = match self.given {
            Given::Kvar => {
                1e3 * step.kvar
                    / self.connection.phases as f64
                    / self.connection.rated_volts().powi(2)
            }
            _ => TAU * self.base_frequency * 1e-6 * step.microfarads,
        };
        let ratio = frequency / self.base_frequency;
        let is_tuned = step.harmonic != 0.0 && at_base != 0.0;
        let reactance =
            if is_tuned { 1.0 / (at_base * step.harmonic.powi(2)) } else { step.filter.im };
        let resistance = if step.filter.re == 0.0 { reactance / 1e3 } else { step.filter.re };
        [Complex::new(0.0, at_base * ratio), Complex::new(resistance, reactance * ratio)]
    }

    fn delta(&self, closed: impl Iterator<Item = [Complex; 2]>) -> Result<Model> {
        let mut model = self.connection.bank(Complex::ZERO);
        let (order, phases) = (model.conductors, self.connection.phases);
        for [bare, filter] in closed {
            // The currents are Y·(V − Z·I), so (1 + Y·Z)⁻¹·Y·V.
            let y = self.connection.bank(bare).admittance;
            let loaded = Matrix::from_fn(order, |i, j| {
                f64::from(i == j) + y[(i, j)] * filter * f64::from(j < phases)
            });
            let inverse = admittance_of(&loaded)?;
            model.admittance = Matrix::from_fn(order, |i, j| {
                let added: Complex = (0..order).map(|k| inverse[(i, k)] * y[(k, j)]).sum();
                model.admittance[(i, j)] + added
            });
        }
        Ok(model)
    }
}

impl Element for Capacitor {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        match property {
            "bus1" => edit.connect(0, value)?,
            "bus2" => edit.connect(1, value)?,
            "phases" | "kv" | "conn" => self.connection.set(property, value)?,
            "basefreq" => self.base_frequency = value.positive()?,
            "cmatrix" => self.given = Given::Matrix(value.matrix(self.connection.phases)?),
            "numsteps" => {
                let count = value.count(limits::CAPACITOR_STEPS)?;
                let mut step = self.steps[0];
                if self.steps.len() == 1 && count > 1 {
                    // The bank is divided, and keeps its size.
                    step.kvar /= count as f64;
                    step.filter *= count as f64;
                    step.is_closed = true;
                    self.steps.clear();
                }
                let was_one = self.steps.is_empty();
                self.steps.resize(count, step);
                self.last_step = if was_one { count } else { self.last_step.min(count) };
            }
            "kvar" | "cuf" | "r" | "xl" | "harm" | "states" => {
                let (numbers, count) = (value.numbers()?, self.steps.len());
                ensure!(numbers.len() == count, "expected a value for each of {count} steps");
                for (step, number) in self.steps.iter_mut().zip(numbers) {
                    match property {
                        "kvar" => (step.kvar, self.given) = (number, Given::Kvar),
                        "cuf" => (step.microfarads, self.given) = (number, Given::Microfarads),
                        "r" => step.filter.re = number,
                        "xl" => (step.filter.im, step.harmonic) = (number, 0.0),
                        "harm" => step.harmonic = number,
                        _ => step.is_closed = number == 1.0,
                    }
                }
                if property == "states" {
                    self.last_step =
                        self.steps.iter().rposition(|s| s.is_closed).map_or(0, |k| k + 1);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn model(&self, study: &Study) -> Result<Option<Model>> {
        let closed = self.steps.iter().filter(|step| step.is_closed);
        let Given::Matrix(microfarads) = &self.given else {
            let is_by_kvar = matches!(self.given, Given::Kvar);
            ensure!(
                !is_by_kvar || closed.clone().all(|step| step.kvar == self.steps[0].kvar),
                "steps of unequal kvar are not supported, since OpenDSS sizes each as the first; \
                 declare a bank for each"
            );
            ensure!(
                !self.connection.is_delta || closed.clone().count() <= 1,
                "several closed steps in delta are not supported, since OpenDSS counts some of \
                 them twice; declare a bank for each"
            );
            let parts = closed.map(|step| self.parts(step, study.frequency));
            if self.connection.is_delta {
                return self.delta(parts).map(Some);
            }
            let admittance = parts.map(|[bare, filter]| bare / (1.0 + bare * filter)).sum();
            return Ok(Some(self.connection.bank(admittance)));
        };
        let phases = self.connection.phases;
        ensure!(microfarads.len() == phases * phases, "`phases` must come before `cmatrix`");
        let is_plain = self.steps.iter().all(|s| s.filter == Complex::ZERO && s.harmonic == 0.0);
        ensure!(is_plain && !self.connection.is_delta, "`cmatrix` needs a plain wye bank");
        let scale = Complex::new(0.0, TAU * study.frequency * 1e-6 * closed.count() as f64);
        let admittance = Matrix::from_fn(phases, |i, j| scale * microfarads[i * phases + j]);
        Ok(Some(Model::shunt_or_series(&admittance)))
    }
}
