//! One second of the datacenters and the feeder.

use std::sync::Arc;

use rand_distr::StandardNormal;
use rlgrid_core::random::{self, RngExt, Stream};
use rlgrid_core::{Result, require};
use rlgrid_feeder::{TimedControls, Violation, envelope};
use serde::{Deserialize, Serialize};

use crate::battery::BatteryState;
use crate::datacenter::{Placement, Racks, replicas_at};
use crate::flow::{PowerFlow, SavedFlow};
use crate::orders::Orders;
use crate::scenario::Scenario;
use crate::settings::{Control, Range};
use crate::shape::HOUR;
use crate::shifting::Ledger;
use crate::system::{System, level_of};

/// What the last tick left. Vectors run over the system's models unless they say otherwise.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub scenario: Scenario,
    noise_seed: u64,
    pub second: u32,
    /// The batch levels. Changes take effect in the next tick.
    pub levels: Vec<usize>,
    /// The levels in the tick before the last.
    pub previous_levels: Vec<usize>,
    /// What the ramps and the shifts give each model.
    scheduled_replicas: Vec<u32>,
    /// The replicas that each has taken from other sites, less those that it has sent; empty if
    /// load shifting is off.
    #[serde(default)]
    pub shifted: Vec<i64>,
    pub placements: Vec<Placement>,
    pub latencies: Vec<f64>,
    /// For each site, over all its phases.
    pub site_kw: Vec<f64>,
    /// For each solar plant, per phase.
    pub pv_kw: Vec<f64>,
    /// For each extra load, per phase.
    pub load_kw: Vec<f64>,
    #[serde(default)]
    pub batteries: Vec<BatteryState>,
    /// For each of the feeder's controls that act: its tap, or the closed steps of its bank.
    #[serde(default)]
    pub positions: Vec<f64>,
    #[serde(default)]
    pub activity: Activity,
    /// At the buses of the batteries and of the sites that shift, whether monitored or not.
    #[serde(default)]
    pub local_voltages: Vec<f64>,
    /// For each monitored node.
    pub voltages: Vec<f64>,
    /// The least and the greatest of those.
    #[serde(default)]
    pub envelope: Range,
    pub violation: Violation,
    /// The power flow found no solution, which counts as a blackout: every voltage is 0.
    pub diverged: bool,
    tap_stage: usize,
}

/// How much the devices did in one tick.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Activity {
    /// Into or out of the batteries.
    pub battery_kwh: f64,
    pub replicas_shifted: f64,
    pub tap_changes: f64,
    pub capacitor_changes: f64,
}

pub(crate) struct Simulator {
    pub system: Arc<System>,
    pub state: State,
    pub flow: PowerFlow,
    racks: Vec<Racks>,
    orders: Orders,
    /// Room for the replicas that each model should have.
    wanted: Vec<u32>,
}

impl Simulator {
    pub fn new(system: Arc<System>) -> Self {
        Self {
            flow: PowerFlow::new(&system),
            system,
            state: State::default(),
            racks: Vec::new(),
            orders: Orders::default(),
            wanted: Vec::new(),
        }
    }

    /// Runs the tick at `second` of a scenario. No earlier tick runs: batteries and replicas start
    /// as at second 0, and the feeder's controls as if this tick's powers had held since then.
    pub fn start(&mut self, scenario: Scenario, noise_seed: u64, second: u32) -> Result<()> {
        let system = &*self.system;
        let levels =
            scenario.initial_batches.iter().map(|&batch| level_of(&system.settings, batch));
        let levels: Vec<usize> = levels.collect::<Result<_>>()?;
        let models = system.models.len();
        let batteries = system.batteries.iter().enumerate().map(|(at, battery)| {
            let charge =
                scenario.initial_charges.get(at).unwrap_or(&battery.settings.initial_charge);
            BatteryState { output: [0.0; 2], stored_kwh: charge * battery.kwh }
        });
        let shifts = system.settings.shifting.control != Control::Off;
        self.state = State {
            batteries: batteries.collect(),
            shifted: vec![0; if shifts { models } else { 0 }],
            scenario,
            noise_seed,
            second,
            previous_levels: levels.clone(),
            levels,
            scheduled_replicas: vec![0; models],
            placements: vec![Placement::default(); models],
            latencies: vec![0.0; models],
            site_kw: vec![0.0; system.sites.len()],
            pv_kw: vec![0.0; system.pv.len()],
            load_kw: vec![0.0; system.loads.len()],
            local_voltages: vec![0.0; system.watched.len() - system.monitored.len()],
            ..State::default()
        };
        self.flow.reset(system);
        self.build_racks();
        self.take_orders(|_, _| {});
        self.set_powers();
        self.flow.catch_up(second)?;
        self.solve()
    }

    /// Lets `decide` change orders that hold everything, lets the rules follow it, and runs the next
    /// tick. A blackout lasts.
    pub fn advance(&mut self, decide: impl FnOnce(&Self, &mut Orders)) -> Result<()> {
        self.take_orders(|simulator, orders| {
            if !simulator.state.diverged {
                decide(simulator, orders);
                orders.follow_rules(simulator, Control::Rule);
            }
        });
        let State { levels, previous_levels, second, diverged, .. } = &mut self.state;
        std::mem::swap(previous_levels, levels);
        levels.copy_from_slice(&self.orders.levels);
        *second += 1;
        if *diverged {
            return Ok(());
        }
        self.set_powers();
        self.solve()
    }

    fn take_orders(&mut self, decide: impl FnOnce(&Self, &mut Orders)) {
        let mut orders = std::mem::take(&mut self.orders);
        orders.hold(self);
        decide(self, &mut orders);
        self.orders = orders;
    }

    pub fn restore(&mut self, state: State, flow: &SavedFlow) -> Result<()> {
        let system = &*self.system;
        state.scenario.check(system)?;
        require!(
            state.voltages.len() == system.monitored.len()
                && state.voltages.len() + state.local_voltages.len() == system.watched.len()
                && state.batteries.len() == system.batteries.len()
                && state.tap_stage < system.stages.len()
                && state.levels.iter().all(|&level| level <= system.top_level()),
            "the saved state is of another system"
        );
        self.flow.restore(&system.stages[state.tap_stage], flow)?;
        self.state = state;
        self.build_racks();
        Ok(())
    }

    fn build_racks(&mut self) {
        let (system, seeds) = (&*self.system, &self.state.scenario.site_seeds);
        if !self.racks.iter().map(|racks| &racks.seed).eq(seeds) {
            let sites = system.sites.iter().zip(seeds);
            self.racks = sites
                .map(|(site, &seed)| Racks::new(site, &system.models[site.models.clone()], seed))
                .collect();
        }
    }

    fn set_powers(&mut self) {
        self.place_replicas();
        // A stream for each second makes the noise the same wherever an episode starts.
        let mut noise = random::stream(self.state.noise_seed, "", self.state.second.into());
        for site in 0..self.system.sites.len() {
            self.run_site(site, &mut noise);
        }
        self.run_plants();
        self.run_batteries();
    }

    fn place_replicas(&mut self) {
        let (system, state, wanted) = (&*self.system, &mut self.state, &mut self.wanted);
        let ramps = system.models.iter().zip(&state.scenario.ramps);
        wanted.clear();
        wanted.extend(ramps.map(|(model, ramps)| replicas_at(model.replicas, ramps, state.second)));
        if !state.shifted.is_empty() {
            let mut ledger = Ledger { system, scheduled: wanted, shifted: &mut state.shifted };
            state.activity.replicas_shifted =
                ledger.apply(&self.orders.shifts, &state.local_voltages);
            for (replicas, shifted) in wanted.iter_mut().zip(&state.shifted) {
                *replicas = (i64::from(*replicas) + shifted) as u32;
            }
        }
        if wanted.iter().eq(&state.scheduled_replicas) {
            return;
        }
        for (site, racks) in system.sites.iter().zip(&self.racks) {
            let own = || site.models.clone();
            racks.place(&system.models[own()], &wanted[own()], &mut state.placements[own()]);
        }
        state.scheduled_replicas.clone_from(wanted);
    }

    fn run_site(&mut self, at: usize, noise: &mut Stream) {
        let (state, site) = (&mut self.state, &self.system.sites[at]);
        let mut moments = [(0.0, 0.0); 3];
        for model in site.models.clone() {
            let point = &self.system.models[model].points[state.levels[model]];
            let placement = &state.placements[model];
            state.latencies[model] = point.latency.draw(placement.replicas, noise);
            for (total, servers) in moments.iter_mut().zip(&placement.branches) {
                let (mean, variance) = servers.kw(point);
                *total = (total.0 + mean, total.1 + variance);
            }
        }
        let (job, trace) = (&state.scenario.overlay, self.system.trace.as_ref());
        let training_kw = if at == 0 { job.kw(state.second.into(), trace) } else { 0.0 };
        let steady_kw = site.base_kw + training_kw / site.branches.len() as f64;
        state.site_kw[at] = 0.0;
        for (&branch, (mean, variance)) in site.branches.iter().zip(moments) {
            let deviate: f64 = noise.sample(StandardNormal);
            let kw = steady_kw + (mean + deviate * f64::sqrt(variance)).max(0.0);
            self.flow.solver.set_kw(branch, kw);
            state.site_kw[at] += kw;
        }
    }

    fn run_plants(&mut self) {
        let State { scenario, second, pv_kw, load_kw, .. } = &mut self.state;
        for (plants, variation, powers, sign) in [
            (&self.system.pv, &scenario.pv, pv_kw, -1.0),
            (&self.system.loads, &scenario.load, load_kw, 1.0),
        ] {
            for (plant, kw) in plants.iter().zip(powers) {
                *kw = plant.profile.kw(variation, scenario.profile_start, *second);
                for &branch in &plant.branches {
                    self.flow.solver.set_kw(branch, sign * *kw);
                }
            }
        }
    }

    fn run_batteries(&mut self) {
        let State { batteries, activity, .. } = &mut self.state;
        activity.battery_kwh = 0.0;
        let orders = self.system.batteries.iter().zip(&self.orders.batteries);
        for (state, (battery, &order)) in batteries.iter_mut().zip(orders) {
            *state = battery.run(order, state.stored_kwh);
            activity.battery_kwh += state.output[0].abs() / HOUR;
            let [kw, kvar] = state.output.map(|given| -given / battery.branches.len() as f64);
            for &branch in &battery.branches {
                self.flow.solver.set_power(branch, kw, kvar);
            }
        }
    }

    fn solve(&mut self) -> Result<()> {
        let (system, state) = (&*self.system, &mut self.state);
        let stage = system.stages.partition_point(|stage| stage.from <= state.second) - 1;
        if std::mem::replace(&mut state.tap_stage, stage) != stage {
            self.flow.switch_to(&system.stages[stage]);
        }
        let before = self.flow.controls.as_ref().map(TimedControls::changes);
        state.voltages.resize(system.watched.len(), 0.0);
        state.diverged = !self.flow.solve(system, state.second, &mut state.voltages)?;
        if state.diverged {
            state.voltages.fill(0.0);
        }
        state.local_voltages.clear();
        state.local_voltages.extend(state.voltages.drain(system.monitored.len()..));
        if let Some((controls, before)) = self.flow.controls.as_ref().zip(before) {
            controls.positions().clone_into(&mut state.positions);
            [state.activity.tap_changes, state.activity.capacitor_changes] =
                [0, 1].map(|kind| (controls.changes()[kind] - before[kind]) as f64);
        }

        let limits @ [low, high] = system.settings.voltage_limits;
        state.envelope = envelope(state.voltages.iter().copied());
        state.violation = match state.envelope {
            [least, greatest] if low <= least && greatest <= high => Violation::default(),
            _ => Violation::of(state.voltages.iter().copied(), limits),
        };
        Ok(())
    }

    /// A model's tokens per second in the last tick.
    pub fn throughput(&self, model: usize) -> f64 {
        let State { levels, placements, .. } = &self.state;
        self.system.models[model].throughputs[levels[model]] * f64::from(placements[model].replicas)
    }
}
