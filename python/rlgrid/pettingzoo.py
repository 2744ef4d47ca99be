"""The agents of one of rlg's envs under PettingZoo's interface. It needs `pettingzoo`."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
import pettingzoo  # type: ignore[import-untyped,unused-ignore]

from rlgrid._envs import Env, Info, Observations
from rlgrid._setup import Settings


class ParallelEnv(pettingzoo.ParallelEnv):  # type: ignore[misc,unused-ignore]
    """An env that declares agents, such as a grid with `env.per_site`.

    The arguments are `Env`'s. Each agent has its own observation and its own branches of the
    action, and all get the env's whole reward. If the env masks actions, an agent's info holds its
    `action_mask` in the form that its space's `sample` takes.
    """

    metadata: dict[str, Any] = {"name": "rlgrid", "render_modes": []}  # noqa: RUF012
    render_mode = None

    def __init__(self, name: str, settings: Settings | None = None, **arguments: Any) -> None:
        self._env = Env(name, {"agents": "joint", **(settings or {})}, **arguments)
        spec = self._env._copies.spec
        if "joint" not in spec:
            raise ValueError("agents act together only if `agents` is `joint` or `shared`")
        agents, self._is_masked = spec["joint"]["agents"], spec["env"]["masked"]
        self.possible_agents: list[str] = [agent["name"] for agent in agents]
        self.agents: list[str] = []
        self._branches = {agent["name"]: agent["branches"] for agent in agents}
        self._cuts = np.cumsum(spec["joint"]["widths"])[:-1]

        whole = self._env.observation_space
        assert isinstance(whole, gym.spaces.Box)
        lows, highs = self._split(whole.low), self._split(whole.high)
        self.observation_spaces = {name: gym.spaces.Box(lows[name], highs[name]) for name in lows}
        self.action_spaces = {
            name: _part(self._env.action_space, branches)
            for name, branches in self._branches.items()
        }

    def observation_space(self, agent: str) -> gym.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gym.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Info | None = None
    ) -> tuple[dict[str, Observations], dict[str, Info]]:
        observation, info = self._env.reset(seed=seed, options=options)
        self.agents = self.possible_agents.copy()
        return self._split(observation), self._infos(info)

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[
        dict[str, Observations], dict[str, float], dict[str, bool], dict[str, bool], dict[str, Info]
    ]:
        if set(actions) != set(self.possible_agents):
            raise ValueError(f"give one action for each of {self.possible_agents}")
        action = np.zeros(sum(map(len, self._branches.values())))
        for name, branches in self._branches.items():
            action[branches] = np.reshape(actions[name], len(branches))
        observation, reward, terminated, truncated, info = self._env.step(action)
        if terminated or truncated:
            self.agents = []
        return (
            self._split(observation),
            dict.fromkeys(self.possible_agents, float(reward)),
            dict.fromkeys(self.possible_agents, terminated),
            dict.fromkeys(self.possible_agents, truncated),
            self._infos(info),
        )

    def _split(self, values: Observations) -> dict[str, Observations]:
        return dict(zip(self.possible_agents, np.split(values, self._cuts), strict=True))

    def _infos(self, info: Info) -> dict[str, Info]:
        infos = {name: dict(info) for name in self.possible_agents}
        if self._is_masked:
            ends = np.cumsum(_sizes(self._env.action_space))[:-1]
            masks = np.split(self._env.action_masks().astype(np.int8), ends)
            for name, branches in self._branches.items():
                infos[name]["action_mask"] = tuple(masks[branch] for branch in branches)
        return infos


def _sizes(space: gym.Space[Any]) -> Any:
    return np.atleast_1d(getattr(space, "nvec", getattr(space, "n", ())))


def _part(space: gym.Space[Any], branches: list[int]) -> gym.Space[Any]:
    if isinstance(space, gym.spaces.Box):
        return gym.spaces.Box(space.low[branches], space.high[branches])
    return gym.spaces.MultiDiscrete(_sizes(space)[branches])
