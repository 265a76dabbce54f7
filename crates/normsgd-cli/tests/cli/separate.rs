//! `normsgd separate`

use crate::clips::*;
use crate::scratch::{Scratch, assert_has};
use normsgd_video::Frames;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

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
fn events_alone_are_those_of_a_whole_run_in_the_input_s_own_pixels() {
    let Some(scratch) = with_video(1) else { return };
    // A box crosses a large frame from the first second to the third.
    let inputs = "-f lavfi -i smptehdbars=s=960x544:r=10:d=4 -f lavfi -i color=0x804020:s=80x120";
    let path = "overlay=x=100+300*(t-1):y=200:shortest=1:enable='between(t,1,3)'";
    ffmpeg(&scratch, &format!("{inputs} -filter_complex {path} -c:v ffv1 box.avi"));
    for (option, results) in [("", 7), ("--events-only", 4)] {
        let summary = scratch.ok(&format!("separate box.avi -o out {option}")).stdout;
        assert_has(&summary, "events       1: 0:01.0 to 0:03.0");
        let [event] = events(&scratch)[..] else { panic!("{summary}") };
        assert_eq!(event[..4], [1.0, 3.0, 11.0, 31.0]);
        let mut pairs = event[4..].iter().zip([100.0, 200.0, 680.0, 120.0]);
        assert!(pairs.all(|(found, true_)| (found - true_).abs() < 12.0), "{event:?}");
        assert_eq!(names(&scratch.path("out")).len(), results);
        assert_eq!(scratch.read("out/report.html").contains("mp4#t=0.500,3.500"), results == 7);
    }
}

#[test]
fn the_picture_of_the_scene_has_no_objects() {
    let scratch = with_images(60);
    scratch.ok("separate in -o out");
    fs::create_dir(scratch.path("picture")).unwrap();
    fs::rename(scratch.path("out/background.png"), scratch.path("picture/1.png")).unwrap();
    // The yard is nearly grey, and every object has a strong colour.
    let picture = &read_all(&scratch.path("picture"))[0];
    assert!(picture.chunks(3).all(|pixel| pixel[0].abs_diff(pixel[2]) < 20 && pixel[1] > 60));
}

#[test]
fn the_summary_names_a_camera_that_moves() {
    let Some(scratch) = with_video(1) else { return };
    let scene =
        "-f lavfi -i nullsrc=s=100x30:d=0.04,geq=random(1)*255:128:128,scale=500:150,loop=99:1";
    ffmpeg(&scratch, &format!("{scene} -vf crop=160:120:3*n:0 -c:v ffv1 pan.avi"));
    let output = scratch.ok("separate pan.avi -o out");
    assert_has(&output.stderr, "the camera moves from 0:00.0");
    assert_has(&output.stdout, "events       0\ncamera       moves in 100 frames");
    assert_has(&scratch.read("out/report.html"), "the camera moves");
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
    assert_eq!(rightmost(&scratch), Some(39));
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
    assert_eq!((scene.picture(), scene.tolerances()), (vec![10, 200], &[vec![6, 7], vec![4, 5]]));
}

#[test]
fn the_three_methods_run_on_sampled_frames() {
    let scratch = with_images(48);
    let [norm, prox, _] = ["norm-sgd", "prox-sgd", "rda"].map(|method| {
        let result =
            scratch.json(&format!("separate in -o out --method {method} --batch 4 --epochs 3"));
        result["rank"].as_u64().unwrap()
    });
    assert!(3 * norm < 2 * prox, "{norm} and {prox}");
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
