//! `Reactor` and `Fault`: a plain impedance, in shunt or in series.

use std::f64::consts::TAU;

use super::model::{Connection, Model, admittance_of};
use super::{Class, ControlMode, Edit, Element, Study};
use crate::error::{Result, bail, ensure};
use crate::matrix::{Complex, Matrix};
use crate::script::Value;

pub const CLASS: Class = Class::wired(
    "reactor",
    "bus1 bus2 phases kvar kv conn rmatrix xmatrix parallel r x rp z1 z2 z0 z rcurve lcurve lmh \
     normamps emergamps faultrate pctperm repair basefreq enabled like",
    |study| Box::new(Reactor::new(study)),
);

pub const FAULT_CLASS: Class = Class::wired(
    "fault",
    "bus1 bus2 phases r %stddev gmatrix ontime temporary minamps normamps emergamps faultrate \
     pctperm repair basefreq enabled like",
    |study| {
        let connection = Connection::new(1, false, 12.47);
        let (given, impedance) = (Given::Ohms, Complex::new(1e-4, 0.0));
        Box::new(Reactor { connection, given, impedance, ..Reactor::new(study) })
    },
);

/// Which properties fix the impedance: the kind that was set last.
#[derive(Clone, Copy, Debug)]
enum Given {
    Kvar,
    Ohms,
    Matrices,
    Sequences,
}

#[derive(Clone, Debug)]
pub struct Reactor {
    connection: Connection,
    given: Given,
    kvar: f64,
    impedance: Complex,
    /// Across each branch. Zero means none.
    parallel_ohms: f64,
    /// Resistance and reactance.
    matrices: [Vec<f64>; 2],
    matrices_are_parallel: bool,
    z1: Complex,
    z2: Option<Complex>,
    z0: Option<Complex>,
    base_frequency: f64,
    /// When a fault begins, if it is not there from the start. Only timed controls bring it on.
    on_seconds: Option<f64>,
    is_temporary: bool,
}

impl Reactor {
    fn new(study: &Study) -> Self {
        Self {
            connection: Connection::default(),
            given: Given::Kvar,
            kvar: 100.0,
            impedance: Complex::ZERO,
            parallel_ohms: 0.0,
            matrices: Default::default(),
            matrices_are_parallel: false,
            z1: Complex::ZERO,
            z2: None,
            z0: None,
            base_frequency: study.frequency,
            on_seconds: None,
            is_temporary: false,
        }
    }

    /// Whether it is a fault that comes or goes while controls are timed.
    pub fn is_timed(&self) -> bool {
        self.on_seconds.is_some() || self.is_temporary
    }

    fn coupled_admittance(&self, frequency_ratio: f64) -> Result<Matrix> {
        let n = self.connection.phases;
        ensure!(!self.connection.is_delta, "coupled phases cannot be in delta");
        let scaled = |z: Complex| Complex::new(z.re, z.im * frequency_ratio);
        if let Given::Sequences = self.given {
            let sequences =
                [None, self.z2, self.z0].map(|z| z.filter(|_| n > 1).unwrap_or(self.z1));
            return admittance_of(&Matrix::from_sequences(n, sequences).map(scaled));
        }
        let [r, x] = &self.matrices;
        ensure!(
            r.len() == n * n && x.len() == n * n,
            "it needs `rmatrix` and `xmatrix` of order {n}"
        );
        let impedance = Matrix::from_fn(n, |i, j| scaled(Complex::new(r[i * n + j], x[i * n + j])));
        if !self.matrices_are_parallel {
            return admittance_of(&impedance);
        }
        let conductance = admittance_of(&impedance.map(|z| z.re.into()))?;
        let susceptance = admittance_of(&impedance.map(|z| Complex::new(0.0, z.im)))?;
        Ok(Matrix::from_fn(n, |i, j| conductance[(i, j)] + susceptance[(i, j)]))
    }
}

impl Element for Reactor {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        let phases = self.connection.phases;
        match property {
            "bus1" => edit.connect(0, value)?,
            "bus2" => edit.connect(1, value)?,
            "phases" | "kv" | "conn" => self.connection.set(property, value)?,
            "kvar" => (self.kvar, self.given) = (value.number()?, Given::Kvar),
            "r" => self.impedance.re = value.number()?,
            "x" => (self.impedance.im, self.given) = (value.number()?, Given::Ohms),
            "z" => (self.impedance, self.given) = (value.complex()?, Given::Ohms),
            "lmh" => {
                self.impedance.im = TAU * self.base_frequency * 1e-3 * value.number()?;
                self.given = Given::Ohms;
            }
            "rp" => self.parallel_ohms = value.number()?,
            "rmatrix" => (self.matrices[0], self.given) = (value.matrix(phases)?, Given::Matrices),
            "xmatrix" => (self.matrices[1], self.given) = (value.matrix(phases)?, Given::Matrices),
            "parallel" => self.matrices_are_parallel = value.yes()?,
            "z1" => (self.z1, self.given) = (value.complex()?, Given::Sequences),
            "z2" => self.z2 = Some(value.complex()?),
            "z0" => self.z0 = Some(value.complex()?),
            "basefreq" => self.base_frequency = value.positive()?,
            "ontime" if value.number()? > 0.0 || self.on_seconds.is_some() => {
                self.on_seconds = Some(value.number()?);
            }
            "temporary" => self.is_temporary = value.yes()?,
            "rcurve" | "lcurve" | "gmatrix" => bail!("it is not supported"),
            _ => {}
        }
        Ok(())
    }

    fn model(&self, study: &Study) -> Result<Option<Model>> {
        let ratio = study.frequency / self.base_frequency;
        let connection = &self.connection;
        if let Some(on_seconds) = self.on_seconds {
            let is_clocked = matches!(study.control_mode, ControlMode::Time | ControlMode::Event);
            ensure!(
                !is_clocked || (study.seconds <= on_seconds && !study.mode.follows_shapes()),
                "a fault that comes on under `ControlMode=time` or `event` is not supported"
            );
            return Ok(Some(connection.bank(Complex::ZERO)));
        }
        let reactance = match self.given {
            Given::Kvar => {
                connection.rated_volts().powi(2) * connection.phases as f64 / 1e3 / self.kvar
            }
            Given::Ohms => self.impedance.im,
            Given::Matrices | Given::Sequences => {
                return Ok(Some(Model::shunt_or_series(&self.coupled_admittance(ratio)?)));
            }
        };
        let leak = if self.parallel_ohms == 0.0 { 0.0 } else { 1.0 / self.parallel_ohms };
        Ok(Some(connection.bank(Complex::new(self.impedance.re, reactance * ratio).inv() + leak)))
    }
}
