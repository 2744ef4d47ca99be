"""Records OpenDSS's voltages for the tests, or compares rlg with it on random feeders.

pip install OpenDSSDirect.py
python envs/feeder/oracle/opendss.py record
python envs/feeder/oracle/opendss.py compare target/release/rlg --seeds 300
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import opendssdirect
from random_feeder import random_feeder

TESTS = Path(__file__).resolve().parent.parent / "tests" / "feeder"
RECORDED_SEEDS = range(10)
TOLERANCE_PU = 1e-5


def solve(script: Path, controls: str = "off") -> dict[str, float]:
    """Each node's voltage in per unit, with `controls` as OpenDSS's control mode."""
    dss = opendssdirect.NewContext()
    dss.Text.Command(f'Redirect "{script}"')
    dss.Text.Command(f"Set ControlMode={controls} MaxControlIter=100")
    dss.Text.Command("Set Tolerance=1e-9 MaxIterations=5000")
    dss.Text.Command("Solve")
    if not dss.Solution.Converged():
        raise ArithmeticError(f"OpenDSS did not converge on {script}")
    voltages = zip(dss.Circuit.AllNodeNames(), dss.Circuit.AllBusMagPu(), strict=True)
    return {node: round(pu, 8) for node, pu in voltages}


def record() -> None:
    """Writes the random scripts, and the voltages of all scripts."""
    for seed in RECORDED_SEEDS:
        (TESTS / "scripts" / f"random-{seed}.dss").write_text(random_feeder(seed))
    rows = []
    for script in sorted((TESTS / "scripts").glob("*.dss")):
        results = {"off": solve(script)}
        settled = solve(script, "static")
        if settled != results["off"]:
            results["on"] = settled
        rows.append(f'"{script.name}":{json.dumps(results, separators=(",", ":"))}')
    (TESTS / "references" / "scripts.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")


def compare(rlg: str, seeds: int, size: int) -> bool:
    """Prints the worst difference with controls off, and returns whether it is acceptable."""
    worst, unsolved = 0.0, 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(seeds):
            script = Path(folder) / f"{seed}.dss"
            script.write_text(random_feeder(seed, size))
            try:
                expected = solve(script)
            except ArithmeticError:
                unsolved += 1
                continue
            command = [rlg, "powerflow", str(script), "--controls", "off", "--json"]
            found = json.loads(subprocess.check_output(command))["voltages_pu"]
            error = max(abs(found[node] - expected[node]) for node in found.keys() | expected)
            if error > TOLERANCE_PU:
                print(f"seed {seed} is off by {error:.1e} pu")
            worst = max(worst, error)
    print(f"{seeds - unsolved} feeders within {worst:.1e} pu; OpenDSS failed on {unsolved} more")
    return worst <= TOLERANCE_PU


def main() -> None:
    """Runs the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("record")
    comparison = commands.add_parser("compare")
    comparison.add_argument("rlg", help="the rlg binary")
    comparison.add_argument("--seeds", type=int, default=300)
    comparison.add_argument("--size", type=int, default=12, help="primary buses in a feeder")
    arguments = parser.parse_args()
    if arguments.command == "record":
        record()
    elif not compare(arguments.rlg, arguments.seeds, arguments.size):
        sys.exit(1)


if __name__ == "__main__":
    main()
