"""Time a whole step of rlg's Volt-VAR env beside OpenDSS's daily solve alone, on one thread.

    pip install OpenDSSDirect.py
    python benchmarks/peers/opendss_daily.py [ieee13 ieee34 ieee123]

OpenDSS gets the same system, with a shape of the same formula for each load, and moves the same
taps. Only its `Solve` is timed, with controls off and at its default tolerance of 1e-4 pu. rlg
solves to 1e-5 pu and does all the rest of a step too, resets included. The two sides take turns, and
both are measured in process CPU time.
"""

import argparse
import json
import math
import random
import statistics
import subprocess
import time

import cargo
import opendssdirect as dss
from opendss import feeder_commands

LOAD_SCALES = {"ieee13": 1.5, "ieee34": 1.0, "ieee123": 1.4}
HOURS = [step / 4 for step in range(1, 97)]
TAP_STEP = 0.00625


def noise(draw: random.Random, correlation: float) -> list[float]:
    series = [draw.gauss(0, 1)]
    for _ in HOURS[1:]:
        series.append(correlation * series[-1] + draw.gauss(0, math.sqrt(1 - correlation**2)))
    return series


def load_shape(draw: random.Random, scale: float) -> list[float]:
    share, size = draw.uniform(0.5, 1), 0.95 * scale * draw.uniform(0.8, 1.2)

    def usual(hour: float) -> float:
        morning, evening, noon = (
            math.exp(-((((hour - centre + 12) % 24 - 12) / width) ** 2) / 2)
            for centre, width in [(7.5, 1.5), (19, 2.5), (13, 4)]
        )
        return share * (0.35 + 0.3 * morning + 0.65 * evening) + (1 - share) * (0.3 + 0.7 * noon)

    return [size * usual(h) * (1 + 0.05 * x) for h, x in zip(HOURS, noise(draw, 0.9), strict=True)]


def load_system(feeder: str) -> list[str]:
    """Builds the system in OpenDSS, and returns the names of its regulated transformers."""
    draw = random.Random(0)
    edits = (cargo.ROOT / f"envs/voltvar/systems/{feeder}.dss").read_text().splitlines()
    dss.Text.Commands(["clear", *feeder_commands(feeder), *edits, "calcvoltagebases"])
    shapes = {name: load_shape(draw, LOAD_SCALES[feeder]) for name in dss.Loads.AllNames()}
    shapes["sun"] = [
        max(0, math.sin(math.pi * (hour - 6) / 12)) * (1 - 1 / 3 / (1 + math.exp(-2 * cloud)))
        for hour, cloud in zip(HOURS, noise(draw, 0.8), strict=True)
    ]
    for name, values in shapes.items():
        dss.Text.Command(f"new loadshape.{name} npts=96 minterval=15 mult={values}")
        dss.Text.Command(
            "batchedit pvsystem..* daily=sun" if name == "sun" else f"load.{name}.daily={name}"
        )
    dss.Text.Commands(["set mode=daily stepsize=900 number=1", "solve", "set controlmode=off"])
    return [control.Transformer() for control in dss.RegControls]


def time_opendss(regulators: list[str], moving: int, steps: int) -> float:
    """Microseconds per solve. Setting the taps and reading the clock are left out."""
    spent = 0
    for step in range(steps):
        for turn in range(step * moving, (step + 1) * moving):
            laps, which = divmod(turn, len(regulators))
            dss.Transformers.Name(regulators[which])
            dss.Transformers.Wdg(2)
            dss.Transformers.Tap(dss.Transformers.Tap() + (TAP_STEP if laps % 2 else -TAP_STEP))
        before, start = time.process_time_ns(), time.process_time_ns()
        dss.Solution.Solve()
        spent += time.process_time_ns() - start - (start - before)
        if not dss.Solution.Converged():
            raise SystemExit("OpenDSS did not converge")
    return spent / steps / 1000


def compare(feeder: str, executable: str, rounds: int) -> None:
    regulators = load_system(feeder)
    cases = {"no tap": 0, "one tap": 1, "every tap": len(regulators)}
    times: dict[str, list[tuple[float, float]]] = {case: [] for case in cases}
    for _ in range(rounds):
        ours = json.loads(subprocess.check_output([executable, f"voltvar-{feeder}", "40"]))
        for case, moving in cases.items():
            # After a whole number of days and of laps, the clock and the taps are where they began.
            steps = math.lcm(len(HOURS), 2 * len(regulators))
            times[case].append((time_opendss(regulators, moving, max(steps, 384)), ours[case]))
    for case, pairs in times.items():
        theirs, ours = (statistics.median(side) for side in zip(*pairs, strict=True))
        ratio = statistics.median(a / b for a, b in pairs)
        print(f"{feeder:8} {case:10} OpenDSS {theirs:7.1f} us, rlg {ours:5.1f} us: {ratio:.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time a Volt-VAR step beside OpenDSS's solve.")
    parser.add_argument("feeders", nargs="*", default=list(LOAD_SCALES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--executable", help="the `voltvar_step` benchmark, if it is already built")
    arguments = parser.parse_args()
    executable = arguments.executable or cargo.build("rlgrid-voltvar", "bench", "voltvar_step")
    for feeder in arguments.feeders:
        compare(feeder, executable, arguments.rounds)


if __name__ == "__main__":
    main()
