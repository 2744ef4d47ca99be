"""Gymnasium's contracts, in both directions."""

import copy
import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import rlgrid

SHORT = {"algo.n_steps": 32, "algo.batch_size": 32, "algo.n_epochs": 1}
TWO = {**SHORT, "algo.n_envs": 2}
VALIDATING = {**SHORT, "validate_every": 32, "validation_episodes": 2}


def weights(env, settings, out):
    rlgrid.train(env, "ppo", settings, steps=128, out=out)
    return json.loads(Path(out, "status.json").read_text())["weights_sha256"]


def on_the_moon():
    env = gym.make("InvertedPendulum-v5")
    env.unwrapped.model.opt.gravity[2] = -1.62
    return env


def test_an_ezpickle_env_is_trained_as_it_was_given_or_not_at_all():
    assert copy.deepcopy(on_the_moon()).unwrapped.model.opt.gravity[2] == -9.81
    moon = weights(on_the_moon, SHORT, "function")
    assert weights(on_the_moon(), SHORT, "object") == moon
    assert weights("InvertedPendulum-v5", SHORT, "earth") != moon
    assert weights(on_the_moon, TWO, "two") != weights("InvertedPendulum-v5", TWO, "two on earth")
    env = on_the_moon()
    for source, settings in [(env, TWO), (env, VALIDATING), (lambda: env, TWO)]:
        with pytest.raises(ValueError, match="a function that makes a new one"):
            weights(source, settings, "refused")
        assert not Path("refused").exists()


def test_an_id_or_a_spec_is_what_gymnasium_makes_of_it():
    made = weights(lambda: gym.make("CartPole-v1"), TWO, "made")
    assert (
        weights("CartPole-v1", TWO, "id") == weights(gym.spec("CartPole-v1"), TWO, "spec") == made
    )
    assert rlgrid.load("id", env="CartPole-v1").evaluate(2)["length"] > 5


class Counted(gym.Wrapper):
    def __init__(self, made, steps=10**9):
        super().__init__(gym.make("CartPole-v1"))
        self.closed, self.steps = 0, steps
        made.append(self)

    def step(self, action):
        assert not self.closed
        self.steps -= 1
        if self.steps < 0:
            raise KeyError("broken")
        return super().step(action)

    def close(self):
        self.closed += 1


def test_every_env_that_rlg_made_is_closed_once():
    made = []
    policy = rlgrid.train(lambda: Counted(made), "ppo", TWO | VALIDATING, steps=256)
    assert [env.closed for env in made] == [1] * 3
    policy.evaluate(3)
    with pytest.raises(KeyError):
        rlgrid.train(lambda: Counted(made, steps=5), "ppo", TWO)
    with pytest.raises(ValueError, match="gama"):
        rlgrid.train(lambda: Counted(made), "ppo", {"algo.gama": 0.9})
    assert [env.closed for env in made] == [1] * 7

    given = Counted(made)
    rlgrid.train(given, "ppo", SHORT, steps=32).evaluate(3)
    assert given.closed == 0


@pytest.mark.parametrize("split", ["test", "validation"])
def test_a_seed_chooses_the_held_out_episode(split):
    env = rlgrid.Env("cartpole", split=split)
    in_turn = [env.reset()[0] for _ in range(6)]
    assert len({start.tobytes() for start in in_turn}) == 6
    for seed in (4, 0, 2):
        np.testing.assert_array_equal(env.reset(seed=seed)[0], in_turn[seed])
    np.testing.assert_array_equal(env.reset()[0], in_turn[3])
    np.testing.assert_array_equal(env.reset(seed=4, options={"episode": 1})[0], in_turn[1])
    vector = rlgrid.VectorEnv("cartpole", 3, split=split)
    np.testing.assert_array_equal(vector.reset(seed=2)[0], in_turn[2:5])
    np.testing.assert_array_equal(vector.reset(seed=[5, 0, 5])[0], [in_turn[i] for i in (5, 0, 5)])


def pair(mode):
    """Three native copies, and Gymnasium's own vector of three single envs."""
    given = {"settings": {"env.time_limit": 15}, "signals": ["observation"]}
    theirs = gym.vector.SyncVectorEnv(
        [lambda: rlgrid.Env("cartpole", **given)] * 3, autoreset_mode=mode
    )
    return rlgrid.VectorEnv("cartpole", 3, autoreset_mode=mode, **given), theirs


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_a_list_of_seeds_and_a_reset_mask_act_as_in_gymnasiums_own_vector(mode):
    ours, theirs = pair(mode)
    np.testing.assert_equal(ours.reset(seed=[7, 3, 7]), theirs.reset(seed=[7, 3, 7]))
    random = np.random.default_rng(0)
    for step in range(60):
        actions = random.integers(2, size=3)
        got = ours.step(actions)[:4]
        np.testing.assert_equal(got, theirs.step(actions)[:4])
        mask = got[2] | got[3] | (random.random(3) < 0.05)
        if mask.any():
            seed = [step, None, None]
            start, info = ours.reset(seed=seed, options={"reset_mask": mask})
            expected, expected_info = theirs.reset(seed=seed, options={"reset_mask": mask})
            np.testing.assert_equal(
                (start, info["_signals"]), (expected, expected_info["_signals"])
            )


def test_a_reset_that_makes_no_sense_is_refused():
    envs, one = pair(AutoresetMode.DISABLED)[0], np.array([True, False, False])
    with pytest.raises(ValueError, match="reset every env once"):
        envs.reset(options={"reset_mask": one})
    with pytest.raises(ValueError, match="3 booleans"):
        envs.reset(options={"reset_mask": np.array([0, 1, 2])})
    with pytest.raises(ValueError, match="each of 3 envs"):
        envs.reset(seed=[1, 2])
    envs.reset(seed=0)
    with pytest.raises(ValueError, match="reset first"):
        for _ in range(16):
            envs.step([0, 1, 0])


def test_final_info_is_the_whole_info_of_the_last_step():
    ours, theirs = pair(AutoresetMode.SAME_STEP)
    for envs in (ours, theirs):
        envs.reset(seed=[1, 2, 3])
    endings = 0
    for actions in np.random.default_rng(0).integers(2, size=(60, 3)):
        info, expected = ours.step(actions)[4], theirs.step(actions)[4]
        np.testing.assert_equal(info.get("final_info"), expected.get("final_info"))
        endings += {"terms", "ticks", "signals", "metrics"} <= set(info.get("final_info", ()))
    assert endings >= 4


@pytest.mark.filterwarnings("ignore:validation plays")
def test_a_test_on_the_data_of_training_must_be_allowed(vacuum):
    samples = Path(__file__).parents[2] / "plugins/vacuum/samples"
    own = {"map_files": [samples / "two-rooms.txt"], "charger_count": 2, "robot_count": 1}
    env = rlgrid.Env("vacuum", {"env": own}, plugins=[vacuum])
    allowed = rlgrid.Env("vacuum", {"env": own, "in_sample": True}, plugins=[vacuum])
    with pytest.raises(ValueError, match="as training does"):
        env.reset(options={"split": "test"})
    env.reset()
    allowed.reset(options={"split": "test"})
