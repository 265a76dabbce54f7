"""PyTorch optimizers that train a network to a given size, and the tools to cut it down."""

from ._channels import Channels
from ._optimizer import Structure
from ._rules import NormAdam, NormSGD

__all__ = ["Channels", "NormAdam", "NormSGD", "Structure"]
