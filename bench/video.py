"""Video separation and robust PCA beside their peers: the figures of docs/video.md.

    bench/run video [PART ...]

The parts are masks, command, growth and matrices, which generate their inputs, and highway, which
needs --highway. All but the last run by default.
"""

import argparse
import contextlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from normsgd import RobustPCA
from pyrpca import rpca_pcp_ialm
from rpca import RobustPCA as AltProj

from report import Ratio, Row, duration, print_table
from timing import CORES, WALL, Timing, command, timed

ROOT = Path(__file__).resolve().parent.parent
NORMSGD = os.environ.get("NORMSGD", "normsgd")
SUBTRACTORS = {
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
# Rows, columns, rank, noise, and the share that is missing.
MATRICES = [
    (100, 100, 3, 0, 0),
    (1000, 1000, 10, 0, 0),
    (1000, 1000, 10, 0.1, 0),
    (1000, 1000, 60, 0, 0),
    (20000, 100, 5, 0.01, 0),
    (200, 10000, 5, 0.01, 0),
    (1000, 1000, 10, 0.01, 0.4),
]
CAP = 120
ONCE = replace(WALL, patience=1e-9)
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


def our_masks(frames: np.ndarray) -> Timing[np.ndarray]:
    """The library's time, and the masks of every tenth frame."""
    with tempfile.TemporaryDirectory() as folder:
        frames.tofile(f"{folder}/in")
        shape = (frames.shape[2], frames.shape[1], frames[0, 0, 0].size)
        program = ROOT / "target/release/examples/time_video"
        seconds = float(command(program, f"{folder}/in", *shape, f"{folder}/out").stdout)
        masks = np.fromfile(f"{folder}/out", np.uint8).reshape(-1, *frames.shape[1:3])
    return Timing(seconds, masks > 0)


def subtract(create: Callable[..., Any], frames: np.ndarray) -> None:
    cv2.setNumThreads(CORES)
    subtractor, mask = create(detectShadows=False), np.empty(frames.shape[1:3], np.uint8)
    for frame in frames:
        subtractor.apply(frame, mask)


def masks_row(name: str, frames: np.ndarray, truth: np.ndarray) -> Row:
    ours = our_masks(frames)
    peers = [timed(partial(subtract, new, frames), str, CAP) for new, _ in SUBTRACTORS.values()]
    ratio = Ratio.of(min(peers, key=lambda peer: peer.seconds), ours)
    score = f_measure(ours.result(), truth)
    return [name, f"{score:.3f}", duration(ours), *map(duration, peers), ratio]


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


def growth() -> Iterator[Row]:
    for size in [(320, 240, 3, 600), (320, 240, 3, 6000), (1012, 760, 3, 600)]:
        with tempfile.TemporaryDirectory() as folder:
            encode(size, path := f"{folder}/clip.mp4")
            line = [NORMSGD, "separate", path, "-o", f"{folder}/out"]
            # GNU time, since a child of this process would inherit its peak memory.
            seconds, peak = command("/usr/bin/time", "-f", "%e %M", *line).stderr.split()[-2:]
        yield [label(size), f"{seconds} s", f"{int(peak) / 1024:.0f} MB"]


def altproj(matrix: np.ndarray, rank: int, factor: float, steps: int) -> np.ndarray:
    """rpca subtracts the mean, outliers and all, which takes one more component."""
    beta = factor / (2 * matrix.size**0.25)
    model = AltProj(rank + 1, max_iter=steps, tol=0, beta=beta, verbose=False)
    with open(os.devnull, "w") as sink, contextlib.redirect_stdout(sink):
        return model.fit(matrix).low_rank_ + model.mean_


def pursuit(matrix: np.ndarray, tol: float) -> np.ndarray:
    return rpca_pcp_ialm(matrix, max(matrix.shape) ** -0.5, tol=tol, verbose=False)[0]


def quickest(
    ladders: Iterable[Iterable[Callable[[], Any]]],
    error: Callable[[Any], float],
    target: float,
    best: Timing[float],
) -> Timing[float]:
    """Climbs each ladder of ever longer runs until one meets `target` or loses to `best`."""
    for ladder in ladders:
        for job in ladder:
            run = timed(job, error, best.seconds, ONCE, threads=1)
            if run.capped:
                break
            if run.result() <= target:
                # NumPy and SciPy each have their own threads, which may get in each other's way.
                runs = [best, run, *(timed(job, error, CAP, threads=n) for n in (1, CORES))]
                best = min(runs, key=lambda run: run.seconds)
                break
    return best


def matrix_row(rows: int, columns: int, rank: int, noise: float, missing: float) -> Row:
    rng = np.random.default_rng(0)
    clean = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns)) / rank**0.5
    gross = (rng.random(clean.shape) < 0.05) * rng.uniform(-10, 10, clean.shape)
    matrix = rng.normal(clean, noise) + gross
    matrix[rng.random(clean.shape) < missing] = np.nan

    def error(found: np.ndarray) -> float:
        return float(np.linalg.norm(found - clean) / np.linalg.norm(clean))

    ours = timed(lambda: RobustPCA().fit(matrix).low_rank_, error, CAP)
    name = f"{rows:,} × {columns:,}, rank {rank}" + f", noise {noise}" * (noise > 0)
    cells = [f"{ours.result():.0e}", duration(ours)]
    if missing:
        return [f"{name}, {missing:.0%} missing", *cells, "neither can", "", ""]
    steps, tols = (4, 6, 8, 11, 15, 25), (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
    ladders = [[partial(altproj, matrix, rank, f, n) for n in steps] for f in (1, 2, 4)]
    target = max(2 * ours.result(), 1e-5)
    first = quickest(ladders, error, target, Timing(2))
    best = quickest([[partial(pursuit, matrix, tol) for tol in tols]], error, target, first)
    peer = "" if best.capped else "rpca" if best is first else "pyrpca"
    return [name, *cells, peer, duration(best), Ratio.of(best, ours)]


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
        ours = (f_measure(our_masks(kind).result(), truth) for kind in (frames, grey(frames)))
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
    parser.add_argument("parts", nargs="*", default=["masks", "command", "growth", "matrices"])
    parser.add_argument("--highway", type=Path, help="frames/, and truth/ for every tenth frame")
    arguments = parser.parse_args()
    # The timed jobs are forks, which threads do not survive.
    cv2.setNumThreads(1)
    if {"masks", "highway"} & set(arguments.parts):
        targets = "-p normsgd-video -p normsgd-cli --example time_video".split()
        subprocess.check_call(["cargo", "build", "--release", "--quiet", *targets], cwd=ROOT)
    solvers = ["Matrix", "Error", "normsgd", "Faster peer", "Its time", "Ratio"]
    tables = {
        "masks": ("Frames in memory to masks", MASKS, masks()),
        "command": ("The whole command", ["Clip", *MASKS[2:]], whole_command()),
        "growth": ("Ten times the input", ["Clip", "Time", "Memory"], growth()),
        "matrices": ("Robust PCA", solvers, (matrix_row(*case) for case in MATRICES)),
    }
    for part in arguments.parts:
        if part in tables:
            print_table(*tables[part])
        elif part == "highway" and arguments.highway:
            highway(arguments.highway)
        else:
            parser.error(f"the parts are {', '.join(tables)}, and highway with --highway")


if __name__ == "__main__":
    main()
