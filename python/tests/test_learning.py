import json
import runpy
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import rlgrid

QUICK = {
    "ppo": {"algo.n_steps": 64, "algo.batch_size": 32, "algo.learning_rate": 3e-3},
    "dqn": {"algo.learning_rate": 3e-3, "algo.train_freq": 1},
    "sac-discrete": {"algo.learning_rate": 3e-3, "algo.train_freq": 1, "algo.learning_starts": 100},
}


class Riddle(gym.Env):
    """Pays for the cue plus 10. Action 13 would pay most, but is masked."""

    observation_space = spaces.Dict({"cue": spaces.Discrete(3), "noise": spaces.Box(0, 1, (2, 2))})
    action_space = spaces.Discrete(4, start=10)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = {
            "cue": self.np_random.integers(3),
            "noise": self.np_random.random((2, 2), np.float32),
        }
        return self.seen, {}

    def step(self, action):
        assert action != 13
        return self.seen, float(action == 10 + self.seen["cue"]), True, False, {}

    def action_masks(self):
        return [True, True, True, False]


@pytest.mark.parametrize("algo", QUICK)
def test_each_algorithm_learns_a_python_env(algo):
    trained = rlgrid.train(Riddle(), algo, QUICK[algo], steps=1500, out="run")
    assert trained.evaluate(30)["return"] == 1
    policy, mask = rlgrid.load("run"), Riddle().action_masks()
    batch = {"cue": np.arange(3), "noise": np.full((3, 2, 2), 0.5)}
    assert policy.predict(batch, action_masks=[mask] * 3)[0].tolist() == [10, 11, 12]
    assert policy.predict({"cue": 2, "noise": batch["noise"][0]}, action_masks=mask)[0] == 12
    with pytest.raises(ValueError, match="Python env"):
        policy.evaluate()


def test_ppo_takes_gymnasiums_own_envs():
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.monitor import Monitor

    policy = rlgrid.train(
        lambda: gym.make("CartPole-v1"),
        "ppo",
        {"algo.n_envs": 2, "algo.n_steps": 512},
        steps=15_000,
    )
    assert evaluate_policy(policy, Monitor(gym.make("CartPole-v1")), 5)[0] > 100
    policy = rlgrid.train("Pendulum-v1", "ppo", {"algo.n_envs": 2, "algo.n_steps": 64}, steps=128)
    assert gym.make("Pendulum-v1").action_space.contains(policy.predict([1, 0, 0])[0])


def test_python_and_the_command_line_train_the_same_weights(rlg):
    rlgrid.train(
        "cartpole", "ppo", {"algo": {"gamma": np.float64(0.9)}}, steps=1000, seed=3, out="run"
    )
    expected = rlg("train --env cartpole --algo ppo --steps 1000 --seed 3 --set algo.gamma=0.9")
    assert (
        json.loads(Path("run/status.json").read_text())["weights_sha256"]
        == expected["weights_sha256"]
    )


def test_an_interrupted_run_saves_and_resumes():
    def interrupt(steps, _):
        if steps:
            raise KeyboardInterrupt

    settings = {"algo.learning_rate": 1e-3, "algo.clip_range": 0.2}
    with pytest.raises(KeyboardInterrupt):
        rlgrid.train("cartpole", "ppo", settings, steps="endless", out="run", callback=interrupt)
    stopped = json.loads(Path("run/status.json").read_text())
    assert stopped["state"] == "interrupted"
    assert rlgrid.train(resume="run", steps=stopped["steps"] + 1).evaluate(1)["length"] > 0


def test_an_envs_exception_comes_back_as_itself():
    class Broken(Riddle):
        def step(self, action):
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        rlgrid.train(Broken(), "ppo")


def test_the_optuna_example_runs(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", "--trials", "2", "--steps", "1000"])
    runpy.run_path(
        str(Path(__file__).parent.parent / "examples/optuna_search.py"), run_name="__main__"
    )
    assert "on test episodes: {'return'" in capsys.readouterr().out
