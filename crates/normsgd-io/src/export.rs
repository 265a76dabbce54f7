//! The CSV that we write: weights, paths and traces.

use crate::SavedModel;
use crate::dataset::Schema;
use normsgd::Record;
use normsgd::linear::{Fit, Model};
use std::borrow::Cow;
use std::cmp::Reverse;
use std::io::{Result, Write};

/// The user's `text` as a CSV cell that a spreadsheet will not take for a formula.
pub fn cell(text: &str) -> Cow<'_, str> {
    let start = text.trim_start();
    let harmless = start.len() == 1 || start.parse::<f64>().is_ok_and(f64::is_finite);
    let guard = if start.starts_with(['=', '+', '-', '@']) && !harmless { "'" } else { "" };
    // A spreadsheet may split at semicolons or tabs too, and so start a new cell inside this one.
    if text.contains([',', ';', '\t', '"', '\n', '\r']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\"")).into()
    } else if guard.is_empty() {
        text.into()
    } else {
        format!("{guard}{text}").into()
    }
}

/// One nonzero weight, or an intercept.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Term {
    /// The column of the feature. An intercept has none.
    pub column: Option<usize>,
    /// The feature's name, or `(intercept)`.
    pub name: String,
    /// The weight, in the feature's own units.
    pub weight: f64,
    /// How far one standard deviation of the feature moves the score, if it is a table's.
    pub effect: Option<f64>,
    /// The class that it counts for, when there are more than two, or the target among several.
    pub class: Option<String>,
    output: usize,
}

impl Term {
    /// The same term's weight in another model of the same data.
    pub fn weight_in(&self, model: &Model) -> f64 {
        let Some(column) = self.column else { return model.intercept[self.output] };
        let place = model.features.binary_search(&(column as u32));
        place.map_or(0.0, |place| model.weights[place * model.outputs() + self.output])
    }
}

/// The term of the weight at `place` among a model's weights and then its intercepts.
fn term(model: &Model, schema: &Schema, place: usize) -> Term {
    let (outputs, output) = (model.outputs(), place % model.outputs());
    let column = model.features.get(place / outputs).map(|&column| column as usize);
    let weight = *model.weights.get(place).unwrap_or(&model.intercept[output]);

    Term {
        column,
        name: column.map_or("(intercept)".into(), |column| schema.features.name(column)),
        weight,
        effect: column.and_then(|column| Some(weight * spread(schema, column)?)),
        class: (outputs > 1).then(|| {
            schema
                .targets
                .get(output)
                .cloned()
                .unwrap_or_else(|| schema.label(model.classes[output]))
        }),
        output,
    }
}

fn spread(schema: &Schema, column: usize) -> Option<f64> {
    Some(schema.features.encoder()?.spread(column)).filter(|&spread| spread > 0.0)
}

/// The terms at these places, and then the intercepts.
fn terms_at(
    model: &Model,
    schema: &Schema,
    places: impl Iterator<Item = usize>,
) -> impl Iterator<Item = Term> {
    let intercepts = (model.weights.len()..).take(model.outputs());
    places.chain(intercepts).map(|place| term(model, schema, place))
}

fn nonzero_places(model: &Model) -> impl Iterator<Item = usize> {
    (0..model.weights.len()).filter(|&place| model.weights[place] != 0.0)
}

/// A model's nonzero weights, and then its intercepts.
fn terms(model: &Model, schema: &Schema) -> impl Iterator<Item = Term> {
    terms_at(model, schema, nonzero_places(model))
}

/// The `most` influential weights in falling order, and then the intercepts. A weight counts by its
/// [`Term::effect`] if it has one.
pub fn by_influence(model: &Model, schema: &Schema, most: usize) -> Vec<Term> {
    let size = |place: usize| {
        let column = model.features[place / model.outputs()] as usize;
        (model.weights[place] * spread(schema, column).unwrap_or(1.0)).abs()
    };
    // The bits of positive floats are ordered as the floats are.
    let rank = |place| (Reverse(size(place).to_bits()), place);
    let mut ranked: Vec<_> = nonzero_places(model).map(rank).collect();
    if most < ranked.len() {
        ranked.select_nth_unstable(most);
        ranked.truncate(most);
    }
    ranked.sort_unstable();
    terms_at(model, schema, ranked.into_iter().map(|(_, place)| place)).collect()
}

/// Writes `feature,weight`, with `class` too when there are more than two, or `target` for several.
pub fn write_weights(out: &mut dyn Write, saved: &SavedModel) -> Result<()> {
    let output = if saved.schema.width() > 1 { ",target" } else { ",class" };
    writeln!(out, "feature,weight{}", if saved.model.outputs() > 1 { output } else { "" })?;
    terms(&saved.model, &saved.schema).try_for_each(|term| {
        let class = term.class.map_or(String::new(), |class| format!(",{}", cell(&class)));
        writeln!(out, "{},{:?}{class}", cell(&term.name), term.weight)
    })
}

/// Writes a line for each alpha: its certificate, its validation loss, and the weight of each
/// feature that is nonzero anywhere on the path.
pub fn write_path(out: &mut dyn Write, fit: &Fit, schema: &Schema) -> Result<()> {
    let key = |term: &Term| (term.column.unwrap_or(usize::MAX), term.class.clone());
    let mut headings = std::collections::BTreeMap::new();
    for term in fit.path.iter().flat_map(|point| terms(&point.model, schema)) {
        let class = term.class.as_ref().map_or(String::new(), |class| format!(" [{class}]"));
        headings.entry(key(&term)).or_insert(term.name + &class);
    }
    write!(out, "alpha,nonzeros,objective,gap,status,cv_loss,cv_standard_error")?;
    headings.values().try_for_each(|heading| write!(out, ",{}", cell(heading)))?;
    writeln!(out)?;

    let mut alphas: Vec<f64> = fit.path.iter().map(|point| point.summary.alpha).collect();
    alphas.extend(fit.validation.iter().map(|score| score.alpha));
    alphas.sort_by(|a, b| b.total_cmp(a));
    alphas.dedup();
    for alpha in alphas {
        let point = fit.path.iter().find(|point| point.summary.alpha == alpha);
        let score = fit.validation.iter().find(|score| score.alpha == alpha);
        write!(out, "{alpha:?},")?;
        match point.map(|point| point.summary) {
            Some(s) => write!(
                out,
                "{},{:?},{},{}",
                s.nonzeros,
                s.objective,
                number(s.gap),
                s.status.name()
            )?,
            None => write!(out, ",,,")?,
        }
        write!(
            out,
            ",{},{}",
            number(score.map(|s| s.loss)),
            number(score.map(|s| s.standard_error))
        )?;
        let terms = point.iter().flat_map(|point| terms(&point.model, schema));
        let weights: foldhash::HashMap<_, _> =
            terms.map(|term| (key(&term), term.weight)).collect();
        for key in headings.keys() {
            write!(out, ",{}", number(point.map(|_| weights.get(key).copied().unwrap_or(0.0))))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// Writes a line for each record of a run.
pub fn write_trace(out: &mut dyn Write, trace: &[Record]) -> Result<()> {
    writeln!(out, "step,epoch,seconds,objective,normal_map,residual,merit,structure,last_change")?;
    trace.iter().try_for_each(
        |Record { step, epoch, seconds, measures: m, structure, last_change }| {
            let measures = [m.objective, m.normal_map, m.residual, m.merit].map(number).join(",");
            writeln!(out, "{step},{epoch},{seconds},{measures},{structure},{last_change}")
        },
    )
}

fn number(value: Option<f64>) -> String {
    value.map_or(String::new(), |value| format!("{value:?}"))
}
