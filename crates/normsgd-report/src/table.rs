//! Tables, which a page shows rounded and saves in full.

use crate::text::{grouped, percent, printable, rounded};
use serde::Serialize;

#[derive(Clone, Default, Serialize)]
pub struct Cell {
    shown: String,
    #[serde(skip)]
    saved: String,
    numeric: bool,
    /// The length of a bar beside the text, from −1 to 1.
    bar: Option<f64>,
}

impl Cell {
    pub fn text(text: impl AsRef<str>) -> Self {
        let saved = normsgd_io::export::cell(text.as_ref()).into();
        Self { shown: printable(text.as_ref()), saved, ..Self::default() }
    }

    pub fn number(value: f64, digits: usize) -> Self {
        Self::shown_as(value, rounded(value, digits))
    }

    pub fn count(value: f64) -> Self {
        Self::shown_as(value, grouped(value.round() as usize))
    }

    pub fn share(value: f64, digits: usize) -> Self {
        Self::shown_as(value, percent(value, digits))
    }

    pub fn with_bar(self, length: f64) -> Self {
        Self { bar: Some(length).filter(|length| length.is_finite()), ..self }
    }

    /// A value that is not finite is absent.
    fn shown_as(value: f64, shown: String) -> Self {
        let texts = value.is_finite().then(|| (shown, format!("{value:?}")));
        let (shown, saved) = texts.unwrap_or(("–".into(), String::new()));
        Self { shown, saved, numeric: true, bar: None }
    }
}

#[derive(Clone, Serialize)]
pub struct Table {
    pub headings: Vec<Cell>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new(
        headings: impl IntoIterator<Item = impl AsRef<str>>,
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Self {
        let rows = Vec::from_iter(rows);
        let heading = |(column, text)| {
            let numeric = rows
                .iter()
                .any(|row: &Vec<Cell>| row.get(column).is_some_and(|cell: &Cell| cell.numeric));
            Cell { numeric, ..Cell::text(text) }
        };
        Self { headings: headings.into_iter().enumerate().map(heading).collect(), rows }
    }

    pub fn csv(&self) -> String {
        let line = |cells: &Vec<Cell>| {
            cells.iter().map(|cell| &*cell.saved).collect::<Vec<_>>().join(",") + "\n"
        };
        [&self.headings].into_iter().chain(&self.rows).map(line).collect()
    }
}
