//! The env: slots, masks and ticks around the simulator.

use std::sync::Arc;

use rlgrid_core::{
    Action, Env, EnvSpec, Episode, Frame, Preset, Publisher, Result, Signal, Snapshot, Space,
    Split, Summary, Tick, require,
};

use super::baselines::{self, Rule};
use super::scenario::Scenario;
use super::shaping::Shaping;
use super::simulator::{ANY_JOB, Ledger, Simulator};
use super::{SLOTS, WATT_SECONDS_PER_MWH, metrics, plots, rewards, signals};
use crate::HOUR;
use crate::env::unstarted;

const STATE_VERSION: u32 = 1;
const WAIT: usize = SLOTS;

#[derive(Clone)]
pub(super) struct JobsEnv {
    scenario: Arc<Scenario>,
    spec: Arc<EnvSpec>,
    signals: Publisher<State>,
    /// A baseline sees the whole queue. The slots take far longer to fill than it takes to decide,
    /// so they stay empty while it plays unless this signal, which lists them, is wanted.
    slot_jobs: Option<Signal>,
    /// A pass over a real queue. It is then all that an episode plays.
    live_pass: Option<Simulator>,
    state: Option<State>,
}

/// An episode after a tick.
#[derive(Clone)]
pub(super) struct State {
    pub scenario: Arc<Scenario>,
    pub simulator: Simulator,
    pub split: Split,
    pub rejected: usize,
    /// The energy on which the episode's jobs run.
    pub work_mwh: f64,
    pub slots: Vec<usize>,
    /// What the tick charged.
    pub ledger: Ledger,
    /// What the reward `cost` takes off that.
    pub credit: f64,
    shaping: Option<Shaping>,
    pub started: Option<usize>,
    pub was_illegal: bool,
}

/// The simulator, its split, and the jobs that it rejected.
type Saved<S> = (u32, Option<(S, Split, usize)>);

impl State {
    fn new(scenario: &Arc<Scenario>, simulator: Simulator, split: Split, rejected: usize) -> Self {
        let jobs = simulator.jobs(scenario).iter();
        let core_seconds: f64 = jobs.map(|job| f64::from(job.cores) * f64::from(job.run)).sum();
        let is_shaped = scenario.settings.shaped_training && split == Split::Train;
        let mut state = Self {
            shaping: is_shaped.then(|| Shaping::of(scenario, &simulator)),
            credit: 0.0,
            scenario: Arc::clone(scenario),
            simulator,
            split,
            rejected,
            work_mwh: core_seconds * scenario.settings.core_busy_watts / WATT_SECONDS_PER_MWH,
            slots: Vec::with_capacity(SLOTS),
            ledger: Ledger::default(),
            started: None,
            was_illegal: false,
        };
        state.fill_slots();
        state
    }

    fn fill_slots(&mut self) {
        let candidates = self.simulator.candidates(&self.scenario);
        self.simulator.queue.list(&candidates, SLOTS, &mut self.slots);
    }

    /// How many of the first slots may be chosen, and whether waiting is allowed.
    fn allowed(&self) -> (usize, bool) {
        let Self { scenario, simulator, slots, .. } = self;
        let has_waited = |room, hours: f64| {
            let submit = |job: usize| simulator.jobs(scenario)[job].submit;
            (simulator.queue.first(&room)).is_some_and(|oldest| {
                (simulator.now - submit(oldest)) as f64 >= hours * HOUR as f64
            })
        };
        let overdue_hours =
            scenario.settings.overdue_hours.filter(|_| !simulator.has_reservation());
        if slots.is_empty() {
            (0, true)
        } else if overdue_hours.is_some_and(|hours| has_waited(ANY_JOB, hours)) {
            (1, false)
        } else {
            (slots.len(), !has_waited(simulator.room(scenario), scenario.settings.hold_hours))
        }
    }

    fn allows(&self, action: usize) -> bool {
        let (slots, may_wait) = self.allowed();
        if action == WAIT { may_wait } else { action < slots }
    }

    fn publish(&self, signals: &Publisher<Self>, frame: &mut Frame) {
        let (slots, may_wait) = self.allowed();
        let mask = frame.mask();
        mask[..slots].fill(true);
        mask[slots..].fill(false);
        mask[WAIT] = may_wait;
        signals.publish(self, frame);
    }
}

impl JobsEnv {
    pub fn new(scenario: Scenario) -> Result<Self> {
        let (signals, slot_jobs) = signals::declare(&scenario);
        let mut spec = EnvSpec::new(Space::Discrete(SLOTS + 1), signals.schema().clone());
        (spec.masked, spec.items) = (true, Some(signals::items()));
        spec.reward = rewards::SLOWDOWN.to_owned();
        spec.metrics = metrics::declare(&scenario.currency);
        spec.baselines = baselines::declare();
        spec.presets = Preset::parse(include_str!("../../presets-jobs.toml"))?;
        spec.plots = plots::declare(&scenario.currency);
        (spec.validation_episodes, spec.test_episodes) = (1, 1);
        // The mask ends every episode, and a long log takes millions of ticks.
        spec.max_episode_ticks = 1_000_000_000_000;
        spec.portions.clone_from(&scenario.splits.portions);
        spec.overlap = (scenario.settings.whole_log)
            .then(|| "`env.whole_log` gives training and the test the same jobs".to_owned());
        spec.notes.clone_from(&scenario.remarks.notes);
        spec.warnings.clone_from(&scenario.remarks.warnings);
        let (scenario, spec) = (Arc::new(scenario), Arc::new(spec));
        Ok(Self {
            scenario,
            spec,
            signals,
            slot_jobs: Some(slot_jobs),
            live_pass: None,
            state: None,
        })
    }

    /// The same env, in which an episode is this one pass.
    pub fn live(self, pass: Simulator) -> Self {
        Self { live_pass: Some(pass), ..self }
    }

    fn state(&mut self) -> Result<&mut State> {
        self.state.as_mut().ok_or_else(unstarted)
    }

    fn end_tick(&mut self, goes_on: bool, frame: &mut Frame) -> Result<Tick> {
        let state = self.state.as_mut().ok_or_else(unstarted)?;
        state.ledger = state.simulator.close_ledger();
        state.credit = match &mut state.shaping {
            Some(shaping) => shaping.credit(&state.scenario, &state.simulator),
            None => state.ledger.busy_mwh * state.scenario.objective().level,
        };
        state.slots.clear();
        if goes_on && (state.simulator.rule.is_none() || self.slot_jobs.is_some()) {
            state.fill_slots();
        }
        state.publish(&self.signals, frame);
        Ok(if goes_on { Tick::Decide } else { Tick::Terminated })
    }
}

impl Env for JobsEnv {
    fn spec(&self) -> EnvSpec {
        EnvSpec::clone(&self.spec)
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        self.state = None;
        let (simulator, rejected) = match &self.live_pass {
            Some(pass) => (pass.clone(), 0),
            None => {
                let (span, rejected) = self.scenario.episode(episode)?;
                (Simulator::new(&self.scenario, span), rejected)
            }
        };
        let state = State::new(&self.scenario, simulator, episode.split, rejected);
        self.state.insert(state).publish(&self.signals, frame);
        Ok(())
    }

    fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick> {
        let is_live = self.live_pass.is_some();
        let state = self.state()?;
        state.was_illegal = !state.allows(action.index());
        let slot = if state.was_illegal { 0 } else { action.index() };
        let State { scenario, simulator, slots, started, .. } = state;
        let chosen = slots.get(slot).copied();
        *started = chosen.filter(|&job| simulator.choose(scenario, job));
        let goes_on = if is_live {
            chosen.is_some() && simulator.is_decision_due(scenario)
        } else {
            if chosen.is_none() {
                simulator.end_pass(scenario, Some(scenario.objective().next_hour(simulator.now)));
            }
            simulator.run_to_decision(scenario)
        };
        self.end_tick(goes_on, frame)
    }

    fn play(&mut self, baseline: &str, frame: &mut Frame) -> Result<Tick> {
        let State { scenario, simulator, started, .. } = self.state()?;
        *started = Rule::named(baseline)?.decide(scenario, simulator);
        let goes_on = simulator.run_to_decision(scenario);
        self.end_tick(goes_on, frame)
    }

    fn suggest(&mut self, baseline: &str, action: &mut [f64]) -> Result<()> {
        let state = self.state()?;
        let slot = Rule::named(baseline)?.suggest(&state.scenario, &state.simulator, &state.slots);
        let wanted = slot.unwrap_or(WAIT);
        action[0] = if state.allows(wanted) { wanted as f64 } else { 0.0 };
        Ok(())
    }

    fn summarize(&mut self, summary: &mut Summary) -> Result<()> {
        metrics::summarize(self.state()?, summary);
        Ok(())
    }

    fn request(&mut self, wanted: &[Signal]) {
        self.signals.request(wanted);
        self.slot_jobs = self.slot_jobs.filter(|signal| wanted.contains(signal));
    }

    fn fork(&self) -> Option<Box<dyn Env>> {
        Some(Box::new(self.clone()))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        let state = self.state.as_ref().map(|s| (&s.simulator, s.split, s.rejected));
        Snapshot::of(&(STATE_VERSION, state)).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let (version, saved): Saved<Simulator> = snapshot.read()?;
        require!(version <= STATE_VERSION, "the saved state comes from a later version");
        let fits = saved.as_ref().is_none_or(|s| s.0.span.end <= self.scenario.jobs.len());
        require!(fits, "the saved state lies past the end of `env.jobs`; has the file changed?");
        self.state = saved.map(|(simulator, split, rejected)| {
            State::new(&self.scenario, simulator, split, rejected)
        });
        Ok(())
    }
}
