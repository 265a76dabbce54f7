"""Each convex loss and penalty against accelerated proximal gradient, written out in numpy."""

import numpy as np
import pytest
from normsgd import SparseClassifier, SparseRegressor
from scipy.special import expit, softmax

ALPHA, GROUP = 0.03, 3

SLOPES = {
    "logistic": lambda u, y: expit(u) - y,
    "softmax": lambda u, y: softmax(u, axis=1) - (y == np.arange(3)),
    "squared-hinge": lambda u, y: -2 * (2 * y - 1) * np.maximum(0, 1 - (2 * y - 1) * u),
    "squared": lambda u, y: u - y,
    "huber": lambda u, y: np.clip(u - y, -0.5, 0.5),
    "poisson": lambda u, y: np.exp(u) - y,
}

PENALTIES = [
    {},
    {"l1_ratio": 0.0},
    {"l1_ratio": 0.6, "positive": True},
    {"groups": np.arange(12) // GROUP},
    {"groups": np.arange(12) // GROUP, "group_l1": 0.4, "l1_ratio": 0.8},
]


def prox(w, t, l1_ratio=1.0, positive=False, groups=None, group_l1=0.0):
    share = 1.0 if groups is None else group_l1
    w = np.maximum(w, 0) if positive else w
    w = np.sign(w) * np.maximum(np.abs(w) - t * l1_ratio * share, 0)
    blocks = w.reshape(12 // GROUP, -1)
    lengths = np.linalg.norm(blocks, axis=1, keepdims=True) + 1e-300
    by = t * l1_ratio * (1 - share) * np.sqrt(blocks.shape[1])
    return (blocks * np.maximum(lengths - by, 0) / lengths).reshape(w.shape) / (
        1 + t * (1 - l1_ratio)
    )


def solve(X, y, weights, slope, outputs, penalty, step=0.1):
    A = np.c_[X, np.ones(len(X))]
    x = ahead = np.zeros((13, outputs))
    for _ in range(1500):
        z = ahead - step * A.T @ (slope(A @ ahead, y[:, None]) * weights[:, None]) / weights.sum()
        z[:-1] = prox(z[:-1], step * ALPHA, **penalty)
        x, ahead = z, z + 0.85 * (z - x)
    return x


@pytest.mark.parametrize("penalty", PENALTIES, ids=range(len(PENALTIES)))
@pytest.mark.parametrize("loss", SLOPES)
def test_the_weights_are_those_of_another_solver(loss, penalty):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(150, 12)), rng.uniform(0.2, 2, 150)
    score = X[:, 0] - 0.7 * X[:, 1] + 0.5 * X[:, 4] + rng.normal(size=150)
    if loss in ("logistic", "softmax", "squared-hinge"):
        y = np.digitize(score, [-0.5, 0.5] if loss == "softmax" else [0.3])
        model = SparseClassifier(ALPHA, loss=loss.replace("softmax", "logistic"), **penalty)
    else:
        y = rng.poisson(np.exp(score / 4)) if loss == "poisson" else score
        model = SparseRegressor(ALPHA, loss=loss, huber_delta=0.5, **penalty)
    model.fit(X, y, weights)
    ours = np.c_[np.atleast_2d(model.coef_), model.intercept_].T
    expected = solve(X, y, weights, SLOPES[loss], ours.shape[1], penalty)
    assert model.status_ == "converged"
    np.testing.assert_allclose(ours, expected, atol=1e-7)
    np.testing.assert_array_equal(ours == 0, expected == 0)
