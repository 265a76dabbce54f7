"""Suites for the stochastic methods alone, with no finish."""

from typing import Any

import numpy as np

import ours
from peers import PRECISIONS, sgd_classifier
from problems import Case, Problem
from report import Ratio, Row, duration
from suite import Bench, Suite
from timing import Timing, timed

EPOCHS = 10
FEW_EPOCHS = 2


def _against_scikit_learn(bench: Bench, problem: Problem) -> Row:
    case, cap = Case(problem, "logistic"), bench.cap
    mine, theirs = [], []
    for dtype in PRECISIONS.values():
        mine.append(timed(*ours.job(case, dtype, method="norm-sgd", epochs=EPOCHS), cap))
        theirs.append(timed(sgd_classifier(case, EPOCHS, dtype), case.objectives, cap))
    best, peer = (min(runs, key=lambda run: run.seconds) for runs in (mine, theirs))

    def objective(timing: Timing[Any]) -> str:
        return "" if timing.capped else f"{timing.result()[0]:.5f}"

    return [
        problem.name,
        *(duration(best), objective(best), duration(peer), objective(peer)),
        Ratio.of(peer, best),
    ]


def _epoch(bench: Bench, problem: Problem) -> Row:
    def cost(method: str) -> Timing[bool]:
        """The difference of two runs leaves out the preparation."""
        jobs = (ours.job(case, method=method, epochs=n) for n in (EPOCHS, FEW_EPOCHS))
        long, short = (
            timed(job.run, lambda fit: fit.summary_["epochs"], bench.cap) for job in jobs
        )
        return Timing((long.seconds - short.seconds) / (long.result() - short.result()), True)

    case = Case(problem, "logistic")
    norm, prox = cost("norm-sgd"), cost("prox-sgd")
    return [problem.name, duration(norm), duration(prox), Ratio.of(norm, prox)]


def _support(bench: Bench, problem: Problem) -> Row:
    def support(**settings: Any) -> set[Any]:
        job = ours.job(Case(problem, "logistic"), **settings)
        return timed(job.run, lambda fit: set(np.flatnonzero(fit.coef_)), bench.cap).result()

    exact = support()
    row: list[str | Ratio] = [problem.name, f"{len(exact):,}"]
    for method in ("norm-sgd", "prox-sgd"):
        found = support(method=method, epochs=EPOCHS)
        row += [f"{len(found & exact) / len(exact):.1%}", Ratio(len(found) / len(exact))]
    return row


SUITES = {
    "sgd": Suite(
        f"{EPOCHS} epochs, with preparation",
        ["Problem", "Norm-SGD", "Objective", "SGDClassifier", "Objective", "Speed-up"],
        _against_scikit_learn,
    ),
    "epoch": Suite("One epoch", ["Problem", "Norm-SGD", "Prox-SGD", "Ratio"], _epoch),
    "support": Suite(
        f"The exact solution's nonzeros after {EPOCHS} epochs",
        ["Problem", "Nonzeros", "Norm-SGD finds", "Its size", "Prox-SGD finds", "Its size"],
        _support,
    ),
}
