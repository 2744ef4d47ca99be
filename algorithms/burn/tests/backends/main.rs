//! Burn's backends under the real algorithms. One binary, because linking Burn is slow.

mod agreement;
mod memory;
mod modules;
mod recurrent;
mod transfers;

use rlgrid_core::{
    Algorithm, AlgorithmEntry, Budget, Registry, Scalars, Setup, TaskConfig, VecEnv,
};
use serde_json::{Value, json};
use {rlgrid_algorithms as _, rlgrid_burn as _, rlgrid_classic as _, rlgrid_fused as _};

const ALGORITHMS: [&str; 3] = ["ppo", "dqn", "sac-discrete"];

/// A small algorithm in training.
struct Training {
    algorithm: Box<dyn Algorithm>,
    envs: VecEnv,
}

impl Training {
    fn new(algorithm: &str, env: &str, backend: &str, extra: Value) -> Self {
        let mut settings = match algorithm {
            "ppo" => json!({ "n_steps": 16, "n_epochs": 2 }),
            "sac" | "td3" => json!({ "buffer_size": 32, "learning_starts": 8, "train_freq": 8 }),
            _ => json!({ "buffer_size": 32, "learning_starts": 8, "train_freq": 8,
                         "gradient_steps": 1, "target_update_interval": 16, "tau": 0.5 }),
        };
        let shared = json!({ "n_envs": 2, "hidden": [20, 12], "batch_size": 16 });
        [shared, extra].iter().for_each(|more| rlgrid_core::settings::merge(&mut settings, more));
        let registry = Registry::linked().unwrap();
        let config = registry.get::<AlgorithmEntry>(algorithm).unwrap().build(&settings).unwrap();
        let blueprint = registry.blueprint(&TaskConfig::new(env)).unwrap();
        let mut setup = Setup::new(blueprint.spec(), backend);
        setup.total_steps = Some(1_000_000);
        let envs = VecEnv::new(&blueprint, config.n_envs(), 0, config.gamma(), 0).unwrap();
        Self { algorithm: config.build(&setup).unwrap(), envs }
    }

    /// Iterates for at least `steps` more steps. The budget's end keeps each iteration short.
    fn run(&mut self, steps: u64) {
        let end = self.envs.steps() + steps;
        while self.envs.steps() < end {
            let budget = Budget::new(self.envs.steps(), Some(end));
            self.algorithm.iterate(&mut self.envs, budget, &mut Scalars::default()).unwrap();
            self.envs.drain_episodes().for_each(drop);
        }
    }
}

/// Runs on a thread of its own, to which the algorithms then keep.
fn on_one_thread(work: impl FnOnce() + Send) {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(work);
}

fn cpu_backends() -> impl Iterator<Item = &'static str> {
    let all = rlgrid_network::Backend::names().into_iter();
    all.filter(|name| ["flex", "ndarray"].contains(name))
}
