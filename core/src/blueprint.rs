//! From names and settings to as many [`Task`]s as are needed.

use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::cost::Cost;
use crate::spec::distinct;
use crate::{
    Better, Env, EnvEntry, EnvSpec, EpisodeRecord, Error, Items, Joint, Metric, Origin, Perception,
    PerceptionRecipe, Registry, Result, Reward, RewardEntry, Signal, Space, Task, Teamwork, Wiring,
    WrapperSpec, require,
};

/// A registry entry's name with settings for it: one table of a configuration file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    name: String,
    #[serde(flatten)]
    settings: Map<String, Value>,
}

impl Choice {
    /// An entry, with a table of settings to lay over its defaults (or null).
    pub fn new(name: impl Into<String>, settings: Value) -> Self {
        let settings = if let Value::Object(table) = settings { table } else { Map::new() };
        Self { name: name.into(), settings }
    }

    /// The entry's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The table of settings.
    pub fn settings(&self) -> Value {
        Value::Object(self.settings.clone())
    }
}

/// Which env, observer and reward make up a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskConfig {
    /// The simulator.
    pub env: Choice,
    /// The observer; the env's default if `None`.
    pub obs: Option<Choice>,
    /// The reward; the env's default if `None`.
    pub reward: Option<Choice>,
    /// What wraps the observer, the innermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wrappers: Vec<Choice>,
    /// How the env's agents are trained; in turn if `None`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agents: Option<Teamwork>,
}

impl TaskConfig {
    /// An env with all its defaults.
    pub fn new(env: &str) -> Self {
        Self::with(env, Value::Null)
    }

    /// An env with these settings, and its default observer and reward.
    pub fn with(env: &str, settings: Value) -> Self {
        Self { env: Choice::new(env, settings), ..Self::default() }
    }
}

/// The shape of a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskSpec {
    /// The simulator's description, with the action space.
    pub env: EnvSpec,
    /// The observer's space.
    pub observations: Space,
    /// The names of the reward's terms.
    pub terms: Vec<String>,
    /// `return`, `length`, and then the env's own metrics.
    pub metrics: Vec<Metric>,
    /// The list with which the observation begins, if it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items: Option<Items>,
    /// The agents, if they learn at the same time. `env` then lists none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub joint: Option<Joint>,
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wrappers: Vec<WrapperSpec>,
}

impl TaskSpec {
    /// Joins an env's description to those of its observer and reward.
    pub fn new(env: EnvSpec, observations: Space, terms: Vec<String>) -> Self {
        let total = Metric::new("return", Better::Higher).about("The sum of raw rewards");
        let length = Metric::new("length", Better::Neither).about("The number of ticks");
        let length = if env.metrics.is_empty() { length } else { length.detail() };
        let metrics = [total, length].into_iter().chain(env.metrics.iter().cloned()).collect();
        Self { env, observations, terms, metrics, items: None, joint: None, wrappers: Vec::new() }
    }

    /// Each metric, pooled over these episodes of the task.
    pub fn pooled(&self, records: &[EpisodeRecord]) -> impl Iterator<Item = (&Metric, f64)> {
        let pool = |(at, metric): (usize, &Metric)| {
            metric.pool.over(records.iter().map(|r| r.metrics[at]))
        };
        self.metrics.iter().zip(self.metrics.iter().enumerate().map(pool))
    }
}

/// How messages name a task's three parts.
#[derive(Debug)]
pub(crate) struct Titles {
    pub env: String,
    pub observer: String,
    pub reward: String,
}

/// A checked recipe for tasks. It is cheap to clone, and its tasks share the env's loaded data.
#[derive(Clone)]
pub struct Blueprint {
    source: Arc<Source>,
    /// What observers and rewards are told of the env, if that is not what it declares.
    wired: Option<Arc<EnvSpec>>,
    shaping: Arc<Shaping>,
    pub(crate) spec: Arc<TaskSpec>,
    pub(crate) titles: Arc<Titles>,
    extra_signals: Vec<Signal>,
    pub(crate) costs: Vec<Cost>,
    handicaps: Vec<String>,
}

struct Source {
    entry: EnvEntry,
    choice: Choice,
    spec: EnvSpec,
    /// Never reset, so that it can be forked.
    prototype: Mutex<Box<dyn Env>>,
}

#[derive(Clone)]
struct Shaping {
    perception: PerceptionRecipe,
    reward: (RewardEntry, Choice),
    /// The plugins that the reward, or its parts, come from.
    reward_origins: Vec<Origin>,
    teamwork: Teamwork,
}

impl Shaping {
    fn build(&self, wiring: &mut Wiring) -> Result<(Perception, Box<dyn Reward>)> {
        let perception = self.perception.build(wiring)?;
        let (entry, choice) = &self.reward;
        let reward =
            entry.build(&choice.settings(), wiring).map_err(|e| e.context(entry.title()))?;
        Ok((perception, reward))
    }
}

impl Registry {
    /// Builds the env once, and checks that the observer and reward fit it.
    pub fn blueprint(&self, config: &TaskConfig) -> Result<Blueprint> {
        self.load_env(&config.env)?.blueprint(self, config)
    }

    /// Builds the env alone, to learn what it declares before choosing an observer and a reward.
    #[doc(hidden)]
    pub fn load_env(&self, choice: &Choice) -> Result<LoadedEnv> {
        LoadedEnv::new(self.get::<EnvEntry>(choice.name())?, &choice.settings())
    }
}

/// An env that has been built and checked, and whose data its blueprints share.
#[derive(Clone)]
#[doc(hidden)]
pub struct LoadedEnv(Arc<Source>);

impl LoadedEnv {
    fn new(entry: &EnvEntry, overrides: &Value) -> Result<Self> {
        let in_env = |error: Error| error.context(entry.title());
        let mut settings = entry.catalog.resolve("env", overrides).map_err(in_env)?;
        let prototype = entry.build(&settings).map_err(in_env)?;
        let spec = prototype.spec();
        spec.validate().map_err(in_env)?;
        if !spec.chosen_settings.is_empty() {
            crate::settings::merge(&mut settings, &spec.chosen_settings.clone().into());
            settings = entry.catalog.resolve("env", &settings).map_err(in_env)?;
        }
        let (entry, choice) = (entry.clone(), Choice::new(&entry.name, settings));
        Ok(Self(Arc::new(Source { entry, choice, spec, prototype: Mutex::new(prototype) })))
    }

    /// What it declares.
    pub fn spec(&self) -> &EnvSpec {
        &self.0.spec
    }

    /// The same env with the settings of `choice`. It is built again only if they differ.
    pub fn reconfigured(&self, choice: &Choice) -> Result<Self> {
        let Source { entry, choice: ours, .. } = &*self.0;
        let resolved = entry.catalog.resolve("env", &choice.settings());
        let same = resolved.is_ok_and(|settings| settings == ours.settings());
        if same { Ok(self.clone()) } else { Self::new(entry, &choice.settings()) }
    }

    /// Joins it to the observer and reward of `config`.
    pub fn blueprint(&self, registry: &Registry, config: &TaskConfig) -> Result<Blueprint> {
        Blueprint::shape(Arc::clone(&self.0), registry, config)
    }
}

impl Blueprint {
    fn shape(source: Arc<Source>, registry: &Registry, config: &TaskConfig) -> Result<Self> {
        let env = &source.spec;
        let obs = config.obs.clone().unwrap_or_else(|| Choice::new(&env.observer, Value::Null));
        let mut perception = PerceptionRecipe::new(registry, &obs, &config.wrappers)?;
        let teamwork = config.agents.unwrap_or_default();
        require!(
            teamwork == Teamwork::InTurn || !env.agents.is_empty(),
            "`agents` is set, but with these settings {} declares no agents",
            source.entry.title()
        );
        if matches!(teamwork, Teamwork::Joint | Teamwork::Shared) {
            perception = perception.for_agents(registry, &env.agents)?;
        }
        let scoring =
            config.reward.clone().unwrap_or_else(|| Choice::new(&env.reward, Value::Null));
        let reward = registry.reward(&source.entry.name, scoring.name())?;
        let parts = registry.reward_parts(&source.entry.name, scoring.name())?;
        let shaping = Shaping {
            perception,
            teamwork,
            reward_origins: parts.into_iter().filter_map(|part| part.origin).collect(),
            reward: (reward.clone(), reward.resolve(&scoring)?),
        };
        Self::assemble(env.clone(), source, shaping)
    }

    fn assemble(mut env: EnvSpec, source: Arc<Source>, shaping: Shaping) -> Result<Self> {
        let titles = Titles {
            env: source.entry.title(),
            observer: shaping.perception.observer.0.title(),
            reward: shaping.reward.0.title(),
        };
        let (perception, reward) = shaping.build(&mut Wiring::new(&env))?;
        let terms = reward.terms();
        distinct("term", terms.iter().map(String::as_str))
            .map_err(|e| e.context(&titles.reward))?;
        if shaping.teamwork != Teamwork::InTurn {
            env.agents.clear();
        }
        let mut spec = TaskSpec::new(env, perception.space(), terms);
        spec.items = perception.items();
        spec.wrappers = shaping.perception.wrapper_specs(&perception);
        spec.joint = (!shaping.perception.agents.is_empty()).then(|| Joint {
            agents: source.spec.agents.clone(),
            widths: perception.widths.clone(),
            shared: shaping.teamwork == Teamwork::Shared,
        });
        Ok(Self {
            source,
            shaping: Arc::new(shaping),
            spec: Arc::new(spec),
            titles: Arc::new(titles),
            extra_signals: Vec::new(),
            costs: Vec::new(),
            wired: None,
            handicaps: perception.handicaps(),
        })
    }

    /// The same task with the observer's own observation, and a decision whenever one is due.
    #[doc(hidden)]
    pub fn without_wrappers(&self) -> Result<Self> {
        let mut shaping = Shaping::clone(&self.shaping);
        if std::mem::take(&mut shaping.perception.wrappers).is_empty() {
            return Ok(self.clone());
        }
        let bare = Self::assemble(self.spec.env.clone(), Arc::clone(&self.source), shaping)?;
        Ok(Self { extra_signals: self.extra_signals.clone(), wired: self.wired.clone(), ..bare })
    }

    /// The same task, observed with the [statistics](EnvSpec::statistics) of a policy's own.
    #[doc(hidden)]
    #[must_use]
    pub fn with_statistics_of(mut self, trained: &EnvSpec) -> Self {
        let own = &self.source.spec;
        for name in &own.statistics {
            if let (Ok(now), Ok(then)) = (own.schema.constant(name), trained.schema.constant(name))
                && now.len() == then.len()
            {
                let wired = self.wired.get_or_insert_with(|| Arc::new(own.clone()));
                Arc::make_mut(wired).schema.add_constant(name, then.iter().copied());
            }
        }
        self
    }

    /// Each [`Wrapper::handicap`](crate::Wrapper::handicap).
    #[doc(hidden)]
    pub fn handicaps(&self) -> &[String] {
        &self.handicaps
    }

    /// Has its tasks publish these signals too, beyond those that the observer and reward read.
    pub fn with_signals(
        mut self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self> {
        for name in names {
            let found = self.spec.env.schema.find(name.as_ref());
            self.extra_signals.push(found.map_err(|error| error.context(&self.titles.env))?.0);
        }
        Ok(self)
    }

    /// Has its tasks report these metrics as [`Task::costs`].
    pub fn with_costs(
        mut self,
        metrics: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self> {
        let costs = metrics.into_iter().map(|name| Cost::new(&self.spec, name.as_ref()));
        self.costs = costs.collect::<Result<_>>()?;
        self.extra_signals.extend(self.costs.iter().flat_map(Cost::signals));
        Ok(self)
    }

    /// Overrides [`EnvSpec::max_episode_ticks`].
    #[must_use]
    pub fn with_max_episode_ticks(mut self, ticks: u64) -> Self {
        Arc::make_mut(&mut self.spec).env.max_episode_ticks = ticks;
        self
    }

    /// Has its tasks publish every signal.
    #[must_use]
    pub fn with_all_signals(mut self) -> Self {
        self.extra_signals = self.spec.env.schema.signals().map(|(signal, _)| signal).collect();
        self
    }

    /// The shape of its tasks.
    pub fn spec(&self) -> &TaskSpec {
        &self.spec
    }

    /// Its configuration, with every name and default filled in.
    pub fn config(&self) -> TaskConfig {
        TaskConfig {
            env: self.source.choice.clone(),
            obs: Some(self.shaping.perception.observer.1.clone()),
            wrappers: self.shaping.perception.wrappers.iter().map(|w| w.1.clone()).collect(),
            reward: Some(self.shaping.reward.1.clone()),
            agents: Some(self.shaping.teamwork).filter(|&teamwork| teamwork != Teamwork::InTurn),
        }
    }

    /// The plugin that its env comes from.
    #[doc(hidden)]
    pub fn env_origin(&self) -> Option<&Origin> {
        self.source.entry.origin.as_ref()
    }

    /// The plugins that its parts come from.
    #[doc(hidden)]
    pub fn origins(&self) -> Vec<Origin> {
        let Shaping { perception, reward_origins, .. } = &*self.shaping;
        let own = [&self.source.entry.origin, &perception.observer.0.origin].into_iter();
        let own = own.chain(perception.agents.iter().map(|observer| &observer.0.origin));
        let all = own.chain(perception.wrappers.iter().map(|wrapper| &wrapper.0.origin));
        let mut origins: Vec<Origin> = all.flatten().chain(reward_origins).cloned().collect();
        origins.sort_by(|a, b| a.name.cmp(&b.name));
        origins.dedup();
        origins
    }

    /// A new task, which must be reset before it steps.
    pub fn task(&self) -> Result<Task> {
        let Source { entry, choice, spec, prototype } = &*self.source;
        let forked = prototype.lock().unwrap_or_else(PoisonError::into_inner).fork();
        let mut env = match forked {
            Some(env) => env,
            None => entry.build(&choice.settings()).map_err(|e| e.context(&self.titles.env))?,
        };
        let mut wiring = Wiring::new(self.wired.as_deref().unwrap_or(spec));
        let (perception, reward) = self.shaping.build(&mut wiring)?;
        env.request(&[wiring.wanted(), &self.extra_signals].concat());
        Ok(Task::new(self, env, perception, reward))
    }
}
