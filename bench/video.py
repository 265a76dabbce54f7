"""Video separation against its peers: the figures of docs/video.md.

    pip install numpy opencv-python-headless pyrpca rpca
    python bench/video.py HIGHWAY [--vtest vtest.avi] [PART ...]

HIGHWAY holds frames/ and truth/, with a true mask for every tenth frame. The parts are accuracy,
masks, decomposition, pyrpca and command; the default is all of them.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

ROOT = Path(__file__).resolve().parent.parent
RELEASE = ROOT / "target" / "release"
SUBTRACTORS = {
    "OpenCV MOG2": (cv2.createBackgroundSubtractorMOG2, [8, 16, 32, 64, 128]),
    "OpenCV KNN": (cv2.createBackgroundSubtractorKNN, [100, 200, 400, 800, 1600]),
}
# Rank and tolerance. rpca's default tolerance is 1e-5.
RPCA_SETTINGS = [(1, 1e-5), (1, 1e-3), (2, 1e-3), (10, 1e-3)]


def read_images(folder: Path, flag: int) -> np.ndarray:
    return np.stack([cv2.imread(str(path), flag) for path in sorted(folder.iterdir())])


def grey(frames: np.ndarray) -> np.ndarray:
    return np.stack([cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in frames])


def dimmed(frames: np.ndarray) -> np.ndarray:
    gain = 0.7 + 0.3 * np.cos(np.arange(len(frames), dtype=np.float32) / 20)
    return np.rint(frames * gain[:, None, None, None]).astype(np.uint8)


def timed(job: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = job(*arguments)
    return time.perf_counter() - start, result


def f_measure(masks: np.ndarray, truth: np.ndarray) -> float:
    hits = (masks & (truth == 255)).sum()
    errors = (masks & (truth <= 50)).sum() + (~masks & (truth == 255)).sum()
    return 2 * hits / (2 * hits + errors)


def best_f_measure(candidates: Iterable[np.ndarray], truth: np.ndarray) -> float:
    """The best score of a peer's masks for the scored frames, each after a 5×5 median."""
    smoothed = ([cv2.medianBlur(mask.astype(np.uint8), 5) for mask in c] for c in candidates)
    return max(f_measure(np.stack(masks) > 0, truth) for masks in smoothed)


def residual_score(frames: np.ndarray, low_rank: np.ndarray, truth: np.ndarray) -> float:
    residual = np.abs(frames[::10] - low_rank.reshape(frames.shape)[::10])
    return best_f_measure((residual > level for level in range(4, 60, 2)), truth)


def ours(job: str, frames: np.ndarray) -> tuple[float, np.ndarray]:
    """The best of five times in the library, and its masks or its low-rank part."""
    with tempfile.TemporaryDirectory() as folder:
        frames.tofile(f"{folder}/in")
        shape = (frames.shape[2], frames.shape[1], frames[0, 0, 0].size)
        command = [f"{RELEASE}/examples/time_video", job, f"{folder}/in", *map(str, shape)]
        seconds = float(subprocess.check_output([*command, f"{folder}/out"]).split()[0])
        result = np.fromfile(f"{folder}/out", np.uint8 if job == "masks" else np.float32)
    return seconds, result.reshape(frames.shape[:3])


def subtract(subtractor: Any, frames: np.ndarray) -> np.ndarray:
    return np.stack([subtractor.apply(frame) for frame in frames])


def accuracy(highway: np.ndarray, truth: np.ndarray) -> None:
    for name, frames in [("highway", highway), ("dimmed", dimmed(highway))]:
        levels = grey(frames).astype(np.float32)
        median = np.broadcast_to(np.median(levels, axis=0), levels.shape)
        scores = {
            "normsgd": f_measure(ours("masks", frames)[1][::10] > 0, truth),
            "normsgd, grey": f_measure(ours("masks", grey(frames))[1][::10] > 0, truth),
            "median frame": residual_score(levels, median, truth),
        }
        for peer, (create, thresholds) in SUBTRACTORS.items():
            candidates = []
            for threshold in thresholds:
                subtractor = create(500, threshold, True)
                subtract(subtractor, frames)
                second_pass = subtract(subtractor, frames)[::10]
                candidates += [second_pass == 255, second_pass > 0]
            scores[peer] = best_f_measure(candidates, truth)
        print(name, *(f"{peer} {score:.3f}" for peer, score in scores.items()), sep=" | ")


def masks(highway: np.ndarray, _truth: np.ndarray) -> None:
    for name, frames in [("colour", highway), ("grey", grey(highway))]:
        seconds = {"normsgd": ours("masks", frames)[0]}
        for peer, (create, _) in SUBTRACTORS.items():
            runs = (timed(subtract, create(detectShadows=False), frames) for _ in range(3))
            seconds[peer] = min(run[0] for run in runs)
        print(name, *(f"{peer} {value:.3f} s" for peer, value in seconds.items()), sep=" | ")


def decomposition(highway: np.ndarray, truth: np.ndarray) -> None:
    from rpca import RobustPCA

    frames = grey(highway)
    for kind in ["u8", "f32", "f64"]:
        seconds, low_rank = ours(kind, frames)
        print(f"normsgd, {kind}: {seconds:.3f} s, F {residual_score(frames, low_rank, truth):.3f}")
    for rank, tol in RPCA_SETTINGS:
        model = RobustPCA(n_components=rank, tol=tol, verbose=False)
        seconds, _ = timed(model.fit, frames.reshape(len(frames), -1) / 255)
        score = residual_score(frames, 255 * (model.low_rank_ + model.mean_), truth)
        print(f"rpca, rank {rank}, tol {tol}: {seconds:.1f} s, F {score:.3f}")


def pyrpca(highway: np.ndarray, truth: np.ndarray) -> None:
    from pyrpca import rpca_pcp_ialm

    frames = grey(highway)
    matrix = frames.reshape(len(frames), -1).T / 255
    seconds, (low_rank, _) = timed(
        lambda: rpca_pcp_ialm(matrix, max(matrix.shape) ** -0.5, tol=1e-3, verbose=False)
    )
    print(f"pyrpca: {seconds:.1f} s, F {residual_score(frames, 255 * low_rank.T, truth):.3f}")


def command(video: Path, loops: Iterable[int]) -> None:
    for count in loops:
        with tempfile.TemporaryDirectory() as folder:
            looped = f"{folder}/looped{video.suffix}"
            repeat = ["-v", "error", "-stream_loop", str(count - 1), "-i", str(video), "-c", "copy"]
            subprocess.check_call(["ffmpeg", *repeat, looped])
            line = [f"{RELEASE}/normsgd", "separate", looped, "-o", f"{folder}/out", "--json"]
            # GNU time, since a child of this process would inherit its peak memory.
            timer = ["/usr/bin/time", "-f", "%M", "-o", f"{folder}/peak"]
            result = json.loads(subprocess.check_output([*timer, *line]))
            megabytes = int(Path(folder, "peak").read_text()) / 1024
        frames, seconds = result["frames"], result["seconds"]
        print(f"{video.name} × {count}: {frames} frames, {seconds:.1f} s, {megabytes:.0f} MB")


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, masks, decomposition, pyrpca)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("highway", type=Path)
    parser.add_argument("parts", nargs="*", default=[*parts, "command"])
    parser.add_argument("--vtest", type=Path, help="from Debian's opencv-doc package")
    parser.add_argument("--loops", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--no-build", action="store_true")
    arguments = parser.parse_intermixed_args()
    if not arguments.no_build:
        targets = "-p normsgd -p normsgd-cli --bin normsgd --example time_video".split()
        subprocess.check_call(["cargo", "build", "--release", *targets], cwd=ROOT)
    highway = read_images(arguments.highway / "frames", cv2.IMREAD_COLOR)
    truth = read_images(arguments.highway / "truth", cv2.IMREAD_GRAYSCALE)
    for name in arguments.parts:
        if name != "command":
            parts[name](highway, truth)
        elif arguments.vtest:
            command(arguments.vtest, arguments.loops)


if __name__ == "__main__":
    main()
