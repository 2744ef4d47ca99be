"""Time a step of rlg's topology env beside Grid2Op's on lightsim2grid, on one thread.

    pip install grid2op lightsim2grid
    python benchmarks/peers/grid2op_step.py [FOLDER...]

Both sides play the same actions on a folder that Grid2Op ships, with its default reward and the
full observation, and must end on the same line loadings. One game does nothing; the other changes
the topology at every step, so that no warm start helps. Resets are not timed. The two sides take
turns, and both are measured in process CPU time.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import cargo
import grid2op
from grid2op.Chronics import GridStateFromFileWithForecasts
from grid2op.Opponent import get_kwargs_no_opponent
from lightsim2grid import LightSimBackend

STEPS = 200
RULES = {"NB_TIMESTEP_COOLDOWN_LINE": 0}
# For each folder, a line that the grid can spare.
SPARE_LINES = {"l2rpn_case14_sandbox": 13, "l2rpn_wcci_2020": 0, "l2rpn_wcci_2022_dev": 0}


def make(name: str) -> Any:
    feed = {"gridvalueClass": GridStateFromFileWithForecasts}  # No random maintenance.
    options = {"data_feeding_kwargs": feed, **get_kwargs_no_opponent()}
    env = grid2op.make(name, test=True, backend=LightSimBackend(), **options)
    parameters = env.parameters
    parameters.init_from_dict(RULES)
    env.change_parameters(parameters)
    return env


def time_grid2op(env: Any, line: int, statuses: list[int]) -> tuple[float, list[float]]:
    """Microseconds per step, and the last loadings. A status is 0 (leave), 1 or -1."""
    env.reset(options={"time serie id": 0})
    actions = [env.action_space({"set_line_status": [(line, s)]} if s else {}) for s in statuses]
    start = time.process_time()
    for action in actions:
        observation, *_ = env.step(action)
    return (time.process_time() - start) * 1e6 / len(actions), observation.rho.tolist()


def time_rlg(
    executable: str, env: Any, line: int, statuses: list[int]
) -> tuple[float, list[float]]:
    actions = [[0] * (env.dim_topo + env.n_line) for _ in statuses]
    for action, status in zip(actions, statuses, strict=True):
        action[env.dim_topo + line] = status % 3
    settings = {
        "data": env.get_path_env(),
        "chronic": env.chronics_handler.get_name(),
        "actions": "direct",
        "rules": RULES,
        "random_maintenance": False,
        "opponent": "off",
    }
    with tempfile.TemporaryDirectory() as scratch:
        game = Path(scratch) / "game.json"
        game.write_text(json.dumps({"settings": settings, "actions": actions, "repeats": 100}))
        printed = json.loads(subprocess.check_output([executable, game]))
    return printed["microseconds_per_step"], printed["last_rho"]


def main() -> None:
    parser = argparse.ArgumentParser(description="Time a topology step beside Grid2Op's.")
    parser.add_argument("folders", nargs="*", help=f"among {', '.join(SPARE_LINES)}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--executable", help="the `step` benchmark, if it is already built")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    executable = arguments.executable or cargo.build("rlgrid-topology", "bench", "step")
    for name in arguments.folders or SPARE_LINES:
        env, line = make(name), SPARE_LINES[name]
        for game, statuses in {"idle": [0] * STEPS, "switching": [-1, 1] * (STEPS // 2)}.items():
            rounds = []
            for _ in range(arguments.rounds):
                theirs, their_rho = time_grid2op(env, line, statuses)
                ours, our_rho = time_rlg(executable, env, line, statuses)
                gap = max(abs(a - b) for a, b in zip(their_rho, our_rho, strict=True))
                if gap > 1e-4 or not any(our_rho):
                    raise SystemExit(f"{name}, {game}: the games differ, or end in a blackout")
                rounds.append((theirs, ours, theirs / ours))
            theirs, ours, ratio = map(statistics.median, zip(*rounds, strict=True))
            low, high = min(r[2] for r in rounds), max(r[2] for r in rounds)
            print(
                f"{name}, {game}: Grid2Op {theirs:.0f} us, rlg {ours:.1f} us, "
                f"ratio {ratio:.0f} (from {low:.0f} to {high:.0f})"
            )


if __name__ == "__main__":
    main()
