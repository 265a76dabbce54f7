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
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = DEFAULT.bounds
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
    seed: int | None = DEFAULT.seed
    threads: int | None = DEFAULT.threads
    trace: bool = DEFAULT.trace
    path: bool = DEFAULT.path
    path_length: int = DEFAULT.path_length
    alphas: ArrayLike | None = DEFAULT.alphas
    folds: Any = DEFAULT.folds
    score_by: str = DEFAULT.score_by
    warm_start: bool = False
    progress: bool | Reporter = False


PARAMETERS = """alpha : float, "auto", "cv", "cv-1se" or a share such as "max/100"
        The penalty's strength. "auto" chooses it on held-out rows, as cheaply as is reliable.
        "cv" takes the best score of a full cross-validation, and "cv-1se" the largest alpha within
        one standard error of that. "max/100" is a hundredth of ``alpha_max_``.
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
    bounds : (lower, upper), optional
        Limits on the weights, in the columns' own units: each a number, one per column, or None.
    intercept : bool
        Fit an unpenalised intercept.
    standardize : bool or array of bool, optional
        Penalise columns as if their standard deviation were 1; ``coef_`` keeps their own units.
        By default it is on for data frames, and for other dense data if alpha is chosen for you.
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
        The seed of the sampling and the folds. None is the default seed.
    threads : int, optional
        By default, or with -1, one per core. The result does not depend on it.
    trace, path : bool
        Fill ``trace_`` and ``path_``.
    path_length : int
        The number of alphas on a path or in cross-validation.
    alphas : array, optional
        The alphas of a path or of cross-validation, in place of the default grid.
    folds : int, array of shape (n_samples,), scikit-learn splitter or list of splits, optional
        The number of folds, each row's fold, or pairs of training and test rows. Rows with a
        negative fold are never held out. By default "cv" takes 5 folds, and "auto" what it needs.
    score_by : "loss", "accuracy", "balanced_accuracy", "auc", "rmse", "mae", "r2" or "deviance"
        The held-out score that chooses alpha.
    warm_start : bool
        Start from the weights of the last fit.
    progress : bool or callable
        Show a progress bar, or call ``progress(stage, share_done)`` up to 20 times a second."""

ATTRIBUTES = """alpha_, alpha_max_ : float
        The alpha that was used, and the smallest one with no penalised weight.
    held_out_ : dict or None
        After a validation, the "loss" and the usual scores on held-out rows, and under "baseline"
        the same for a constant model.
    standardize_ : bool
        Whether the penalty saw standardised columns. With ``alpha_``, it repeats the fit.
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
        The run if it was asked for, and the held-out loss of each alpha that was tried.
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
