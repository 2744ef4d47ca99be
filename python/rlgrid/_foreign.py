"""Any Gymnasium env, made fit for rlg's algorithms."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from rlgrid import _spaces

NAME = "gymnasium"
ONLY_ONE = (
    "more than one env is needed at once (for `algo.n_envs`, validation or threads), and a copy of "
    "a Gymnasium env may differ from it; give its id, or a function that makes a new one each time"
)

AnyEnv: TypeAlias = gym.Env[Any, Any]
Source: TypeAlias = AnyEnv | Callable[[], AnyEnv] | str | EnvSpec
Reply: TypeAlias = tuple[NDArray[np.float64], NDArray[np.bool_], float, bool, bool]


class Adapter:
    """One env, as flat arrays."""

    def __init__(self, env: AnyEnv, release: Callable[[AnyEnv], None]) -> None:
        self.env, self.release = env, lambda: release(env)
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
    """Gives a run its envs, and closes those that it made.

    It never copies one: `deepcopy` rebuilds an `EzPickle` env from its constructor, and leaves a
    wrapper's function pointing at the original. An env given as an object stays its owner's.
    """

    def __init__(self, source: Source) -> None:
        self.source, self.lock = source, threading.Lock()
        self.first = self._make()
        self.idle, self.busy = [self.first], list[AnyEnv]()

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

    def require_several(self) -> None:
        if self.first is self.source:
            raise ValueError(ONLY_ONE)

    def __call__(self) -> Adapter:
        with self.lock:
            env = self.idle.pop() if self.idle else self._make()
            if any(env.unwrapped is other.unwrapped for other in self.busy):
                raise ValueError(ONLY_ONE)
            self.busy.append(env)
        return Adapter(env, self._release)

    def close(self) -> None:
        envs, self.idle, self.busy = self.idle + self.busy, [], []
        for env in envs:
            if env is not self.source:
                env.close()

    def _make(self) -> AnyEnv:
        if isinstance(self.source, str | EnvSpec):
            return gym.make(self.source)
        return self.source if isinstance(self.source, gym.Env) else self.source()

    def _release(self, env: AnyEnv) -> None:
        """The next validation or evaluation takes it up again, and saves making another."""
        with self.lock:
            self.busy = [other for other in self.busy if other is not env]
            self.idle.append(env)


@contextmanager
def adapters_of(source: Source | None) -> Iterator[Adapters | None]:
    adapters = None if source is None else Adapters(source)
    try:
        yield adapters
    finally:
        if adapters is not None:
            adapters.close()


def is_id(name: str) -> bool:
    """Whether Gymnasium knows the name. None of rlg's own has a colon."""
    return name in gym.registry or ":" in name
