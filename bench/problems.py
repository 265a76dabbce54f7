"""The problems, and their objectives computed without any of the solvers."""

import lzma
import tarfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.special import huber, logsumexp, xlogy
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer

Vector = NDArray[np.float64]
Matrix = Any  # a NumPy array or a SciPy sparse matrix
Loss = Literal["logistic", "softmax", "squared", "squared-hinge", "huber", "poisson"]

MOST_CLASSES = 20
HUBER_DELTA = 0.7


class Model(NamedTuple):
    """Weights, a row per output, and an intercept per output."""

    weights: Matrix
    intercept: Any


@dataclass(eq=False)
class Problem:
    """Rows and their targets. Two classes are -1 and 1; more are numbered from 0."""

    name: str
    x: Matrix
    y: Vector
    loss: Loss
    file: Path | None = None
    divisor: float = 100
    _layouts: dict[tuple[str, type], Matrix] = field(default_factory=dict, init=False)

    @property
    def sparse(self) -> bool:
        return bool(sp.issparse(self.x))

    def layout(self, by: Literal["rows", "columns"], dtype: type = np.float64) -> Matrix:
        """The matrix as a solver likes it. It is kept, since converting takes seconds."""
        if (by, dtype) not in self._layouts:
            if self.sparse:
                x = self.x.asformat("csr" if by == "rows" else "csc").astype(dtype, copy=False)
                x.sort_indices()
            else:
                x = np.asarray(self.x, dtype, order="C" if by == "rows" else "F")
            self._layouts[by, dtype] = x
        return self._layouts[by, dtype]

    def rows(self, chosen: NDArray[np.bool_]) -> "Problem":
        return replace(self, x=self.x[chosen], y=self.y[chosen], file=None)


def labelled(name: str, x: Matrix, y: Vector, most_classes: int = MOST_CLASSES) -> Problem:
    """A classification if `y` holds a few whole numbers, and otherwise a regression."""
    labels, classes = np.unique(y, return_inverse=True)
    if len(labels) == 2:
        return Problem(name, x, 2.0 * classes - 1, "logistic")
    if len(labels) <= most_classes and np.all(labels == labels.round()):
        return Problem(name, x, classes.astype(float), "softmax")
    return Problem(name, x, y.astype(float), "squared")


def name_of(file: Path) -> str:
    return file.name.partition(".")[0]


def load(file: Path, divisor: float = 100, most_classes: int = MOST_CLASSES) -> Problem:
    """Reads a LIBSVM file, or the same arrays from a .npz file beside it."""
    if (saved := file.with_suffix(".npz")).exists():
        arrays = np.load(saved)
        y = arrays["y"]
        if "X" in arrays:
            x = arrays["X"]
        else:
            parts = arrays["data"], arrays["indices"], arrays["indptr"]
            x = sp.csr_matrix(parts, arrays["shape"])
    else:
        x, y = load_svmlight_file(lzma.open(file) if file.suffix == ".xz" else file)
        x = sp.csr_matrix((x.data, x.indices, x.indptr), x.shape)  # with 32-bit indices
        if x.nnz > 0.5 * np.prod(x.shape):
            x = x.toarray()
    return replace(labelled(name_of(file), x, y, most_classes), file=file, divisor=divisor)


def save(file: Path, x: Matrix, y: Vector) -> None:
    if sp.issparse(x):
        np.savez(file, y=y, data=x.data, indices=x.indices, indptr=x.indptr, shape=x.shape)
    else:
        np.savez(file, y=y, X=x)


def newsgroups(archive: Path, folder: Path) -> Problem:
    """The 20 Newsgroups without their headers, as TF-IDF. The arrays are kept in `folder`."""
    if not (saved := folder / "newsgroups.npz").exists():
        posts, groups = [], []
        with tarfile.open(archive) as members:
            for member in members:
                if post := members.extractfile(member):
                    posts.append(post.read().decode("latin-1").partition("\n\n")[2])
                    groups.append(member.name.split("/")[1])
        x = TfidfVectorizer(min_df=2, stop_words="english", sublinear_tf=True).fit_transform(posts)
        x.sort_indices()
        save(saved, x, np.unique(groups, return_inverse=True)[1].astype(float))
    return load(saved)


_POINTWISE: dict[Loss, Callable[[Vector, Vector], Any]] = {
    "logistic": lambda u, y: np.logaddexp(0, -y * u),
    "squared": lambda u, y: (u - y) ** 2 / 2,
    "squared-hinge": lambda u, y: np.maximum(0, 1 - y * u) ** 2,
    "huber": lambda u, y: huber(HUBER_DELTA, u - y),
    "poisson": lambda u, y: np.exp(u) - y * u + xlogy(y, y) - y,
}


@dataclass(eq=False)
class Case:
    """Minimise mean loss + alpha Σ √|g| ‖w_g‖, with a free intercept, at one alpha or on a path.

    Groups are runs of `group_size` columns, so that size 1 is the L1 penalty. The share
    1 − `l1_ratio` of it is ‖w‖²/2 instead. The last alpha is `factor` times the problem's own.
    With `folds`, the job is to score the alphas and then refit.
    """

    problem: Problem
    loss: Loss
    factor: float = 1
    group_size: int = 1
    points: int = 1
    folds: int = 0
    l1_ratio: float = 1

    @property
    def key(self) -> str:
        """Tells this case from any other, and from itself on other data."""
        shape = f"groups of {self.group_size}, {self.points} alphas, {self.folds} folds"
        shape += f", L1 ratio {self.l1_ratio}" * (self.l1_ratio < 1)
        return f"{self.problem.name}, {self.loss} at {self.alphas[-1]:.6g}, {shape}"

    @cached_property
    def y(self) -> Vector:
        """The problem's targets or, for the Poisson loss, counts that follow its two classes."""
        if self.loss != "poisson":
            return self.problem.y
        return 1.0 * np.random.default_rng(0).poisson(2 + 1.5 * self.problem.y)

    @property
    def outputs(self) -> int:
        return int(self.problem.y.max()) + 1 if self.loss == "softmax" else 1

    @cached_property
    def group_starts(self) -> NDArray[np.int64]:
        return np.arange(0, self.problem.x.shape[1], self.group_size)

    @cached_property
    def group_sizes(self) -> NDArray[np.int64]:
        return np.diff(self.group_starts, append=self.problem.x.shape[1])

    @cached_property
    def group_of_column(self) -> NDArray[np.int64]:
        return np.arange(self.problem.x.shape[1]) // self.group_size

    @cached_property
    def fold_of_row(self) -> NDArray[np.int64]:
        return np.random.default_rng(0).permutation(len(self.problem.y)) % self.folds

    @cached_property
    def alphas(self) -> Vector:
        y = self.y[:, None]
        if self.loss in ("logistic", "softmax"):
            y = 1.0 * (y == (np.arange(self.outputs) if self.loss == "softmax" else 1))
        gradient = (self.problem.x.T @ (y - y.mean(axis=0))).T / len(y)
        alpha_max = np.max(self._group_norms(gradient) / np.sqrt(self.group_sizes))
        alpha = alpha_max / self.problem.divisor * self.factor
        return np.geomspace(alpha, alpha_max, self.points)[::-1].copy()

    def _group_norms(self, weights: Vector) -> Vector:
        return np.sqrt(np.add.reduceat(weights**2, self.group_starts, axis=-1))

    def _stacked(self, models: Iterable[Model]) -> tuple[Vector, Vector]:
        weights, intercepts = zip(*models, strict=True)
        dense = [w.toarray() if sp.issparse(w) else w for w in weights]
        return np.vstack(dense, dtype=float), np.hstack(intercepts, dtype=float)

    def losses(self, models: Iterable[Model]) -> Vector:
        """Each model's mean loss."""
        weights, intercepts = self._stacked(models)
        scores, y = self.problem.x @ weights.T + intercepts, self.y
        if self.loss == "softmax":
            scores = scores.reshape(len(y), -1, self.outputs)
            each = logsumexp(scores, axis=2) - scores[np.arange(len(y)), :, y.astype(int)]
        else:
            each = _POINTWISE[self.loss](scores, y[:, None])
        return np.asarray(each.mean(axis=0))

    def objectives(self, models: Iterable[Model]) -> Vector:
        """The objective at each alpha, given a model for each."""
        models = list(models)
        weights = self._stacked(models)[0]
        penalties = self.l1_ratio * self._group_norms(weights) @ np.sqrt(self.group_sizes)
        penalties += (1 - self.l1_ratio) / 2 * (weights**2).sum(axis=1)
        penalties = penalties.reshape(self.points, self.outputs).sum(axis=1)
        return np.asarray(self.losses(models) + self.alphas * penalties)

    def miniature(self) -> "Case":
        """A tiny case of the same kind and layout, on which a solver can compile."""
        x = np.random.default_rng(0).standard_normal((200, 2 * self.group_size + 10))
        classes = np.arange(len(x)) % max(self.outputs, 2)
        tiny = labelled("", sp.csr_matrix(x) if self.problem.sparse else x, classes.astype(float))
        return replace(self, problem=replace(tiny, divisor=2), factor=1, folds=0)
