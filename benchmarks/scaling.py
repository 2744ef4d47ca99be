"""Times each reader of users' files, and its env, at a usual size and at ten times that.

Usage: python3 benchmarks/scaling.py RLG [CASE...], where RLG is an optimised binary. It needs GNU time,
and the vacuum's plugin beside the binary.
"""

import bz2
import json
import math
import os
import random
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

RLG = str(Path(sys.argv[1]).resolve())
START = datetime(2020, 1, 6, tzinfo=UTC)
SITE = '[[env.sites]]\nbus = "b1"\nmodels = [{ model = "Llama-3.1-8B", replicas = 10 }]'
DROOP = "eval --env grid-ieee13 --policy droop --episodes 1"
HOURLY = "eval --env cluster --policy idle-off --no-review"


def write(name: str, header: str, rows: Iterable[str]) -> None:
    with open(name, "w") as file:
        file.write(header + "\n")
        file.writelines(row + "\n" for row in rows)


def rlg(command: str) -> None:
    subprocess.run([RLG, "-q", *command.split()], check=True, stdout=subprocess.DEVNULL)


def stamp(seconds: int) -> str:
    return f"{START + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S}"


def feeder(buses: int, days: int = 1) -> str:
    """A tree of loads that follow one shape, with a capacitor at every fiftieth bus."""
    write("shape.txt", "1", (f"{0.7 + 0.3 * math.sin(at / 15):.4f}" for at in range(1, 96 * days)))
    rows = [f"New LoadShape.s npts={96 * days} minterval=15 mult=(file=shape.txt)"]
    for bus in range(1, buses):
        rows.append(f"New Line.l{bus} bus1=b{bus // 2} bus2=b{bus} length=0.05 units=km")
        rows.append(f"New Load.d{bus} bus1=b{bus} kw={2000 / buses} daily=s")
    rows += (f"New Capacitor.c{bus} bus1=b{bus} kvar=10" for bus in range(1, buses, 50))
    rows += ["Set VoltageBases=[12.47]", "CalcVoltageBases"]
    write("feeder.dss", "New Circuit.tree basekv=12.47 bus1=b0", rows)
    return "powerflow feeder.dss --json"


def feeder_day(buses: int) -> str:
    return feeder(buses) + " --steps 96 --step-seconds 900"


def voltvar(buses: int, days: int = 1) -> str:
    feeder(buses, days)
    return "eval --env voltvar --set env.feeder=feeder.dss --policy random --episodes 1"


def grid(buses: int, more: str = "") -> str:
    feeder(buses)
    write("grid.toml", '[env]\nname = "grid"\nfeeder = "feeder.dss"', [more, SITE])
    return "eval --config grid.toml --policy droop --episodes 1"


def profile(minutes: int) -> str:
    rows = (f"{stamp(60 * at)},{100 + 90 * math.sin(at / 229):.1f}" for at in range(minutes))
    write("solar.csv", "timestamp,kw", rows)
    return grid(10, 'pv = [{ bus = "b5", csv = "solar.csv" }]')


def trace(seconds: int) -> str:
    write("gpu.csv", "seconds,watts", (f"{at},{300 + at % 100}" for at in range(seconds)))
    return f"{DROOP} --set env.overlay_trace=gpu.csv"


def curves(models: int) -> str:
    names = ["Llama-3.1-8B", *(f"model-{number}" for number in range(1, models))]
    rows = (
        f"{name},{8 << level},1,{400 + 30 * level},{0.02 + 0.01 * level:.2f},0.08"
        for name in names
        for level in range(7)
    )
    write("gpu.csv", "model,batch,gpus_per_replica,gpu_power_mean_w,itl_mean_s,deadline_s", rows)
    return grid(10, 'gpu_curves = "gpu.csv"')


def library(candidates: int) -> str:
    rlg(f"scenarios build --env grid-ieee13 --candidates {candidates} --out library")
    return f"{DROOP} --set env.test_library=library"


def prices(hours: int) -> str:
    rows = (f"{stamp(3600 * at)},{80 + 40 * math.sin(at / 3.82):.2f}" for at in range(hours))
    write("prices.csv", "time,price", rows)
    return f"{HOURLY} --set env.prices=prices.csv"


def carbon(hours: int) -> str:
    rows = (f"{stamp(3600 * at)},{300 + 90 * math.sin(at / 3.82):.0f}" for at in range(hours))
    write("carbon.csv", "time,carbon intensity", rows)
    return "eval --env cluster-jobs --policy easy --no-review --set env.carbon=carbon.csv"


def swf(jobs: int) -> str:
    row = "{0} {1} 0 {2} 32 -1 -1 32 7200 -1 1 1 1 1 1 1 -1 -1"
    rows = (row.format(job + 1, 120 * job, 600 + job % 3000) for job in range(jobs))
    write("jobs.swf", "; Version: 2.2", rows)
    return f"{HOURLY} --set env.jobs=jobs.swf"


def sacct(jobs: int) -> str:
    rows = (
        f"{job + 1}|{stamp(120 * job)}|{600 + job % 3000}|32|1|COMPLETED" for job in range(jobs)
    )
    write("jobs.txt", "JobID|Submit|ElapsedRaw|NCPUS|NNodes|State", rows)
    return f"{HOURLY} --set env.jobs=jobs.txt"


def backfilling(jobs: int, load: float = 0.7) -> str:
    """EASY on 256 cores. Past a load of 1, the queue grows for as long as jobs arrive."""
    stream = random.Random(0)

    def row(job: int) -> str:
        run, cores = int(30 * 120 ** stream.random()), 2 ** stream.randrange(8)
        request = int(run * stream.uniform(1, 4))
        return f"{job} {int(93 * job / load)} 0 {run} {cores} -1 -1 {cores} {request} -1 1 1 1 1 1 1 -1 -1"

    write("jobs.swf", "; MaxProcs: 256", map(row, range(jobs)))
    return "eval --env cluster-jobs --policy easy --set env.jobs=jobs.swf --set env.whole_log=true"


def hourly_jobs(jobs: int) -> str:
    rows = (f"{job // 30},{1 + job % 5},1,32" for job in range(jobs))
    write("jobs.csv", "hour,duration,nodes,cores", rows)
    return f"{HOURLY} --set env.jobs=jobs.csv"


def durations(lines: int) -> str:
    write("times.txt", "Elapsed", (f"{at % 9:02}:{at % 60:02}:30" for at in range(lines)))
    return f"{HOURLY} --set env.durations=times.txt"


def queue(jobs: int) -> str:
    rlg("train --env cluster-jobs --algo ppo --steps 1 --out run")
    rows = (f"{job + 1}|PENDING|4|2:00:00|0:00|{stamp(job // 10)}|Priority" for job in range(jobs))
    write("queue.txt", "JOBID|STATE|CPUS|TIME_LIMIT|TIME|SUBMIT_TIME|REASON", rows)
    return f"advise run --queue queue.txt --now {stamp(jobs)}"


def topology(days: int) -> str:
    rlg(f"chronics --env topology-case14 --count 1 --set env.generator.days={days} --out env")
    return "eval --env topology --set env.data=env --policy reconnect --episodes 1"


def action_list(count: int) -> str:
    entries = [{"set_line_status": [[at % 20, -1]]} for at in range(count)]
    Path("list.json").write_text(json.dumps(entries))
    listed = "--set env.actions=listed --set env.action_list=list.json"
    return f"eval --env topology-case14 {listed} --policy random --episodes 1"


def chronics(count: int) -> str:
    """Four-week chronics in .bz2 files. They are hard links, so that they take no room."""
    topology(days=28)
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


def maps(count: int) -> str:
    rows = ["." * 128] * 2 + ["..C....C....C....C".ljust(128, ".")] + ["." * 128] * 124
    write("map.txt", "." * 128, rows)
    write("maps.toml", "[env]", [f"map_files = {['map.txt'] * count}"])
    plugin = Path(RLG).with_name("librlgrid_plugin_vacuum.so")
    return f"eval --plugin {plugin} --env vacuum --config maps.toml --policy random --episodes 1"


def configuration(values: int) -> str:
    write("run.toml", "[[wrappers]]", ['name = "select"', f"keep = {[0] * values}"])
    return "eval --env cartpole --config run.toml --policy random --episodes 1"


def checkpoint(steps: int) -> str:
    idle = f"--set algo.buffer_size={steps} --set algo.learning_starts={2 * steps}"
    rlg(f"train --env cartpole --algo dqn --steps {steps} {idle} --out run")
    return f"train --resume run --steps {steps + 1}"


def classic(episodes: int) -> str:
    return f"eval --env cartpole --policy random --episodes {episodes}"


def results(episodes: int) -> str:
    rlg(f"{classic(episodes)} --out saved")
    return "report saved --out again"


CASES: dict[str, tuple[Callable[[int], str], int, str]] = {
    "feeder": (feeder, 1_000, "buses"),
    "feeder-day": (feeder_day, 500, "buses"),
    "voltvar": (voltvar, 500, "buses"),
    "load-shapes": (partial(voltvar, 10), 365, "days"),
    "grid": (grid, 100, "buses"),
    "profile": (profile, 50_000, "rows"),
    "trace": (trace, 100_000, "rows"),
    "curves": (curves, 25, "models"),
    "library": (library, 30, "candidates"),
    "prices": (prices, 8_760, "hours"),
    "carbon": (carbon, 8_760, "hours"),
    "swf": (swf, 100_000, "jobs"),
    "sacct": (sacct, 100_000, "jobs"),
    "hourly-jobs": (hourly_jobs, 100_000, "jobs"),
    "durations": (durations, 100_000, "lines"),
    "backfilling": (backfilling, 100_000, "jobs"),
    "long-queue": (partial(backfilling, load=2), 100_000, "jobs"),
    "queue": (queue, 10_000, "jobs"),
    "topology": (topology, 28, "days"),
    "chronics": (chronics, 100, "chronics"),
    "action-list": (action_list, 1_000, "actions"),
    "maps": (maps, 100, "maps"),
    "classic": (classic, 5_000, "episodes"),
    "actions": (actions, 1_000_000, "lines"),
    "configuration": (configuration, 10_000, "values"),
    "checkpoint": (checkpoint, 100_000, "steps"),
    "results": (results, 5_000, "episodes"),
}


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(prepare: Callable[[int], str], size: int) -> str:
    """The CPU seconds and the peak megabytes of one command, as two cells."""
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # A child of this process would count this process's memory in its own peak.
        command = ["time", "-f", "%M", "-o", "used", RLG, "--threads", "1", "-q"]
        command += prepare(size).split()
        before = children_cpu_seconds()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds = children_cpu_seconds() - before
        return f"{seconds:.3f} | {int(Path('used').read_text()) / 1024:.0f}"


print("| case | usual size | CPU s | MB | ten times: CPU s | MB |\n|---|---|--:|--:|--:|--:|")
for name in sys.argv[2:] or CASES:
    prepare, size, unit = CASES[name]
    cells = [measure(prepare, size), measure(prepare, 10 * size)]
    print(f"| `{name}` | {size:,} {unit} | {' | '.join(cells)} |", flush=True)
