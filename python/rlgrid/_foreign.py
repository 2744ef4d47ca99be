"""Any Gymnasium env, made fit for rlg's algorithms."""

import copy
import json
from collections.abc import Callable
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from rlgrid import _spaces

NAME = "gymnasium"

AnyEnv: TypeAlias = gym.Env[Any, Any]
Source: TypeAlias = AnyEnv | Callable[[], AnyEnv]
Reply: TypeAlias = tuple[NDArray[np.float64], NDArray[np.bool_], float, bool, bool]


class Adapter:
    """One env, as flat arrays."""

    def __init__(self, env: AnyEnv) -> None:
        self.env = env
        masked = env.has_wrapper_attr("action_masks")
        self.masks = env.get_wrapper_attr("action_masks") if masked else lambda: ()

    def reset(self, seed: int) -> Reply:
        return self._reply(self.env.reset(seed=seed)[0], 0.0, False, False)

    def step(self, values: list[float]) -> Reply:
        action = _spaces.actions_from_native(self.env.action_space, values)
        return self._reply(*self.env.step(action)[:4])

    def _reply(self, observation: Any, reward: Any, terminated: Any, truncated: Any) -> Reply:
        flat = gym.spaces.flatten(self.env.observation_space, observation)
        mask = np.asarray(self.masks(), np.bool_).ravel()
        return np.asarray(flat, np.float64), mask, float(reward), bool(terminated), bool(truncated)


class Adapters:
    """Makes as many envs as a run needs: from a function, or as copies of one env."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.first = source if isinstance(source, gym.Env) else source()
        self.unused: AnyEnv | None = self.first

    def settings(self) -> dict[str, Any]:
        observations, actions = self.first.observation_space, self.first.action_space
        native_actions = _spaces.actions_to_native(actions)
        return {
            "env.spaces": json.dumps([_spaces.describe(observations), _spaces.describe(actions)]),
            "env.observations": gym.spaces.flatdim(observations),
            "env.actions": json.dumps(native_actions),
            "env.masked": self.first.has_wrapper_attr("action_masks")
            and "box" not in native_actions,
        }

    def __call__(self) -> Adapter:
        env, self.unused = self.unused, None
        if env is not None:
            return Adapter(env)
        if not isinstance(self.source, gym.Env):
            return Adapter(self.source())
        try:
            return Adapter(copy.deepcopy(self.source))
        except Exception as error:
            raise ValueError("this env cannot be copied; give a function that makes one") from error
