//! `normsgd compare`

use crate::console::Console;
use crate::outputs;
use crate::reading::{ColumnFlags, FileFlags, side_files};
use crate::settings::ModelFlags;
use anyhow::{Context, Result, ensure};
use normsgd::compare::{self, Comparison, Grid};
use normsgd::{Sampling, linear, lowrank};
use normsgd_io::{Schema, read_held_out, write_atomically};
use normsgd_report::{comparison_page, verdict};
use normsgd_video::{Frames, Miniature};
use std::io::Write;
use std::path::PathBuf;

const VIDEO_EXTENSIONS: [&str; 13] =
    ["avi", "flv", "gif", "m4v", "mkv", "mov", "mp4", "mpeg", "mpg", "ogv", "webm", "wmv", "y4m"];

#[derive(clap::Args)]
pub struct Arguments {
    /// A data file as for fit, a video, or a folder of images
    data: PathBuf,
    /// Where to write the page
    #[arg(short, long, value_name = "REPORT.html")]
    output: PathBuf,
    /// Score every run on this data too
    #[arg(long, value_name = "DATA")]
    test: Option<PathBuf>,
    #[command(flatten)]
    runs: RunFlags,
    #[command(flatten)]
    video: VideoFlags,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    columns: ColumnFlags,
    #[command(flatten)]
    file: FileFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Runs")]
struct RunFlags {
    /// The step sizes span this many powers of ten, and more if a method does best at an end
    #[arg(long, value_name = "N", default_value_t = Grid::default().decades)]
    decades: u32,
    /// Step sizes to each power of ten
    #[arg(long, value_name = "N", default_value_t = Grid::default().per_decade)]
    per_decade: u32,
    /// The middle of the step sizes [default: from a pilot of all three methods]
    #[arg(long)]
    step: Option<f64>,
    /// Seeds for each step size
    #[arg(long, value_name = "N", default_value_t = Grid::default().seeds)]
    seeds: u32,
    /// The first seed
    #[arg(long, default_value_t = linear::Settings::default().seed)]
    seed: u64,
    /// Norm-SGD's fixed λ [default: as in fit and separate]
    #[arg(long, value_name = "LAMBDA")]
    prox_step: Option<f64>,
    /// Also plot Norm-SGD with λ times each of these
    #[arg(long, value_name = "A,B,...", value_delimiter = ',')]
    prox_factors: Vec<f64>,
    /// Passes over the data in each run
    #[arg(long, value_name = "N", default_value_t = linear::Settings::EPOCHS as u32)]
    epochs: u32,
    /// Rows or frames per step [default: as in fit and separate]
    #[arg(long, value_name = "N")]
    batch: Option<usize>,
    /// Run the methods as the paper has them: no scaling or screening, and sampling with replacement
    #[arg(long)]
    plain: bool,
    /// Threads to use; only the times depend on it [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Video")]
struct VideoFlags {
    /// DATA is a video, whatever its name
    #[arg(long)]
    video: bool,
    /// Use at most this many frames, evenly spaced
    #[arg(long, value_name = "N", default_value_t = Miniature::FRAMES)]
    frames: usize,
    /// Reduce each frame to about this many grey pixels
    #[arg(long, value_name = "N", default_value_t = Miniature::PIXELS)]
    pixels: usize,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<()> {
    let Arguments { data, output, test, runs, model, columns, file, .. } = &arguments;
    outputs::check([output], side_files(model, columns, file).chain(test).chain([data]))?;
    let RunFlags { decades, per_decade, seeds, .. } = *runs;
    let grid =
        Grid { decades, per_decade, seeds, prox_factors: runs.prox_factors.clone(), trace: true };
    grid.check()?;

    let (found, schema) = match arguments.is_video() {
        true => (arguments.on_video(&grid, console)?, None),
        false => arguments.on_data(&grid, console).map(|(found, schema)| (found, Some(schema)))?,
    };
    let page = comparison_page(&outputs::title(data), &found, schema.as_ref());
    write_atomically(output, |out| out.write_all(page.as_bytes()))?;
    console.clear();
    if !console.is_quiet() {
        writeln!(
            crate::console::stdout(),
            "{}\n\nThe page is {}.",
            verdict(&found).join("\n"),
            output.display()
        )?;
    }
    Ok(())
}

impl Arguments {
    fn is_video(&self) -> bool {
        let extension = self.data.extension().unwrap_or_default();
        let named = VIDEO_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known));
        self.video.video || named || outputs::frames_in(&self.data).is_some()
    }

    fn on_data(&self, grid: &Grid, console: &Console) -> Result<(Comparison, Schema)> {
        let RunFlags { step, prox_step, batch, plain, seed, threads, .. } = self.runs;
        let epochs = Some(self.runs.epochs.into());
        let mut settings = linear::Settings {
            step,
            prox_step,
            batch,
            epochs,
            seed,
            threads,
            ..Default::default()
        };
        self.model.apply(&mut settings);
        settings.check()?;
        settings.plain = plain;

        let options = self.columns.training(self.file.options(threads));
        let mut dataset = normsgd_io::read(&self.data, &options, console)?;
        self.model.adapt(&mut settings, &mut dataset)?;
        console.warn_of(&dataset.notes);
        let test =
            self.test.as_ref().map(|path| read_held_out(path, &dataset.schema, &options, console));
        let test = test.transpose()?;
        let found = compare::linear(&dataset.data()?, test.as_ref(), &settings, grid, console);
        Ok((found.with_context(|| self.data.display().to_string())?, dataset.schema))
    }

    fn on_video(&self, grid: &Grid, console: &Console) -> Result<Comparison> {
        let mut model = linear::Settings::default();
        self.model.apply(&mut model);
        ensure!(
            self.test.is_none() && model == linear::Settings::default(),
            "{} is a video, so --test and a linear model's options do not apply",
            self.data.display()
        );
        let (RunFlags { step, prox_step, seed, threads, .. }, usual) =
            (&self.runs, lowrank::Settings::default());
        let settings = lowrank::Settings {
            step: *step,
            prox_step: *prox_step,
            seed: *seed,
            threads: *threads,
            epochs: Some(self.runs.epochs.into()),
            batch: self.runs.batch.unwrap_or(usual.batch),
            sampling: if self.runs.plain { Sampling::Replacement } else { usual.sampling },
            ..usual
        };
        let VideoFlags { frames, pixels, .. } = self.video;
        let video = Miniature::read(Frames::open(&self.data)?, frames, pixels, console)?;
        video.warning.iter().for_each(|warning| console.warn(warning));
        let matrix = lowrank::Matrix::new(&video.levels[..], video.frames, video.pixels);
        let found = matrix.and_then(|matrix| compare::lowrank(matrix, &settings, grid, console));
        found.with_context(|| self.data.display().to_string())
    }
}
