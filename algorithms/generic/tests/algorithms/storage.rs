//! What the collector records and replay gives back.

use std::collections::BTreeSet;

use rlgrid_core::*;
use rlgrid_network::Init;
use rlgrid_parts::*;
use serde_json::{Value, json};

use crate::reference::*;
use crate::support::*;

fn layout(blueprint: &Blueprint) -> Result<ActionLayout> {
    ActionLayout::new(blueprint.spec(), MultiDiscrete::Branch, Head::Stochastic)
}

fn collect(
    blueprint: &Blueprint,
    settings: Value,
    recording: Recording,
    steps: usize,
) -> Result<(Collector, RolloutBuffer)> {
    let (config, layout): (CommonConfig, _) =
        (configured(&settings, json!({})), layout(blueprint)?);
    let mut envs = VecEnv::new(blueprint, config.n_envs, 0, config.gamma, u64::MAX)?;
    let mut rollout = RolloutBuffer::new(&layout, config.n_envs, steps)?;
    let mut collector = Collector::new(&config, &layout, Sampling, recording, 0);
    let (setup, distribution) = (Setup::new(blueprint.spec(), "fused"), layout.distribution(0.0));
    let mut actor = Actor::new(&config, &setup, layout, Init::Uniform, distribution)?;
    collector.collect(&mut envs, &mut actor, start(), steps, &mut rollout)?;
    Ok((collector, rollout))
}

fn stored(replay: &ReplayBuffer, n_envs: usize) -> Vec<ReplayIndex> {
    let all = (0..n_envs).flat_map(|env| (0..400).map(move |slot| (env, slot)));
    all.filter(|&place| replay.holds_transition(place)).collect()
}

#[test]
fn normalisation_matches_stable_baselines3() -> Result<()> {
    for case in items(&file("vec_normalize")["cases"]) {
        // Env `i` plays episodes i, i + 4, ...: each is its start's step and then the later ones.
        let script = case.clone();
        let blueprint = scripted(3, move |episode, tick, observation| {
            let (env, steps) = (episode as usize % 4, items(&script["steps"]));
            let ends = (1..=steps.len()).filter(|&t| steps[t - 1]["dones"][env] == true);
            let at = [0].into_iter().chain(ends).nth(episode as usize / 4).unwrap() + tick as usize;
            let step = if at == 0 { &script["reset"] } else { &steps[at - 1] };
            let done = tick > 0 && step["dones"][env] == true;
            let shown = floats(&step[if done { "raw_final_obs" } else { "raw_obs" }][env]);
            observation.iter_mut().zip(shown).for_each(|(slot, value)| *slot = value.into());
            let reward = step["raw_rewards"][env].as_f64().unwrap_or(0.0);
            Ok((reward, if done { Tick::Truncated } else { Tick::Decide }))
        })?;
        let settings = json!({
            "n_envs": 4, "gamma": case["gamma"], "norm_obs": true, "norm_reward": true,
            "clip_obs": case["clip_obs"], "clip_reward": case["clip_reward"],
        });
        let (collector, got) = collect(&blueprint, settings, Recording::Scaled, 12)?;
        let (training, frozen) = items(&case["steps"]).split_at(12);
        let mut shown = &case["reset"]["obs"];
        for (t, want) in training.iter().enumerate() {
            assert_close(&got.observations[12 * t..][..12], shown, "observations");
            assert_close(&got.rewards[4 * t..][..4], &want["rewards"], "rewards");
            for env in 0..4 {
                let reached = if want["dones"][env] == true { "final_obs" } else { "obs" };
                let next = &got.next_observations[12 * t + 3 * env..][..3];
                assert_close(next, &want[reached][env], reached);
            }
            shown = &want["obs"];
        }
        for want in frozen {
            let mut observations = floats(&want["raw_obs"]);
            collector.normalizer.scale_observations(&mut observations);
            assert_close(&observations, &want["obs"], "frozen observations");
        }
    }
    Ok(())
}

#[test]
fn n_step_returns_match_stable_baselines3() -> Result<()> {
    let want = file("nstep");
    let (collector, _) = collect(&counting()?, json!({}), Recording::Raw, 0)?;
    let endings = flags(&want["terminated"]).into_iter().zip(flags(&want["truncated"]));
    let mut rollout = RolloutBuffer::default();
    (rollout.n_envs, rollout.statuses) = (1, endings.map(status).collect());
    rollout.observations = (0..14).flat_map(|t| [t as f32, 0.0]).collect();
    rollout.next_observations = (1..15).flat_map(|t| [t as f32, 0.0]).collect();
    (rollout.masks, rollout.next_masks) = (vec![true; 28], vec![true; 28]);
    (rollout.actions, rollout.rewards) = (vec![0.0; 14], floats(&want["rewards"]));
    rollout.discounts = vec![float(&want["gamma"]); 14];
    let (mut replay, mut batch) =
        (ReplayBuffer::new(&layout(&counting()?)?, 1, 100, None)?, Batch::default());
    (0..14).for_each(|step| replay.push(&rollout, step));
    replay.read(&stored(&replay, 1), 3, &collector.normalizer, &mut batch);
    assert_close(&batch.rewards, &want["n_step_rewards"], "rewards");
    for t in 0..14 {
        if want["n_step_terminated"][t] == true {
            assert_eq!(batch.discounts[t], 0.0);
        } else {
            assert_close(&[batch.discounts[t]], &want["discounts"][t], "discounts");
            assert_eq!(batch.next_observations[2 * t], float(&want["last_index"][t]) + 1.0);
        }
    }
    Ok(())
}

#[test]
fn no_recorded_transition_spans_two_episodes() -> Result<()> {
    let (_, got) = collect(&counting()?, json!({ "n_envs": 2 }), Recording::Scaled, 40)?;
    let rows = got.observations.chunks(2).zip(got.next_observations.chunks(2));
    for (row, (from, to)) in rows.enumerate() {
        let want = match (from[0] as u64 % 3, from[1] as u64) {
            (0, 3) => Status::Terminated,
            (1, 2) => Status::Truncated,
            (2, 2) => Status::Failed,
            _ => Status::Running,
        };
        assert_eq!(got.statuses[row], want);
        assert!(
            want == Status::Failed || (to == [from[0], from[1] + 1.0] && got.rewards[row] == to[1])
        );
    }
    Ok(())
}

#[test]
fn replay_gives_only_true_transitions_however_it_wraps() -> Result<()> {
    let (collector, steps) =
        collect(&counting()?, json!({ "n_envs": 2, "gamma": 0.5 }), Recording::Raw, 60)?;
    let (mut batch, mut stream) = (Batch::default(), random::stream(0, "test", 0));
    for (capacity, exponent) in
        [2, 7, 23, 300].into_iter().flat_map(|c| [(c, None), (c, Some(0.6))])
    {
        let mut replay = ReplayBuffer::new(&layout(&counting()?)?, 2, capacity, exponent)?;
        for step in 0..60 {
            replay.push(&steps, step);
            let places = stored(&replay, 2);
            assert!(places.contains(&replay.draw(&mut stream)));
            for n_steps in [1, 3] {
                replay.read(&places, n_steps, &collector.normalizer, &mut batch);
                (0..places.len()).for_each(|row| assert_counts(&batch, row, n_steps as f32));
            }
        }
        let real = steps.statuses.iter().filter(|&&status| status != Status::Failed).count();
        assert!(capacity < 300 || stored(&replay, 2).len() == real);
    }
    Ok(())
}

/// Checks one row against the rules of the counting env, with a discount of a half.
fn assert_counts(batch: &Batch, row: usize, n_steps: f32) {
    let (from, to) = (&batch.observations[2 * row..], &batch.next_observations[2 * row..]);
    let terminated = batch.discounts[row] == 0.0;
    let last_tick = if terminated { 4.0 } else { to[1] };
    let span = last_tick - from[1];
    assert!(from[0] == to[0] && (1.0..=n_steps).contains(&span), "{:?}", (&from[..2], &to[..2]));
    assert_eq!(terminated, from[0] % 3.0 == 0.0 && last_tick == 4.0);
    assert!(terminated || batch.discounts[row] == 0.5_f32.powf(span));
    let paid = (0..span as i32).map(|k| 0.5_f32.powi(k) * (from[1] + 1.0 + k as f32));
    assert_eq!(batch.rewards[row], paid.sum::<f32>());
    assert_eq!(batch.masks[2 * row..][..2], [true, from[1] % 2.0 == 0.0]);
    assert_eq!(batch.next_masks[2 * row..][..2], [true, to[1] % 2.0 == 0.0]);
    assert!(batch.masks[2 * row + batch.actions[row] as usize]);
}

#[test]
fn replay_joins_no_episodes_across_a_restart_of_the_envs() -> Result<()> {
    let endless = scripted(2, |episode, tick, observation| {
        observation.copy_from_slice(&[episode as f64, tick as f64]);
        Ok((0.0, Tick::Decide))
    })?;
    for (actor_lag, stop) in [(0, 100), (1, 100), (1, 256)] {
        let with = small("dqn", json!({ "actor_lag": actor_lag, "buffer_size": 1000 }));
        let first = Run::on(endless.clone(), "dqn", with.clone(), Some(stop))?.finished()?;
        let mut state = resumed(&first, "dqn", &with, 700)?.finished()?.algorithm.save()?;
        let (collector, mut batch) =
            (collect(&endless, json!({}), Recording::Raw, 0)?.0, Batch::default());
        let mut replay = ReplayBuffer::new(&layout(&counting()?)?, 1, 1000, None)?;
        replay.restore(&state.take("learner.replay"))?;
        replay.read(&stored(&replay, 1), 1, &collector.normalizer, &mut batch);
        let pairs = batch.observations.chunks(2).zip(batch.next_observations.chunks(2));
        assert!(pairs.clone().any(|(from, _)| from[0] == 1.0));
        assert!(pairs.into_iter().all(|(from, to)| to == [from[0], from[1] + 1.0]));
    }
    Ok(())
}

#[test]
fn draws_and_weights_follow_the_priorities() -> Result<()> {
    let (_, steps) = collect(&counting()?, json!({}), Recording::Raw, 4)?;
    let mut replay = ReplayBuffer::new(&layout(&counting()?)?, 1, 10, Some(0.5))?;
    (0..3).for_each(|step| replay.push(&steps, step));
    replay.prioritize(&stored(&replay, 1), &[1.0, 4.0, 9.0]);
    replay.push(&steps, 3);
    let (mut counts, mut stream) = ([0.0_f32; 4], random::stream(0, "test", 0));
    (0..9000).for_each(|_| counts[replay.draw(&mut stream).1] += 1e-3);
    assert!(
        counts.iter().zip([1.0, 2.0, 3.0, 3.0]).all(|(c, p)| (c - p).abs() < 0.15),
        "{counts:?}"
    );
    let mut weights = Vec::new();
    replay.weigh(&stored(&replay, 1)[1..], 1.0, &mut weights);
    assert_close(&weights, &json!([1.0, 2.0 / 3.0, 2.0 / 3.0]), "weights");
    Ok(())
}

#[test]
fn neighbouring_runs_share_no_stream() -> Result<()> {
    let blueprint = Registry::linked()?.blueprint(&TaskConfig::new("cartpole"))?;
    let (mut starts, mut weights) = (BTreeSet::new(), BTreeSet::new());
    for seed in 0..2 {
        let mut envs = VecEnv::new(&blueprint, 4, seed, 0.99, 0)?;
        for _ in 0..50 {
            for env in (0..4)
                .filter(|&env| envs.steps() == 0 || envs.outcomes()[env].status != Status::Running)
            {
                assert!(starts.insert(envs.percept(env).observation[0].to_bits()));
            }
            envs.step(&[0.0; 4])?;
        }
        let mut setup = Setup::new(blueprint.spec(), "fused");
        setup.seed = seed;
        let sac = Registry::linked()?.get::<AlgorithmEntry>("sac-discrete")?.build(&json!({}))?;
        let drawn = sac.build(&setup)?.weights()?;
        for (name, tensor) in drawn.entries().filter(|(name, _)| name.ends_with("weight")) {
            assert!(weights.insert(tensor.as_bytes()[..8].to_vec()), "{name}");
        }
    }
    assert!(starts.len() > 32 && weights.len() == 18);
    Ok(())
}
