//! Policy files: weights, normaliser, spaces, and the configuration that made them.

use std::path::Path;

use rlgrid_core::{
    Agent, AlgorithmEntry, Archive, EnvSpec, Error, Origin, Policy, Registry, Result, Setup,
    TaskSpec, require,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::folder::RunFolder;
use crate::provenance::Provenance;
use crate::{Plan, RunConfig, container};

/// The prefix of a policy's tensors in its file. A checkpoint has other parts beside it.
const WEIGHTS: &str = "policy";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    pub rlg_version: String,
    pub config: RunConfig,
    pub task: TaskSpec,
    pub steps: u64,
    #[serde(default)]
    pub plugins: Vec<Origin>,
    #[serde(default)]
    pub provenance: Provenance,
    /// For a team. Member `i` has its weights under `i.`.
    #[serde(default)]
    pub members: Vec<(Agent, Header)>,
}

/// A learned policy as it is stored: everything needed to act.
///
/// ```no_run
/// use rlgrid_core::{Percept, Registry};
/// use rlgrid_harness::SavedPolicy;
///
/// let saved = SavedPolicy::load("runs/cartpole-ppo-0".as_ref())?;
/// let mut policy = saved.policy(&Registry::linked()?)?;
/// let mut action = [0.0];
/// policy.act(Percept::new(&[0.0, 0.1, 0.02, -0.1], &[]), &mut action)?;
/// # Ok::<(), rlgrid_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SavedPolicy {
    pub(crate) header: Header,
    pub(crate) weights: Archive,
}

impl SavedPolicy {
    pub(crate) fn new(plan: &Plan, provenance: &Provenance, steps: u64, weights: Archive) -> Self {
        let mut task = plan.blueprint.spec().clone();
        (task.env.presets, task.env.plots, task.env.notes, task.env.warnings) = Default::default();
        (task.env.files, task.env.portions) = Default::default();
        let header = Header {
            rlg_version: env!("CARGO_PKG_VERSION").to_owned(),
            config: plan.config.clone(),
            task,
            steps,
            plugins: plan.origins(),
            provenance: provenance.clone(),
            members: Vec::new(),
        };
        Self { header, weights }
    }

    /// Reads a policy file, a checkpoint, or the policy of a run folder (see [`RunFolder::policy`]).
    pub fn load(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Self::load(&RunFolder::new(path).policy()?);
        }
        let (header, mut archive) = container::read(path)?;
        Ok(Self::unpack(header, &mut archive))
    }

    pub(crate) fn unpack(header: Header, archive: &mut Archive) -> Self {
        Self { header, weights: archive.take(WEIGHTS) }
    }

    /// Writes it as a policy file.
    pub fn save(&self, path: &Path) -> Result<()> {
        self.save_with(path, Archive::new())
    }

    pub(crate) fn save_with(&self, path: &Path, mut others: Archive) -> Result<()> {
        others.nest(WEIGHTS, self.weights.clone());
        container::write(path, &self.header, &others)
    }

    /// Builds the policy, which takes the observation after any wrappers. This needs its algorithm
    /// to be registered, but not its env.
    pub fn policy(&self, registry: &Registry) -> Result<Box<dyn Policy>> {
        self.policy_on(registry, &self.header.config.backend)
    }

    /// Like [`policy`](Self::policy), on a backend other than the one that trained it.
    pub fn policy_on(&self, registry: &Registry, backend: &str) -> Result<Box<dyn Policy>> {
        let Header { config, task, members, .. } = &self.header;
        require!(members.is_empty(), "this policy is a team; load each agent's own from `agents/`");
        let algorithm =
            registry.get::<AlgorithmEntry>(config.algo.name())?.build(&config.algo.settings())?;
        algorithm.policy(&Setup::new(task, backend), self.weights.clone())
    }

    /// The configuration of the run that made it.
    pub fn config(&self) -> &RunConfig {
        &self.header.config
    }

    /// The spaces and signals that it was trained on.
    pub fn task(&self) -> &TaskSpec {
        &self.header.task
    }

    /// How many steps it was trained for.
    pub fn steps(&self) -> u64 {
        self.header.steps
    }

    /// The ways in which its run departed from an unbroken one, as sentences.
    #[doc(hidden)]
    pub fn caveats(&self) -> &[String] {
        &self.header.provenance.caveats
    }

    /// Its weights and normaliser.
    pub fn weights(&self) -> &Archive {
        &self.weights
    }

    /// The SHA-256 of [`weights`](Self::weights) alone, in hexadecimal.
    pub fn weights_sha256(&self) -> String {
        let mut hasher = Sha256::new();
        container::digest(&self.weights, |bytes| hasher.update(bytes));
        hex::encode(hasher.finalize())
    }

    /// Refuses a task whose spaces differ from those that it was trained on.
    #[doc(hidden)]
    pub fn check_fit(&self, task: &TaskSpec) -> Result<()> {
        let own = &self.header.task;
        let shape = |task: &TaskSpec| {
            (
                task.observations.width(),
                task.env.actions.width(),
                task.env.actions.branches().to_vec(),
            )
        };
        if shape(own) == shape(task) {
            return self.check_action_basis(&task.env);
        }
        Err(Error::input(format!(
            "the policy observes {} and acts in {}, but the task has {} and {}",
            own.observations, own.env.actions, task.observations, task.env.actions
        )))
    }

    /// Refuses an env in which its actions would mean other things than in training.
    pub(crate) fn check_action_basis(&self, env: &EnvSpec) -> Result<()> {
        // What an env computes may differ a little between machines and between releases.
        let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-6 * a.abs().max(100.0);
        for (name, cause) in &env.action_basis {
            let Ok(trained) = self.header.task.env.schema.constant(name) else { continue };
            let now = env.schema.constant(name)?;
            require!(
                trained.len() == now.len() && trained.iter().zip(now).all(is_close),
                "the policy's actions would mean other things than in training: {cause}"
            );
        }
        Ok(())
    }
}
