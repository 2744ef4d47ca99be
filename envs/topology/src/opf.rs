//! An optimal power flow for the next step: the least redispatch, storage and curtailment that
//! bring every line down to a target loading, on the AC equations linearised at the forecast.

use clarabel::algebra::CscMatrix;
use clarabel::solver::{
    DefaultSettings, DefaultSolver, IPSolver, NonnegativeConeT, SolverStatus, ZeroConeT,
};

use crate::game::{Game, Scene};
use crate::orders::{OPEN, Orders};
use crate::rules::OrderKind;

/// The share of each ramp that a plan may use. The rest absorbs the forecast's error, since a
/// dispatch that the generators cannot follow ends the game.
const RAMP_SHARE: f64 = 0.8;
/// Lines that are further than this below the target are left out of the problem.
const WATCHED_MARGIN: f64 = 0.25;
/// The cost of a line's squared excess loading, where a MW off its schedule costs 1.
const EXCESS_COST: f64 = 1e5;
/// Smaller orders are not given.
const LEAST_ORDER_MW: f64 = 0.005;

#[derive(Clone, Copy)]
enum Unit {
    Dispatchable(usize),
    Renewable(usize),
    Storage(usize),
}

/// A unit whose injection may be changed. All powers are MW injected in the next step.
struct Control {
    unit: Unit,
    position: usize,
    /// What it gives where the equations are linearised.
    expected: f64,
    /// What it would give had it never had an order.
    scheduled: f64,
    low: f64,
    high: f64,
}

/// Plans the power of `orders` anew, unless the problem has no solution. `expected` is what `real`
/// expects of them as they are.
pub(crate) fn plan(
    scene: Scene,
    real: &Game,
    expected: &mut Game,
    target: f64,
    orders: &mut Orders,
) {
    let controls: Vec<_> =
        generators(scene, real, expected).chain(storage(scene, real, expected)).collect();
    // One unit alone cannot move, as nothing would balance it.
    if controls.len() < 2 {
        return;
    }
    let rho = &expected.state.rho;
    let is_watched = |&line: &usize| rho[line] > (target - WATCHED_MARGIN).max(0.0);
    let lines: Vec<_> = (0..rho.len()).filter(is_watched).collect();
    let headroom: Vec<_> = lines.iter().map(|&line| target - rho[line]).collect();
    let positions = controls.iter().map(|control| control.position);
    let sensitivities = expected.solver.sensitivities(scene.forecast_grid, positions, &lines);
    let Some(changes) = solve(&controls, &sensitivities, &headroom) else { return };
    orders.storage.clear();
    for (control, change) in controls.iter().zip(changes) {
        let mw = (control.expected + change).clamp(control.low, control.high);
        control.order(mw, scene, real, orders);
    }
}

fn generators<'a>(
    scene: Scene<'a>,
    real: &'a Game,
    expected: &'a Game,
) -> impl Iterator<Item = Control> {
    let (Scene { grid, rules, chronic, .. }, row) = (scene, real.state.row);
    let schedule = chronic.forecast(row).gen_p;
    let present = real.dispatch.setpoints_or(chronic.injections(row).gen_p);
    grid.plate.generators.iter().enumerate().filter_map(move |(id, plate)| {
        let (scheduled, present) = (f64::from(schedule[id]), f64::from(present[id]));
        let (kind, unit, low, high) = if plate.is_renewable() {
            (OrderKind::Curtail, Unit::Renewable(id), 0.0, scheduled)
        } else {
            let low = plate.min_mw.max(present - RAMP_SHARE * plate.ramp_down);
            let high = plate.max_mw.min(present + RAMP_SHARE * plate.ramp_up);
            (OrderKind::Redispatch, Unit::Dispatchable(id), low, high)
        };
        let expected = f64::from(expected.dispatch.setpoints_or(schedule)[id]);
        let position = grid.generator_positions[id];
        let is_free = rules.action_class.allows(kind) && low < high && plate.max_mw > 0.0;
        is_free.then_some(Control { unit, position, expected, scheduled, low, high })
    })
}

fn storage<'a>(
    scene: Scene<'a>,
    real: &'a Game,
    expected: &'a Game,
) -> impl Iterator<Item = Control> {
    let (Scene { grid, rules, .. }, hours) = (scene, scene.chronic.step_hours());
    grid.plate.storage.iter().enumerate().filter_map(move |(id, plate)| {
        let (charge, position) = (real.dispatch.storage[id].charge_mwh, grid.storage_positions[id]);
        let room_mw = (plate.max_mwh - charge).max(0.0) / hours;
        let reserve_mw = (charge - plate.min_mwh).max(0.0) / hours * plate.discharging_efficiency;
        let (low, high) =
            (-room_mw.min(plate.max_charge_mw), reserve_mw.min(plate.max_discharge_mw));
        let is_free = rules.action_class.allows(OrderKind::SetStorage)
            && expected.state.topology[position] != OPEN
            && low < high;
        let (unit, expected) = (Unit::Storage(id), -f64::from(expected.dispatch.storage_p[id]));
        is_free.then_some(Control { unit, position, expected, scheduled: 0.0, low, high })
    })
}

impl Control {
    /// Adds the order that makes it give `mw`.
    fn order(&self, mw: f64, scene: Scene, real: &Game, orders: &mut Orders) {
        let plates = &scene.grid.plate.generators;
        let is_off_schedule = (mw - self.scheduled).abs() >= LEAST_ORDER_MW;
        match self.unit {
            Unit::Dispatchable(id) => {
                let target = if is_off_schedule { mw - self.scheduled } else { 0.0 };
                let order = target - real.dispatch.target_after(id, 0.0);
                if order.abs() >= LEAST_ORDER_MW {
                    let order = order.min(plates[id].ramp_up).max(-plates[id].ramp_down);
                    orders.redispatch.push((id, order));
                }
            }
            Unit::Renewable(id) => {
                let limit = if is_off_schedule { (mw / plates[id].max_mw).min(1.0) } else { 1.0 };
                if limit != real.dispatch.generators[id].limit {
                    orders.curtail.push((id, limit));
                }
            }
            Unit::Storage(id) => orders.storage.extend(is_off_schedule.then_some((id, -mw))),
        }
    }
}

/// Each control's change in MW. The variables are those changes, then each control's distance from
/// its schedule, and then each line's excess loading.
fn solve(controls: &[Control], sensitivities: &[Vec<f64>], headroom: &[f64]) -> Option<Vec<f64>> {
    let (count, width) = (controls.len(), 2 * controls.len() + headroom.len());
    let (mut rows, mut columns, mut values, mut bounds) = (vec![], vec![], vec![], vec![]);
    let mut at_most = |bound: f64, terms: &[(usize, f64)]| {
        rows.extend(terms.iter().map(|_| bounds.len()));
        columns.extend(terms.iter().map(|term| term.0));
        values.extend(terms.iter().map(|term| term.1));
        bounds.push(bound);
    };
    // This first row is an equality: generation still meets the load.
    at_most(0.0, &(0..count).map(|change| (change, 1.0)).collect::<Vec<_>>());
    for (change, control) in controls.iter().enumerate() {
        let (distance, to_schedule) = (count + change, control.scheduled - control.expected);
        at_most(control.high - control.expected, &[(change, 1.0)]);
        at_most(control.expected - control.low, &[(change, -1.0)]);
        at_most(to_schedule, &[(change, 1.0), (distance, -1.0)]);
        at_most(-to_schedule, &[(change, -1.0), (distance, -1.0)]);
    }
    for (line, &headroom) in headroom.iter().enumerate() {
        let rises = sensitivities.iter().map(|of_control| of_control[line]).enumerate();
        at_most(headroom, &rises.chain([(2 * count + line, -1.0)]).collect::<Vec<_>>());
    }
    let constraints = CscMatrix::new_from_triplets(bounds.len(), width, rows, columns, values);
    let cones = [ZeroConeT(1), NonnegativeConeT(bounds.len() - 1)];
    let excesses: Vec<_> = (2 * count..width).collect();
    let curvatures = vec![2.0 * EXCESS_COST; excesses.len()];
    let quadratic =
        CscMatrix::new_from_triplets(width, width, excesses.clone(), excesses, curvatures);
    let linear: Vec<_> = (0..width).map(|at| f64::from((count..2 * count).contains(&at))).collect();
    let settings = DefaultSettings { verbose: false, ..DefaultSettings::default() };
    let solver = DefaultSolver::new(&quadratic, &linear, &constraints, &bounds, &cones, settings);
    let mut solver = solver.expect("the problem's dimensions agree");
    solver.solve();
    let is_solved =
        matches!(solver.solution.status, SolverStatus::Solved | SolverStatus::AlmostSolved);
    is_solved.then(|| solver.solution.x[..count].to_vec())
}
