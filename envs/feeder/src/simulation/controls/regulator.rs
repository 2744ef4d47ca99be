//! How a regulator chooses its tap.

use super::{Action, ControlState, Request, Sample, Simulation};
use crate::elements::{Regulator, Transformer};
use crate::error::{Result, ensure};
use crate::matrix::Complex;

/// Of the `needed` steps, those that are made at once: seven tenths, since other controls act too.
fn first_steps(needed: f64, tap_step: f64) -> f64 {
    let share = 7.0 * needed / 10.0;
    // OpenDSS divides the change by the step again, so a whole share can come out just short.
    let is_rounded_down = needed.mul_add(tap_step, -(needed * tap_step)) > 0.0;
    if is_rounded_down { share.ceil() - 1.0 } else { share.floor() }.max(1.0)
}

pub fn sample(settings: &Regulator, simulation: &Simulation) -> Result<Option<Sample>> {
    ensure!(settings.transformer.is_some(), "it names no transformer");
    let Some((index, part)) = simulation.part_of(settings.transformer) else { return Ok(None) };
    let Some(transformer) = part.object.element.as_a::<Transformer>() else { return Ok(None) };
    let highest = settings.winding.max(settings.tap_winding);
    ensure!(highest < transformer.windings.len(), "{} has no winding {}", part.object, highest + 1);

    let [voltages, currents] = simulation.phasors(index);
    let coils: Vec<_> =
        (0..transformer.phases).map(|p| transformer.coil(settings.winding, p)).collect();
    let across: Vec<_> = coils.iter().map(|&[from, to]| voltages[from] - voltages[to]).collect();
    let backward_watts: f64 =
        coils.iter().map(|&[k, _]| (voltages[k] * currents[k].conj()).re).sum();
    let can_move = settings.most_steps_at_once > 0.0;
    let turns_round =
        (settings.is_reversible || settings.is_cogen) && settings.remote_bus.is_none() && can_move;
    ensure!(
        !(turns_round && backward_watts > 1e3 * settings.reverse_kw),
        "power flows backwards, and the reverse mode is not supported; solve with controls off"
    );

    let magnitudes = |phasors: &[Complex]| phasors.iter().map(|v| v.norm()).collect::<Vec<_>>();
    let (phase, local_volts) = settings.sensed.read(&magnitudes(&across));
    let local_volts = if settings.remote_bus.is_some() { across[0].norm() } else { local_volts };
    let local = local_volts / settings.pt_ratio;
    let reading = if let Some(bus) = &settings.remote_bus {
        let phases = transformer.phases;
        let is_delta = transformer.windings[settings.winding].is_delta;
        let mut remote = simulation.read_bus(bus, if is_delta { phases.max(2) } else { phases })?;
        if is_delta {
            let other =
                |p: usize| transformer.coil(settings.winding, p)[1] % (phases + 1) % remote.len();
            remote = (0..phases).map(|p| remote[p] - remote[other(p)]).collect();
        }
        settings.sensed.read(&magnitudes(&remote)).1 / settings.remote_pt_ratio
    } else if settings.drop_magnitude > 0.0 {
        local - settings.drop_magnitude * currents[coils[phase][0]].norm() / settings.ct_amps
    } else if settings.drop != Complex::ZERO {
        let drop = settings.drop * currents[coils[phase][0]] / settings.ct_amps;
        (across[phase] / settings.pt_ratio + drop).norm()
    } else {
        local
    };
    ensure!(reading.is_finite(), "`ctprim` or `ptratio` is too small");

    let is_over_ceiling = settings.ceiling > 0.0 && local > settings.ceiling;
    let boost = if is_over_ceiling { settings.ceiling - local } else { settings.target - reading };
    let winding = &transformer.windings[settings.tap_winding];
    let needed = boost * settings.pt_ratio / transformer.rated_volts(settings.winding);
    let needed = (needed / winding.tap_step()).abs().round_ties_even();
    let steps = first_steps(needed, winding.tap_step());
    let direction = if settings.tap_winding == settings.winding { 1.0 } else { -1.0 };
    let change = steps.min(settings.most_steps_at_once) * winding.tap_step();
    let to = winding.reachable(winding.tap + change.copysign(direction * boost));

    // Within half a step of its target it rests, however narrow its band.
    let state = if (!is_over_ceiling && boost.abs() <= settings.band / 2.0) || needed == 0.0 {
        ControlState::InBand
    } else if change.is_finite() && (to - winding.tap) * (direction * boost).signum() > 1e-9 {
        ControlState::Unsettled
    } else {
        ControlState::AtLimit
    };
    let urgency = (2.0 * (settings.target - reading).abs() / settings.band).min(10.0);
    let delay = if settings.has_inverse_time { settings.delay / urgency } else { settings.delay };
    let needed = needed.copysign(direction * boost);
    let action = Action::Tap { winding: settings.tap_winding, from: winding.tap, to, needed };
    let [request, blocked] = [ControlState::Unsettled, ControlState::AtLimit]
        .map(|wanted| (state == wanted).then_some(Request { delay, action }));
    Ok(Some(Sample { part: index, position: winding.tap, reading, state, request, blocked }))
}
