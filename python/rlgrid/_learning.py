"""Training, and trained policies."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space, iterate
from numpy.typing import ArrayLike

from rlgrid import _foreign, _native, _spaces
from rlgrid._setup import Settings, StrPath, make_setup


class Policy:
    """A trained policy, with its normaliser. Get one from `train` or `load`."""

    path: Path
    """The file or run folder that it was read from."""
    config: dict[str, Any]
    """The resolved configuration of the run that made it."""

    def __init__(
        self,
        path: StrPath,
        env: _foreign.Source | None,
        backend: str | None,
        plugins: Sequence[StrPath],
    ) -> None:
        self.path, self._model = Path(path), _native.Model(path)
        self.config = json.loads(self._model.config())
        self._env, self._backend, self._plugins = env, backend, plugins
        self._setup = make_setup(None, {"backend": backend}, plugins=plugins)
        spec = json.loads(self._model.spec())
        # Noise stands for the sensors, so it is not the policy's to add.
        self._wrappers = [w for w in spec.get("wrappers", []) if w["transform"] != "unchanged"]
        self._wrapped_space = _spaces.from_native(spec["observations"])
        if self.config["env"]["name"] == _foreign.NAME:
            spaces = [_spaces.rebuild(space) for space in json.loads(self.config["env"]["spaces"])]
            self._raw_space, self._action_space = spaces
        else:
            shape = (self._wrappers[0]["inputs"],) if self._wrappers else self._wrapped_space.shape
            self._raw_space = gym.spaces.Box(-np.inf, np.inf, shape)
            self._action_space = _spaces.from_native(spec["env"]["actions"])
        self._stateless: dict[bool, _native.Actors] = {}

    def predict(
        self,
        observation: Any,
        state: _native.Actors | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
        action_masks: ArrayLike | None = None,
        *,
        wrapped: bool | None = None,
    ) -> tuple[Any, _native.Actors | None]:
        """The best action for an observation or a batch of them, and the policy's state.

        The signature is Stable-Baselines3's, so its `evaluate_policy` takes this too. A policy that
        remembers anything returns a state: give it back with the next observations, and say in
        `episode_start` which of them begin an episode. Other policies return None.

        The policy applies its own wrappers, unless the env has done so. It tells which by the
        observation's shape; where the shapes are the same, say it with `wrapped`.
        """
        if not deterministic:
            raise ValueError("a saved policy always takes its best action")
        wrapped = self._is_wrapped(observation) if wrapped is None else wrapped
        space = self._wrapped_space if wrapped else self._raw_space
        batch = _batch_shape(space, observation)
        if isinstance(space, gym.spaces.Box):
            flat = np.asarray(observation, np.float32)
        else:
            rows = iterate(batch_space(space, batch[0]), observation) if batch else [observation]
            flat = np.array([gym.spaces.flatten(space, row) for row in rows], np.float32)
        masks = np.asarray(() if action_masks is None else action_masks, np.bool_).ravel()

        own = [] if wrapped else self._wrappers
        if self.config["algo"].get("recurrent") or any(map(_remembers, own)):
            count = batch[0] if batch else 1
            starts = np.zeros(count) if episode_start is None else np.ravel(episode_start)
            state = state or self._model.actors(self._setup, count, wrapped)
            actions = state.act(flat.ravel(), masks, starts.astype(np.bool_).tolist())
        else:
            if wrapped not in self._stateless:
                self._stateless[wrapped] = self._model.actors(self._setup, 1, wrapped or not own)
            actions, state = self._stateless[wrapped].act(flat.ravel(), masks, None), None
        return _spaces.actions_from_native(self._action_space, actions, batch), state

    def _is_wrapped(self, observation: Any) -> bool:
        if not self._wrappers or self.config["env"]["name"] == _foreign.NAME:
            return False
        if self._raw_space.shape == self._wrapped_space.shape:
            raise ValueError(
                "this policy's observations have the same shape before and after its wrappers; "
                "give `wrapped=True` if the env has applied them, or else `wrapped=False`"
            )
        return bool(np.shape(observation)[-1:] == self._wrapped_space.shape)

    def evaluate(
        self,
        episodes: int | None = None,
        *,
        split: str = "test",
        settings: Settings | None = None,
        threads: int | None = None,
    ) -> dict[str, float]:
        """Each metric pooled over held-out episodes, as `rlg eval` plays them."""
        if self._env is None and self.config["env"]["name"] == _foreign.NAME:
            raise ValueError("this policy was trained on a Python env; give it to `load` as `env`")
        with _foreign.adapters_of(self._env) as adapters:
            named = {"backend": self._backend, **_choose(adapters)}
            setup = make_setup(settings, named, None, self._plugins, adapters)
            return dict(self._model.evaluate(setup, split, episodes, _threads(threads, adapters)))


def _remembers(wrapper: dict[str, Any]) -> bool:
    return bool((wrapper["transform"] or {}).get("window", {}).get("frames") != 1)


def _batch_shape(space: _spaces.Space, observation: Any) -> tuple[int, ...]:
    """`()` for one observation, and `(n,)` for a batch."""
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        key: Any = next(iter(space.keys())) if isinstance(space, gym.spaces.Dict) else 0
        return _batch_shape(space[key], observation[key])
    shape = np.shape(observation)
    if space.shape not in (shape, shape[1:]):
        raise ValueError(f"the policy takes observations of shape {space.shape}, not {shape}")
    return () if shape == space.shape else shape[:1]


def _choose(adapters: _foreign.Adapters | None) -> Settings:
    return {} if adapters is None else {"env": _foreign.NAME, **adapters.settings()}


def _threads(threads: int | None, adapters: _foreign.Adapters | None) -> int:
    """Python envs would only queue for the GIL, and may not expect other threads."""
    return (0 if adapters is None else 1) if threads is None else threads


def load(
    path: StrPath,
    *,
    env: _foreign.Source | None = None,
    backend: str | None = None,
    plugins: Sequence[StrPath] = (),
) -> Policy:
    """Opens a policy file, a checkpoint or a run's folder.

    `env` and `plugins` are needed only to `evaluate` one that was trained on them, and to apply a
    plugin's wrapper.
    """
    return Policy(path, env, backend, plugins)


def train(
    env: _foreign.Source | None = None,
    algo: str | None = None,
    settings: Settings | None = None,
    *,
    steps: int | str | None = None,
    seed: int | None = None,
    out: StrPath | None = None,
    resume: StrPath | None = None,
    obs: str | None = None,
    reward: str | None = None,
    preset: str | None = None,
    backend: str | None = None,
    config: StrPath | None = None,
    plugins: Sequence[StrPath] = (),
    threads: int | None = None,
    callback: Callable[[int, float | None], object] | None = None,
) -> Policy:
    """Trains one run, as `rlg train` does, and returns its policy.

    `env` is the name of one of rlg's envs, a Gymnasium id, a function that makes a Gymnasium env,
    or one such env, which is enough only for `algo.n_envs=1` without validation.
    `settings` takes the keys of `--set`, as in `{"algo.gamma": 0.9}`. About ten times a second,
    `callback` gets the step and the recent mean return. If it raises, or on Ctrl-C, the run saves
    first and can be continued with `resume`.
    """
    source = None if isinstance(env, str) and not _foreign.is_id(env) else env
    named: dict[str, Any] = {
        "env": env,
        "algo": algo,
        "obs": obs,
        "reward": reward,
        "preset": preset,
    }
    with _foreign.adapters_of(source) as adapters:
        named |= {"steps": steps, "seed": seed, "backend": backend, **_choose(adapters)}
        setup = make_setup(settings, named, config, plugins, adapters)
        trained = _native.train(setup, out, resume, _threads(threads, adapters), callback)
    return Policy(json.loads(trained)["policy"], source, None, plugins)
