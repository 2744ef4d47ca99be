//! Envs that declare agents: their policies train in turn, and act together.

use std::sync::atomic::AtomicBool;

use rlgrid_core::random::derive_seed;
use rlgrid_core::{
    Agent, Archive, Choice, Episode, FilePath, Percept, PerceptionRecipe, Policy, Registry, Result,
    TaskSpec, Wiring, require,
};

use crate::controller::Controller;
use crate::folder::RunFolder;
use crate::provenance::Provenance;
use crate::{Plan, Progress, Request, Run, SavedPolicy};

/// Each agent with the plan that trains it alone; none if the env has one shared policy.
pub(crate) fn members(plan: &Plan) -> Result<Vec<(Agent, Plan)>> {
    let agents = &plan.blueprint.spec().env.agents;
    require!(
        agents.is_empty() || plan.config.steps.0.is_some(),
        "agents train in turn, so `steps` cannot be endless"
    );
    let member = |(index, agent): (usize, &Agent)| {
        // Halved, since TOML's integers are signed.
        let seed = derive_seed(plan.config.seed, "agent", index as u64) / 2;
        let request = Request::new().with_table(agent.config.clone()).with("seed", seed);
        let mut own = request.over(&plan.config).plan(&plan.registry)?;
        let env = &own.blueprint.spec().env;
        require!(
            env.agents.is_empty() && env.actions.width() == agent.branches.len(),
            "the settings of agent `{}` do not leave just its own actions",
            agent.name
        );
        if let Some(source) = &plan.config.init_from {
            require!(source.is_dir(), "agents start from the folder of an earlier run of theirs");
            let theirs = RunFolder::new(&source.0).agent(index, &agent.name);
            own.config.init_from = Some(FilePath(theirs.path().to_owned()));
        }
        Ok((agent.clone(), own))
    };
    agents.iter().enumerate().map(member).collect()
}

/// Trains each member in a run of its own, and gives the joined policy and whether all finished.
pub(crate) fn train(
    plan: &Plan,
    members: &[(Agent, Plan)],
    folder: &RunFolder,
    allow_changed_inputs: bool,
    stop: &AtomicBool,
    report: &mut dyn FnMut(&Progress) -> Result<()>,
) -> Result<(SavedPolicy, bool)> {
    let each = plan.config.steps.0.unwrap_or_default();
    let mut team = SavedPolicy::new(plan, &Provenance::of(plan)?, 0, Archive::new());
    let (mut seconds, mut finished) = (0.0, true);
    for (index, (agent, own)) in members.iter().enumerate() {
        let (done, later) = (team.header.steps, (members.len() - index - 1) as u64);
        let mut reported = Ok(());
        let run = Run::open_allowing(own, folder.agent(index, &agent.name), allow_changed_inputs)?;
        let trained = run.train_reporting(stop, &mut |own: &Progress| {
            // A learner may overshoot its budget to finish a rollout.
            let total = done + own.steps.max(each) + later * each;
            let (steps, seconds) = (done + own.steps, seconds + own.seconds);
            if reported.is_ok() {
                reported = report(&Progress { steps, total: Some(total), seconds, ..*own });
            }
        })?;
        reported?;
        let policy = SavedPolicy::load(&trained.policy)?;
        team.header.steps += trained.steps;
        seconds += trained.seconds;
        finished &= trained.finished;
        team.header.provenance.inherit(&policy, own)?;
        team.header.members.push((agent.clone(), policy.header));
        team.weights.nest(&index.to_string(), policy.weights);
    }
    Ok((team, finished))
}

struct Member {
    controller: Controller,
    branches: Vec<usize>,
    mask: Vec<bool>,
    action: Vec<f64>,
}

/// Each member observes the env's signals in its own way and drives its own branches.
pub(crate) struct Team {
    members: Vec<Member>,
    /// Where each branch starts in the whole mask, and where the last ends.
    mask_starts: Vec<usize>,
}

impl Team {
    pub fn new(
        registry: &Registry,
        saved: &SavedPolicy,
        task: &TaskSpec,
        wrappers: &[Choice],
        backend: &str,
    ) -> Result<Self> {
        let mut weights = saved.weights.clone();
        let mut members = Vec::new();
        for (index, (agent, header)) in saved.header.members.iter().enumerate() {
            let own =
                SavedPolicy { header: header.clone(), weights: weights.take(&index.to_string()) };
            let recipe = PerceptionRecipe::new(registry, &header.config.obs, wrappers)?;
            let perception = recipe.build(&mut Wiring::new(&task.env))?;
            let width = perception.space().width();
            require!(
                width == header.task.observations.width()
                    && agent.branches.len() == header.task.env.actions.width()
                    && agent.branches.iter().all(|&branch| branch < task.env.actions.width()),
                "agent `{}` was trained on an env of another shape",
                agent.name
            );
            let policy = own.policy_on(registry, backend)?;
            members.push(Member {
                controller: Controller::new(perception, policy, &header.task.env.actions),
                branches: agent.branches.clone(),
                mask: Vec::new(),
                action: vec![0.0; agent.branches.len()],
            });
        }
        let sizes = task.env.actions.branches();
        let mask_starts = (0..=sizes.len()).map(|branch| sizes[..branch].iter().sum()).collect();
        Ok(Self { members, mask_starts })
    }
}

impl Policy for Team {
    fn act(&mut self, percept: Percept, action: &mut [f64]) -> Result<()> {
        for Member { controller, branches, mask, action: own_action } in &mut self.members {
            mask.clear();
            for &branch in branches.iter().filter(|_| !percept.mask.is_empty()) {
                mask.extend(&percept.mask[self.mask_starts[branch]..self.mask_starts[branch + 1]]);
            }
            let mut own = percept;
            own.mask = mask;
            controller.act(own, own_action)?;
            branches.iter().zip(&*own_action).for_each(|(&branch, &value)| action[branch] = value);
        }
        Ok(())
    }

    fn reset(&mut self, episode: &Episode) {
        for (index, member) in self.members.iter_mut().enumerate() {
            // Each member's sensors have noise of their own.
            let seed = derive_seed(episode.seed, "agent", index as u64);
            member.controller.reset(&Episode::new(episode.split, episode.index, seed));
        }
    }
}
