"""Video separation and robust PCA beside their peers: the video figures of docs/benchmarks.md.

    bench/run video [PART ...]

The parts masks, command, events, growth and matrices generate their inputs, and run by default.
The part scenes needs --scenes, and highway needs --highway.
"""

import argparse
import os
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from normsgd import RobustPCA, separate

from report import Ratio, Row, duration, print_table
from robust_pca import MATRICES, altproj, matrix_row, pursuit
from timing import CORES, Timing, command, once, timed

NORMSGD = os.environ.get("NORMSGD", "normsgd")
SUBTRACTORS: dict[str, tuple[Callable[..., Any], list[int]]] = {
    "MOG2": (cv2.createBackgroundSubtractorMOG2, [8, 16, 32, 64, 128]),
    "KNN": (cv2.createBackgroundSubtractorKNN, [100, 200, 400, 800, 1600]),
}
# Width, height, channels and frames.
Size = tuple[int, int, int, int]
CLIPS: list[Size] = [
    (160, 120, 1, 100),
    (160, 120, 3, 300),
    (320, 240, 3, 300),
    (320, 240, 3, 3000),
    (640, 480, 1, 300),
    (1280, 720, 3, 190),
    (1920, 1080, 3, 170),
]
FILES: list[Size] = [(320, 240, 3, 300), (1280, 720, 3, 190), (1920, 1080, 3, 85)]
CAP = 120
MASKS = ["Clip", "F", "normsgd", *SUBTRACTORS, "Ratio"]


def clip(width: int, height: int, channels: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Six objects crossing a textured scene in drifting light, with noise, and the true masks."""
    rng = np.random.default_rng(0)
    layers = (rng.uniform(40, 220, (side, side, channels)) for side in (4, 16, 64))
    scene = np.mean([cv2.resize(layer, (width, height)) for layer in layers], 0).astype(np.uint8)
    noise = rng.normal(0, 2, (height + 97, *scene.shape[1:])).round().astype(np.int16)
    objects = list(zip(rng.random((6, 3)), rng.choice([20, 230], (6, 3)).tolist(), strict=True))
    frames, truth = np.empty((count, *scene.shape), "u1"), np.zeros((count, height, width), "u1")
    for t in range(count):
        frame = scene.copy()
        for (start, speed, y), colour in objects:
            x = (start + (0.004 + 0.008 * speed) * t) % 1.2 - 0.1
            oval = ((x * width, y * height), (0.07 * width, 0.2 * height), 0)
            cv2.ellipse(frame, oval, colour, -1)
            cv2.ellipse(truth[t], oval, 255, -1)
        grain = noise[t * 37 % 97 :][:height]
        frames[t] = cv2.addWeighted(frame, 1 + 0.05 * np.sin(t / 40), grain, 1, 0, dtype=cv2.CV_8U)
    return frames, truth


def label(size: Size) -> str:
    width, height, channels, count = size
    return f"{width}×{height} {'grey' if channels == 1 else 'colour'}, {count:,} frames"


def f_measure(masks: np.ndarray, truth: np.ndarray) -> float:
    """With 255 as foreground, up to 50 as background, and the rest unscored."""
    hits = (masks & (truth == 255)).sum()
    errors = (masks & (truth <= 50)).sum() + (~masks & (truth == 255)).sum()
    return 2 * hits / (2 * hits + errors)


def our_masks(frames: np.ndarray) -> np.ndarray:
    found = separate(frames, backgrounds=False).masks
    assert found is not None
    return found


def subtract(create: Callable[..., Any], frames: np.ndarray) -> None:
    cv2.setNumThreads(CORES)
    subtractor, mask = create(detectShadows=False), np.empty(frames.shape[1:3], np.uint8)
    for frame in frames:
        subtractor.apply(frame, mask)


def masks_row(name: str, frames: np.ndarray, truth: np.ndarray) -> Row:
    ours = timed(partial(our_masks, frames), lambda found: f_measure(found[::10], truth), CAP)
    peers = [timed(partial(subtract, new, frames), str, CAP) for new, _ in SUBTRACTORS.values()]
    ratio = Ratio.of(min(peers, key=lambda peer: peer.seconds), ours)
    return [name, f"{ours.result():.3f}", duration(ours), *map(duration, peers), ratio]


def masks() -> Iterator[Row]:
    for size in CLIPS:
        frames, truth = clip(*size)
        yield masks_row(label(size), frames, truth[::10])


def encode(size: Size, path: str) -> None:
    raw = f"-f rawvideo -pix_fmt bgr24 -s {size[0]}x{size[1]} -i - -pix_fmt yuv420p"
    line = ["ffmpeg", "-v", "error", *raw.split(), "-preset", "superfast", path]
    subprocess.run(line, input=clip(*size)[0].data.cast("B"), check=True)


def opencv_script(create: Callable[..., Any], path: str, folder: str) -> None:
    """What `normsgd separate` writes, but for the report. OpenCV's wheel has no H.264 encoder."""
    cv2.setNumThreads(CORES)
    video, subtractor = cv2.VideoCapture(path), create(detectShadows=False)
    size = int(video.get(cv2.CAP_PROP_FRAME_WIDTH)), int(video.get(cv2.CAP_PROP_FRAME_HEIGHT))
    codec, count = cv2.VideoWriter.fourcc(*"mp4v"), 0
    back, fore = (cv2.VideoWriter(f"{folder}/{name}.mp4", codec, 25, size) for name in "bf")
    while (frame := video.read()[1]) is not None:
        mask, count = cv2.medianBlur(subtractor.apply(frame), 5), count + 1
        cv2.imwrite(f"{folder}/{count}.png", mask)
        back.write(subtractor.getBackgroundImage())
        fore.write(cv2.copyTo(frame, mask))
    back.release()
    fore.release()


def whole_command() -> Iterator[Row]:
    for size in FILES:
        with tempfile.TemporaryDirectory() as folder:
            encode(size, path := f"{folder}/clip.mp4")
            ours = timed(partial(command, NORMSGD, "separate", path, "-o", f"{folder}/o"), str, CAP)
            jobs = (partial(opencv_script, new, path, folder) for new, _ in SUBTRACTORS.values())
            peers = [timed(job, str, CAP) for job in jobs]
        ratio = Ratio.of(min(peers, key=lambda peer: peer.seconds), ours)
        yield [label(size), *map(duration, [ours, *peers]), ratio]


def events() -> Iterator[Row]:
    for size in [(320, 240, 3, 3000), (1280, 720, 3, 600), (1920, 1080, 3, 300)]:
        with tempfile.TemporaryDirectory() as folder:
            encode(size, path := f"{folder}/clip.mp4")
            decode = partial(command, "ffmpeg", "-nostdin", "-i", path, "-f", "null", "-")
            line = [NORMSGD, "separate", path, "-o", f"{folder}/out", "--events-only"]
            ours, decoding = timed(partial(command, *line), str, CAP), timed(decode, str, CAP)
        yield [label(size), duration(ours), duration(decoding), Ratio.of(decoding, ours)]


def growth() -> Iterator[Row]:
    for size in [(320, 240, 3, 600), (320, 240, 3, 6000), (1012, 760, 3, 600)]:
        with tempfile.TemporaryDirectory() as folder:
            encode(size, path := f"{folder}/clip.mp4")
            line = [NORMSGD, "separate", path, "-o", f"{folder}/out"]
            # GNU time, since a child of this process would inherit its peak memory.
            seconds, peak = command("/usr/bin/time", "-f", "%e %M", *line).stderr.split()[-2:]
        yield [label(size), f"{seconds} s", f"{int(peak) / 1024:.0f} MB"]


def read_video(path: Path | str) -> np.ndarray:
    video, frames = cv2.VideoCapture(str(path)), []
    while (frame := video.read()[1]) is not None:
        frames.append(frame)
    return np.stack(frames)


def scene_rows(path: Path) -> tuple[Row, Row]:
    """A labelled clip's F-measures, and its times."""
    frames, labels = read_video(path), np.load(path.with_suffix(".npz"))
    places, truth = labels["frames"], labels["masks"]

    def score(found: np.ndarray, start: int = 0) -> float:
        return f_measure(found[places[places >= start] - start], truth[places >= start])

    def peer(create: Callable[[], Any]) -> Timing[float]:
        def run() -> list[np.ndarray]:
            cv2.setNumThreads(CORES)
            return list(map(create().apply, frames))

        return once(run, lambda raw: score(np.stack([cv2.medianBlur(m, 5) for m in raw]) == 255))

    with tempfile.TemporaryDirectory() as folder:
        command("ffmpeg", "-nostdin", "-i", path, again := f"{folder}/again.mp4")
        others = [score(our_masks(read_video(again))), score(our_masks(frames[20:]), 20)]
    ours = timed(partial(our_masks, frames), score, CAP)
    mog2 = timed(partial(subtract, cv2.createBackgroundSubtractorMOG2, frames), str, CAP)
    peers = [peer(new) for new, _ in SUBTRACTORS.values()]
    peers.append(gsoc := peer(cv2.bgsegm.createBackgroundSubtractorGSOC))
    scores = [ours.result(), *others, *(run.result() for run in peers)]
    ratios = [Ratio.of(mog2, ours), Ratio.of(gsoc, ours)]
    return (
        [path.stem, *(f"{score:.3f}" for score in scores)],
        [path.stem, f"{len(frames) / ours.seconds:,.0f}", *ratios],
    )


def scenes(folder: Path) -> None:
    scores, times = zip(*map(scene_rows, sorted(folder.glob("*.mp4"))), strict=True)
    means = np.array([row[1:] for row in scores], float).mean(axis=0)
    headings = ["Clip", "normsgd", "Re-encoded", "From frame 21", *SUBTRACTORS, "GSOC"]
    print_table("Scenes: F", headings, [*scores, ["Mean", *(f"{mean:.3f}" for mean in means)]])
    print_table("Scenes: speed", ["Clip", "Frames a second", "MOG2", "GSOC"], times)


def highway(folder: Path) -> None:
    def read(name: str, flag: int) -> np.ndarray:
        return np.stack([cv2.imread(str(path), flag) for path in sorted((folder / name).iterdir())])

    def grey(frames: np.ndarray) -> np.ndarray:
        return np.stack([cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in frames])

    def best(candidates: Iterable[np.ndarray]) -> str:
        smoothed = ([cv2.medianBlur(mask.astype(np.uint8), 5) for mask in c] for c in candidates)
        return f"{max(f_measure(np.stack(masks) > 0, truth) for masks in smoothed):.3f}"

    def against(frames: np.ndarray, background: np.ndarray) -> str:
        residual = np.abs(frames[::10] - background)
        return best(residual > level for level in range(4, 60, 2))

    def second_passes(frames: np.ndarray, create: Any, levels: list[int]) -> Iterator[np.ndarray]:
        for subtractor in (create(500, level, True) for level in levels):
            found = [subtractor.apply(frame) for _ in range(2) for frame in frames]
            yield from (np.stack(found[len(frames) :: 10]) > least for least in (0, 254))

    def accuracy(name: str, frames: np.ndarray) -> Row:
        ours = (f_measure(our_masks(kind)[::10], truth) for kind in (frames, grey(frames)))
        peers = (best(second_passes(frames, *peer)) for peer in SUBTRACTORS.values())
        median = against(grey(frames), np.median(grey(frames), axis=0))
        return [name, *(f"{score:.3f}" for score in ours), *peers, median]

    def decomposition(name: str, job: Callable[[], np.ndarray]) -> Row:
        run = timed(job, lambda found: against(levels, found.reshape(levels.shape)[::10]), CAP)
        return [name, duration(run), run.result()]

    frames, truth = read("frames", cv2.IMREAD_COLOR), read("truth", cv2.IMREAD_GRAYSCALE)
    levels, gain = grey(frames), 0.7 + 0.3 * np.cos(np.arange(len(frames), dtype=np.float32) / 20)
    timings = (masks_row(*kind, truth) for kind in [("colour", frames), ("grey", levels)])
    print_table("Highway: masks", MASKS, timings)
    matrix = levels.reshape(len(levels), -1)
    floats = matrix.astype(float)
    jobs: dict[str, Callable[[], np.ndarray]] = {
        "normsgd, from bytes": lambda: RobustPCA().fit(matrix).low_rank_,
        "normsgd, from float64": lambda: RobustPCA().fit(floats).low_rank_,
        "rpca, rank 1, 10 steps": partial(altproj, floats, 0, 1, 10),
        "pyrpca, tolerance 0.001": lambda: pursuit(floats.T, 1e-3).T,
    }
    print_table("Highway: L and S", ["", "Time", "F"], map(decomposition, jobs, jobs.values()))
    dimmed = np.rint(frames * gain[:, None, None, None]).astype(np.uint8)
    scores = map(accuracy, ["As filmed", "Dimmed"], [frames, dimmed])
    print_table("Highway: F", ["", "normsgd", "on grey", *SUBTRACTORS, "Median frame"], scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--scenes", type=Path, help="NAME.mp4, and NAME.npz with masks and frames")
    parser.add_argument("--highway", type=Path, help="frames/, and truth/ for every tenth frame")
    arguments = parser.parse_args()
    # The timed jobs are forks, which threads do not survive.
    cv2.setNumThreads(1)
    warnings.filterwarnings("ignore", "over half of the picture|the background itself")
    solvers = ["Matrix", "Error", "normsgd", "Faster peer", "Its time", "Ratio"]
    tables = {
        "masks": ("Frames in memory to masks", MASKS, masks()),
        "command": ("The whole command", ["Clip", *MASKS[2:]], whole_command()),
        "events": ("Events alone", ["Clip", "normsgd", "Decoding", "Ratio"], events()),
        "growth": ("Ten times the input", ["Clip", "Time", "Memory"], growth()),
        "matrices": ("Robust PCA", solvers, (matrix_row(*case) for case in MATRICES)),
    }
    for part in arguments.parts or tables:
        if part in tables:
            print_table(*tables[part])
        elif part == "scenes" and arguments.scenes:
            scenes(arguments.scenes)
        elif part == "highway" and arguments.highway:
            highway(arguments.highway)
        else:
            parser.error(f"the parts are {', '.join(tables)}, and scenes and highway with a folder")


if __name__ == "__main__":
    main()
