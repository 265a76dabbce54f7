"""Any smooth function with any penalty."""

import copy
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _convert, _normsgd
from ._convert import Array, Table
from .penalties import Penalty, _native

DEFAULT = SimpleNamespace(**_normsgd.minimize_defaults())

Gradient: TypeAlias = Callable[[Array, Any], ArrayLike]
AnyPenalty: TypeAlias = Penalty | Callable[[Array, float], ArrayLike] | None


@dataclass(frozen=True, eq=False)
class Result:
    """Where `minimize` ended. It pickles, and can be resumed after that."""

    x: Array
    """The last iterate or, from "auto" with noisy gradients alone, the prox of the latest ones'
    mean."""
    z: Array = field(repr=False)
    """The point of which x is the prox."""
    status: str
    """One of "converged", "settled", "epoch-limit", "stalled", "interrupted" and "diverged"."""
    message: str
    """The status in words, with what to try."""
    steps: int
    """The steps taken, those of the exact finish included."""
    structure: int
    """The number of nonzeros, live groups, singular values, jumps or active constraints."""
    trace: Table = field(repr=False)
    """An array each for step, seconds, structure and last_change. With ``value`` it has objective;
    with ``full_grad``, residual and Norm-SGD's normal_map; and with both, Norm-SGD's merit."""
    moving: str | None = field(default=None, repr=False)
    """What was still moving when the steps ran out: "objective", "structure" or "noise"."""
    doubtful: Array | None = field(default=None, repr=False)
    """The members that the noise could still add or remove: flat indices of entries or jumps, or
    the numbers of groups or singular values."""
    residual: float | None = None
    """``|x - prox(x - gradient)|``: exact if the exact gradient was used, else an estimate."""
    probes: int = field(default=0, repr=False)
    """The calls of ``grad`` that measured f, beside those of the steps."""
    schedule: tuple[float, float, float] | None = field(default=None, repr=False)
    """The step sizes in force at the end, as ``(a, b, p)``."""
    prox_step: float | None = field(default=None, repr=False)
    """The lambda in force at the end."""
    metric: Array | None = field(default=None, repr=False)
    """The factor on each entry's step and lambda, or None if all are 1."""
    weight: float = field(default=1.0, repr=False)
    """The factor on the penalty that ``size`` found."""
    knee: float | None = field(default=None, repr=False)
    """With ``size``, a member of magnitude m is penalised by ``knee * log(1 + m / knee)``."""
    _state: tuple[Any, Any] | None = field(default=None, repr=False)


def minimize(
    grad: Gradient,
    x0: ArrayLike,
    penalty: AnyPenalty = None,
    *,
    value: Callable[[Array], float] | None = None,
    full_grad: Callable[[Array], ArrayLike] | None = None,
    samples: int | None = None,
    batch: int = DEFAULT.batch,
    sampling: str = DEFAULT.sampling,
    size: int | None = DEFAULT.size,
    resume: Result | None = None,
    method: str = DEFAULT.method,
    steps: int = DEFAULT.steps,
    step: float | None = DEFAULT.step,
    schedule: tuple[float, float, float] | None = DEFAULT.schedule,
    prox_step: float | None = DEFAULT.prox_step,
    tol: float = DEFAULT.tol,
    seed: int = DEFAULT.seed,
    callback: Callable[[Array, int], object] | None = None,
    trace_every: int | Literal["auto"] | None = "auto",
) -> Result:
    """Minimises f(x) + penalty(x) from noisy gradients of f, in float64.

    Each function gets its own copy of x, and an exception in one reaches the caller unchanged.

    Parameters
    ----------
    grad : callable
        ``grad(x, rng)`` is an unbiased estimate of f's gradient. Draw its noise from ``rng``, a
        numpy Generator: it then follows ``seed``, and cancels when f's curvature is measured.
        With ``samples``, ``grad(x, rows)`` is the mean gradient of the terms at these indices.
    x0 : array of any shape
        The start. With a given ``step`` or ``schedule``, Norm-SGD takes it as z, so its first x is
        the prox of ``x0``.
    penalty : optional
        One of `normsgd.penalties`, your own ``prox(z, prox_step)``, or an object with such a
        ``prox`` method and perhaps a ``value(x)`` and a ``structure(x)``.
    value, full_grad : callable, optional
        f(x) and its exact gradient. With ``full_grad`` the run ends with the exact finish.
    samples : int, optional
        The number of terms, if f is their mean. The run then ends with the exact finish.
    batch : int
        The terms in a step. The finish asks for up to 32 times as many at once.
    sampling : "reshuffled" or "replacement"
        Each term once an epoch, or independent draws.
    size : int, optional
        The nonzeros, groups, rank or jumps to end with. The penalty's weight is then found, and
        large members are shrunk less.
    resume : Result, optional
        Goes on where that run stopped, for up to ``steps`` more, with its settings.
    method : "auto", "norm-sgd", "prox-sgd" or "rda"
        All are tuned alike. "auto" is Norm-SGD with its iterates averaged, and the exact finish.
    steps : int
        The most steps to take. The calls that measure f count too, for up to half of them.
    step : float, optional
        The first step size, which then decays. With it, the method runs as the paper has it.
    schedule : (a, b, p), optional
        Step sizes a / (b + k)**p, in place of ``step``. With p = 0 they are constant.
    prox_step : float, optional
        Norm-SGD's lambda. By default it grows with the run, or is four times a given first step.
    tol : float
        The relative error that counts as converged. From noisy gradients alone, the run stops once
        the squared relative error of x is this small.
    seed : int
        The seed of ``rng`` and of the batches.
    callback : callable, optional
        ``callback(x, step)`` runs after each step, and stops the run by returning True.
    trace_every : int, "auto" or None
        Steps between the trace's records. "auto" gives up to 100 records, and None gives none.

    Examples
    --------
    >>> from normsgd import penalties
    >>> target = np.array([3.0, 0.5, -2.0])
    >>> def grad(x, rng):
    ...     return x - target + 0.3 * rng.normal(size=3)
    >>> result = minimize(grad, np.zeros(3), penalties.L1(1.0))
    >>> result.x.round(1).tolist(), result.structure, result.status
    ([2.0, 0.0, -1.0], 2, 'settled')
    """
    shape, penalty = np.shape(x0), _native(penalty)
    if trace_every == "auto":
        trace_every = max(1, int(steps) // 100)
    options = {"method": method, "steps": steps, "step": step, "schedule": schedule}
    options |= {"prox_step": prox_step, "tol": tol, "seed": seed, "trace_every": trace_every}
    options |= {"batch": batch, "sampling": sampling, "size": size}
    found = _normsgd.minimize(
        (grad, value if penalty._has_value() else None, full_grad, count_of(samples)),
        penalty._describe(shape),
        _convert.vector(x0),
        shape,
        _convert.keywords(options),
        callback,
        None if resume is None else _state_of(resume, shape),
    )
    found["trace"] = _convert.table(found["trace"])
    if samples is None:
        found["trace"].pop("epoch", None)
    for name in "x", "z", "metric":
        found[name] = None if found[name] is None else found[name].reshape(shape)
    return Result(**found)


def count_of(samples: int | None) -> int:
    """The number of terms in f, which is 0 if it is not a finite sum."""
    if samples is not None and operator.index(samples) < 1:
        raise ValueError(f"samples must be at least 1, not {samples}")
    return samples or 0


def _state_of(result: Result, shape: tuple[int, ...]) -> tuple[Any, Any]:
    if not isinstance(result, Result):
        raise TypeError(f"resume must be the Result of an earlier run, not {type(result).__name__}")
    if result._state is None:
        raise ValueError("this result holds no run to resume; start a new run from its x")
    if result.x.shape != shape:
        raise ValueError(f"the run to resume has shape {result.x.shape}, but x0 has shape {shape}")
    run, generators = result._state
    return run, copy.deepcopy(generators)
