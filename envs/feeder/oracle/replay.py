"""Plays random actions in the `voltvar` env on random feeders, and replays them in OpenDSS.

pip install OpenDSSDirect.py
python envs/feeder/oracle/replay.py target/release/rlg --seeds 50
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import opendssdirect
from opendss import TIGHTLY, TOLERANCE_PU
from random_feeder import random_feeder

STEP_SECONDS = 3600
TAP_STEP = 0.00625

Signals = dict[str, Any]
Names = dict[str, list[str]]


def play(rlg: str, script: Path) -> tuple[Names, list[Signals]]:
    """The names of each signal's elements, and the signals of a day from its reset on."""
    settings = [f"--set=env.feeder={script}", f"--set=env.step_seconds={STEP_SECONDS}"]
    settings += ["--set=env.tolerance_pu=1e-8", "--quiet"]
    described = json.loads(
        subprocess.check_output([rlg, "describe", "voltvar", "--json", *settings])
    )
    names = {s["name"]: s["labels"].get("name", []) for s in described["signals"]}
    rollout = [rlg, "rollout", "--env=voltvar", "--policy=random", *settings]
    return names, [
        json.loads(line)["signals"] for line in subprocess.check_output(rollout).splitlines()
    ]


def set_devices(dss: Any, names: Names, signals: Signals) -> None:
    """Gives OpenDSS's devices the settings that the env played."""

    def each(signal: str) -> list[tuple[str, float]]:
        return list(zip(names[signal], signals[signal], strict=True))

    for name, tap in each("taps"):
        dss.Text.Command(f"Transformer.{name}.wdg=2 tap={1 + TAP_STEP * tap}")
    for name, closed in each("capacitors"):
        dss.Capacitors.Name(name)
        dss.Capacitors.States([int(step < closed) for step in range(dss.Capacitors.NumSteps())])
    for name, kw in each("battery_kw"):
        order = f"kw={kw}" if signals["is_running"][name] else "state=idling"
        dss.Text.Command(f"Storage.{name}.dispmode=external {order}")
    for name, kvar in each("inverter_kvar"):
        dss.Text.Command(f"PVSystem.{name}.kvar={kvar}")


def difference(rlg: str, script: Path) -> float:
    """The worst difference in a voltage or a state of charge, at any step."""
    names, day = play(rlg, script)
    dss = opendssdirect.NewContext()
    dss.Basic.AllowChangeDir(False)
    mode = f"Set Mode=daily StepSize={STEP_SECONDS} Number=1 ControlMode=off"
    dss.Text.Commands([f'Redirect "{script}"', mode, TIGHTLY])
    worst = 0.0
    for before, signals in itertools.pairwise(day):
        charges = zip(names["soc"], before["soc"], signals["soc"], strict=True)
        set_devices(dss, names, signals | {"is_running": {n: a != b for n, a, b in charges}})
        dss.Solution.Solve()
        if not dss.Solution.Converged():
            raise ArithmeticError("OpenDSS did not converge")
        expected = dict(zip(dss.Circuit.AllNodeNames(), dss.Circuit.AllBusMagPu(), strict=True))
        expected |= {battery.Name(): battery.puSOC() for battery in dss.Storages}
        for signal in ("voltage_pu", "soc"):
            pairs = zip(names[signal], signals[signal], strict=True)
            worst = max(worst, *(abs(found - expected[name]) for name, found in pairs))
    return worst


def main() -> None:
    """Runs the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rlg", help="the rlg binary")
    parser.add_argument("--seeds", type=int, default=50)
    arguments = parser.parse_args()
    errors = {}
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(arguments.seeds):
            script = Path(folder) / f"{seed}.dss"
            script.write_text(random_feeder(seed, daily=True))
            try:
                errors[seed] = difference(arguments.rlg, script)
            except ArithmeticError:
                print(f"OpenDSS failed on seed {seed}")
    print(f"{len(errors)} days within {max(errors.values()):.1e}")
    if failures := {seed: error for seed, error in errors.items() if error > TOLERANCE_PU}:
        sys.exit(f"by seed, these are too far off: {failures}")


if __name__ == "__main__":
    main()
