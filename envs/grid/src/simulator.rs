//! One second of the datacenters and the feeder.

use std::sync::Arc;

use rand_distr::StandardNormal;
use rlgrid_core::random::{self, RngExt, Stream};
use rlgrid_core::{Result, require};
use serde::{Deserialize, Serialize};

use crate::datacenter::{Placement, Racks, replicas_at};
use crate::flow::{PowerFlow, SavedFlow};
use crate::scenario::Scenario;
use crate::settings::Range;
use crate::system::{System, level_of};
use crate::violation::{Violation, envelope};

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
    scheduled_replicas: Vec<u32>,
    pub placements: Vec<Placement>,
    pub latencies: Vec<f64>,
    /// For each site, over all its phases.
    pub site_kw: Vec<f64>,
    /// For each solar plant, per phase.
    pub pv_kw: Vec<f64>,
    /// For each extra load, per phase.
    pub load_kw: Vec<f64>,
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

pub(crate) struct Simulator {
    pub system: Arc<System>,
    pub state: State,
    pub flow: PowerFlow,
    racks: Vec<Racks>,
}

impl Simulator {
    pub fn new(system: Arc<System>) -> Self {
        Self { flow: PowerFlow::new(&system), system, state: State::default(), racks: Vec::new() }
    }

    /// Runs the tick at `second` of a scenario. No earlier tick need run: the plant has no memory.
    pub fn start(&mut self, scenario: Scenario, noise_seed: u64, second: u32) -> Result<()> {
        let system = &*self.system;
        let levels =
            scenario.initial_batches.iter().map(|&batch| level_of(&system.settings, batch));
        let levels: Vec<usize> = levels.collect::<Result<_>>()?;
        let models = system.models.len();
        self.state = State {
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
            voltages: vec![0.0; system.monitored.len()],
            ..State::default()
        };
        self.flow.reset(system);
        self.build_racks();
        self.run_tick();
        Ok(())
    }

    /// Lets `decide` move a copy of the batch levels, and runs the next tick with those. A blackout
    /// lasts.
    pub fn advance(&mut self, decide: impl FnOnce(&Self, &mut [usize])) {
        let mut levels = std::mem::take(&mut self.state.previous_levels);
        levels.copy_from_slice(&self.state.levels);
        if !self.state.diverged {
            decide(self, &mut levels);
        }
        self.state.previous_levels = std::mem::replace(&mut self.state.levels, levels);
        self.state.second += 1;
        if !self.state.diverged {
            self.run_tick();
        }
    }

    pub fn restore(&mut self, state: State, flow: &SavedFlow) -> Result<()> {
        let system = &*self.system;
        state.scenario.check(system)?;
        require!(
            state.voltages.len() == system.monitored.len()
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

    fn run_tick(&mut self) {
        // A stream for each second makes the noise the same wherever an episode starts.
        let mut noise = random::stream(self.state.noise_seed, "", self.state.second.into());
        for site in 0..self.system.sites.len() {
            self.follow_ramps(site);
            self.run_site(site, &mut noise);
        }
        self.run_plants();
        self.solve();
    }

    fn follow_ramps(&mut self, site: usize) {
        let (state, range) = (&mut self.state, self.system.sites[site].models.clone());
        let mut changed = false;
        for at in range.clone() {
            let initial = self.system.models[at].replicas;
            let replicas = replicas_at(initial, &state.scenario.ramps[at], state.second);
            changed |= std::mem::replace(&mut state.scheduled_replicas[at], replicas) != replicas;
        }
        if changed {
            let (models, wanted) = (&self.system.models, &state.scheduled_replicas);
            let placements = &mut state.placements[range.clone()];
            self.racks[site].place(&models[range.clone()], &wanted[range], placements);
        }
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
        let training_kw =
            if at == 0 { state.scenario.overlay.kw(state.second.into()) } else { 0.0 };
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

    fn solve(&mut self) {
        let (system, state) = (&*self.system, &mut self.state);
        let stage = system.stages.partition_point(|stage| stage.from <= state.second) - 1;
        if std::mem::replace(&mut state.tap_stage, stage) != stage {
            self.flow.switch_to(&system.stages[stage]);
        }
        state.diverged = !self.flow.solve(system, &mut state.voltages);
        if state.diverged {
            state.voltages.fill(0.0);
        }
        let limits @ [low, high] = system.settings.voltage_limits;
        state.envelope = envelope(state.voltages.iter().copied());
        state.violation = match state.envelope {
            [least, greatest] if low <= least && greatest <= high => Violation::default(),
            _ => Violation::of(state.voltages.iter().copied(), limits),
        };
    }

    /// A model's tokens per second in the last tick.
    pub fn throughput(&self, model: usize) -> f64 {
        let State { levels, placements, .. } = &self.state;
        self.system.models[model].throughputs[levels[model]] * f64::from(placements[model].replicas)
    }
}
