"""Finite sums for `minimize`, each with its optimum from a plain accelerated gradient method.

A seed changes the data and the units of the objective.
"""

import importlib.util
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from normsgd import penalties

SHARED = Path(__file__).resolve().parents[2] / "shared/cases/problems.py"


@dataclass(eq=False)
class Function:
    name: str
    rows: int
    batch: int
    gradient: Callable[[Any, Any], Any]
    """The mean gradient of some rows."""
    value: Callable[[Any], float]
    x0: Any
    penalty: penalties.Penalty
    members: Callable[[Any], Any]
    """Whether x has each member of the structure."""
    solve: Callable[["Function"], Any]
    noise: Callable[[Any], Any] | None = None
    """Added to the sampled gradient."""

    def grad(self, x: Any, rng: Any) -> Any:
        if self.batch == self.rows:
            gradient = self.full_grad(x)
        else:
            gradient = self.gradient(x, rng.integers(self.rows, size=self.batch))
        return gradient if self.noise is None else gradient + self.noise(rng)

    def full_grad(self, x: Any) -> Any:
        return self.gradient(x, slice(None))

    def objective(self, x: Any) -> float:
        return self.value(x) + self.penalty.value(x)

    @cached_property
    def best(self) -> Any:
        return self.solve(self)

    def left(self, x: Any) -> float:
        """The share of the start's excess objective that remains at x."""
        least = self.objective(self.best)
        return (self.objective(x) - least) / (self.objective(self.x0) - least)

    def wrong(self, x: Any) -> int:
        return int(np.sum(self.members(x) != self.members(self.best)))

    def resampled(self, count: int, rng: Any) -> "Function":
        """The mean over `count` sampled rows, whose minimiser is the best that they allow."""
        times = np.bincount(rng.integers(self.rows, size=count), minlength=self.rows)
        parts = [(k / count, np.flatnonzero(times == k)) for k in np.unique(times)]

        def gradient(x: Any, _: Any) -> Any:
            return sum(share * len(rows) * self.gradient(x, rows) for share, rows in parts)

        return replace(self, gradient=gradient)


def accelerated(f: Function, lipschitz: float) -> Any:
    x = y = f.x0
    count = 0
    for _ in range(50_000):
        new = f.penalty.prox(y - f.full_grad(y) / lipschitz, 1 / lipschitz)
        if abs(new - y).max() <= 1e-13 * abs(new).max():
            break
        count = 0 if np.vdot(y - new, new - x) > 0 else count + 1
        x, y = new, new + count / (count + 3) * (new - x)
    return new


def support(x: Any) -> Any:
    return x != 0


def jumps(x: Any) -> Any:
    return np.diff(x) != 0


def rank(x: Any) -> Any:
    values = np.linalg.svd(x, compute_uv=False)
    return values > 1e-9 * values[0]


def shared(seed: int) -> Iterator[Function]:
    """The problems of ../shared/cases/problems.py, if it is there."""
    spec = importlib.util.spec_from_file_location("shared_problems", SHARED)
    if not (SHARED.exists() and spec and spec.loader):
        return
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    for name, p in module.problems(seed):

        def solve(f: Function, p: Any = p) -> Any:
            return replace(p, gradient=f.gradient).optimum()

        members = rank if p.kind == "nuclear" else support
        yield Function(
            name, p.rows, p.batch, p.gradient, p.value, p.x0, p.penalty(), members, solve
        )


class Maker:
    """Builds the mean of loss(a x, y) over the rows, in some unit."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng([seed, 1])
        self.unit = 10 ** self.rng.uniform(-6, 4)

    def sparse(self, length: int, count: int) -> Any:
        x = np.zeros(length)
        signs = self.rng.choice([-1, 1], count)
        x[self.rng.choice(length, count, replace=False)] = signs * self.rng.uniform(0.5, 2, count)
        return x

    def labels(self, scores: Any) -> Any:
        return np.sign(scores + self.rng.logistic(size=len(scores)))

    def linear(
        self, name: str, a: Any, y: Any, loss: str, penalty: Any, members: Any = support
    ) -> Function:
        value, slope, curvature = LOSSES[loss]
        unit, lipschitz = self.unit, self.unit * curvature * np.linalg.norm(a, 2) ** 2 / len(a)

        def gradient(x: Any, rows: Any) -> Any:
            part = a[rows]
            return unit / len(part) * (part.T @ slope(part @ x, y[rows]))

        def mean(x: Any) -> float:
            return float(unit * value(a @ x, y).sum() / len(a))

        x0 = penalty.prox(np.zeros(a.shape[1:] + y.shape[1:]))
        return Function(
            name,
            len(a),
            32,
            gradient,
            mean,
            x0,
            penalty,
            members,
            lambda f: accelerated(f, lipschitz),
        )


# Each has its value, its slope and a bound on its curvature where these problems go.
LOSSES: dict[str, tuple[Any, Any, float]] = {
    "squared": (lambda u, y: (u - y) ** 2 / 2, lambda u, y: u - y, 1),
    "logistic": (
        lambda u, y: np.logaddexp(0, -y * u),
        lambda u, y: (np.tanh(u / 2) - y) / 2,
        0.25,
    ),
    "poisson": (lambda u, y: np.exp(u) - y * u, lambda u, y: np.exp(u) - y, 60),
    "huber": (
        lambda u, y: np.where(abs(u - y) < 1, (u - y) ** 2 / 2, abs(u - y) - 0.5),
        lambda u, y: np.clip(u - y, -1, 1),
        1,
    ),
    "cauchy": (
        lambda u, y: np.log1p((u - y) ** 2) / 2,
        lambda u, y: (u - y) / (1 + (u - y) ** 2),
        1,
    ),
}


def generated(seed: int) -> Iterator[Function]:
    """The problems that the defaults were chosen on, with those of `shared`."""
    make = Maker(seed)
    rng, unit, linear = make.rng, make.unit, make.linear
    a, noise = rng.normal(size=(2000, 120)), rng.normal(size=2000)
    truth = make.sparse(120, 8)

    groups = np.arange(120) // 6
    scaled = a * rng.uniform(0.1, 3, 120)
    y = make.labels(scaled @ np.where(groups < 4, 0.4 * rng.normal(size=120), 0))
    penalty = penalties.GroupLasso(groups, 0.03 * unit)
    yield linear("group lasso, logistic", scaled, y, "logistic", penalty, lambda x: x[::6] != 0)

    y = a @ np.repeat([0, 1.5, 0, -1, 0.5, 0], 20) + noise
    yield linear("total variation", a, y, "squared", penalties.TotalVariation(0.2 * unit), jumps)

    slope = penalties.SortedL1(unit * np.linspace(0.15, 0.06, 120))
    y = a @ truth + rng.standard_t(2.1, 2000)
    yield linear("sorted L1, t(2.1) targets", a, y, "squared", slope)

    positive = rng.uniform(size=(2000, 120))
    y = positive @ abs(truth) + 0.3 * noise
    yield linear("nonnegative, uncentred", positive, y, "squared", penalties.Bounds(0))

    y = rng.poisson(np.exp(a @ truth / 4))
    yield linear(
        "elastic net, Poisson", a, y, "poisson", penalties.ElasticNet(0.1 * unit, 0.1 * unit)
    )

    f = linear("L1 ball, t(2.5) gradients", a, a @ truth + noise, "huber", penalties.L1Ball(8))
    yield replace(f, noise=lambda rng: 0.2 * unit * rng.standard_t(2.5, 120))

    walk = a.cumsum(axis=1) / np.sqrt(np.arange(1, 121))
    f = linear(
        "random walks, no noise",
        walk[:300],
        (walk @ truth + noise)[:300],
        "squared",
        penalties.L1(0.01 * unit),
    )
    yield replace(f, batch=f.rows)

    rare = 1.0 * (rng.uniform(size=(3000, 120)) < 0.5 / np.arange(1, 121))
    y = make.labels(rare @ (2 * make.sparse(120, 30)))
    yield linear("rare features, logistic", rare, y, "logistic", penalties.L1(0.002 * unit))


def held_out(seed: int) -> Iterator[Function]:
    """Problems that had no say in the defaults."""
    make = Maker(seed)
    rng, unit, linear = make.rng, make.unit, make.linear
    a, noise = rng.normal(size=(2500, 80)), rng.normal(size=2500)
    truth = make.sparse(80, 6)

    blurred = a + np.roll(a, 1, axis=1) + np.roll(a, 2, axis=1)
    y = make.labels(blurred @ np.repeat([0, 0.2, 0, 0, -0.3], 16))
    fused = penalties.TotalVariation(0.05 * unit) + penalties.L1(0.02 * unit)
    yield linear("fused lasso, logistic", blurred, y, "logistic", fused, jumps)

    y = a[:, :30] @ rng.normal(size=(30, 2)) @ rng.normal(size=(2, 20)) + rng.normal(
        size=(2500, 20)
    )
    yield linear("reduced rank", a[:, :30], y, "squared", penalties.Nuclear(0.5 * unit), rank)

    wide = rng.normal(size=(400, 1500))
    y = wide @ make.sparse(1500, 10) + 0.5 * noise[:400]
    yield replace(
        linear("wide lasso, 8 rows a step", wide, y, "squared", penalties.L1(0.15 * unit)), batch=8
    )

    y = a @ truth / 2 + 0.3 * rng.standard_cauchy(2500)
    yield linear("Cauchy loss and targets", a, y, "cauchy", penalties.L1(0.03 * unit))

    factor = a + 2 * noise[:, None]
    y = factor @ truth + rng.normal(size=2500)
    yield linear(
        "box, one strong factor",
        factor,
        y,
        "squared",
        penalties.Bounds(-0.01, 1),
        lambda x: (x == -0.01) | (x == 1),
    )

    ball = penalties.L1(0.1 * unit) + penalties.L2Ball(2)
    f = linear("L1 in a ball, t(1.5) gradients", a, a @ truth + noise, "squared", ball)
    yield replace(f, noise=lambda rng: 0.05 * unit * rng.standard_t(1.5, 80))

    y = make.labels(blurred @ truth / 2)
    slope = penalties.SortedL1(unit * np.geomspace(0.05, 0.015, 80))
    yield linear("sorted L1, logistic, correlated", blurred, y, "logistic", slope)

    uneven = a * rng.permutation(np.geomspace(0.1, 10, 80))
    y = uneven @ np.repeat([1, 0, -0.5, 0.3], 20) + 3 * noise
    variation = penalties.TotalVariation(1.5 * unit)
    yield linear("total variation, scales 0.1 to 10", uneven, y, "squared", variation, jumps)

    y = factor @ (abs(truth) / abs(truth).sum()) + 0.3 * rng.standard_t(2.5, 2500)
    yield linear("simplex, Huber, t(2.5) targets", factor, y, "huber", penalties.Simplex())

    # A lasso that lets each entry be a little off 0 for nothing.
    def prox(z: Any, step: float) -> Any:
        return np.clip(z, -0.01, 0.01) + np.sign(z) * np.maximum(abs(z) - 0.01 - step * weight, 0)

    weight = 0.1 * unit
    own = penalties.Custom(prox, lambda x: weight * np.maximum(abs(x) - 0.01, 0).sum())
    y = a @ truth + noise
    yield linear("a custom prox", a, y, "squared", own, lambda x: abs(x) > 0.01)
