"""Time a whole step of rlg's grid env beside OpenDSS's solve alone, on one thread.

    pip install OpenDSSDirect.py
    python benchmarks/peers/opendss.py [ieee13 | ieee34 | ieee123]

OpenDSS gets the same feeder, taps, datacenters, PV and loads. Only its `Solve` is timed, warm, at
its default tolerance of 1e-4 pu; rlg solves to 1e-5 pu and does all the rest of a step too. The two
sides take turns, and both are measured in process CPU time.
"""

import argparse
import random
import statistics
import time
from typing import Any

import cargo
import opendssdirect as dss
import tomllib

GPU_KW_PER_PHASE = 0.17  # A GPU's 0.5 kW, spread over three phases.


def feeder_commands(feeder: str) -> list[str]:
    """A built-in feeder's tables (see envs/feeder/src/builtin.rs) as OpenDSS commands."""
    commands, kind, shared, columns = [], "", "", ""
    text = (cargo.ROOT / f"envs/feeder/data/{feeder}.txt").read_text()
    for number, line in enumerate(text.splitlines()):
        if line.startswith("["):
            heading, columns = line[1:].split("]", 1)
            kind, _, shared = heading.partition(" ")
            if kind == "set":
                commands.append(heading)
        elif line and not line.startswith("#"):
            cells = dict(zip(columns.split(), line.split(), strict=False))
            name = cells.pop("name", str(number))
            values = " ".join(f"{column}=[{cell}]" for column, cell in cells.items())
            commands.append(f"new {kind}.{name} {shared} {values}")
    return sorted(commands, key=lambda command: command.startswith("set"))


def attach(name: str, bus: int, kw: float, power_factor: float, vmin: float) -> list[str]:
    dss.Circuit.SetActiveBus(str(bus))
    kv, phases = dss.Bus.kVBase(), list(dss.Bus.Nodes())
    for phase in phases:
        dss.Text.Command(
            f"new load.{name}_{phase} bus1={bus}.{phase} phases=1 kv={kv} kw={kw} "
            f"pf={power_factor} vminpu={vmin}"
        )
    return [f"{name}_{phase}" for phase in phases]


def load_system(feeder: str) -> dict[str, float]:
    """Builds the system in OpenDSS, and returns each datacenter load's typical kW."""
    system: dict[str, Any] = tomllib.loads(
        (cargo.ROOT / f"envs/grid/systems/{feeder}.toml").read_text()
    )
    for command in ["clear", *feeder_commands(feeder), "calcvoltagebases", "set controlmode=off"]:
        dss.Text.Command(command)
    dss.Text.Command(f"vsource.source.pu={system['source_pu']}")
    for transformer, step in system["taps"].items():
        dss.Text.Command(f"edit transformer.{transformer} wdg=2 tap={1 + 0.00625 * step}")
    for at, plant in enumerate(system["pv"]):
        attach(f"pv{at}", plant["bus"], -0.65 * plant["peak_kw"], 0.999999, 0.85)
    for at, plant in enumerate(system["loads"]):
        attach(f"extra{at}", plant["bus"], 0.65 * plant["peak_kw"], 0.96, 0.85)
    datacenters: dict[str, float] = {}
    for at, site in enumerate(system["sites"]):
        kw = site["base_kw"] + GPU_KW_PER_PHASE * 0.8 * site["gpus"]
        datacenters |= dict.fromkeys(attach(f"site{at}", site["bus"], kw, 0.95, 0.95), kw)
    dss.Solution.Solve()
    return datacenters


def time_opendss(datacenters: dict[str, float], solves: int) -> float:
    """Microseconds per solve. Setting the loads and reading the clock are left out."""
    noise, spent = random.Random(0), 0
    for _ in range(solves):
        for name, kw in datacenters.items():
            dss.Loads.Name(name)
            dss.Loads.kW(kw * noise.gauss(1, 0.003))
        before, start = time.process_time_ns(), time.process_time_ns()
        dss.Solution.Solve()
        spent += time.process_time_ns() - start - (start - before)
        if not dss.Solution.Converged():
            raise SystemExit("OpenDSS did not converge")
    return spent / solves / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description="Time a grid step beside OpenDSS's solve.")
    parser.add_argument(
        "feeder", nargs="?", default="ieee34", choices=["ieee13", "ieee34", "ieee123"]
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--executable", help="the `env_step` benchmark, if it is already built")
    arguments = parser.parse_args()
    executable = arguments.executable or cargo.build("rlgrid", "bench", "env_step")
    datacenters = load_system(arguments.feeder)
    rounds = [
        (
            time_opendss(datacenters, 3600),
            cargo.time_steps(executable, f"grid-{arguments.feeder}", 36_000),
        )
        for _ in range(arguments.rounds)
    ]
    ratios = [theirs / ours for theirs, ours in rounds]
    print(f"OpenDSS, the solve alone: {statistics.median(r[0] for r in rounds):7.1f} us")
    print(f"rlg, a whole step:        {statistics.median(r[1] for r in rounds):7.1f} us")
    print(f"ratio: {statistics.median(ratios):.1f} (from {min(ratios):.1f} to {max(ratios):.1f})")


if __name__ == "__main__":
    main()
