//! The grid as an [`Env`].

use std::sync::Arc;

use rlgrid_core::{
    Action, Env, EnvSpec, Episode, Frame, Preset, Result, Signal, Snapshot, Split, Summary, Tick,
};
use rlgrid_feeder::{TimedState, Violation};
use serde::{Deserialize, Serialize};

use crate::actions::{self, Branch};
use crate::avoidable::Avoidable;
use crate::baselines::{self, Controller};
use crate::episodes::Sources;
use crate::flow::SavedFlow;
use crate::metrics::{self, Counts, Tally};
use crate::orders::Orders;
use crate::settings::GridSettings;
use crate::signals::{self, Published, Signals};
use crate::simulator::{Simulator, State};
use crate::system::System;
use crate::timeline::Timeline;
use crate::{observer, plots, reward};

/// What copies of the env share, besides the system.
struct Common {
    spec: EnvSpec,
    signals: Signals,
    sources: Sources,
    branches: Vec<Branch>,
    avoidable: Option<Avoidable>,
}

pub(crate) struct Grid {
    common: Arc<Common>,
    /// Those of the declared signals that someone reads.
    signals: Signals,
    now: Published,
    progress: Progress,
    /// Room for the orders that a teacher would give.
    wanted: Orders,
    /// Room for the voltages that other levels would have given.
    voltages: Vec<f64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Progress {
    /// The library and position of the scenario, if it came from one.
    record: Option<(Split, usize)>,
    /// The second after the episode's last; 0 before the first reset.
    end: u32,
    tally: Tally,
    controller: Option<Controller>,
    /// The baseline that has been suggesting actions, with its name.
    #[serde(default)]
    teacher: Option<(String, Controller)>,
    #[serde(default)]
    is_training: bool,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    state: State,
    solver: Vec<f64>,
    #[serde(default)]
    reduced: Option<Vec<f32>>,
    #[serde(default)]
    controls: Option<TimedState>,
    progress: Progress,
}

impl Grid {
    pub fn new(settings: GridSettings, presets: Vec<Preset>) -> Result<Self> {
        let simulator = Simulator::new(Arc::new(System::new(settings)?));
        let system = &*simulator.system;
        let sources = Sources::open(&simulator.system)?;
        let signals = signals::declare(system);

        let mut spec = EnvSpec::new(actions::space(system), signals.schema().clone());
        spec.observer = observer::DEFAULT.to_owned();
        spec.reward = reward::NAME.to_owned();
        spec.metrics = metrics::declarations(system);
        spec.baselines = baselines::declarations(&system.settings)?;
        spec.presets = presets;
        spec.plots = plots::declarations(system);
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
        spec.notes.extend(system.timeline.as_ref().and_then(Timeline::note));
        spec.warnings = system.warnings.iter().cloned().chain(mostly_outside(&simulator)).collect();
        spec.files = system.files.clone();
        spec.portions = sources.portions(system);
        spec.overlap = sources.overlap(system);

        // The estimate knows only batch sizes, so it would hide what a battery or a shift mends.
        let excuses = system.settings.training.avoidable_factor > 0.0
            && !system.settings.policy_drives_devices();
        let avoidable = excuses.then(|| Avoidable::new(&simulator));
        let common =
            Common { spec, signals, sources, branches: actions::branches(system), avoidable };
        Ok(Self::unstarted(Arc::new(common), simulator))
    }

    fn unstarted(common: Arc<Common>, simulator: Simulator) -> Self {
        Self {
            signals: common.signals.clone(),
            common,
            now: Published {
                simulator,
                ofo: [0.0; 2],
                charged: [0.0; 2],
                counts: Counts::default(),
            },
            progress: Progress::default(),
            wanted: Orders::default(),
            voltages: Vec::new(),
        }
    }

    fn finish_tick(&mut self, frame: &mut Frame) -> Tick {
        self.progress.tally.add(&self.now.simulator, self.progress.end);
        self.now.counts = self.progress.tally.take_counts();
        self.publish(frame);
        match &self.now.simulator.state {
            state if state.diverged => Tick::Terminated,
            state if state.second + 1 >= self.progress.end => Tick::Truncated,
            _ => Tick::Decide,
        }
    }

    fn publish(&mut self, frame: &mut Frame) {
        let record = self.progress.record;
        let record = record.and_then(|(split, at)| self.common.sources.records(split).get(at));
        let Simulator { system, state, .. } = &self.now.simulator;
        self.now.ofo = record.map_or([0.0; 2], |at| at.ofo.violation_at(state.second));
        let charged = match &self.common.avoidable {
            Some(avoidable) if self.progress.is_training => avoidable
                .estimate(&self.now.simulator, &mut self.voltages)
                .map(|sum| system.settings.training.avoidable_factor * sum),
            _ => [state.violation.sum, state.violation.squared_sum],
        };
        // A blackout is charged for all the time left, so that ending the episode earns nothing.
        let left = self.progress.end.saturating_sub(state.second).max(1);
        let seconds = if state.diverged { f64::from(left) } else { 1.0 };
        self.now.charged = charged.map(|sum| seconds * sum);
        self.signals.publish(&self.now, frame);
    }
}

/// Warns of a feeder so far outside the band that no batch size is likely to matter.
fn mostly_outside(simulator: &Simulator) -> Option<String> {
    let system = &*simulator.system;
    let typical = system.monitored.iter().map(|at| simulator.flow.solver.voltages_pu()[at.node]);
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
        self.common.spec.clone()
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        let plan = self.common.sources.plan(&self.now.simulator.system, episode);
        let [start, end] = plan.window;
        self.now.simulator.start(plan.scenario, plan.noise_seed, start)?;
        let mut tally = Tally::new(end - start, self.now.simulator.system.models.len());
        tally.repeats = plan.repeats;
        tally.add(&self.now.simulator, end);
        let is_training = episode.split == Split::Train;
        let record = plan.record.map(|at| (episode.split, at));
        self.progress =
            Progress { record, end, tally, controller: None, teacher: None, is_training };
        self.now.counts = Counts::default();
        self.publish(frame);
        Ok(())
    }

    fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick> {
        let Self { common, now: Published { simulator, .. }, .. } = self;
        simulator.advance(|Simulator { system, .. }, orders| {
            actions::apply(system, &common.branches, action, orders);
        })?;
        Ok(self.finish_tick(frame))
    }

    fn play(&mut self, baseline: &str, frame: &mut Frame) -> Result<Tick> {
        let controller = match &mut self.progress.controller {
            Some(controller) => controller,
            none => none.insert(Controller::named(baseline, &self.now.simulator)?),
        };
        self.now.simulator.advance(|simulator, orders| controller.decide(simulator, orders))?;
        Ok(self.finish_tick(frame))
    }

    fn suggest(&mut self, baseline: &str, action: &mut [f64]) -> Result<()> {
        let Self { common, now: Published { simulator, .. }, progress, wanted, .. } = self;
        progress.teacher.take_if(|(name, _)| name != baseline);
        let (_, teacher) = match &mut progress.teacher {
            Some(teacher) => teacher,
            none => none.insert((baseline.to_owned(), Controller::named(baseline, simulator)?)),
        };
        wanted.hold(simulator);
        teacher.decide(simulator, wanted);
        let Simulator { system, state, .. } = simulator;
        actions::nearest(system, &common.branches, &state.levels, wanted, action);
        Ok(())
    }

    fn summarize(&mut self, summary: &mut Summary) -> Result<()> {
        let State { scenario, diverged, .. } = &self.now.simulator.state;
        self.progress.tally.summarize(&self.now.simulator.system, summary);
        summary.scenario = Some(format!("seed {}", scenario.seed));
        summary.cause = diverged.then(|| "diverged".to_owned());
        Ok(())
    }

    fn request(&mut self, wanted: &[Signal]) {
        self.signals.request(wanted);
    }

    fn fork(&self) -> Option<Box<dyn Env>> {
        let simulator = Simulator::new(Arc::clone(&self.now.simulator.system));
        Some(Box::new(Self::unstarted(Arc::clone(&self.common), simulator)))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        let Simulator { state, flow, .. } = &self.now.simulator;
        let (state, progress) = (state.clone(), self.progress.clone());
        let SavedFlow { solver, reduced, controls } = flow.save();
        Snapshot::of(&Saved { state, solver, reduced, controls, progress }).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let Saved { state, solver, reduced, controls, progress } = snapshot.read()?;
        if progress.end > 0 {
            self.now.simulator.restore(state, &SavedFlow { solver, reduced, controls })?;
        }
        self.progress = progress;
        Ok(())
    }
}
