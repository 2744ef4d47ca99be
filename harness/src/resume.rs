//! Whether a stored run may go on under a plan, and from where.

use rlgrid_core::{Error, Result, require};

use crate::checkpoint::{self, Checkpoint};
use crate::folder::{RunFolder, RunState, RunStatus};
use crate::identity::Identity;
use crate::table::is_within;
use crate::trainer::Trainer;
use crate::{Interval, Plan, RunConfig, SavedPolicy};

/// The settings that would make a run learn differently from the same saved state.
const FIXED: [&str; 8] =
    ["backend", "env", "algo", "obs", "reward", "wrappers", "agents", "max_episode_ticks"];

pub(crate) enum Resumption {
    Finished(Box<RunStatus>),
    FromCheckpoint(Box<Trainer>),
    FromStart,
}

/// The caller holds the folder's lock.
pub(crate) fn prepare(
    plan: &Plan,
    folder: &RunFolder,
    allow_changed_inputs: bool,
) -> Result<Resumption> {
    let (shown, stored) = (folder.path().display(), folder.config()?);
    let status = folder.status_if_any()?.unwrap_or_default();
    let listed = checkpoint::list(folder);
    let latest = Checkpoint::latest(folder)?;
    let fell_back = listed != checkpoint::list(folder);
    let policy = SavedPolicy::load(&folder.policy_file()).ok();
    let saved = latest.as_ref().map(|checkpoint| &checkpoint.policy).or(policy.as_ref());

    // What was saved is asked too, in case config.toml was edited.
    for config in saved.map(SavedPolicy::config).into_iter().chain([&stored]) {
        if let Some(key) = conflict(config, plan)? {
            return Err(Error::input(format!(
                "the run in {shown} has another `{key}`; to change that, branch with --resume CHECKPOINT --out DIR"
            )));
        }
    }
    let earlier = saved.map(|saved| Identity::of_saved(&plan.registry, saved));
    let now = plan.identity()?;
    let mut changed = earlier.map(|earlier| earlier.changed_inputs(now)).unwrap_or_default();
    changed.retain(|input| !is_within(input, "init_from"));
    let change = permit(&changed, allow_changed_inputs).map_err(|error| error.context(&shown))?;

    let is_team = !plan.blueprint.spec().env.agents.is_empty();
    let finished = status.state == RunState::Finished && folder.policy().is_ok();
    let (wanted, budget) =
        (plan.config.steps.0.unwrap_or(u64::MAX), stored.steps.0.unwrap_or(u64::MAX));
    let reached = if is_team { budget } else { status.steps };
    if finished && wanted <= reached && !fell_back && selects_alike(&stored, &plan.config) {
        return Ok(Resumption::Finished(Box::new(status)));
    }
    if is_team {
        return Ok(Resumption::FromStart);
    }
    let kept = saved.into_iter().chain(&policy).map(SavedPolicy::steps).max().unwrap_or(0);
    require!(
        wanted >= kept.min(budget),
        "the run in {shown} has already trained {kept} steps, so `steps` cannot fall to {wanted}"
    );
    let Some(checkpoint) = latest else {
        let has_best = status.state == RunState::Interrupted && folder.best_policy_file().exists();
        if finished || kept > 0 || has_best {
            require_checkpoint(folder)?;
        }
        return Ok(Resumption::FromStart);
    };
    let is_best_stale =
        change.is_some() || !selects_alike(checkpoint.policy.config(), &plan.config);
    let mut trainer = Trainer::restore(plan, checkpoint)?;
    change.into_iter().for_each(|change| trainer.provenance.note(change));
    if is_best_stale {
        trainer.forget_best();
        let best = folder.best_policy_file();
        let mut aside =
            (1..).map(|n: u64| best.with_file_name(format!("earlier-best-{n}.safetensors")));
        if let Some(aside) = aside.find(|aside| !aside.exists()).filter(|_| best.exists()) {
            std::fs::rename(&best, &aside).map_err(|error| Error::writing(&aside, error))?;
            tracing::info!(
                "the best policy so far was chosen on other terms, and is now {}",
                aside.display()
            );
        }
    }
    Ok(Resumption::FromCheckpoint(Box::new(trainer)))
}

/// A branch may change any setting, but not find its files or plugins changed behind its back.
pub(crate) fn branch(
    plan: &Plan,
    checkpoint: Checkpoint,
    allow_changed_inputs: bool,
) -> Result<Trainer> {
    let earlier = Identity::of_saved(&plan.registry, &checkpoint.policy);
    let mut changed = earlier.unasked_changes(plan.identity()?);
    changed.retain(|input| !is_within(input, "init_from"));
    let change = permit(&changed, allow_changed_inputs)?;
    let mut trainer = Trainer::restore(plan, checkpoint)?;
    change.into_iter().for_each(|change| trainer.provenance.note(change));
    Ok(trainer)
}

pub(crate) fn require_checkpoint(folder: &RunFolder) -> Result<()> {
    require!(
        !checkpoint::list(folder).is_empty(),
        "the run in {0} has a trained policy but no checkpoint to resume from; to train on from its weights, give --init-from {0}",
        folder.path().display()
    );
    Ok(())
}

/// Refuses changed inputs, or if they are allowed gives the sentence that the run must carry.
fn permit(changed: &[String], allowed: bool) -> Result<Option<String>> {
    let changed = match changed {
        [] => return Ok(None),
        [only] => only.clone(),
        [first, others @ ..] => format!("{first} (with {} more)", others.len()),
    };
    require!(
        allowed,
        "{changed} has changed since this run trained; restore it, or give --allow-changed-inputs to train on"
    );
    Ok(Some(format!("It was trained partly before and partly after {changed} changed.")))
}

fn conflict(stored: &RunConfig, plan: &Plan) -> Result<Option<String>> {
    let changed = Identity::of_config(&plan.registry, stored).changed_settings(plan.identity()?);
    let fixed = changed.into_keys().find(|key| FIXED.iter().any(|table| is_within(key, table)));
    Ok(fixed.or((stored.seed != plan.config.seed).then(|| "seed".to_owned())))
}

/// Whether a policy that was the best under one configuration stands for the other too.
fn selects_alike(a: &RunConfig, b: &RunConfig) -> bool {
    let validates = |config: &RunConfig| config.validate_every != Interval::Never;
    validates(a) == validates(b)
        && (&a.validation_metric, a.validation_episodes)
            == (&b.validation_metric, b.validation_episodes)
}
