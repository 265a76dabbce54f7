"""Sparse models, robust PCA and general stochastic optimisation by Norm-SGD.

>>> from normsgd import SparseRegressor
>>> model = SparseRegressor(alpha=0.5).fit([[-1, 0.1], [-1, 0], [1, 0], [1, 0.1]], [1, 3, 5, 7])
>>> model.coef_.round(6).tolist(), round(model.intercept_, 6), model.status_
([1.5, 0.0], 4.0, 'converged')
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._normsgd import VERSION as __version__

if TYPE_CHECKING:
    from . import penalties
    from ._classifier import SparseClassifier
    from ._compare import Comparison, compare
    from ._files import load, read_libsvm
    from ._minimize import Result, minimize
    from ._path import Path
    from ._regressor import SparseRegressor
    from ._robust_pca import RobustPCA
    from ._video import Event, Separation, separate

__all__ = [
    "Comparison",
    "Event",
    "Path",
    "Result",
    "RobustPCA",
    "Separation",
    "SparseClassifier",
    "SparseRegressor",
    "__version__",
    "compare",
    "load",
    "minimize",
    "penalties",
    "read_libsvm",
    "separate",
]

# Names load on first use: the command line and normsgd.torch need not wait for scikit-learn.
_MODULES = {
    "Comparison": "._compare",
    "Event": "._video",
    "Path": "._path",
    "Result": "._minimize",
    "RobustPCA": "._robust_pca",
    "Separation": "._video",
    "SparseClassifier": "._classifier",
    "SparseRegressor": "._regressor",
    "compare": "._compare",
    "load": "._files",
    "minimize": "._minimize",
    "read_libsvm": "._files",
    "separate": "._video",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "penalties":
            return import_module(".penalties", __name__)
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(_MODULES[name], __name__), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
