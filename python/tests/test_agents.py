"""Agents under PettingZoo's interface."""

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

import rlgrid
from rlgrid.pettingzoo import ParallelEnv

SITES = {"env.per_site": True}


@pytest.mark.parametrize("more", [{}, {"env.actions": "coupled", "wrappers.stack.frames": 2}])
def test_pettingzoos_own_tests_pass(more):
    parallel_api_test(ParallelEnv("grid-ieee34", SITES | more), num_cycles=400)
    parallel_seed_test(lambda: ParallelEnv("grid-ieee34", SITES | more), num_cycles=20)


def test_the_agents_play_the_episode_of_the_whole_env():
    team, whole = ParallelEnv("grid-ieee34", SITES), rlgrid.Env("grid-ieee34", SITES)
    start = {"split": "validation", "episode": 3}
    team.reset(options=start), whole.reset(options=start)
    while team.agents:
        actions = {name: team.action_space(name).sample() for name in team.agents}
        observations, rewards, _, _, infos = team.step(actions)
        _, reward, terminated, truncated, info = whole.step(np.concatenate([*actions.values()]))
        assert set(rewards.values()) == {reward}
        assert all(team.observation_space(name).contains(own) for name, own in observations.items())
    assert terminated or truncated
    assert all(own["metrics"] == info["metrics"] for own in infos.values())


def test_an_env_without_agents_is_refused():
    with pytest.raises(ValueError, match="declares no agents"):
        ParallelEnv("cartpole")
