"""Our files, read by the tools that they are written for."""

import csv

import numpy as np
import onnx
import onnxruntime
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlgrid

DISCRETE = [
    ("cartpole", ""),
    ("grid-ieee13", "--set algo.norm_obs=true --set algo.n_envs=4"),
    ("probe-mask", "--set algo.multi_discrete=branch"),
    ("probe-mask", "--set algo.multi_discrete=flatten"),
]
CASES = [(algo, *case) for algo in ("ppo", "dqn", "sac-discrete") for case in DISCRETE]
CASES += [("dqn", "probe-mask", "--set algo.dueling=true"), ("ppo", "pendulum", "")]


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
