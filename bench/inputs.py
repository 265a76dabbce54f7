"""Generated data files for the benchmarks of the command line, and runs of that command."""

import bz2
import gzip
import json
import lzma
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute
import scipy.sparse as sp

from problems import Matrix, Vector
from timing import command, once

NORMSGD = os.environ.get("NORMSGD", "normsgd")
REPEATS = 5

Rng = np.random.Generator
COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": lambda data: gzip.compress(data, 4),
    ".bz2": bz2.compress,
    ".xz": lambda data: lzma.compress(data, preset=1),
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def _labels(rng: Rng, x: Matrix, planted: int) -> Vector:
    score = x[:, :planted] @ rng.normal(size=planted)
    return np.sign(2 * (score - score.mean()) / score.std() + rng.logistic(size=len(score)))


def _dense(rng: Rng, rows: int, columns: int, decimals: int | None) -> tuple[Matrix, Vector]:
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1)) / 2
    return x if decimals is None else x.round(decimals), _labels(rng, x, min(columns, 20))


def _sparse(rng: Rng, rows: int, columns: int, per_row: int, ones: bool) -> tuple[Matrix, Vector]:
    """A few columns are common and most are rare, as words are."""
    ids = (columns ** rng.random(rows * per_row)).astype(np.int32) - 1
    x = sp.csr_matrix((rng.random(len(ids)), ids, np.arange(rows + 1) * per_row), (rows, columns))
    x.sum_duplicates()
    x.data = np.ones(x.nnz) if ones else x.data.round(6)
    return x, _labels(rng, x, 1000)


def _customers(rng: Rng, rows: int) -> tuple[Any, Vector]:
    """Six columns of numbers, one of them with gaps, and eight of categories."""
    x, y = _dense(rng, rows, 6, None)
    columns = {f"amount{j}": (x[:, j] * 10**j).round(2) for j in range(6)}
    columns["amount1"][rng.random(rows) < 0.05] = np.nan
    for j, count in enumerate([2, 3, 5, 8, 12, 30, 100, 1000]):
        words = pl.Series([f"{'kind ' * (j % 3)}{'abcdefgh'[j]}{k}" for k in range(count)])
        columns[f"group{j}"] = words.gather(rng.integers(count, size=rows))
    return pl.DataFrame(columns, nan_to_null=True), np.where(y > 0, "yes", "no")


def _orders(rng: Rng, rows: int) -> tuple[Any, Vector]:
    """Mostly distinct words: keys, times, users, and prices as people write them."""
    x, y = _dense(rng, rows, 2, None)
    when = pl.Series(1000 * rng.integers(16 * 10**8, 17 * 10**8, rows)).cast(pl.Datetime("ms"))
    columns = {
        "key": [f"K{key:x}" for key in rng.integers(2**60, size=rows)],
        "when": when,
        "user": [f"user{user}" for user in rng.integers(rows // 10, size=rows)],
        "price": [f"${price:,.2f}" for price in 500 * np.exp(x[:, 0])],
        "items": np.exp(x[:, 1]).astype(int),
    }
    return pl.DataFrame(columns), y


DATA: dict[str, Callable[[Rng, float], tuple[Any, Vector]]] = {
    "short": lambda rng, scale: _dense(rng, int(200_000 * scale), 100, 4),
    "long": lambda rng, scale: _dense(rng, int(100_000 * scale), 100, None),
    "wide": lambda rng, scale: _dense(rng, int(400 * scale), 20_000, 3),
    "tiny": lambda rng, _: _dense(rng, 200, 10, 3),
    "mixed": lambda rng, scale: _customers(rng, int(1_000_000 * scale)),
    "orders": lambda rng, scale: _orders(rng, int(1_000_000 * scale)),
    "words": lambda rng, scale: _sparse(rng, int(50_000 * scale), 200_000, 80, False),
    "clicks": lambda rng, scale: _sparse(rng, int(2_000_000 * scale), 1_000_000, 25, True),
}


def _write_libsvm(x: Matrix, y: Vector, path: Path) -> None:
    def text(numbers: Any) -> Any:
        return pa.array(numbers).cast(pa.string())

    with path.open("w") as out:
        for first in range(0, len(y), 100_000):
            rows, labels = x[first : first + 100_000], y[first : first + 100_000]
            pairs = pa.compute.binary_join_element_wise(
                text(rows.indices + 1), text(rows.data), ":"
            )
            lines = pa.compute.binary_join(pa.ListArray.from_arrays(rows.indptr, pairs), " ")
            out.writelines(map("{:g} {}\n".format, labels, lines.to_pylist()))


def data_of(name: str) -> str:
    return name.partition(".")[0].partition("-")[0]


@dataclass(frozen=True)
class Inputs:
    """A folder of files named DATA[-MANNER].FORMAT[.COMPRESSION]. `scale` multiplies the rows."""

    folder: Path
    scale: float = 1

    def arrays(self, name: str) -> tuple[Any, Vector]:
        return DATA[data_of(name)](np.random.default_rng(0), self.scale)

    def __getitem__(self, name: str) -> Path:
        """It is written by another process, since the threads of polars do not survive a fork."""
        path = self.folder / f"times-{self.scale:g}" / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f"partial-{name}")
            once(lambda: self._write(name, partial))
            partial.rename(path)
        return path

    def _write(self, name: str, path: Path) -> None:
        if path.suffix in COMPRESSORS:
            path.write_bytes(COMPRESSORS[path.suffix](self[Path(name).stem].read_bytes()))
            return
        (x, y), manner = self.arrays(name), Path(name).stem.partition("-")[2]
        if path.suffix in (".csv", ".parquet"):
            frame = pl.DataFrame(x).with_columns(y=pl.Series(y))
            if path.suffix == ".parquet":
                frame.write_parquet(path, compression=manner or "snappy")
            else:
                frame.write_csv(path, quote_style="non_numeric" if manner == "quoted" else None)
        elif path.suffix == ".svm":
            _write_libsvm(sp.csr_matrix(x), y, path)
        elif path.suffix == ".npy":
            dtype, order = np.float32 if manner == "f32" else None, manner == "fortran"
            np.save(path, np.asarray(y if manner == "labels" else x, dtype, "F" if order else "C"))
        else:
            sp.save_npz(path, x.asformat("csc" if manner == "csc" else "csr"), manner == "zipped")


@dataclass(frozen=True)
class Fit:
    """A run of `normsgd fit`: its seconds, its peak resident bytes and what `--json` gave."""

    seconds: float
    peak: float
    summary: dict[str, Any]


def fit(*words: object, cap: int | None = None, repeats: int = REPEATS) -> Fit:
    """The fastest of some runs. The kernel refuses any allocation past the `cap`."""
    limit, memory = (["prlimit", f"--data={cap}"], ["--memory", cap]) if cap else ([], [])

    def run() -> Fit:
        start = time.perf_counter()
        done = command("time", "--format", "%M", *limit, NORMSGD, "fit", *words, *memory, "--json")
        peak = 1024 * float(done.stderr.split()[-1])
        return Fit(time.perf_counter() - start, peak, json.loads(done.stdout))

    return min((run() for _ in range(repeats)), key=lambda found: found.seconds)
