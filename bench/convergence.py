"""How near `minimize` comes to the optimum with its defaults, and for how many gradients.

"Left" is the share of the start's excess objective that remains, and "wrong" counts the members by
which the structure differs from the optimum's. No figure depends on the machine's speed.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from statistics import geometric_mean
from typing import Any

import copt
import numpy as np
from normsgd import minimize, penalties

from functions import Function, generated, held_out, shared
from report import Row, print_table

SETS = {"shared": shared, "generated": generated, "held-out": held_out}
CALLS, GOAL, MOST_PASSES = 10_000, 1e-6, 3000

Case = tuple[int, Function]


@cache
def noisy_run(seed: int, f: Function) -> tuple[float, float, bool, int, int]:
    """What is left, its share of the target, whether it settled, our wrong members, Prox-SGD's."""
    ours, other = (
        minimize(f.grad, f.x0, f.penalty, method=method, seed=seed, trace_every=None)
        for method in ("auto", "prox-sgd")
    )
    assert ours.steps + ours.probes <= CALLS
    left, target = max(f.left(ours.x), 1e-9), 1e-3
    if left > target:
        sampled = f.resampled(CALLS * f.batch, np.random.default_rng(seed))
        target = max(target, 3 * f.left(sampled.best))
    return left, left / target, ours.status == "settled", f.wrong(ours.x), f.wrong(other.x)


def noisy(cases: list[Case]) -> Row:
    left, shares, settled, *wrong = zip(*(noisy_run(*case) for case in cases), strict=True)
    counts = (f"{sum(flags)} of {len(cases)}" for flags in ([s <= 1 for s in shares], settled))
    cells = f"{geometric_mean(left):.0e}", f"{max(left):.0e}", *counts
    return [*cells, *(str(sum(column)) for column in wrong)]


@cache
def exact_run(seed: int, f: Function) -> tuple[float, int, bool]:
    options: Any = {"value": f.value, "full_grad": f.full_grad, "trace_every": None}
    ours = minimize(f.grad, f.x0, f.penalty, seed=seed, **options)
    return f.left(ours.x), f.wrong(ours.x), ours.status == "converged"


def exact(cases: list[Case]) -> Row:
    left, wrong, converged = zip(*(exact_run(*case) for case in cases), strict=True)
    return [f"{max(*left, 0):.0e}", str(sum(wrong)), f"{sum(converged)} of {len(cases)}"]


def our_passes(f: Function, seed: int, is_near: Callable[[Any], bool]) -> float:
    """Every row counts, those of the probes too."""
    sizes = []

    def grad(x: Any, rows: Any) -> Any:
        sizes.append(len(rows))
        return f.gradient(x, rows)

    def stop(x: Any, _: int) -> bool:
        return max(sizes) > batch and is_near(x)

    batch = min(f.batch, 32)
    ours = minimize(grad, f.x0, f.penalty, samples=f.rows, batch=batch, seed=seed, callback=stop)
    return sum(sizes) / f.rows if is_near(ours.x) else np.inf


def accelerated_iterations(f: Function, is_near: Callable[[Any], bool]) -> float:
    """Its iterations at best: with its line search, or a fixed step near the one that this finds.

    copt makes two passes in each, of which one is for its certificate, or more to search.
    """
    shape, least, last = f.x0.shape, float(MOST_PASSES), {}

    def goes_on(state: dict[str, Any]) -> bool:
        last.update(state)
        is_lost = not np.isfinite(state["x"]).all()
        return not (is_lost or is_near(state["x"].reshape(shape)) or last["n_iterations"] >= least)

    # Its line search starts from a step that suits an objective of about 1.
    unit = abs(f.objective(f.x0)) or abs(f.full_grad(f.x0)).max()
    steps: list[Any] = ["backtracking"]
    for step in steps:
        copt.minimize_proximal_gradient(
            lambda x: (
                f.value(x.reshape(shape)) / unit,
                f.full_grad(x.reshape(shape)).ravel() / unit,
            ),
            f.x0.ravel(),
            lambda z, step: f.penalty.prox(z.reshape(shape), step / unit).ravel(),
            jac=True,
            tol=0,
            max_iter=MOST_PASSES + 1,
            callback=goes_on,
            step=step,
            accelerated=True,
        )
        if is_near(last["x"].reshape(shape)):
            least = min(least, last["n_iterations"])
        if step == "backtracking":
            steps += [lambda _, size=last["current_step_size"] * 2**k: size for k in range(-1, 5)]
    return least


def svrg_passes(f: Function, seed: int, is_near: Callable[[Any], bool], most: float) -> float:
    """The steps of copt's SVRG, which itself takes only linear models, at the best of its sizes.

    An epoch is a pass for the snapshot, and two gradients of each row in a random order.
    """
    rng, least, slow = np.random.default_rng(seed), np.inf, np.inf
    # An SVD for each row would take minutes.
    batch = 8 if isinstance(f.penalty, penalties.Nuclear) else 1
    move = 1e-3 * f.full_grad(f.x0) / np.linalg.norm(f.full_grad(f.x0))
    curvature = np.linalg.norm(f.full_grad(f.x0 - move) - f.full_grad(f.x0)) / 1e-3
    for power in range(2, -22, -1):
        x, step, objectives = f.x0, 2.0**power / curvature, [f.objective(f.x0)]
        for passes in count(3, 3):
            if passes > min(most, least + 3):
                break
            snapshot, mean = x, f.full_grad(x)
            for rows in np.array_split(rng.permutation(f.rows), f.rows // batch):
                gradient = f.gradient(x, rows) - f.gradient(snapshot, rows) + mean
                x = f.penalty.prox(x - step * gradient, step)
                if not abs(x).max() < 1e6:
                    break
            objectives.append(f.objective(x))
            if is_near(x) or not objectives[-1] < objectives[-2]:
                break
        if is_near(x):
            least = min(least, passes)
        elif len(objectives) > 1 and objectives[-1] < objectives[-2]:
            # It was stable but slow. Once shorter steps do worse still, the search is over.
            if objectives[-1] > slow or np.isfinite(least):
                break
            slow = objectives[-1]
    return least


@cache
def passes(seed: int, f: Function) -> tuple[float, ...]:
    least, start = f.objective(f.best), f.objective(f.x0)

    def is_near(x: Any) -> bool:
        return f.objective(x) <= least + GOAL * (start - least)

    ours, iterations = our_passes(f, seed, is_near), accelerated_iterations(f, is_near)
    svrg = svrg_passes(f, seed, is_near, min(2 * iterations, 10 * ours))
    ratios = (min(each * iterations, svrg, 10 * ours) / ours for each in (2, 1))
    return ours, 2 * iterations, svrg, *ratios


def rows(cases: list[Case]) -> Row:
    means = [geometric_mean(each) for each in zip(*(passes(*case) for case in cases), strict=True)]
    cells = (f"{value:,.1f}" if value < 2 * MOST_PASSES - 1 else "more" for value in means[:3])
    return [*cells, *(f"{ratio:.1f}×" for ratio in means[3:])]


TABLES = {
    "noisy": (noisy, "Left|At worst|On target|Settled|Wrong|Prox-SGD's"),
    "exact": (exact, "Left at worst|Wrong|Converged"),
    "passes": (rows, "`minimize`|Accelerated|SVRG|Ratio|At one pass an iteration"),
}


def lines(cells: Callable[[list[Case]], Row], sets: dict[str, list[list[Case]]]) -> Iterator[Row]:
    """A line for each problem over its seeds, and one for each set."""
    for name, problems in sets.items():
        yield from ([cases[0][1].name, *cells(cases)] for cases in problems)
        if problems:
            yield [f"**All {name}**", *cells([case for cases in problems for case in cases])]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    sets = {}
    for name in given.sets:
        versions = zip(*map(SETS[name], range(given.seeds)), strict=True)
        sets[name] = [list(enumerate(each)) for each in versions]
    for title in given.tables:
        cells, headings = TABLES[title]
        print_table(title.capitalize(), ["Problem", *headings.split("|")], lines(cells, sets))
