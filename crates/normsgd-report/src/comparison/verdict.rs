//! The result of a comparison in a few sentences, whoever wins.

use crate::text::{counted, grouped, name, percent, rounded};
use normsgd::Status;
use normsgd::compare::{Comparison, End, Problem, Results};
use normsgd::linear::Loss;

/// The result in a few plain sentences.
pub fn verdict(found: &Comparison) -> Vec<String> {
    let mut sentences = Vec::from_iter(caution(found));
    sentences.extend([structure(found), objective(found)]);
    sentences.extend(found.picture.as_ref().map(|picture| {
        let turnover =
            each(found, ("switches", " weights on or off"), |m, _| rounded(picture.turnover[m], 2));
        format!("Late in the run, from one snapshot to the next, {turnover}.")
    }));
    if matches!(found.problem, Problem::LowRank { .. }) && !found.methods[0].traces.is_empty() {
        let times = each(found, ("takes", " s"), |_, results| rounded(results.seconds(), 2));
        sentences.push(times + ".");
    }
    let ((bar, good), steps) = (found.good_steps(), found.methods[0].trials.len());
    let (within, of) =
        (format!("ends within {} at", percent(bar, 2)), format!(" of {steps} step sizes"));
    sentences.push(each(found, (&within, &of), |m, _| good[m].to_string()) + ".");
    sentences
}

/// A low objective is no success if a constant classifier has it.
fn caution(found: &Comparison) -> Option<String> {
    let Problem::Linear { loss: Loss::Tanh, summary, .. } = found.problem else { return None };
    let is_empty = |results: &Results| results.best().median(|end| end.structure as f64) == 0.0;
    (summary.status == Status::Constant || found.methods.iter().any(is_empty)).then(|| {
        format!("Do not rely on this comparison. In some of its best runs {}.", Status::Constant)
    })
}

pub fn target(found: &Comparison) -> &'static str {
    if found.certified { "the optimum" } else { "the best solution found" }
}

/// "Norm-SGD `verb` a`unit`, Prox-SGD b and RDA c"
fn each(
    found: &Comparison,
    (verb, unit): (&str, &str),
    value: impl Fn(usize, &Results) -> String,
) -> String {
    let [(first, a), (second, b), (third, c)] =
        [0, 1, 2].map(|m| (name(found.methods[m].method), value(m, &found.methods[m])));
    format!("{first} {verb} {a}{unit}, {second} {b} and {third} {c}")
}

fn structure(found: &Comparison) -> String {
    let size = |_, results: &Results| {
        grouped(results.best().median(|end| end.structure as f64).round() as usize)
    };
    let (optimum, target) = (grouped(found.optimum.structure), target(found));
    let after =
        format!("After {} at its best step size", counted(found.epochs.round() as usize, "epoch"));
    let Some(foreground) = found.optimum.foreground else {
        return format!(
            "{after}, {}, where {target} has {optimum}.",
            each(found, ("keeps", " weights"), size)
        );
    };
    let share = |end: &End| end.foreground.unwrap_or(f64::NAN);
    let shares = each(found, ("counts", " of the pixels"), |_, results| {
        percent(results.best().median(share), 2)
    });
    format!(
        "{after}, {}, where {target} has rank {optimum}. As foreground, {shares}, where {target} has {}.",
        each(found, ("has a background of rank", ""), size),
        percent(foreground, 2)
    )
}

fn objective(found: &Comparison) -> String {
    let gaps = |results: &Results| results.best().spread(|end| found.gap(end.objective));
    let mut ranked: Vec<_> =
        found.methods.iter().map(|results| (name(results.method), gaps(results))).collect();
    ranked.sort_by(|a, b| a.1[1].total_cmp(&b.1[1]));
    let [(first, [_, _, worst]), (second, [best, ..])] = [ranked[0], ranked[1]];
    let winner = match worst < best {
        true => format!("{first} reaches the lowest objective"),
        false => {
            format!("{first} and {second} reach the lowest objective, too close to tell apart")
        }
    };
    let above = format!(" above {}", target(found));
    format!(
        "{winner}: {}.",
        each(found, ("ends", &above), |_, results| percent(gaps(results)[1], 2))
    )
}
