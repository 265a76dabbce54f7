//! A model, described for a person.

use normsgd::Status;
use normsgd::linear::Summary;
use normsgd_io::{Offset, SavedModel, export};
pub use normsgd_report::text::{counted, grouped, printable, rounded};
use normsgd_report::text::{scored_rows, scores};
use std::fmt::Display;
use std::io::{Result, Write};

/// One line of a summary.
pub fn line(out: &mut impl Write, topic: &str, text: impl Display) -> Result<()> {
    writeln!(out, "{topic:<10} {text}")
}

/// Writes what the model is and how good it is.
pub fn write_model(out: &mut impl Write, saved: &SavedModel) -> Result<()> {
    const CLASSES_SHOWN: usize = 8;
    let (model, summary) = (&saved.model, &saved.summary);
    line(
        out,
        "Data",
        format_args!("{} × {}", counted(summary.rows, "row"), counted(summary.features, "feature")),
    )?;
    if let Some(encoder) = saved.schema.features.encoder() {
        let used = || encoder.columns().filter(|(_, features)| !features.is_empty());
        let numeric = used().filter(|(_, features)| encoder.is_numeric(features.start)).count();
        let target = encoder
            .target()
            .filter(|_| saved.schema.width() == 1)
            .map_or(String::new(), |name| format!("; the target is {}", printable(name)));
        line(
            out,
            "Columns",
            format_args!(
                "{} numeric, {} categorical{target}",
                grouped(numeric),
                grouped(used().count() - numeric)
            ),
        )?;
    }
    if saved.schema.width() > 1 {
        line(out, "Targets", printable(&saved.schema.targets.join(", ")))?;
    }
    if let Some(Offset { column, exposure }) = &saved.schema.offset {
        let (topic, effect) = match exposure {
            true => ("Exposure", "multiplies the expected target"),
            false => ("Offset", "is added to the score"),
        };
        let name = column.as_deref().map_or("a value for each row".into(), printable);
        line(out, topic, format_args!("{name} {effect}"))?;
    }
    let label = |&class: &f64| printable(&saved.schema.label(class));
    let labels: Vec<String> = model.classes.iter().take(CLASSES_SHOWN).map(label).collect();
    match &labels[..] {
        [] => {}
        [low, high] => line(
            out,
            "Classes",
            format_args!("{low} and {high}; a positive weight favours {high}"),
        )?,
        _ if labels.len() == model.classes.len() => line(out, "Classes", labels.join(", "))?,
        _ => line(
            out,
            "Classes",
            format_args!("{}, … ({} in all)", labels.join(", "), model.classes.len()),
        )?,
    }
    let (alpha, alpha_max) = (rounded(summary.alpha, 4), rounded(summary.alpha_max, 4));
    let weights = counted(summary.nonzeros, "nonzero weight");
    if is_from_batches(summary) {
        line(out, "Model", format_args!("{weights}; {} loss, alpha {alpha}", model.loss))?;
        return line(out, "Result", "learned from batches, with no certificate");
    }
    line(
        out,
        "Model",
        format_args!("{weights}; {} loss, alpha {alpha} (alpha_max {alpha_max})", model.loss),
    )?;
    line(
        out,
        "Result",
        format_args!(
            "{}; objective {}, {}",
            summary.status.name(),
            rounded(summary.objective, 8),
            certificate(summary)
        ),
    )?;
    let Some(held_out) = summary.held_out else { return Ok(()) };
    line(
        out,
        "Held out",
        format_args!("{}, on {}", scores(&held_out.scores), scored_rows(summary)),
    )?;
    line(out, "Baseline", format_args!("{}, for a constant model", scores(&held_out.baseline)))
}

/// No pass has then seen all the data.
fn is_from_batches(summary: &Summary) -> bool {
    summary.alpha_max.is_nan()
}

fn certificate(summary: &Summary) -> String {
    match summary.gap {
        Some(gap) => format!("at most {} above the optimum", rounded(gap, 2)),
        None => format!("residual {}", rounded(summary.residual, 2)),
    }
}

/// What the user should know about a fit that stopped short or found nothing.
pub fn cautions(summary: &Summary) -> impl Iterator<Item = String> {
    let status = (summary.status != Status::Converged).then(|| summary.status.to_string());
    let (alpha, alpha_max) = (rounded(summary.alpha, 6), rounded(summary.alpha_max, 6));
    let empty = (summary.nonzeros == 0).then(|| match summary.alpha_max > 0.0 {
        true if summary.folds > 0 => {
            "the model is empty: no feature predicted the held-out rows clearly better than a constant".into()
        }
        true => format!(
            "the model is empty at alpha {alpha}; weights enter below alpha_max = {alpha_max}"
        ),
        false => "the model is empty: no feature lowers the loss, so alpha_max is 0".into(),
    });
    let applies = !is_from_batches(summary);
    status.into_iter().chain(empty).filter(move |_| applies)
}

/// Writes up to `most` weights, the most influential first, and then the intercepts.
pub fn write_weights(out: &mut impl Write, saved: &SavedModel, most: usize) -> Result<()> {
    let terms = export::by_influence(&saved.model, &saved.schema, most);
    let (weights, intercepts) = terms.split_at(terms.len() - saved.model.outputs());
    let per_spread = |text: &str| {
        saved.schema.features.encoder().map_or(String::new(), |_| format!("{text:>12}"))
    };
    writeln!(out, "\n{:>12}{}  feature", "weight", per_spread("per s.d."))?;
    let row = |term: &export::Term| {
        let class =
            term.class.as_ref().map_or(String::new(), |class| format!("  [{}]", printable(class)));
        let effect = per_spread(&term.effect.map_or(String::new(), |effect| rounded(effect, 3)));
        format!("{:>12}{effect}  {}{class}", rounded(term.weight, 4), printable(&term.name))
    };
    let more = saved.model.nonzeros() - weights.len();
    let more =
        (more > 0).then(|| format!("{:>12}{}  and {} more", "…", per_spread(""), grouped(more)));
    let intercepts = intercepts.iter().take(most.max(1)).map(row);
    weights.iter().map(row).chain(more).chain(intercepts).try_for_each(|row| writeln!(out, "{row}"))
}
