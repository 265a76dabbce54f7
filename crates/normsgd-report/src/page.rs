//! The parts of a page, and its HTML. The template escapes all text.

use crate::table::Table;
use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::{Environment, Value, value::Serde};
use serde::Serialize;

#[derive(Serialize)]
pub struct Page {
    pub kind: &'static str,
    /// The name of the user's file.
    pub subject: String,
    /// The result, a sentence at a time.
    pub verdict: Vec<String>,
    pub sections: Vec<Section>,
}

#[derive(Default, Serialize)]
pub struct Section {
    pub heading: &'static str,
    pub text: String,
    pub figures: Vec<Figure>,
    pub tables: Vec<Sheet>,
    pub strip: Option<Strip>,
    pub cards: Vec<Card>,
}

impl Section {
    pub fn new(heading: &'static str, text: impl Into<String>) -> Self {
        Self { heading, text: text.into(), ..Self::default() }
    }
}

/// A drawing, with the links that save it and its numbers.
#[derive(Serialize)]
pub struct Figure {
    title: String,
    file: String,
    svg: String,
    svg_link: String,
    csv_link: String,
}

impl Figure {
    pub fn new(title: &str, svg: String, numbers: &Table) -> Self {
        let svg_link = link("image/svg+xml", svg.as_bytes());
        Self {
            title: title.into(),
            file: file_name(title),
            svg,
            svg_link,
            csv_link: csv_link(numbers),
        }
    }
}

/// A table, with the link that saves it.
#[derive(Serialize)]
pub struct Sheet {
    file: String,
    table: Table,
    csv_link: String,
}

impl Sheet {
    pub fn new(name: &str, table: Table) -> Self {
        Self::abridged(name, table, usize::MAX)
    }

    /// Shows only the first rows, and saves all.
    pub fn abridged(name: &str, mut table: Table, shown: usize) -> Self {
        let csv_link = csv_link(&table);
        table.rows.truncate(shown);
        Self { file: file_name(name), table, csv_link }
    }
}

/// A picture, which plays a video if it has the link to one.
#[derive(Serialize)]
pub struct Card {
    pub title: String,
    pub caption: String,
    pub image: String,
    pub video: Option<String>,
}

/// Rows of images, each with its caption and its link.
pub type Strip = Vec<Vec<(String, String)>>;

/// A link that holds its own file.
pub fn link(kind: &str, bytes: &[u8]) -> String {
    format!("data:{kind};base64,{}", BASE64_STANDARD.encode(bytes))
}

fn csv_link(table: &Table) -> String {
    link("text/csv;charset=utf-8", table.csv().as_bytes())
}

fn file_name(title: &str) -> String {
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

impl Page {
    pub fn html(&self) -> String {
        let mut environment = Environment::new();
        environment.add_filter("trusted", Value::from_safe_string);
        environment.add_global("style", include_str!("page.css"));
        let mut cards = self.sections.iter().flat_map(|section| &section.cards);
        environment.add_global("plays", cards.any(|card| card.video.is_some()));
        environment.add_global("version", env!("CARGO_PKG_VERSION"));
        let html =
            environment.render_named_str("page.html", include_str!("page.html"), Serde(self));
        html.expect("the template is valid")
    }
}
