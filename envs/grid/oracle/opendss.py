"""Records what OpenDSS makes of a battery, and of controls on the clock, for the grid's tests.

pip install OpenDSSDirect.py
python envs/grid/oracle/opendss.py
"""

import json
import random
from pathlib import Path
from typing import Any

import opendssdirect

DATA = Path(__file__).resolve().parent.parent / "tests" / "data"
SECONDS = 900
SEEDS = range(3)
PHASES = (1, 2, 3)
PHASE_KV = 12.47 / 3**0.5
TAP_STEP = 0.00625


def open_feeder(*commands: str) -> Any:
    """An OpenDSS context that holds the test feeder, after `commands`."""
    dss = opendssdirect.NewContext()
    dss.Basic.AllowChangeDir(False)
    tightly = "Set Tolerance=1e-10 MaxIterations=500"
    for command in [f'Redirect "{DATA / "regulated.dss"}"', tightly, *commands]:
        dss.Text.Command(command)
    return dss


def town_voltages(dss: Any) -> list[float]:
    """Solves, and gives the voltage of each phase of the town in per unit."""
    dss.Text.Command("Solve")
    dss.Circuit.SetActiveBus("town")
    return [round(pu, 8) for pu in dss.Bus.puVmagAngle()[::2]]


def positions(dss: Any) -> list[int]:
    """The two taps, and the closed steps of the two banks."""
    found = []
    for name in ("main", "spur"):
        dss.Transformers.Name(name)
        dss.Transformers.Wdg(2)
        found.append(round((dss.Transformers.Tap() - 1) / TAP_STEP))
    for name in ("bank", "steps"):
        dss.Capacitors.Name(name)
        found.append(sum(dss.Capacitors.States()))
    return found


def timed_episode(seed: int) -> dict[str, object]:
    """A load that jumps and jitters, and each second at which a control moved under it."""
    draw = random.Random(seed)
    loads = [
        f"New Load.extra{p} bus1=town.{p} phases=1 kv={PHASE_KV} kw=1 pf=0.96 vminpu=0.85"
        for p in PHASES
    ]
    dss = open_feeder(*loads, "Set Mode=duty StepSize=1 Number=1 ControlMode=time")
    level, profile = 0.0, []
    changes: list[dict[str, object]] = []
    for second in range(SECONDS):
        if draw.random() < 0.02:
            level = draw.uniform(0, 1300)
        profile.append(round(level + draw.uniform(1, 60)))
        for phase in PHASES:
            dss.Text.Command(f"Edit Load.extra{phase} kw={profile[-1]} pf=0.96")
        voltages = town_voltages(dss)
        if not changes or positions(dss) != changes[-1]["positions"]:
            changes.append({"second": second, "positions": positions(dss), "voltages": voltages})
    return {"kw": profile, "changes": changes}


def battery_case(kw: float, kvar: float) -> dict[str, object]:
    """The voltages with a lossless storage element at this output."""
    dss = open_feeder(
        "Set ControlMode=off",
        "New Storage.b bus1=town kv=12.47 kwrated=400 kva=500 kwhrated=800 %stored=50 "
        f"%reserve=0 %idlingkw=0 dispmode=external kw={kw} kvar={kvar}",
    )
    return {"kw": kw, "kvar": kvar, "voltages": town_voltages(dss)}


def main() -> None:
    """Writes the file of references."""
    outputs = [(400, 0), (-200, 250), (0, -500), (400, 300)]
    references = {
        "battery": [battery_case(kw, kvar) for kw, kvar in outputs],
        "timed": [timed_episode(seed) for seed in SEEDS],
    }
    (DATA / "opendss.json").write_text(json.dumps(references, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
