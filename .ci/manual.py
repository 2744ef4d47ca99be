"""Runs the manual's `sh` blocks with small budgets: each page's in order, in an empty folder.

A block of another language whose first line is a comment with only a file's name, such as
`# study.toml` or `// src/lib.rs`, is written to that file, as is one whose fence ends in
`file=NAME`. `console` blocks are not run.
In the blocks, `rlg` and `cargo` stand for this script's functions of those names.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

RLG = Path(os.environ["RLG"])
BLOCK = re.compile(r"^( *)```(\w+)(?: file=(\S+))?\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|//|!) ([\w./-]+\.\w+)\n")
STAND_IN = shlex.join([sys.executable, str(Path(__file__).resolve())])
PREAMBLE = f"""set -euo pipefail
rlg() {{ {STAND_IN} rlg "$@"; }}
cargo() {{ {STAND_IN} cargo "$@"; }}
pip() {{ echo "left to the Python suite: pip $*"; }}
"""
STEPS = 2048


def shrink(args: list[str]) -> list[str]:
    """The same command with a small budget."""
    args = list(args)

    def cap(flag: str, most: int, *, add: bool = False) -> None:
        if flag in args:
            at = args.index(flag) + 1
            args[at] = str(min(int(args[at]), most) if args[at].isdigit() else most)
        elif add:
            args.extend([flag, str(most)])

    command = args[0]
    is_new = len(args) > 1 and args[1].startswith("-") and not {"--resume", "--help"} & set(args)
    if command in ("train", "bench", "sweep"):
        trains = is_new and "--policy" not in args
        cap("--steps", 2 * STEPS if "--resume" in args else STEPS, add=trains)
        cap("--seeds", 1, add=trains and command != "train")
        cap("--episodes", 2, add=is_new and command != "train")
        cap("--samples", 2)
        # Tuning a baseline takes longer than all the rest.
        if command == "bench" and is_new and not ("--baselines" in args or os.getenv("PICKS_ROWS")):
            args += ["--baselines", "random"]
        imitates = "cluster-jobs" in args and "--algo" in args
        if is_new and (imitates or any("algo.teacher=" in arg for arg in args)):
            args += ["--set", "algo.teacher_steps=256"]
    elif command == "eval":
        cap("--episodes", 2, add=True)
        args += [] if "--no-review" in args else ["--no-review"]
    elif command == "report":
        cap("--episodes", 2, add=any(Path(arg, "config.toml").exists() for arg in args))
    cap("--candidates", 12)
    cap("--count", 3)
    cap("--overloads", 5)
    return args


def rlg(args: list[str]) -> int:
    args, began = shrink(args), time.monotonic()
    while True:
        done = subprocess.run([RLG, *args], stderr=subprocess.PIPE, text=True, check=False)
        # A study is refused if its runs would end before their first update.
        needed = re.search(r"error: .* first update, at step (\d+)", done.stderr)
        if not needed or "--steps" not in args or needed[1] in args:
            break
        args[args.index("--steps") + 1] = needed[1]
    sys.stderr.write(f"{done.stderr}[{time.monotonic() - began:.1f} s] rlg {shlex.join(args)}\n")
    return done.returncode


def cargo(args: list[str]) -> int:
    """Builds a reader's own crate. For the checkout, which is not here, it uses what is built."""
    if Path("Cargo.toml").exists():
        return subprocess.run(["cargo", *args], check=False).returncode
    if args[:3] == ["run", "--release", "--"]:
        return rlg(args[3:])
    if args == ["build", "--release"]:
        Path("target").mkdir(exist_ok=True)
        if not Path("target/release").exists():
            Path("target/release").symlink_to(RLG.parent)
    else:
        print(f"left to another suite: cargo {shlex.join(args)}")
    return 0


def script(page: str) -> str:
    source = Path(page).read_text()
    parts = [PREAMBLE, "export PICKS_ROWS=1\n" * ("--rows" in source)]
    for _, language, file, text in BLOCK.findall(source):
        comment = FILE_NAME.match(text)
        if language == "sh":
            parts.append(text)
        elif language != "console" and (name := file or (comment and comment[1])):
            parts.append(f"printf %s {shlex.quote(text)} > {name}\n")
    return "".join(parts)


def run(page: str) -> str | None:
    """Gives the end of the page's errors, if it fails."""
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            ["bash", "-c", script(page)],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            check=False,
        )
    log = done.stderr.splitlines()
    if done.returncode != 0:
        return "\n    ".join([f"{page} FAILED", *log[-30:]])
    times = [line for line in log if re.match(r"\[[\d.]+ s\]", line)]
    heading = f"{page} passed in {time.monotonic() - began:.0f} s"
    print("\n    ".join([heading, *times]), flush=True)
    return None


def pages(names: list[str]) -> int:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = [failure for failure in pool.map(run, names) if failure]
    for failure in failures:
        print(failure)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit({"pages": pages, "rlg": rlg, "cargo": cargo}[sys.argv[1]](sys.argv[2:]))
