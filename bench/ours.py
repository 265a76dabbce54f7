"""normsgd, through its Python package and its command, at default settings unless told."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from normsgd import SparseClassifier, SparseRegressor

from jobs import Job, cross_validation
from peers import Solve
from problems import HUBER_DELTA, Case, Model, Vector
from timing import command

TIGHT = 1e-9


def _fit(case: Case, x: Any, alphas: Vector, **settings: Any) -> Any:
    if case.group_size > 1:
        settings["groups"] = case.group_of_column
    if case.folds:
        settings |= {"alpha": "cv", "alphas": alphas, "folds": case.fold_of_row}
    elif len(alphas) > 1:
        settings |= {"alpha": alphas[-1], "alphas": alphas, "path": True}
    else:
        settings["alpha"] = alphas[0]
    if case.loss == "huber":
        settings["huber_delta"] = HUBER_DELTA
    loss = "logistic" if case.loss == "softmax" else case.loss
    estimator = SparseClassifier if loss in ("logistic", "squared-hinge") else SparseRegressor
    return estimator(loss=loss, l1_ratio=case.l1_ratio, **settings).fit(x, case.y)


def models(fitted: Any) -> Iterable[Model]:
    if fitted.path_ is None:
        return [Model(fitted.coef_, fitted.intercept_)]
    return map(Model, fitted.path_.coefs, fitted.path_.intercepts)


def job(case: Case, dtype: type = np.float64, **settings: Any) -> Job:
    x, alphas = case.problem.layout("rows", dtype), case.alphas

    def measure(fitted: Any) -> Vector:
        if case.folds:
            return np.asarray(fitted.validation_["loss"])
        return case.objectives(models(fitted))

    return Job(lambda: _fit(case, x, alphas, **settings), measure)


def tight_job(case: Case) -> Job:
    """Finds the values that every solver is held to, until one does better."""

    def prepare(part: Case) -> Solve:
        plain = Case(part.problem, part.loss, group_size=part.group_size)
        return lambda alphas, tol, _: models(_fit(plain, part.problem.x, alphas, tol=tol))

    return cross_validation(prepare, case)(TIGHT, 1) if case.folds else job(case, tol=TIGHT)


def fit_command(case: Case, *flags: object) -> list[object]:
    program = os.environ.get("NORMSGD", "normsgd")
    return [program, "fit", case.problem.file, "--alpha", case.alphas[0], *flags]


def command_job(case: Case, model_file: Path) -> Job:
    """From the problem's file to `model_file`."""
    words = fit_command(case, "-o", model_file)

    def measure(_: object) -> Vector:
        saved, w = json.loads(model_file.read_text()), np.zeros(case.problem.x.shape[1])
        for term in saved["weights"]:
            w[term["feature"] - saved["input"]["libsvm"]["first_id"]] = term["weight"][0]
        return case.objectives([Model(w, saved["intercept"])])

    return Job(lambda: command(*words), measure)
