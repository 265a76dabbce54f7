"""Robust PCA of random matrices beside its peers, for `bench/run video matrices`."""

import contextlib
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from normsgd import RobustPCA
from pyrpca import rpca_pcp_ialm
from rpca import RobustPCA as AltProj

from report import Ratio, Row, duration
from timing import CORES, WALL, Timing, timed

# Rows, columns, rank, noise, and the share that is missing.
MATRICES = [
    (100, 100, 3, 0, 0),
    (1000, 1000, 10, 0, 0),
    (1000, 1000, 10, 0.1, 0),
    (1000, 1000, 60, 0, 0),
    (20000, 100, 5, 0.01, 0),
    (200, 10000, 5, 0.01, 0),
    (1000, 1000, 10, 0.01, 0.4),
]
CAP = 120
ONCE = replace(WALL, patience=1e-9)


def altproj(matrix: np.ndarray, rank: int, factor: float, steps: int) -> np.ndarray:
    """rpca subtracts the mean, outliers and all, which takes one more component."""
    beta = factor / (2 * matrix.size**0.25)
    model = AltProj(rank + 1, max_iter=steps, tol=0, beta=beta, verbose=False)
    with open(os.devnull, "w") as sink, contextlib.redirect_stdout(sink):
        return model.fit(matrix).low_rank_ + model.mean_


def pursuit(matrix: np.ndarray, tol: float) -> np.ndarray:
    return rpca_pcp_ialm(matrix, max(matrix.shape) ** -0.5, tol=tol, verbose=False)[0]


def quickest(
    ladders: Iterable[Iterable[Callable[[], Any]]],
    error: Callable[[Any], float],
    target: float,
    best: Timing[float],
) -> Timing[float]:
    """Climbs each ladder of ever longer runs until one meets `target` or loses to `best`."""
    for ladder in ladders:
        for job in ladder:
            run = timed(job, error, best.seconds, ONCE, threads=1)
            if run.capped:
                break
            if run.result() <= target:
                # NumPy and SciPy each have their own threads, which may get in each other's way.
                runs = [best, run, *(timed(job, error, CAP, threads=n) for n in (1, CORES))]
                best = min(runs, key=lambda run: run.seconds)
                break
    return best


def matrix_row(rows: int, columns: int, rank: int, noise: float, missing: float) -> Row:
    rng = np.random.default_rng(0)
    clean = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns)) / rank**0.5
    gross = (rng.random(clean.shape) < 0.05) * rng.uniform(-10, 10, clean.shape)
    matrix = rng.normal(clean, noise) + gross
    matrix[rng.random(clean.shape) < missing] = np.nan

    def error(found: np.ndarray) -> float:
        return float(np.linalg.norm(found - clean) / np.linalg.norm(clean))

    ours = timed(lambda: RobustPCA().fit(matrix).low_rank_, error, CAP)
    name = f"{rows:,} × {columns:,}, rank {rank}" + f", noise {noise}" * (noise > 0)
    cells = [f"{ours.result():.0e}", duration(ours)]
    if missing:
        return [f"{name}, {missing:.0%} missing", *cells, "neither can", "", ""]
    steps, tols = (4, 6, 8, 11, 15, 25), (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
    ladders = [[partial(altproj, matrix, rank, f, n) for n in steps] for f in (1, 2, 4)]
    target = max(2 * ours.result(), 1e-5)
    first = quickest(ladders, error, target, Timing(2))
    best = quickest([[partial(pursuit, matrix, tol) for tol in tols]], error, target, first)
    peer = "" if best.capped else "rpca" if best is first else "pyrpca"
    return [name, *cells, peer, duration(best), Ratio.of(best, ours)]
