//! The page of a comparison.

mod identification;
mod names;
mod plots;
mod tables;
mod verdict;

pub use identification::identification_picture;
pub use names::method_name;
pub use verdict::verdict;

use crate::page::{Page, Section, Sheet};
use crate::text::{counted, grouped, printable, rounded};
use names::has_epochs;
use normsgd::compare::{Comparison, Problem};
use normsgd_io::Schema;
use plots::Clock;

/// The page of a comparison on the data called `subject`. A `schema` names the features.
pub fn comparison_page(subject: &str, found: &Comparison, schema: Option<&Schema>) -> String {
    let seeds = counted(found.methods[0].untuned.ends.len(), "seed");
    let relative = match found.problem {
        Problem::Function { .. } => "relative to the start's",
        _ => "relative to it",
    };
    let mut sections = Vec::from_iter(identification::section(found, schema));
    sections.push(Section {
        tables: vec![Sheet::new("results", tables::ends(found, |results| results.best(), true))],
        ..Section::new(
            "Each method at its best step size",
            format!(
                "The best step size is the one with the lowest objective. Figures are medians over \
                 {seeds}, and the structure is that of the run with the median size. The gap is the \
                 objective's distance from the optimum's, {relative}."
            ),
        )
    });
    if !found.methods[0].traces.is_empty() {
        sections.push(Section {
            figures: plots::progress(found, Clock::Epochs),
            ..Section::new(
                if has_epochs(found) { "By epoch" } else { "By step" },
                "A line is the median over the seeds, and its band their range. The natural \
                 residual is 0 exactly at a stationary point.",
            )
        });
        sections.push(Section {
            figures: plots::progress(found, Clock::Seconds),
            ..Section::new(
                "By time",
                "Only the steps are timed: not reading, preparing or measuring.",
            )
        });
    }
    sections.push(Section {
        figures: plots::by_step(found),
        ..Section::new(
            "By step size",
            "Where each method ends, by the size of its first step. A cross marks a step size at \
             which a seed diverged; no run here gets a second try.",
        )
    });
    sections.push(Section {
        tables: vec![Sheet::new("untuned", tables::ends(found, |results| &results.untuned, false))],
        ..Section::new("With no tuning", "The same methods with their default steps.")
    });
    sections.push(Section {
        tables: vec![Sheet::abridged("all runs", tables::runs(found), 0)],
        ..Section::new("Setting", setting(found))
    });
    let (subject, verdict) = (printable(subject), verdict(found));
    let kind = match found.methods.len() {
        3 => "Norm-SGD, Prox-SGD and RDA compared",
        _ => "Norm-SGD, Prox-SGD, RDA and Prox-SVRG compared",
    };
    Page { kind, subject, verdict, sections }.html()
}

fn setting(found: &Comparison) -> String {
    let (problem, sample) = match found.problem {
        Problem::Linear { loss, summary, plain } => {
            let (rows, features) =
                (counted(summary.rows, "row"), counted(summary.features, "feature"));
            let (alpha, alpha_max) = (rounded(summary.alpha, 4), rounded(summary.alpha_max, 4));
            let manner = match plain {
                true => "The methods run as the paper has them, and sample with replacement",
                false => "All methods get the same scaling, centring, screening and reshuffling",
            };
            let model = format!("the {loss} loss at alpha {alpha} (alpha_max is {alpha_max})");
            (
                format!("The data is {rows} × {features}, and the model has {model}. {manner}."),
                "row",
            )
        }
        Problem::Function { entries, samples, plain, stationary, .. } => {
            let f = match samples {
                0 => "f is seen through noisy gradients".into(),
                _ => format!("f is the mean of {}", counted(samples, "sample")),
            };
            let manner = match plain {
                true => "The methods run as the paper has them.",
                false => "All methods get the same metric, measured at the start.",
            };
            let best = match stationary {
                true => {
                    "The best solution found is stationary, so it is the optimum if f is convex."
                }
                false => {
                    "The best solution found is not known to be stationary, and its own members may be wrong."
                }
            };
            let svrg = match found.methods.len() {
                3 => "",
                _ => {
                    " Prox-SVRG has a constant step, and its epochs count all its gradients: three for each epoch of steps."
                }
            };
            let text = format!("x has length {}, and {f}. {manner} {best}{svrg}", grouped(entries));
            (text, "sample")
        }
        Problem::LowRank { frames, pixels, nuclear, l1 } => {
            let (frames, pixels) = (counted(frames, "frame"), counted(pixels, "grey pixel"));
            let (nuclear, l1) = (rounded(nuclear, 4), rounded(l1, 4));
            let model = format!(
                "½‖L + S − M‖² + {nuclear} × the nuclear norm of L + {l1} × the L1 norm of S"
            );
            let caveat = "Foreground here is every entry of S that is not 0, which is more than a mask \
                           would mark.";
            (format!("M is {frames} of {pixels}, and the objective is {model}. {caveat}"), "frame")
        }
    };
    let sees = match has_epochs(found) {
        true => {
            format!("A step sees {}, the same ones in every method.", counted(found.batch, sample))
        }
        false => "Every method gets the same noise.".into(),
    };
    let best = found.methods[0].best();
    let (steps, lambda) = (found.methods[0].trials.len(), rounded(best.prox_step, 3));
    format!(
        "{problem} {sees} Each method tried the same \
         {steps} step sizes with the same seeds. Norm-SGD's λ was not tuned, and is {lambda} at its \
         best step size. All start from the same point, where RDA is anchored. The file \
         below has a line for each run."
    )
}
