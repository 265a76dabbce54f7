//! Masks and backgrounds of generated clips.

use normsgd::{Error, Silent};
use normsgd_video::{Clip, Separator, Settings, Shape};
use std::ops::Range;

type Images = Vec<Vec<u8>>;

fn render(clip: Clip, times: impl Iterator<Item = usize>) -> (Images, Images) {
    times.map(|t| clip.frame(t)).unzip()
}

/// Masks and backgrounds.
fn run(separator: &mut Separator, frames: &Images) -> (Images, Images) {
    let mut found = (Vec::new(), Vec::new());
    let result = separator.separate_all(frames, &Silent, |done| {
        found.extend(done.iter().map(|one| (one.mask.to_vec(), one.background.to_vec())));
        Ok::<(), Error>(())
    });
    result.unwrap();
    found
}

fn separator(shape: Shape, window: Option<usize>) -> Separator {
    Separator::new(shape, None, &Settings { window, ..Settings::default() }).unwrap()
}

/// Asserts the least recall and precision over some frames.
#[track_caller]
pub fn assert_found(masks: &Images, truth: &Images, frames: Range<usize>, least: [f64; 2]) {
    let (masks, truth) = (masks[frames.clone()].concat(), truth[frames.clone()].concat());
    let count = |mask: &[u8]| mask.iter().filter(|&&on| on == 255).count() as f64;
    let hits = masks.iter().zip(&truth).filter(|pair| *pair == (&255, &255)).count() as f64;
    let (recall, precision) = (hits / count(&truth), hits / count(&masks));
    println!("frames {frames:?}: recall {recall:.3}, precision {precision:.3}");
    assert!(recall >= least[0] && precision >= least[1], "recall {recall}, precision {precision}");
}

#[test]
fn an_object_that_stops_is_kept_and_leaves_no_ghost() {
    for (channels, noise) in [(3, 2.0), (1, 2.0), (3, 0.0), (3, 12.0)] {
        let clip = Clip { shape: Shape { width: 157, height: 119, channels }, frames: 300, noise };
        let (frames, truth) = render(clip, 0..300);
        let mut separator = separator(clip.shape, None);
        let (masks, _) = run(&mut separator, &frames);
        assert_found(&masks, &truth, 100..200, [0.95, 0.93]);
        assert_found(&masks, &truth, 230..300, [0.9, 0.93]);
        assert_eq!(separator.summary().status.name(), "converged");
    }
}

#[test]
fn an_object_that_stands_for_most_of_the_clip_is_no_background() {
    let clip = Clip::new(160, 120, 300);
    let (frames, truth) = render(clip, 100..240);
    let (masks, _) = run(&mut separator(clip.shape, None), &frames);
    assert_found(&masks, &truth, 0..100, [0.9, 0.93]);
    assert_found(&masks, &truth, 120..140, [0.9, 0.93]);
}

#[test]
fn windows_remember_the_background_and_leave_no_seams() {
    let clip = Clip::new(160, 120, 300);
    let (frames, truth) = render(clip, 0..300);
    let mut separator = separator(clip.shape, Some(50));
    let (masks, backgrounds) = run(&mut separator, &frames);
    assert_eq!((separator.summary().windows, separator.summary().frames), (6, 300));
    assert_found(&masks, &truth, 100..200, [0.95, 0.9]);
    assert_found(&masks, &truth, 230..300, [0.9, 0.9]);

    let jump = |t: usize| {
        let steps =
            backgrounds[t].iter().zip(&backgrounds[t - 1]).map(|(a, b)| f64::from(a.abs_diff(*b)));
        steps.sum::<f64>() / backgrounds[t].len() as f64
    };
    assert!((1..6).all(|window| jump(50 * window) <= 1.0 + jump(50 * window - 1)));
}

#[test]
fn a_lamp_that_is_switched_on_is_no_foreground() {
    let clip = Clip::new(160, 120, 200);
    let (mut frames, truth) = render(clip, 0..200);
    for frame in &mut frames[150..] {
        for (at, level) in frame.iter_mut().enumerate() {
            let (x, y) = ((at / 3 % 160) as f32 / 160.0, (at / 3 / 160) as f32 / 120.0);
            let warmth = [1.0, 0.8, 0.4][at % 3];
            *level =
                (f32::from(*level) * (0.7 + 0.7 * warmth * (-2.0 * (x * x + y * y)).exp())) as u8;
        }
    }
    for window in [None, Some(50)] {
        let (masks, _) = run(&mut separator(clip.shape, window), &frames);
        assert_found(&masks, &truth, 0..150, [0.9, 0.9]);
        assert_found(&masks, &truth, 150..200, [0.9, 0.9]);
    }
}

#[test]
fn a_spotlight_and_overexposure_are_no_foreground() {
    let clip = Clip::new(160, 120, 150);
    let spot =
        |t: f32, x: f32| 1.0 - 0.2 * (1.0 + (t / 9.0).sin()) * (-(8.0 * (x - 0.2)).powi(2)).exp();
    let glare = |t: f32, _| 1.4 + 0.6 * (t / 9.0).sin();
    // It shines for just as long as the crate stands.
    let lamp = |t: f32, x: f32| {
        1.0 - 0.45 * f32::from((50.0..100.0).contains(&t)) * (-(9.0 * (x - 0.2)).powi(2)).exp()
    };
    for gain in [spot, glare, lamp] {
        let (mut frames, truth) = render(clip, 0..150);
        for (t, frame) in frames.iter_mut().enumerate() {
            for (at, level) in frame.iter_mut().enumerate() {
                *level = (f32::from(*level) * gain(t as f32, (at / 3 % 160) as f32 / 160.0)) as u8;
            }
        }
        assert_found(&run(&mut separator(clip.shape, None), &frames).0, &truth, 0..150, [0.9, 0.9]);
    }
}

#[test]
fn an_object_that_creeps_leaves_no_smear() {
    let (shape, start) = (Shape { width: 120, height: 80, channels: 1 }, |t: usize| 30 + t / 4);
    let covers = |t, pixel: usize| {
        (start(t)..start(t) + 26).contains(&(pixel % 120)) && (21..60).contains(&(pixel / 120))
    };
    let draw = |level: &dyn Fn(bool, usize) -> u8| -> Images {
        (0..160)
            .map(|t| (0..shape.pixels()).map(|pixel| level(covers(t, pixel), pixel)).collect())
            .collect()
    };
    let frames =
        draw(&|on, pixel| if on { 40 } else { 120 + (pixel / 120 + pixel % 120 / 3) as u8 });
    let (masks, _) = run(&mut separator(shape, None), &frames);
    assert_found(&masks, &draw(&|on, _| 255 * u8::from(on)), 0..160, [0.95, 0.95]);
}

#[test]
fn a_background_that_moves_in_a_cycle_is_no_foreground() {
    let shape = Shape { width: 96, height: 64, channels: 1 };
    for (period, count) in [(13.0, 140), (9.4, 100), (21.7, 200)] {
        let level = |t: usize, x: usize, y: usize| {
            let steps = (std::f32::consts::TAU * (y as f32 / 24.0 + t as f32 / period)).sin();
            (90.0 + x as f32 + if x < 32 { 20.0 * steps } else { 0.0 }) as u8
        };
        let frame = |t| (0..shape.pixels()).map(|at| level(t, at % 96, at / 96)).collect();
        let masks = run(&mut separator(shape, None), &(0..count).map(frame).collect()).0.concat();
        let marked = masks.iter().filter(|&&on| on > 0).count();
        assert!(100 * marked < masks.len(), "{period}: {marked} of {}", masks.len());
    }
}

#[test]
fn a_region_of_interest_limits_the_masks() {
    let clip = Clip::new(160, 120, 90);
    let (frames, mut truth) = render(clip, 0..90);
    let inside = |pixel: usize| (33..130).contains(&(pixel % 160)) && pixel / 160 > pixel % 160 / 2;
    let roi: Vec<u8> = (0..160 * 120).map(|pixel| if inside(pixel) { 255 } else { 0 }).collect();
    truth.iter_mut().for_each(|mask| mask.iter_mut().zip(&roi).for_each(|(on, roi)| *on &= roi));
    let mut separator = Separator::new(clip.shape, Some(&roi), &Settings::default()).unwrap();
    let (masks, _) = run(&mut separator, &frames);
    assert_found(&masks, &truth, 0..90, [0.9, 0.9]);
    assert!(masks.iter().all(|mask| mask.iter().zip(&roi).all(|(on, roi)| on <= roi)));
}

#[test]
fn a_saved_scene_separates_new_frames() {
    let clip = Clip::new(160, 120, 300);
    let mut first = separator(clip.shape, None);
    run(&mut first, &render(clip, (0..80).chain(220..300)).0);
    let scene = first.scene().unwrap();
    let (frames, truth) = render(clip, 100..200);
    let mut second = separator(clip.shape, None).against(scene.clone()).unwrap();
    assert_found(&run(&mut second, &frames).0, &truth, 0..100, [0.95, 0.93]);
    assert_eq!((second.scene(), second.summary().gap), (Some(scene), None));
    assert!(separator(Shape { width: 161, ..clip.shape }, None).against(scene.clone()).is_err());
}

#[test]
fn the_thread_count_changes_no_pixel() {
    let clip = Clip::new(96, 72, 60);
    let (frames, _) = render(clip, 0..60);
    let [one, two, seven] = [1, 2, 7].map(|threads| {
        let mut settings = Settings { window: Some(30), ..Settings::default() };
        settings.model.threads = Some(threads);
        run(&mut Separator::new(clip.shape, None, &settings).unwrap(), &frames)
    });
    assert!(one == two && one == seven);
}

#[test]
fn tiny_blank_and_short_videos_have_no_foreground() {
    for (width, height, count) in [(1, 1, 1), (1, 9, 2), (70, 3, 20), (9, 9, 3)] {
        for (channels, level) in [(1, 0), (3, 0), (3, 255), (1, 90)] {
            let shape = Shape { width, height, channels };
            let frames = vec![vec![level; shape.bytes()]; count];
            let (masks, backgrounds) = run(&mut separator(shape, Some(8)), &frames);
            assert!(
                backgrounds == frames && !masks.concat().contains(&255),
                "{shape:?} at {level}"
            );
        }
    }
}
