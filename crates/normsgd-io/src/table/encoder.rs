//! The encoding of a table: which features each column gives.

use super::reading::Reading;
use super::spelling::Unit;
use std::ops::Range;

/// How a table becomes a matrix. Each column gives consecutive features, in the columns' order.
#[derive(Clone, Debug, PartialEq)]
pub struct Encoder {
    pub(crate) columns: Vec<Column>,
    /// False if the training table had no names, so that columns are matched by position.
    pub(crate) named: bool,
    pub(crate) reading: Reading,
    /// False for an array and for a model of 0.1.0, whose numbers may have a unit that is not named.
    pub(crate) names_units: bool,
    /// Each feature's standard deviation in the training data, or 0 where it is not known.
    pub(crate) spreads: Vec<f64>,
    /// The first feature of each column, and then the number of features.
    starts: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Column {
    pub name: String,
    pub kind: Kind,
    /// Whether one more feature, the column's last, is 1 where the value is missing.
    pub flags_missing: bool,
}

impl Column {
    pub fn new(name: String, kind: Kind) -> Self {
        Self { name, kind, flags_missing: false }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    /// One feature. A missing value becomes the mean, and is an error if that is NaN.
    Number {
        mean: f64,
        unit: Option<Unit>,
    },
    /// A feature for each of these categories. If they are taken as `written`, two spellings are
    /// two categories, and `NA` may be one.
    Category {
        names: Vec<String>,
        written: bool,
    },
    Target,
    Unused,
}

impl Encoder {
    pub(crate) fn new(columns: Vec<Column>, named: bool, reading: Reading) -> Self {
        let mut starts = vec![0];
        for Column { kind, flags_missing, .. } in &columns {
            let features = match kind {
                Kind::Number { .. } => 1 + usize::from(*flags_missing),
                Kind::Category { names, .. } => names.len() + usize::from(*flags_missing),
                Kind::Target | Kind::Unused => 0,
            };
            starts.push(starts[starts.len() - 1] + features);
        }
        let spreads = vec![0.0; starts[columns.len()]];
        Self { spreads, columns, named, reading, names_units: true, starts }
    }

    /// The encoding of named columns of numbers, whose means and spreads are not known.
    pub fn of_numbers(names: Vec<String>) -> Self {
        let column = |name| Column::new(name, Kind::Number { mean: f64::NAN, unit: None });
        Self::new(names.into_iter().map(column).collect(), true, Reading::default())
    }

    /// The number of features.
    pub fn features(&self) -> usize {
        self.starts[self.columns.len()]
    }

    /// The name and the features of each column but the target. An unused column has no features.
    pub fn columns(&self) -> impl Iterator<Item = (&str, Range<usize>)> {
        let columns =
            self.columns.iter().enumerate().filter(|(_, column)| column.kind != Kind::Target);
        columns.map(|(j, column)| (&*column.name, self.features_of(j)))
    }

    /// The name of each column but the target, and what it is taken as: `number`, `category`,
    /// `written` for categories that are taken as written, or `unused`.
    pub fn kinds(&self) -> impl Iterator<Item = (&str, &'static str)> {
        self.columns.iter().filter_map(|column| {
            let kind = match column.kind {
                Kind::Number { .. } => "number",
                Kind::Category { written: false, .. } => "category",
                Kind::Category { written: true, .. } => "written",
                Kind::Unused => "unused",
                Kind::Target => return None,
            };
            Some((&*column.name, kind))
        })
    }

    /// The name of the target column, if the training table had one.
    pub fn target(&self) -> Option<&str> {
        self.columns.iter().find(|column| column.kind == Kind::Target).map(|column| &*column.name)
    }

    /// `age`, `job=student` or `age (missing)`.
    pub fn feature_name(&self, feature: usize) -> String {
        let (Column { name, kind, .. }, offset) = self.locate(feature);
        match kind {
            Kind::Number { .. } if offset == 0 => name.clone(),
            Kind::Category { names, .. } if offset < names.len() => {
                format!("{name}={}", names[offset])
            }
            _ => format!("{name} (missing)"),
        }
    }

    /// Whether a feature is a column's own number, and not a flag of 0 or 1.
    pub fn is_numeric(&self, feature: usize) -> bool {
        matches!(self.locate(feature), (Column { kind: Kind::Number { .. }, .. }, 0))
    }

    /// A feature's standard deviation in the training data. A loaded model knows it only for the
    /// features with a weight.
    pub fn spread(&self, feature: usize) -> f64 {
        self.spreads[feature]
    }

    /// Whether a word is one of some column's categories, as it is spelled there.
    pub(crate) fn has_category(&self, is_word: impl Fn(&str) -> bool) -> bool {
        self.columns.iter().any(|column| match &column.kind {
            Kind::Category { names, .. } => names.iter().any(|name| is_word(name)),
            _ => false,
        })
    }

    /// A group label for each feature: the categories of a column share one.
    pub fn category_groups(&self) -> Vec<usize> {
        let group = |feature| match self.locate(feature) {
            (Column { kind: Kind::Category { .. }, .. }, offset) => feature - offset,
            _ => feature,
        };
        (0..self.features()).map(group).collect()
    }

    pub(super) fn features_of(&self, column: usize) -> Range<usize> {
        self.starts[column]..self.starts[column + 1]
    }

    fn locate(&self, feature: usize) -> (&Column, usize) {
        let column = self.starts.partition_point(|&start| start <= feature) - 1;
        (&self.columns[column], feature - self.starts[column])
    }
}
