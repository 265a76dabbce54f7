"""Suites from arrays in memory to the exact solution."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import ours
from calibration import SLACK, Trial
from jobs import accuracy, peer_job
from peers import PRECISIONS, Peer, exact_solvers
from problems import Case, Problem, Vector
from report import Ratio, Row, duration
from suite import Bench, Suite
from timing import CORES, Timing, timed

GROUP_SIZE = 10
PATH_POINTS = 50
CV_POINTS = 20


def _finalists(bench: Bench, case: Case) -> list[tuple[Peer, Trial]]:
    peers = exact_solvers(case)
    if case.folds:
        # The folds are paths, so only the best at a path can win.
        path = replace(case, points=PATH_POINTS, folds=0)
        peers = [peer for peer, _ in bench.finalists(path, peers)]
    return bench.finalists(case, peers)


def _fastest(
    case: Case, finalists: Sequence[tuple[Peer, Trial]], cap: float
) -> tuple[str, Timing[Vector]]:
    """Tries all cores and one, since threads slow some peers down."""
    runs = []
    for peer, trial in finalists:
        job = peer_job(peer, case)
        for threads in [CORES, 1] if trial.accurate else [CORES]:
            timing = timed(*job(trial.tolerance, threads), cap, threads=threads)
            cap = min(cap, SLACK * timing.seconds + 0.05)
            runs.append((f"{peer.name}, tol {trial.tolerance:.0e}", timing))
    return min(runs, key=lambda run: run[1].seconds)


def _race(bench: Bench, case: Case) -> Row:
    name, theirs = _fastest(case, _finalists(bench, case), bench.cap)
    double, single = (timed(*ours.job(case, dtype), bench.cap) for dtype in PRECISIONS.values())
    usable = (bench.excess(case, single) or 0) <= accuracy(case)
    best = single if usable and single.seconds < double.seconds else double
    return [
        case.problem.name,
        *(duration(double), duration(single) if usable else "", bench.error(case, best)),
        *(name, duration(theirs), bench.error(case, theirs)),
        Ratio.of(theirs, best),
    ]


def _suite(title: str, case: Callable[[Problem], Case], two_classes: bool = True) -> Suite:
    return Suite(
        title,
        ["Problem", "normsgd", "From f32", "Error", "Fastest peer", "Time", "Error", "Speed-up"],
        lambda bench, problem: _race(bench, case(problem)),
        lambda bench, problem: _finalists(bench, case(problem)),
        two_classes,
    )


def _own_loss(problem: Problem, factor: float = 1) -> Case:
    return Case(problem, problem.loss, factor)


def _ablation(bench: Bench, problem: Problem) -> Row:
    case = _own_loss(problem)
    default, zero, prox = (
        timed(*job, bench.cap)
        for job in (
            ours.job(case),
            ours.job(case, epochs=0),
            ours.job(case, method="prox-sgd-finish"),
        )
    )
    return [
        problem.name,
        duration(default),
        *(duration(zero), Ratio.of(zero, default)),
        *(duration(prox), Ratio.of(prox, default)),
        ", ".join(bench.error(case, timing) for timing in (default, zero, prox)),
    ]


_logistic = partial(Case, loss="logistic")
_squared = partial(Case, loss="squared")

SUITES = {
    "exact": _suite("The exact solution", _own_loss, two_classes=False),
    "larger-alpha": _suite("Ten times the alpha", partial(_own_loss, factor=10), False),
    "smaller-alpha": _suite("A fifth of the alpha", partial(_own_loss, factor=0.2), False),
    "lasso": _suite("The lasso", _squared),
    "elastic-net": _suite("The elastic net", partial(_logistic, l1_ratio=0.5)),
    "ridge": _suite("The ridge", partial(_logistic, l1_ratio=0)),
    "squared-hinge": _suite("The squared hinge", partial(Case, loss="squared-hinge", factor=2)),
    "huber": _suite("The Huber loss", partial(Case, loss="huber")),
    "poisson": _suite("The Poisson loss", partial(Case, loss="poisson")),
    "group-lasso": _suite(
        f"The group lasso, in groups of {GROUP_SIZE} columns",
        partial(_squared, group_size=GROUP_SIZE),
    ),
    "path": _suite(f"A path of {PATH_POINTS} alphas", partial(_logistic, points=PATH_POINTS)),
    "cv": _suite(
        f"5-fold cross-validation of {CV_POINTS} alphas, and a refit",
        partial(_logistic, points=CV_POINTS, folds=5),
    ),
    "softmax": _suite("Softmax on the 20 Newsgroups", _own_loss, two_classes=False),
    "small": _suite("Small files", _own_loss, two_classes=False),
    "ablation": Suite(
        "The same finish from other starts",
        ["Problem", "From Norm-SGD", "From zero", "Ratio", "From Prox-SGD", "Ratio", "Errors"],
        _ablation,
        two_classes=False,
    ),
}
