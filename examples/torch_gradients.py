"""Sparse phase retrieval: recovers x, up to its sign, from noisy values of (a . x)^2.

The objective is nonconvex, and PyTorch gives its gradients.
"""

import numpy as np
import torch
from normsgd import minimize, penalties

torch.manual_seed(0)
truth = torch.zeros(200, dtype=torch.float64)
truth[:5] = torch.tensor([1.0, -1.0, 1.0, 0.7, -0.8])
a = torch.randn(2000, 200, dtype=torch.float64)
y = (a @ truth) ** 2 + 0.1 * torch.randn(2000)


def grad(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    point = torch.from_numpy(x).requires_grad_()
    loss = (((a[rows] @ point) ** 2 - y[rows]) ** 2).mean() / 4
    return torch.autograd.grad(loss, point)[0].numpy()


# 0 is a stationary point, so start near it and not at it.
x0 = 0.01 * np.random.default_rng(0).normal(size=200)
result = minimize(grad, x0, penalties.L1(0.1), samples=len(y))

print(f"{result.status}, with nonzeros at {result.x.nonzero()[0].tolist()}")
print(result.x[:5].round(2))
