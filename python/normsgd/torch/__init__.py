"""PyTorch optimizers that train to exact zeros, dead neurons and low rank."""

from ._optimizer import Structure
from ._rules import NormAdam, NormSGD

__all__ = ["NormAdam", "NormSGD", "Structure"]
