//! Loads that a program attaches to a feeder, and varies from solve to solve.

use super::Circuit;
use crate::elements::{Branch, kvar_per_kw};
use crate::error::{Result, ensure};
use crate::flow::Law;
use crate::matrix::Complex;

/// Names an added load, in the circuit that gave it and in that circuit's clones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoadId(pub(crate) usize);

/// A single-phase load of constant power between `vmin_pu` and `vmax_pu`: OpenDSS's model 1.
#[derive(Clone, Debug)]
pub struct AddedLoad {
    bus: String,
    phase: u16,
    /// `None` is ground.
    other_phase: Option<u16>,
    rated_kv: f64,
    vmin_pu: f64,
    vmax_pu: f64,
    pub(crate) typical_kw: f64,
    pub(crate) kvar_per_kw: f64,
    pub(crate) siemens_per_kva: f64,
}

impl AddedLoad {
    /// From a phase to ground, rated line to neutral.
    pub fn wye(bus: impl AsRef<str>, phase: u16, rated_kv: f64) -> Self {
        Self {
            bus: bus.as_ref().to_owned(),
            phase,
            other_phase: None,
            rated_kv,
            vmin_pu: 0.95,
            vmax_pu: 1.05,
            typical_kw: 0.0,
            kvar_per_kw: 0.0,
            siemens_per_kva: 1e-3 / (rated_kv * rated_kv),
        }
    }

    /// Between two phases, rated line to line.
    pub fn delta(bus: impl AsRef<str>, phase: u16, other_phase: u16, rated_kv: f64) -> Self {
        Self { other_phase: Some(other_phase), ..Self::wye(bus, phase, rated_kv) }
    }

    /// Negative when leading. The default is 1.
    #[must_use]
    pub fn power_factor(self, power_factor: f64) -> Self {
        Self { kvar_per_kw: kvar_per_kw(power_factor), ..self }
    }

    /// Below this share of its rating, the load sheds power. The default is 0.95.
    #[must_use]
    pub fn vmin_pu(self, vmin_pu: f64) -> Self {
        Self { vmin_pu, ..self }
    }

    /// Above this share of its rating, the load is an impedance. The default is 1.05.
    #[must_use]
    pub fn vmax_pu(self, vmax_pu: f64) -> Self {
        Self { vmax_pu, ..self }
    }

    /// The power at which it starts, and which the matrix holds: solves are quickest near it.
    /// The default is 0.
    #[must_use]
    pub fn typical_kw(self, typical_kw: f64) -> Self {
        Self { typical_kw, ..self }
    }

    pub(crate) fn branch(&self) -> Branch {
        const VLOW_PU: f64 = 0.5;
        Branch {
            ends: [0, 1],
            rated_volts: 1e3 * self.rated_kv,
            power: Complex::new(1.0, self.kvar_per_kw) * 1e3 * self.typical_kw,
            law: Law::load(Law::CONSTANT_POWER, [VLOW_PU, self.vmin_pu, self.vmax_pu]),
        }
    }

    /// Checks the load, and finds the nodes at its ends.
    pub(super) fn locate(&self, circuit: &Circuit) -> Result<[Option<usize>; 2]> {
        let Self { bus, rated_kv, vmin_pu, vmax_pu, .. } = self;
        let load = format!("a load at bus `{bus}`");
        ensure!(*rated_kv > 0.0 && rated_kv.is_finite(), "{load} cannot be rated {rated_kv} kV");
        ensure!(self.kvar_per_kw.is_finite(), "{load} needs a power factor from -1 to 1, not 0");
        ensure!(self.branch().admittance().is_finite(), "{load} needs a finite power");
        ensure!(0.0 <= *vmin_pu && vmin_pu < vmax_pu, "{load} needs 0 <= vmin_pu < vmax_pu");
        ensure!(self.other_phase != Some(self.phase), "{load} needs two different phases");
        let live_node = |phase| {
            let node = circuit.node(bus, phase)?;
            ensure!(
                circuit.nodes[node].is_energized,
                "phase {phase} of bus `{bus}` is not energized"
            );
            Ok(node)
        };
        Ok([Some(live_node(self.phase)?), self.other_phase.map(live_node).transpose()?])
    }
}
