//! Events, and footage that must give none.

use crate::street::{COAT, SHAPE, film, ground, noise, walker, watch, windy};
use normsgd::{Error, Silent};
use normsgd_video::{Separator, Settings, Timeline};

/// Burns the time into the bottom left, in seven-segment digits that are 7 by 13 pixels.
fn stamp(frame: &mut [u8], tenths: usize) {
    const SEGMENTS: [u8; 10] = [0x3f, 0x06, 0x5b, 0x4f, 0x66, 0x6d, 0x7d, 0x07, 0x7f, 0x6f];
    const BARS: [[usize; 4]; 7] = [
        [0, 0, 7, 3],
        [4, 0, 7, 7],
        [4, 6, 7, 13],
        [0, 10, 7, 13],
        [0, 6, 3, 13],
        [0, 0, 3, 7],
        [0, 5, 7, 8],
    ];
    let digits =
        [tenths / 6000 % 6, tenths / 600 % 10, tenths / 100 % 6, tenths / 10 % 10, tenths % 10];
    for (place, digit) in digits.into_iter().enumerate() {
        for (_, [left, top, right, bottom]) in
            BARS.into_iter().enumerate().filter(|(bar, _)| SEGMENTS[digit] >> bar & 1 == 1)
        {
            let start = |y: usize| 3 * ((103 + y) * SHAPE.width + 6 + 9 * place);
            (top..bottom).for_each(|y| frame[start(y)..][3 * left..3 * right].fill(255));
        }
    }
}

#[test]
fn an_hour_of_wind_shake_clouds_and_a_clock_has_only_its_one_walker() {
    const RATE: usize = 10;
    const LOOP: usize = 430;
    const WALKER: usize = 20_000;
    let shake = |t: usize| {
        [7, 8]
            .map(|seed| (6.0 * noise(t as f32 / 2.0, 0.0, seed) - 3.0) * f32::from(t % LOOP < 200))
    };
    let wind = Vec::from_iter(
        (0..LOOP).map(|t| film(t, |x, y| windy(x + shake(t)[0], y + shake(t)[1], t))),
    );
    let frame = |t: usize| {
        // Clouds pass, and a lamp is on for one minute in five.
        let gain =
            0.55 + 0.4 * noise(t as f32 / 70.0, 0.0, 11) + 0.25 * f32::from(t / 617 % 5 == 4);
        let levels: [u8; 256] = std::array::from_fn(|level| (level as f32 * gain) as u8);
        let mut frame =
            Vec::from_iter(wind[t % LOOP].iter().map(|&level| levels[usize::from(level)]));
        for (at, pixel) in frame.chunks_mut(3).enumerate().filter(|_| t.abs_diff(WALKER) < 100) {
            if walker((at % SHAPE.width) as f32, (at / SHAPE.width) as f32, t, WALKER) {
                pixel.copy_from_slice(&COAT.map(|level| level as u8));
            }
        }
        stamp(&mut frame, t);
        frame
    };
    let mut separator =
        Separator::new(SHAPE, None, &Settings { backgrounds: false, ..Settings::default() })
            .unwrap();
    let (mut timeline, window) = (Timeline::new(SHAPE), separator.window());
    for start in (0..3600 * RATE).step_by(window) {
        let result = separator.separate(
            &Vec::from_iter((start..start + window).map(frame)),
            0,
            &Silent,
            |done| {
                done.iter().for_each(|one| timeline.watch(one, one.index as f64 / RATE as f64));
                Ok::<(), Error>(())
            },
        );
        result.unwrap();
    }
    let [event] = &timeline.events()[..] else { panic!("{:?}", timeline.events()) };
    assert!((event.start - 2000.2).abs() < 0.5 && (event.end - 2005.8).abs() < 0.5, "{event:?}");
    assert!(timeline.warnings().is_empty(), "{:?}", timeline.warnings());
}

#[test]
fn something_that_parks_is_an_event_as_it_comes_and_as_it_goes() {
    let time = |t: usize| t.min(60) + t.saturating_sub(260);
    let frame = |t| film(t, |x, y| if walker(x, y, time(t), 30) { COAT } else { ground(x, y, 0) });
    let (masks, timeline) = watch(&Vec::from_iter((0..330).map(frame)), None);
    assert_eq!(masks[150][80 * SHAPE.width + 80], 255);
    let [comes, goes] = &timeline.events()[..] else { panic!("{:?}", timeline.events()) };
    assert!(comes.first_frame.abs_diff(32) <= 2 && comes.last_frame.abs_diff(61) <= 1, "{comes:?}");
    assert!(goes.first_frame.abs_diff(262) <= 2 && goes.last_frame.abs_diff(289) <= 2, "{goes:?}");
    assert_eq!([comes.x, comes.y, comes.width, comes.height], [0, 64, 90, 40]);
    assert_eq!([goes.x, goes.x + goes.width], [74, 160]);
    assert_eq!(timeline.pictures().flatten().count(), 2);
}
