"""Times rejax's PPO on gymnax's CartPole for training.py, which passes one JSON argument.

Imports and compilation are not timed, and it plays no evaluation episodes.
"""

import json
import sys
import time

import jax
from rejax import PPO


def main() -> None:
    job = json.loads(sys.argv[1])
    settings, steps = job["settings"], job["steps"]
    algorithm = PPO.create(
        env="CartPole-v1",
        agent_kwargs={"hidden_layer_sizes": tuple(settings["hidden"]), "activation": "tanh"},
        total_timesteps=steps,
        eval_freq=steps,
        skip_initial_evaluation=True,
        num_envs=settings["n_envs"],
        num_steps=settings["n_steps"],
        num_epochs=settings["n_epochs"],
        num_minibatches=settings["n_envs"] * settings["n_steps"] // settings["batch_size"],
        learning_rate=settings["learning_rate"],
        gamma=settings["gamma"],
        gae_lambda=settings["gae_lambda"],
        clip_eps=settings["clip_range"],
        ent_coef=settings["ent_coef"],
        max_grad_norm=0.5,
    ).replace(eval_callback=lambda *_: ())
    key = jax.random.PRNGKey(0)
    train = jax.jit(algorithm.train).lower(key).compile()
    start = time.process_time()
    state, _ = jax.block_until_ready(train(key))
    seconds = time.process_time() - start
    print(json.dumps({"steps": int(state.global_step), "cpu_seconds": seconds}))


if __name__ == "__main__":
    main()
