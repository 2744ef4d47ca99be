//! A training run without the harness.

use rlgrid_core::*;
use serde_json::{Value, json};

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
        let blueprint = blueprint.with_costs(config.limits().into_iter().map(|limit| limit.0))?;
        let mut setup = Setup::new(blueprint.spec(), "fused");
        setup.total_steps = total;
        let algorithm = config.build(&setup)?;
        let envs = VecEnv::new(&blueprint, config.n_envs(), 0, config.gamma(), u64::MAX)?;
        Ok(Self { blueprint, config, algorithm, envs, total, log: Vec::new() })
    }

    pub fn iterate(&mut self) -> Result<()> {
        let (budget, mut scalars) =
            (Budget::new(self.envs.steps(), self.total), Scalars::default());
        let is_pretraining = self.algorithm.is_pretraining();
        self.algorithm.iterate(&mut self.envs, budget, &mut scalars)?;
        if is_pretraining {
            self.envs.restart_count();
        }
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
            let episode = Episode::held_out(Split::Validation, index);
            policy.reset(&episode);
            task.reset(episode)?;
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

pub const ALGORITHMS: [&str; 3] = ["ppo", "dqn", "sac-discrete"];

/// Settings with which `algo` soon updates and is cheap, with `extra` laid over them.
pub fn small(algo: &str, extra: Value) -> Value {
    let mut with = match algo {
        "ppo" | "ppo-lagrangian" => json!({ "n_steps": 32, "n_epochs": 2 }),
        _ => json!({ "learning_starts": 32, "buffer_size": 300 }),
    };
    settings::merge(&mut with, &json!({ "hidden": [16], "batch_size": 16 }));
    settings::merge(&mut with, &extra);
    with
}

/// An env that plays what a function of the episode's index and the tick gives: the observation,
/// the reward and the ending. It allows the first action, and the second on even ticks.
pub fn scripted(
    width: usize,
    script: impl Fn(u64, u64, &mut [f64]) -> Result<(f64, Tick)> + Clone + Send + Sync + 'static,
) -> Result<Blueprint> {
    let mut registry = Registry::linked()?;
    let build = move |_: NoSettings| {
        let mut schema = Schema::new();
        schema.add(SignalInfo::vector("observation", width));
        schema.add(SignalInfo::scalar("reward"));
        Ok(Scripted { script: script.clone(), schema, now: (0, 0) })
    };
    registry.add(Entry::env("scripted", "Plays a script", build))?;
    registry.blueprint(&TaskConfig::new("scripted"))
}

struct Scripted<F> {
    script: F,
    schema: Schema,
    now: (u64, u64),
}

impl<F: Fn(u64, u64, &mut [f64]) -> Result<(f64, Tick)>> Scripted<F> {
    fn publish(&self, frame: &mut Frame) -> Result<Tick> {
        let (signals, mask) = frame.buffers();
        let (reward, observation) = signals.split_last_mut().unwrap();
        let tick;
        (*reward, tick) = (self.script)(self.now.0, self.now.1, observation)?;
        mask[1] = self.now.1.is_multiple_of(2);
        Ok(tick)
    }
}

impl<F: Fn(u64, u64, &mut [f64]) -> Result<(f64, Tick)> + Send> Env for Scripted<F> {
    fn spec(&self) -> EnvSpec {
        let mut spec = EnvSpec::new(Space::Discrete(2), self.schema.clone());
        spec.masked = true;
        spec
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        self.now = (episode.index, 0);
        self.publish(frame).map(drop)
    }

    fn step(&mut self, _: Action, frame: &mut Frame) -> Result<Tick> {
        self.now.1 += 1;
        self.publish(frame)
    }
}

/// Shows its episode and tick, and pays the tick. Episodes in turn terminate at tick 4, are
/// truncated at tick 3, and fail at tick 3.
pub fn counting() -> Result<Blueprint> {
    scripted(2, |episode, tick, observation| {
        observation.copy_from_slice(&[episode as f64, tick as f64]);
        let ending = match (episode % 3, tick) {
            (0, 4) => Tick::Terminated,
            (1, 3) => Tick::Truncated,
            (2, 3) => return Err(Error::failure("the script fails here")),
            _ => Tick::Decide,
        };
        Ok((tick as f64, ending))
    })
}

/// A new run that continues from the saved state of `run`.
pub fn resumed(run: &Run, algo: &str, with: &Value, total: u64) -> Result<Run> {
    let mut next = Run::on(run.blueprint.clone(), algo, with.clone(), Some(total))?;
    next.algorithm.restore(run.algorithm.save()?)?;
    if !next.envs.restore(run.envs.save()?)? {
        next.algorithm.envs_restarted();
    }
    next.log.clone_from(&run.log);
    Ok(next)
}
