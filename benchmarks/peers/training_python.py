"""Times Stable-Baselines3 or SBX for training.py, which passes one JSON argument.

Imports, construction and a first round of learning (which compiles SBX's functions) are not timed.
"""

import importlib
import json
import sys
import time
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3.common.vec_env import DummyVecEnv


class Idle(gymnasium.Env[Any, Any]):
    """An env of a given shape that does no work."""

    def __init__(self, observations: int, branches: list[int]) -> None:
        self.observation_space = gymnasium.spaces.Box(-10.0, 10.0, (observations,), np.float32)
        self.action_space = gymnasium.spaces.MultiDiscrete(branches)
        self.observation = np.linspace(-1.0, 1.0, observations, dtype=np.float32)

    def reset(self, **_: Any) -> tuple[Any, dict[str, Any]]:
        return self.observation, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self.observation, 0.0, False, False, {}


def main() -> None:
    job = json.loads(sys.argv[1])
    torch.set_num_threads(1)
    settings, env = job["settings"], job["env"]

    def make() -> gymnasium.Env[Any, Any]:
        return gymnasium.make(env) if isinstance(env, str) else Idle(**env)

    envs = DummyVecEnv([make] * settings.pop("n_envs"))
    network = {"net_arch": settings.pop("hidden")}
    algorithm = getattr(importlib.import_module(job["library"]), job["algo"].upper())
    model = algorithm("MlpPolicy", envs, policy_kwargs=network, seed=0, device="cpu", **settings)
    model.learn(256)
    start = time.process_time()
    model.learn(job["steps"])
    print(json.dumps({"steps": model.num_timesteps, "cpu_seconds": time.process_time() - start}))


if __name__ == "__main__":
    main()
