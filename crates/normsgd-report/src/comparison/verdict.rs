//! The result of a comparison in a few sentences, whoever wins.

use super::names::{clock_name, member_name, method_name};
use crate::text::{counted, grouped, percent, rounded};
use normsgd::Status;
use normsgd::compare::{Comparison, End, Problem, Results};
use normsgd::linear::Loss;

/// The result in a few plain sentences.
pub fn verdict(found: &Comparison) -> Vec<String> {
    let mut sentences = Vec::from_iter(caution(found));
    sentences.extend([structure(found), objective(found)]);
    sentences.extend(settling(found));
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

/// "a, b and c"
fn listed(mut items: Vec<String>) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

/// "Norm-SGD `verb` a`unit`, Prox-SGD b and RDA c"
fn each(
    found: &Comparison,
    (verb, unit): (&str, &str),
    value: impl Fn(usize, &Results) -> String,
) -> String {
    let item = |(m, results)| match m {
        0 => format!("{} {verb} {}{unit}", method_name(results), value(m, results)),
        _ => format!("{} {}", method_name(results), value(m, results)),
    };
    listed(found.methods.iter().enumerate().map(item).collect())
}

/// Which methods kept one structure through the last quarter of the run, and from when.
fn settling(found: &Comparison) -> Option<String> {
    let (picture, member) = (found.picture.as_ref()?, member_name(found));
    let item = |(results, turnover): (&Results, &f64)| {
        let name = method_name(results);
        match results.typical_trace().and_then(|trace| trace.settled_at()) {
            Some(at) => format!("{name} has settled by {} {}", clock_name(found), rounded(at, 2)),
            None if *turnover < 1.0 => format!("{name} has not settled, though it seldom changes"),
            None => format!(
                "{name} has not settled, and switches {} on or off from one snapshot to the next",
                counted(turnover.round() as usize, member)
            ),
        }
    };
    Some(Vec::from_iter(found.methods.iter().zip(&picture.turnover).map(item)).join("; ") + ".")
}

fn structure(found: &Comparison) -> String {
    let end =
        |results: &Results| results.best().typical_end().expect("the best step does not diverge");
    let size = |_, results: &Results| grouped(end(results).structure);
    let (optimum, target) = (grouped(found.optimum.structure), target(found));
    let after = format!(
        "After {} at its best step size",
        counted(found.epochs.round().max(1.0) as usize, clock_name(found))
    );
    let Some(foreground) = found.optimum.foreground else {
        let wrong = |k: usize| {
            move |_, results: &Results| grouped(end(results).wrong.unwrap_or_default()[k])
        };
        return format!(
            "{after}, {}, where {target} has {optimum}. {}; {}.",
            each(found, ("keeps", &format!(" {}s", member_name(found))), size),
            each(found, ("misses", " of those"), wrong(0)),
            each(found, ("has", " extra"), wrong(1)),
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
        found.methods.iter().map(|results| (method_name(results), gaps(results))).collect();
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
