"""Gymnasium's spaces, and rlg's."""

from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

Space: TypeAlias = spaces.Space[Any]
Json: TypeAlias = dict[str, Any]


def from_native(space: Json) -> Space:
    if "discrete" in space:
        return spaces.Discrete(space["discrete"])
    if "multi_discrete" in space:
        return spaces.MultiDiscrete(space["multi_discrete"])
    low = [-np.inf if bound is None else bound for bound in space["box"]["low"]]
    high = [np.inf if bound is None else bound for bound in space["box"]["high"]]
    return spaces.Box(np.array(low, np.float32), np.array(high, np.float32))


def actions_to_native(space: Space) -> Json:
    if isinstance(space, spaces.Discrete):
        return {"discrete": int(space.n)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"multi_discrete": space.nvec.ravel().tolist()}
    if isinstance(space, spaces.MultiBinary):
        return {"multi_discrete": [2] * spaces.flatdim(space)}
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return {"box": {"low": _bounds(space.low), "high": _bounds(space.high)}}
    raise ValueError(
        f"actions must be Discrete, MultiDiscrete, MultiBinary or a real Box, not {space}"
    )


def _bounds(bounds: NDArray[Any]) -> list[float | None]:
    return [float(bound) if np.isfinite(bound) else None for bound in bounds.ravel()]


def actions_from_native(space: Space, values: Any, batch: tuple[int, ...] = ()) -> Any:
    """Members of `space`, from rlg's flat numbers that count from 0."""
    actions = np.asarray(values).reshape(batch + (space.shape or ())) + getattr(space, "start", 0)
    return actions.astype(space.dtype)[()]


def describe(space: Space) -> Json:
    """All of a space that flattening observations and shaping actions depend on."""
    if isinstance(space, spaces.Dict):
        return {"dict": [[key, describe(part)] for key, part in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"tuple": [describe(part) for part in space]}
    if isinstance(space, spaces.Discrete):
        return {"n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return {"shape": space.shape, "dtype": str(space.dtype)}
    raise ValueError(f"{space} is not a space that flattens to a fixed length")


def rebuild(described: Json) -> Space:
    if "dict" in described:
        return spaces.Dict([(key, rebuild(part)) for key, part in described["dict"]])
    if "tuple" in described:
        return spaces.Tuple([rebuild(part) for part in described["tuple"]])
    if "n" in described:
        return spaces.Discrete(described["n"], start=described["start"])
    if "nvec" in described:
        return spaces.MultiDiscrete(described["nvec"], start=described["start"])
    return spaces.Box(0, 1, tuple(described["shape"]), np.dtype(described["dtype"]).type)
