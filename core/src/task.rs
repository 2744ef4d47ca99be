//! A simulator, an observer and a reward, stepped from one decision to the next.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::blueprint::Titles;
use crate::cost::Cost;
use crate::{
    Action, Archive, Blueprint, Env, Episode, EpisodeRecord, Error, Frame, Measure, Percept,
    Perception, Result, Reward, Signals, Snapshot, Summary, TaskSpec, Tensor, Tick, require, stop,
};

/// How long a decision may go on after an interrupt. One that ends in time keeps the run exact.
const PATIENCE: Duration = Duration::from_secs(1);
const NO_COST: Measure = Measure::ratio(0.0, 0.0);

/// Where a decision left the episode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    /// Another decision is due.
    #[default]
    Running,
    /// It is over, and the future is worth nothing.
    Terminated,
    /// It was cut short: bootstrap from the last observation.
    Truncated,
    /// Only in a [`VecEnv`](crate::VecEnv): the env failed and was rebuilt. There is no transition.
    /// Store nothing, and treat the env's transition before it as truncated.
    Failed,
}

/// What one decision led to, over the `ticks` until the next.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The plain sum of the ticks' rewards, which is what gets reported.
    pub reward: f64,
    /// Their discounted sum, which is what learners use.
    pub discounted_reward: f64,
    /// γ to the power of `ticks`: the weight of whatever follows.
    pub discount: f64,
    /// How long the decision lasted.
    pub ticks: u64,
    /// Where it left the episode.
    pub status: Status,
}

/// All that a task holds besides its three parts.
#[derive(Serialize, Deserialize)]
struct Progress {
    episode: Option<Episode>,
    status: Status,
    signals: Vec<f64>,
    mask: Vec<bool>,
    observation: Vec<f32>,
    episode_terms: Vec<f64>,
    episode_reward: f64,
    ticks: u64,
    decisions: u64,
    #[serde(default)]
    cut: bool,
}

/// One copy of a learning problem, made by a [`Blueprint`].
pub struct Task {
    spec: Arc<TaskSpec>,
    titles: Arc<Titles>,
    env: Box<dyn Env>,
    perception: Perception,
    reward: Box<dyn Reward>,
    gamma: f64,
    now: Progress,
    tick_terms: Vec<f64>,
    step_terms: Vec<f64>,
    costs: Vec<Cost>,
    step_costs: Vec<Measure>,
}

impl Task {
    pub(crate) fn new(
        blueprint: &Blueprint,
        env: Box<dyn Env>,
        perception: Perception,
        reward: Box<dyn Reward>,
    ) -> Self {
        let (spec, titles) = (Arc::clone(&blueprint.spec), Arc::clone(&blueprint.titles));
        let terms = vec![0.0; spec.terms.len()];
        let now = Progress {
            episode: None,
            status: Status::Running,
            signals: vec![0.0; spec.env.schema.width()],
            mask: vec![true; spec.env.mask_len()],
            observation: vec![0.0; spec.observations.width()],
            episode_terms: terms.clone(),
            episode_reward: 0.0,
            ticks: 0,
            decisions: 0,
            cut: false,
        };
        Self {
            spec,
            titles,
            env,
            perception,
            reward,
            gamma: 1.0,
            now,
            tick_terms: terms.clone(),
            step_terms: terms,
            costs: blueprint.costs.clone(),
            step_costs: vec![NO_COST; blueprint.costs.len()],
        }
    }

    /// Sets the discount per tick behind [`Outcome::discounted_reward`]; it starts at 1.
    #[doc(hidden)]
    pub fn set_gamma(&mut self, gamma: f64) {
        self.gamma = gamma;
    }

    /// Starts an episode.
    pub fn reset(&mut self, episode: Episode) -> Result<()> {
        let Self { now, titles, .. } = self;
        (now.episode, now.cut) = (None, false);
        now.signals.fill(0.0);
        now.mask.fill(true);
        now.episode_terms.fill(0.0);
        self.step_terms.fill(0.0);
        (now.status, now.episode_reward, now.ticks, now.decisions) = (Status::Running, 0.0, 0, 0);
        let mut frame = Frame::new(&mut now.signals, &mut now.mask);
        self.env.reset(&episode, &mut frame).map_err(|e| e.context(&titles.env))?;
        let signals = Signals::new(&now.signals);
        self.reward.reset(signals).map_err(|e| e.context(&titles.reward))?;
        self.perception
            .reset(&episode, signals, &mut now.observation)
            .map_err(|e| e.context(&titles.observer))?;
        now.episode = Some(episode);
        self.settle_percept()
    }

    /// Takes a decision, and runs until the next is due or the episode ends.
    pub fn step(&mut self, action: &[f64]) -> Result<Outcome> {
        self.step_watched(action, |_| {})
    }

    /// Like [`step`](Task::step), and shows `watch` the task after every tick.
    #[doc(hidden)]
    pub fn step_watched(&mut self, action: &[f64], watch: impl FnMut(&Self)) -> Result<Outcome> {
        let action = self.spec.env.actions.action(action)?;
        self.decide(Some(action), |env, frame| env.step(action, frame), watch)
    }

    /// Like [`step`](Task::step), but one of the env's own baselines decides.
    pub fn play(&mut self, baseline: &str) -> Result<Outcome> {
        self.play_watched(baseline, |_| {})
    }

    /// Like [`play`](Task::play), and shows `watch` the task after every tick.
    #[doc(hidden)]
    pub fn play_watched(&mut self, baseline: &str, watch: impl FnMut(&Self)) -> Result<Outcome> {
        self.decide(None, |env, frame| env.play(baseline, frame), watch)
    }

    /// Writes the action that a baseline would take now, without playing it.
    pub fn suggest(&mut self, baseline: &str, action: &mut [f64]) -> Result<()> {
        self.require_running()?;
        let suggested = self.env.suggest(baseline, action);
        let checked = suggested.and_then(|()| self.spec.env.actions.action(action).map(drop));
        checked.map_err(|error| error.context(&self.titles.env))
    }

    /// Tries an action on the env's forecast without playing it. A higher score is better.
    pub fn simulate(&mut self, action: &[f64]) -> Result<f64> {
        self.require_running()?;
        let action = self.spec.env.actions.action(action)?;
        self.env.simulate(action).map_err(|error| error.context(&self.titles.env))
    }

    fn require_running(&self) -> Result<()> {
        require!(
            self.now.episode.is_some() && self.now.status == Status::Running,
            "no episode is running; reset first"
        );
        Ok(())
    }

    fn decide(
        &mut self,
        action: Option<Action>,
        first_tick: impl Fn(&mut dyn Env, &mut Frame) -> Result<Tick>,
        mut watch: impl FnMut(&Self),
    ) -> Result<Outcome> {
        self.require_running()?;
        self.step_terms.fill(0.0);
        self.step_costs.fill(NO_COST);
        let mut interrupted = None;
        self.now.decisions += 1;
        let mut outcome = Outcome { discount: 1.0, ..Outcome::default() };
        let mut ran =
            first_tick(&mut *self.env, &mut Frame::new(&mut self.now.signals, &mut self.now.mask));
        loop {
            let mut tick = ran.map_err(|error| error.context(&self.titles.env))?;
            if self.now.ticks + 1 >= self.spec.env.max_episode_ticks
                && matches!(tick, Tick::Decide | Tick::Wait)
            {
                (tick, self.now.cut) = (Tick::Truncated, true);
            }
            let can_repeat = self.perception.is_wrapped()
                && tick == Tick::Decide
                && action.is_some_and(|action| self.allows(action));
            let (reward, repeats) = self.shape(tick, can_repeat)?;
            outcome.reward += reward;
            outcome.discounted_reward += outcome.discount * reward;
            outcome.discount *= self.gamma;
            outcome.ticks += 1;
            watch(self);
            outcome.status = match tick {
                Tick::Decide if repeats => {
                    let mut frame = Frame::new(&mut self.now.signals, &mut self.now.mask);
                    ran = first_tick(&mut *self.env, &mut frame);
                    continue;
                }
                Tick::Decide => Status::Running,
                Tick::Terminated => Status::Terminated,
                Tick::Truncated => Status::Truncated,
                Tick::Wait => {
                    if stop::requested()
                        && interrupted.get_or_insert_with(Instant::now).elapsed() > PATIENCE
                    {
                        return Err(Error::interrupted());
                    }
                    ran = self
                        .env
                        .advance(&mut Frame::new(&mut self.now.signals, &mut self.now.mask));
                    continue;
                }
            };
            self.now.status = outcome.status;
            self.settle_percept()?;
            return Ok(outcome);
        }
    }

    fn allows(&self, action: Action) -> bool {
        let mut start = 0;
        self.spec.env.actions.branches().iter().enumerate().all(|(branch, size)| {
            start += size;
            self.now.mask.get(start - size + action.branch(branch)) != Some(&false)
        })
    }

    /// Runs the reward and the observer on one tick. It gives the tick's reward, and whether a
    /// wrapper repeats the action.
    fn shape(&mut self, tick: Tick, can_repeat: bool) -> Result<(f64, bool)> {
        let Self { now, titles, .. } = self;
        let signals = Signals::new(&now.signals);
        now.ticks += 1;
        self.tick_terms.fill(0.0);
        self.reward
            .score(signals, tick, &mut self.tick_terms)
            .map_err(|e| e.context(&titles.reward))?;
        let observed = self.perception.observe(signals, tick, can_repeat, &mut now.observation);
        let repeats = observed.map_err(|error| error.context(&titles.observer))?;
        for (cost, so_far) in self.costs.iter().zip(&mut self.step_costs) {
            *so_far = cost.after_tick(*so_far, signals);
        }
        let mut reward = 0.0;
        for (at, &term) in self.tick_terms.iter().enumerate() {
            if !term.is_finite() {
                let what = format!("term `{}` is {term}", self.spec.terms[at]);
                return Err(self.non_finite(&self.titles.reward, &what));
            }
            reward += term;
            self.step_terms[at] += term;
            now.episode_terms[at] += term;
        }
        now.episode_reward += reward;
        Ok((reward, repeats))
    }

    /// Empties masked items, and refuses an observation or a mask that no policy could act on.
    fn settle_percept(&mut self) -> Result<()> {
        if let Some(items) = self.spec.items {
            items.empty_masked(&self.now.mask, &mut self.now.observation);
        }
        let Progress { observation, mask, status, ticks, .. } = &self.now;
        // A fold, unlike `all`, has no early exit and so vectorises.
        if !observation.iter().fold(true, |finite, value| finite & value.is_finite()) {
            let at = observation.iter().take_while(|value| value.is_finite()).count();
            let what = format!("observation element {at} is {}", observation[at]);
            return Err(self.non_finite(&self.titles.observer, &what));
        }
        if mask.is_empty() || *status == Status::Terminated {
            return Ok(());
        }
        let mut rest = mask.as_slice();
        for (branch, &size) in self.spec.env.actions.branches().iter().enumerate() {
            require!(
                rest[..size].contains(&true),
                "{}: the mask allows no action on branch {branch} at tick {ticks}",
                self.titles.env
            );
            rest = &rest[size..];
        }
        Ok(())
    }

    /// Blames the env if one of its signals is the source, and otherwise `part`.
    #[cold]
    fn non_finite(&self, part: &str, what: &str) -> Error {
        let source = self.spec.env.schema.signals().find_map(|(signal, info)| {
            let value = self.now.signals[signal.range()].iter().find(|value| !value.is_finite())?;
            Some(format!("{}: signal `{}` is {value}", self.titles.env, info.name))
        });
        let place = self.now.episode.map(|e| format!(" of {} episode {}", e.split, e.index));
        Error::non_finite(format!(
            "{} at tick {}{}",
            source.unwrap_or_else(|| format!("{part}: {what}")),
            self.now.ticks,
            place.unwrap_or_default()
        ))
    }

    /// The totals of the episode, once it has ended.
    pub fn record(&mut self) -> Result<EpisodeRecord> {
        let Self { now, spec, titles, .. } = self;
        let episode = now.episode.ok_or_else(|| Error::input("no episode has been played"))?;
        let mut summary = Summary::default();
        self.env.summarize(&mut summary).map_err(|error| error.context(&titles.env))?;
        let mut metrics = vec![Measure::UNDEFINED; spec.metrics.len()];
        metrics[0] = Measure::of(now.episode_reward);
        metrics[1] = Measure::of(now.ticks as f64);
        let declared = || spec.env.metrics.iter().map(|metric| &metric.name);
        for (name, measure) in summary.metrics {
            let undeclared = || Error::unknown("metric", &name, declared()).context(&titles.env);
            metrics[2 + declared().position(|known| *known == name).ok_or_else(undeclared)?] =
                measure;
        }
        let record = EpisodeRecord {
            episode,
            terminated: now.status == Status::Terminated,
            decisions: now.decisions,
            terms: now.episode_terms.clone(),
            metrics,
            scenario: summary.scenario,
            cause: summary.cause,
            cut: now.cut,
            periods: summary.periods,
        };
        for (cost, so_far) in self.costs.iter().zip(&mut self.step_costs) {
            *so_far = cost.after_episode(*so_far, &record);
        }
        Ok(record)
    }

    /// Its shape.
    pub fn spec(&self) -> &TaskSpec {
        &self.spec
    }

    /// What a policy is shown now.
    #[inline]
    pub fn percept(&self) -> Percept<'_> {
        let Progress { observation, mask, signals, .. } = &self.now;
        Percept { observation, mask, signals: Signals::new(signals) }
    }

    /// Each reward term, summed over the last decision's ticks.
    pub fn terms(&self) -> &[f64] {
        &self.step_terms
    }

    /// What the last decision added to the numerator and the denominator of each metric given to
    /// [`Blueprint::with_costs`]. Over an episode they add up to its measure. What no signal tells
    /// of falls on the last decision, once [`record`](Task::record) has been called.
    pub fn costs(&self) -> &[Measure] {
        &self.step_costs
    }

    /// Each reward term in the last tick alone.
    pub fn tick_terms(&self) -> &[f64] {
        &self.tick_terms
    }

    /// The env's picture of its present state, as SVG.
    pub fn render(&self) -> Result<Option<String>> {
        self.env.render().map_err(|error| error.context(&self.titles.env))
    }

    /// Its whole state, or `None` if one of its parts cannot be saved.
    pub fn save(&self) -> Result<Option<Archive>> {
        let mut archive = Archive::new();
        for (name, title, saved) in [
            ("env", &self.titles.env, self.env.save()),
            ("observer", &self.titles.observer, self.perception.observer.save()),
            ("reward", &self.titles.reward, self.reward.save()),
        ] {
            let Some(snapshot) = saved.map_err(|error| error.context(title))? else {
                return Ok(None);
            };
            archive.insert(name, Tensor::Bytes(snapshot.bytes().to_vec()));
        }
        archive.put("progress", &self.now)?;
        if self.perception.is_wrapped() {
            archive.put("wrappers", &self.perception.save_wrappers()?)?;
        }
        archive.put("tick_terms", &self.tick_terms)?;
        Ok(Some(archive))
    }

    /// Continues from what [`save`](Task::save) gave.
    pub fn restore(&mut self, archive: &Archive) -> Result<()> {
        let mut saved: Progress = archive.get("progress")?;
        let shape = |p: &Progress| (p.mask.len(), p.observation.len());
        require!(
            shape(&saved) == shape(&self.now) && saved.episode_terms.len() <= self.tick_terms.len(),
            "the saved task has another shape"
        );
        // A later version may have appended signals to the env, or terms to the reward.
        saved.episode_terms.resize(self.tick_terms.len(), 0.0);
        saved.signals.resize(self.now.signals.len(), 0.0);
        self.now = saved;
        let part = |name| archive.tensor(name).map(|t| Snapshot::from_bytes(t.as_bytes().to_vec()));
        self.env.restore(&part("env")?).map_err(|e| e.context(&self.titles.env))?;
        let restored = self.perception.observer.restore(&part("observer")?);
        restored.map_err(|error| error.context(&self.titles.observer))?;
        let wrappers = archive.contains("wrappers").then(|| archive.get("wrappers"));
        self.perception.restore_wrappers(wrappers.transpose()?.unwrap_or_default())?;
        self.reward.restore(&part("reward")?).map_err(|e| e.context(&self.titles.reward))
    }

    /// After a [`restore`](Task::restore), whether a part that saved nothing has state after all:
    /// shown the last tick again, it answers differently.
    pub(crate) fn has_lost_state(&mut self, archive: &Archive) -> bool {
        let Self { spec, now, perception, reward, tick_terms, .. } = self;
        let saved_nothing = |part| archive.tensor(part).is_ok_and(|t| t.as_bytes().is_empty());
        let signals = Signals::new(&now.signals);
        if saved_nothing("observer") {
            let mut observation = perception.unwrapped(&now.observation).to_vec();
            let observer = &mut perception.observer;
            let observed = match now.ticks {
                0 => observer.reset(signals, &mut observation),
                _ => observer.observe(signals, Tick::Decide, &mut observation),
            };
            if let Some(items) = spec.items.filter(|_| !perception.is_wrapped()) {
                items.empty_masked(&now.mask, &mut observation);
            }
            if observed.is_err() || observation != perception.unwrapped(&now.observation) {
                return true;
            }
        }
        match archive.get::<Vec<f64>>("tick_terms") {
            _ if !saved_nothing("reward") => false,
            _ if now.ticks == 0 => reward.reset(signals).is_err(),
            Ok(saved) => {
                tick_terms.fill(0.0);
                reward.score(signals, Tick::Decide, tick_terms).is_err() || *tick_terms != saved
            }
            Err(_) => false,
        }
    }
}
