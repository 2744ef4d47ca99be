"""Time a step of 64 grid envs from Python beside a step of one in Rust, on one thread.

    pip install ./python
    python benchmarks/peers/python_vector.py

Both sides take random actions in whole episodes, take turns, and are measured in process CPU time.
"""

import argparse
import statistics
import time

import cargo

import rlgrid

ENV, COPIES, STEPS = "grid-ieee34", 64, 1000


def time_python() -> float:
    """Microseconds per step of one env. Drawing the actions is left out."""
    envs = rlgrid.VectorEnv(ENV, COPIES)
    envs.reset(seed=0)
    actions = [envs.action_space.sample() for _ in range(STEPS)]
    start = time.process_time()
    for action in actions:
        envs.step(action)
    return (time.process_time() - start) * 1e6 / (STEPS * COPIES)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time a vector step from Python beside Rust's.")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--executable", help="the `env_step` benchmark, if it is already built")
    arguments = parser.parse_args()
    executable = arguments.executable or cargo.build("rlgrid", "bench", "env_step")
    rounds = [
        (time_python(), cargo.time_steps(executable, ENV, STEPS * COPIES))
        for _ in range(arguments.rounds)
    ]
    python, rust = map(statistics.median, zip(*rounds, strict=True))
    ratio = statistics.median(python / rust for python, rust in rounds)
    print(f"Python {python:.1f} us, Rust {rust:.1f} us, ratio {ratio:.2f}")


if __name__ == "__main__":
    main()
