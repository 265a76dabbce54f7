"""Dask arrays and data frames. Only the modules below this one import Dask."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def is_dask(value: object) -> bool:
    return hasattr(type(value), "__dask_graph__")


def lazy(method: Method) -> Method:
    """Makes a method that predicts return a Dask array when X is a Dask collection."""

    @wraps(method)
    def dispatch(self: Any, X: Any, offset: Any = None) -> Any:
        if not is_dask(X):
            return method(self, X, offset)
        from .predicting import predict

        return predict(self, method.__name__, X, offset)

    return cast(Method, dispatch)


def fit(*arguments: Any) -> tuple[dict[str, Any], int, dict[str, Any]]:
    from .fitting import fit_on_workers

    return fit_on_workers(*arguments)


def score(*arguments: Any) -> float:
    from .predicting import score_on_workers

    return score_on_workers(*arguments)
