//! `RegControl`: the settings that move a transformer's tap.

use super::{Class, Edit, Element, Transformer};
use crate::error::{Result, bail, ensure};
use crate::limits;
use crate::matrix::Complex;
use crate::script::Value;

pub const CLASS: Class = Class::control(
    "regcontrol",
    "transformer winding vreg band ptratio ctprim r x bus delay reversible revvreg revband revr \
     revx tapdelay debugtrace maxtapchange inversetime tapwinding vlimit ptphase revthreshold \
     revdelay revneutral eventlog remoteptratio tapnum reset ldc_z rev_z cogen basefreq enabled \
     like",
    |_| Box::new(Regulator::default()),
);

/// Which phase a control measures.
#[derive(Clone, Copy, Debug)]
pub enum Sensed {
    /// From 0.
    Phase(usize),
    Least,
    Greatest,
    Mean,
}

impl Sensed {
    pub fn parse(value: Value) -> Result<Self> {
        Ok(match value.choice(&["min", "max", "avg"]) {
            Ok("min") => Self::Least,
            Ok("max") => Self::Greatest,
            Ok(_) => Self::Mean,
            Err(_) => Self::Phase(value.count(limits::CONDUCTORS)? - 1),
        })
    }

    /// The phase, and its reading. For a mean, the phase is the first.
    pub fn read(self, magnitudes: &[f64]) -> (usize, f64) {
        let phases = || 0..magnitudes.len();
        let order = |a: &usize, b: &usize| magnitudes[*a].total_cmp(&magnitudes[*b]);
        let phase = match self {
            Self::Phase(phase) => phases().find(|&p| p == phase),
            Self::Least => phases().min_by(order),
            Self::Greatest => phases().max_by(order),
            Self::Mean => return (0, magnitudes.iter().sum::<f64>() / magnitudes.len() as f64),
        };
        (phase.unwrap_or(0), magnitudes[phase.unwrap_or(0)])
    }
}

/// Voltages are on the secondary of the potential transformer.
#[derive(Clone, Debug)]
pub struct Regulator {
    pub transformer: Option<usize>,
    /// The winding that is measured, and the one whose tap moves, from 0.
    pub winding: usize,
    pub tap_winding: usize,
    pub target: f64,
    pub band: f64,
    /// On the winding's own voltage, whatever the compensator asks. Zero means none.
    pub ceiling: f64,
    pub pt_ratio: f64,
    pub sensed: Sensed,
    /// A bus that is measured instead of the winding.
    pub remote_bus: Option<String>,
    pub remote_pt_ratio: f64,
    /// The line-drop compensator: its drop at `ct_amps`, as a phasor or else as a magnitude.
    pub drop: Complex,
    pub drop_magnitude: f64,
    pub ct_amps: f64,
    pub delay: f64,
    /// Between the taps that follow the first.
    pub tap_delay: f64,
    /// Whether the delay shrinks as the voltage strays further.
    pub has_inverse_time: bool,
    pub most_steps_at_once: f64,
    pub is_reversible: bool,
    pub is_cogen: bool,
    pub reverse_kw: f64,
}

impl Default for Regulator {
    fn default() -> Self {
        Self {
            transformer: None,
            winding: 0,
            tap_winding: 0,
            target: 120.0,
            band: 3.0,
            ceiling: 0.0,
            pt_ratio: 60.0,
            sensed: Sensed::Phase(0),
            remote_bus: None,
            remote_pt_ratio: 60.0,
            drop: Complex::ZERO,
            drop_magnitude: 0.0,
            ct_amps: 300.0,
            delay: 15.0,
            tap_delay: 2.0,
            has_inverse_time: false,
            most_steps_at_once: 16.0,
            is_reversible: false,
            is_cogen: false,
            reverse_kw: 100.0,
        }
    }
}

impl Element for Regulator {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        match property {
            "transformer" => {
                let name = value.name();
                let found = edit.library.position("transformer", &name);
                self.transformer =
                    Some(match found.or(edit.library.position("autotrans", &name)) {
                        Some(id) => id,
                        None => edit.library.find("transformer", &name)?,
                    });
            }
            "winding" => {
                self.winding = value.count(limits::WINDINGS)? - 1;
                self.tap_winding = self.winding;
            }
            "tapwinding" => self.tap_winding = value.count(limits::WINDINGS)? - 1,
            "vreg" => self.target = value.number()?,
            "band" => self.band = value.non_negative()?,
            "vlimit" => self.ceiling = value.number()?,
            "ptratio" => [self.pt_ratio, self.remote_pt_ratio] = [value.positive()?; 2],
            "remoteptratio" => self.remote_pt_ratio = value.positive()?,
            "ptphase" => self.sensed = Sensed::parse(value)?,
            "bus" => self.remote_bus = Some(value.name()),
            "r" => self.drop.re = value.number()?,
            "x" => self.drop.im = value.number()?,
            "ldc_z" => self.drop_magnitude = value.number()?,
            "ctprim" => self.ct_amps = value.non_negative()?,
            "delay" => self.delay = value.number()?,
            "tapdelay" => self.tap_delay = value.number()?,
            "inversetime" => self.has_inverse_time = value.yes()?,
            "maxtapchange" => self.most_steps_at_once = value.non_negative()?.round(),
            "reversible" => self.is_reversible = value.yes()?,
            "cogen" => self.is_cogen = value.yes()?,
            "revthreshold" => self.reverse_kw = value.number()?,
            "tapnum" => {
                let Some(index) = self.transformer else { bail!("`transformer` must come first") };
                let transformer = edit.library.objects[index].element.as_a_mut::<Transformer>();
                let winding = transformer.and_then(|t| t.windings.get_mut(self.tap_winding));
                ensure!(winding.is_some(), "the transformer lacks the winding");
                if let Some(winding) = winding {
                    let middle = (winding.min_tap + winding.max_tap) / 2.0;
                    winding.tap = winding.reachable(middle + value.number()? * winding.tap_step());
                }
            }
            _ => {}
        }
        Ok(())
    }
}
