//! `normsgd separate`

use crate::console::Console;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use normsgd::{Method, Monitor, Sampling, Schedule, Status, lowrank};
use normsgd_io::write_atomically;
use normsgd_report::separation_page;
use normsgd_video::{
    self as video, Folder, Frames, Separated, Separator, Settings, Stills, Summary,
};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

#[derive(clap::Args)]
pub struct Arguments {
    /// A video, a folder of images, a .npy matrix, or - for a live stream on standard input
    input: PathBuf,
    /// The folder for masks/, background.mp4, foreground.mp4 and report.html
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Work only where this image is white
    #[arg(long, value_name = "MASK.png")]
    roi: Option<PathBuf>,
    /// Frames fitted at a time [default: 300, or as many as fit in 512 MB]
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
    let Arguments { input, output, roi, window, save_background, background, json, solver } =
        arguments;
    if input
        .extension()
        .is_some_and(|kind| ["npy", "npz"].iter().any(|known| kind.eq_ignore_ascii_case(known)))
    {
        let for_video = window.is_some() || roi.or(save_background).or(background).is_some();
        anyhow::ensure!(
            !for_video,
            "{}: --window, --roi and saved backgrounds are for video, not a matrix",
            input.display()
        );
        console.catch_interrupts();
        let mut folder = Folder::open(&output, &[&input])?;
        let summary = video::separate_matrix(&input, &solver.settings(), &mut folder, console)?;
        folder.publish()?;
        return print(&summary, &output, start, json, console);
    }
    let settings = Settings { window, model: solver.settings(), ..Settings::default() };
    crate::outputs::check(&save_background, [&input].into_iter().chain(&roi).chain(&background))?;
    let saved = background.as_deref().map(video::load_scene).transpose()?;
    let frames = Frames::open(&input)?;
    let region = roi.as_deref().map(|path| video::read_roi(path, frames.shape())).transpose()?;
    let mut separator = Separator::new(frames.shape(), region.as_deref(), &settings)?;
    if let Some(scene) = saved {
        separator = separator.against(scene)?;
    }

    console.catch_interrupts();
    let others = [&roi, &background, &save_background].into_iter().flatten();
    let spared: Vec<&Path> = others.chain([&input]).map(PathBuf::as_path).collect();
    let mut folder = Folder::open(&output, &spared)?;
    let (page, mut stills) = (folder.stage("report.html")?, Stills::new(&frames));
    let watch = |separated: &Separated| stills.watch(separated);
    let warnings = video::separate(frames, &mut separator, &mut folder, console, watch)?;
    let html = separation_page(&crate::outputs::title(&input), &separator, &stills)?;
    write_atomically(&page, |out| out.write_all(html.as_bytes()))?;
    warnings.iter().for_each(|warning| console.warn(warning));
    folder.publish()?;
    if let Some((path, scene)) = save_background.zip(separator.scene()) {
        video::save_scene(&path, scene)?;
    }
    print(separator.summary(), &output, start, json, console)?;
    anyhow::ensure!(!console.interrupted(), "interrupted; the frames so far are saved");
    Ok(())
}

fn print(
    summary: &Summary,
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
    if json {
        let mut object = serde_json::to_value(summary)?;
        object["seconds"] = seconds.into();
        return Ok(writeln!(out, "{object}")?);
    }
    writeln!(out, "frames       {} in {seconds:.2} s", summary.frames)?;
    writeln!(out, "rank         {}", summary.rank)?;
    writeln!(out, "foreground   {:.2}%", 100.0 * summary.foreground)?;
    if let Some(gap) = summary.gap {
        writeln!(out, "duality gap  {gap:.1e} ({})", summary.status.name())?;
    }
    Ok(writeln!(out, "results      {}", output.display())?)
}
