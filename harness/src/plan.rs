//! Resolves a request against the registry: defaults, then the env's presets, then the user.

use std::sync::{Arc, OnceLock};

use rlgrid_core::settings::{self, Catalog};
use rlgrid_core::{
    AlgorithmConfig, AlgorithmEntry, Blueprint, Choice, Entry, EnvEntry, Error, Kind,
    ObserverEntry, Origin, Preset, Registry, Result, Setup, TaskConfig, VecEnv, require,
};
use serde_json::{Value, json};

use crate::identity::Identity;
use crate::request::{self, DIRECTIVES, Layer, SECTIONS};
use crate::{Interval, Request, RunConfig};

/// A run's configuration, checked and ready to train.
#[derive(Clone)]
pub struct Plan {
    pub(crate) registry: Arc<Registry>,
    pub(crate) config: RunConfig,
    pub(crate) blueprint: Blueprint,
    pub(crate) algorithm: Arc<dyn AlgorithmConfig>,
    /// Worked out when it is first needed, since that reads every file.
    pub(crate) identity: Arc<OnceLock<Result<Identity>>>,
}

impl Plan {
    /// The resolved configuration.
    pub fn config(&self) -> &RunConfig {
        &self.config
    }

    /// The recipe for its tasks.
    pub fn blueprint(&self) -> &Blueprint {
        &self.blueprint
    }

    /// The same plan with another seed, sharing the loaded env.
    pub fn with_seed(&self, seed: u64) -> Result<Self> {
        let mut plan = self.clone();
        plan.config.seed = seed;
        plan.config.validate()?;
        Ok(plan)
    }

    /// Its settings, files and plugins.
    #[doc(hidden)]
    pub fn identity(&self) -> Result<&Identity> {
        let read = || Identity::of_config(&self.registry, &self.config).reading(&self.blueprint);
        self.identity.get_or_init(read).as_ref().map_err(Error::clone)
    }

    /// Refuses a run of this many steps if it would leave the weights as they were drawn.
    #[doc(hidden)]
    pub fn learns_within(&self, steps: u64) -> Result<()> {
        if self.config.init_from.is_some() { Ok(()) } else { self.algorithm.learns_within(steps) }
    }

    /// The limits that its algorithm is to keep metrics within.
    #[doc(hidden)]
    pub fn limits(&self) -> Vec<(String, f64)> {
        self.algorithm.limits()
    }

    /// Builds the learner once, to refuse settings that cannot work before anything is started.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        match crate::team::members(self)?.as_slice() {
            [] => self.learner().map(drop),
            members => members.iter().try_for_each(|(_, plan)| plan.learner().map(drop)),
        }
    }

    pub(crate) fn learner(&self) -> Result<Box<dyn rlgrid_core::Algorithm>> {
        let mut setup = Setup::new(self.blueprint.spec(), &self.config.backend);
        (setup.seed, setup.total_steps) = (self.config.seed, self.config.steps.0);
        self.algorithm.build(&setup)
    }

    pub(crate) fn origins(&self) -> Vec<Origin> {
        self.blueprint.origins()
    }
}

impl Request {
    /// Resolves a run that trains, so it must pick an env and an algorithm.
    pub fn plan(&self, registry: &Registry) -> Result<Plan> {
        let name =
            self.picked("algo").ok_or_else(|| missing::<_>(registry.all::<AlgorithmEntry>()))?;
        let entry = registry.get::<AlgorithmEntry>(name)?;
        let (layers, blueprint) = self.resolve_task(registry)?;
        let in_algorithm = |error: Error| error.context(entry.title());
        let mut overrides = request::gather(&layers, "algo", (name, name), &entry.catalog)?;
        if !blueprint.spec().env.actions.branches().is_empty() {
            // What only continuous actions feel must not set these runs apart from stored ones.
            request::migrate_where(&entry.catalog, &mut overrides, |schema| {
                schema["continuous"] == true
            });
        }
        let resolved = entry.catalog.resolve("algo", &overrides).map_err(in_algorithm)?;
        let algorithm: Arc<dyn AlgorithmConfig> =
            entry.build(&resolved).map_err(in_algorithm)?.into();
        let most = VecEnv::MAX_ENVS;
        require!(
            (1..=most).contains(&algorithm.n_envs()),
            "`algo.n_envs` must be from 1 to {most}"
        );

        let mut config = run_settings(&layers)?;
        if !algorithm.limits().is_empty() && config.validate_every == Interval::Never {
            require!(
                self.given("validate_every").is_none(),
                "`algo.limits` are met by validation, so `validate_every` cannot be `never`"
            );
            config.validate_every =
                Interval::Steps(config.steps.0.map_or(100_000, |steps| (steps / 20).max(1)));
        }
        config.backend = algorithm.backend(&config.backend).map_err(in_algorithm)?;
        let TaskConfig { env, obs, reward, wrappers, .. } = blueprint.config();
        (config.env, config.algo, config.wrappers) = (env, Choice::new(name, resolved), wrappers);
        (config.obs, config.reward) = (obs.unwrap_or_default(), reward.unwrap_or_default());
        let metrics = || blueprint.spec().metrics.iter().map(|metric| &metric.name);
        if !metrics().any(|metric| *metric == config.validation_metric) {
            let error = Error::unknown("metric", &config.validation_metric, metrics());
            return Err(error.context("`validation_metric`"));
        }
        let blueprint = blueprint.with_signals(algorithm.signals()).map_err(in_algorithm)?;
        let limited = algorithm.limits().into_iter().map(|(metric, _)| metric);
        let blueprint = blueprint.with_costs(limited).map_err(|e| e.context("`algo.limits`"))?;
        Ok(Plan {
            registry: Arc::new(registry.clone()),
            config,
            blueprint,
            algorithm,
            identity: Arc::default(),
        })
    }

    /// Resolves only the env, observer and reward, as a baseline needs. If it picks an algorithm,
    /// that algorithm's presets apply.
    pub fn blueprint(&self, registry: &Registry) -> Result<Blueprint> {
        Ok(self.resolve_task(registry)?.1)
    }

    /// Whether it allows a test on data that training or tuning used.
    #[doc(hidden)]
    pub fn allows_in_sample(&self) -> Result<bool> {
        let layers: Vec<Layer> = self.stored.iter().chain(&self.layers).cloned().collect();
        Ok(run_settings(&layers)?.in_sample)
    }

    /// The env declares its presets, and they may change it, so it is built before and after them.
    fn resolve_task(&self, registry: &Registry) -> Result<(Vec<Layer>, Blueprint)> {
        require!(self.given("arms").is_none(), "only `rlg bench` takes a file with `arms`");
        let name = self.picked("env").ok_or_else(|| missing::<_>(registry.all::<EnvEntry>()))?;
        let catalog = &registry.get::<EnvEntry>(name)?.catalog;
        let env_of = |layers: &[Layer]| {
            Ok::<_, Error>(TaskConfig::with(
                name,
                request::gather(layers, "env", (name, name), catalog)?,
            ))
        };
        let user: Vec<Layer> = self.stored.iter().chain(&self.layers).cloned().collect();
        let bare = registry.load_env(&env_of(&user)?.env)?;
        let layers = self.under_presets(registry, name, &bare.spec().presets)?;

        let mut task = env_of(&layers)?;
        let env = bare.reconfigured(&task.env)?;
        let observer = |name: &str| Ok(registry.get::<ObserverEntry>(name)?.catalog.clone());
        task.obs = Some(choose(&layers, "obs", &env.spec().observer, observer)?);
        let reward = |reward: &str| Ok(registry.reward(name, reward)?.catalog);
        task.reward = Some(choose(&layers, "reward", &env.spec().reward, reward)?);
        let RunConfig { wrappers, agents, max_episode_ticks, .. } = run_settings(&layers)?;
        (task.wrappers, task.agents) = (wrappers, Some(agents));
        let blueprint = env.blueprint(registry, &task)?;
        let limit = max_episode_ticks.unwrap_or(env.spec().max_episode_ticks);
        Ok((layers, blueprint.with_max_episode_ticks(limit)))
    }

    fn under_presets(
        &self,
        registry: &Registry,
        env: &str,
        presets: &[Preset],
    ) -> Result<Vec<Layer>> {
        let (algorithm, rewards) = (self.picked("algo"), self.picked("reward").unwrap_or_default());
        let defaults = algorithm
            .and_then(|name| registry.get::<AlgorithmEntry>(name).ok()?.build(&Value::Null).ok());
        // The more particular a preset is, the later it applies.
        let audiences = [None, defaults.as_ref().and_then(|defaults| defaults.parent()), algorithm];
        let called = |name: Option<&str>| {
            let rank =
                |preset: &Preset| audiences.iter().position(|a| *a == preset.algorithm.as_deref());
            let applies = |preset: &&Preset| {
                let reward = preset.reward.as_deref();
                preset.name.as_deref() == name
                    && rank(preset).is_some()
                    && reward.is_none_or(|reward| rewards.split('+').any(|part| part == reward))
            };
            let mut found: Vec<&Preset> = presets.iter().filter(applies).collect();
            found.sort_by_key(|preset| (rank(preset), preset.reward.is_some()));
            found
        };
        let mut layers = Vec::new();
        if self.stored.as_ref().is_none_or(|stored| stored.pick("env") != Some(env)) {
            let own = called(None);
            let fallback =
                defaults.as_ref().filter(|_| own.iter().all(|preset| preset.algorithm.is_none()));
            let fallback =
                fallback.map(|defaults| defaults.fallback_preset()).filter(Value::is_object);
            layers.extend(
                fallback
                    .filter(|_| self.stored.is_none())
                    .map(|algo| Layer::advice(json!({ "algo": algo }))),
            );
            layers.extend(own.into_iter().map(|preset| Layer::advice(preset.config.clone())));
        }
        layers.extend(self.stored.clone());
        if let Some(name) = self.given("preset") {
            let name: String = settings::parse("preset", name)?;
            let mut known: Vec<&str> = presets.iter().filter_map(|p| p.name.as_deref()).collect();
            known.sort_unstable();
            known.dedup();
            if !known.contains(&name.as_str()) {
                return Err(Error::unknown("preset", &name, known));
            }
            let named = called(Some(&name));
            if let (Some(algorithm), true) = (algorithm, named.is_empty()) {
                return Err(Error::input(format!(
                    "the preset `{name}` has no settings for `{algorithm}`"
                )));
            }
            layers.extend(named.into_iter().map(|preset| Layer::advice(preset.config.clone())));
        }
        layers.extend(self.layers.iter().cloned());
        Ok(layers)
    }
}

fn choose(
    layers: &[Layer],
    section: &str,
    default: &str,
    catalog_of: impl Fn(&str) -> Result<Catalog>,
) -> Result<Choice> {
    let name = request::pick(layers, section).unwrap_or(default);
    Ok(Choice::new(name, request::gather(layers, section, (default, name), &catalog_of(name)?)?))
}

fn run_settings(layers: &[Layer]) -> Result<RunConfig> {
    let catalog = RunConfig::catalog();
    let mut given = request::gather(layers, "", ("", ""), &catalog)?;
    given["wrappers"] = request::wrappers(layers)?;
    let mut known: Vec<String> = catalog.list().into_iter().map(|setting| setting.key).collect();
    known.extend(SECTIONS.iter().chain(&DIRECTIVES).map(ToString::to_string));
    if let Some((key, value)) =
        given.as_object().into_iter().flatten().find(|(key, _)| !known.contains(key))
    {
        let error = Error::unknown("setting", key, known);
        return Err(match value {
            Value::Object(_) => error,
            _ => Error::input(format!("{error} (others start with env., algo., obs. or reward.)")),
        });
    }
    let config: RunConfig = settings::parse("", &given)?;
    config.validate()?;
    Ok(config)
}

fn missing<'a, F: ?Sized + 'a>(entries: impl Iterator<Item = &'a Entry<F>>) -> Error
where
    Entry<F>: Kind,
{
    let names: Vec<&str> = entries.map(|entry| entry.name.as_str()).collect();
    let (noun, flag) = (Entry::<F>::NOUN, Entry::<F>::SECTION);
    Error::input(format!("no {noun} is chosen; give --{flag} with one of {}", names.join(", ")))
}
