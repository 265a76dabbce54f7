"""Fits on a local Dask cluster, beside the fit in memory and dask-ml's L1 logistic regression.

It needs normsgd[dask] and dask-ml. The rows are on the workers before any clock
starts. dask-ml penalises its intercept, so its error is measured on that objective.
"""

import argparse
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle, pairwise
from pathlib import Path
from typing import Any, TypeVar

import dask
import dask.array as da
import joblib
import numpy as np
import scipy.sparse as sp
from distributed import Client, wait
from normsgd import SparseClassifier

from generated import RECIPES
from problems import Case, Model, Problem, labelled, load
from report import Ratio, Row, duration, print_table
from timing import Timing

T = TypeVar("T")

PEER_SOLVERS = ["admm", "proximal_grad"]


@contextmanager
def on_workers(problem: Problem, options: argparse.Namespace) -> Iterator[tuple[Any, Any]]:
    """X and y in equal blocks, dealt out to the workers of a new cluster."""
    cuts = list(pairwise(np.linspace(0, len(problem.y), options.blocks + 1, dtype=int).tolist()))

    def place(values: Any, folder: str) -> Iterator[Any]:
        for (start, stop), worker in zip(cuts, cycle(client.nthreads())):
            joblib.dump(block := values[start:stop], file := Path(folder, "block"))
            wait(loaded := client.submit(joblib.load, file, workers=worker, pure=False))
            yield da.from_delayed(dask.delayed(loaded), block.shape, meta=block[:0])

    with Client(n_workers=options.workers, threads_per_worker=1, dashboard_address=None) as client:
        with tempfile.TemporaryDirectory() as folder:
            arrays = problem.x, 1.0 * (problem.y > 0)
            wait(both := dask.persist(*(da.concatenate(list(place(a, folder))) for a in arrays)))
        yield both


def best_of(runs: int, job: Callable[[], T], cap: float) -> Timing[T]:
    def stop(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, stop)
    timings = []
    for _ in range(runs):
        signal.setitimer(signal.ITIMER_REAL, cap)
        try:
            start, found = time.perf_counter(), job()
        except TimeoutError:
            return Timing(cap)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        timings.append(Timing(time.perf_counter() - start, found))
    return min(timings, key=lambda timing: timing.seconds)


def objective(case: Case, fitted: Any) -> float:
    return float(case.objectives([Model(fitted.coef_, fitted.intercept_)])[0])


def peer(case: Case, x: Any, y: Any, solver: str, cap: float) -> Timing[Any]:
    from dask_ml.linear_model import LogisticRegression

    name, _, iterations = solver.partition(":")
    model = LogisticRegression(
        "l1",
        C=1 / (case.alphas[0] * len(y)),
        fit_intercept=False,
        solver=name,
        max_iter=int(iterations or 100),
        tol=0,
        solver_kwargs={"normalize": False},
    )
    return best_of(1, lambda: model.fit(x, y), cap)


def peers(case: Case, options: argparse.Namespace, ours: Timing[Any]) -> Iterator[Row]:
    """dask-ml's intercept is a penalised column of ones, which it cannot add to sparse blocks."""
    problem, ones = case.problem, np.ones((len(case.problem.y), 1))
    rows = sp.hstack([problem.x, ones], "csr") if problem.sparse else np.hstack([problem.x, ones])
    own = Case(replace(problem, x=rows), case.loss)
    least = SparseClassifier(own.alphas[0], intercept=False).fit(rows, problem.y).objective_
    for solver in options.peers:
        with on_workers(own.problem, options) as (x, y):
            if problem.sparse:
                from sparse import COO

                # It fails on scipy's matrices.
                wait(x := x.map_blocks(COO, meta=COO.from_numpy(np.empty((0, 0)))).persist())
            timing = peer(own, x, y, solver, options.cap)
        error = "" if timing.capped else f"{objective(own, timing.result()) / least - 1:.0e}"
        yield [f"dask-ml, {solver}", duration(timing), error, "", "", "", Ratio.of(timing, ours)]


def race(options: argparse.Namespace) -> Iterator[Row]:
    if recipe := RECIPES.get(options.problem):
        x, y = recipe._replace(shape=(options.rows, *recipe.shape[1:])).make()
        problem = replace(labelled(options.problem, x, y), divisor=options.divisor)
    else:
        problem = load(Path(options.problem), options.divisor)
    case = Case(problem, "logistic")

    def fit(x: Any, y: Any) -> Timing[Any]:
        return best_of(3, lambda: SparseClassifier(case.alphas[0]).fit(x, y), options.cap)

    whole = fit(problem.x, problem.y)
    with on_workers(problem, options) as (x, y):
        parts = fit(x, y)
    error = objective(case, parts.result()) / objective(case, whole.result()) - 1
    traffic = parts.result().traffic_
    sizes = (f"{traffic[way] / 1e6:.3g} MB" for way in ("sent", "received"))
    yield ["normsgd in memory", duration(whole), "", "", "", "", ""]
    yield ["normsgd on Dask", duration(parts), f"{error:.0e}", str(traffic["rounds"]), *sizes, ""]
    if options.peers:
        yield from peers(case, options, parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", help="a generated one, such as sensors, or a LIBSVM file")
    parser.add_argument("--rows", type=int, default=200_000, help="of a generated problem")
    parser.add_argument("--divisor", type=float, default=100, help="alpha is alpha_max over this")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--blocks", type=int, default=4)
    parser.add_argument("--cap", type=float, default=120, help="the most seconds for one fit")
    parser.add_argument("--peers", nargs="*", default=PEER_SOLVERS, metavar="SOLVER[:ITERATIONS]")
    options = parser.parse_args()
    headings = ["Fit", "Time", "Error", "Rounds", "Sent", "Received", "Our speed-up"]
    print_table(Path(options.problem).name, headings, race(options))


if __name__ == "__main__":
    main()
