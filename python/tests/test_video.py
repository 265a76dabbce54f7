import csv
import dataclasses
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from normsgd import separate


def clip():
    """A block crosses a textured scene twice, and the true masks."""
    rng = np.random.default_rng(0)
    scene = np.kron(rng.uniform(90, 170, (15, 20, 3)), np.ones((4, 4, 1)))
    frames = rng.normal(scene, 2, (200, *scene.shape)).round().astype(np.uint8)
    truth = np.zeros(frames.shape[:3], bool)
    for start, top in [(30, 8), (130, 36)]:
        for t in range(30):
            truth[start + t, top : top + 14, 2 * t + 4 : 2 * t + 14] = True
    frames[truth] = (20, 10, 60)
    return frames, truth, scene


FRAMES, TRUTH, SCENE = clip()


def overlap(masks):
    return (masks & TRUTH).sum() / (masks | TRUTH).sum()


def test_frames_give_masks_backgrounds_and_events():
    found = separate(FRAMES, rate=10)
    assert overlap(found.masks) > 0.9 and found.warnings == []
    assert np.abs(found.backgrounds - SCENE).max() < 8 > np.abs(found.background - SCENE).max()
    assert [(event.start, event.end) for event in found.events] == [(3.0, 5.9), (13.0, 15.9)]
    event = found.events[1]
    assert (event.x, event.y, event.width, event.height) == (4, 36, 68, 14)
    assert found.masks[event.frames].any(axis=(1, 2)).tolist() == [True] * 30
    assert np.array_equal(pickle.loads(pickle.dumps(found)).masks, found.masks)

    quick = separate(FRAMES, rate=10, events_only=True)
    assert (quick.events, quick.masks, quick.backgrounds) == (found.events, None, None)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frames: frames / 255,
        lambda frames: frames.astype(np.uint16) * 16,
        lambda frames: frames.astype(np.int16) + 7000,
        lambda frames: frames - 300.0,
        lambda frames: frames[..., 1],
        lambda frames: frames[..., ::-1],
        lambda frames: np.concatenate([frames, frames[..., :1]], axis=3),
        np.asfortranarray,
        iter,
    ],
)
def test_any_type_and_layout_gives_the_same_masks(convert):
    found = separate(convert(FRAMES))
    assert overlap(found.masks) > 0.9 and len(found.events) == 2


def test_a_region_and_a_saved_background(tmp_path):
    roi = np.zeros((60, 80), bool)
    roi[30:] = True
    found = separate(FRAMES, roi=roi, backgrounds=False)
    assert [event.first_frame for event in found.events] == [131] and found.backgrounds is None
    found.save_background(tmp_path / "scene")
    standing = FRAMES[[40] * 20]
    assert separate(standing, background=tmp_path / "scene").masks[:, 12, 28].all()
    assert not separate(standing).masks.any()


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
def test_a_file_gives_what_the_command_does(tmp_path):
    path = tmp_path / "clip.mkv"
    line = "ffmpeg -v error -f rawvideo -pix_fmt rgb24 -s 80x60 -r 10 -i - -c:v ffv1".split()
    subprocess.run([*line, path], input=FRAMES.tobytes(), check=True)
    found, direct = separate(path), separate(FRAMES, rate=10)
    assert np.array_equal(found.masks, direct.masks)
    np.testing.assert_allclose(found.times, direct.times)
    subprocess.run([sys.executable, "-m", "normsgd", "separate", path, "-o", tmp_path], check=True)
    with open(tmp_path / "events.csv") as file:
        rows = [{key: float(text) for key, text in row.items()} for row in csv.DictReader(file)]
    assert rows == [pytest.approx(dataclasses.asdict(event)) for event in found.events]


@pytest.mark.parametrize(
    "video, options, message",
    [
        (FRAMES[0, 0], {}, "shape"),
        ([], {}, "shape"),
        ([FRAMES[0], FRAMES[0, 1:]], {}, "one shape"),
        (FRAMES.transpose(0, 3, 1, 2), {}, "shape"),
        (FRAMES, {"roi": np.ones((80, 60))}, r"\(60, 80\)"),
        (FRAMES, {"rate": 0}, "rate"),
        (FRAMES, {"window": -1}, "window"),
    ],
)
def test_bad_input_is_named(video, options, message):
    with pytest.raises(ValueError, match=message):
        separate(video, **options)


def test_a_missing_file_is_named():
    with pytest.raises(FileNotFoundError, match="nowhere.mp4"):
        separate("nowhere.mp4")


def filmed(shared_data, name):
    """A clip's frames, the places of the labelled ones, and their true masks."""
    path = shared_data / "video" / "scenes" / f"{name}.mp4"
    labels = np.load(path.with_suffix(".npz"))
    places, truth = labels["frames"], labels["masks"]
    line = ["ffmpeg", "-v", "error", "-i", path, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    frames = np.frombuffer(subprocess.check_output(line), np.uint8).reshape(-1, *truth.shape[1:], 3)
    return frames, places, truth


MARKS = dict(fall=0.88, foliage=0.9, board=0.9, highwayi=0.85, traffic=0.85, office=0.95)
MARKS |= dict(candela=0.93, caviar1=0.93)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
@pytest.mark.filterwarnings("ignore:over half of the picture", "ignore:the background itself")
@pytest.mark.parametrize("name", MARKS)
def test_filmed_scenes_meet_their_marks_wherever_they_start(shared_data, name):
    frames, places, truth = filmed(shared_data, name)

    def f_measure(start):
        found = separate(frames[start:], backgrounds=False).masks[places[places >= start] - start]
        moving, still = truth[places >= start] == 255, truth[places >= start] <= 50
        hits = (found & moving).sum()
        return 2 * hits / (hits + (found & still).sum() + moving.sum())

    whole = f_measure(0)
    assert whole >= MARKS[name] and abs(f_measure(20) - whole) <= 0.03


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
@pytest.mark.filterwarnings("ignore:the background itself")
@pytest.mark.parametrize("name, empty", [("fall", slice(315, 750)), ("traffic", slice(160, 345))])
def test_filmed_wind_and_shake_are_no_events(shared_data, name, empty):
    frames = filmed(shared_data, name)[0][empty]
    looped = np.concatenate([frames, frames[::-1], frames])
    for window in [None, 300, 86]:
        assert separate(looped, events_only=True, window=window).events == []
