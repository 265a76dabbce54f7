"""Generated problems of many shapes, so that the benchmark needs no download."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.random import Generator
from sklearn.datasets import dump_svmlight_file

from problems import Matrix, Vector, save


def _factors(rng: Generator, rows: int, columns: int, noise: float) -> Matrix:
    """Five common factors. The less noise, the more the columns correlate."""
    common = rng.standard_normal((rows, 5)) @ rng.standard_normal((5, columns)) / 5**0.5
    return common + noise * rng.standard_normal((rows, columns))


def _walk(rng: Generator, rows: int, columns: int) -> Matrix:
    """Like spectra: each column is nearly the one before."""
    return rng.standard_normal((rows, columns)).cumsum(axis=1) / columns**0.5


def _words(rng: Generator, rows: int, columns: int, per_row: int) -> Matrix:
    """Like tf-idf: frequencies by Zipf's law, and rows of length 1."""
    ranks = (columns ** rng.random(rows * per_row)).astype(np.int32)
    starts = np.arange(rows + 1) * per_row
    parts = np.log1p(ranks), rng.permutation(columns)[ranks], starts
    x = sp.csr_matrix(parts, (rows, columns))
    x.sum_duplicates()
    x.data /= np.repeat(sp.linalg.norm(x, axis=1), np.diff(x.indptr))
    return x


def _categories(rng: Generator, rows: int, fields: int, levels: int) -> Matrix:
    """One-hot fields with levels of unequal frequency."""
    level = (levels * rng.random((rows, fields)) ** 3).astype(np.int32)
    indices = (level + levels * np.arange(fields)).ravel()
    parts = np.ones(len(indices)), indices, np.arange(rows + 1) * fields
    return sp.csr_matrix(parts, (rows, fields * levels))


def _signal(rng: Generator, x: Matrix, share: float, outputs: int) -> Vector:
    """Standardised scores of a model that uses this share of the columns."""
    shape = x.shape[1], outputs
    used = rng.permutation(np.prod(shape)).reshape(shape) < share * np.prod(shape)
    scores = x @ (rng.standard_normal(shape) * used)
    return np.asarray((scores - scores.mean(axis=0)) / scores.std())


class Recipe(NamedTuple):
    rows: Callable[..., Matrix]
    shape: tuple[float, ...]
    share: float
    positives: float = 0.5
    classes: int = 2

    def make(self) -> tuple[Matrix, Vector]:
        x = self.rows(rng := np.random.default_rng(0), *self.shape)
        scores = 3 * _signal(rng, x, self.share, 1 if self.classes == 2 else self.classes)
        if self.classes > 2:
            return x, 1.0 * (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
        noisy = scores[:, 0] + rng.logistic(size=len(scores))
        return x, 1.0 * (noisy > np.quantile(noisy, 1 - self.positives))


RECIPES = {
    "tiny": Recipe(_factors, (150, 10, 1), 0.5),
    "survey": Recipe(_factors, (2_000, 60, 1), 0.3),
    "genes": Recipe(_factors, (200, 30_000, 2), 5e-4),
    "spectra": Recipe(_walk, (2_000, 2_000), 0.01),
    "collinear": Recipe(_factors, (5_000, 1_000, 0.1), 0.03),
    "sensors": Recipe(_factors, (50_000, 400, 1), 0.3),
    "census": Recipe(_categories, (300_000, 15, 40), 0.3),
    "rare": Recipe(_words, (200_000, 50_000, 20), 0.2, positives=0.01),
    "weak": Recipe(_words, (100_000, 200_000, 40), 0.5),
    "classes": Recipe(_factors, (20_000, 60, 2), 0.1, classes=100),
}


def fill(folder: Path) -> None:
    """Writes each problem as LIBSVM text, and as arrays, which load sooner."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, recipe in RECIPES.items():
        x, y = recipe.make()
        save(folder / f"{name}.npz", x, y)
        dump_svmlight_file(x, y, str(folder / f"{name}.svm"), zero_based=False)
