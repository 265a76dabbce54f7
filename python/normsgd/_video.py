"""A video as masks, backgrounds and events."""

import operator
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _convert, _normsgd
from ._convert import Array, Reporter, vector

FilePath: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class Event:
    """A spell of real motion: a row of events.csv.

    `start` and `end` are the seconds of its first and last frames, which count from 1, as the
    masks' files do. The box holds all of its motion.
    """

    start: float
    end: float
    first_frame: int
    last_frame: int
    x: int
    y: int
    width: int
    height: int

    @property
    def frames(self) -> slice:
        """Its frames, as an index into the frames or the masks."""
        return slice(self.first_frame - 1, self.last_frame)


@dataclass(frozen=True, eq=False)
class Separation:
    """What `separate` found.

    Attributes:
        events: The spells of motion, in order.
        masks: (frames, height, width), True in the foreground. None with `events_only`.
        backgrounds: Each frame without its foreground, as bytes. None unless they were drawn.
        background: One picture of the empty scene. None if the camera never held still.
        times: Each frame's time in seconds.
        camera_motion: The slices of frames in which the camera pans or zooms.
        foreground: The foreground's share of all pixels.
        warnings: Where the result is not to be trusted, a sentence each.
        status, gap, rank: Those of the robust PCA that finds the light.
    """

    events: list[Event]
    masks: Array | None = field(repr=False)
    backgrounds: Array | None = field(repr=False)
    background: Array | None = field(repr=False)
    times: Array = field(repr=False)
    camera_motion: list[slice]
    foreground: float
    warnings: list[str]
    status: str
    gap: float | None
    rank: int
    _scene: bytes | None = field(repr=False)

    def save_background(self, path: FilePath) -> None:
        """Saves the last window's background, for `background=` and for `--background`."""
        if self._scene is None:
            raise ValueError("the camera never held still, so there is no background")
        _normsgd.save_background(os.fspath(path), self._scene)


def separate(
    video: FilePath | ArrayLike | Iterable[ArrayLike],
    *,
    rate: float | None = None,
    roi: FilePath | ArrayLike | None = None,
    events_only: bool = False,
    backgrounds: bool = True,
    background: FilePath | None = None,
    window: int | None = None,
    threads: int | None = None,
    progress: bool | Reporter = False,
) -> Separation:
    """Separates video from a fixed camera into masks, backgrounds and events.

    Args:
        video: A video file, a TIFF stack or a folder of images; or frames of shape
            (height, width) or (height, width, 3), in an array or any iterable. The channels may be
            in either order, and an alpha channel is ignored. Frames that are not bytes are scaled
            by the range that they use.
        rate: Frames per second. By default a video has its own times, and other frames 25 a second.
        roi: Where to look: an array that is true there, or an image that is white there.
        events_only: Keep no masks or backgrounds. A large video is then decoded at a smaller size.
        backgrounds: Whether to keep each frame's background, which takes as much room as the video.
        background: A saved background to separate against.
        window: Frames fitted at a time: by default 600, or as many as fit in 512 MB.
        threads: By default one per core. The result does not depend on it.
        progress: True for a bar, or a function of the stage and the share that is done.

    >>> frames = np.full((60, 48, 64), 90, np.uint8)
    >>> for t in range(20, 40):
    ...     frames[t, 10:22, 2 * t - 36 : 2 * t - 26] = 200
    >>> found = separate(frames, rate=10)
    >>> [(event.start, event.end) for event in found.events], bool(found.masks[30, 15, 28])
    ([(2.0, 3.9)], True)
    """
    source, flat = (
        (os.fspath(video), True) if isinstance(video, str | os.PathLike) else _frames(video)
    )
    options = {
        "roi": _region(roi),
        "rate": rate,
        "window": _count("window", window),
        "masks": not events_only,
        "backgrounds": backgrounds and not events_only,
        "background": None if background is None else os.fspath(background),
        "threads": None if threads == -1 else _count("threads", threads),
    }
    with _convert.reporter(progress) as reporter:
        found = _normsgd.separate_video(source, options, reporter)
    shape = found["shape"][:2] if flat and found["shape"][2] == 1 else found["shape"]
    masks, drawn, picture = found["masks"], found["backgrounds"], found["picture"]
    for warning in found["warnings"]:
        _convert.warn(warning)
    return Separation(
        events=[Event(**event) for event in found["events"]],
        masks=None if masks is None else masks.view(bool).reshape(-1, *shape[:2]),
        backgrounds=None if drawn is None else drawn.reshape(-1, *shape),
        background=None if picture is None else picture.reshape(shape),
        camera_motion=[slice(*span) for span in found["camera_motion"]],
        _scene=found["scene"],
        **{name: found[name] for name in "times foreground warnings status gap rank".split()},
    )


def _count(name: str, value: int | None) -> int | None:
    if value is not None and operator.index(value) < 0:
        raise ValueError(f"{name} cannot be {value}")
    return value


def _frames(video: object) -> tuple[Array, bool]:
    """Bytes with four axes, and whether the frames had no axis for their channels."""
    if isinstance(video, Iterable) and not hasattr(video, "__array__"):
        # A reader may hand out one buffer again and again.
        video = [np.array(frame) for frame in video]
        if len({frame.shape for frame in video}) > 1:
            raise ValueError("the frames must all have one shape")
    array = np.asarray(video)
    flat = array.ndim == 3
    if not (flat or (array.ndim == 4 and array.shape[3] in (1, 3, 4))) or not array.size:
        raise ValueError(
            "the frames must have the shape (frames, height, width) or "
            f"(frames, height, width, 3), not {array.shape}"
        )
    if array.dtype.kind not in "biuf":
        raise ValueError(f"the frames must hold numbers, not {array.dtype}")
    array = array[..., None] if flat else array[..., :3]
    if array.dtype == np.uint8:
        return np.ascontiguousarray(array), flat
    levels, frames = _normsgd.FrameLevels(), np.empty(array.shape, np.uint8)
    for out, frame in zip(frames, array, strict=True):
        out[...] = levels.bytes(vector(frame, np.float32)).reshape(out.shape)
    return frames, flat


def _region(roi: FilePath | ArrayLike | None) -> str | tuple[Array, int] | None:
    if roi is None or isinstance(roi, str | os.PathLike):
        return None if roi is None else os.fspath(roi)
    inside = np.asarray(roi)
    if inside.ndim != 2:
        raise ValueError(f"roi must have the shape (height, width), not {inside.shape}")
    return vector(255 * (inside > inside.max(initial=0) / 2), np.uint8), inside.shape[1]
