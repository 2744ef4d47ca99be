//! The controllers that the env plays itself. Each chooses setpoints for the coming step.

use rlgrid_core::Baseline;
use rlgrid_feeder::{DeviceKind, Result, Simulation};

use crate::reward::Weights;
use crate::settings::{SearchSettings, VoltVarSettings};
use crate::simulator::{Costs, Simulator};

pub(crate) fn declarations(settings: &VoltVarSettings) -> Vec<Baseline> {
    let hold = "Keeps the settings of midnight";
    let local = "The feeder's own regulator and capacitor controls, and IEEE 1547's volt-var curve";
    let search = "Searches the true power flow for the best reward in the coming step";
    let tuned = "The same search, with an objective that is tuned on validation days";
    let mut search = tunable(Baseline::new("search", search), "search", settings.search);
    search.tuned = true;
    let tuned =
        tunable(Baseline::new("search-tuned", tuned), "search_tuned", settings.search_tuned);
    [Baseline::new("hold", hold), Baseline::new("local", local), search, tuned]
        .map(Baseline::teaching)
        .into()
}

/// Offers a study those of a search's settings that the user has left alone.
fn tunable(baseline: Baseline, table: &str, own: SearchSettings) -> Baseline {
    let usual = SearchSettings::default();
    let choices: [(&str, bool, &[f64]); 3] = [
        ("switch", own.switch == usual.switch, &[0.0003, 0.001, 0.004, 0.02]),
        ("voltage_margin_pu", own.voltage_margin_pu == 0.0, &[0.0, 0.002, 0.006]),
        ("violation", own.violation == usual.violation, &[1000.0, 5000.0, 25_000.0]),
    ];
    let free = choices.into_iter().filter(|(_, is_free, _)| *is_free);
    free.fold(baseline.reading(table), |baseline, (key, _, values)| {
        baseline.tuning(&format!("{table}.{key}"), values.iter().copied())
    })
}

/// `None` if there is no such baseline.
pub(crate) fn setpoints(name: &str, simulator: &Simulator) -> Option<Result<Vec<f64>>> {
    let settings = &simulator.system.settings;
    Some(match name {
        "hold" => Ok(with_idle_batteries(simulator)),
        "local" => local(simulator),
        "search" => search(simulator, settings.search),
        "search-tuned" => search(simulator, settings.search_tuned),
        _ => return None,
    })
}

fn with_idle_batteries(simulator: &Simulator) -> Vec<f64> {
    let mut setpoints = simulator.setpoints.clone();
    simulator.system.branches_of(DeviceKind::Battery).for_each(|(k, _)| setpoints[k] = 0.0);
    setpoints
}

/// A copy of the feeder at the coming step's powers, and the setpoints that it has.
fn trial(simulator: &Simulator) -> Result<(Simulation, Vec<f64>)> {
    let (mut feeder, setpoints) = (simulator.feeder.clone(), with_idle_batteries(simulator));
    for (branch, &setpoint) in simulator.system.branches.iter().zip(&setpoints) {
        if !branch.is_switched() {
            branch.apply(&mut feeder, setpoint)?;
        }
    }
    Ok((feeder, setpoints))
}

/// IEEE 1547's default for category B: 1, 0, 0 and -1 at 0.92, 0.98, 1.02 and 1.08 pu.
fn volt_var_curve(pu: f64) -> f64 {
    ((pu.clamp(0.98, 1.02) - pu) / 0.06).clamp(-1.0, 1.0)
}

fn local(simulator: &Simulator) -> Result<Vec<f64>> {
    const MAX_ROUNDS: usize = 10;
    let (mut feeder, mut setpoints) = trial(simulator)?;
    // Inverters have no delay, so they come to rest before each move of the other controls.
    for _ in 0..MAX_ROUNDS {
        follow_curve(simulator, &mut feeder, &mut setpoints)?;
        feeder.settle_only(&[DeviceKind::Regulator, DeviceKind::Capacitor])?;
        let mut has_moved = false;
        for (branch, setpoint) in simulator.system.branches.iter().zip(&mut setpoints) {
            if branch.is_switched() {
                has_moved |= std::mem::replace(setpoint, branch.read(&feeder)) != *setpoint;
            }
        }
        if !has_moved {
            break;
        }
    }
    Ok(setpoints)
}

/// Brings each inverter onto the curve, in shorter strides if they overshoot.
fn follow_curve(simulator: &Simulator, feeder: &mut Simulation, shares: &mut [f64]) -> Result<()> {
    const MAX_FLOWS: usize = 100;
    const TOLERANCE: f64 = 1e-3;
    let (mut stride, mut last_gap) = (0.7, f64::INFINITY);
    for _ in 0..MAX_FLOWS {
        feeder.solve()?;
        let mut largest_gap = 0.0_f64;
        for (k, inverter) in simulator.system.branches_of(DeviceKind::Pv) {
            let gap = volt_var_curve(feeder.terminal_pu(inverter.device)) - shares[k];
            largest_gap = largest_gap.max(gap.abs());
            shares[k] += stride * gap;
            inverter.apply(feeder, shares[k])?;
        }
        if largest_gap < TOLERANCE {
            break;
        }
        if largest_gap > 0.9 * std::mem::replace(&mut last_gap, largest_gap) {
            stride = f64::max(stride / 2.0, 0.05);
        }
    }
    Ok(())
}

/// Coordinate ascent on the coming step's reward.
fn search(simulator: &Simulator, settings: SearchSettings) -> Result<Vec<f64>> {
    const MAX_SWEEPS: usize = 4;
    const LEAST_GAIN: f64 = 1e-5;
    let (system, present) = (&*simulator.system, &simulator.setpoints);
    let SearchSettings { violation, switch, voltage_margin_pu: margin } = settings;
    let weights = Weights { violation, switch, ..Weights::default() };
    let prices = weights.prices(system.monitored.len(), system.base_kw);
    let [low, high] = system.settings.voltage_limits;
    let cost = |feeder: &mut Simulation, setpoints: &[f64]| -> Result<f64> {
        if !feeder.solve()? {
            return Ok(f64::INFINITY);
        }
        let costs = Costs::of(system, feeder, [present, setpoints], [low + margin, high - margin])?;
        let amounts = [costs.violation, costs.lost_kwh, costs.shortfall_kwh, costs.switches()];
        Ok(prices.iter().zip(amounts).map(|(price, amount)| price * amount).sum())
    };

    let (mut feeder, mut setpoints) = trial(simulator)?;
    let mut least = cost(&mut feeder, &setpoints)?;
    for _ in 0..MAX_SWEEPS {
        let before_sweep = least;
        for (k, branch) in system.branches.iter().enumerate() {
            let before_branch = least;
            for direction in [1.0, -1.0] {
                while let Some(next) = branch.neighbour(setpoints[k], direction, present[k]) {
                    let kept = std::mem::replace(&mut setpoints[k], next);
                    branch.apply(&mut feeder, next)?;
                    let tried = cost(&mut feeder, &setpoints)?;
                    if tried >= least - LEAST_GAIN {
                        setpoints[k] = kept;
                        branch.apply(&mut feeder, kept)?;
                        break;
                    }
                    least = tried;
                }
                if least < before_branch {
                    break;
                }
            }
        }
        if least == before_sweep {
            break;
        }
    }
    Ok(setpoints)
}
