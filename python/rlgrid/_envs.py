"""rlg's envs under Gymnasium's interfaces."""

import json
import warnings
from collections.abc import Sequence
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from rlgrid import _native, _spaces
from rlgrid._setup import Settings, StrPath, make_setup

Info = dict[str, Any]
Observations = NDArray[np.float32]
Seeds = int | Sequence[int | None] | None


def list_envs(plugins: Sequence[StrPath] = ()) -> list[str]:
    """The names of the built-in envs, and of those in `plugins` and `RLG_PLUGIN_PATH`."""
    return make_setup(None, {}, plugins=plugins).envs()


class _Copies:
    """What `Env` and `VectorEnv` share: native tasks, and which episodes they play."""

    def __init__(self, tasks: _native.Tasks, split: str, signals: Sequence[str]) -> None:
        self.tasks, self.split, self.signals, self.started = tasks, split, signals, False
        self.spec = spec = json.loads(tasks.spec())
        self.observation_space = _spaces.from_native(spec["observations"])
        self.action_space = _spaces.from_native(spec["env"]["actions"])
        self.terms: list[str] = spec["terms"]
        self.metrics: list[str] = [metric["name"] for metric in spec["metrics"]]
        for warning in spec["env"]["warnings"]:
            warnings.warn(warning, stacklevel=3)

    def reset(
        self, seed: Seeds, fresh: np.random.Generator, options: Info, chosen: list[bool]
    ) -> Observations:
        """Copy `i` of `n` plays every `n`-th episode from the `i`-th on, as in rlg's training.

        A held-out episode has no randomness to seed, so there the seed is the episode's number.
        """
        count, split = len(chosen), options.get("split", self.split)
        if not self.started and not all(chosen):
            raise ValueError("reset every env once before giving a `reset_mask`")
        shared = seed if isinstance(seed, int) else None
        own = [None] * count if seed is None or isinstance(seed, int) else seed
        if len(own) != count:
            raise ValueError(f"a list of seeds needs one for each of {count} envs, not {len(own)}")
        first = options.get("episode", 0 if split == "train" else shared or 0)
        if shared is None and (not self.started or "split" in options or "episode" in options):
            shared = int(fresh.integers(2**63))
        for at in np.flatnonzero(chosen).tolist():
            root = shared if (mine := own[at]) is None else int(mine)
            if root is None:
                continue
            if mine is not None and split == "train":
                episode, stride = first, 1
            else:
                episode = first + at if mine is None or "episode" in options else root
                stride = count
            self.tasks.rewind(at, split, root % 2**64, episode % 2**64, stride)
        self.split, self.started = split, True
        return self.tasks.reset(chosen)

    def masks(self) -> NDArray[np.bool_]:
        masks = self.tasks.masks()
        if masks.size or isinstance(self.action_space, gym.spaces.Box):
            return masks
        return np.ones((len(masks), gym.spaces.flatdim(self.action_space)), np.bool_)

    def ending(self, metrics: list[float], scenario: str | None, cause: str | None) -> Info:
        names = {"scenario": scenario, "cause": cause}
        defined = zip(self.metrics, metrics, strict=True)
        return {
            "metrics": {name: value for name, value in defined if not np.isnan(value)},
            **{key: name for key, name in names.items() if name is not None},
        }


class Env(gym.Env[Observations, Any]):
    """One of rlg's envs, a plugin's included.

    `settings` takes the keys of `--set`, as in `{"env.actions": "coupled"}`. Each step's info holds
    the reward's `terms`, the `ticks` that the decision lasted, and the `signals` named here; an
    episode's last also holds its `metrics`.

    In the test or validation split, `reset(seed=k)` and `reset(options={"episode": k})` play
    episode `k` of `rlg eval`, and later resets go on from there.
    """

    def __init__(
        self,
        name: str,
        settings: Settings | None = None,
        *,
        obs: str | None = None,
        reward: str | None = None,
        preset: str | None = None,
        split: str = "train",
        signals: Sequence[str] = (),
        config: StrPath | None = None,
        plugins: Sequence[StrPath] = (),
        render_mode: None = None,
    ) -> None:
        named = {"env": name, "obs": obs, "reward": reward, "preset": preset}
        setup = make_setup(settings, named, config, plugins)
        self._copies = _Copies(_native.Tasks(setup, 1, "", signals, 1), split, signals)
        self.observation_space = self._copies.observation_space
        self.action_space = self._copies.action_space
        self.render_mode = render_mode

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observations, Info]:
        super().reset(seed=seed)
        return self._copies.reset(seed, self.np_random, options or {}, [True])[0], self._signals()

    def step(self, action: Any) -> tuple[Observations, SupportsFloat, bool, bool, Info]:
        stepped = self._copies.tasks.step(np.asarray(action, np.float64).ravel())
        observations, rewards, terminated, truncated, ticks, terms, ended = stepped
        named_terms = dict(zip(self._copies.terms, terms[0].tolist(), strict=True))
        info = {"terms": named_terms, "ticks": int(ticks[0]), **self._signals()}
        if ended:
            info.update(self._copies.ending(*ended[0][3:]))
        return observations[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), info

    def action_masks(self) -> NDArray[np.bool_]:
        """The actions allowed now, branches concatenated, as MaskablePPO takes them."""
        mask: NDArray[np.bool_] = self._copies.masks()[0]
        return mask

    def picture(self) -> str | None:
        """The present state as SVG, if the env draws one."""
        return self._copies.tasks.picture()

    def _signals(self) -> Info:
        values = {name: self._copies.tasks.signal(name)[0] for name in self._copies.signals}
        return {"signals": values} if values else {}


class VectorEnv(gym.vector.VectorEnv[Observations, Any, NDArray[Any]]):
    """Copies of one of rlg's envs, stepped in one native call that releases the GIL.

    The arguments are `Env`'s, and `threads` (0 for one per core). No observation is lost in any
    auto-reset mode: `NEXT_STEP` returns an episode's last and resets on the step after, while
    `SAME_STEP` resets at once, as rlg's own training does, and gives it as `info["final_obs"]`.
    With `DISABLED`, reset the envs that have ended by `options={"reset_mask": ended}`.
    """

    def __init__(
        self,
        name: str,
        num_envs: int = 1,
        settings: Settings | None = None,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int = 1,
        obs: str | None = None,
        reward: str | None = None,
        preset: str | None = None,
        split: str = "train",
        signals: Sequence[str] = (),
        config: StrPath | None = None,
        plugins: Sequence[StrPath] = (),
    ) -> None:
        mode = AutoresetMode(autoreset_mode)
        named = {"env": name, "obs": obs, "reward": reward, "preset": preset}
        setup = make_setup(settings, named, config, plugins)
        tasks = _native.Tasks(setup, num_envs, mode.value, signals, threads)
        self._copies = _Copies(tasks, split, signals)
        self.num_envs, self.metadata = num_envs, {"autoreset_mode": mode}
        self.single_observation_space = self._copies.observation_space
        self.single_action_space = self._copies.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._everyone = np.ones(num_envs, np.bool_)
        self._everyone.flags.writeable = False

    def reset(
        self, *, seed: Seeds = None, options: Info | None = None
    ) -> tuple[Observations, Info]:
        """Given a list of seeds, each env starts as an `Env` would with its own."""
        options = options or {}
        chosen = np.array(options.get("reset_mask", self._everyone))
        if chosen.dtype != np.bool_ or chosen.shape != (self.num_envs,):
            raise ValueError(f"`reset_mask` must be an array of {self.num_envs} booleans")
        if isinstance(seed, int | np.integer):
            seed = int(seed)
            super().reset(seed=seed)
        observations = self._copies.reset(seed, self.np_random, options, chosen.tolist())
        return observations, self._signals(chosen)

    def step(
        self, actions: Any
    ) -> tuple[Observations, NDArray[Any], NDArray[Any], NDArray[Any], Info]:
        stepped = self._copies.tasks.step(np.asarray(actions, np.float64).ravel())
        observations, rewards, terminated, truncated, ticks, terms, ended = stepped
        named_terms = _for(self._everyone, dict(zip(self._copies.terms, terms.T, strict=True)))
        info = _for(self._everyone, {"terms": named_terms, "ticks": ticks})
        info |= self._signals(self._everyone)
        for index, observation, signals, metrics, scenario, cause in ended:
            ending = self._copies.ending(metrics, scenario, cause)
            if self.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP:
                ending["terms"] = dict(zip(self._copies.terms, terms[index].tolist(), strict=True))
                ending["ticks"] = int(ticks[index])
                if signals:
                    ending["signals"] = dict(zip(self._copies.signals, signals, strict=True))
                ending = {"final_obs": observation, "final_info": ending}
            info = self._add_info(info, ending, index)
        return observations, rewards, terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """A row of allowed actions for each env, branches concatenated."""
        return self._copies.masks()

    def _signals(self, envs: NDArray[np.bool_]) -> Info:
        values = {name: self._copies.tasks.signal(name) for name in self._copies.signals}
        return _for(envs, {"signals": _for(envs, values)}) if values else {}


def _for(envs: NDArray[np.bool_], info: Info) -> Info:
    """Gymnasium's `_key` entries say which envs a value is for."""
    return info | {f"_{key}": envs for key in info}


for _name in _native.built_in_envs():
    gym.register(
        f"rlgrid/{_name}-v0",
        entry_point="rlgrid:Env",
        vector_entry_point="rlgrid:VectorEnv",
        kwargs={"name": _name},
    )
