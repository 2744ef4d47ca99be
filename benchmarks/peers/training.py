"""Times `rlg train` beside Stable-Baselines3, SBX, rejax and RLtools, with the same settings.

    python3 benchmarks/peers/training.py [CASE ...]

It builds rlg and installs the peers from PyPI; RLtools also needs g++ and OpenBLAS's headers. The
sides take turns on one core and are timed by CPU time. Ours is that of the whole process; a peer's
start-up and compilation are left out. Linux only.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cargo

HERE = Path(__file__).resolve().parent
# Each peer has a virtual environment of its own, since they want different versions of JAX.
PACKAGES = {
    "SB3": ["stable-baselines3==2.9.2"],
    "SBX": ["stable-baselines3==2.9.2", "sbx-rl==0.28.0"],
    "rejax": ["rejax==0.1.3", "gymnax==0.0.9"],
    "RLtools": ["rltools==2.2.1"],
}
# Burn's backends, and how many times fewer steps each is given.
BURN = {"flex": 5, "ndarray": 10, "wgpu": 10}
ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "JAX_PLATFORMS": "cpu",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
}

# Stable-Baselines3's defaults. They are spelt out so that they override the envs' presets and the
# defaults of SBX.
PPO = {
    "n_envs": 1,
    "hidden": [64, 64],
    "learning_rate": 3e-4,
    "n_steps": 2048,
    "batch_size": 64,
    "n_epochs": 10,
    "gamma": 0.99,
    "gae_lambda": 0.95,
    "clip_range": 0.2,
    "ent_coef": 0.0,
}
DQN = {
    "n_envs": 1,
    "hidden": [64, 64],
    "learning_rate": 1e-4,
    "buffer_size": 1_000_000,
    "learning_starts": 100,
    "batch_size": 32,
    "gamma": 0.99,
    "tau": 1.0,
    "train_freq": 4,
    "gradient_steps": 1,
    "n_steps": 1,
    "target_update_interval": 10_000,
    "exploration_fraction": 0.1,
    "exploration_final_eps": 0.05,
}
MATCHED = PPO | {"n_envs": 8, "n_steps": 256, "batch_size": 128, "hidden": [128, 128]}
LEAN = PPO | {"n_envs": 64, "n_steps": 64, "batch_size": 512, "n_epochs": 4}
WIDE = MATCHED | {"batch_size": 512, "hidden": [1024, 1024], "n_epochs": 4}
GRID = PPO | {"n_steps": 3600, "batch_size": 128, "hidden": [128, 128]}
# What the peers do without having a setting for it.
PLAIN: dict[str, dict[str, Any]] = {
    "ppo": {"activation": "tanh", "actor_lag": 0},
    "dqn": {"activation": "relu", "double": False, "dueling": False, "prioritized_replay": False},
}


@dataclass(frozen=True)
class Case:
    """One comparison. Each side gets enough steps for a few seconds' work."""

    env: str
    algo: str
    settings: dict[str, Any]
    steps: int
    peer_steps: dict[str, int]


CASES = {
    "ieee34": Case("grid-ieee34", "ppo", GRID, 36_000, {"SB3": 3600}),
    "cartpole-matched": Case(
        "cartpole", "ppo", MATCHED, 61_440, {"SB3": 4096, "SBX": 6144, "rejax": 40_960}
    ),
    "cartpole-default": Case(
        "cartpole", "ppo", PPO, 204_800, {"SB3": 2048, "SBX": 2048, "rejax": 81_920}
    ),
    "cartpole-lean": Case("cartpole", "ppo", LEAN, 614_400, {"rejax": 307_200}),
    "cartpole-wide": Case("cartpole", "ppo", WIDE, 8192, {"SB3": 4096, "SBX": 4096}),
    "cartpole-dqn": Case("cartpole", "dqn", DQN, 200_000, {"SB3": 2000, "SBX": 2000}),
    "pendulum-matched": Case("pendulum", "ppo", MATCHED, 61_440, {"RLtools": 40_960}),
    "pendulum-default": Case("pendulum", "ppo", PPO, 204_800, {"RLtools": 61_440}),
}


@dataclass(frozen=True)
class Timing:
    """Steps per CPU second, and the process's peak resident memory."""

    rate: float
    megabytes: float


def timed(command: list[str], variables: dict[str, str]) -> Timing:
    """Runs a program that prints JSON with its `steps` and, if it times itself, `cpu_seconds`."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        environment = os.environ | ONE_THREAD | variables
        process = subprocess.Popen(command, stdout=output, stderr=log, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            log.seek(0)
            sys.exit(f"{' '.join(command)} ended with {process.returncode}:\n{log.read()}")
        output.seek(0)
        result = json.load(output)
    seconds = result.get("cpu_seconds", usage.ru_utime + usage.ru_stime)
    return Timing(result["steps"] / seconds, usage.ru_maxrss * 1024 / 1e6)


def time_rlg(rlg: str, case: Case, runner: str) -> Timing:
    """`runner` is a Burn backend, a SIMD level of the fused one, or "fused" for its best level."""
    on_burn = runner in BURN
    steps = case.steps // BURN[runner] if on_burn else case.steps
    command = [rlg, "train", "--json", "--threads", "1", "--env", case.env, "--algo", case.algo]
    command += ["--steps", str(steps), "--validate-every", "never"]
    command += ["--backend", runner if on_burn else "fused"]
    for key, value in (case.settings | PLAIN[case.algo]).items():
        command += ["--set", f"algo.{key}={json.dumps(value)}"]
    level = "" if on_burn or runner == "fused" else runner
    with tempfile.TemporaryDirectory() as folder:
        return timed([*command, "--out", folder], {"RLG_SIMD": level})


def python_peer(python: Path, rlg: str, case: Case, peer: str) -> list[str]:
    """Without a Gymnasium twin of the env, the peer gets one of its shape that does no work."""
    env: object = "CartPole-v1"
    if case.env != "cartpole":
        spaces = json.loads(subprocess.check_output([rlg, "describe", case.env, "--json"]))
        observations = len(spaces["observations"]["box"]["low"])
        env = {"observations": observations, "branches": spaces["actions"]["multi_discrete"]}
    job = {
        "library": {"SB3": "stable_baselines3", "SBX": "sbx"}.get(peer),
        "algo": case.algo,
        "env": env,
        "settings": case.settings,
        "steps": case.peer_steps[peer],
    }
    script = "training_rejax.py" if peer == "rejax" else "training_python.py"
    return [str(python), str(HERE / script), json.dumps(job)]


def rltools_peer(venv: Path, case: Case) -> list[str]:
    """Compiles RLtools' loop for the case, since its sizes are template arguments."""
    sizes = {
        "ENVS": case.settings["n_envs"],
        "ROLLOUT": case.settings["n_steps"],
        "BATCH": case.settings["batch_size"],
        "WIDTH": case.settings["hidden"][0],
    }
    source = HERE / "training_rltools.cpp"
    program = venv / "-".join(["rltools", *map(str, sizes.values())])
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        headers = next(venv.glob("lib/*/site-packages/rltools/external/rl_tools/include"))
        command = ["g++", "-std=c++17", "-O3", "-march=native", "-ffast-math", "-DNDEBUG"]
        command += ["-DRL_TOOLS_BACKEND_ENABLE_OPENBLAS", f"-I{headers}"]
        command += [f"-DCASE_{name}={size}" for name, size in sizes.items()]
        subprocess.run([*command, str(source), "-lopenblas", "-o", str(program)], check=True)
    return [str(program), str(case.peer_steps["RLtools"])]


def install(peer: str, folder: Path) -> Path:
    venv = folder / peer
    if not (venv / "bin/python").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/python", "-m", "pip", "install", "-q", *PACKAGES[peer]], check=True)
    return venv


def compare(name: str, rlg: str, venvs: dict[str, Path], runners: list[str], rounds: int) -> None:
    """Prints a row per peer and runner. A ratio is the median of those within each round."""
    case = CASES[name]
    peers = [peer for peer in case.peer_steps if peer in venvs]
    sides: dict[str, Callable[[], Timing]] = {}
    for runner in runners if peers else []:
        sides[runner] = partial(time_rlg, rlg, case, runner)
    for peer in peers:
        if peer == "RLtools":
            command = rltools_peer(venvs[peer], case)
        else:
            command = python_peer(venvs[peer] / "bin/python", rlg, case, peer)
        sides[peer] = partial(timed, command, {})
    results = [{side: run() for side, run in sides.items()} for _ in range(rounds)]

    def figures(side: str) -> str:
        rate = statistics.median(result[side].rate for result in results)
        return f"{rate:,.0f} | {max(result[side].megabytes for result in results):.0f}"

    for peer in peers:
        for runner in runners:
            ratios = [result[runner].rate / result[peer].rate for result in results]
            ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
            row = [name, runner, figures(runner), peer, figures(peer), ratio]
            print(f"| {' | '.join(row)} |", flush=True)


def main() -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; all by default")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--simd", action="append", help="a value of RLG_SIMD; may be repeated")
    parser.add_argument("--backend", action="append", choices=BURN, help="also time this one")
    parser.add_argument("--peer", action="append", choices=PACKAGES, help="all by default")
    parser.add_argument("--rlg", help="a binary to time, in place of building one")
    parser.add_argument("--venv", type=Path, default=cache / "rlg-peers", help="for the peers")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown case {min(unknown)}; choose from {', '.join(CASES)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    backends = options.backend or []
    rlg = options.rlg or cargo.build("rlgrid", "bin", "rlg", ",".join(backends))
    venvs = {peer: install(peer, options.venv.resolve()) for peer in options.peer or PACKAGES}
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| case | on | rlg steps/s | MB | peer | steps/s | MB | ratio (range) |")
    print("|---|---|--:|--:|---|--:|--:|--:|")
    for name in options.cases or CASES:
        compare(name, rlg, venvs, (options.simd or ["fused"]) + backends, options.rounds)


if __name__ == "__main__":
    main()
