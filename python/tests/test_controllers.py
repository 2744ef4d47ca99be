"""A policy with wrappers, memory or a composite network acts alike in rlg, Python and ONNX."""

import json
import subprocess
import sys

import gymnasium as gym
import numpy as np
import onnx
import onnxruntime
import pytest
from stable_baselines3.common.evaluation import evaluate_policy

import rlgrid

QUICK = {"algo.n_envs": 2, "algo.hidden": [16], "algo.norm_obs": True, "validate_every": "never"}
PPO = {"algo.n_steps": 32, "algo.batch_size": 32, "algo.n_epochs": 2, "algo.learning_rate": 0.01}
SELECT, STACK = {"name": "select", "keep": [2, 0]}, {"name": "stack", "frames": 3}
DELAY, REPEAT = {"name": "delay", "steps": 2}, {"name": "repeat", "steps": 3}
SITES = {"env.per_site": True}
CASES = [
    ("cartpole", "ppo", [SELECT], {}),
    ("cartpole", "ppo", [SELECT, STACK], {}),
    ("cartpole", "ppo", [], {"algo.recurrent": 8}),
    ("pendulum", "ppo", [DELAY, STACK, REPEAT, STACK], {"algo.recurrent": 8}),
    ("pendulum", "ppo", [REPEAT, {"name": "repeat", "steps": 2}], {}),
    ("probe-set", "ppo", [], {"algo.module": "set"}),
    ("probe-set", "ppo", [REPEAT], {}),
    ("probe-set", "dqn", [], {"algo.module": "set", "algo.dueling": True}),
    ("grid-ieee34", "ppo", [], SITES | {"agents": "joint"}),
    ("grid-ieee34", "ppo", [STACK], SITES | {"agents": "shared"}),
]


def rollout():
    """Each of the env's ticks in test episode 0, as the action that rlg played on it."""
    command = [sys.executable, "-m", "rlgrid", "rollout", "--policy", "run", "--steps", "40"]
    lines = [json.loads(line) for line in subprocess.check_output(command).splitlines()]
    return [line["action"] for line in lines[1:] for _ in range(line.get("ticks", 1))]


@pytest.mark.parametrize(("env", "algo", "wrappers", "settings"), CASES, ids=str)
def test_it_takes_the_same_actions_everywhere(rlg, env, algo, wrappers, settings):
    own = PPO if algo == "ppo" else {}
    policy = rlgrid.train(
        env, algo, QUICK | own | settings | {"wrappers": wrappers}, steps=256, out="run"
    )
    path = rlg("export run")["onnx"]
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    shapes = {given.name: given.shape[1] for given in session.get_inputs()}

    bare = rlgrid.Env(env, {key: value for key, value in settings.items() if "algo" not in key})
    observation, _ = bare.reset(options={"split": "test", "episode": 0})
    state, memory = None, np.zeros((2, shapes.get("state", 0)), np.float32)
    played = rollout()
    assert len(played) >= 8
    for expected in played:
        mask = bare.action_masks()
        given = {"observation": [observation] * 2, "mask": [mask] * 2, "state": memory}
        action, *rest = session.run(None, {name: np.array(given[name]) for name in shapes})
        memory = rest[0] if rest else memory
        np.testing.assert_allclose(np.ravel(action[1]), np.ravel(expected), atol=1e-4)
        if not (wrappers and "agents" in settings):
            action, state = policy.predict(observation, state, action_masks=mask, wrapped=False)
            np.testing.assert_allclose(np.ravel(action), np.ravel(expected), atol=1e-4)
        observation, *_ = bare.step(expected)


def test_predict_tells_whether_the_env_has_wrapped_the_observation():
    wrappers = {"wrappers": [SELECT, STACK]}
    policy = rlgrid.train("cartpole", "ppo", QUICK | PPO | wrappers, steps=256)
    returns = [
        evaluate_policy(policy, env, 4, warn=False, return_episode_rewards=True)[0]
        for env in (
            rlgrid.Env("cartpole", split="test"),
            rlgrid.Env("cartpole", wrappers, split="test"),
        )
    ]
    assert returns[0] == returns[1]
    assert np.mean(returns[0]) == policy.evaluate(4)["return"]

    policy = rlgrid.train("cartpole", "ppo", QUICK | PPO | {"wrappers": [DELAY]}, steps=64)
    with pytest.raises(ValueError, match="wrapped=True"):
        policy.predict(np.zeros(4))


def test_a_gymnasium_env_is_wrapped_by_its_policy():
    policy = rlgrid.train("CartPole-v1", "ppo", QUICK | PPO | {"wrappers": [STACK]}, steps=64)
    observation, _ = gym.make("CartPole-v1").reset(seed=0)
    action, state = policy.predict(observation)
    assert action == policy.predict(np.tile(observation, 3), wrapped=True)[0]
    with pytest.raises(ValueError, match="as many envs"):
        policy.predict(np.array([observation] * 2), state)
