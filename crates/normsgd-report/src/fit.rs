//! The page of one fit.

use crate::page::{Figure, Page, Section, Sheet};
use crate::plot::{COLOURS, Plot, Rule, Scale, Series};
use crate::table::{Cell, Table};
use crate::text::{counted, grouped, percent, printable, rounded, scored_rows, scores};
use normsgd::linear::{Fit, PathPoint, Summary};
use normsgd::{Record, Status};
use normsgd_io::Schema;
use normsgd_io::export::{Term, by_influence};

const WEIGHTS_SHOWN: usize = 25;
/// More would make the page too large to mail.
const WEIGHTS_SAVED: usize = 10_000;

/// The page of a fit to the data called `subject`. It shows the trace and the path if `fit` has them.
pub fn fit_page(subject: &str, fit: &Fit, schema: &Schema) -> String {
    let terms = by_influence(&fit.model, schema, WEIGHTS_SAVED);
    let mut sections = vec![certificate(&fit.summary), weights(fit, schema, &terms)];
    sections.extend(convergence(fit));
    sections.extend(path(fit, &terms));
    let (subject, verdict) = (printable(subject), verdict(fit));
    Page { kind: "A sparse linear model", subject, verdict, sections }.html()
}

fn verdict(fit: &Fit) -> Vec<String> {
    let Summary { status, objective, alpha, alpha_max, gap, nonzeros, rows, features, .. } =
        fit.summary;
    let used = grouped(fit.model.features.len());
    let mut sentences = vec![format!(
        "The model uses {used} of {}. It was fitted to {} with the {} loss, at alpha {}.",
        counted(features, "feature"),
        counted(rows, "row"),
        fit.model.loss,
        rounded(alpha, 4),
    )];
    if nonzeros == 0 {
        sentences.push(format!(
            "It is empty: weights enter below alpha_max = {}.",
            rounded(alpha_max, 4)
        ));
    }
    if let Some(held_out) = fit.summary.held_out {
        sentences.push(format!(
            "On rows that it was not fitted to ({}) it has {}. A constant model has {}.",
            scored_rows(&fit.summary),
            scores(&held_out.scores),
            scores(&held_out.baseline),
        ));
    }
    let stop = if status == Status::Converged {
        "It converged".into()
    } else {
        format!("It stopped short: {status}")
    };
    sentences.push(match gap {
        Some(gap) => format!(
            "{stop}. Its objective, {}, is certified to lie at most {} above the optimum.",
            rounded(objective, 8),
            rounded(gap, 2)
        ),
        None => format!(
            "{stop}. This problem has no duality gap; the distance from stationarity is {}, on a \
             scale from 0 to 1.",
            rounded(fit.summary.residual, 2)
        ),
    });
    if !fit.validation.is_empty() {
        sentences.push(format!("Validation chose this alpha among {}.", fit.validation.len()));
    }
    sentences
}

fn certificate(summary: &Summary) -> Section {
    let share = percent(summary.alpha / summary.alpha_max, 3);
    let share = if summary.alpha_max > 0.0 {
        format!(" Here alpha is {share} of alpha_max.")
    } else {
        String::new()
    };
    let rows = [
        ("Status", Cell::text(summary.status.name())),
        ("Objective", Cell::number(summary.objective, 10)),
        ("Duality gap", Cell::number(summary.gap.unwrap_or(f64::NAN), 2)),
        ("Residual", Cell::number(summary.residual, 2)),
        ("alpha", Cell::number(summary.alpha, 4)),
        ("alpha_max", Cell::number(summary.alpha_max, 4)),
        ("Nonzero weights", Cell::count(summary.nonzeros as f64)),
        ("Epochs", Cell::number(summary.epochs, 3)),
        ("Newton steps", Cell::count(summary.newton_steps as f64)),
    ];
    let table =
        Table::new(["Measure", "Value"], rows.map(|(name, value)| vec![Cell::text(name), value]));
    let text = "The objective is the mean loss plus alpha times the penalty. It, the gap and the \
                residual are computed in double precision on all the data.";
    Section {
        tables: vec![Sheet::new("certificate", table)],
        ..Section::new("Certificate", text.to_owned() + &share)
    }
}

fn weights(fit: &Fit, schema: &Schema, terms: &[Term]) -> Section {
    let (for_classes, for_table) = (fit.model.outputs() > 1, schema.features.encoder().is_some());
    let size = |term: &Term| term.effect.unwrap_or(term.weight);
    let largest = terms.first().map_or(1.0, |first| size(first).abs());
    let rows = terms.iter().map(|term| {
        let mut row = vec![Cell::text(&term.name)];
        row.extend(term.class.as_ref().map(Cell::text));
        row.push(Cell::number(term.weight, 4));
        row.extend(for_table.then(|| Cell::number(term.effect.unwrap_or(f64::NAN), 3)));
        let last = row.pop().map(|cell| {
            cell.with_bar(if term.column.is_some() { size(term) / largest } else { 0.0 })
        });
        row.into_iter().chain(last).collect()
    });
    let headings = [
        Some("Feature"),
        for_classes.then_some(if schema.width() > 1 { "Target" } else { "Class" }),
        Some("Weight"),
        for_table.then_some("Per s.d."),
    ];
    let table = Table::new(headings.into_iter().flatten(), rows);

    let mut text = Vec::new();
    if let [_, high] = fit.model.classes[..] {
        text.push(format!("A positive weight favours {}.", printable(&schema.label(high))));
    }
    if for_table {
        text.push(
            "The order is by how far one standard deviation of the feature moves the score.".into(),
        );
    }
    if fit.summary.nonzeros > WEIGHTS_SAVED {
        text.push(format!("These are the first {WEIGHTS_SHOWN}. The file has the first {}, and the intercept; normsgd show --csv lists all.", grouped(WEIGHTS_SAVED)));
    } else if terms.len() > WEIGHTS_SHOWN {
        text.push(format!(
            "These are the first {WEIGHTS_SHOWN}; the file has all, and the intercept."
        ));
    }
    let section = Section::new("Largest weights", text.join(" "));
    Section { tables: vec![Sheet::abridged("weights", table, WEIGHTS_SHOWN)], ..section }
}

fn convergence(fit: &Fit) -> Option<Section> {
    // The steps along a path belong to many alphas, so their objectives do not compare.
    if fit.trace.len() < 2 || !fit.path.is_empty() {
        return None;
    }
    let Summary { objective, gap, newton_steps, .. } = fit.summary;
    let objectives = fit.trace.iter().filter_map(|record| record.measures.objective);
    let floor = gap.map_or_else(|| objectives.fold(objective, f64::min), |gap| objective - gap);
    let split = fit.trace.len().saturating_sub(newton_steps);
    // The finish's line starts where the stochastic method's ends.
    let finish = if newton_steps > 0 { &fit.trace[split.saturating_sub(1)..] } else { &[] };
    let phases = [("stochastic steps", &fit.trace[..split]), ("exact finish", finish)];
    let plot = |title, y, measure: &dyn Fn(&Record) -> Option<f64>| {
        let series = phases.iter().zip(COLOURS).map(|((name, records), colour)| {
            Series::line(
                name,
                colour,
                records.iter().filter_map(|r| Some((r.seconds, measure(r)?))),
            )
        });
        let series = series.filter(|series| !series.points.is_empty()).collect();
        Plot::new(title, ("seconds", Scale::FromZero), y, series).figure()
    };
    let title = if gap.is_some() {
        "Objective above the certified bound"
    } else {
        "Objective above its lowest"
    };
    let least = f64::EPSILON * objective.abs();
    let figures = vec![
        plot(title, Scale::Log, &|record| Some((record.measures.objective? - floor).max(least))),
        plot("Nonzero weights", Scale::FromZero, &|record| Some(record.structure as f64)),
    ];
    let text = "The stochastic steps are timed without the measuring that these plots need.";
    Some(Section { figures, ..Section::new("Convergence", text) })
}

fn path(fit: &Fit, terms: &[Term]) -> Option<Section> {
    let plot = |title, y, series| -> Figure {
        let plot = Plot::new(title, ("alpha", Scale::Log), y, series);
        Plot { rule: Some(Rule::AtX("this model", fit.summary.alpha)), ..plot }.figure()
    };
    let along = |name: &str, colour, value: &dyn Fn(&PathPoint) -> f64| {
        Series::line(name, colour, fit.path.iter().map(|point| (point.summary.alpha, value(point))))
    };
    let mut figures = Vec::new();
    if !fit.validation.is_empty() {
        let points = fit.validation.iter().map(|score| {
            (score.alpha, [-1.0, 0.0, 1.0].map(|side| score.loss + side * score.standard_error))
        });
        let name = "mean ± standard error".into();
        let series = Series { name, colour: COLOURS[0], points: points.collect() };
        figures.push(plot("Held-out loss", Scale::Linear, vec![series]));
    }
    if !fit.path.is_empty() {
        let largest = terms.iter().filter(|term| term.column.is_some()).zip(COLOURS);
        let series = largest.map(|(term, colour)| {
            let class = term.class.as_ref().map_or(String::new(), |class| format!(" [{class}]"));
            let unit = term.effect.map_or(1.0, |effect| effect / term.weight);
            along(&(term.name.clone() + &class), colour, &|point| {
                unit * term.weight_in(&point.model)
            })
        });
        let per_spread = terms.iter().any(|term| term.effect.is_some());
        let title = if per_spread { "Largest weights, per s.d." } else { "Largest weights" };
        let sizes = along("nonzeros", COLOURS[0], &|point| point.summary.nonzeros as f64);
        figures.push(plot("Nonzero weights", Scale::FromZero, vec![sizes]));
        figures.push(plot(title, Scale::FromZero, series.collect()));
        let residuals =
            along("residual", COLOURS[0], &|point| point.summary.residual.max(f64::EPSILON));
        figures.push(plot("Distance from stationarity", Scale::Log, vec![residuals]));
    }
    let text = "A larger alpha gives a sparser model.";
    (!figures.is_empty()).then(|| Section { figures, ..Section::new("Along alpha", text) })
}
