"""The encoding of a frame, learnt from the profiles of its blocks."""

from typing import Any

from .. import _frames, _normsgd, _series
from .._linear import LinearModel
from .blocks import reduced, tasks


def profile(model: LinearModel, X: Any, blocks: list[Any]) -> Any:
    """A task for the words, counts and moments of all the blocks."""
    choices = _frames.Choices(X._meta, model)
    return reduced(_merge, tasks(_profile, ((block, choices) for block in blocks)))


def _profile(block: Any, choices: _frames.Choices) -> bytes:
    return _normsgd.profile(choices.table(block), choices.options)


def _merge(profiles: list[bytes]) -> bytes:
    return _normsgd.merge_profiles(profiles[0], profiles[1:])


def learn_columns(model: LinearModel, X: Any, profile: bytes) -> None:
    """Gives the model what it would learn of X's columns in memory."""
    model._forget_columns()
    _frames.check_columns(model, X._meta, reset=True)
    options = _frames.Choices(X._meta, model).options
    encoder, notes = _normsgd.Encoder.of_profile(profile, options)
    are_numbers = all(_series.type_of(dtype) in ("number", "flag") for dtype in X.dtypes)
    if are_numbers and not notes and not _frames.has_options(X._meta, model):
        model._fallback = encoder
    else:
        model._encoding = _frames.Encoding(encoder, _frames.report(notes))
