"""The keywords that the classifier and the regressor share, and their documentation."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from types import SimpleNamespace
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from . import _normsgd
from ._convert import Reporter

DEFAULT = SimpleNamespace(**_normsgd.linear_defaults())


@dataclass(eq=False, repr=False)
class Keywords:
    alpha: float | str = DEFAULT.alpha
    _: KW_ONLY
    loss: str = DEFAULT.loss
    l1_ratio: float = DEFAULT.l1_ratio
    groups: ArrayLike | None = DEFAULT.groups
    group_l1: float = DEFAULT.group_l1
    penalty_weights: ArrayLike | None = DEFAULT.penalty_weights
    positive: bool = DEFAULT.positive
    intercept: bool = DEFAULT.intercept
    standardize: bool | ArrayLike | None = None
    drop: Sequence[Any] | None = None
    categorical: Sequence[Any] | None = None
    numeric: Sequence[Any] | None = None
    missing: Sequence[Any] | None = None
    keep_case: bool = False
    method: str = DEFAULT.method
    plain: bool = DEFAULT.plain
    schedule: tuple[float, float, float] | None = DEFAULT.schedule
    step: float | None = DEFAULT.step
    prox_step: float | None = DEFAULT.prox_step
    epochs: float | None = DEFAULT.epochs
    batch: int | None = DEFAULT.batch
    tol: float = DEFAULT.tol
    seed: int = DEFAULT.seed
    threads: int | None = DEFAULT.threads
    trace: bool = DEFAULT.trace
    path: bool = DEFAULT.path
    path_length: int = DEFAULT.path_length
    alphas: ArrayLike | None = DEFAULT.alphas
    folds: Any = DEFAULT.folds
    warm_start: bool = False
    progress: bool | Reporter = False


PARAMETERS = """alpha : float, "auto", "cv" or "cv-1se"
        The penalty's strength. "auto" is a hundredth of ``alpha_max_``. "cv" takes the lowest
        cross-validated loss, and "cv-1se" the largest alpha within one standard error of it.
    l1_ratio : float
        The share of the penalty that makes zeros: 1 is the lasso and 0 is ridge.
    groups : array of shape (n_features,), optional
        A label per column. Columns with the same label enter or leave the model together.
        For a data frame, "categories" makes the categories of each column a group.
    group_l1 : float
        With groups, the share of the plain L1 norm to keep: above 0, the sparse group lasso.
    penalty_weights : array of shape (n_features,), optional
        A factor on each column's penalty. A column with 0 is not penalised.
    positive : bool
        Allow no negative weights.
    intercept : bool
        Fit an unpenalised intercept.
    standardize : bool or array of bool, optional
        Penalise columns as if their standard deviation were 1; ``coef_`` keeps their own units.
        By default it is on for data frames and off for arrays.
    drop, categorical, numeric : lists of column names, optional
        For a data frame: columns to leave out, to take as categories, and to take as numbers.
    missing : list, optional
        For a data frame: more spellings of a missing value, as "VALUE" or "COLUMN=VALUE".
    keep_case : bool
        For a data frame: keep categories apart that differ only in letter case.
    method : "auto", "norm-sgd", "prox-sgd" or "rda"
        "auto" is Norm-SGD and then an exact finish. The others have no finish.
    plain : bool
        Run the method as the paper has it, with no scaling, centring, screening or finish.
    schedule : (a, b, p), optional
        Step sizes a / (b + k)**p.
    step, prox_step, epochs, batch : optional
        The first step size, Norm-SGD's lambda, the passes over the data and the rows per step.
        By default they come from the data.
    tol : float
        The relative duality gap, or residual, that counts as converged.
    seed : int
        The seed of the sampling and the folds.
    threads : int, optional
        By default one per core. The result does not depend on it.
    trace, path : bool
        Fill ``trace_`` and ``path_``.
    path_length : int
        The number of alphas on a path or in cross-validation.
    alphas : array, optional
        The alphas of a path or of cross-validation, in place of the default grid.
    folds : int, array of shape (n_samples,) or scikit-learn splitter
        The number of folds, or each row's fold. Rows with a negative fold are never held out.
    warm_start : bool
        Start from the weights of the last fit.
    progress : bool or callable
        Show a progress bar, or call ``progress(stage, share_done)`` up to 20 times a second."""

ATTRIBUTES = """alpha_, alpha_max_ : float
        The alpha that was used, and the smallest one with no penalised weight.
    status_ : str
        "converged", or why the fit stopped short.
    objective_ : float
        The mean loss plus alpha times the penalty.
    gap_ : float or None
        The duality gap: ``objective_`` is at most this far above the optimum.
    residual_ : float
        The distance from stationarity, free of units.
    n_iter_ : int
        Epochs, rounded up, plus Newton steps.
    summary_ : dict
        The above and the sizes, as the command line's ``--json`` names them.
    trace_, validation_ : dict of arrays
        The run, and the cross-validated loss of each alpha. Empty unless asked for.
    coef_names_ : ndarray of str
        For a data frame, the feature of each weight: "age", "job=student" or "age (missing)".
    notes_ : list of str
        What was done to a data frame's columns.
    feature_ids_ : range or ndarray
        For a loaded model of a LIBSVM file, the id of each column.
    traffic_ : dict or None
        For a fit on Dask, its parts, its rounds, and the bytes that it sent and received.
    path_ : Path or None
        The models from ``alpha_max_`` down to ``alpha_``."""

Class = TypeVar("Class", bound=type)


def documented(cls: Class) -> Class:
    """Fills in the parts of the docstring that both estimators share."""
    cls.__doc__ = (cls.__doc__ or "").format(parameters=PARAMETERS, attributes=ATTRIBUTES)
    return cls
