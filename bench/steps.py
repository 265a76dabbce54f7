"""A step of `minimize` beside a numpy loop's and copt's, on a gradient that costs next to nothing.

The loop takes the same steps, in place where numpy allows. copt takes Prox-SGD's. Neither keeps a
trace, and `minimize` keeps its default one.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from typing import Any

import copt
import copt.penalty
import numpy as np
from normsgd import minimize, penalties

from report import Ratio, Row, print_table
from timing import Timing, timed

STEP, PROX_STEP, GROUP = 0.1, 1.0, 10


def soft_threshold(z: Any, by: float, x: Any) -> None:
    np.subtract(z, np.minimum(np.maximum(z, -by, out=x), by, out=x), out=x)


def shorten_rows(z: Any, by: float, x: Any) -> None:
    lengths = np.sqrt(np.einsum("ij,ij->i", z, z) / z.shape[1])
    np.multiply(z, (1 - by / np.maximum(lengths, by))[:, None], out=x)


def shrink_singular_values(z: Any, by: float, x: Any) -> None:
    u, s, vt = np.linalg.svd(z, full_matrices=False)
    rank = np.count_nonzero(s > by)
    np.matmul(u[:, :rank] * (s[:rank] - by), vt[:rank], out=x)


def cases() -> Iterator[tuple[Any, ...]]:
    """A name, the target, the steps, and the prox of normsgd, of the loop and of copt."""
    ours: penalties.Penalty
    normal = np.random.default_rng(0).standard_normal
    for size, steps in (10, 10_000), (1000, 5000), (100_000, 300), (1_000_000, 100):
        proxes = penalties.L1(0.7), (soft_threshold, 0.7), copt.penalty.L1Norm(0.7)
        yield f"L1, {size:,} entries", normal(size), steps, *proxes
    for size, steps in (1000, 1000), (100_000, 100):
        groups = np.arange(size).reshape(-1, GROUP)
        ours, theirs = penalties.GroupLasso(groups // GROUP, 1), copt.penalty.GroupL1(3.2, groups)
        name = f"Groups of {GROUP}, {size:,} entries"
        yield name, normal(groups.shape), steps, ours, (shorten_rows, 1), theirs
    for side, rank, steps in (20, 10, 1000), (200, 5, 100):
        target, weight = normal((side, rank)) @ normal((rank, side)), side**0.5
        ours, theirs = penalties.Nuclear(weight), copt.penalty.TraceNorm(weight, target.shape)
        name = f"Nuclear, {side} × {side}, rank {rank}"
        yield name, target, steps, ours, (shrink_singular_values, weight), theirs


def race(name: str, target: Any, steps: int, ours: Any, loops: Any, copts: Any) -> Row:
    shape = target.shape
    noisy = cycle(target + 0.3 * np.random.default_rng(1).standard_normal((3, *shape)))

    def grad(x: Any, rng: object = None) -> Any:
        return x - next(noisy)

    def loop() -> None:
        (prox, weight), z, x = loops, np.zeros(shape), np.zeros(shape)
        for _ in range(steps):
            direction = grad(x)
            x -= z
            x /= PROX_STEP
            direction -= x
            direction *= STEP
            z -= direction
            prox(z, PROX_STEP * weight, x)

    def with_copt() -> None:
        copt.minimize_proximal_gradient(
            lambda x: (0, grad(x.reshape(shape)).ravel()),
            np.zeros(shape),
            copts.prox,
            jac=True,
            tol=0,
            max_iter=steps - 1,
            step=lambda _: STEP,
        )

    def each_step(job: Callable[[], object]) -> Timing[bool]:
        return Timing(timed(job, lambda _: True, cap=60).seconds / steps, True)

    options: Any = {"steps": steps, "schedule": (STEP, 0, 0), "prox_step": PROX_STEP}
    jobs = partial(minimize, grad, np.zeros(shape), ours, **options), loop, with_copt
    times = [each_step(job) for job in jobs]
    peer = min(times[1:], key=lambda timing: timing.seconds)
    return [name, *(f"{1e6 * each.seconds:,.1f}" for each in times), Ratio.of(peer, times[0])]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    headings = ["Penalty", "`minimize`", "numpy loop", "copt", "Speed-up"]
    print_table("Microseconds a step", headings, (race(*case) for case in cases()))
