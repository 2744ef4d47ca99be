"""Tunes PPO with Optuna on validation episodes, and tests only the winner.

python optuna_search.py --env grid-ieee34 --trials 20
"""

import argparse
import tempfile
from pathlib import Path

import optuna

import rlgrid


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="cartpole")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--steps", type=int, help="by default, the env's preset")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as runs:

        def objective(trial: optuna.Trial) -> float:
            settings = {
                "algo.learning_rate": trial.suggest_float("learning_rate", 1e-4, 3e-3, log=True),
                "algo.gae_lambda": trial.suggest_float("gae_lambda", 0.7, 0.98),
                "algo.ent_coef": trial.suggest_float("ent_coef", 1e-4, 3e-2, log=True),
            }
            out = Path(runs, str(trial.number))
            policy = rlgrid.train(
                arguments.env, "ppo", settings, steps=arguments.steps, out=out, threads=1
            )
            return float(policy.evaluate(split="validation", threads=1)["return"])

        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(seed=0)
        )
        # Training releases the GIL, so Optuna's threads run trials side by side.
        study.optimize(objective, n_trials=arguments.trials, n_jobs=-1)
        print("best settings:", study.best_params)
        print("on test episodes:", rlgrid.load(Path(runs, str(study.best_trial.number))).evaluate())


if __name__ == "__main__":
    main()
