//! Files that give some features a value: their groups, their bounds, or factors on their penalty.

use crate::dataset::Features;
use crate::input::Input;
use crate::table::Decimal;
use crate::table::spelling::{self, name_key};
use crate::text::quoted;
use crate::{Error, Result, csv};
use foldhash::HashMap;
use std::ops::Range;
use std::path::Path;

impl Features {
    /// Applies a `feature,group` file to `groups`, which has a label for each feature.
    pub fn read_groups(&self, path: &Path, groups: &mut [usize]) -> Result<()> {
        let (mut labels, unused) =
            (HashMap::default(), groups.iter().max().map_or(0, |label| label + 1));
        self.read_values(path, groups, |[group]| {
            let next = unused + labels.len();
            (!group.is_empty())
                .then(|| *labels.entry(group.to_string()).or_insert(next))
                .ok_or("the group is empty")
        })
    }

    /// The factor on each feature's penalty, from a `feature,weight` file. Others get 1.
    pub fn read_penalty_weights(&self, path: &Path) -> Result<Vec<f64>> {
        let mut weights = vec![1.0; self.count()];
        let weight =
            |text: &str| number(text).filter(|weight| weight.is_finite() && *weight >= 0.0);
        self.read_values(path, &mut weights, |[text]| {
            weight(text).ok_or("the weight is not a number of 0 or more")
        })?;
        Ok(weights)
    }

    /// The least and the greatest weight of each feature, from a `feature,lower,upper` file. An
    /// empty cell is no bound, and other features have none.
    pub fn read_bounds(&self, path: &Path) -> Result<(Vec<f64>, Vec<f64>)> {
        let none = (f64::NEG_INFINITY, f64::INFINITY);
        let mut bounds = vec![none; self.count()];
        let bound = |text: &str, none: f64| match spelling::is_missing_number(text) {
            true => Ok(none),
            false => number(text).ok_or("a bound is not a number"),
        };
        self.read_values(path, &mut bounds, |[lower, upper]| {
            let (lower, upper) = (bound(lower, none.0)?, bound(upper, none.1)?);
            let has_room = lower <= upper && lower < none.1 && upper > none.0;
            has_room.then_some((lower, upper)).ok_or("no weight lies between these bounds")
        })?;
        Ok(bounds.into_iter().unzip())
    }

    /// Each line has a feature and N values.
    fn read_values<T: Copy + PartialEq, const N: usize>(
        &self,
        path: &Path,
        values: &mut [T],
        mut parse: impl FnMut([&str; N]) -> Result<T, &'static str>,
    ) -> Result<()> {
        let (find, mut given) = (self.finder(), vec![false; values.len()]);
        for (index, (line, cells)) in csv::read_records(Input::open(path)?)?.into_iter().enumerate()
        {
            let refuse = |message: &str| Error::at_line(path, line, message);
            if cells.len() != N + 1 {
                let what = if N == 1 { "its value" } else { "its lower and upper bounds" };
                return Err(refuse(&format!(
                    "there should be {} cells: a feature and {what}",
                    N + 1
                )));
            }
            let (name, value) = (&cells[0], &cells[1]);
            let is_header = index == 0
                && ["feature", "name", "column", "id", "index"].contains(&&*name_key(name));
            let features = match find(name) {
                Some(features)
                    if !(is_header
                        && ["group", "weight", "lower", "min"].contains(&&*name_key(value))) =>
                {
                    features
                }
                _ if is_header => continue,
                _ => return Err(refuse(&format!("the data has no feature {}", quoted(name)))),
            };
            let value = parse(std::array::from_fn(|k| &*cells[k + 1])).map_err(refuse)?;
            for feature in features {
                if std::mem::replace(&mut given[feature], true) && values[feature] != value {
                    return Err(refuse(&format!(
                        "{} already has another value",
                        quoted(self.name(feature))
                    )));
                }
                values[feature] = value;
            }
        }
        if given.contains(&true) {
            Ok(())
        } else {
            Err(Error::invalid(path, "it names none of the data's features"))
        }
    }

    /// A function from a name to its features. A table's column stands for all of its own, and an
    /// id that the data happens not to use stands for none.
    fn finder(&self) -> impl Fn(&str) -> Option<Range<usize>> {
        let mut names = HashMap::default();
        if let Self::Table(encoder) = self {
            let features = (0..encoder.features()).map(|j| (encoder.feature_name(j), j..j + 1));
            let all: Vec<_> = features
                .chain(encoder.columns().map(|(name, features)| (name.into(), features)))
                .collect();
            names.extend(all.iter().map(|(name, features)| (name_key(name), features.clone())));
            names.extend(all);
        }
        move |name| match self {
            Self::Ids(ids) => {
                Some(ids.of_columns.binary_search(&name.parse().ok()?).map_or(0..0, |j| j..j + 1))
            }
            Self::Positions(columns) => name.parse().ok().filter(|j| j < columns).map(|j| j..j + 1),
            Self::Table(_) => names.get(name).or_else(|| names.get(&name_key(name))).cloned(),
        }
    }
}

/// A number, or an infinity, with either decimal mark.
fn number(text: &str) -> Option<f64> {
    text.parse()
        .ok()
        .or_else(|| spelling::to_number(text, Some(Decimal::Comma)))
        .filter(|number| !number.is_nan())
}
