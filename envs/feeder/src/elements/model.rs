//! What an element contributes to the power flow.

use crate::error::{Error, Result};
use crate::flow::Law;
use crate::matrix::{Complex, Matrix};

pub const SQRT_3: f64 = 1.732_050_807_568_877_2;

/// An element's admittances and currents, indexed by terminal and then conductor.
#[derive(Clone, Debug, Default)]
pub struct Model {
    pub phases: usize,
    /// In each terminal: the phases, then perhaps a neutral.
    pub conductors: usize,
    pub terminals: usize,
    /// A second terminal that the script leaves out is grounded.
    pub is_shunt_by_default: bool,
    /// Empty for loads and generators.
    pub admittance: Matrix,
    /// The admittance without shunts, from which voltage bases are found.
    pub series: Matrix,
    /// A source's Norton currents.
    pub injection: Vec<Complex>,
    pub branches: Vec<Branch>,
}

impl Model {
    /// An element that is just its admittance matrix.
    pub fn passive(phases: usize, terminals: usize, admittance: Matrix) -> Self {
        let conductors = admittance.order() / terminals;
        let series = admittance.clone();
        Self { phases, conductors, terminals, admittance, series, ..Self::default() }
    }

    /// An element whose two terminals are joined by `admittance`, and whose second is grounded
    /// unless the script names a bus for it.
    pub fn shunt_or_series(admittance: &Matrix) -> Self {
        let model = Self::passive(admittance.order(), 2, admittance.between_terminals());
        Self { is_shunt_by_default: true, ..model }
    }
}

/// One phase of a load or a generator.
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    /// Conductors of the element.
    pub ends: [usize; 2],
    pub rated_volts: f64,
    /// Drawn at rated voltage, in VA.
    pub power: Complex,
    pub law: Law,
}

impl Branch {
    pub fn admittance(&self) -> Complex {
        self.power.conj() / (self.rated_volts * self.rated_volts)
    }
}

/// How the phases of a load, generator, capacitor or reactor are joined and rated.
#[derive(Clone, Copy, Debug)]
pub struct Connection {
    pub phases: usize,
    pub is_delta: bool,
    /// Line to line for two or three phases, and otherwise across the branch.
    pub kv: f64,
}

impl Default for Connection {
    fn default() -> Self {
        Self { phases: 3, is_delta: false, kv: 12.47 }
    }
}

impl Connection {
    /// Across one branch.
    pub fn rated_volts(&self) -> f64 {
        let is_line_to_line = !self.is_delta && matches!(self.phases, 2 | 3);
        1e3 * self.kv / if is_line_to_line { SQRT_3 } else { 1.0 }
    }

    /// A delta of one or two phases is open, and so needs a conductor more.
    fn conductors(&self) -> usize {
        self.phases + usize::from(!self.is_delta || self.phases < 3)
    }

    fn ends(&self, phase: usize) -> [usize; 2] {
        [phase, if self.is_delta { (phase + 1) % self.conductors() } else { self.phases }]
    }

    /// A load that draws `kva` in all.
    pub fn drawing(&self, kva: Complex, law: Law) -> Model {
        let (power, rated_volts) = (kva * 1e3 / self.phases as f64, self.rated_volts());
        let branch = |phase| Branch { ends: self.ends(phase), rated_volts, power, law };
        Model {
            phases: self.phases,
            conductors: self.conductors(),
            terminals: 1,
            branches: (0..self.phases).map(branch).collect(),
            ..Model::default()
        }
    }

    /// A bank with `admittance` in each branch.
    pub fn bank(&self, admittance: Complex) -> Model {
        if !self.is_delta {
            return Model::shunt_or_series(&Matrix::diagonal(self.phases, admittance));
        }
        let mut matrix = Matrix::zeros(self.conductors());
        (0..self.phases).for_each(|p| matrix.couple(self.ends(p), self.ends(p), admittance));
        Model { series: Matrix::default(), ..Model::passive(self.phases, 1, matrix) }
    }
}

/// Negative for a leading power factor, which is written negative.
pub fn kvar_per_kw(power_factor: f64) -> f64 {
    (power_factor.powi(-2) - 1.0).sqrt().copysign(power_factor)
}

pub fn admittance_of(impedance: &Matrix) -> Result<Matrix> {
    impedance.inverse().ok_or_else(|| Error::new("its impedance is zero, singular or out of range"))
}
