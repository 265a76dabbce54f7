"""Turns a solver and a case into something to time, and a measure of what it found.

The measure is the objective at each alpha or, for cross-validation, the held-out loss.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from peers import Peer, Solve
from problems import Case, Vector
from timing import in_parallel

REFIT_STRIDE = 4
"""The refit goes by every fourth alpha, since the peers are slower from a cold start."""


class Job(NamedTuple):
    run: Callable[[], Any]
    measure: Callable[[Any], Vector]


class PeerJob(Protocol):
    def __call__(self, tolerance: float, threads: int) -> Job: ...


def accuracy(case: Case) -> float:
    """How near the best known values, relatively, counts as solved.

    Held-out losses only rank alphas, and their standard error is some ten times this.
    """
    return 1e-3 if case.folds else 1e-6


def peer_job(peer: Peer, case: Case) -> PeerJob:
    """Lets the peer compile and convert the data, here in the parent process."""
    if peer.compiles:
        tiny = case.miniature()
        peer.prepare(tiny)(tiny.alphas, peer.first_tolerance / 100, 1)
    if case.folds:
        return cross_validation(peer.prepare, case)
    solve, alphas = peer.prepare(case), case.alphas
    return lambda tolerance, threads: Job(
        partial(solve, alphas, tolerance, threads), case.objectives
    )


def cross_validation(prepare: Callable[[Case], Solve], case: Case) -> PeerJob:
    """A warm-started path for each fold, in parallel, and a refit. Splitting is off the clock."""
    alphas, whole = case.alphas, prepare(case)

    def part(rows: Any) -> Case:
        return replace(case, problem=case.problem.rows(rows))

    held_out = [case.fold_of_row == fold for fold in range(case.folds)]
    folds = [(prepare(part(~rows)), part(rows)) for rows in held_out]
    shares = np.bincount(case.fold_of_row)

    def score(solve: Solve, held: Case, tolerance: float) -> Vector:
        return held.losses(solve(alphas, tolerance, 1))

    def run(tolerance: float, threads: int) -> Vector:
        scores = in_parallel([partial(score, *fold, tolerance) for fold in folds], threads)
        losses: Vector = np.average(scores, axis=0, weights=shares)
        best = int(losses.argmin())
        whole(alphas[best % REFIT_STRIDE : best + 1 : REFIT_STRIDE], tolerance, threads)
        return losses

    return lambda tolerance, threads: Job(partial(run, tolerance, threads), np.asarray)
