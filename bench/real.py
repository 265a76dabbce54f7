"""Public data sets from the folder that `--data` names, as matrices or as frames."""

import io
import lzma
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from normsgd import read_libsvm

DATA = Path(__file__).resolve().parent.parent.parent / "shared/data"


class Rows(NamedTuple):
    x: Any
    y: Any
    loss: str


def _libsvm(file: str, loss: str, data: Path) -> Rows:
    return Rows(*read_libsvm(data / "libsvm" / file), loss)


def _arrays(name: str, loss: str, data: Path) -> Rows:
    saved = np.load(io.BytesIO(lzma.decompress((data / f"arrays/{name}.npz.xz").read_bytes())))
    return Rows(saved["X"], saved["y"], loss)


def _table(file: str, target: Any, loss: str, drop: list[str], data: Path, **how: Any) -> Rows:
    frame = pd.read_csv(data / "csv" / file, **how)
    return Rows(frame.drop(columns=[target, *drop]).rename(columns=str), frame[target].values, loss)


def _access(data: Path) -> Rows:
    x, y, loss = _table("amazon-access.csv.xz", "ACTION", "logistic", [], data)
    return Rows(x.astype("category"), y, loss)


def _digits(data: Path) -> Rows:
    saved = np.load(data / "images/mnist-4-9.npz")
    return Rows(saved["pixels"], saved["digit"], "logistic")


_BIKE = ["instant", "dteday", "casual", "registered"]
_CLAIMS = ["id", "claim", "amount", "average"]

SETS: dict[str, Callable[[Path], Rows]] = {
    "a9a": partial(_libsvm, "a9a.bz2", "logistic"),
    "abalone": partial(_libsvm, "abalone", "squared"),
    "cpusmall": partial(_libsvm, "cpusmall_scale.xz", "squared"),
    "dna": partial(_libsvm, "dna.scale.bz2", "logistic"),
    "heart": partial(_libsvm, "heart_scale", "logistic"),
    "housing": partial(_libsvm, "housing_scale", "squared"),
    "mushrooms": partial(_libsvm, "mushrooms.gz", "logistic"),
    "rcv1": partial(_libsvm, "rcv1_small.xz", "logistic"),
    "w8a": partial(_libsvm, "w8a.xz", "logistic"),
    "golub": partial(_arrays, "golub", "logistic"),
    "madelon": partial(_arrays, "madelon", "logistic"),
    "mouse": partial(_arrays, "mouse", "squared"),
    "riboflavin": partial(_arrays, "riboflavin", "squared"),
    "mnist-4-9": _digits,
    "adult": partial(_table, "adult.data.gz", 14, "logistic", [], header=None),
    "amazon-access": _access,
    "ames": partial(_table, "ames.csv.xz", "SalePrice", "squared", ["Id"]),
    "bank": partial(_table, "bank-additional.csv", "y", "logistic", [], sep=";"),
    "bike": partial(_table, "bike.csv.xz", "cnt", "poisson", _BIKE),
    "claims": partial(_table, "beMTPL97.csv.xz", "nclaims", "poisson", _CLAIMS),
    "telco": partial(_table, "telco.csv.xz", "Churn", "logistic", ["customerID"], na_values=" "),
}
