"""Settings as the native module takes them."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from rlgrid import _native

StrPath: TypeAlias = str | os.PathLike[str]
Settings: TypeAlias = Mapping[str, Any]


def make_setup(
    settings: Settings | None,
    named: Settings,
    config: StrPath | None = None,
    plugins: Sequence[StrPath] = (),
    adapters: Callable[[], object] | None = None,
) -> _native.Setup:
    """As on the command line: the file, then the `named` arguments, then `settings`."""
    given = {key: value for key, value in named.items() if value is not None}
    for key, value in (settings or {}).items():
        if isinstance(value, Mapping):
            given.update({f"{key}.{name}": inner for name, inner in value.items()})
        else:
            given[key] = value
    for key, value in given.items():
        try:
            json.dumps(value, default=_plain, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise ValueError(f"setting `{key}`: {error}") from None
    return _native.Setup(json.dumps(given, default=_plain), config, plugins, adapters)


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"{value!r} is not a number, text, list or table")
