"""Builds our side of a comparison."""

import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def build(package: str, kind: str, name: str, features: str = "") -> str:
    """The path of an optimised `bin` or `bench` target."""
    command = ["cargo", "build", "--release", "-p", package, f"--{kind}", name]
    command += ["--features", features]
    printed = subprocess.check_output([*command, "--message-format=json"], cwd=ROOT, text=True)
    built = (
        message for message in map(json.loads, printed.splitlines()) if message.get("executable")
    )
    return next(
        str(message["executable"]) for message in built if message["target"]["name"] == name
    )


def time_steps(executable: str, env: str, steps: int) -> float:
    """Microseconds per step, by the `env_step` benchmark."""
    printed = subprocess.check_output([executable, env, str(steps)])
    return float(json.loads(printed)["microseconds_per_step"])
