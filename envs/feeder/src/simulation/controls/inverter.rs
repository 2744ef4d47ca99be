//! Finds the powers at which inverters agree with their volt-var and volt-watt curves.

use super::Simulation;
use crate::elements::{InverterControl, PvSystem, Reactive, Rule, Sensed, WattBase};
use crate::error::{Error, Result, bail, ensure};
use crate::limits;

/// An inverter under a control, with its power as a share of its rating.
struct Governed {
    control: usize,
    part: usize,
    is_reactive: bool,
    present: f64,
    /// What its curve asks for, less that.
    residual: f64,
}

impl Simulation {
    /// Begins with a flow solved. Returns whether every further one converged.
    pub(super) fn settle_inverters(&mut self) -> Result<bool> {
        // Residuals come from flows, and so are no finer than those.
        const COARSENESS: f64 = 100.0;
        const FIRST_DAMPING: f64 = 0.5;
        const MIN_DAMPING: f64 = 0.01;
        let mut governed = self.governed()?;
        let mut damping = FIRST_DAMPING;
        for round in 0..limits::ITERATIONS {
            // Aitken's relaxation: the step that would have cancelled the last two residuals.
            let (mut along, mut squared, mut largest) = (0.0, 0.0, 0.0_f64);
            for inverter in &mut governed {
                let blame = |error| self.circuit.controls[inverter.control].blame(error);
                let residual = self.wanted(inverter).map_err(blame)? - inverter.present;
                let change = residual - inverter.residual;
                along -= inverter.residual * change;
                squared += change * change;
                largest = largest.max(residual.abs());
                inverter.residual = residual;
            }
            if largest <= COARSENESS * self.tolerance_pu {
                return Ok(true);
            }
            if round > 0 && squared > 0.0 {
                damping = (damping * along / squared).clamp(MIN_DAMPING, 1.0);
            }
            for inverter in &mut governed {
                inverter.present += damping * inverter.residual;
                self.impose(inverter)?;
            }
            if !self.solve()? {
                return Ok(false);
            }
        }
        let control = &self.circuit.controls[governed[0].control];
        Err(control.blame(Error::new("its inverters did not settle")))
    }

    fn governed(&mut self) -> Result<Vec<Governed>> {
        let mut governed = Vec::new();
        for (control, object) in self.circuit.controls.iter().enumerate() {
            let Some(settings) = object.element.as_a::<InverterControl>() else { continue };
            let rule = settings.rule().map_err(|error| object.blame(error))?;
            let is_reactive = matches!(rule, Rule::VoltVar { .. });
            for part in settings.inverters.iter().filter_map(|&id| self.circuit.part_index(id)) {
                let Some(inverter) = self.circuit.parts[part].object.element.inverter() else {
                    continue;
                };
                let power = match inverter.reactive {
                    Reactive::Kvar(kvar) if is_reactive => kvar,
                    _ if is_reactive => inverter.output_kva().im,
                    _ => inverter.kw.min(inverter.kw_limit),
                };
                let present = power / inverter.kva;
                governed.push(Governed { control, part, is_reactive, present, residual: 0.0 });
            }
            ensure!(
                governed.len() <= limits::OBJECTS,
                "too many inverters are under several controls"
            );
        }
        governed.sort_by_key(|inverter| inverter.part);
        if let Some(pair) = governed.windows(2).find(|pair| pair[0].part == pair[1].part) {
            let inverter = &self.circuit.parts[pair[0].part].object;
            let twice =
                Error::new(format!("{inverter} is under two controls, which is not supported"));
            return Err(self.circuit.controls[pair[1].control].blame(twice));
        }
        self.work += governed.len();
        Ok(governed)
    }

    /// What an inverter's curve asks for at the present voltages, as a share of its rating.
    fn wanted(&self, governed: &Governed) -> Result<f64> {
        let part = &self.circuit.parts[governed.part];
        let settings = self.circuit.controls[governed.control].element.as_a::<InverterControl>();
        let (Some(settings), Some(inverter)) = (settings, part.object.element.inverter()) else {
            return Ok(governed.present);
        };
        ensure!(
            !inverter.connection.is_delta,
            "{} is in delta, which is not supported",
            part.object
        );
        let mut volts = [0.0; limits::CONDUCTORS];
        let volts = &mut volts[..part.model.phases];
        volts
            .iter_mut()
            .zip(&part.nodes)
            .for_each(|(v, &node)| *v = self.flow.solver.phasor(node).norm());
        let pu = settings.sensed.unwrap_or(Sensed::Mean).read(volts).1
            / inverter.connection.rated_volts();
        let power = match settings.rule()? {
            Rule::VoltVar { curve, is_of_limits } => {
                let (share, [generated, absorbed]) = (curve.at(pu)?, inverter.kvar_limits());
                let limit = if share < 0.0 { absorbed } else { generated };
                let base = if is_of_limits { limit } else { inverter.headroom(inverter.kw) };
                (share.abs().min(1.0) * base).min(limit).copysign(share)
            }
            Rule::VoltWatt { curve, base } => {
                let Some(pv) = part.object.element.as_a::<PvSystem>() else {
                    bail!("volt-watt control of {} is not supported", part.object);
                };
                let base_kw = match base {
                    WattBase::Peak => pv.peak_kw,
                    WattBase::Available => pv.available_kw,
                    WattBase::LimitedPeak => pv.peak_kw * pv.percent_of_peak / 100.0,
                    WattBase::Rating => inverter.kva,
                };
                (curve.at(pu)?.min(1.0) * base_kw).min(inverter.kw)
            }
        };
        ensure!(power.is_finite(), "its curve has no value at {pu} pu");
        Ok(power / inverter.kva)
    }

    fn impose(&mut self, governed: &Governed) -> Result<()> {
        if let Some(inverter) = self.element_mut(governed.part).inverter_mut() {
            let power = governed.present * inverter.kva;
            if governed.is_reactive {
                inverter.reactive = Reactive::Kvar(power);
            } else {
                inverter.kw_limit = power;
            }
        }
        self.update_demand(governed.part)
    }
}
