"""How near `minimize` comes to the optimum with its defaults, and for how many gradients.

"Left" is the share of the start's excess objective that remains, and "wrong" counts the members by
which the structure differs from the optimum's. No figure depends on the machine's speed.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from itertools import count
from statistics import geometric_mean
from typing import Any

import copt
import numpy as np
from normsgd import minimize, penalties

from functions import Function, generated, held_out, shared
from report import Ratio, Row, print_table

SETS = {"shared": shared, "generated": generated, "held-out": held_out}
GOAL, MOST_PASSES = 1e-6, 3000

Case = tuple[int, Function, Any]


def noisy(cases: list[Case]) -> Row:
    """Medians and sums over the seeds."""
    calls, left, limits, wrong, theirs, settled = [], [], [], 0, 0, 0
    for seed, f, best in cases:
        ours, other = (
            minimize(f.grad, f.x0, f.penalty, method=method, seed=seed, trace_every=None)
            for method in ("auto", "prox-sgd")
        )
        calls.append(ours.steps + ours.probes)
        left.append(max(f.left(ours.x, best), 1e-16))
        wrong, theirs = wrong + f.wrong(ours.x, best), theirs + f.wrong(other.x, best)
        settled += ours.status == "settled"
        if left[-1] > 1e-3:
            sampled = f.resampled(10_000 * f.batch, np.random.default_rng(seed))
            limits.append(f"{left[-1]:.1e} for {f.left(f.solve(sampled), best):.1e}")
    cells = f"{geometric_mean(left):.1e}", f"{max(left):.1e}", ", ".join(limits), f"{max(calls):,}"
    return [cases[0][1].name, *cells, f"{settled} of {len(cases)}", str(wrong), str(theirs)]


def exact(cases: list[Case]) -> Row:
    left, wrong, converged = [], 0, 0
    for seed, f, best in cases:
        ours = minimize(f.grad, f.x0, f.penalty, value=f.value, full_grad=f.full_grad, seed=seed)
        left.append(f.left(ours.x, best))
        wrong, converged = wrong + f.wrong(ours.x, best), converged + (ours.status == "converged")
    return [cases[0][1].name, f"{max(left):.0e}", str(wrong), f"{converged} of {len(cases)}"]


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


def rows(cases: list[Case]) -> Row:
    """Geometric means over the seeds, of passes over the rows."""
    figures = []
    for seed, f, best in cases:
        least, start = f.objective(best), f.objective(f.x0)

        def is_near(x: Any, f: Function = f, bar: float = least + GOAL * (start - least)) -> bool:
            return f.objective(x) <= bar

        ours, iterations = our_passes(f, seed, is_near), accelerated_iterations(f, is_near)
        svrg = svrg_passes(f, seed, is_near, min(2 * iterations, 10 * ours))
        ratios = (min(passes * iterations, svrg, 10 * ours) / ours for passes in (2, 1))
        figures.append((ours, 2 * iterations, svrg, *ratios))
    means = [geometric_mean(column) for column in zip(*figures, strict=True)]
    cells = (f"{value:,.1f}" if value < 2 * MOST_PASSES - 1 else "more" for value in means[:3])
    return [cases[0][1].name, *cells, *map(Ratio, means[3:])]


TABLES = {
    "noisy": (
        noisy,
        "From noisy gradients",
        "Left|At worst|Above 1e-3, and what the sampled rows' minimiser leaves|Calls|Settled|Wrong"
        "|Prox-SGD's wrong",
    ),
    "exact": (exact, "With the exact gradient", "Left at worst|Wrong|Converged"),
    "rows": (
        rows,
        "Passes to leave 1e-6",
        "`minimize`|Accelerated|SVRG|Ratio, up to 10|The same at one pass an iteration",
    ),
}


def problems(sets: list[str], seeds: int) -> Iterator[list[Case]]:
    for name in sets:
        for versions in zip(*(SETS[name](seed) for seed in range(seeds)), strict=True):
            yield [(seed, f, f.solve(f)) for seed, f in enumerate(versions)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for row, title, headings in map(TABLES.__getitem__, given.tables):
        found = map(row, problems(given.sets, given.seeds))
        print_table(title, ["Problem", *headings.split("|")], found)
