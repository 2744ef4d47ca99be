//! Volt-VAR control as an [`Env`].

use std::sync::Arc;

use rlgrid_core::{
    Action, Env, EnvSpec, Episode, Error, Frame, Preset, Publisher, Result, Signal, Snapshot,
    Split, Summary, Tick, require,
};
use serde::{Deserialize, Serialize};

use crate::metrics::{self, Tally};
use crate::settings::{Profiles, VoltVarSettings};
use crate::simulator::Simulator;
use crate::system::{Builtin, System};
use crate::{actions, baselines, observer, plots, reward, signals};

const VALIDATION_DAYS: u64 = 20;

pub(crate) struct VoltVar {
    spec: Arc<EnvSpec>,
    signals: Publisher<Simulator>,
    simulator: Simulator,
    tally: Tally,
    history: History,
}

/// All that a day depends on. To play it again restores the feeder, bit for bit.
#[derive(Default, Serialize, Deserialize)]
struct History {
    episode: Option<Episode>,
    /// One after another.
    actions: Vec<f64>,
}

impl VoltVar {
    pub fn new(settings: VoltVarSettings, builtin: Option<&Builtin>) -> Result<Self> {
        let system = Arc::new(System::new(settings, builtin)?);
        let System { settings, start, calendar, branches, .. } = &*system;
        let signals = signals::publisher(&system);

        let space = actions::space(branches, settings.actions);
        let mut spec = EnvSpec::new(space, signals.schema().clone());
        spec.observer = observer::NAME.to_owned();
        spec.reward = reward::NAME.to_owned();
        spec.metrics = metrics::declarations();
        spec.baselines = baselines::declarations(settings);
        spec.presets = Preset::parse(include_str!("../presets.toml"))?;
        spec.plots = plots::declarations(&system);
        spec.validation_episodes = calendar.episodes(Split::Validation).unwrap_or(VALIDATION_DAYS);
        spec.test_episodes = calendar.episodes(Split::Test).unwrap_or(spec.test_episodes);
        spec.files = start.circuit().files().to_vec();
        spec.portions = calendar.portions();
        spec.overlap = calendar.overlap();
        spec.notes.extend(calendar.note());
        spec.warnings = start.circuit().warnings().to_vec();
        if settings.profiles != Profiles::Generated && start.shapes().is_empty() {
            let flat = "nothing in the feeder follows a shape, so its load is flat all day; see \
                        `env.shapes=yearly` and `env.profiles=generated`";
            spec.warnings.push(flat.to_owned());
        }
        Ok(Self::unstarted(Arc::new(spec), signals, &system))
    }

    fn unstarted(spec: Arc<EnvSpec>, signals: Publisher<Simulator>, system: &Arc<System>) -> Self {
        let simulator = Simulator::new(system);
        Self { spec, signals, simulator, tally: Tally::default(), history: History::default() }
    }

    fn start(&mut self, episode: &Episode) -> Result<()> {
        self.simulator = Simulator::start(&self.simulator.system, episode).map_err(Error::input)?;
        (self.tally, self.history.episode) = (Tally::default(), Some(*episode));
        self.history.actions.clear();
        Ok(())
    }

    fn apply(&mut self, action: &[f64]) -> Result<()> {
        self.simulator.step(action).map_err(Error::input)?;
        self.tally.add(&self.simulator.costs);
        self.history.actions.extend_from_slice(action);
        Ok(())
    }
}

impl Env for VoltVar {
    fn spec(&self) -> EnvSpec {
        EnvSpec::clone(&self.spec)
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        self.start(episode)?;
        self.signals.publish(&self.simulator, frame);
        Ok(())
    }

    fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick> {
        self.apply(action.values())?;
        self.signals.publish(&self.simulator, frame);
        Ok(match &self.simulator {
            Simulator { costs, .. } if costs.diverged_steps > 0 => Tick::Terminated,
            Simulator { system, steps, .. } if *steps >= system.steps() => Tick::Truncated,
            _ => Tick::Decide,
        })
    }

    fn play(&mut self, baseline: &str, frame: &mut Frame) -> Result<Tick> {
        let mut action = vec![0.0; self.spec.actions.width()];
        self.suggest(baseline, &mut action)?;
        self.step(Action::new(&action), frame)
    }

    fn suggest(&mut self, baseline: &str, action: &mut [f64]) -> Result<()> {
        let Simulator { system, setpoints, .. } = &self.simulator;
        let Some(wanted) = baselines::setpoints(baseline, &self.simulator) else {
            let known = self.spec.baselines.iter().map(|baseline| &baseline.name);
            return Err(Error::unknown("baseline", baseline, known));
        };
        let wanted = wanted.map_err(|error| Error::input(error).context(baseline))?;
        for (k, branch) in system.branches.iter().enumerate() {
            action[k] = branch.encode(wanted[k], setpoints[k]);
        }
        Ok(())
    }

    fn summarize(&mut self, summary: &mut Summary) -> Result<()> {
        self.tally.summarize(summary);
        let (day, seed) = (self.simulator.day + 1, self.history.episode.map_or(0, |e| e.seed));
        summary.scenario = Some(match self.simulator.system.settings.profiles {
            Profiles::Shapes => format!("day {day}"),
            Profiles::Varied => format!("day {day}, seed {seed}"),
            Profiles::Generated => format!("seed {seed}"),
        });
        Ok(())
    }

    fn request(&mut self, wanted: &[Signal]) {
        self.signals.request(wanted);
    }

    fn fork(&self) -> Option<Box<dyn Env>> {
        let (spec, signals) = (Arc::clone(&self.spec), self.signals.clone());
        Some(Box::new(Self::unstarted(spec, signals, &self.simulator.system)))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        Snapshot::of(&self.history).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let History { episode: Some(episode), actions } = snapshot.read()? else { return Ok(()) };
        let (spec, steps) = (Arc::clone(&self.spec), self.simulator.system.steps() as usize);
        let actions = actions.chunks(spec.actions.width());
        require!(actions.len() <= steps, "the saved day has more than {steps} steps");
        self.start(&episode)?;
        actions.into_iter().try_for_each(|action| self.apply(spec.actions.action(action)?.values()))
    }
}
