"""Agents that rlg exports must act in Grid2Op's Runner as their policies do in rlg.

    pip install grid2op lightsim2grid onnxruntime
    python envs/topology/tests/exported_agents.py RLG [RUN...]

With no run given, it trains a few briefly. Each plays a whole chronic in the Runner, and then in
rlg, with the attacks that Grid2Op's opponent made. Their decisions, topologies and ends must agree.
"""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import grid2op
import numpy as np
import tomllib
from grid2op.Runner import Runner
from lightsim2grid import LightSimBackend

SHIPPED = Path(grid2op.__file__).parent / "data"
TRACK1 = SHIPPED / "l2rpn_neurips_2020_track1"
LISTED = [
    {},
    {"set_bus": {"lines_or_id": [[3, 2]], "lines_ex_id": [[0, 2]]}},
    {"change_line_status": [13]},
    {"curtail": [[2, 1.0]]},
]
SHORTLIST = 'env.shortlist=["1:111111","1:121212","3:111111","3:112122","4:12121","8:11221"]'
CALM = "env.danger={rho=0.8,small_line_rho=0.8}"
TAUGHT = "algo.teacher=lookahead algo.teacher_steps=512 algo.teacher_epochs=10"
# The settings of each run on the 14-bus folder.
CASE14_RUNS = [
    f"{SHORTLIST} {TAUGHT} {CALM} env.reconnect=true env.restore_rho=0.78",
    f"{SHORTLIST} {TAUGHT} {CALM} obs.name=graph obs.history=3",
    f"{SHORTLIST} {CALM} obs.name=grid2op algo.norm_obs=true algo.recurrent=8",
    f'{SHORTLIST} {TAUGHT} wrappers=[{{name="stack",frames=2}},{{name="repeat",steps=2}}]',
    "env.actions=listed env.action_list=listed.json env.gate=false",
    "env.actions=direct",
]
# It is trained on generated chronics, and plays the folder's own.
TRACK1_RUN = (
    "env.chronics=generated env.generator.chronics=20 env.shortlist_size=0 algo.teacher=none "
    'env.shortlist=["9:1111111","9:1122221","28:12122","33:1112121"] env.gate=false'
)


def rlg(binary: Path, folder: Path, words: str, settings: str = "") -> str:
    flags = [word for setting in settings.split() for word in ("--set", setting)]
    command = [str(binary), *words.split(), *flags, "--quiet"]
    return subprocess.check_output(command, cwd=folder, text=True)


def train(binary: Path, folder: Path) -> list[Path]:
    (folder / "listed.json").write_text(json.dumps(LISTED))
    rlg(
        binary, folder, "chronics --env topology-case14 --count 4 --out env", "env.generator.days=1"
    )
    all_settings = [f"env.data=env {settings}" for settings in CASE14_RUNS]
    all_settings.append(f"env.data={TRACK1} {TRACK1_RUN}")
    for number, settings in enumerate(all_settings):
        brief = f"{settings} algo.n_envs=4 env.window_steps=60 validation_episodes=1"
        rlg(binary, folder, f"train --env topology --algo ppo --steps 128 --out {number}", brief)
    return [folder / str(number) for number in range(len(all_settings))]


def play_in_grid2op(package: Path, data: str) -> list[tuple[Any, dict[int, Any]]]:
    """The first two chronics' episodes, each with the policy's action at the steps it decided."""
    env = grid2op.make(data, test=True, backend=LightSimBackend())
    agent = importlib.import_module(package.name).make_agent(env, package)
    decide = type(agent).decide
    decisions: list[dict[int, Any]] = []

    def recording(self: Any, obs: Any, vector: Any) -> Any:
        if obs.current_step == 0:
            decisions.append({})
        decisions[-1][int(obs.current_step)] = action = decide(self, obs, vector)
        return action

    # The runner plays a copy of the agent, so it is the class that must record.
    type(agent).decide = recording
    runner = Runner(**env.get_params_for_runner(), agentClass=None, agentInstance=agent)
    episodes = runner.run(nb_episode=2, env_seeds=[0, 1], add_detailed_output=True)
    return list(zip(episodes, decisions, strict=True))


def scripted_attacks(episode: Any, steps: int) -> list[str]:
    """An entry for each step under attack. The line's cooldown tells how long the attack goes on."""
    attacks = []
    for step, attack in enumerate(episode.attacks[:steps], start=1):
        for line in [] if attack is None else np.flatnonzero(attack.line_set_status < 0):
            duration = episode.observations[step].time_before_cooldown_line[line] + 1
            attacks.append(f"{{step={step},line={line},duration={duration}}}")
    return attacks


def compare(binary: Path, folder: Path, run: Path) -> None:
    package = folder / f"agent_{len(list(folder.glob('agent_*')))}"
    rlg(binary, folder, f"export {run} --format grid2op --out {package}")
    importlib.invalidate_caches()
    config = tomllib.loads((run / "config.toml").read_text())
    data = config["env"]["data"]
    for (_, chronic, _, steps, _, episode), decisions in play_in_grid2op(package, data):
        attacks = scripted_attacks(episode, steps)
        settings = f"env.chronic={chronic} env.opponent=off env.attacks=[{','.join(attacks)}] "
        settings += "env.chronics=folder env.generator.chronics=1000"
        printed = rlg(binary, folder, f"rollout --policy {run}", settings)
        lines = [json.loads(line) for line in printed.splitlines()]
        at = [int(line["signals"]["current_step"]) for line in lines]
        where = f"{run.name} on {chronic}"
        if at[-1] != steps:
            raise SystemExit(f"{where}: it lasts {steps} steps in Grid2Op, and {at[-1]} in rlg")
        # A model that repeats its actions is also asked at the steps in between.
        if not config.get("wrappers") and list(decisions) != at[:-1]:
            raise SystemExit(f"{where}: it decides at {list(decisions)}, but in rlg at {at[:-1]}")
        for step, before, after in zip(at, lines, lines[1:], strict=False):
            topology = episode.observations[step].topo_vect.tolist()
            same_action = np.array_equal(np.ravel(decisions[step]), np.ravel(after["action"]))
            if not same_action or topology != before["signals"]["topo_vect"]:
                both = f"{decisions[step]} in Grid2Op, and {after['action']} in rlg"
                raise SystemExit(f"{where}: the games part at step {step}, with the action {both}")
        kinds = len({str(action) for action in decisions.values()})
        print(
            f"{where}: {steps} steps, {len(attacks)} under attack, "
            f"{len(decisions)} decisions of {kinds} kinds",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description="Play exported agents in Grid2Op's Runner.")
    parser.add_argument("rlg", type=Path)
    parser.add_argument("runs", nargs="*", type=Path, help="runs of `--env topology`")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    binary = arguments.rlg.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        sys.path.append(scratch)
        for run in arguments.runs or train(binary, Path(scratch)):
            compare(binary, Path(scratch), run.resolve())


if __name__ == "__main__":
    main()
