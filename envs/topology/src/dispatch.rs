//! Storage, curtailment and redispatch: what generators are set to once orders have moved power.

use serde::{Deserialize, Serialize};

use crate::grid::Grid;
use crate::nameplate::Generator;
use crate::orders::Orders;
use crate::rules::Rules;

/// Smaller imbalances are left to the slack.
const TOLERANCE_MW: f64 = 0.01;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct GeneratorState {
    pub target: f64,
    /// What is added to its schedule.
    pub actual: f64,
    /// Whether it has had an order, and so keeps to its target.
    held: bool,
    /// The share of its capacity that it may give.
    pub limit: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StorageState {
    pub charge_mwh: f64,
    pub order_mw: f64,
}

/// The generators cannot make up the balance within their ramps and limits.
pub(crate) struct Infeasible;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Dispatch {
    pub generators: Vec<GeneratorState>,
    pub storage: Vec<StorageState>,
    /// Each generator's MW. It is empty until an order moves power, as the schedule then holds.
    setpoints: Vec<f32>,
    /// The MW that each storage unit draws.
    pub storage_p: Vec<f32>,
    pub curtailed_mw: f64,
    /// By how much that rose in the last step.
    pub curtailed_rise_mw: f64,
    #[serde(skip)]
    shares: Vec<Share>,
}

/// One generator's part in a change of dispatch, which is `centre + λ·slope` within its bounds.
#[derive(Clone, Copy, Debug)]
struct Share {
    id: usize,
    held: bool,
    centre: f64,
    slope: f64,
    low: f64,
    high: f64,
    change: f64,
}

impl Dispatch {
    pub fn new(grid: &Grid, rules: &Rules) -> Self {
        let (free, units) =
            (GeneratorState { limit: 1.0, ..Default::default() }, &grid.plate.storage);
        let charges = units.iter().map(|unit| rules.init_storage_capacity * unit.max_mwh);
        Self {
            generators: vec![free; grid.plate.generators.len()],
            storage: charges.map(|charge_mwh| StorageState { charge_mwh, order_mw: 0.0 }).collect(),
            storage_p: vec![0.0; units.len()],
            ..Self::default()
        }
    }

    pub fn fits(&self, grid: &Grid) -> bool {
        let (generators, units) = (grid.plate.generators.len(), grid.plate.storage.len());
        (self.generators.len(), self.storage.len(), self.storage_p.len())
            == (generators, units, units)
            && [0, generators].contains(&self.setpoints.len())
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.generators.clone_from(&other.generators);
        self.storage.clone_from(&other.storage);
        self.setpoints.clone_from(&other.setpoints);
        self.storage_p.clone_from(&other.storage_p);
        (self.curtailed_mw, self.curtailed_rise_mw) = (other.curtailed_mw, 0.0);
    }

    /// Whether a step without orders would change nothing here.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.setpoints.is_empty() && self.storage.is_empty()
    }

    /// Whether earlier orders still keep some unit from its schedule.
    pub fn is_off_schedule(&self) -> bool {
        let is_moved = |unit: &GeneratorState| {
            unit.limit < 1.0 || unit.actual.abs().max(unit.target.abs()) >= TOLERANCE_MW
        };
        self.generators.iter().any(is_moved) || self.stored_mw() > 0.0
    }

    pub fn setpoints_or<'a>(&'a self, schedule: &'a [f32]) -> &'a [f32] {
        if self.setpoints.is_empty() { schedule } else { &self.setpoints }
    }

    pub fn redispatched_mw(&self) -> f64 {
        let moved = self.generators.iter().take(self.setpoints.len());
        moved.map(|unit| unit.actual.abs()).sum()
    }

    pub fn stored_mw(&self) -> f64 {
        self.storage_p.iter().map(|&mw| f64::from(mw.abs())).sum()
    }

    pub fn target_after(&self, id: usize, order_mw: f64) -> f64 {
        let unit = &self.generators[id];
        order_mw + if unit.held { unit.target } else { unit.actual }
    }

    /// Whether every target would stay within its generator's range.
    pub fn admits(&self, grid: &Grid, orders: &Orders) -> bool {
        orders.redispatch.iter().all(|&(id, mw)| {
            let unit = &grid.plate.generators[id];
            self.target_after(id, mw).abs() as f32 <= (unit.max_mw - unit.min_mw) as f32
        })
    }

    /// Carries out legal orders in a step of `hours`, in which the schedule goes from the first of
    /// `schedules` to the second.
    pub fn advance(
        &mut self,
        (grid, rules): (&Grid, &Rules),
        orders: &Orders,
        hours: f64,
        [before, schedule]: [&[f32]; 2],
    ) -> Result<(), Infeasible> {
        let stored_rise = self.run_storage(grid, rules, orders, hours);
        if self.setpoints.is_empty() {
            if !orders.moves_power() {
                return Ok(());
            }
            self.setpoints.extend(before);
        }
        orders.curtail.iter().for_each(|&(id, share)| self.generators[id].limit = share);
        for &(id, mw) in &orders.redispatch {
            self.generators[id].target = self.target_after(id, mw);
            self.generators[id].held = true;
        }
        let plates = &grid.plate.generators;
        let allowed = |id: usize, unit: &GeneratorState| match f64::from(schedule[id]) {
            mw if unit.limit < 1.0 => mw.min(unit.limit * plates[id].max_mw),
            mw => mw,
        };
        let units = self.generators.iter().enumerate();
        let curtailed = units.map(|(id, unit)| f64::from(schedule[id]) - allowed(id, unit)).sum();
        (self.curtailed_rise_mw, self.curtailed_mw) = (curtailed - self.curtailed_mw, curtailed);
        let imbalance = self.generators.iter().map(|unit| unit.actual).sum();
        let gaps = self.generators.iter().map(|unit| unit.actual - unit.target);
        let mut causes = gaps.chain([imbalance, stored_rise, self.curtailed_rise_mw]);
        if causes.any(|mw| mw.abs() >= TOLERANCE_MW) {
            self.rebalance(plates, schedule, stored_rise + self.curtailed_rise_mw)?;
        }
        for (id, (setpoint, unit)) in self.setpoints.iter_mut().zip(&self.generators).enumerate() {
            *setpoint = (allowed(id, unit) + unit.actual) as f32;
        }
        Ok(())
    }

    /// Gives the rise in the MW that all units draw.
    fn run_storage(&mut self, grid: &Grid, rules: &Rules, orders: &Orders, hours: f64) -> f64 {
        let drawn = |powers: &[f32]| powers.iter().copied().map(f64::from).sum::<f64>();
        let before = drawn(&self.storage_p);
        self.storage.iter_mut().for_each(|unit| unit.order_mw = 0.0);
        orders.storage.iter().for_each(|&(id, mw)| self.storage[id].order_mw = mw);
        let units = self.storage.iter_mut().zip(&mut self.storage_p).zip(&grid.plate.storage);
        for ((unit, power), plate) in units {
            let (charging, discharging, loss_mw) = match rules.activate_storage_loss {
                true => (plate.charging_efficiency, plate.discharging_efficiency, plate.loss_mw),
                false => (1.0, 1.0, 0.0),
            };
            let mut mw = unit.order_mw;
            // As in Grid2Op, an order to any unit tops up those that have drained below their least.
            if !orders.storage.is_empty() {
                let efficiency = if mw > 0.0 { charging } else { 1.0 / discharging };
                let wanted = unit.charge_mwh + mw * hours * efficiency;
                unit.charge_mwh = wanted.clamp(plate.min_mwh, plate.max_mwh);
                let excess_mw = (wanted - unit.charge_mwh) / hours;
                mw -= if excess_mw > 0.0 { excess_mw / charging } else { excess_mw * discharging };
            }
            *power = mw as f32;
            unit.charge_mwh = (unit.charge_mwh - loss_mw * hours).max(0.0);
        }
        drawn(&self.storage_p) - before
    }

    /// Raises the dispatch by `total` MW in all, with the held generators as near their targets as
    /// that allows. The others leave that undecided, and stay near where Grid2Op starts its search.
    fn rebalance(
        &mut self,
        plates: &[Generator],
        schedule: &[f32],
        total: f64,
    ) -> Result<(), Infeasible> {
        let feasible = [false, true].into_iter().any(|start_idle_units| {
            self.find_shares(plates, schedule, start_idle_units);
            let [low, high] = bounds(&self.shares);
            (low..=high).contains(&total)
        });
        if !feasible || self.shares.iter().any(|share| share.low > share.high + TOLERANCE_MW) {
            return Err(Infeasible);
        }
        self.shares.sort_unstable_by_key(|share| (!share.held, share.id));
        let count = self.shares.partition_point(|share| share.held);
        let (held, others) = self.shares.split_at_mut(count);
        if held.is_empty() {
            divide(others, total);
        } else {
            let wish: f64 = held.iter().map(|share| share.centre).sum();
            let settled = held.iter().filter(|share| share.centre.abs() < TOLERANCE_MW);
            let ramps: f64 = settled.chain(&*others).map(|share| share.slope).sum();
            for share in &mut *others {
                (share.centre, share.slope) = (-wish * share.slope / ramps, 1.0);
            }
            let [low, high] = bounds(others);
            let granted: f64 = held.iter().map(|share| share.at(0.0)).sum();
            let rest = (total - granted).max(low).min(high);
            divide(held, total - rest);
            divide(others, rest);
        }
        self.shares.iter().for_each(|share| self.generators[share.id].actual += share.change);
        Ok(())
    }

    fn find_shares(&mut self, plates: &[Generator], schedule: &[f32], start_idle_units: bool) {
        const LEAST_RAMP_MW: f64 = 1e-4;
        self.shares.clear();
        for (id, (unit, plate)) in self.generators.iter().zip(plates).enumerate() {
            let (planned, last) = (f64::from(schedule[id]), f64::from(self.setpoints[id]));
            let is_running = planned > 0.0 || unit.actual.abs().max(unit.target.abs()) >= 1e-7;
            if !plate.is_renewable() && (is_running || start_idle_units) {
                self.shares.push(Share {
                    id,
                    held: unit.held,
                    centre: unit.target - unit.actual,
                    slope: plate.ramp_up + plate.ramp_down + LEAST_RAMP_MW,
                    low: plate.min_mw.max(last - plate.ramp_down) - planned - unit.actual,
                    high: plate.max_mw.min(last + plate.ramp_up) - planned - unit.actual,
                    change: 0.0,
                });
            }
        }
    }
}

impl Share {
    fn at(&self, multiplier: f64) -> f64 {
        (self.centre + multiplier * self.slope).max(self.low).min(self.high)
    }
}

/// The least and the most that the shares can add up to.
fn bounds(shares: &[Share]) -> [f64; 2] {
    shares.iter().fold([0.0; 2], |[low, high], share| [low + share.low, high + share.high])
}

/// Finds the changes that add up to `total`, by bisection on their common multiplier.
fn divide(shares: &mut [Share], total: f64) {
    const HALVINGS: usize = 52;
    let (mut below, mut above) = (0f64, 0f64);
    for share in &*shares {
        below = below.min((share.low - share.centre) / share.slope);
        above = above.max((share.high - share.centre) / share.slope);
    }
    for _ in 0..HALVINGS {
        let middle = below.midpoint(above);
        let sum: f64 = shares.iter().map(|share| share.at(middle)).sum();
        *(if sum < total { &mut below } else { &mut above }) = middle;
    }
    for share in shares {
        // A generator that is asked for nothing must not come to count as running.
        share.change = Some(share.at(above)).filter(|mw| mw.abs() > 1e-9).unwrap_or(0.0);
    }
}
