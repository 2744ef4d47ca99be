//! A policy that is about to be evaluated, with all that qualifies its result.

use std::path::Path;

use rlgrid_core::{EpisodeRecord, Registry, Result, Split, require};
use rlgrid_harness::internal::{
    Identity, RunFolder, RunState, differences, is_within, normalised, refuse_in_sample,
};
use rlgrid_harness::{Player, SavedPolicy};
use serde_json::{Map, Value};

use super::{Exam, curves};
use crate::results::{Candidate, Training, Trial};

/// What sets a policy apart within its study.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Role {
    /// Such as `trial 3`.
    pub variant: Option<String>,
    pub arm: Option<String>,
    /// The settings of a shifted test, by dotted key.
    pub shift: Map<String, Value>,
}

pub(super) struct Pending {
    pub player: Player,
    /// Its one trial has no episodes yet.
    pub candidate: Candidate,
}

impl Pending {
    pub fn baseline(
        registry: &Registry,
        player: Player,
        role: &Role,
        split: Split,
    ) -> Result<Self> {
        let identity = Identity::of_task(registry, player.blueprint())?;
        let mut pending = Self::new(player, &identity, role, split, None);
        let task = pending.player.blueprint();
        let declared =
            task.spec().env.baselines.iter().find(|b| b.name == pending.candidate.policy);
        pending.candidate.description = declared.map(|b| b.description.clone()).unwrap_or_default();
        Ok(pending)
    }

    /// The policy was loaded from the policy file, checkpoint or run at `source`.
    pub fn learned(
        registry: &Registry,
        player: Player,
        source: &Path,
        role: &Role,
        exam: &Exam,
    ) -> Result<Self> {
        let player = exam.lookahead.into_iter().try_fold(player, Player::with_lookahead)?;
        let Some((plan, saved)) = player.source() else {
            return Self::baseline(registry, player, role, exam.split);
        };
        let untrained = plan.learns_within(saved.steps()).err().map(|error| {
            error.context(format!("{} holds the weights that were first drawn", source.display()))
        });
        // Such a policy may be played by itself, but stands in no report and beside no rival.
        let is_alone = !exam.plots && exam.baselines.as_ref().is_some_and(Vec::is_empty);
        if let Some(error) = untrained.as_ref().filter(|_| !is_alone) {
            return Err(error.clone());
        }
        let leak = if exam.split == Split::Test { player.in_sample()? } else { None };
        if let Some(reason) = leak.as_ref().filter(|_| !exam.in_sample && !plan.config().in_sample)
        {
            return Err(refuse_in_sample(reason));
        }

        let run = RunFolder::new(source);
        let status = if source.is_dir() { run.status_if_any()? } else { None };
        let training = Training {
            seed: saved.config().seed,
            source: source.display().to_string(),
            steps: status.as_ref().map_or(saved.steps(), |status| status.steps),
            seconds: status.map(|status| status.seconds),
            policy_step: saved.steps(),
            weights_sha256: saved.weights_sha256(),
            curves: if exam.plots { curves::read(&run) } else { Default::default() },
        };
        let (then, now) = (Identity::of_saved(registry, saved), plan.identity()?);
        let name = role.arm.as_deref().unwrap_or(player.name()).to_owned();
        let mut qualifiers = changes(&then, now, role, &name);
        let seed = training.seed;
        qualifiers
            .extend(saved.caveats().iter().map(|caveat| format!("{name}, seed {seed}: {caveat}")));
        qualifiers.extend(
            leak.iter().map(|why| format!("{name} is in-sample: {}.", why.trim_end_matches('.'))),
        );
        let mut role = role.clone();
        if let Some(error) = untrained {
            role.variant = Some("untrained".to_owned());
            qualifiers.push(format!("{error}."));
        }
        if !is_complete(source, saved)? {
            let steps = training.steps;
            role.variant = Some(format!("unfinished, {steps} steps"));
            role.arm = role.arm.map(|arm| format!("{arm} (unfinished, {steps} steps)"));
            qualifiers.push(format!(
                "{name}, seed {seed}, has not finished training, so it stands apart."
            ));
        }
        let mut config = then.settings();
        for section in ["env", "obs", "reward", "wrappers"] {
            config[section] = now.settings()[section].take();
        }
        if let Some(actions) = exam.lookahead {
            config["lookahead"] = actions.into();
            qualifiers.push(format!(
                "Learners try their {actions} best actions in the simulator, and play the best."
            ));
        }

        let mut pending = Self::new(player.clone(), now, &role, exam.split, Some(training));
        let candidate = &mut pending.candidate;
        candidate.qualifiers.extend(qualifiers);
        (candidate.config, candidate.trained_sha256) = (normalised(&config), Some(then.sha256()));
        (candidate.in_sample, candidate.limits) = (leak.is_some(), plan.limits());
        let mut trained_on = then.hashes();
        trained_on.retain(|name, hash| candidate.inputs.get(name) != Some(hash));
        candidate.inputs.extend(
            trained_on.into_iter().map(|(name, hash)| (format!("{name}, in training"), hash)),
        );
        Ok(pending)
    }

    fn new(
        player: Player,
        identity: &Identity,
        role: &Role,
        split: Split,
        training: Option<Training>,
    ) -> Self {
        let (task, blueprint) = (player.blueprint().spec(), player.blueprint());
        let spared = (!blueprint.handicaps().is_empty()).then(|| {
            let handicaps = blueprint.handicaps().join(" and ");
            format!("Only learners face {handicaps}: the baselines read the simulator directly.")
        });
        let candidate = Candidate {
            env: blueprint.config().env.name().to_owned(),
            policy: player.name().to_owned(),
            baseline: training.is_none(),
            description: String::new(),
            split,
            review: None,
            variant: role.variant.clone(),
            arm: role.arm.clone(),
            in_sample: false,
            qualifiers: spared.into_iter().collect(),
            inputs: identity.hashes(),
            env_sha256: Some(identity.env_sha256(blueprint)),
            trained_sha256: None,
            tuning: None,
            limits: Vec::new(),
            shift: role.shift.clone(),
            config: identity.settings(),
            metrics: task.metrics.clone(),
            terms: task.terms.clone(),
            plots: task.env.plots.clone(),
            notes: task.env.notes.clone(),
            warnings: task.env.warnings.clone(),
            trials: vec![Trial { episodes: Vec::new(), training }],
            example: Default::default(),
        };
        Self { player, candidate }
    }

    pub fn title(&self) -> String {
        let Candidate { policy, arm, env, trials, .. } = &self.candidate;
        let seed = trials[0].seed().map(|seed| format!(", seed {seed}"));
        format!("{} on {env}{}", arm.as_ref().unwrap_or(policy), seed.unwrap_or_default())
    }

    /// Its result, once it has played these episodes.
    pub fn candidate(&self, episodes: Vec<EpisodeRecord>) -> Result<Candidate> {
        require!(!episodes.is_empty(), "{} played no episode", self.title());
        let mut candidate = self.candidate.clone();
        if episodes.iter().any(|record| record.cut) {
            candidate.qualifiers.push(format!(
                "Episodes of {} had not ended after {} ticks, and were cut there (`max_episode_ticks`).",
                candidate.arm.as_ref().unwrap_or(&candidate.policy),
                self.player.blueprint().spec().env.max_episode_ticks
            ));
        }
        candidate.trials[0].episodes = episodes;
        Ok(candidate)
    }
}

/// How the task that a policy plays differs from that of its training, but for a shift.
fn changes(then: &Identity, now: &Identity, role: &Role, name: &str) -> Vec<String> {
    const MAX_LISTED: usize = 5;
    let shifted =
        |key: &str| role.shift.keys().any(|shift| is_within(key, shift) || is_within(shift, key));
    let mut settings = differences(&then.settings(), &now.settings());
    let mut sentences = Vec::new();
    if settings.keys().any(|key| is_within(key, "reward") && !shifted(key)) {
        sentences.push(format!("{name} is scored by another reward than it was trained with."));
    }
    let changed = then.changed_settings(now);
    settings.retain(|key, _| {
        changed.contains_key(key)
            && !shifted(key)
            && ["env", "obs", "wrappers"].iter().any(|table| is_within(key, table))
    });
    let settings =
        settings.into_iter().map(|(key, [old, new])| format!("{key} = {new} in place of {old}"));
    let files = then
        .changed_inputs(now)
        .into_iter()
        .filter(|input| !shifted(input) && !is_within(input, "init_from"));
    let mut all: Vec<String> = settings
        .chain(files.map(|input| format!("a changed {}", input.trim_start_matches("the "))))
        .collect();
    if all.len() > MAX_LISTED {
        let more = all.drain(MAX_LISTED..).count();
        all.push(format!("{more} more changes"));
    }
    sentences.extend(
        (!all.is_empty())
            .then(|| format!("Unlike in its training, {name} plays with {}.", all.join("; "))),
    );
    sentences
}

/// Whether the policy is the outcome of its run, and not a glimpse of one under way.
fn is_complete(source: &Path, saved: &SavedPolicy) -> Result<bool> {
    let folder = if source.is_dir() { source } else { source.parent().unwrap_or(source) };
    let run = RunFolder::new(folder);
    let reached_end = saved.config().steps.0.is_some_and(|steps| saved.steps() >= steps);
    // Away from its run, a best policy is known only by its name.
    let is_best = source.file_stem().is_some_and(|stem| stem == "best")
        || source.is_dir() && run.best_policy_file().exists();
    Ok(match run.status_if_any()?.filter(|_| run.holds_run()) {
        Some(status) => status.state == RunState::Finished && (reached_end || is_best),
        None => reached_end || is_best,
    })
}
