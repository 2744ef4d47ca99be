"""Our files, read by the tools that they are written for."""

import csv
import shutil
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnx
import onnxruntime
import pytest
from tensorboard.backend.event_processing import plugin_event_accumulator
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlgrid

DISCRETE = [
    ("cartpole", ""),
    ("grid-ieee13", "--set algo.norm_obs=true --set algo.n_envs=4"),
    ("probe-mask", "--set algo.multi_discrete=branch"),
    ("probe-mask", "--set algo.multi_discrete=flatten"),
]
CASES = [(algo, *case) for algo in ("ppo", "dqn", "sac-discrete") for case in DISCRETE]
CASES += [("dqn", "probe-mask", "--set algo.dueling=true")]
CASES += [(algo, "pendulum", "--set algo.hidden=[32]") for algo in ("ppo", "sac", "td3")]


@pytest.mark.parametrize(("algo", "env", "flags"), CASES)
def test_onnx_acts_as_we_do(rlg, algo, env, flags):
    rlg(f"train --env {env} --algo {algo} --steps 1500 --out run {flags}")
    path = rlg("export run")["onnx"]
    onnx.checker.check_model(path, full_check=True)

    envs, observations, masks = rlgrid.VectorEnv(env, 50), [], []
    observation, _ = envs.reset(seed=0)
    envs.action_space.seed(0)
    for _ in range(20):
        observations.append(observation)
        masks.append(envs.action_masks())
        observation, *_ = envs.step(envs.action_space.sample())
    inputs = {"observation": np.concatenate(observations), "mask": np.concatenate(masks)}
    assert len(inputs["observation"]) == 1000

    session = onnxruntime.InferenceSession(path)
    (got,) = session.run(
        ["action"], {given.name: inputs[given.name] for given in session.get_inputs()}
    )
    expected, _ = rlgrid.load("run").predict(inputs["observation"], action_masks=inputs["mask"])
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, atol=1e-5 if env == "pendulum" else 0, rtol=0)


@pytest.mark.parametrize(
    "space",
    [gym.spaces.Discrete(3, start=-1), gym.spaces.MultiDiscrete([3, 2], start=[10, -5])],
    ids=str,
)
def test_onnx_counts_actions_from_the_start_of_their_space(rlg, space):
    env = gym.wrappers.TransformAction(gym.make("CartPole-v1"), lambda _: 0, space)
    policy = rlgrid.train(env, "ppo", {"algo.n_steps": 64}, steps=64, out="run")
    observations = np.random.default_rng(0).normal(size=(100, 4)).astype(np.float32)
    session = onnxruntime.InferenceSession(rlg("export run")["onnx"])
    (got,) = session.run(["action"], {"observation": observations})
    assert all(space.contains(action) for action in got)
    np.testing.assert_array_equal(got, policy.predict(observations)[0])


def test_a_running_tensorboard_follows_a_run_across_a_resume(rlg):
    """As after a kill, the resume goes back to a checkpoint that the events had passed."""
    short = "--set algo.n_steps=64 --set algo.n_envs=1 --set algo.batch_size=64 --set log_every=64"
    rlg(f"train --env cartpole --algo ppo --steps 256 --out run {short}")
    loader = plugin_event_accumulator.EventAccumulator("run", size_guidance={"tensors": 0})

    def shown():
        return [event.step for event in loader.Reload().Tensors("time/fps")]

    shutil.copytree("run", "at the checkpoint", ignore=shutil.ignore_patterns("events*"))
    rlg("train --resume run --steps 768")
    assert shown() == list(range(64, 769, 64))
    written = {path: path.read_bytes() for path in Path("run").glob("events*")}

    shutil.rmtree("run/checkpoints")
    shutil.copytree("at the checkpoint", "run", dirs_exist_ok=True)
    resumed = time.time()
    rlg("train --resume run --steps 512")
    assert shown() == list(range(64, 513, 64))
    assert [event.wall_time > resumed for event in loader.Tensors("time/fps")][3:5] == [False, True]
    assert all(path.read_bytes() == contents for path, contents in written.items())


def test_tensorboard_reads_a_resumed_run(rlg):
    steady = "--set algo.learning_rate=1e-3 --set algo.clip_range=0.2 --validate-every 2000"
    rlg(f"train --env cartpole --algo ppo --steps 2500 --out run {steady}")
    rlg("train --resume run --steps 6000")
    events = EventAccumulator("run")
    events.Reload()
    with open("run/progress.csv") as log:
        rows = list(csv.DictReader(log))
    for tag in (
        "rollout/ep_rew_mean",
        "rollout/ep_len_mean",
        "time/fps",
        "train/approx_kl",
        "train/explained_variance",
        "reward/reward",
    ):
        scalars = events.Scalars(tag)
        assert [scalar.step for scalar in scalars] == [
            int(row["time/total_timesteps"]) for row in rows
        ]
        assert [scalar.value for scalar in scalars] == pytest.approx(
            [float(row[tag]) for row in rows]
        )
    assert [scalar.step for scalar in events.Scalars("eval/mean_reward")] == [2048, 4096, 6144]
