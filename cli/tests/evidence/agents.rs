//! Agents that learn at the same time.

use rlgrid::harness::SavedPolicy;
use rlgrid::{Percept, Preferences};

use crate::*;

const SITES: &str = "--env grid-ieee34 --set env.per_site=true";

#[test]
fn a_joint_run_is_exact_on_any_threads_and_after_a_resume() {
    let sandbox = Sandbox::new();
    for agents in ["joint", "shared"] {
        let wrappers = "--set wrappers.noise.sd=0.01 --set wrappers.stack.frames=2";
        let train =
            format!("train {SITES} {PPO} --set algo.ent_coef=0 {wrappers} --set agents={agents}");
        let whole = sandbox.json(&format!("{train} --steps 120 --threads 1 --out whole-{agents}"));
        sandbox.ok(&format!("{train} --steps 60 --threads 2 --out {agents}"));
        sandbox.refuses(
            &format!("train --resume {agents} --steps 120 --set agents=central"),
            &["agents"],
        );
        let resumed = sandbox.json(&format!("train --resume {agents} --steps 120"));
        assert_eq!(resumed["weights_sha256"], whole["weights_sha256"]);
    }
}

#[test]
fn an_agent_acts_on_its_own_observation_alone() {
    let sandbox = Sandbox::new();
    for (agents, names) in [("joint", &["agent-0", "agent-1"][..]), ("shared", &["shared"])] {
        sandbox.ok(&format!("train {SITES} {PPO} --steps 60 --set agents={agents} --out {agents}"));
        let saved = SavedPolicy::load(&sandbox.path(agents)).unwrap();
        let mut parts: Vec<&str> = (saved.weights().entries())
            .filter_map(|(name, _)| name.strip_prefix("policy.")?.split('.').next())
            .collect();
        parts.dedup();
        assert_eq!(parts, names);

        let (task, mut policy) =
            (saved.task(), saved.policy(&rlgrid::registry().unwrap()).unwrap());
        let joint = task.joint.as_ref().unwrap();
        let mut chances = |second_sees: f32| {
            let mut observation = vec![0.1; task.observations.width()];
            observation[joint.widths[0]..].fill(second_sees);
            policy
                .act(Percept::new(&observation, &[]), &mut vec![0.0; task.env.actions.width()])
                .unwrap();
            let Some(Preferences::Probabilities(chances)) = policy.preferences() else { panic!() };
            chances
        };
        let (before, after) = (chances(0.0), chances(0.5));
        let own: usize =
            joint.agents[0].branches.iter().map(|&at| task.env.actions.branches()[at]).sum();
        assert!(before[..own] == after[..own] && before[own..] != after[own..]);
    }
}

#[test]
fn learners_from_replay_train_joint_agents_too() {
    let sandbox = Sandbox::new();
    let small = "--set algo.hidden=[8] --set algo.learning_starts=16 --set algo.buffer_size=256 \
        --set algo.batch_size=8 --set algo.n_envs=2 --validate-every never --steps 64 --set agents=shared";
    for (at, algo) in ["dqn --set algo.dueling=true", "sac-discrete"].iter().enumerate() {
        sandbox.ok(&format!("train {SITES} --algo {algo} {small} --out {at}"));
        assert_eq!(sandbox.lines(&format!("rollout --policy {at} --steps 2")).len(), 3);
    }
}

#[test]
fn a_way_to_train_agents_needs_agents() {
    let sandbox = Sandbox::new();
    sandbox.refuses("train --env cartpole --algo ppo --set agents=joint", &["declares no agents"]);
    sandbox.refuses(&format!("train {SITES} --algo ppo --set agents=both"), &["agents", "both"]);
    let flat = "--set agents=joint --set algo.multi_discrete=flatten";
    sandbox.refuses(&format!("train {SITES} --algo ppo {flat}"), &["multi_discrete"]);
}
