//! The page of a separated video.

use crate::page::{Page, Section, Sheet, link};
use crate::plot::{COLOURS, Plot, Scale, Series};
use crate::table::{Cell, Table};
use crate::text::{counted, grouped, percent, printable, rounded};
use image::codecs::jpeg::JpegEncoder;
use image::{Rgb, RgbImage, imageops};
use normsgd::lowrank::Decomposition;
use normsgd::{Result, Status, parallel};
use normsgd_video::{Separator, Still, Stills, Summary};

const LAYERS: [&str; 4] = ["frame", "background", "foreground", "mask"];
const JPEG_QUALITY: u8 = 88;
/// Pixels between the images of a strip.
const GUTTER: u32 = 4;

/// The page of the video called `subject`, with the `stills` that were taken as it was separated.
pub fn separation_page(subject: &str, separator: &Separator, stills: &Stills) -> Result<String> {
    let (summary, threads) = (separator.summary(), separator.settings().model.threads);
    let row = |still: &Still| {
        let image = |(layer, image): (&str, &RgbImage)| {
            let caption = if layer == LAYERS[0] {
                format!("frame {}", still.index + 1)
            } else {
                layer.into()
            };
            (caption, link("image/jpeg", &jpeg(image)))
        };
        LAYERS.into_iter().zip(&still.layers).map(image).collect()
    };
    let text = "Frames are numbered as the files in masks/ are. Large ones are shown reduced.";
    let strip = Some(parallel::with_threads(threads, || parallel::map(stills.iter(), row))?);
    let mut sections = vec![Section { strip, ..Section::new("Sample frames", text) }];
    sections.extend(separator.decomposition().map(|found| background(found, summary)));
    sections.push(Section {
        tables: vec![Sheet::new("result", table(summary))],
        ..Section::new("Result", "")
    });
    let (subject, verdict) = (printable(subject), verdict(summary));
    Ok(Page { kind: "A video's background and foreground", subject, verdict, sections }.html())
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

fn verdict(summary: &Summary) -> Vec<String> {
    let (frames, share) = (counted(summary.frames, "frame"), percent(summary.foreground, 2));
    let found = format!(
        "Over {frames}, {share} of the pixels are foreground. The background has rank {}.",
        summary.rank
    );
    let solved = match (summary.status, summary.gap) {
        (Status::Converged, None) => {
            "The background was a saved one, so only the lighting was fitted.".into()
        }
        (Status::Converged, Some(gap)) => {
            format!(
                "The fit converged: its objective is at most {} above the optimum.",
                percent(gap, 2)
            )
        }
        (status, _) => format!("The fit stopped short: {status}."),
    };
    vec![found, solved]
}

fn background(found: &Decomposition, summary: &Summary) -> Section {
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
        ("frame of the window", Scale::Linear),
        Scale::Linear,
        scores.collect(),
    );
    let text = format!(
        "The first component is the still scene. The others are changes in the light, and objects \
         that lingered. These are from window {}, the last, fitted on a grid of {} pixel values whose \
         noise is {} levels.",
        summary.windows,
        grouped(found.background.columns),
        rounded(found.noise, 2),
    );
    Section {
        figures: vec![values.figure(), scores.figure()],
        ..Section::new("The background's components", text)
    }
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
