"""Time rlg's Volt-VAR systems beside OpenDSS's daily solve, on one thread.

    pip install OpenDSSDirect.py
    python benchmarks/peers/opendss_daily.py [ieee13 ieee34 ieee123]

Both programs read one script, with a shape for each load from the env's formula, move the same taps
and solve to the same tolerance. Of OpenDSS only `Solve` is timed, with controls off. Of rlg two
things are: a step of the daily power flow, and a whole step of the env with its share of the resets.
The sides take turns, and all are measured in process CPU time.
"""

import argparse
import json
import math
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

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


def script(feeder: str) -> str:
    """A built-in system with the shapes of one day, and its regulators settled."""
    draw = random.Random(0)
    edits = (cargo.ROOT / f"envs/voltvar/systems/{feeder}.dss").read_text().splitlines()
    lines = ["clear", *feeder_commands(feeder), *edits, "calcvoltagebases"]
    dss.Text.Commands(lines)
    shapes = {name: load_shape(draw, LOAD_SCALES[feeder]) for name in dss.Loads.AllNames()}
    shapes["sun"] = [
        max(0, math.sin(math.pi * (hour - 6) / 12)) * (1 - 1 / 3 / (1 + math.exp(-2 * cloud)))
        for hour, cloud in zip(HOURS, noise(draw, 0.8), strict=True)
    ]
    for name, values in shapes.items():
        user = "batchedit pvsystem..*" if name == "sun" else f"edit load.{name}"
        lines += [
            f"new loadshape.{name} npts=96 minterval=15 mult={values}",
            f"{user} daily={name}",
        ]
    return "\n".join([*lines, "set mode=daily stepsize=900 number=1", "solve", ""])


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


def compare(feeder: str, file: Path, executable: str, rounds: int, tolerance: float) -> None:
    file.write_text(script(feeder))
    dss.Text.Commands([f'redirect "{file}"', f"set controlmode=off tolerance={tolerance}"])
    regulators = [control.Transformer() for control in dss.RegControls]
    cases = {"no tap": 0, "one tap": 1, "every tap": len(regulators)}
    # After whole days and whole laps, the clock and the taps are where they began.
    steps = 2 * len(regulators) * len(HOURS)
    times: dict[str, list[tuple[float, float, float]]] = {case: [] for case in cases}
    for _ in range(rounds):
        flow, env = (
            json.loads(subprocess.check_output([executable, subject, "50", str(tolerance)]))
            for subject in (str(file), f"voltvar-{feeder}")
        )
        for case, moving in cases.items():
            times[case].append((time_opendss(regulators, moving, steps), flow[case], env[case]))
    for case, rows in times.items():
        theirs, *ours = (statistics.median(side) for side in zip(*rows, strict=True))
        ours_shown = "".join(f"{us:8.1f} ({theirs / us:4.1f}x)" for us in ours)
        print(f"{feeder:8} {case:10} {theirs:7.1f}{ours_shown}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time Volt-VAR steps beside OpenDSS's solve.")
    parser.add_argument("feeders", nargs="*", default=list(LOAD_SCALES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tolerance", type=float, default=1e-4, help="by default, OpenDSS's own")
    parser.add_argument("--executable", help="the `voltvar_step` benchmark, if it is already built")
    arguments = parser.parse_args()
    executable = arguments.executable or cargo.build("rlgrid-voltvar", "bench", "voltvar_step")
    print(f"{'microseconds a step':19} OpenDSS{'power flow':>16}{'whole env':>16}")
    with tempfile.TemporaryDirectory() as folder:
        for feeder in arguments.feeders:
            file = Path(folder) / f"{feeder}.dss"
            compare(feeder, file, executable, arguments.rounds, arguments.tolerance)


if __name__ == "__main__":
    main()
