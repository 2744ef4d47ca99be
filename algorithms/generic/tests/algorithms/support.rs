//! A training run without the harness.

use rlgrid_core::*;
use serde_json::Value;

pub struct Run {
    pub blueprint: Blueprint,
    pub config: Box<dyn AlgorithmConfig>,
    pub algorithm: Box<dyn Algorithm>,
    pub envs: VecEnv,
    pub total: Option<u64>,
    /// The step count and the scalars after each iteration.
    pub log: Vec<(u64, Scalars)>,
}

impl Run {
    pub fn new(env: &str, algo: &str, settings: Value, total: Option<u64>) -> Result<Self> {
        Self::on(Registry::linked()?.blueprint(&TaskConfig::new(env))?, algo, settings, total)
    }

    pub fn on(blueprint: Blueprint, algo: &str, with: Value, total: Option<u64>) -> Result<Self> {
        let config = Registry::linked()?.get::<AlgorithmEntry>(algo)?.build(&with)?;
        let mut setup = Setup::new(blueprint.spec(), "fused");
        setup.total_steps = total;
        let algorithm = config.build(&setup)?;
        let envs = VecEnv::new(&blueprint, config.n_envs(), 0, config.gamma(), u64::MAX)?;
        Ok(Self { blueprint, config, algorithm, envs, total, log: Vec::new() })
    }

    pub fn iterate(&mut self) -> Result<()> {
        let (budget, mut scalars) =
            (Budget::new(self.envs.steps(), self.total), Scalars::default());
        self.algorithm.iterate(&mut self.envs, budget, &mut scalars)?;
        self.log.push((self.envs.steps(), scalars));
        Ok(())
    }

    /// Iterates until at least `steps` have been taken.
    pub fn train_on(&mut self, threads: usize, steps: u64) -> Result<()> {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            while self.envs.steps() < steps {
                self.iterate()?;
            }
            Ok(())
        })
    }

    /// Trains to the end, on one thread.
    pub fn finished(mut self) -> Result<Self> {
        self.train_on(1, self.total.unwrap())?;
        Ok(self)
    }

    pub fn policy(&self) -> Result<Box<dyn Policy>> {
        self.config.policy(&Setup::new(self.blueprint.spec(), "fused"), self.algorithm.weights()?)
    }

    /// The policy's mean return.
    pub fn score(&self, episodes: u64) -> Result<f64> {
        let (mut policy, mut task, mut sum) = (self.policy()?, self.blueprint.task()?, 0.0);
        let mut action = vec![0.0; task.spec().env.actions.width()];
        for index in 0..episodes {
            task.reset(Episode::held_out(Split::Validation, index))?;
            let mut status = Status::Running;
            while status == Status::Running {
                policy.act(task.percept(), &mut action)?;
                status = task.step(&action)?.status;
            }
            sum += task.record()?.total_reward();
        }
        Ok(sum / episodes as f64)
    }
}
