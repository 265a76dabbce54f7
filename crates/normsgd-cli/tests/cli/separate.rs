//! `normsgd separate`

use crate::scratch::{Scratch, assert_has};
use normsgd_video::{Clip, Frames};
use std::io::{self, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

const WIDTH: usize = 97;
const HEIGHT: usize = 71;

fn clip(frames: usize) -> Clip {
    Clip::new(WIDTH, HEIGHT, frames)
}

fn ppm(pixels: &[u8], width: usize) -> Vec<u8> {
    [format!("P6 {width} {} 255\n", pixels.len() / 3 / width).as_bytes(), pixels].concat()
}

/// A folder `in` of frames whose names sort wrongly as plain text.
fn with_images(frames: usize) -> Scratch {
    let scratch = Scratch::with(&[]);
    fs::create_dir(scratch.path("in")).unwrap();
    for t in 0..frames {
        scratch.write(&format!("in/frame{t}.ppm"), ppm(&clip(frames).frame(t).0, WIDTH));
    }
    scratch
}

/// The same, and the frames as a lossless `clip.avi`. It says so if there is no ffmpeg.
fn with_video(frames: usize) -> Option<Scratch> {
    if Command::new("ffmpeg").arg("-version").output().is_err() {
        // Written directly, so that the test harness does not hide it.
        io::stderr().write_all(b"skipped: ffmpeg is not installed\n").unwrap();
        return None;
    }
    let scratch = with_images(frames);
    ffmpeg(&scratch, "-r 12 -i in/frame%d.ppm -c:v ffv1 clip.avi");
    Some(scratch)
}

fn ffmpeg(scratch: &Scratch, line: &str) {
    let mut command = Command::new("ffmpeg");
    command.current_dir(scratch.path("")).args(["-v", "error", "-nostdin"]).args(line.split(' '));
    assert!(command.status().unwrap().success());
}

fn read_all(path: &Path) -> Vec<Vec<u8>> {
    let (mut frames, mut all) = (Frames::open(path).unwrap(), vec![Vec::new(); 400]);
    let count = frames.read(&mut all, &normsgd::Silent).unwrap();
    all.truncate(count);
    all
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut names: Vec<_> =
        entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// With 255 as foreground, up to 50 as background, and the rest unscored.
fn f_measure(masks: &[Vec<u8>], truth: &[Vec<u8>]) -> f64 {
    assert_eq!(masks.len(), truth.len());
    let (masks, truth) = (masks.concat(), truth.concat());
    let count = |test: fn(u8, u8) -> bool| {
        masks.iter().zip(&truth).filter(|(m, t)| test(**m, **t)).count() as f64
    };
    let hits = count(|mask, truth| mask == 255 && truth == 255);
    let errors = count(|mask, truth| if mask == 255 { truth <= 50 } else { truth == 255 });
    2.0 * hits / (2.0 * hits + errors)
}

#[track_caller]
fn assert_masks(scratch: &Scratch, frames: usize) {
    let truth: Vec<_> = (0..frames).map(|t| clip(frames).frame(t).1).collect();
    let score = f_measure(&read_all(&scratch.path("out/masks")), &truth);
    assert!(score > 0.95, "{score}");
}

#[test]
fn a_video_gives_masks_and_playable_videos() {
    let Some(scratch) = with_video(70) else { return };
    // The last window is short.
    let result = scratch.json("separate clip.avi -o out --window 32");
    assert_eq!(
        (&result["status"], &result["frames"], &result["windows"]),
        (&"converged".into(), &70.into(), &3.into())
    );
    assert!(result["gap"].as_f64().unwrap() <= 1e-3 && result["seconds"].as_f64().unwrap() > 0.0);
    assert_masks(&scratch, 70);
    for name in ["out/background.mp4", "out/foreground.mp4"] {
        let video = Frames::open(&scratch.path(name)).unwrap();
        assert_eq!(
            (video.shape().width, video.rate(), read_all(&scratch.path(name)).len()),
            (WIDTH + 1, 12.0, 70)
        );
    }
    // The colours survive the encoding: the yard's, and the crate's.
    let place = |x: usize, y: usize, width: usize| 3 * (y * width + x)..3 * (y * width + x + 1);
    for (name, x, y) in [("out/background.mp4", 4, 4), ("out/foreground.mp4", 48, 44)] {
        let (shown, seen) = (&read_all(&scratch.path(name))[35], clip(70).frame(35).0);
        let pairs = shown[place(x, y, WIDTH + 1)].iter().zip(&seen[place(x, y, WIDTH)]);
        assert!(pairs.clone().all(|(a, b)| a.abs_diff(*b) < 20), "{name}: {pairs:?}");
    }
}

#[test]
fn images_need_no_ffmpeg_and_videos_say_how_to_get_it() {
    let scratch = with_images(40);
    scratch.write("in/notes.txt", "not a frame");
    scratch.write("in/._frame3.ppm", "nor is this");
    let run = |line| scratch.command(line).env("PATH", scratch.path("in")).output().unwrap();
    let output = run("separate in -o out");
    assert_has(&String::from_utf8_lossy(&output.stdout), "duality gap");
    assert_masks(&scratch, 40);
    assert_eq!(names(&scratch.path("out/background")).len(), 40);

    let output = run("separate in/notes.txt -o out");
    assert_eq!(output.status.code(), Some(1));
    assert_has(&String::from_utf8_lossy(&output.stderr), "apt install ffmpeg");
}

#[test]
fn a_rotated_video_is_upright() {
    let Some(scratch) = with_video(12) else { return };
    ffmpeg(&scratch, "-i clip.avi -vf scale=96:64 -c:v mpeg4 flat.mp4");
    // A phone stores a quarter turn in the matrix of the track's header.
    let mut bytes = fs::read(scratch.path("flat.mp4")).unwrap();
    let matrix = bytes.windows(4).rposition(|name| name == b"tkhd").unwrap() + 44;
    let turn = [0, 1 << 16, 0, -1 << 16, 0].map(i32::to_be_bytes);
    bytes[matrix..][..20].copy_from_slice(turn.as_flattened());
    scratch.write("phone.mp4", bytes);
    scratch.ok("separate phone.mp4 -o out");
    let shape = Frames::open(&scratch.path("out/masks")).unwrap().shape();
    assert_eq!((shape.width, shape.height), (64, 96));
}

#[test]
fn a_name_is_never_an_option_or_a_protocol() {
    let Some(scratch) = with_video(10) else { return };
    for name in ["-i.avi", "concat:clip.avi|clip.avi", "pipe:0", "100%d.avi"] {
        fs::copy(scratch.path("clip.avi"), scratch.path(name)).unwrap();
        let stdout = scratch.ok(&format!("separate --json --output={name}.out -- {name}")).stdout;
        assert_has(&stdout, "\"frames\":10");
        assert!(scratch.path(&format!("{name}.out/foreground.mp4")).is_file());
    }
}

#[test]
fn damaged_videos_are_named() {
    let Some(scratch) = with_video(30) else { return };
    scratch.write("text.mp4", "not a video");
    scratch.fails("separate text.mp4 -o out", &["text.mp4", "cannot read"]);
    assert!(!scratch.path("out").exists());
    let bytes = fs::read(scratch.path("clip.avi")).unwrap();
    scratch.write("cut.avi", &bytes[..bytes.len() / 2]);
    assert_has(&scratch.ok("separate cut.avi -o out").stderr, "cut.avi is damaged");

    ffmpeg(&scratch, "-i in/frame5.ppm whole.jpg");
    let bytes = fs::read(scratch.path("whole.jpg")).unwrap();
    scratch.write("in/frame5b.JPG", &bytes[..bytes.len() * 3 / 4]);
    scratch.fails("separate in -o out", &["frame5b.JPG"]);
}

#[test]
fn a_bad_image_is_named_and_the_earlier_results_stay() {
    let scratch = with_images(20);
    scratch.ok("separate in -o out");
    let before = (names(&scratch.path("out")), read_all(&scratch.path("out/masks")));
    scratch.write("in/frame17.ppm", ppm(&[0; 30], 5));
    scratch.fails("separate in -o out --window 8", &["frame17.ppm", "5×2", "97×71"]);
    scratch.write("in/frame17.ppm", "P6 97 71 255\n");
    scratch.fails("separate in -o out --window 8", &["frame17.ppm", "cannot read"]);
    assert_eq!(before, (names(&scratch.path("out")), read_all(&scratch.path("out/masks"))));
    scratch.fails("separate out -o other", &["no images"]);
}

#[test]
fn only_our_own_results_are_replaced() {
    let scratch = with_images(20);
    scratch.ok("separate in -o out");
    ["out/notes.txt", "out/masks/mine.png"].iter().for_each(|name| scratch.write(name, "mine"));
    (10..20).for_each(|t| fs::remove_file(scratch.path(&format!("in/frame{t}.ppm"))).unwrap());
    scratch.ok("separate in -o out");
    assert_eq!(names(&scratch.path("out/masks")).len(), 11);
    assert_eq!(scratch.read("out/notes.txt") + &scratch.read("out/masks/mine.png"), "minemine");
    scratch.fails("separate out/masks -o out", &["would replace it"]);

    scratch.write("background.mp4", "mine");
    scratch.fails("separate in -o .", &["background.mp4", "did not write"]);
    assert_eq!(names(&scratch.path("")), ["background.mp4", "in", "out"]);
}

/// Waits for `test` to hold. The limit only keeps a failure from hanging.
fn eventually(what: &str, mut test: impl FnMut() -> bool) {
    let start = Instant::now();
    while !test() {
        assert!(start.elapsed() < Duration::from_secs(300), "waited in vain until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// A run that has had most of `clip.avi` and published its first window, and the rest of the clip.
fn stalled_stream(scratch: &Scratch) -> (Child, Vec<u8>) {
    let mut command = scratch.command("separate - -o out --window 50");
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let mut bytes = fs::read(scratch.path("clip.avi")).unwrap();
    // A decoder holds back a frame for each of its threads, of which it has at most 16.
    let rest = bytes.split_off(bytes.len() * 5 / 8);
    child.stdin.as_mut().unwrap().write_all(&bytes).unwrap();
    eventually("there are masks", || names(&scratch.path("out/masks")).len() >= 50);
    (child, rest)
}

#[test]
fn a_live_stream_gets_its_masks_before_it_ends() {
    let Some(scratch) = with_video(150) else { return };
    let (mut child, rest) = stalled_stream(&scratch);
    child.stdin.take().unwrap().write_all(&rest).unwrap();
    assert!(child.wait_with_output().unwrap().status.success());
    assert_masks(&scratch, 150);
}

#[test]
#[cfg(unix)]
fn an_interruption_ends_a_stalled_stream_and_keeps_its_results() {
    let Some(scratch) = with_video(150) else { return };
    let (mut child, _) = stalled_stream(&scratch);
    let _still_open = child.stdin.take();
    let signal = format!("kill -INT {}", child.id());
    assert!(Command::new("sh").args(["-c", &signal]).status().unwrap().success());
    eventually("the run ends", || child.try_wait().unwrap().is_some());
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let frames = names(&scratch.path("out/masks")).len();
    assert!(frames >= 50 && read_all(&scratch.path("out/background.mp4")).len() == frames);
}

#[test]
fn a_region_of_interest_is_an_image_of_the_same_size() {
    let scratch = with_images(20);
    let left = (0..WIDTH * HEIGHT).flat_map(|pixel| [u8::from(pixel % WIDTH < 40); 3]);
    scratch.write("roi.ppm", ppm(&left.collect::<Vec<_>>(), WIDTH));
    scratch.ok("separate in -o out --roi roi.ppm");
    let masks = read_all(&scratch.path("out/masks")).concat();
    let rightmost =
        (0..masks.len()).filter(|&pixel| masks[pixel] > 0).map(|pixel| pixel % WIDTH).max();
    assert_eq!(rightmost, Some(39));
    scratch.write("roi.ppm", ppm(&[255; 30], 5));
    scratch.fails("separate in -o out --roi roi.ppm", &["roi.ppm", "5×2"]);
}

#[test]
fn a_saved_background_is_used_again() {
    let scratch = with_images(40);
    scratch.ok("separate in -o first --save-background scene");
    assert!(scratch.json("separate in -o out --background scene")["gap"].is_null());
    assert_masks(&scratch, 40);
    let bytes = fs::read(scratch.path("scene")).unwrap();
    scratch.write("cut", &bytes[..bytes.len() / 2]);
    scratch.fails("separate in -o out --background cut", &["cut", "damaged"]);
}

#[test]
fn a_version_1_background_opens() {
    let header =
        r#"{"format":"normsgd-background","version":1,"width":2,"height":1,"channels":1,"rank":1}"#;
    let numbers = [10f32, 200.0, 36.0, 16.0, 49.0, 25.0].map(f32::to_le_bytes);
    let scratch = Scratch::with(&[]);
    scratch.write("scene", [header.as_bytes(), b"\n", numbers.as_flattened()].concat());
    let scene = normsgd_video::load_scene(&scratch.path("scene")).unwrap();
    assert_eq!(
        (scene.components, scene.tolerances),
        (vec![10.0, 200.0], vec![[36.0, 16.0], [49.0, 25.0]])
    );
}

#[test]
fn the_three_methods_run_on_sampled_frames() {
    let scratch = with_images(48);
    let [norm, prox, _] = ["norm-sgd", "prox-sgd", "rda"].map(|method| {
        let result =
            scratch.json(&format!("separate in -o out --method {method} --batch 4 --epochs 3"));
        result["rank"].as_u64().unwrap()
    });
    assert!(2 * norm < prox, "{norm} and {prox}");
    scratch.fails("separate in -o out --step 0.1", &["need a method"]);
}

#[test]
fn the_demo_finds_the_moving_pixels() {
    let scratch = Scratch::with(&[]);
    let stdout = scratch.ok("demo -o out").stdout;
    let recall = stdout.split_once("masks find ").unwrap().1.split_once('%').unwrap().0;
    assert!(recall.parse::<f64>().unwrap() > 95.0, "{stdout}");
    assert_eq!(names(&scratch.path("out/masks")).len(), 300);
}

#[test]
fn public_videos_meet_their_marks() {
    let Some(scratch) = Scratch::with_public(&["video/shop.avi"]) else { return };
    let highway = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/video/highway");
    assert!(
        scratch
            .command("separate -o out")
            .arg(highway.join("frames"))
            .output()
            .unwrap()
            .status
            .success()
    );
    let masks: Vec<_> = read_all(&scratch.path("out/masks")).into_iter().step_by(10).collect();
    let grey = |image: Vec<u8>| image.iter().step_by(image.len() / (320 * 240)).copied().collect();
    let truth: Vec<_> = read_all(&highway.join("truth")).into_iter().map(grey).collect();
    assert!(f_measure(&masks, &truth) > 0.95);
    // Its header counts one frame too many.
    if scratch.path("out/background.mp4").exists() {
        assert_eq!(scratch.json("separate shop.avi -o out")["frames"], 157);
    }
}
