//! Tasks and vector stepping, on an env that counts.

use std::collections::HashSet;

use rlgrid_core::random::{Rng, stream};
use rlgrid_core::*;
use serde_json::{Value, json};

#[derive(Default, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Script {
    /// Ticks per decision, less one.
    waits: u64,
    /// Episodes whose third tick fails.
    failing: Vec<u64>,
    nan_at: Option<u64>,
    forbid_all_at: Option<u64>,
}

/// Observes (episode, tick) and pays the tick's number. Even episodes terminate at tick 6, odd ones
/// are truncated there.
struct Counter {
    script: Script,
    schema: Schema,
    observation: Signal,
    reward: Signal,
    position: (u64, u64),
}

impl Counter {
    fn new(script: Script) -> Result<Self> {
        let mut schema = Schema::new();
        let observation = schema.add(SignalInfo::vector("observation", 2));
        let reward = schema.add(SignalInfo::scalar("reward"));
        Ok(Self { script, schema, observation, reward, position: (0, 0) })
    }
}

impl Env for Counter {
    fn spec(&self) -> EnvSpec {
        let mut spec = EnvSpec::new(Space::Discrete(2), self.schema.clone());
        spec.masked = true;
        spec
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        self.position = (episode.index, 0);
        frame.fill(self.observation, [episode.index as f64, 0.0]);
        Ok(())
    }

    fn step(&mut self, _: Action, frame: &mut Frame) -> Result<Tick> {
        self.advance(frame)
    }

    fn advance(&mut self, frame: &mut Frame) -> Result<Tick> {
        self.position.1 += 1;
        let (episode, tick) = self.position;
        if tick == 3 && self.script.failing.contains(&episode) {
            return Err(Error::failure("the simulator crashed"));
        }
        frame.fill(self.observation, [episode as f64, tick as f64]);
        frame.set(
            self.reward,
            if self.script.nan_at == Some(tick) { f64::NAN } else { tick as f64 },
        );
        frame.mask().fill(self.script.forbid_all_at != Some(tick));
        Ok(match tick {
            6 if episode % 2 == 0 => Tick::Terminated,
            6 => Tick::Truncated,
            _ if tick % (self.script.waits + 1) == 0 => Tick::Decide,
            _ => Tick::Wait,
        })
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        Snapshot::of(&self.position).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        snapshot.read().map(|position| self.position = position)
    }
}

fn counters(script: Value, n_envs: usize, failure_limit: u64) -> VecEnv {
    let mut registry = Registry::linked().unwrap();
    registry.add(Entry::env("counter", "", Counter::new)).unwrap();
    let blueprint = registry.blueprint(&TaskConfig::with("counter", script)).unwrap();
    VecEnv::new(&blueprint, n_envs, 0, 0.5, failure_limit).unwrap()
}

fn first_error(mut envs: VecEnv) -> Error {
    (0..100).find_map(|_| envs.step(&[0.0]).err()).unwrap()
}

#[test]
fn no_transition_spans_two_episodes() {
    let mut envs = counters(json!({}), 3, 0);
    for _ in 0..20 {
        let before = envs.observations().to_vec();
        envs.step(&[0.0; 3]).unwrap();
        for (index, before) in before.chunks(2).enumerate() {
            let (episode, tick) = (before[0], before[1] + 1.0);
            assert_eq!(envs.reached(index).observation, [episode, tick]);
            let (status, next) = match (tick, episode % 2.0) {
                (6.0, 0.0) => (Status::Terminated, [episode + 3.0, 0.0]),
                (6.0, _) => (Status::Truncated, [episode + 3.0, 0.0]),
                _ => (Status::Running, [episode, tick]),
            };
            assert_eq!(envs.outcomes()[index].status, status);
            assert_eq!(envs.observations()[2 * index..][..2], next);
        }
    }
    let returns: Vec<f64> =
        envs.drain_episodes().map(|(_, record)| record.total_reward()).collect();
    assert_eq!(returns, [21.0; 9]);
}

#[test]
fn a_decision_carries_the_discounted_sum_of_its_ticks() {
    let mut envs = counters(json!({ "waits": 2 }), 1, 0);
    envs.step(&[0.0]).unwrap();
    let Outcome { reward, discounted_reward, discount, ticks, .. } = envs.outcomes()[0];
    assert_eq!((reward, discounted_reward, discount, ticks), (6.0, 1.0 + 1.0 + 0.75, 0.125, 3));
    envs.step(&[0.0]).unwrap();
    let (step, record) = envs.drain_episodes().next().unwrap();
    assert_eq!((step, record.decisions, record.length(), record.total_reward()), (2, 2, 6.0, 21.0));
}

#[test]
fn a_failed_episode_is_dropped_and_the_next_one_starts() {
    let mut envs = counters(json!({ "failing": [0] }), 1, 1);
    (0..3).for_each(|_| envs.step(&[0.0]).unwrap());
    assert_eq!((envs.outcomes()[0].status, envs.observations()), (Status::Failed, &[1.0, 0.0][..]));
    (0..6).for_each(|_| envs.step(&[0.0]).unwrap());
    let played: Vec<_> =
        envs.drain_episodes().map(|(_, r)| (r.episode.index, r.total_reward())).collect();
    assert_eq!((played, envs.failures()), (vec![(1, 21.0)], 1));
}

#[test]
fn failures_past_the_limit_stop_the_run() {
    let error = first_error(counters(json!({ "failing": [0, 1, 2] }), 1, 2)).to_string();
    assert!(
        error.contains("max_env_failures") && error.contains("the simulator crashed"),
        "{error}"
    );
}

#[test]
fn a_nan_names_its_signal_and_tick_and_is_not_retried() {
    let error = first_error(counters(json!({ "nan_at": 4 }), 1, 100));
    assert_eq!(error.kind(), ErrorKind::NonFinite);
    assert_eq!(
        error.to_string(),
        "env `counter`: signal `reward` is NaN at tick 4 of train episode 0"
    );
}

#[test]
fn a_mask_that_allows_nothing_is_an_error() {
    let error = first_error(counters(json!({ "forbid_all_at": 2 }), 1, 100)).to_string();
    assert!(error.contains("allows no action on branch 0 at tick 2"), "{error}");
}

#[test]
fn actions_outside_the_space_never_reach_the_env() {
    for action in [2.0, -1.0, 0.5, f64::NAN] {
        assert!(counters(json!({}), 1, 100).step(&[action]).is_err(), "{action}");
    }
}

#[test]
fn restored_envs_continue_in_mid_episode() {
    let (mut first, mut second) = (counters(json!({}), 2, 0), counters(json!({}), 2, 0));
    (0..8).for_each(|_| first.step(&[0.0; 2]).unwrap());
    first.drain_episodes().for_each(drop);
    assert!(second.restore(first.save().unwrap()).unwrap());
    for _ in 0..12 {
        assert_eq!(first.observations(), second.observations());
        [&mut first, &mut second].into_iter().for_each(|envs| envs.step(&[0.0; 2]).unwrap());
    }
    assert!(first.drain_episodes().eq(second.drain_episodes()));
}

#[test]
fn neighbouring_runs_envs_and_splits_share_no_stream() {
    let mut streams = Vec::new();
    for index in 0..4 {
        for seed in 0..2 {
            streams.extend(["actions", "weights"].map(|purpose| stream(seed, purpose, index)));
            streams.push(Episode::training(seed, index).stream("noise"));
        }
        streams.extend(
            [Split::Validation, Split::Test].map(|s| Episode::held_out(s, index).stream("noise")),
        );
    }
    let draws: Vec<u64> = streams.iter_mut().flat_map(|s| (0..100).map(|_| s.next_u64())).collect();
    assert_eq!(draws.iter().collect::<HashSet<_>>().len(), draws.len());
}

#[test]
fn ratios_pool_from_totals_and_undefined_episodes_are_left_out() {
    let episodes = [Measure::ratio(1.0, 2.0), Measure::UNDEFINED, Measure::ratio(6.0, 8.0)];
    let pooled =
        [Pool::Ratio, Pool::Mean, Pool::Sum, Pool::Max, Pool::Min].map(|pool| pool.over(episodes));
    assert_eq!(pooled, [0.7, 0.625, 1.25, 0.75, 0.5]);
    assert!(Pool::Ratio.over([Measure::ratio(1.0, 0.0)]).is_nan());
}
