"""The other solvers, each set to minimise the same objective.

Preparing a peer converts the data to its layout, off the clock. That gives a `Solve`, which is
timed. It returns its models lazily, so that reading them out is off the clock too.

Left out, because their models differ: celer's logistic regression has no intercept; for many
classes LIBLINEAR and skglm fit one against the rest, and adelie groups the classes.
"""

import os
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

# Importing adelie would otherwise pin this process, and every solver that it starts, to one core.
os.environ["OMP_PROC_BIND"] = "FALSE"

import adelie
import celer
import numpy as np
import scipy.sparse as sp
import skglm
from liblinear import liblinearutil
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LogisticRegression, SGDClassifier

from problems import HUBER_DELTA, Case, Model, Vector
from timing import command

Solve = Callable[[Vector, float, int], Iterable[Model]]
"""From falling alphas, a tolerance and a number of threads to a model for each alpha."""

PLENTY = 100_000
"""An iteration limit that leaves the stopping to the tolerance."""

ADELIE_FAMILIES = {"logistic": "binomial", "squared": "gaussian", "poisson": "poisson"}
GRAM_COLUMNS = 10_000
LIBLINEAR_DEFAULT = 0.01

PRECISIONS = {"": np.float64, ", f32": np.float32}
"""Single precision is often quicker, and may still reach the accuracy on the original data."""


@dataclass(frozen=True)
class Peer:
    """One way to call a package, with a tolerance that is likely too loose."""

    name: str
    prepare: Callable[[Case], Solve]
    first_tolerance: float
    threaded: bool = False
    compiles: bool = False

    @property
    def package(self) -> str:
        return self.name.split()[0].rstrip(",")


def _gave_up(case: Case, alphas: Vector) -> list[Model]:
    """What stands for the models of a peer that ended in an error."""
    weights = np.full((case.outputs, case.problem.x.shape[1]), np.nan)
    return [Model(weights, np.zeros(case.outputs))] * len(alphas)


def _adelie(case: Case, dtype: type, lead_in: int) -> Solve:
    """adelie is made for paths, and may reach a lone alpha sooner by `lead_in` larger ones."""
    x, y = case.problem.layout("columns", dtype), case.y > 0 if case.loss == "logistic" else case.y
    glm = getattr(adelie.glm, ADELIE_FAMILIES[case.loss])(y.astype(dtype))
    wrap = adelie.matrix.sparse if case.problem.sparse else adelie.matrix.dense
    rise = np.geomspace(case.problem.divisor / case.factor, 1, lead_in + 2)[1:-1]

    def solve(alphas: Vector, tolerance: float, threads: int) -> Iterable[Model]:
        path = np.concatenate([alphas[0] * rise, alphas])
        state = adelie.grpnet(
            wrap(x, n_threads=threads),
            glm,
            groups=case.group_starts,
            alpha=case.l1_ratio,
            lmda_path=path,
            tol=tolerance,
            irls_tol=tolerance,
            irls_max_iters=300,  # it may cycle, and by default gives up only after 10,000
            newton_tol=1e-12 if dtype is np.float64 else 1e-5,  # the default is too fine for f32
            early_exit=False,
            n_threads=threads,
            progress_bar=False,
        )
        if state.error:
            return _gave_up(case, alphas)
        return (Model(state.betas[k], state.intercepts[k]) for k in range(lead_in, len(path)))

    return solve


def _skglm(case: Case) -> Solve:
    """Calls the solvers behind skglm's estimators, which would copy and check the data first."""
    x, y = case.problem.layout("columns"), case.y
    penalty: Callable[[float], Any] = skglm.penalties.L1
    if case.l1_ratio < 1:
        penalty = partial(skglm.penalties.L1_plus_L2, l1_ratio=float(case.l1_ratio))
    if case.group_size > 1:
        columns = np.arange(x.shape[1], dtype=np.int32)
        bounds = np.append(case.group_starts, x.shape[1]).astype(np.int32)
        groups = {"grp_ptr": bounds, "grp_indices": columns}
        penalty = partial(
            skglm.penalties.WeightedGroupL2, weights=np.sqrt(case.group_sizes), **groups
        )
        datafit = skglm.datafits.QuadraticGroup(**groups)
        solver = partial(skglm.solvers.GroupBCD, max_epochs=PLENTY)
    elif case.loss == "squared":
        datafit, solver = skglm.datafits.Quadratic(), partial(skglm.solvers.AndersonCD)
    elif case.loss == "huber":
        datafit, solver = skglm.datafits.Huber(HUBER_DELTA), partial(skglm.solvers.AndersonCD)
    else:
        datafit = getattr(skglm.datafits, case.loss.title())()
        solver = partial(skglm.solvers.ProxNewton)

    def solve(alphas: Vector, tolerance: float, _threads: int) -> Iterable[Model]:
        w, scores, models = np.zeros(x.shape[1] + 1), np.zeros(len(y)), []
        for alpha in alphas:
            # The tolerance bounds a gradient, whose natural unit is alpha.
            run = solver(tol=tolerance * alpha, max_iter=PLENTY, fit_intercept=True)
            w = run.solve(x, y, datafit, penalty(alpha), w, scores)[0]
            models.append(Model(w[:-1].copy(), w[-1]))
        return models

    return solve


def _liblinear(case: Case) -> Solve:
    rows, columns = case.problem.x.shape
    data = liblinearutil.problem(case.problem.y, sp.csr_matrix(case.problem.x), bias=1)

    def read(model: Any) -> Model:
        w = np.ctypeslib.as_array(model.w, (columns + 1,)) * model.label[0]
        return Model(w[:-1], w[-1])

    def solve(alphas: Vector, tolerance: float, _threads: int) -> Iterable[Model]:
        solver = 5 if case.loss == "squared-hinge" else 6 if case.l1_ratio else 0
        flags = [f"-q -s {solver} -B 1 -R -e {tolerance} -c {1 / (a * rows)}" for a in alphas]
        return map(read, [liblinearutil.train(data, each) for each in flags])

    return solve


def _logistic_regression(case: Case, solver: str, dtype: type = np.float64) -> Solve:
    x = case.problem.layout("columns" if solver == "newton-cd" else "rows", dtype)

    def solve(alphas: Vector, tolerance: float, _threads: int) -> Iterable[Model]:
        estimator = LogisticRegression(
            l1_ratio=case.l1_ratio, solver=solver, tol=tolerance, max_iter=PLENTY, random_state=0
        )
        models = []
        for alpha in alphas:
            estimator.set_params(alpha=alpha * x.shape[0], warm_start=True)
            try:
                estimator.fit(x, case.problem.y)
            except ConvergenceWarning:  # newton-cd raises it when its line search fails
                return _gave_up(case, alphas)
            models.append(Model(estimator.coef_.copy(), estimator.intercept_.copy()))
        return models

    return solve


def _least_squares(case: Case, make: Callable[..., Any], dtype: type = np.float64) -> Solve:
    """For estimators in scikit-learn's manner, which may centre a dense matrix in place."""
    x, y = copy(case.problem.layout("columns", dtype)), case.problem.y
    means = np.ravel(case.problem.x.mean(axis=0))

    def solve(alphas: Vector, tolerance: float, _threads: int) -> Iterable[Model]:
        estimator = make(tol=tolerance, max_iter=PLENTY, warm_start=len(alphas) > 1)
        estimator.copy_X = False
        weights = [estimator.set_params(alpha=alpha).fit(x, y).coef_.copy() for alpha in alphas]
        return (Model(w, y.mean() - means @ w) for w in weights)

    return solve


def _celer(case: Case) -> Solve:
    if case.group_size == 1:
        return _least_squares(case, celer.Lasso)
    sizes = case.group_sizes
    return _least_squares(case, partial(celer.GroupLasso, sizes.tolist(), weights=np.sqrt(sizes)))


def _scikit_learn(case: Case) -> list[Peer]:
    rows, columns = case.problem.x.shape
    gram = columns * case.outputs <= min(rows, GRAM_COLUMNS)
    ways: dict[str, Callable[..., Solve]] = {}
    if case.loss != "squared":
        solvers = ["newton-cd-gram"] * gram + ["newton-cd", "saga"]
        if not case.l1_ratio:
            solvers = ["newton-cholesky"] * gram + ["lbfgs", "newton-cg"]
        ways = {solver: partial(_logistic_regression, solver=solver) for solver in solvers}
    elif case.group_size == 1:
        if gram and not case.problem.sparse:
            ways["Lasso, Gram"] = partial(_least_squares, make=partial(Lasso, precompute=True))
        ways["Lasso"] = partial(_least_squares, make=Lasso)
    return [
        Peer(f"scikit-learn {way}{suffix}", partial(prepare, dtype=dtype), 1e-2, way != "saga")
        for way, prepare in ways.items()
        for suffix, dtype in PRECISIONS.items()
    ]


def exact_solvers(case: Case) -> list[Peer]:
    """Every peer that fits this model. The likely winners come first, to cut the others short."""
    if case.loss == "softmax":
        return _scikit_learn(case)
    with_numba = Peer("skglm", _skglm, 1.0, compiles=True)
    liblinear = Peer("LIBLINEAR", _liblinear, LIBLINEAR_DEFAULT)
    if case.loss in ("huber", "squared-hinge"):
        return [with_numba if case.loss == "huber" else liblinear]
    if not case.l1_ratio:
        return [*_scikit_learn(case), liblinear]
    lead_ins = {" by 5 alphas": 4, " by 12 alphas": 11, "": 0}
    peers = [
        Peer(f"adelie{way}{suffix}", partial(_adelie, dtype=dtype, lead_in=lead_in), 1e-4, True)
        for way, lead_in in (lead_ins if case.points == 1 else {"": 0}).items()
        for suffix, dtype in PRECISIONS.items()
    ]
    wide = case.problem.sparse and case.problem.x.shape[1] > case.problem.x.shape[0]
    peers.insert(0 if wide else len(peers), with_numba)
    if case.loss == "poisson":
        return peers
    if case.loss == "squared":
        peers.append(Peer("celer", _celer, 1e-1))
    elif case.l1_ratio == 1:
        peers.append(liblinear)
    return peers + _scikit_learn(case)


def liblinear_train(model_file: Path) -> Peer:
    """LIBLINEAR's command, from the problem's file to `model_file`."""
    # Debian's version cannot free the bias, so a large one makes its penalty negligible.
    bias = 100

    def read() -> Iterable[Model]:
        head, _, body = model_file.read_text().partition("\nw\n")
        w = np.array(body.split(), float)
        first, second = map(int, head.partition("label")[2].split()[:2])
        w *= np.sign(first - second)
        yield Model(w[:-1], w[-1] * bias)

    def prepare(case: Case) -> Solve:
        def solve(alphas: Vector, tolerance: float, _threads: int) -> Iterable[Model]:
            cost = 1 / (alphas[0] * len(case.problem.y))
            flags = f"-q -s 6 -B {bias} -e {tolerance} -c {cost}".split()
            command("liblinear-train", *flags, case.problem.file, model_file)
            return read()

        return solve

    return Peer("liblinear-train", prepare, LIBLINEAR_DEFAULT)


def sgd_classifier(case: Case, epochs: int, dtype: type) -> Callable[[], list[Model]]:
    x, alpha = case.problem.layout("rows", dtype), case.alphas[0]

    def solve() -> list[Model]:
        estimator = SGDClassifier(
            "log_loss", penalty="l1", alpha=alpha, max_iter=epochs, tol=None, random_state=0
        ).fit(x, case.problem.y)
        return [Model(estimator.coef_, estimator.intercept_)]

    return solve
