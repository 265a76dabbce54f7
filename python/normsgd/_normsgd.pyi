from collections.abc import Sequence
from os import PathLike
from types import SimpleNamespace
from typing import Any, TypeAlias

from ._arrays import Matrix
from ._convert import Array, Reporter

_Fields: TypeAlias = dict[str, Any]
_Coefficients: TypeAlias = tuple[str, Array, Array, Array]
_Background: TypeAlias = tuple[int, Array, float, float]
_Penalty: TypeAlias = tuple[Any, ...]

VERSION: str

def run_command(args: Sequence[str]) -> int: ...
def linear_defaults() -> _Fields: ...
def classifies(loss: str) -> bool | None: ...
def fit_linear(
    x: Matrix,
    y: Array,
    weights: Array | None,
    keywords: _Fields,
    start: _Coefficients | None,
    reporter: Reporter | None,
) -> _Fields: ...
def predict(what: str, x: Matrix, coefficients: _Coefficients, threads: int | None) -> Array: ...
def save_model(
    path: str | PathLike[str],
    coefficients: _Coefficients,
    input: object,
    labels: list[str] | None,
    summary: _Fields,
    keywords: _Fields,
) -> None: ...
def load_model(path: str | PathLike[str]) -> _Fields: ...
def read_libsvm(
    path: str | PathLike[str],
    first_id: int,
    columns: int | None,
    ids: Array | None,
    threads: int | None,
    reporter: Reporter | None,
) -> tuple[tuple[Array, Array, Array], int, Array]: ...
def lowrank_defaults() -> _Fields: ...
def fit_lowrank(frames: Array, keywords: _Fields, reporter: Reporter | None) -> _Fields: ...
def transform(parts: _Background, frames: Array, threads: int | None) -> Array: ...
def low_rank(parts: _Background, weights: Array, out: Array, threads: int | None) -> None: ...
def sparse(
    parts: _Background, frames: Array, weights: Array, out: Array, threads: int | None
) -> None: ...
def minimize_defaults() -> _Fields: ...
def minimize(
    functions: SimpleNamespace, description: _Penalty, start: Array, keywords: _Fields
) -> _Fields: ...
def penalty_value(description: _Penalty, x: Array) -> float: ...
def penalty_prox(description: _Penalty, z: Array, prox_step: float) -> Array: ...
