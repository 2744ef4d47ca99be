"""Copies of a folder that Grid2Op ships, each with equipment or files that none of those has."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandapower as pp

Edit = Callable[[Any, Path], None]


def taps(net: Any, _: Path) -> None:
    columns = ["tap_changer_type", "tap_side", "tap_pos", "tap_step_percent", "tap_step_degree"]
    changers = [
        ["Ideal", "hv", 2, 0.0, 0.5],
        ["Ratio", "lv", 1, 1.5, 30.0],
        ["Symmetrical", "hv", -2, 1.0, 90.0],
        [None, "hv", 3, 2.0, 0.0],
        ["Ideal", "lv", 1, 1.0, 0.0],
    ]
    for row, changer in enumerate(changers):
        net.trafo.loc[row, columns] = changer
    net.trafo["tap_neutral"] = 0.0
    net.trafo[["tap_min", "tap_max"]] = float("nan")
    net.trafo.loc[2, "shift_degree"] = 1.0


def static_generators(net: Any, _: Path) -> None:
    pp.create_sgen(net, 3, p_mw=8.0, q_mvar=2.0, scaling=0.5)
    pp.create_sgen(net, 5, p_mw=3.0, q_mvar=1.0)
    pp.create_sgen(net, 9, p_mw=50.0, in_service=False)


def line_out_of_service(net: Any, _: Path) -> None:
    net.line.loc[3, "in_service"] = False


def initial_state(_: Any, folder: Path) -> None:
    moved = {"loads_id": [["load_1_0", 2]], "lines_or_id": [["1_2_2", 2], ["1_4_4", 2]]}
    state = {"set_bus": moved, "set_line_status": [["12_13_14", -1]]}
    for chronic in (folder / "chronics").iterdir():
        (chronic / "init_state.json").write_text(json.dumps(state))


EDITS: list[Edit] = [taps, static_generators, line_out_of_service, initial_state]


def write(original: Path, out: Path) -> list[Path]:
    folders = []
    for edit in EDITS:
        folder = shutil.copytree(original, out / edit.__name__, dirs_exist_ok=True)
        net = pp.from_json(str(original / "grid.json"))
        edit(net, folder)
        pp.to_json(net, str(folder / "grid.json"))
        folders.append(folder.resolve())
    return folders
