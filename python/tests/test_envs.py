import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

import rlgrid

# These two have no world until they are given the user's files.
SELF_CONTAINED = sorted(set(rlgrid.list_envs()) - {"grid", "topology", "voltvar"})
unbounded_observations_are_meant = pytest.mark.filterwarnings("ignore::UserWarning")


@unbounded_observations_are_meant
@pytest.mark.parametrize("name", SELF_CONTAINED)
def test_gymnasium_accepts_every_env(name):
    settings = {"env.actions": "direct"} if name.startswith("topology") else None
    check_env(gym.make(f"rlgrid/{name}-v0", settings=settings).unwrapped)


@unbounded_observations_are_meant
def test_gymnasium_accepts_a_plugin(vacuum):
    assert "vacuum" in rlgrid.list_envs([vacuum])
    env = rlgrid.Env("vacuum", plugins=[vacuum])
    check_env(env)
    assert "<svg" in env.picture()


def test_a_held_out_episode_is_the_one_that_the_command_line_plays(rlg):
    policy = rlgrid.train("grid-ieee13", "ppo", steps=1, out="run")
    env = rlgrid.Env("grid-ieee13", signals=["voltage_pu"])
    observation, _ = env.reset(options={"split": "test"})
    total, truncated = 0.0, False
    while not truncated:
        observation, reward, _, truncated, info = env.step(policy.predict(observation)[0])
        assert reward == pytest.approx(sum(info["terms"].values()))
        total += reward
    metrics = rlg("eval run --episodes 1")["results"][0]["metrics"]
    assert total == pytest.approx(metrics["return"]["mean"])
    assert info["metrics"]["throughput"] == pytest.approx(metrics["throughput"]["mean"])
    assert info["signals"]["voltage_pu"].shape == (32,)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("threads", [1, 2])
def test_a_vector_resets_as_gymnasiums_own_does(mode, threads):
    class Strided(gym.Wrapper):
        """Plays the test episodes that one of three native copies does."""

        def __init__(self, first):
            super().__init__(rlgrid.Env("cartpole", {"env.time_limit": 15}))
            self.episodes = iter(range(first, 1000, 3))

        def reset(self, **_):
            return self.env.reset(options={"split": "test", "episode": next(self.episodes)})

    theirs = gym.vector.SyncVectorEnv(
        [lambda i=i: Strided(i) for i in range(3)], autoreset_mode=mode
    )
    ours = rlgrid.VectorEnv(
        "cartpole", 3, {"env.time_limit": 15}, split="test", autoreset_mode=mode, threads=threads
    )
    np.testing.assert_array_equal(ours.reset()[0], theirs.reset()[0])
    endings = np.zeros(2, int)
    for actions in np.random.default_rng(0).integers(2, size=(100, 3)):
        *got, info = ours.step(actions)
        *expected, expected_info = theirs.step(actions)
        np.testing.assert_equal(got, expected)
        np.testing.assert_equal(
            list(info.get("final_obs", [])), list(expected_info.get("final_obs", []))
        )
        np.testing.assert_equal(info.get("metrics"), expected_info.get("metrics"))
        endings += got[2].sum(), got[3].sum()
    assert endings.all()


def test_gymnasiums_vector_wrappers_work():
    envs = gym.wrappers.vector.RecordEpisodeStatistics(
        gym.make_vec("rlgrid/probe-truncation-v0", 2)
    )
    envs = gym.wrappers.vector.DictInfoToList(envs)
    envs.reset(seed=0)
    info = [{}]
    while "episode" not in info[0]:
        *_, info = envs.step(envs.action_space.sample())
    assert info[0]["episode"]["r"] == info[0]["metrics"]["return"]


def test_a_vector_step_releases_the_gil():
    """Only if it does can this thread find the env in use, in the middle of another's step."""
    envs = rlgrid.VectorEnv("grid-ieee123", 256)
    envs.reset(seed=0)
    actions, seen = envs.action_space.sample(), threading.Event()

    def use(call):
        for _ in range(20_000):
            try:
                call()
            except RuntimeError:
                seen.set()
            if seen.is_set():
                return

    stepper = threading.Thread(target=use, args=[lambda: envs.step(actions)])
    stepper.start()
    while stepper.is_alive():
        use(envs.action_masks)
    assert seen.is_set()


def test_mistakes_raise_with_their_cause():
    with pytest.raises(ValueError, match="did you mean `cartpole`"):
        rlgrid.Env("cartpol")
    with pytest.raises(ValueError, match="env.time_limit"):
        rlgrid.Env("cartpole", {"env": {"time_limit": float("nan")}})
    env = rlgrid.Env("cartpole")
    with pytest.raises(ValueError, match="reset first"):
        env.step(0)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="from 0 to 1"):
        env.step(2)


def test_stable_baselines3_trains_on_ours():
    from stable_baselines3 import PPO

    model = PPO("MlpPolicy", rlgrid.Env("grid-ieee34"), n_steps=128, seed=0).learn(256)
    assert model.num_timesteps == 256
    model = PPO(
        "MlpPolicy", rlgrid.Env("probe-value"), n_steps=128, learning_rate=3e-3, seed=0
    ).learn(1024)
    assert (
        mean_reward(
            rlgrid.Env("probe-value"),
            lambda observation: model.predict(observation, deterministic=True),
        )
        == 1
    )


def test_maskable_ppo_trains_on_ours():
    from sb3_contrib import MaskablePPO

    class Strict(gym.Wrapper):
        def step(self, action):
            starts = np.cumsum(self.action_space.nvec) - self.action_space.nvec
            assert self.env.action_masks()[starts + action].all()
            return super().step(action)

    assert (
        MaskablePPO("MlpPolicy", Strict(rlgrid.Env("probe-mask")), n_steps=128)
        .learn(256)
        .num_timesteps
        == 256
    )
    assert (
        MaskablePPO("MlpPolicy", rlgrid.Env("topology-case5"), n_steps=64).learn(64).num_timesteps
        == 64
    )


def mean_reward(env, predict):
    return np.mean([env.step(predict(env.reset(seed=seed)[0])[0])[1] for seed in range(20)])
