//! `LineCode`: a line's constants per unit length, as sequence values or as matrices.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::{Class, Edit, Element};
use crate::error::{Result, ensure};
use crate::limits;
use crate::matrix::{Complex, Matrix};
use crate::script::Value;

pub const CLASS: Class = Class::data(
    "linecode",
    "nphases r1 x1 r0 x0 c1 c0 units rmatrix xmatrix cmatrix basefreq normamps emergamps \
     faultrate pctperm repair kron rg xg rho neutral b1 b0 seasons ratings linetype like",
    |study| {
        Box::new(LineCode { constants: Constants::new(study.frequency), ..LineCode::default() })
    },
);

/// Resistance and reactance in ohms, and capacitance in nanofarads.
const R: usize = 0;
const X: usize = 1;
const C: usize = 2;

/// The constants that lines and line codes have in common.
#[derive(Clone, Debug, Default)]
pub struct Constants {
    pub phases: usize,
    /// Positive and zero sequence, of each quantity.
    pub sequences: [[f64; 2]; 3],
    /// Whether the sequence values hold, rather than the matrices.
    pub is_symmetric: bool,
    /// The sequence values that stand in for a matrix that was not given.
    fallback: [[f64; 2]; 3],
    matrices: [Option<Arc<[f64]>>; 3],
    pub base_frequency: f64,
    /// The earth return's share of the impedance, and the earth's resistivity in ohm-metres.
    earth: Complex,
    pub resistivity: f64,
}

impl Constants {
    pub fn new(base_frequency: f64) -> Self {
        let sequences = [[0.058, 0.1784], [0.1206, 0.4047], [3.4, 1.6]];
        Self {
            phases: 3,
            sequences,
            is_symmetric: true,
            fallback: sequences,
            matrices: Default::default(),
            base_frequency,
            earth: Complex::new(0.01805, 0.155081),
            resistivity: 100.0,
        }
    }

    /// Sets a shared property. Returns whether it was an impedance or a capacitance.
    pub fn set(&mut self, property: &str, value: Value) -> Result<bool> {
        let nanofarads_per_microsiemens = 1e3 / (TAU * self.base_frequency);
        let quantity = match property.as_bytes()[0] {
            b'r' => R,
            b'x' => X,
            _ => C,
        };
        match property {
            "r1" | "x1" | "c1" | "b1" | "r0" | "x0" | "c0" | "b0" => {
                let scale =
                    if property.starts_with('b') { nanofarads_per_microsiemens } else { 1.0 };
                let sequence = usize::from(property.ends_with('0'));
                self.sequences[quantity][sequence] = value.number()? * scale;
                self.is_symmetric = true;
                return Ok(true);
            }
            "rmatrix" | "xmatrix" | "cmatrix" => {
                self.matrices[quantity] = Some(value.matrix(self.phases)?.into());
                self.is_symmetric = false;
                return Ok(true);
            }
            "basefreq" => self.base_frequency = value.positive()?,
            "rg" => self.earth.re = value.number()?,
            "xg" => self.earth.im = value.number()?,
            "rho" => self.resistivity = value.positive()?,
            _ => {}
        }
        Ok(false)
    }

    pub fn forget_earth(&mut self) {
        let default = Self::new(self.base_frequency);
        (self.earth, self.resistivity) = (default.earth, default.resistivity);
    }

    /// Replaces the matrices by those of the sequence values.
    pub fn rebuild(&mut self) {
        (self.fallback, self.matrices) = (self.sequences, Default::default());
    }

    /// On a line, a lone phase has the positive-sequence values, as has each phase of a
    /// positive-sequence circuit.
    pub fn rebuild_for_line(&mut self, is_positive_sequence: bool) {
        if self.phases == 1 || is_positive_sequence {
            self.sequences = self.sequences.map(|[positive, _]| [positive; 2]);
        }
        self.rebuild();
    }

    pub fn scale_capacitance(&mut self, factor: f64) {
        self.sequences[C] = self.sequences[C].map(|nanofarads| nanofarads * factor);
    }

    fn entry(&self, quantity: usize, i: usize, j: usize) -> f64 {
        let [positive, zero] = self.fallback[quantity];
        match &self.matrices[quantity] {
            Some(matrix) => matrix[i * self.phases + j],
            None if i == j => (2.0 * positive + zero) / 3.0,
            None => (zero - positive) / 3.0,
        }
    }

    /// The series impedance and the shunt admittance per unit length.
    pub fn at(&self, frequency: f64) -> [Matrix; 2] {
        let ratio = frequency / self.base_frequency;
        // Away from the base frequency, the earth return changes as Carson's first terms do.
        let depth = 658.5 * (self.resistivity / self.base_frequency).sqrt();
        let earth_resistance = self.earth.re * (ratio - 1.0);
        let earth_reactance = -0.5 * self.earth.im / depth.ln() * ratio.ln();
        let impedance = Matrix::from_fn(self.phases, |i, j| {
            let reactance = (self.entry(X, i, j) + earth_reactance) * ratio;
            Complex::new(self.entry(R, i, j) + earth_resistance, reactance)
        });
        let susceptance = |i, j| Complex::new(0.0, TAU * frequency * 1e-9 * self.entry(C, i, j));
        [impedance, Matrix::from_fn(self.phases, susceptance)]
    }

    /// Removes a conductor that is grounded all along.
    fn reduce(&mut self, neutral: usize) {
        let mut impedance = Matrix::from_fn(self.phases, |i, j| {
            Complex::new(self.entry(R, i, j), self.entry(X, i, j))
        });
        impedance.eliminate(neutral);
        let kept = || (0..self.phases).filter(|&k| k != neutral);
        let pairs = || kept().flat_map(|i| kept().map(move |j| (i, j)));
        self.matrices = [
            Some(pairs().map(|at| impedance[at].re).collect()),
            Some(pairs().map(|at| impedance[at].im).collect()),
            Some(pairs().map(|(i, j)| self.entry(C, i, j)).collect()),
        ];
        self.phases -= 1;
    }
}

#[derive(Clone, Debug, Default)]
pub struct LineCode {
    pub constants: Constants,
    /// In metres.
    pub unit: Option<f64>,
    /// The conductor that `kron` removes, from 1. By default the last.
    neutral: Option<usize>,
}

impl Element for LineCode {
    fn set(&mut self, property: &str, value: Value, _: &mut Edit) -> Result<()> {
        let constants = &mut self.constants;
        match property {
            "nphases" => {
                constants.phases = value.count(limits::CONDUCTORS)?;
                constants.rebuild();
                self.neutral = None;
            }
            "units" => self.unit = value.length_unit()?,
            "neutral" => self.neutral = Some(value.non_negative()? as usize),
            "kron" => {
                let neutral = self.neutral.unwrap_or(constants.phases);
                if value.yes()? && !constants.is_symmetric && neutral > 0 {
                    ensure!(constants.phases > 1, "there is only one conductor");
                    ensure!(neutral <= constants.phases, "there is no conductor {neutral}");
                    constants.reduce(neutral - 1);
                    self.neutral = Some(0);
                }
            }
            _ => drop(constants.set(property, value)?),
        }
        Ok(())
    }

    fn end_edit(&mut self, _: &mut Edit) -> Result<()> {
        if self.constants.is_symmetric {
            self.constants.rebuild();
        }
        Ok(())
    }
}
