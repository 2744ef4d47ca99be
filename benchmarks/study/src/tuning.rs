//! Tunes a baseline as a learner is tuned: on validation episodes, for the same return.

use std::collections::HashMap;

use rayon::prelude::*;
use rlgrid_core::{
    Baseline, Blueprint, Choice, EnvEntry, ErrorKind, Registry, Result, Split, TaskConfig, settings,
};
use rlgrid_harness::Player;
use rlgrid_harness::internal::{differences, flatten, nested};
use serde_json::{Map, Value};

use crate::Monitor;
use crate::results::Tuning;

/// How often the search goes through all the settings, if each time improves on the last.
const MAX_PASSES: usize = 3;

/// The baseline with the settings that are left to tune on this task, or `None` if it has none: the
/// user has set them all, or they were chosen for this very task.
pub fn wanted(
    registry: &Registry,
    task: &Blueprint,
    baseline: &Baseline,
) -> Result<Option<Baseline>> {
    let TaskConfig { env, reward, .. } = task.config();
    let reward = reward.unwrap_or_default();
    let has_own_reward = reward.name() == task.spec().env.reward
        && flatten(&reward.settings())
            == flatten(&registry.reward(env.name(), reward.name())?.catalog.defaults);
    let given =
        differences(&registry.get::<EnvEntry>(env.name())?.catalog.defaults, &env.settings());
    let mut baseline = baseline.clone();
    baseline.tunable.retain(|(key, _)| !given.contains_key(key));
    Ok((!(baseline.tunable.is_empty() || baseline.tuned && has_own_reward)).then_some(baseline))
}

/// The task with these `env.` settings, by dotted key.
pub fn apply(
    registry: &Registry,
    task: &Blueprint,
    chosen: &Map<String, Value>,
) -> Result<Blueprint> {
    if chosen.is_empty() {
        return Ok(task.clone());
    }
    let mut config = task.config();
    let mut env = config.env.settings();
    for (key, value) in chosen {
        settings::merge(&mut env, &nested(key, value.clone())["env"]);
    }
    config.env = Choice::new(config.env.name(), env);
    Ok(registry.blueprint(&config)?.with_max_episode_ticks(task.spec().env.max_episode_ticks))
}

/// Starts from the baseline's defaults, and moves one setting at a time to its best value.
pub fn tune(
    registry: &Registry,
    task: &Blueprint,
    baseline: &Baseline,
    monitor: &dyn Monitor,
) -> Result<Tuning> {
    let episodes = task.spec().env.validation_episodes;
    // As in a sweep, a trial gains nothing by what the env flags, such as work left undone.
    let merit = |chosen: &Map<String, Value>| -> Result<(isize, f64)> {
        let player = Player::baseline(&apply(registry, task, chosen)?, &baseline.name)?;
        let played = player.play(Split::Validation, episodes, monitor.stop(), || {})?;
        let records: Vec<_> = played.into_iter().map(|played| played.record).collect();
        let pooled: Vec<_> = task.spec().pooled(&records).collect();
        let flags = pooled
            .iter()
            .filter(|(m, value)| m.caution.as_ref().is_some_and(|c| c.applies(*value)));
        Ok((-(flags.count() as isize), pooled[0].1))
    };
    let name = |chosen: &Map<String, Value>| {
        serde_json::json!(flatten(&chosen.clone().into())).to_string()
    };
    let mut best = Map::new();
    let mut merits = HashMap::from([(name(&best), merit(&best)?)]);
    for _ in 0..MAX_PASSES {
        let before = best.clone();
        let values = baseline.tunable.iter().map(|(_, values)| values.len() as u64).sum();
        let counted = monitor.counting(&format!("tuning {}", baseline.name), values);
        for (key, values) in &baseline.tunable {
            let with = |value: &Value| {
                let mut trial = best.clone();
                trial.insert(format!("env.{key}"), value.clone());
                trial
            };
            let trials: Vec<_> = values.iter().map(with).collect();
            let judge = |trial: &Map<String, Value>| {
                let judged = merits.get(&name(trial)).copied().map_or_else(|| merit(trial), Ok);
                counted();
                match judged {
                    // A value may not fit this user's system, or may drive it unstable.
                    Err(error) if error.kind() != ErrorKind::Interrupted => {
                        Ok((isize::MIN, f64::NAN))
                    }
                    judged => judged,
                }
            };
            let judged: Vec<_> = trials.par_iter().map(judge).collect::<Result<_>>()?;
            for (trial, merit) in trials.into_iter().zip(judged) {
                merits.insert(name(&trial), merit);
                if merit > merits[&name(&best)] {
                    best = trial;
                }
            }
        }
        if best == before {
            break;
        }
    }
    Ok(Tuning { settings: best, trials: merits.len(), episodes })
}
