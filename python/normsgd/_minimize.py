"""Any smooth function with any penalty."""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _convert, _normsgd
from ._convert import Array, Table
from .penalties import L1, Custom, Penalty

DEFAULT = SimpleNamespace(**_normsgd.minimize_defaults())


@dataclass(frozen=True, eq=False)
class Result:
    """Where `minimize` ended."""

    x: Array
    """The last iterate."""
    z: Array = field(repr=False)
    """The point of which x is the prox."""
    status: str
    """One of "converged", "epoch-limit", "interrupted" and "diverged"."""
    message: str = field(repr=False)
    """The status in words, with what to try."""
    steps: int
    """The steps taken."""
    structure: int
    """The number of nonzeros, live groups, singular values or active constraints."""
    trace: Table = field(repr=False)
    """An array each for step, seconds, structure and last_change. With ``value`` it has objective;
    with ``full_grad``, residual and Norm-SGD's normal_map; and with both, Norm-SGD's merit."""


def minimize(
    grad: Callable[[Array, np.random.Generator], ArrayLike],
    x0: ArrayLike,
    penalty: Penalty | Callable[[Array, float], ArrayLike] | None = None,
    *,
    method: str = DEFAULT.method,
    steps: int = DEFAULT.steps,
    step: float | None = DEFAULT.step,
    schedule: tuple[float, float, float] | None = DEFAULT.schedule,
    prox_step: float | None = DEFAULT.prox_step,
    tol: float = DEFAULT.tol,
    seed: int = DEFAULT.seed,
    value: Callable[[Array], float] | None = None,
    full_grad: Callable[[Array], ArrayLike] | None = None,
    callback: Callable[[Array, int], object] | None = None,
    trace_every: int | Literal["auto"] | None = "auto",
) -> Result:
    """Minimises f(x) + penalty(x) from noisy gradients of f, in float64.

    Each function gets its own copy of x, and an exception in one reaches the caller unchanged.

    Parameters
    ----------
    grad : callable
        ``grad(x, rng)`` is an unbiased estimate of f's gradient. Noise that it draws from ``rng``,
        a numpy Generator, follows ``seed`` and does not shorten the default step.
    x0 : array of any shape
        The start. Norm-SGD takes it as z, so its first x is the prox of ``x0``.
    penalty : optional
        One of `normsgd.penalties`, your own ``prox(z, prox_step)``, or an object with such a
        ``prox`` method and perhaps a ``value(x)``.
    method : "norm-sgd", "prox-sgd" or "rda"
    steps : int
        The most steps to take.
    step : float, optional
        The first step size, which then decays. By default it comes from f's curvature at ``x0``.
    schedule : (a, b, p), optional
        Step sizes a / (b + k)**p, in place of ``step``. With p = 0 they are constant.
    prox_step : float, optional
        Norm-SGD's lambda. By default it is four times the first step.
    tol : float
        The natural residual that counts as converged. It needs ``full_grad``.
    seed : int
        The seed of ``rng``.
    value, full_grad : callable, optional
        f(x) and its exact gradient.
    callback : callable, optional
        ``callback(x, step)`` runs after each step, and stops the run by returning True.
    trace_every : int, "auto" or None
        Steps between the trace's records. "auto" gives about 100 records, and None gives none.

    Examples
    --------
    >>> from normsgd import penalties
    >>> target = np.array([3.0, 0.5, -2.0])
    >>> def grad(x, rng):
    ...     return x - target + 0.3 * rng.normal(size=3)
    >>> result = minimize(grad, np.zeros(3), penalties.L1(1.0))
    >>> result.x.round(1).tolist(), result.structure
    ([2.0, 0.0, -1.0], 2)
    """
    shape, penalty = np.shape(x0), _as_penalty(penalty)
    functions = grad, value if penalty._has_value() else None, full_grad, callback
    if trace_every == "auto":
        trace_every = max(1, int(steps) // 100)
    options = {"method": method, "steps": steps, "step": step, "schedule": schedule}
    options |= {"prox_step": prox_step, "tol": tol, "seed": seed, "trace_every": trace_every}
    found = _normsgd.minimize(
        functions, penalty._describe(shape), _convert.vector(x0), shape, _convert.keywords(options)
    )
    trace = _convert.table(found.pop("trace"))
    trace.pop("epoch", None)
    x, z = found.pop("x").reshape(shape), found.pop("z").reshape(shape)
    return Result(x=x, z=z, trace=trace, **found)


def _as_penalty(penalty: Any) -> Penalty:
    if penalty is None:
        return L1(0.0)
    if isinstance(penalty, Penalty) and type(penalty).prox is Penalty.prox:
        return penalty
    if hasattr(penalty, "prox"):
        has_value = getattr(type(penalty), "value", None) is not Penalty.value
        return Custom(penalty.prox, getattr(penalty, "value", None) if has_value else None)
    if callable(penalty):
        return Custom(penalty)
    raise TypeError(f"penalty must be one of normsgd.penalties or a prox function, not {penalty!r}")
