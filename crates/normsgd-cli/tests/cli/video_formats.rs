//! The forms in which `normsgd separate` meets frames.

use crate::clips::*;
use crate::scratch::{Scratch, assert_has};
use normsgd_video::Frames;
use std::fs;
use std::process::Command;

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
fn deep_frames_give_the_same_masks_whatever_part_of_the_range_they_use() {
    let Some(scratch) = with_video(40) else { return };
    fs::create_dir(scratch.path("deep")).unwrap();
    for (offset, step) in [(0, 4), (0, 16), (0, 257), (30_000, 2)] {
        for t in 0..40 {
            let levels = clip(40).frame(t).0.into_iter();
            let levels = levels.flat_map(|level| (offset + step * u16::from(level)).to_be_bytes());
            let header = format!("P6 {WIDTH} {HEIGHT} 65535\n").into_bytes();
            scratch.write(&format!("deep/{t}.ppm"), [header, levels.collect()].concat());
        }
        scratch.ok("separate deep -o out");
        assert_masks(&scratch, 40);
    }
    // The last of those, as a video.
    ffmpeg(&scratch, "-i deep/%d.ppm -c:v png deep.mkv");
    scratch.ok("separate deep.mkv -o out");
    assert_masks(&scratch, 40);
}

#[test]
fn twelve_bit_frames_and_a_tiff_stack_are_read_whole() {
    let Some(scratch) = Scratch::with_public(&["../cases/files/stack.tif"]) else { return };
    assert_eq!(scratch.json("separate stack.tif -o out")["frames"], 8);
    let names = Vec::from_iter((0..8).map(|t| format!("../cases/files/frames-12bit/{t}.png")));
    let scratch = Scratch::with_public(&Vec::from_iter(names.iter().map(String::as_str))).unwrap();
    let found = scratch.json("separate . -o out")["foreground"].as_f64().unwrap();
    assert!((found - 0.092).abs() < 0.003, "{found}");
}

#[test]
fn the_videos_and_events_keep_the_input_s_times_and_shape() {
    let Some(scratch) = with_video(40) else { return };
    let times = |name: &str| {
        let mut frames = Frames::open(&scratch.path(name)).unwrap();
        frames.read(&mut vec![Vec::new(); 50], &normsgd::Silent).unwrap();
        frames.times().to_vec()
    };
    let uneven = |t: usize| (t * t + 40 * t) as f64 / 1000.0;
    let cases: [(&str, &dyn Fn(usize) -> f64); 2] =
        [("N*N+40*N", &uneven), ("N", &|t| t as f64 / 1000.0)];
    for (stamps, expected) in cases {
        let filters = format!("settb=1/1000,setpts={stamps},setsar=16/11");
        let output = "-vsync passthrough -enc_time_base 1/1000 -c:v ffv1 timed.mkv";
        ffmpeg(&scratch, &format!("-y -i clip.avi -vf {filters} {output}"));
        scratch.ok("separate timed.mkv -o out");
        for name in ["out/background.mp4", "out/foreground.mp4"] {
            let found = times(name);
            let agree = found.iter().enumerate().all(|(t, time)| (time - expected(t)).abs() < 1e-4);
            assert!(found.len() == 40 && agree, "{name}: {found:?}");
            let about = Command::new("ffmpeg").arg("-i").arg(scratch.path(name)).output().unwrap();
            assert_has(&String::from_utf8_lossy(&about.stderr), "SAR 16:11");
        }
        let [start, end, first, last, ..] = events(&scratch)[0];
        let frames = [first, last].map(|frame| expected(frame as usize - 1));
        assert!((start - frames[0]).abs() < 1e-5 && (end - frames[1]).abs() < 1e-5);
    }
}

#[test]
fn a_still_gif_is_a_frame_and_an_animated_one_is_not() {
    let Some(scratch) = with_video(20) else { return };
    ffmpeg(&scratch, "-i clip.avi in/preview.gif");
    ffmpeg(&scratch, "-i in/frame19.ppm in/frame20.gif");
    assert_eq!(scratch.json("separate in -o out")["frames"], 21);
}

#[test]
#[cfg(unix)]
fn standard_input_may_be_named_by_its_path() {
    let Some(scratch) = with_video(40) else { return };
    scratch.ok("separate /dev/stdin -o out <clip.avi");
    assert_masks(&scratch, 40);
}

#[test]
fn what_is_transparent_lies_outside_a_region() {
    let Some(scratch) = with_video(20) else { return };
    // White paint and black paint, each on a layer that is transparent white elsewhere.
    for paint in [255, 0] {
        let pixel = |at: usize| if at % WIDTH < 40 { [paint, 255] } else { [255, 0] };
        scratch.write("roi.raw", Vec::from_iter((0..WIDTH * HEIGHT).flat_map(pixel)));
        let input = format!("-f rawvideo -pix_fmt ya8 -s {WIDTH}x{HEIGHT} -i roi.raw");
        ffmpeg(&scratch, &format!("-y {input} roi.png"));
        scratch.ok("separate in -o out --roi roi.png");
        assert_eq!(rightmost(&scratch), Some(39));
    }
}

#[test]
fn frames_too_wide_for_a_video_still_get_all_their_results() {
    let scratch = with_images(0);
    (0..3).for_each(|t| scratch.write(&format!("in/{t}.ppm"), ppm(&[90; 3 * 17_000 * 2], 17_000)));
    assert_has(&scratch.ok("separate in -o out").stderr, "are images");
    for layer in ["masks", "background", "foreground"] {
        assert_eq!(names(&scratch.path(&format!("out/{layer}"))).len(), 3);
    }
}

#[test]
fn results_beside_the_frames_are_not_read_as_frames() {
    let scratch = with_images(20);
    (0..2).for_each(|_| assert_eq!(scratch.json("separate in -o in")["frames"], 20));
}
