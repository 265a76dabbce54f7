//! `normsgd separate`

use crate::console::Console;
use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use normsgd::{Method, Monitor, Sampling, Schedule, Status, lowrank};
use normsgd_io::write_atomically;
use normsgd_report::separation_page;
use normsgd_video::{
    self as video, Folder, Frames, Outcome, Separator, Settings, Shape, Summary, clock,
};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

/// The most events that the summary lists.
const LISTED: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// A video, a folder of images, a TIFF stack, a .npy matrix, or - for a live stream on standard input
    input: PathBuf,
    /// The folder for events.csv, report.html, masks/, the videos and background.png
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Write no masks or videos, and decode a large video at a smaller size
    #[arg(long)]
    events_only: bool,
    /// Frames per second [default: a video's own times, and 25 for images]
    #[arg(long, value_name = "FPS")]
    rate: Option<f64>,
    /// Work only where this image is white
    #[arg(long, value_name = "MASK.png")]
    roi: Option<PathBuf>,
    /// Frames fitted at a time [default: 600, 300 for a stream, or as many as fit in 512 MB]
    #[arg(long, value_name = "FRAMES")]
    window: Option<usize>,
    /// Save the last window's background
    #[arg(long, value_name = "FILE")]
    save_background: Option<PathBuf>,
    /// Separate against a saved background, and fit only each frame's lighting
    #[arg(long, value_name = "FILE", conflicts_with = "method")]
    background: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Solver")]
    solver: Solver,
}

#[derive(clap::Args)]
struct Solver {
    /// auto is Norm-SGD on all frames; the others sample frames, as in the paper
    #[arg(long, default_value = "auto", value_parser = methods())]
    method: std::option::Option<Method>,
    /// Sampled frames per step
    #[arg(long, default_value_t = lowrank::Settings::default().batch)]
    batch: usize,
    /// The most passes over a window [default: 1000, or 10 on sampled frames]
    #[arg(long)]
    epochs: Option<u64>,
    /// The first step size on sampled frames [default: half of the batch over the window]
    #[arg(long)]
    step: Option<f64>,
    /// Step sizes a/(b + k)^p on sampled frames
    #[arg(long, value_name = "a,b,p", conflicts_with = "step")]
    schedule: Option<Schedule>,
    /// Norm-SGD's λ on sampled frames [default: 2]
    #[arg(long)]
    prox_step: Option<f64>,
    /// Sample frames with replacement
    #[arg(long)]
    plain: bool,
    /// The weight of the background's nuclear norm, in 8-bit levels [default: from the noise]
    #[arg(long)]
    nuclear: Option<f64>,
    /// The weight of the foreground's L1 norm, in 8-bit levels [default: from the noise]
    #[arg(long)]
    l1: Option<f64>,
    /// Stop at this relative duality gap
    #[arg(long, default_value_t = lowrank::Settings::default().tol)]
    tol: f64,
    /// The seed of the sampling
    #[arg(long, default_value_t = lowrank::Settings::default().seed)]
    seed: u64,
    /// Threads to use; the result does not depend on it [default: one per core]
    #[arg(long)]
    threads: Option<usize>,
}

fn methods() -> impl TypedValueParser<Value = Option<Method>> {
    PossibleValuesParser::new(["auto", "norm-sgd", "prox-sgd", "rda"])
        .map(|name| name.parse().ok().filter(|&method| method != Method::Auto))
}

impl Solver {
    fn settings(&self) -> lowrank::Settings {
        lowrank::Settings {
            method: self.method,
            batch: self.batch,
            epochs: self.epochs,
            step: self.step,
            schedule: self.schedule,
            prox_step: self.prox_step,
            sampling: if self.plain { Sampling::Replacement } else { Sampling::default() },
            nuclear: self.nuclear,
            l1: self.l1,
            tol: self.tol,
            seed: self.seed,
            threads: self.threads,
            ..lowrank::Settings::default()
        }
    }
}

pub fn run(arguments: Arguments, console: &Console) -> anyhow::Result<()> {
    let start = Instant::now();
    let Arguments {
        input,
        output,
        events_only,
        rate,
        roi,
        window,
        save_background,
        background,
        json,
        solver,
    } = arguments;
    if input
        .extension()
        .is_some_and(|kind| ["npy", "npz"].iter().any(|known| kind.eq_ignore_ascii_case(known)))
    {
        let for_video = events_only
            || rate.is_some()
            || window.is_some()
            || roi.or(save_background).or(background).is_some();
        anyhow::ensure!(
            !for_video,
            "{}: --events-only, --rate, --window, --roi and saved backgrounds are for video, not a matrix",
            input.display()
        );
        console.catch_interrupts();
        let mut folder = Folder::open(&output, &[&input])?;
        let summary = video::separate_matrix(&input, &solver.settings(), &mut folder, console)?;
        folder.publish()?;
        return print(&summary, None, &output, start, json, console);
    }
    let settings = Settings { window, backgrounds: !events_only, model: solver.settings() };
    crate::outputs::check(&save_background, [&input].into_iter().chain(&roi).chain(&background))?;
    let saved = background.as_deref().map(video::load_scene).transpose()?;
    // A saved background has the frames' full size.
    let reduced = events_only && saved.is_none() && save_background.is_none();
    let mut frames = if reduced { Frames::open_reduced(&input)? } else { Frames::open(&input)? };
    if let Some(rate) = rate {
        frames = frames.at_rate(rate)?;
    }
    let [width, height] = frames.original();
    let region =
        roi.as_deref().map(|path| video::read_roi(path, Shape { width, height, channels: 1 }));
    let region = region.transpose()?.map(|region| frames.reduce(&region));
    let mut separator = Separator::new(frames.shape(), region.as_deref(), &settings)?;
    if let Some(scene) = saved {
        separator = separator.against(scene)?;
    }

    console.catch_interrupts();
    let others = [&roi, &background, &save_background].into_iter().flatten();
    let spared: Vec<&Path> = others.chain([&input]).map(PathBuf::as_path).collect();
    let mut folder = Folder::open(&output, &spared)?;
    let page = folder.stage("report.html")?;
    let outcome = video::separate(frames, &mut separator, &mut folder, console)?;
    let html = separation_page(&crate::outputs::title(&input), &separator, &outcome)?;
    write_atomically(&page, |out| out.write_all(html.as_bytes()))?;
    outcome.warnings.iter().for_each(|warning| console.warn(warning));
    folder.publish()?;
    if let Some(path) = save_background {
        let scene = separator
            .scene()
            .context("the camera never held still, so there is no background to save")?;
        video::save_scene(&path, scene)?;
    }
    print(separator.summary(), Some(&outcome), &output, start, json, console)?;
    anyhow::ensure!(!console.interrupted(), "interrupted; the frames so far are saved");
    Ok(())
}

fn print(
    summary: &Summary,
    outcome: Option<&Outcome>,
    output: &Path,
    start: Instant,
    json: bool,
    console: &Console,
) -> anyhow::Result<()> {
    let seconds = start.elapsed().as_secs_f64();
    if summary.status != Status::Converged {
        console.warn(format_args!("the solver {}", summary.status));
    }
    console.clear();
    let mut out = crate::console::stdout();
    let events = outcome.map(|outcome| outcome.timeline.events());
    let moving = outcome.iter().flat_map(|outcome| outcome.timeline.camera_motion());
    let moving: usize = moving.map(|frames| frames.len()).sum();
    if json {
        let mut object = serde_json::to_value(summary)?;
        object["seconds"] = seconds.into();
        if let Some((outcome, events)) = outcome.zip(events) {
            object["events"] = events.len().into();
            object["camera_motion"] = moving.into();
            object["warnings"] = outcome.warnings.clone().into();
        }
        return Ok(writeln!(out, "{object}")?);
    }
    writeln!(out, "frames       {} in {seconds:.2} s", summary.frames)?;
    if let Some(events) = events {
        let shown = events
            .iter()
            .take(LISTED)
            .map(|event| format!("{} to {}", clock(event.start), clock(event.end)));
        let shown = Vec::from_iter(shown.chain((events.len() > LISTED).then(|| "…".into())));
        let colon = if shown.is_empty() { "" } else { ": " };
        writeln!(out, "events       {}{colon}{}", events.len(), shown.join(", "))?;
    }
    if moving > 0 {
        writeln!(out, "camera       moves in {moving} frames, which were not separated")?;
    }
    writeln!(out, "rank         {}", summary.rank)?;
    writeln!(out, "foreground   {:.2}%", 100.0 * summary.foreground)?;
    if let Some(gap) = summary.gap {
        writeln!(out, "duality gap  {gap:.1e} ({})", summary.status.name())?;
    }
    Ok(writeln!(out, "results      {}", output.display())?)
}
