//! Wind, shake, crowds, shadows, cuts and a camera that moves.

use crate::masks::assert_found;
use crate::street::{COAT, film, ground, noise, truth, walker, watch, windy};

fn spans(timeline: &normsgd_video::Timeline) -> Vec<[usize; 2]> {
    timeline.events().iter().map(|event| [event.first_frame, event.last_frame]).collect()
}

/// Asserts that the events are those of walkers who enter at `starts`.
#[track_caller]
fn assert_walkers(timeline: &normsgd_video::Timeline, starts: &[usize]) {
    let found = spans(timeline);
    let near = |(span, start): (&[usize; 2], &usize)| {
        span[0].abs_diff(start + 2) <= 3 && span[1].abs_diff(start + 59) <= 3
    };
    assert!(found.len() == starts.len() && found.iter().zip(starts).all(near), "{found:?}");
}

#[test]
fn a_walker_is_found_beside_a_tree_through_a_shaking_camera() {
    let shake = |t: usize| [7, 8].map(|seed| 8.0 * noise(t as f32 / 2.5, 0.0, seed) - 4.0);
    let covers = |x: f32, y: f32, t: usize| {
        [40, 170].iter().any(|&start| walker(x + shake(t)[0], y + shake(t)[1], t, start))
    };
    let frame = |t| {
        film(
            t,
            |x, y| if covers(x, y, t) { COAT } else { windy(x + shake(t)[0], y + shake(t)[1], t) },
        )
    };
    let frames = Vec::from_iter((0..260).map(frame));
    for window in [None, Some(100)] {
        let (masks, timeline) = watch(&frames, window);
        assert_found(&masks, &truth(260, covers), 0..260, [0.95, 0.85]);
        assert_walkers(&timeline, &[40, 170]);
        assert!(timeline.warnings().is_empty() && timeline.cuts().is_empty());
    }
}

#[test]
fn waves_are_no_foreground_and_what_passes_in_front_of_them_is() {
    let covers = |x, y, t| walker(x, y, t, 120);
    let water = |x: f32, y: f32, t: usize| {
        let wave =
            |speed: f32, seed| noise((x + speed * t as f32) / 24.0, (y + t as f32) / 7.0, seed);
        [40.0, 65.0, 80.0].map(|level| level + 60.0 * (wave(1.3, 50) + wave(-2.1, 51)))
    };
    let scene = |x, y, t| if y > 48.0 { water(x, y, t) } else { ground(x, y, 0) };
    let frame = |t| film(t, |x, y| if covers(x, y, t) { COAT } else { scene(x, y, t) });
    let (masks, timeline) = watch(&Vec::from_iter((0..320).map(frame)), None);
    assert_found(&masks, &truth(320, covers), 0..320, [0.9, 0.8]);
    assert_walkers(&timeline, &[120]);
}

#[test]
fn a_crowd_that_covers_most_frames_is_foreground() {
    // Two streams of people, who walk in opposite directions and are never quite the same.
    let place = |x: f32, t: usize, stream: u32| x + [2.0, -1.5][stream as usize] * t as f32;
    let stream = |x, y: f32, t| {
        (0..2).find(|&i| noise(place(x, t, i) / 30.0, y / 45.0 + t as f32 / 37.0, 9 + i) > 0.48)
    };
    let covers = |x, y, t| stream(x, y, t).is_some();
    let colour = |x, y: f32, t| match stream(x, y, t) {
        Some(i) => [40, 80, 170]
            .map(|most| most as f32 * noise(place(x, t, i) / 9.0, y / 9.0 + t as f32 / 20.0, most)),
        None => ground(x, y, 0),
    };
    let frames = Vec::from_iter((0..300).map(|t| film(t, |x, y| colour(x, y, t))));
    let ((masks, timeline), truth) = (watch(&frames, None), truth(300, covers));
    assert!(truth.concat().iter().filter(|&&on| on > 0).count() > 300 * 160 * 120 * 2 / 3);
    assert_found(&masks, &truth, 0..300, [0.95, 0.95]);
    assert!(timeline.warnings()[0].contains("over half") && timeline.camera_motion().is_empty());
}

#[test]
fn a_bus_that_fills_the_picture_is_no_pan() {
    let place = |x: f32, t: usize| x - 8.0 * (t as f32 - 60.0);
    let covers = |x, _, t| (-400.0..0.0).contains(&place(x, t));
    let bus = |x: f32, y: f32| [230.0 * noise(x / 7.0, y / 7.0, 40), 40.0, 30.0];
    let frame =
        |t| film(t, |x, y| if covers(x, y, t) { bus(place(x, t), y) } else { ground(x, y, 0) });
    let (masks, timeline) = watch(&Vec::from_iter((0..200).map(frame)), None);
    assert_found(&masks, &truth(200, covers), 0..200, [0.95, 0.95]);
    assert!(
        timeline.camera_motion().is_empty() && timeline.events().len() == 1,
        "{:?}",
        spans(&timeline)
    );
}

#[test]
fn a_hard_shadow_is_no_foreground_and_a_grey_coat_is() {
    let covers = |x: f32, y: f32, t: usize| walker(x, y, t % 70, 0);
    let colour = |x: f32, y: f32, t: usize| match (covers(x, y, t), covers(x, y + 40.0, t)) {
        (true, _) => [25.0, 25.0, 23.0],
        (_, true) => ground(x, y, 0).map(|level| 0.5 * level),
        _ => ground(x, y, 0),
    };
    let frames = Vec::from_iter((0..200).map(|t| film(t, |x, y| colour(x, y, t))));
    assert_found(&watch(&frames, None).0, &truth(200, covers), 0..200, [0.95, 0.93]);
}

#[test]
fn a_cut_a_lamp_and_night_mode_start_a_new_background_at_once() {
    let cut = |x, y| ground(x, y, 20);
    let lamp = |x: f32, y: f32| {
        ground(x, y, 0).map(|level| level * if (x + y) % 64.0 < 40.0 { 1.45 } else { 0.9 })
    };
    let night = |x, y| [0.5 * ground(x, y, 0)[2] + 60.0 * noise(x / 8.0, y / 8.0, 30); 3];
    let covers = |x: f32, y: f32, t: usize| [20, 150].iter().any(|&start| walker(x, y, t, start));
    for after in [cut, lamp, night] {
        // The change falls inside a window, on its edge, and next to it.
        for (change, window) in [(103, None), (100, Some(100)), (97, Some(100))] {
            let scene = |x, y, t| if t < change { ground(x, y, 0) } else { after(x, y) };
            let frames = Vec::from_iter(
                (0..230)
                    .map(|t| film(t, |x, y| if covers(x, y, t) { COAT } else { scene(x, y, t) })),
            );
            let (masks, timeline) = watch(&frames, window);
            assert_found(&masks, &truth(230, covers), 0..230, [0.95, 0.95]);
            assert_eq!(timeline.cuts(), [change]);
            assert_walkers(&timeline, &[20, 150]);
        }
    }
}

#[test]
fn a_pan_or_a_zoom_is_reported_and_is_no_event() {
    type View = fn(f32, f32, f32) -> [f32; 2];
    let views: [View; 4] = [
        |x, y, gone| [x + 3.0 * gone, y],
        |x, y, gone| [x - 0.5 * gone, y + 0.4 * gone],
        |x, y, gone| [x - 80.0, y - 60.0].map(|at| at / (1.0 + 0.01 * gone)),
        |x, y, gone| [x - 80.0, y - 60.0].map(|at| at * (1.0 + 0.003 * gone)),
    ];
    let covers = |x: f32, y: f32, t: usize| [10, 180].iter().any(|&start| walker(x, y, t, start));
    for view in views {
        let colour = |x, y, t: usize| {
            let [u, v] = view(x, y, (t.clamp(90, 150) - 90) as f32);
            if covers(x, y, t) { COAT } else { ground(u, v, 0) }
        };
        let (masks, timeline) =
            watch(&Vec::from_iter((0..260).map(|t| film(t, |x, y| colour(x, y, t)))), None);
        let [span] = timeline.camera_motion() else { panic!("{:?}", timeline.camera_motion()) };
        assert!(span.start.abs_diff(90) <= 8 && span.end.abs_diff(150) <= 8, "{span:?}");
        assert!(timeline.warnings()[0].contains("the camera moves from 0:03"));
        assert_found(&masks, &truth(260, covers), 0..260, [0.95, 0.93]);
        assert_walkers(&timeline, &[10, 180]);
    }
}
