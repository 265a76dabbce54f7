"""Norm-SGD beside its baselines, on the user's own problem."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from numpy.typing import ArrayLike

from . import _convert, _normsgd
from ._convert import Array, Reporter, Table
from ._minimize import AnyPenalty, Gradient, count_of
from .penalties import _native

RUNS, GRID = (SimpleNamespace(**defaults) for defaults in _normsgd.compare_defaults())


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` found. Printing it gives the verdict."""

    verdict: str
    """The result in a few sentences."""
    runs: Table = field(repr=False)
    """An array each for method, step, repeat, best, objective, gap, structure, missed and extra,
    with an entry for each run of the grid. A run that diverged has NaN."""
    html: str = field(repr=False)
    """The page."""

    def __str__(self) -> str:
        return self.verdict

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the page, which is one file and loads nothing."""
        Path(path).write_text(self.html, encoding="utf-8")


def compare(
    grad: Gradient,
    x0: ArrayLike,
    penalty: AnyPenalty = None,
    *,
    value: Callable[[Array], float],
    full_grad: Callable[[Array], ArrayLike] | None = None,
    samples: int | None = None,
    batch: int = RUNS.batch,
    steps: int | None = RUNS.steps,
    step: float | None = RUNS.step,
    decades: int = GRID.decades,
    per_decade: int = GRID.per_decade,
    seeds: int = GRID.seeds,
    seed: int = RUNS.seed,
    prox_step: float | None = RUNS.prox_step,
    prox_factors: Sequence[float] = (),
    plain: bool = RUNS.plain,
    title: str = "f(x) + φ(x)",
    progress: bool | Reporter = False,
) -> Comparison:
    """Runs Norm-SGD, Prox-SGD, RDA and, on a finite sum, Prox-SVRG over a grid of step sizes.

    It makes some 150 runs. Those with long steps diverge, so numpy's warnings are off meanwhile.

    Parameters
    ----------
    grad, x0, penalty, value, full_grad, samples, batch
        As for `minimize`. The penalty needs a value too. Without ``full_grad`` or ``samples``, the
        reference is only the best point that noisy gradients found.
    steps : int, optional
        The noisy gradients of each run. By default 2,000, or ten epochs of a finite sum.
    step : float, optional
        The middle of the grid. By default a pilot finds it.
    decades, per_decade : int
        The powers of ten that the step sizes span, and how many there are to each.
    seeds, seed : int
        The seeds for each step size, and the first.
    prox_step : float, optional
        Norm-SGD's lambda. By default it is a twentieth of the run's steps, at the first step size.
    prox_factors : sequence of float
        Factors on that lambda to plot as well.
    plain : bool
        Runs the methods as the paper has them: with no metric, and sampling with replacement.
    title : str
        The page's heading.
    progress : bool or callable
        Shows a bar, or calls a function with the stage and the share of it that is done.
    """
    shape, penalty = np.shape(x0), _native(penalty)
    if not penalty._has_value():
        raise ValueError("a comparison needs the penalty's value: give Custom(prox, value)")
    runs = {"steps": steps, "batch": batch, "step": step, "prox_step": prox_step}
    runs |= {"plain": plain, "seed": seed}
    grid = {"decades": decades, "per_decade": per_decade, "seeds": seeds}
    with np.errstate(all="ignore"), _convert.reporter(progress) as reporter:
        html, verdict, rows = _normsgd.compare_function(
            (grad, value, full_grad, count_of(samples)),
            penalty._describe(shape),
            _convert.vector(x0),
            shape,
            (_convert.keywords(runs), _convert.keywords(grid | {"prox_factors": prox_factors})),
            title,
            reporter,
        )
    return Comparison("\n".join(verdict), _convert.table(rows), html)
