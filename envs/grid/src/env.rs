//! The grid as an [`Env`].

use std::ops::Range;
use std::sync::Arc;

use rlgrid_core::{
    Action, Env, EnvSpec, Episode, Frame, Preset, Result, Snapshot, Split, Summary, Tick,
};
use serde::{Deserialize, Serialize};

use crate::baselines::{self, Controller};
use crate::episodes::Sources;
use crate::metrics::{self, Tally};
use crate::settings::GridSettings;
use crate::signals::Layout;
use crate::simulator::{Simulator, State};
use crate::system::System;
use crate::violation::Violation;
use crate::{actions, observer, plots, reward};

/// What copies of the env share, besides the system.
struct Shared {
    spec: EnvSpec,
    layout: Layout,
    sources: Sources,
    branches: Vec<Range<usize>>,
}

pub(crate) struct Grid {
    shared: Arc<Shared>,
    simulator: Simulator,
    progress: Progress,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Progress {
    /// The library and position of the scenario, if it came from one.
    record: Option<(Split, usize)>,
    /// The second after the episode's last; 0 before the first reset.
    end: u32,
    tally: Tally,
    controller: Option<Controller>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    state: State,
    solver: Vec<f64>,
    progress: Progress,
}

impl Grid {
    pub fn new(settings: GridSettings, presets: Vec<Preset>) -> Result<Self> {
        let simulator = Simulator::new(Arc::new(System::new(settings)?));
        let system = &*simulator.system;
        let sources = Sources::open(system)?;
        let (layout, schema) = Layout::new(system);

        let mut spec = EnvSpec::new(actions::space(system), schema);
        spec.observer = observer::DEFAULT.to_owned();
        spec.reward = reward::NAME.to_owned();
        spec.metrics = metrics::declarations();
        spec.baselines = baselines::declarations();
        spec.presets = presets;
        spec.plots = plots::declarations(system.settings.voltage_limits);
        spec.agents = actions::agents(system);
        let held = |split| Some(sources.records(split).len() as u64).filter(|&held| held > 0);
        spec.validation_episodes = held(Split::Validation).unwrap_or(spec.validation_episodes);
        spec.test_episodes = held(Split::Test).unwrap_or(spec.test_episodes);
        if held(Split::Train).is_some() && held(Split::Test).is_none() {
            spec.notes.push(
                "tests play unscreened scenarios; `env.test_library` names a library for them"
                    .to_owned(),
            );
        }
        let doubts = system.warnings.iter().chain(&sources.warnings).cloned();
        spec.warnings = doubts.chain(mostly_outside(&simulator)).collect();

        let shared = Shared { spec, layout, sources, branches: actions::branches(system) };
        Ok(Self { shared: Arc::new(shared), simulator, progress: Progress::default() })
    }

    fn finish_tick(&mut self, frame: &mut Frame) -> Tick {
        self.progress.tally.add(&self.simulator, self.progress.end);
        self.publish(frame);
        match &self.simulator.state {
            state if state.diverged => Tick::Terminated,
            state if state.second + 1 >= self.progress.end => Tick::Truncated,
            _ => Tick::Decide,
        }
    }

    fn publish(&self, frame: &mut Frame) {
        let record = self.progress.record;
        let record = record.and_then(|(split, at)| self.shared.sources.records(split).get(at));
        let ofo = record.map_or([0.0; 2], |at| at.ofo.violation_at(self.simulator.state.second));
        self.shared.layout.publish(&self.simulator, ofo, frame);
    }
}

/// Warns of a feeder so far outside the band that no batch size is likely to matter.
fn mostly_outside(simulator: &Simulator) -> Option<String> {
    let system = &*simulator.system;
    let typical = system.monitored.iter().map(|at| simulator.solver.voltages_pu()[at.node]);
    let Violation { fraction, .. } = Violation::of(typical, system.settings.voltage_limits);
    (fraction > 0.5).then(|| {
        format!(
            "at typical power, {:.0}% of the monitored nodes are outside `env.voltage_limits`; \
             see `env.taps`, `env.settle_controls` and `env.source_pu`",
            100.0 * fraction
        )
    })
}

impl Env for Grid {
    fn spec(&self) -> EnvSpec {
        self.shared.spec.clone()
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        let plan = self.shared.sources.plan(&self.simulator.system, episode);
        let [start, end] = plan.window;
        self.simulator.start(plan.scenario, plan.noise_seed, start)?;
        let mut tally = Tally::new(end - start, self.simulator.system.models.len());
        tally.add(&self.simulator, end);
        let record = plan.record.map(|at| (episode.split, at));
        self.progress = Progress { record, end, tally, controller: None };
        self.publish(frame);
        Ok(())
    }

    fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick> {
        let Self { shared, simulator, .. } = self;
        simulator.advance(|Simulator { system, state, .. }| {
            actions::apply(system, &shared.branches, action, &mut state.levels);
        });
        Ok(self.finish_tick(frame))
    }

    fn play(&mut self, baseline: &str, frame: &mut Frame) -> Result<Tick> {
        let controller = match &mut self.progress.controller {
            Some(controller) => controller,
            none => none.insert(Controller::named(baseline, &self.simulator)?),
        };
        self.simulator.advance(|simulator| controller.decide(simulator));
        Ok(self.finish_tick(frame))
    }

    fn summarize(&mut self, summary: &mut Summary) -> Result<()> {
        let State { scenario, diverged, .. } = &self.simulator.state;
        self.progress.tally.summarize(summary);
        summary.scenario = Some(format!("seed {}", scenario.seed));
        summary.cause = diverged.then(|| "diverged".to_owned());
        Ok(())
    }

    fn fork(&self) -> Option<Box<dyn Env>> {
        let simulator = Simulator::new(Arc::clone(&self.simulator.system));
        let shared = Arc::clone(&self.shared);
        Some(Box::new(Self { shared, simulator, progress: Progress::default() }))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        let Simulator { state, solver, .. } = &self.simulator;
        let (state, progress) = (state.clone(), self.progress.clone());
        Snapshot::of(&Saved { state, solver: solver.state(), progress }).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let Saved { state, solver, progress } = snapshot.read()?;
        if progress.end > 0 {
            self.simulator.restore(state, &solver)?;
        }
        self.progress = progress;
        Ok(())
    }
}
