//! The env: two clusters, one the policy's and one a shadow, run through a scenario.

use std::sync::Arc;

use rlgrid_core::{
    Action, Env, EnvSpec, Episode, Error, Frame, Preset, Publisher, Result, Signal, Snapshot,
    Split, Summary, Tick, require,
};
use serde::{Deserialize, Serialize};

use crate::control::{self, Command};
use crate::ledger::{Books, Ledger};
use crate::scenario::{Cursor, Scenarios};
use crate::settings::Settings;
use crate::simulator::{Cluster, Job};
use crate::{bill, metrics, outlook, plots, signals};

const STATE_VERSION: u32 = 1;

#[derive(Clone)]
pub(crate) struct ClusterEnv {
    scenarios: Arc<Scenarios>,
    spec: Arc<EnvSpec>,
    signals: Publisher<State>,
    state: Option<State>,
    arrivals: Vec<Job>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct State {
    training: bool,
    pub cursor: Cursor,
    pub policy: Cluster,
    /// Always fully on, with the same arrivals.
    pub shadow: Cluster,
    /// The hour that has just run; empty after a reset.
    #[serde(skip)]
    pub hour: Ledger,
    books: Books,
}

impl ClusterEnv {
    pub fn new(settings: Settings) -> Result<Self> {
        let scenarios = Arc::new(Scenarios::load(settings)?);
        let signals = signals::declare(&scenarios);
        let mut spec = EnvSpec::new(control::space(&scenarios.settings), signals.schema().clone());
        spec.observer = outlook::NAME.to_owned();
        spec.reward = bill::NAME.to_owned();
        spec.metrics = metrics::declare(&scenarios.settings, &scenarios.prices.currency);
        spec.baselines = control::baselines(&scenarios.settings);
        spec.presets = Preset::parse(include_str!("../presets.toml"))?;
        spec.plots = plots::declare(&scenarios);
        spec.validation_episodes = scenarios.episodes(Split::Validation);
        spec.test_episodes = scenarios.episodes(Split::Test);
        spec.review = scenarios.review();
        spec.portions = scenarios.portions();
        spec.overlap = scenarios.overlap();
        spec.notes.clone_from(&scenarios.remarks.notes);
        spec.warnings.clone_from(&scenarios.remarks.warnings);
        Ok(Self { scenarios, spec: Arc::new(spec), signals, state: None, arrivals: Vec::new() })
    }

    /// What a baseline would do now, and the cluster that it would do it to.
    fn ask(&self, baseline: &str) -> Result<(Command, &Cluster)> {
        let State { cursor, policy, books, .. } = self.state.as_ref().ok_or_else(unstarted)?;
        let command =
            Command::of_baseline(baseline, policy, &books.total, &self.scenarios, cursor.row);
        Ok((command?, policy))
    }

    fn run_hour(&mut self, command: Command, frame: &mut Frame) -> Result<Tick> {
        let Self { scenarios, signals, arrivals, .. } = self;
        let state = self.state.as_mut().ok_or_else(unstarted)?;
        let State { cursor, policy, shadow, hour, books, .. } = state;
        scenarios.advance(cursor, arrivals);
        policy.begin_hour(arrivals);
        command.apply(policy);
        shadow.begin_hour(arrivals);
        shadow.dispatch(false);

        let price = scenarios.prices.window(cursor.row)[0];
        *hour = Ledger::of_hour([policy, shadow], arrivals, price, &scenarios.settings);
        hour.hours_seen = f64::from(scenarios.has_seen(cursor));
        books.enter(hour);
        let tick = if cursor.elapsed < cursor.hours { Tick::Decide } else { Tick::Truncated };
        signals.publish(state, frame);
        Ok(tick)
    }
}

pub(crate) fn unstarted() -> Error {
    Error::input("no episode is running; reset first")
}

impl Env for ClusterEnv {
    fn spec(&self) -> EnvSpec {
        EnvSpec::clone(&self.spec)
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        let (scenarios, training) = (&*self.scenarios, episode.split == Split::Train);
        let settings = &scenarios.settings;
        let carries = |last: &State| {
            settings.carry_over && training && last.training && last.policy.now < u32::MAX / 2
        };
        let (cursor, policy, shadow) = match self.state.take().filter(carries) {
            Some(last) => (scenarios.resume(&last.cursor, episode), last.policy, last.shadow),
            None => (scenarios.start(episode), Cluster::new(settings), Cluster::new(settings)),
        };
        let books =
            if training { Books::default() } else { Books::itemised(&scenarios.prices, &cursor) };
        let state = State { training, cursor, policy, shadow, hour: Ledger::default(), books };
        self.signals.publish(self.state.insert(state), frame);
        Ok(())
    }

    fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick> {
        self.run_hour(Command::of_action(action, &self.scenarios.settings), frame)
    }

    fn play(&mut self, baseline: &str, frame: &mut Frame) -> Result<Tick> {
        let (command, _) = self.ask(baseline)?;
        self.run_hour(command, frame)
    }

    fn suggest(&mut self, baseline: &str, action: &mut [f64]) -> Result<()> {
        let (command, cluster) = self.ask(baseline)?;
        command.write_action(cluster, &self.scenarios, action);
        Ok(())
    }

    fn summarize(&mut self, summary: &mut Summary) -> Result<()> {
        let State { books, cursor, .. } = self.state.as_ref().ok_or_else(unstarted)?;
        metrics::summarize(books, cursor.part, &self.scenarios.settings, summary);
        Ok(())
    }

    fn request(&mut self, wanted: &[Signal]) {
        self.signals.request(wanted);
    }

    fn fork(&self) -> Option<Box<dyn Env>> {
        Some(Box::new(self.clone()))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        Snapshot::of(&(STATE_VERSION, &self.state)).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let (version, state): (u32, Option<State>) = snapshot.read()?;
        require!(version <= STATE_VERSION, "the saved state comes from a later version");
        let fits =
            state.as_ref().is_none_or(|state| state.cursor.row < self.scenarios.prices.len());
        require!(fits, "the saved state lies past the end of `env.prices`; has the file changed?");
        self.state = state;
        Ok(())
    }
}
