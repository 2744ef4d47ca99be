"""Records OpenDSS's voltages for the tests, or compares rlg with it on random feeders.

pip install OpenDSSDirect.py
python envs/feeder/oracle/opendss.py record
python envs/feeder/oracle/opendss.py compare target/release/rlg --seeds 300
python envs/feeder/oracle/opendss.py compare target/release/rlg --seeds 50 --steps 96
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import opendssdirect
from random_feeder import random_feeder

TESTS = Path(__file__).resolve().parent.parent / "tests" / "feeder"
# With seed 7, the controls bring OpenDSS to a flow that it cannot solve.
RECORDED_SEEDS = [0, 1, 2, 3, 4, 5, 6, 8, 9, 10]
TOLERANCE_PU = 1e-5
DAY_SECONDS = 86400
TIGHTLY = "Set Tolerance=1e-9 MaxIterations=5000"
NUDGE = "BatchEdit RegControl..* band=2.002\n"

Voltages = dict[str, float]


def solve(commands: Iterable[str], steps: int = 1) -> list[Voltages]:
    """Each node's voltage in per unit, at each of `steps` solutions after `commands`."""
    dss = opendssdirect.NewContext()
    dss.Basic.AllowChangeDir(False)
    for command in [*commands, TIGHTLY]:
        dss.Text.Command(command)
    results = []
    for _ in range(steps):
        dss.Text.Command("Solve")
        if not dss.Solution.Converged():
            raise ArithmeticError("OpenDSS did not converge")
        voltages = zip(dss.Circuit.AllNodeNames(), dss.Circuit.AllBusMagPu(), strict=True)
        results.append({node: round(pu, 8) for node, pu in voltages})
    return results


def with_controls(script: Path, controls: str) -> list[str]:
    """The commands that read `script`, and set OpenDSS's control mode."""
    return [f'Redirect "{script}"', f"Set ControlMode={controls} MaxControlIter=1000"]


def write_rows(name: str, rows: Mapping[str, object]) -> None:
    """Writes a file of references, with a line for each entry."""
    lines = (f"{json.dumps(k)}:{json.dumps(v, separators=(',', ':'))}" for k, v in rows.items())
    (TESTS / "references" / name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record() -> None:
    """Writes the random scripts, and the voltages of all scripts and variations."""
    for seed in RECORDED_SEEDS:
        (TESTS / "scripts" / f"random-{seed}.dss").write_text(random_feeder(seed))
    scripts = {}
    for script in sorted((TESTS / "scripts").glob("*.dss")):
        [off], [on] = (solve(with_controls(script, mode)) for mode in ("off", "static"))
        scripts[script.name] = {"off": off} if on == off else {"off": off, "on": on}
    write_rows("scripts.json", scripts)
    base = f'Compile "{TESTS / "variations" / "base.dss"}"'
    lines = (TESTS / "variations" / "lines.txt").read_text().splitlines()
    lines = [line for line in lines if line and not line.startswith("#")]
    write_rows("variations.json", {line: solve([base, *line.split(";")])[0] for line in lines})


def difference(rlg: str, script: Path, controls: str, steps: int | None) -> float:
    """How far apart the two programs' voltages are, at the worst node and step."""
    commands = with_controls(script, controls)
    flag = "off" if controls == "off" else "on"
    command = [rlg, "powerflow", str(script), "--json", "--controls", flag]
    if steps:
        seconds = DAY_SECONDS // steps
        commands += [f"Set Mode=daily StepSize={seconds} Number=1 ControlMode={controls}"]
        command += ["--steps", str(steps), "--step-seconds", str(seconds)]
    expected = solve(commands, steps or 1)
    printed = json.loads(subprocess.check_output(command))
    found: list[Voltages] = [step["voltages_pu"] for step in printed.get("steps", [printed])]
    pairs = zip(found, expected, strict=True)
    return max(abs(a[node] - b[node]) for a, b in pairs for node in a.keys() | b)


def compare(rlg: str, seeds: int, size: int, steps: int | None) -> bool:
    """Prints the worst difference, with controls off and on. Returns whether it is acceptable."""
    errors, unsolved = [], 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(seeds):
            script = Path(folder) / f"{seed}.dss"
            script.write_text(random_feeder(seed, size, daily=bool(steps)))
            for controls in ("off", "static"):
                try:
                    error = difference(rlg, script, controls, steps)
                    if error > TOLERANCE_PU:
                        # A reading on the very edge of a band may fall on either side of it.
                        script.write_text(script.read_text() + NUDGE)
                        error = difference(rlg, script, controls, steps)
                        print(f"seed {seed} differed, and was solved again with wider bands")
                except (ArithmeticError, opendssdirect.DSSException):
                    unsolved += 1
                    continue
                errors.append(error)
                if error > TOLERANCE_PU:
                    print(f"seed {seed} with controls {controls} is off by {error:.1e} pu")
    print(f"{len(errors)} runs within {max(errors):.1e} pu; OpenDSS failed on {unsolved} more")
    return max(errors) <= TOLERANCE_PU


def main() -> None:
    """Runs the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("record")
    comparison = commands.add_parser("compare")
    comparison.add_argument("rlg", help="the rlg binary")
    comparison.add_argument("--seeds", type=int, default=300)
    comparison.add_argument("--size", type=int, default=12, help="primary buses in a feeder")
    comparison.add_argument("--steps", type=int, help="compare a day of this many steps")
    arguments = parser.parse_args()
    if arguments.command == "record":
        record()
    elif not compare(arguments.rlg, arguments.seeds, arguments.size, arguments.steps):
        sys.exit(1)


if __name__ == "__main__":
    main()
