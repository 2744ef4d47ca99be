"""Play random games in Grid2Op, and record them for the test `games_recorded_in_grid2op`.

    pip install grid2op lightsim2grid
    python envs/topology/tests/record_games.py OUT [FOLDER...]

A folder is a path, or the name of one that Grid2Op ships. With none given, all of those play, and
so do those of `edited_folders`. Maintenance is not drawn. Opponents attack far more often than they
usually do, and their attacks are recorded as a script.
"""

import argparse
import json
import random
import warnings
from pathlib import Path
from typing import Any

import edited_folders
import grid2op
import numpy as np
from grid2op import Reward
from grid2op.Action import PlayableAction
from grid2op.Backend import PandaPowerBackend
from grid2op.Chronics import GridStateFromFileWithForecasts
from grid2op.Exceptions import Grid2OpException
from grid2op.Reward._alarmScore import _AlarmScore
from grid2op.Reward._alertTrustScore import _AlertTrustScore
from grid2op.Reward._newRenewableSourcesUsageScore import _NewRenewableSourcesUsageScore
from lightsim2grid import LightSimBackend

SHIPPED = Path(grid2op.__file__).parent / "data"
# One is a template, and the other needs a class that Grid2Op no longer has.
UNPLAYABLE = ["blank", "l2rpn_2019"]
RULE_CHOICES: dict[str, list[Any]] = {
    "NO_OVERFLOW_DISCONNECTION": [False, False, False, True],
    "NB_TIMESTEP_OVERFLOW_ALLOWED": [0, 1, 2, 3, 3],
    "SOFT_OVERFLOW_THRESHOLD": [1.0, 1.0, 0.9, 1.1],
    "HARD_OVERFLOW_THRESHOLD": [1.3, 2.0, 200.0],
    "NB_TIMESTEP_RECONNECTION": [1, 4, 10],
    "NB_TIMESTEP_COOLDOWN_LINE": [0, 3, 5],
    "NB_TIMESTEP_COOLDOWN_SUB": [0, 3],
    "MAX_LINE_STATUS_CHANGED": [1, 1, 2],
    "MAX_SUB_CHANGED": [1, 1, 2],
}
Json = dict[str, Any]


def make(folder: Path, pandapower: bool) -> Any:
    config = (folder / "config.py").read_text()
    options: Json = {"action_class": PlayableAction}
    if "WithMaintenance" in config:
        options["data_feeding_kwargs"] = {"gridvalueClass": GridStateFromFileWithForecasts}
    if "RandomLineOpponent" in config or "WeightedRandomOpponent" in config:
        options |= {"opponent_attack_duration": 4, "opponent_attack_cooldown": 9}
    if "AlarmReward" in config:
        options["other_rewards"] = {"alarm_score": _AlarmScore}
    if "AlertReward" in config:
        options["reward_class"] = Reward.AlertReward
        options["other_rewards"] = {
            "alert_score": _AlertTrustScore,
            "renewable_score": _NewRenewableSourcesUsageScore,
        }
    backend = PandaPowerBackend() if pandapower else LightSimBackend()
    env = grid2op.make(str(folder), test=True, backend=backend, **options)
    opponent = env._opponent
    for front in getattr(opponent, "list_opponents", [opponent]):
        front._attack_period = 6
        front._attack_hazard_rate, front._recovery_rate = 0.06, 0.4
        front._recovery_minimum_duration = 2
    return env


def add_switching(action: Any, obs: Any, rng: random.Random) -> None:
    """Most orders leave the grid whole, so that games last; the rest try the odd corners."""
    opened = [line for line in range(obs.n_line) if not obs.line_status[line]]
    line = rng.choice(opened) if opened and rng.random() < 0.75 else rng.randrange(obs.n_line)
    ends = [int(obs.line_or_pos_topo_vect[line]), int(obs.line_ex_pos_topo_vect[line])]
    substation = rng.choice([obs.line_or_to_subid[line], obs.line_ex_to_subid[line]])
    places = np.repeat(range(obs.n_sub), obs.sub_info)
    moved = [places[at] for at in range(obs.dim_topo) if obs.topo_vect[at] == 2]
    kinds = {"status": 6, "end": 4, "both": 2, "split": 3, "some": 2, "merge": 6, "any": 0.5}
    kinds |= {"toggle": 3, "swap": 3}
    kind = rng.choices(list(kinds), list(kinds.values()))[0]
    if kind == "merge" and moved:
        substation = rng.choice(moved)
    positions = [at for at in range(obs.dim_topo) if places[at] == substation]
    if kind in ("status", "both"):
        action.line_set_status = [(line, rng.choice([1, 1, -1]))]
    if kind in ("end", "both"):
        chosen = rng.sample(ends, rng.choice([1, 1, 2]))
        action.set_bus = [(at, rng.choice([1, 1, 1, 2, -1])) for at in chosen]
    if kind == "any":
        action.set_bus = [(rng.randrange(obs.dim_topo), rng.choice([1, 2, -1]))]
    if kind == "toggle":
        action.line_change_status = [line]
    if kind == "swap":
        action.change_bus = [rng.choice(ends)]
    choices = {"split": [1, 1, 2], "some": [0, 0, 0, 1, 2], "merge": [1]}.get(kind)
    if choices and (kind == "merge" or len(positions) > 3):
        action.set_bus = [(at, rng.choice(choices)) for at in positions]


def add_power(action: Any, obs: Any, rng: random.Random) -> None:
    """One kind at a time, as Grid2Op plays half of an action whose redispatch it refuses."""
    unit = rng.randrange(obs.n_gen)
    if obs.n_storage and rng.random() < 0.4:
        unit = rng.randrange(obs.n_storage)
        if rng.random() < 0.15:
            action.storage_set_bus = [(unit, rng.choice([1, -1]))]
        else:
            action.storage_p = [(unit, rng.uniform(-0.5, 0.5) * obs.storage_max_p_prod[unit])]
    elif obs.gen_renewable[unit] == (rng.random() < 0.95):
        share = obs.gen_p[unit] / obs.gen_pmax[unit]
        action.curtail = [(unit, rng.choice([1.0, max(0.0, share - rng.uniform(0, 0.1))]))]
    else:
        action.redispatch = [(unit, rng.uniform(-0.6, 1.1) * max(obs.gen_max_ramp_up[unit], 0.1))]


def snapshot(obs: Any) -> Json:
    fields = {name: np.atleast_1d(getattr(obs, name)) for name in obs.attr_list_vect}
    hidden = ("_detached",)
    return {n: v.tolist() for n, v in fields.items() if v.size and not n.endswith(hidden)}


def play(env: Any, number: int, steps: int, rng: random.Random) -> Json:
    """Grid2Op finds a dispatch only roughly, so no line may trip in a game that moves power."""
    moves_power = number % 3 == 1 and env.redispatching_unit_commitment_availble
    rules = {key: rng.choice(values) for key, values in RULE_CHOICES.items()} if number else {}
    if moves_power:
        rules["NO_OVERFLOW_DISCONNECTION"] = True
    parameters = env.parameters
    parameters.init_from_dict(rules)
    env.change_parameters(parameters)
    env.change_forecast_parameters(parameters)
    chronic = Path(rng.choice(env.chronics_handler.subpaths)).name
    obs = env.reset(seed=rng.randrange(1 << 30), options={"time serie id": chronic})
    game = {"chronic": chronic, "parameters": rules, "moves_power": bool(moves_power)}
    game |= {"initial": snapshot(obs), "vector_length": len(obs.to_vect())}
    played: list[Json] = []
    attacks: list[Json] = []
    busy, done = rng.choice([0.1, 0.4, 0.9]), False
    while not done and len(played) < (min(steps, 12) if moves_power else steps):
        action = env.action_space()
        if moves_power and rng.random() < 0.7:
            add_power(action, obs, rng)
        elif not moves_power and rng.random() < busy:
            for _ in range(rng.choice([1, 1, 1, 2, 3])):
                add_switching(action, obs, rng)
        if obs.dim_alarms and rng.random() < 0.2:
            action.raise_alarm = rng.sample(range(obs.dim_alarms), rng.choice([1, 1, 2]))
        if obs.dim_alerts:
            action.raise_alert = [at for at in range(obs.dim_alerts) if rng.random() < 0.4]
        step: Json = {"action": action.as_serializable_dict()}
        expected, _, fatal, forecast = obs.simulate(action.copy())
        if not (fatal or forecast["exception"]) and max(obs.rho.max(), expected.rho.max()) < 0.9:
            step["simulated_peak"] = float(expected.rho.max())
        obs, reward, done, info = env.step(action)
        ends = obs.topo_vect[obs.line_or_pos_topo_vect], obs.topo_vect[obs.line_ex_pos_topo_vect]
        if ((ends[0] < 0) != (ends[1] < 0)).any():
            # A line that was out of service now hangs from one end, which rlg shows as open.
            break
        held = [] if info["opponent_attack_line"] is None else info["opponent_attack_line"]
        for line in np.flatnonzero(held):
            duration = int(info["opponent_attack_duration"])
            attacks.append({"step": len(played) + 1, "line": int(line), "duration": duration})
        refused = info["is_illegal"] or (info["failed_redispatching"] and not done)
        step |= {"illegal": bool(refused), "ambiguous": bool(info["is_ambiguous"])}
        step |= {"done": bool(done), "reward": float(reward), "observation": snapshot(obs)}
        step["why"] = "; ".join(map(str, info["exception"]))[:300]
        played.append(step)
    scores = {name: 100 * float(x) for name, x in info["rewards"].items() if "score" in name}
    return game | {"steps": played, "attacks": attacks, "scores": scores if done else {}}


def main() -> None:
    parser = argparse.ArgumentParser(description="Record random games in Grid2Op.")
    parser.add_argument("out", type=Path)
    parser.add_argument("folders", nargs="*")
    parser.add_argument("--steps", type=int, default=100, help="per folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pandapower", action="store_true", help="in place of lightsim2grid")
    arguments = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    arguments.out.mkdir(parents=True, exist_ok=True)
    folders = [Path(f).resolve() if Path(f).exists() else SHIPPED / f for f in arguments.folders]
    if not folders:
        shipped = sorted(grid.parent for grid in SHIPPED.rglob("grid.json"))
        folders = [folder for folder in shipped if folder.name not in UNPLAYABLE]
        folders += edited_folders.write(SHIPPED / "l2rpn_case14_sandbox", arguments.out)
    physics = "pandapower" if arguments.pandapower else "lightsim2grid"
    for folder in folders:
        rng = random.Random(f"{arguments.seed} {folder.name}")
        env = make(folder, arguments.pandapower)
        games, left = 0, arguments.steps
        while left > 0:
            try:
                game = play(env, games, min(left, 40), rng)
            except Grid2OpException:
                # Harsh random rules can black a grid out at its reset.
                if games == 0:
                    raise
                continue
            if not game["steps"]:
                continue
            game |= {"env": str(folder), "physics": physics}
            path = arguments.out / f"{folder.name}-{physics}-{arguments.seed}-{games}.json"
            path.write_text(json.dumps(game))
            games, left = games + 1, left - len(game["steps"])
        print(f"{folder.name}: {games} games", flush=True)


if __name__ == "__main__":
    main()
