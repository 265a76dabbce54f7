"""Fills in a matrix of rank 3 from a third of its entries, which are noisy."""

import numpy as np
from normsgd import minimize, penalties

rng = np.random.default_rng(0)
truth = rng.normal(size=(100, 3)) @ rng.normal(size=(3, 80))
seen = rng.choice(truth.size, truth.size // 3, replace=False)
entries = truth.flat[seen] + 0.2 * rng.normal(size=len(seen))


def grad(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The gradient of the mean of (x_ij - entry)^2 / 2 over some of the entries."""
    errors = x.flat[seen[rows]] - entries[rows]
    return np.bincount(seen[rows], errors, x.size).reshape(x.shape) / len(rows)


# `size` asks for a rank, so the nuclear norm's weight is found for us.
result = minimize(grad, np.zeros(truth.shape), penalties.Nuclear(1), samples=len(seen), size=3)

unseen = np.delete((result.x - truth).ravel(), seen)
print(f"{result.status}, with rank {result.structure}")
print(f"error on the unseen entries: {np.sqrt(np.mean(unseen**2)):.2f}, of {truth.std():.2f}")
