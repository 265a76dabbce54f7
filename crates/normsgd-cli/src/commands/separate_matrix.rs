//! `normsgd separate` on a matrix.

use crate::console::Console;
use normsgd::{Status, lowrank};
use normsgd_io::video::{Folder, separate_matrix};
use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

pub fn is_matrix(input: &Path) -> bool {
    input.extension().is_some_and(|extension| {
        ["npy", "npz"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    })
}

pub fn run(
    input: &Path,
    output: &Path,
    settings: &lowrank::Settings,
    json: bool,
    console: &Console,
) -> anyhow::Result<()> {
    let start = Instant::now();
    console.catch_interrupts();
    let mut folder = Folder::open(output, &[input])?;
    let (result, frames) = separate_matrix(input, settings, &mut folder, console)?;
    folder.publish()?;
    let lowrank::Decomposition { status, objective, gap, foreground, .. } = result;
    if status != Status::Converged {
        console.warn(format_args!("the solver {status}"));
    }
    console.clear();

    let (rank, seconds, mut out) =
        (result.rank(), start.elapsed().as_secs_f64(), io::stdout().lock());
    if json {
        let object = serde_json::json!({
            "status": status, "objective": objective, "gap": gap, "rank": rank,
            "foreground": foreground, "frames": frames, "seconds": seconds,
        });
        return Ok(writeln!(out, "{object}")?);
    }
    writeln!(out, "rank         {rank}, in {seconds:.2} s")?;
    writeln!(out, "sparse part  {:.2}% of the entries", 100.0 * foreground)?;
    writeln!(out, "duality gap  {gap:.1e} ({})", status.name())?;
    Ok(writeln!(out, "results      {}", output.display())?)
}
