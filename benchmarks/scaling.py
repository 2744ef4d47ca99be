"""Times each reader of users' files, and its env, at a usual size and at ten times that.

Usage: python3 benchmarks/scaling.py RLG [CASE...], where RLG is an optimised binary. It needs GNU time.
"""

import bz2
import math
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

RLG = str(Path(sys.argv[1]).resolve())
START = datetime(2020, 1, 6, tzinfo=UTC)
SITE = '[[env.sites]]\nbus = "b1"\nmodels = [{ model = "Llama-3.1-8B", replicas = 10 }]'


def write(name: str, header: str, rows: Iterable[str]) -> None:
    with open(name, "w") as file:
        file.write(header + "\n")
        file.writelines(row + "\n" for row in rows)


def stamp(seconds: int) -> str:
    return f"{START + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S}"


def feeder(buses: int) -> str:
    branch = (
        "New Line.l{0} bus1=b{1} bus2=b{0} length=0.05 units=km\nNew Load.d{0} bus1=b{0} kw={2}"
    )
    rows = (branch.format(bus, bus // 2, 2000 / buses) for bus in range(1, buses))
    bases = ["Set VoltageBases=[12.47]", "CalcVoltageBases"]
    write("feeder.dss", "New Circuit.tree basekv=12.47 bus1=b0", [*rows, *bases])
    return "powerflow feeder.dss --json"


def grid(buses: int, more: str = "") -> str:
    feeder(buses)
    write("grid.toml", '[env]\nname = "grid"\nfeeder = "feeder.dss"', [more, SITE])
    return "eval --config grid.toml --policy droop --episodes 1"


def profile(minutes: int) -> str:
    rows = (f"{stamp(60 * at)},{100 + 90 * math.sin(at / 229):.1f}" for at in range(minutes))
    write("solar.csv", "timestamp,kw", rows)
    return grid(10, 'pv = [{ bus = "b5", csv = "solar.csv" }]')


def prices(hours: int) -> str:
    rows = (f"{stamp(3600 * at)},{80 + 40 * math.sin(at / 3.82):.2f}" for at in range(hours))
    write("prices.csv", "time,price", rows)
    return "eval --env cluster --policy idle-off --no-review --set env.prices=prices.csv"


def swf(jobs: int) -> str:
    row = "{0} {1} 0 {2} 32 -1 -1 32 7200 -1 1 1 1 1 1 1 -1 -1"
    rows = (row.format(job + 1, 120 * job, 600 + job % 3000) for job in range(jobs))
    write("jobs.swf", "; Version: 2.2", rows)
    return "eval --env cluster --policy idle-off --no-review --set env.jobs=jobs.swf"


def sacct(jobs: int) -> str:
    rows = (
        f"{job + 1}|{stamp(120 * job)}|{600 + job % 3000}|32|1|COMPLETED" for job in range(jobs)
    )
    write("jobs.txt", "JobID|Submit|ElapsedRaw|NCPUS|NNodes|State", rows)
    return "eval --env cluster --policy idle-off --no-review --set env.jobs=jobs.txt"


def backfilling(jobs: int, load: float = 0.7) -> str:
    """EASY on 256 cores. Past a load of 1, the queue grows for as long as jobs arrive."""
    stream = random.Random(0)

    def row(job: int) -> str:
        run, cores = int(30 * 120 ** stream.random()), 2 ** stream.randrange(8)
        request = int(run * stream.uniform(1, 4))
        return f"{job} {int(93 * job / load)} 0 {run} {cores} -1 -1 {cores} {request} -1 1 1 1 1 1 1 -1 -1"

    write("jobs.swf", "; MaxProcs: 256", map(row, range(jobs)))
    return "eval --env cluster-jobs --policy easy --set env.jobs=jobs.swf --set env.whole_log=true"


def chronics(count: int) -> str:
    """Four-week chronics in .bz2 files. They are hard links, so that they take no room."""
    make = "chronics --env topology-case14 --count 1 --set env.generator.days=28 --out env -q"
    subprocess.run([RLG, *make.split()], check=True, stdout=subprocess.DEVNULL)
    [first] = Path("env/chronics").iterdir()
    for series in list(first.glob("*.csv")):
        series.with_suffix(".csv.bz2").write_bytes(bz2.compress(series.read_bytes()))
        series.unlink()
    for number in range(1, count):
        copy = first.with_name(f"copy-{number:04}")
        copy.mkdir()
        for file in first.iterdir():
            os.link(file, copy / file.name)
    return "train --env topology --set env.data=env --algo ppo --steps 2048 --out run"


def actions(lines: int) -> str:
    write("moves.jsonl", "0", ("1" for _ in range(lines)))
    return "rollout --env cartpole --actions moves.jsonl"


CASES: dict[str, tuple[Callable[[int], str], int, str]] = {
    "feeder": (feeder, 1_000, "buses"),
    "grid": (grid, 100, "buses"),
    "profile": (profile, 50_000, "rows"),
    "prices": (prices, 8_760, "hours"),
    "swf": (swf, 100_000, "jobs"),
    "sacct": (sacct, 100_000, "jobs"),
    "backfilling": (backfilling, 100_000, "jobs"),
    "long-queue": (lambda jobs: backfilling(jobs, load=2), 100_000, "jobs"),
    "chronics": (chronics, 100, "chronics"),
    "actions": (actions, 1_000_000, "lines"),
}


def measure(prepare: Callable[[int], str], size: int) -> str:
    """The CPU seconds and the peak megabytes of one command, as two cells."""
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # A child of this process would count this process's memory in its own peak.
        command = ["time", "-f", "%U %S %M", "-o", "used", RLG, "--threads", "1", "-q"]
        subprocess.run([*command, *prepare(size).split()], check=True, stdout=subprocess.DEVNULL)
        user, system, kibibytes = map(float, Path("used").read_text().split())
        return f"{user + system:.2f} | {kibibytes / 1024:.0f}"


print("| case | usual size | CPU s | MB | ten times: CPU s | MB |\n|---|---|--:|--:|--:|--:|")
for name in sys.argv[2:] or CASES:
    prepare, size, unit = CASES[name]
    cells = [measure(prepare, size), measure(prepare, 10 * size)]
    print(f"| `{name}` | {size:,} {unit} | {' | '.join(cells)} |", flush=True)
