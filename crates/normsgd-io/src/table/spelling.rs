//! What a word in a table may mean: a missing value, a number, a date, or a known category.

use super::calendar;
use crate::text::number;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use unicode_normalization::UnicodeNormalization;

/// The mark before the decimals of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// What a column's numbers count, where its cells or its type say so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Unit {
    /// Durations and times of day.
    Seconds,
    /// Money, by its sign.
    #[serde(untagged)]
    Currency(char),
}

impl std::fmt::Display for Unit {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Seconds => f.write_str("seconds"),
            Self::Currency(sign) => sign.fmt(f),
        }
    }
}

/// Unicode's block of currency signs has `€`, `₹` and `₩`, but not the oldest ones.
fn is_currency(c: char) -> bool {
    matches!(c, '$' | '£' | '¥' | '฿' | '\u{20a0}'..='\u{20c0}')
}

/// The most used codes of ISO 4217.
const CURRENCY_CODES: &[&str] = &[
    "USD", "EUR", "GBP", "JPY", "CNY", "INR", "CHF", "CAD", "AUD", "NZD", "HKD", "SGD", "SEK",
    "NOK", "DKK", "PLN", "CZK", "BRL", "MXN", "ZAR", "KRW", "RUB", "TRY", "AED",
];

/// The last words of addresses, which would otherwise pass for units.
const STREETS: &[&str] =
    &["st", "street", "rd", "road", "ave", "avenue", "lane", "dr", "drive", "way", "blvd"];

/// Missing in any column, in any case.
const MISSING: &[&str] = &[
    "", "?", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "\\n", "#n/a", "#na",
    "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!",
];

/// Missing among numbers, but elsewhere a category or a label like any other.
const NO_NUMBER: &[&str] = &["-", "--", "–", "—", ".", "none", "nil", "missing", "unknown"];

fn is_among(word: &str, list: &[&str]) -> bool {
    let word = word.trim();
    list.iter().any(|known| known.eq_ignore_ascii_case(word))
}

pub(super) fn is_missing_label(word: &str) -> bool {
    is_among(word, MISSING)
}

/// `None` is how Python writes a missing value, whereas `none` is often an answer.
pub(super) fn is_missing_category(word: &str) -> bool {
    is_missing_label(word) || word == "None"
}

pub(crate) fn is_missing_number(word: &str) -> bool {
    is_missing_label(word) || is_among(word, NO_NUMBER)
}

/// One form for text that looks the same: accents composed, and no wide letters or special spaces.
fn normal(word: &str) -> Cow<'_, str> {
    if word.is_ascii() { word.into() } else { word.nfkc().collect() }
}

/// A number as people write it: `1,234.5`, `(12)`, `12-`, `−12`, `$12` or `12%`.
///
/// Where the decimal mark is unknown, a word that the other mark would read otherwise is no number.
pub(crate) fn to_number(word: &str, decimal: Option<Decimal>) -> Option<f64> {
    let Some(decimal) = decimal else {
        let value = to_number(word, Some(Decimal::Point))?;
        let certain = !word.contains(',') || to_number(word, Some(Decimal::Comma)).is_none();
        return certain.then_some(value);
    };
    let in_numbers = |byte| matches!(byte, b'0'..=b'9' | b'e' | b'E' | b' ' | b'$' | b'%' | b'\''..=b')' | b'+'..=b'.' | 0x80..);
    if !word.bytes().all(in_numbers) {
        return None;
    }
    let word: Cow<str> = if word.is_ascii() {
        word.into()
    } else {
        normal(word).replace(['−', '–'], "-").into()
    };
    let bare = |text| str::trim_matches(text, |c| c == ' ' || is_currency(c));
    let word = bare(&word);
    let bracketed = word.strip_prefix('(').and_then(|word| word.strip_suffix(')'));
    let (sign, word) = match bracketed.or(word.strip_prefix('-')).or(word.strip_suffix('-')) {
        Some(word) => ("-", bare(word)),
        None => ("", bare(word.strip_prefix('+').unwrap_or(word))),
    };
    let (word, percent) =
        word.strip_suffix('%').map_or((word, ""), |word| (word.trim_end(), "e-2"));
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = word.split_once(mark).map_or((word, None), |(w, f)| (w, Some(f)));
    let mut groups = whole.split([other, ' ', '\'', '’']);
    let (first, mut plain) = (groups.next()?, String::with_capacity(word.len() + 4));
    let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let is_thousands =
        |group: &str| leads && group.len() == 3 && group.bytes().all(|b| b.is_ascii_digit());
    if !groups.clone().all(is_thousands) || whole.starts_with(['+', '-']) {
        return None;
    }
    plain.extend([sign, first].into_iter().chain(groups));
    plain.extend([fraction.map_or("", |_| "."), fraction.unwrap_or(""), percent]);
    number::any_float(plain.as_bytes())
}

/// Whether a word is a number with one decimal mark or the other.
pub(crate) fn is_number(word: &str) -> bool {
    [Decimal::Point, Decimal::Comma].into_iter().any(|mark| to_number(word, Some(mark)).is_some())
}

/// The sign of the currency in a word that is a number.
pub(super) fn currency(word: &str) -> Option<char> {
    normal(word).chars().find(|&c| is_currency(c))
}

/// The currency of an amount that has it in letters, such as `USD 12`, `12 EUR` or `R$12`.
pub(super) fn lettered_currency(word: &str) -> Option<&str> {
    let is_letter = |c: char| c.is_ascii_uppercase() || is_currency(c);
    let (after, before) = (word.trim_start_matches(is_letter), word.trim_end_matches(is_letter));
    let splits = [(&word[..word.len() - after.len()], after), (&word[before.len()..], before)];
    let is_name = |name: &str| CURRENCY_CODES.contains(&name) || name.ends_with(is_currency);
    splits
        .into_iter()
        .find(|(name, amount)| is_name(name) && is_number(amount))
        .map(|split| split.0)
}

/// 1 for `true` and 0 for `false`, in any case.
pub(super) fn flag(word: &str) -> Option<f64> {
    ["false", "true"].iter().position(|flag| flag.eq_ignore_ascii_case(word)).map(|n| n as f64)
}

/// The value in a column of numbers of a word that is not written as one.
pub(super) fn flag_or_seconds(word: &str, unit: Option<Unit>) -> Option<f64> {
    if unit == Some(Unit::Seconds) { calendar::seconds(word) } else { flag(word) }
}

/// The number and the unit in a word such as `12.5 kg`. `7590-VHVEG` and `10 Main St` have none.
pub(super) fn quantity(word: &str) -> Option<(f64, &str)> {
    let number = word.trim_end_matches(|c: char| !c.is_ascii_digit());
    let unit = &word[number.len()..];
    let is_name = |part: &str| part.len() > 2 && part.starts_with(char::is_uppercase);
    let parts = || unit.split_whitespace();
    let is_address = unit.contains('@')
        || (parts().count() > 1
            && (parts().any(is_name) || is_among(parts().last()?.trim_end_matches('.'), STREETS)));
    if parts().next()?.starts_with(['-', '_']) || is_address {
        return None;
    }
    let marks = [Decimal::Point, Decimal::Comma];
    Some((marks.into_iter().find_map(|mark| to_number(number, Some(mark)))?, unit))
}

/// What spellings of one category have in common. Saved models rely on it to match categories.
///
/// Case counts in words of one or two letters, where `Aa` and `AA` are usually different things.
pub(crate) fn category_key(word: &str, keep_case: bool) -> String {
    if let Some(value) = to_number(word, None).filter(|value| value.abs() < 1e15) {
        return (value + 0.0).to_string();
    }
    let word = normal(word);
    let mut key = word
        .split(|c: char| c.is_whitespace() || c == '\0')
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
    if key.len() > 1 && key.ends_with('.') {
        key.pop();
    }
    if let Some(day) = key.strip_suffix(" 00:00:00") {
        key.truncate(day.len());
    }
    let is_word =
        key.chars().filter(|c| c.is_alphabetic()).count() > 2 || key.eq_ignore_ascii_case("no");
    if is_word && !keep_case { key.to_lowercase() } else { key }
}

/// What spellings of one column's name have in common.
pub(crate) fn name_key(name: &str) -> String {
    normal(name).to_lowercase().replace([' ', '_', '-', '.'], "")
}

/// Whether a column's name says that it numbers the rows.
pub(super) fn names_an_id(name: &str) -> bool {
    let lower = name.to_lowercase();
    let is_id = |part: Option<&str>| part == Some("id");
    let parts = || lower.split([' ', '_', '-', '.']);
    matches!(&*lower, "index" | "idx" | "row" | "rowid" | "rownumber")
        || lower.starts_with("unnamed:")
        || lower.starts_with("__index_level_")
        || is_id(parts().next())
        || is_id(parts().next_back())
        || ["Id", "ID"]
            .iter()
            .any(|id| name.strip_suffix(id).is_some_and(|rest| rest.ends_with(char::is_lowercase)))
}

/// Whether a column's name says that it holds dates, as `order_date` does and `Sales to date` does not.
pub(super) fn names_a_date(name: &str) -> bool {
    const OF_AMOUNTS: &[&str] =
        &["to", "at", "on", "by", "per", "since", "until", "before", "ytd", "diff", "delta"];
    let lower = name.to_lowercase();
    let parts = Vec::from_iter(lower.split([' ', '_', '-', '.']));
    matches!(parts[..], [.., "date"] | ["date", ..])
        && !parts.iter().any(|part| OF_AMOUNTS.contains(part))
}

#[cfg(test)]
mod tests {
    use super::Decimal::{Comma, Point};
    use super::*;

    #[test]
    fn numbers_are_read_as_people_mean_them() {
        for (word, point, comma) in [
            ("1,234", Some(1234.0), Some(1.234)),
            ("1,234.5", Some(1234.5), None),
            ("1.234,5", None, Some(1234.5)),
            ("1\u{a0}234,5", None, Some(1234.5)),
            ("0,125", None, Some(0.125)),
            ("12,34", None, Some(12.34)),
            ("(1.5)", Some(-1.5), None),
            ("1.5-", Some(-1.5), None),
            ("−１２", Some(-12.0), Some(-12.0)),
            ("-$1,000,000", Some(-1e6), None),
            ("12.5 %", Some(0.125), None),
            ("1-2", None, None),
            ("--1", None, None),
            ("(-1)", None, None),
            ("1 2", None, None),
            ("$", None, None),
            ("1e999", None, None),
        ] {
            assert_eq!(
                [Point, Comma].map(|mark| to_number(word, Some(mark))),
                [point, comma],
                "{word}"
            );
        }
        assert_eq!(
            ["1,234", "1.234", "1,5"].map(|word| to_number(word, None)),
            [None, Some(1.234), None]
        );
    }

    #[test]
    fn ids_are_told_from_their_lookalikes() {
        assert!(["ID", "user_id", "PassengerId", "Unnamed: 0"].into_iter().all(names_an_id));
        assert!(!["paid", "COVID", "humidity"].into_iter().any(names_an_id));
    }
}
