//! The page of a separated video.

use crate::page::{Card, Page, Section, Sheet, link};
use crate::plot::{COLOURS, Plot, Scale, Series};
use crate::table::{Cell, Table};
use crate::text::{counted, grouped, printable};
use image::codecs::jpeg::JpegEncoder;
use image::{Rgb, RgbImage, imageops};
use normsgd::lowrank::Decomposition;
use normsgd::{Result, Status, parallel};
use normsgd_video::{Event, Outcome, PICTURES, Separator, Still, Summary, Timeline, clock};

const LAYERS: [&str; 4] = ["frame", "background", "foreground", "mask"];
const JPEG_QUALITY: u8 = 88;
/// Pixels between the images of a strip.
const GUTTER: u32 = 4;
/// The most points in the plot of motion.
const POINTS: usize = 300;
/// Seconds that are played before and after an event.
const LEAD: f64 = 0.5;

/// The page of the video called `subject`. It plays its events from the videos in its own folder.
pub fn separation_page(subject: &str, separator: &Separator, outcome: &Outcome) -> Result<String> {
    let (summary, timeline, events) =
        (separator.summary(), &outcome.timeline, outcome.timeline.events());
    let mut sections = vec![motion(timeline, &events)];
    if !events.is_empty() {
        let threads = separator.settings().model.threads;
        sections.push(parallel::with_threads(threads, || gallery(outcome, &events))?);
    }
    if let Some(still) = outcome.still.as_ref().filter(|_| separator.settings().backgrounds) {
        let image = |(layer, image): (&str, &RgbImage)| {
            let caption = if layer == LAYERS[0] {
                format!("frame {}", still.index + 1)
            } else {
                layer.into()
            };
            (caption, link("image/jpeg", &jpeg(image)))
        };
        let strip = Some(vec![LAYERS.into_iter().zip(&still.layers).map(image).collect()]);
        let text = "Frames are numbered as the files in masks/ are. Large ones are shown reduced.";
        sections.push(Section { strip, ..Section::new("A busy frame", text) });
    }
    sections.extend(separator.decomposition().map(lighting));
    sections.push(Section {
        tables: vec![Sheet::new("result", table(summary))],
        ..Section::new("Result", "")
    });
    let (subject, verdict) = (printable(subject), verdict(separator, outcome, &events));
    Ok(Page { kind: "What moved in a video", subject, verdict, sections }.html())
}

fn motion(timeline: &Timeline, events: &[Event]) -> Section {
    let (times, shares) = (timeline.times(), timeline.foreground());
    let (unit, name) = if times.last().is_some_and(|&end| end > 600.0) {
        (60.0, "minutes")
    } else {
        (1.0, "seconds")
    };
    // Each point is the peak of its frames, so that a short event in a long video still shows.
    let step = times.len().div_ceil(POINTS).max(1);
    let peaks = shares
        .chunks(step)
        .map(|shares| 100.0 * f64::from(shares.iter().copied().fold(0.0, f32::max)));
    let top = peaks.clone().fold(1.0, f64::max);
    let line = Series::line(
        "foreground",
        COLOURS[0],
        times.iter().step_by(step).map(|time| time / unit).zip(peaks),
    );
    let bands = |name: &str, colour, spans: Vec<[f64; 2]>| {
        let band = |[start, end]: [f64; 2]| {
            [
                (start / unit, [0.0, 0.0, top]),
                (end / unit, [0.0, 0.0, top]),
                (end / unit, [f64::NAN; 3]),
            ]
        };
        (!spans.is_empty()).then(|| Series {
            name: name.into(),
            colour,
            points: spans.into_iter().flat_map(band).collect(),
        })
    };
    let moving =
        timeline.camera_motion().iter().map(|span| [times[span.start], times[span.end - 1]]);
    let series = [
        Some(line),
        bands("events", COLOURS[5], events.iter().map(|event| [event.start, event.end]).collect()),
        bands("camera motion", COLOURS[3], moving.collect()),
    ];
    let plot = Plot::new(
        "Percent of the picture",
        (name, Scale::Linear),
        Scale::Linear,
        series.into_iter().flatten().collect(),
    );
    let text =
        "The foreground includes things that stand still. An event lasts while something travels.";
    Section { figures: vec![plot.figure()], ..Section::new("Motion", text) }
}

fn gallery(outcome: &Outcome, events: &[Event]) -> Section {
    let pictured = events
        .iter()
        .zip(outcome.timeline.pictures())
        .filter_map(|(event, picture)| Some((event, picture?)));
    let cards =
        parallel::map(pictured, |(&Event { start, end, first_frame, last_frame, .. }, picture)| {
            Card {
                title: format!("{} to {}", clock(start), clock(end)),
                caption: format!("frames {} to {}", grouped(first_frame), grouped(last_frame)),
                image: link("image/jpeg", &jpeg(picture)),
                video: outcome.videos.then(|| {
                    format!("foreground.mp4#t={:.3},{:.3}", (start - LEAD).max(0.0), end + LEAD)
                }),
            }
        });
    let mut text =
        String::from("Each picture is the event's busiest moment, with a box around what moved.");
    if outcome.videos {
        text += " Press play to see the moving objects, from foreground.mp4 beside this page.";
    }
    if events.len() > PICTURES {
        text +=
            &format!(" These are the {} with the most motion; events.csv lists all.", cards.len());
    }
    Section { cards, ..Section::new("Events", text) }
}

/// One frame beside its background, foreground and mask, as a JPEG file.
pub fn video_strip(still: &Still) -> Vec<u8> {
    let (width, height) = still.layers[0].dimensions();
    let mut strip = RgbImage::from_pixel(4 * (width + GUTTER) - GUTTER, height, Rgb([255; 3]));
    for (place, layer) in (0..).zip(&still.layers) {
        imageops::replace(&mut strip, layer, (place * (width + GUTTER)).into(), 0);
    }
    jpeg(&strip)
}

fn jpeg(image: &RgbImage) -> Vec<u8> {
    let mut bytes = Vec::new();
    let encoded = JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(image);
    encoded.expect("a still is small enough for JPEG");
    bytes
}

fn verdict(separator: &Separator, outcome: &Outcome, events: &[Event]) -> Vec<String> {
    let (summary, timeline) = (separator.summary(), &outcome.timeline);
    let length = format!(
        "{} ({})",
        clock(timeline.times().last().copied().unwrap_or(0.0)),
        counted(summary.frames, "frame")
    );
    let mut sentences = vec![match events {
        [] => format!("No event in {length}."),
        [first, ..] => format!(
            "{} in {length}, from {} on.",
            counted(events.len(), "event"),
            clock(first.start)
        ),
    }];
    if let [first, ..] = timeline.cuts() {
        let (count, first) =
            (counted(timeline.cuts().len(), "time"), clock(timeline.times()[*first]));
        sentences.push(format!(
            "A cut or a sudden change of light began a new background {count}, first at {first}."
        ));
    }
    sentences.extend(
        outcome.warnings.iter().map(|warning| format!("Take care: {}.", printable(warning))),
    );
    if summary.status != Status::Converged {
        sentences.push(format!("The fit of the light stopped short: {}.", summary.status));
    }
    sentences
}

fn lighting(found: &Decomposition) -> Section {
    let values = (1..).map(f64::from).zip(found.singular_values.iter().copied());
    let values = vec![Series::line("background", COLOURS[0], values)];
    let values = Plot {
        dots: true,
        ..Plot::new("Singular values", ("component", Scale::Linear), Scale::Log, values)
    };
    let scores = (0..found.rank()).zip(COLOURS).take(3).map(|(r, colour)| {
        let scores = found.scores.iter().skip(r).step_by(found.rank()).map(|&score| score.into());
        Series::line(&format!("component {}", r + 1), colour, (1..).map(f64::from).zip(scores))
    });
    let scores = Plot::new(
        "Leading components over time",
        ("sample", Scale::Linear),
        Scale::Linear,
        scores.collect(),
    );
    let text = format!(
        "Robust PCA of the brightness of {} patches in the last window. The first component is the \
         overall light. The others are local changes, and objects that lingered.",
        grouped(found.background.columns),
    );
    Section { figures: vec![values.figure(), scores.figure()], ..Section::new("The light", text) }
}

fn table(summary: &Summary) -> Table {
    let rows = [
        ("Status", Cell::text(summary.status.name())),
        ("Frames", Cell::count(summary.frames as f64)),
        ("Windows", Cell::count(summary.windows as f64)),
        ("Largest rank of a window", Cell::count(summary.rank as f64)),
        ("Foreground", Cell::share(summary.foreground, 3)),
        ("Objective, over all windows", Cell::number(summary.objective.unwrap_or(f64::NAN), 7)),
        ("Largest relative duality gap", Cell::number(summary.gap.unwrap_or(f64::NAN), 2)),
    ];
    Table::new(["Measure", "Value"], rows.map(|(name, value)| vec![Cell::text(name), value]))
}
