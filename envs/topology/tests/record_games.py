"""Play random games in Grid2Op, and record them for the test `games_recorded_in_grid2op`.

    pip install grid2op lightsim2grid
    python envs/topology/tests/record_games.py OUT [FOLDER...]

A folder is a path, or the name of one that Grid2Op ships; with none given, all of those play.
Opponents, random maintenance and limits by area are off.
"""

import argparse
import json
import random
import warnings
from pathlib import Path
from typing import Any

import grid2op
from grid2op.Action import PlayableAction
from grid2op.Backend import PandaPowerBackend
from grid2op.Chronics import GridStateFromFileWithForecasts
from grid2op.Exceptions import Grid2OpException
from grid2op.Opponent import get_kwargs_no_opponent
from grid2op.Rules import DefaultRules
from lightsim2grid import LightSimBackend

SHIPPED = Path(grid2op.__file__).parent / "data"
# One is a template, and the other needs a class that Grid2Op no longer has.
UNPLAYABLE = ["blank", "l2rpn_2019"]
FIELDS = """
    gen_p gen_q gen_v load_p load_q load_v p_or q_or v_or a_or p_ex q_ex v_ex a_ex rho line_status
    timestep_overflow topo_vect time_before_cooldown_line time_before_cooldown_sub
    time_next_maintenance duration_next_maintenance
""".split()  # noqa: SIM905
CLOCK = ["year", "month", "day", "hour_of_day", "minute_of_hour", "day_of_week"]
RULE_CHOICES: dict[str, list[Any]] = {
    "NO_OVERFLOW_DISCONNECTION": [False, False, False, True],
    "NB_TIMESTEP_OVERFLOW_ALLOWED": [0, 1, 2, 3, 3],
    "HARD_OVERFLOW_THRESHOLD": [1.3, 2.0, 200.0],
    "NB_TIMESTEP_RECONNECTION": [1, 4, 10],
    "NB_TIMESTEP_COOLDOWN_LINE": [0, 3, 5],
    "NB_TIMESTEP_COOLDOWN_SUB": [0, 3],
    "MAX_LINE_STATUS_CHANGED": [1, 1, 2],
    "MAX_SUB_CHANGED": [1, 1, 2],
}
# The choices of a direct action, as Grid2Op spells them.
BUSBARS, STATUSES = [0, 1, 2, -1], [0, 1, -1]


def make(folder: Path, backend: Any) -> Any:
    options = get_kwargs_no_opponent()
    config = (folder / "config.py").read_text()
    if "RulesByArea" in config:
        options["gamerules_class"] = DefaultRules
    if "WithMaintenance" in config:
        options["data_feeding_kwargs"] = {"gridvalueClass": GridStateFromFileWithForecasts}
    return grid2op.make(
        str(folder), test=True, backend=backend, action_class=PlayableAction, **options
    )


def add_order(action: list[int], obs: Any, rng: random.Random) -> None:
    """Most orders leave the grid whole, so that games last; the rest try the odd corners."""
    opened = [line for line in range(obs.n_line) if not obs.line_status[line]]
    line = rng.choice(opened) if opened and rng.random() < 0.75 else rng.randrange(obs.n_line)
    ends = [obs.line_or_pos_topo_vect[line], obs.line_ex_pos_topo_vect[line]]
    substation = rng.choice([obs.line_or_to_subid[line], obs.line_ex_to_subid[line]])
    split = [int(obs.sub_info.cumsum().searchsorted(at, "right")) for at in range(obs.dim_topo)]
    moved = [split[at] for at in range(obs.dim_topo) if obs.topo_vect[at] == 2]
    kind = rng.choices(
        ["status", "end", "both", "split", "some", "merge", "any"], [6, 4, 2, 3, 2, 6, 0.5]
    )[0]
    if kind == "merge" and moved:
        substation = rng.choice(moved)
    positions = [at for at in range(obs.dim_topo) if split[at] == substation]
    if kind in ("status", "both"):
        action[obs.dim_topo + line] = rng.choice([1, 1, 2])
    if kind in ("end", "both"):
        for at in rng.sample(ends, rng.choice([1, 1, 2])):
            action[at] = rng.choice([1, 1, 1, 2, 3])
    if kind == "any":
        action[rng.randrange(obs.dim_topo)] = rng.randrange(4)
    choices = {"split": [1, 1, 2], "some": [0, 0, 0, 1, 2], "merge": [1]}.get(kind)
    if choices and (kind == "merge" or len(positions) > 3):
        for at in positions:
            action[at] = rng.choice(choices)


def to_grid2op(env: Any, action: list[int]) -> Any:
    played = env.action_space()
    busbars, lines = action[: env.dim_topo], action[env.dim_topo :]
    played.set_bus = [(at, BUSBARS[choice]) for at, choice in enumerate(busbars) if choice]
    played.line_set_status = [(at, STATUSES[choice]) for at, choice in enumerate(lines) if choice]
    return played


def snapshot(obs: Any) -> dict[str, Any]:
    vectors = {field: getattr(obs, field).tolist() for field in FIELDS}
    return vectors | {field: [int(getattr(obs, field))] for field in CLOCK}


def play(env: Any, own_rules: bool, steps: int, rng: random.Random) -> dict[str, Any]:
    rules = {} if own_rules else {key: rng.choice(values) for key, values in RULE_CHOICES.items()}
    parameters = env.parameters
    parameters.init_from_dict(rules)
    env.change_parameters(parameters)
    chronic = Path(rng.choice(env.chronics_handler.subpaths)).name
    obs = env.reset(options={"time serie id": chronic})
    game = {"chronic": chronic, "parameters": rules, "initial": snapshot(obs)}
    actions: list[list[int]] = []
    results, done = [], False
    busy = rng.choice([0.1, 0.4, 0.9])
    while not done and len(actions) < steps:
        action = [0] * (env.dim_topo + env.n_line)
        for _ in range(rng.choice([1, 1, 1, 2, 3]) if rng.random() < busy else 0):
            add_order(action, obs, rng)
        obs, reward, done, info = env.step(to_grid2op(env, action))
        flags = {"illegal": bool(info["is_illegal"]), "ambiguous": bool(info["is_ambiguous"])}
        causes = "; ".join(map(str, info["exception"]))
        actions.append(action)
        results.append(
            snapshot(obs) | flags | {"done": bool(done), "reward": float(reward), "why": causes}
        )
    return game | {"actions": actions, "steps": results}


def main() -> None:
    parser = argparse.ArgumentParser(description="Record random games in Grid2Op.")
    parser.add_argument("out", type=Path)
    parser.add_argument("folders", nargs="*")
    parser.add_argument("--steps", type=int, default=60, help="per folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pandapower", action="store_true", help="never use lightsim2grid")
    arguments = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    shipped = sorted(grid.parent for grid in SHIPPED.rglob("grid.json"))
    named = [Path(f).resolve() if Path(f).exists() else SHIPPED / f for f in arguments.folders]
    arguments.out.mkdir(parents=True, exist_ok=True)
    for folder in named or [folder for folder in shipped if folder.name not in UNPLAYABLE]:
        rng = random.Random(f"{arguments.seed} {folder.name}")
        env = make(folder, PandaPowerBackend())
        # lightsim2grid is faster, but disagrees with pandapower where `i0_percent` is negative.
        if not arguments.pandapower and (env.backend._grid.trafo.i0_percent >= 0).all():
            env = make(folder, LightSimBackend())
        games, left = 0, arguments.steps
        while left > 0:
            try:
                game = {"env": str(folder)} | play(env, games == 0, min(left, 150), rng)
            except Grid2OpException:
                # Harsh random rules can black a grid out at its reset.
                if games == 0:
                    raise
                continue
            path = arguments.out / f"{folder.name}-{arguments.seed}-{games}.json"
            path.write_text(json.dumps(game))
            games, left = games + 1, left - len(game["steps"])
        print(f"{folder.name}: {games} games", flush=True)


if __name__ == "__main__":
    main()
