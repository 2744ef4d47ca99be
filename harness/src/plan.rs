//! Resolves a request against the registry: defaults, then the env's presets, then the user.

use std::sync::Arc;

use rlgrid_core::settings::{self, Catalog};
use rlgrid_core::{
    AlgorithmConfig, AlgorithmEntry, Blueprint, Choice, Entry, EnvEntry, Error, Kind,
    ObserverEntry, Origin, Preset, Registry, Result, RewardEntry, Setup, TaskConfig, require,
};
use serde_json::Value;

use crate::request::{self, Layer, SECTIONS};
use crate::{Request, RunConfig};

const MOST_ENVS: usize = 16_384;

/// A run's configuration, checked and ready to train.
#[derive(Clone)]
pub struct Plan {
    pub(crate) registry: Arc<Registry>,
    pub(crate) config: RunConfig,
    pub(crate) blueprint: Blueprint,
    pub(crate) algorithm: Arc<dyn AlgorithmConfig>,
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
        let overrides = request::gather(&layers, "algo", (name, name), &entry.catalog)?;
        let resolved = entry.catalog.resolve("algo", &overrides).map_err(in_algorithm)?;
        let algorithm: Arc<dyn AlgorithmConfig> =
            entry.build(&resolved).map_err(in_algorithm)?.into();
        require!(
            (1..=MOST_ENVS).contains(&algorithm.n_envs()),
            "`algo.n_envs` must be from 1 to {MOST_ENVS}"
        );

        let mut config = run_settings(&layers)?;
        let TaskConfig { env, obs, reward, .. } = blueprint.config();
        (config.env, config.algo) = (env, Choice::new(name, resolved));
        (config.obs, config.reward) = (obs.unwrap_or_default(), reward.unwrap_or_default());
        let metrics = || blueprint.spec().metrics.iter().map(|metric| &metric.name);
        if !metrics().any(|metric| *metric == config.validation_metric) {
            let error = Error::unknown("metric", &config.validation_metric, metrics());
            return Err(error.context("`validation_metric`"));
        }
        let blueprint = blueprint.with_signals(algorithm.signals()).map_err(in_algorithm)?;
        let limited = algorithm.limits().into_iter().map(|(metric, _)| metric);
        let blueprint = blueprint.with_costs(limited).map_err(|e| e.context("`algo.limits`"))?;
        Ok(Plan { registry: Arc::new(registry.clone()), config, blueprint, algorithm })
    }

    /// Resolves only the env, observer and reward, as a baseline needs. If it picks an algorithm,
    /// that algorithm's presets apply.
    pub fn blueprint(&self, registry: &Registry) -> Result<Blueprint> {
        let (layers, blueprint) = self.resolve_task(registry)?;
        run_settings(&layers)?;
        Ok(blueprint)
    }

    /// The env declares its presets, and they may change it, so it is built before and after them.
    fn resolve_task(&self, registry: &Registry) -> Result<(Vec<Layer>, Blueprint)> {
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
        let layers = self.under_presets(name, &bare.spec().presets)?;

        let mut task = env_of(&layers)?;
        let env = bare.reconfigured(&task.env)?;
        let observer = |name: &str| registry.get::<ObserverEntry>(name).map(|entry| &entry.catalog);
        task.obs = Some(choose(&layers, "obs", &env.spec().observer, observer)?);
        let reward = |name: &str| registry.get::<RewardEntry>(name).map(|entry| &entry.catalog);
        task.reward = Some(choose(&layers, "reward", &env.spec().reward, reward)?);
        Ok((layers, env.blueprint(registry, &task)?))
    }

    fn under_presets(&self, env: &str, presets: &[Preset]) -> Result<Vec<Layer>> {
        let algorithm = self.picked("algo");
        let called = |name: Option<&str>| {
            let mut found: Vec<&Preset> =
                presets.iter().filter(|p| p.name.as_deref() == name).collect();
            found.retain(|preset| {
                preset.algorithm.is_none() || preset.algorithm.as_deref() == algorithm
            });
            found.sort_by_key(|preset| preset.algorithm.is_some());
            found.into_iter().map(Layer::of_preset).collect::<Vec<_>>()
        };
        let stored_for_env = self.stored.as_ref().is_some_and(|s| s.pick("env") == Some(env));
        let mut layers = if stored_for_env { Vec::new() } else { called(None) };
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
                tracing::warn!("the preset `{name}` has no settings for `{algorithm}`");
            }
            layers.extend(named);
        }
        layers.extend(self.layers.iter().cloned());
        Ok(layers)
    }
}

fn choose<'a>(
    layers: &[Layer],
    section: &str,
    default: &str,
    catalog_of: impl Fn(&str) -> Result<&'a Catalog>,
) -> Result<Choice> {
    let name = request::pick(layers, section).unwrap_or(default);
    Ok(Choice::new(name, request::gather(layers, section, (default, name), catalog_of(name)?)?))
}

fn run_settings(layers: &[Layer]) -> Result<RunConfig> {
    let catalog = RunConfig::catalog();
    let given = request::gather(layers, "", ("", ""), &catalog)?;
    let mut known: Vec<String> = catalog.list().into_iter().map(|setting| setting.key).collect();
    known.extend(SECTIONS.iter().chain(&["preset", "plugins"]).map(ToString::to_string));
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
