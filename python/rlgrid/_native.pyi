from collections.abc import Callable, Sequence
from os import PathLike
from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Path: TypeAlias = str | PathLike[str]
_Ended: TypeAlias = tuple[
    int, NDArray[np.float32], list[NDArray[np.float64]], list[float], str | None, str | None
]

VERSION: str

@final
class Setup:
    def __new__(
        cls,
        settings: str,
        config: _Path | None,
        plugins: Sequence[_Path],
        adapters: Callable[[], object] | None,
    ) -> Setup: ...
    def envs(self) -> list[str]: ...

@final
class Tasks:
    def __new__(
        cls, setup: Setup, count: int, autoreset: str, signals: Sequence[str], threads: int
    ) -> Tasks: ...
    def spec(self) -> str: ...
    def rewind(self, at: int, split: str, seed: int, next: int, stride: int) -> None: ...
    def reset(self, chosen: Sequence[bool]) -> NDArray[np.float32]: ...
    def step(
        self, actions: NDArray[np.float64]
    ) -> tuple[
        NDArray[np.float32],
        NDArray[np.float64],
        NDArray[np.bool_],
        NDArray[np.bool_],
        NDArray[np.uint64],
        NDArray[np.float64],
        list[_Ended],
    ]: ...
    def masks(self) -> NDArray[np.bool_]: ...
    def signal(self, name: str) -> NDArray[np.float64]: ...
    def picture(self) -> str | None: ...

@final
class Actors:
    def act(
        self,
        observations: NDArray[np.float32],
        masks: NDArray[np.bool_],
        starts: Sequence[bool] | None,
    ) -> NDArray[np.float64]: ...

@final
class Model:
    def __new__(cls, path: _Path) -> Model: ...
    def spec(self) -> str: ...
    def config(self) -> str: ...
    def actors(self, setup: Setup, count: int, wrapped: bool) -> Actors: ...
    def evaluate(
        self, setup: Setup, split: str, episodes: int | None, threads: int
    ) -> list[tuple[str, float]]: ...

def train(
    setup: Setup,
    out: _Path | None,
    resume: _Path | None,
    threads: int,
    callback: Callable[[int, float | None], object] | None,
) -> str: ...
def main(launcher: Sequence[str], arguments: Sequence[str]) -> int: ...
def built_in_envs() -> list[str]: ...
