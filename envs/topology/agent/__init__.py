"""A policy trained with rlg, as a Grid2Op agent. It needs grid2op and onnxruntime.

    agent = make_agent(env, "path/to/this/folder")
    Runner(**env.get_params_for_runner(), agentClass=None, agentInstance=agent).run(nb_episode=1)

`agent.json` says how the policy in `policy.onnx` observes and acts.
"""

import copy
import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from grid2op.Agent import BaseAgent
from numpy.typing import NDArray

Array = NDArray[Any]
Json = dict[str, Any]

ORIGIN, EXTREMITY = 0, 1
MAINTENANCE_HORIZON = 24
# The positions of each kind of element, in the order of `position_kind`.
POSITIONS = ["line_or", "line_ex", "gen", "load", "storage"]


def make_agent(env: Any, path: str | Path | None = None) -> BaseAgent:
    """The agent in the folder `path`, which is this package's if it is not given."""
    folder = Path(path or Path(__file__).parent)
    description = json.loads((folder / "agent.json").read_text(encoding="utf-8"))
    if description["version"] != 1:
        raise ValueError(f"{folder} is of version {description['version']}, and this code reads 1")
    check_grid(env.action_space, description)
    return Agent(env.action_space, description, (folder / "policy.onnx").read_bytes())


def check_grid(grid: Any, description: Json) -> None:
    kinds, elements = np.zeros((2, grid.dim_topo), dtype=int)
    for kind, name in enumerate(POSITIONS):
        positions = getattr(grid, f"{name}_pos_topo_vect")
        kinds[positions], elements[positions] = kind, np.arange(len(positions))
    trained = [description["position_kind"], description["position_element"]]
    if [kinds.tolist(), elements.tolist()] != trained:
        raise ValueError(
            f"the agent was trained on another grid, of {len(description['lines'])} lines and "
            f"{len(trained[0])} elements; this one has {grid.n_line} and {grid.dim_topo}"
        )


class Observer:
    """Makes the vector that the policy saw in training. It must be shown every step."""

    def __init__(self, description: Json) -> None:
        self.settings = description["observer"]
        self.kinds = np.array(description["position_kind"])
        self.elements = np.array(description["position_element"])
        self.mean, self.std = (
            np.array(description["power_mean"]),
            np.array(description["power_std"]),
        )
        self.danger_rho = np.array(description["danger_rho"])
        self.frames: list[Array] = []

    def observe(self, obs: Any) -> Array:
        if self.settings["name"] == "grid2op":
            pieces = [getattr(obs, name) for name in self.settings["attributes"]]
        elif self.settings["name"] == "graph":
            frames = [*self.frames[1:], self.frame(obs)]
            self.frames = frames if self.frames else frames * self.settings["history"]
            pieces = [np.stack(self.frames, axis=1), *self.part(obs, "topology")]
        else:
            pieces = [piece for part in self.settings["parts"] for piece in self.part(obs, part)]
        return np.concatenate([np.ravel(piece) for piece in pieces]).astype(np.float32)

    def powers(self, obs: Any) -> Array:
        """The standardised active power at each position."""
        powers = np.zeros(len(self.kinds))
        for kind, mw in enumerate([obs.p_or, obs.p_ex, obs.gen_p, obs.load_p, obs.storage_power]):
            powers[self.kinds == kind] = mw[self.elements[self.kinds == kind]]
        return np.asarray((powers - self.mean) / self.std)

    def frame(self, obs: Any) -> Array:
        in_maintenance = obs.time_next_maintenance == 0
        lines = [obs.rho, obs.rho >= self.danger_rho, obs.timestep_overflow / 3, in_maintenance]
        frame, is_line = np.zeros((len(self.kinds), 5)), self.kinds <= EXTREMITY
        frame[:, 0] = self.powers(obs)
        frame[is_line, 1:] = np.stack(lines, axis=1)[self.elements[is_line]]
        return frame

    def part(self, obs: Any, part: str) -> list[Array]:
        if part == "loading":
            return [obs.rho]
        if part == "power":
            return [self.powers(obs)[self.kinds != EXTREMITY]]
        if part == "topology":
            return [np.maximum(obs.topo_vect - 1, -1)]
        if part == "overflow":
            return [np.minimum(obs.timestep_overflow / 3, 4)]
        if part == "cooldown":
            timers = [obs.time_before_cooldown_line, obs.time_before_cooldown_sub]
            return [np.minimum(steps / 3, 4) for steps in timers]
        if part == "maintenance":
            steps = obs.time_next_maintenance
            return [np.where(steps < 0, 0, np.maximum(1 - steps / MAINTENANCE_HORIZON, 0))]
        if part == "time":
            angle = 2 * np.pi * (obs.hour_of_day + obs.minute_of_hour / 60) / 24
            return [np.sin(angle), np.cos(angle)]
        target, actual = obs.target_dispatch / 10, obs.actual_dispatch / 10
        return [target, actual, obs.curtailment_limit, obs.storage_charge / 10]


class Agent(BaseAgent):  # type: ignore[misc,unused-ignore]
    """Asks the policy when rlg would, and otherwise takes the idle step that rlg would."""

    def __init__(self, action_space: Any, description: Json, model: bytes) -> None:
        super().__init__(action_space)
        self.description, self.model = description, model
        self.session: Any = None
        self.observer = Observer(description)
        ends = np.cumsum(action_space.sub_info).tolist()
        self.substations = [range(a, b) for a, b in zip([0, *ends], ends, strict=False)]
        self.reset(None)

    def __getstate__(self) -> Json:
        # A runner with several processes copies its agent, and a session cannot be copied.
        return {**self.__dict__, "session": None}

    def reset(self, obs: Any) -> None:
        self.observer.frames = []
        self.has_decided = False
        self.memory: Array | None = None
        # A line that has never been closed has no busbars to return to.
        self.was_closed = ~np.array(self.description["starts_open"])

    def act(self, observation: Any, reward: float = 0.0, done: bool = False) -> Any:
        vector = self.observer.observe(observation)
        self.was_closed |= observation.line_status
        is_calm = (observation.rho < self.observer.danger_rho).all()
        if self.description["gate"] and self.has_decided and is_calm:
            return self.action_space(self.idle(observation))
        self.has_decided = True
        return self.action_space(self.orders(observation, self.decide(observation, vector)))

    def decide(self, obs: Any, vector: Array) -> Any:
        if self.session is None:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1
            self.session = onnxruntime.InferenceSession(self.model, options)
        shapes = {given.name: given.shape for given in self.session.get_inputs()}
        inputs = {"observation": vector[None]}
        if "mask" in shapes:
            inputs["mask"] = np.array([[self.allows(obs, a) for a in self.description["actions"]]])
        if "state" not in shapes:
            return self.session.run(["action"], inputs)[0][0]
        blank = np.zeros((1, shapes["state"][1]), dtype=np.float32)
        inputs["state"] = blank if self.memory is None else self.memory
        action, self.memory = self.session.run(["action", "next_state"], inputs)
        return action[0]

    def allows(self, obs: Any, layout: str | None) -> bool:
        if layout is None:
            return True
        is_cooling = obs.time_before_cooldown_sub[int(layout.split(":")[0])] > 0
        return self.description["may_switch"] and not (
            self.description["has_cooldowns"] and is_cooling
        )

    def orders(self, obs: Any, action: Any) -> Json:
        if self.description["mode"] == "direct":
            return self.direct(*np.split(action, [obs.dim_topo]))
        entry = self.description["actions"][action]
        if entry is None:
            return self.idle(obs)
        if self.description["mode"] == "listed":
            return dict(copy.deepcopy(entry))
        substation, busbars = entry.split(":")
        return self.layout(obs, int(substation), [int(busbar) for busbar in busbars])

    def direct(self, positions: Array, lines: Array) -> Json:
        orders = {}
        if self.description["sets_busbars"]:
            orders["set_bus"] = np.where(positions == 3, -1, positions)
        if self.description["sets_lines"]:
            orders["set_line_status"] = np.where(lines == 2, -1, lines)
        return orders

    def closable(self, obs: Any) -> Array:
        return np.asarray(~obs.line_status & self.was_closed & (obs.time_before_cooldown_line == 0))

    def layout(self, obs: Any, substation: int, busbars: list[int]) -> Json:
        """Sets a substation, but leaves out the open lines that would make that illegal."""
        orders = np.zeros(obs.dim_topo, dtype=int)
        closable, closings_left = self.closable(obs), self.description["max_closings"]
        for position, busbar in zip(self.substations[substation], busbars, strict=True):
            kind, element = self.observer.kinds[position], self.observer.elements[position]
            if kind <= EXTREMITY and not obs.line_status[element]:
                if closings_left == 0 or not closable[element]:
                    continue
                closings_left -= 1
            if kind != self.description["fixed_kind"]:
                orders[position] = busbar
        return {"set_bus": orders}

    def idle(self, obs: Any) -> Json:
        if obs.line_status.all() and obs.rho.max() < self.description["restore_rho"]:
            for at, positions in enumerate(self.substations):
                if obs.time_before_cooldown_sub[at] == 0 and 2 in obs.topo_vect[positions]:
                    return self.layout(obs, at, [1] * len(positions))
        lines = np.flatnonzero(self.closable(obs)).tolist()
        if not (self.description["reconnect"] and lines):
            return {}
        if self.description["sets_lines"]:
            return {"set_line_status": [(lines[0], 1)]}
        return {"change_line_status": [lines[0]]}
