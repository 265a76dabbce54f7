//! Which separator explains a file's first rows.

use super::records::{Record, Splitter, is_quoted, value};
use crate::table::calendar::is_date;
use crate::table::spelling::is_number;
use foldhash::HashMap;

const SEPARATORS: [u8; 4] = *b"\t,;|";

/// The separator of a file with one column: ASCII's own, which no text holds.
pub(super) const NONE: u8 = 0x1f;

/// The records that are looked at.
const RECORDS: usize = 300;

/// How well one separator explains the rows.
struct Reading {
    separator: u8,
    width: usize,
    rows: usize,
    /// The lines above the table, which would be a title.
    title: usize,
    /// The rows of another width.
    ragged: usize,
    /// The other rows in which a cell holds another separator.
    unsplit: usize,
}

impl Reading {
    fn of(text: &[u8], separator: u8, skips: &dyn Fn(u64) -> bool) -> Self {
        let mut splitter = Splitter::default();
        let records = splitter.split(text, 1, separator).records();
        let is_row =
            |record: &Record| !skips(record.line) && record.values().any(|v| !v.is_empty());
        let records = Vec::from_iter(records.filter(is_row).take(RECORDS));
        let widths = Vec::from_iter(records.iter().map(|record| record.fields().count()));
        let width = usual_width(&widths).unwrap_or(0);
        let title = widths.iter().take_while(|&&cells| cells != width).count();
        let even = || records.iter().zip(&widths).filter(|(_, cells)| **cells == width);
        let has_others = SEPARATORS.iter().any(|&b| b != separator && text.contains(&b));
        let unsplit = even()
            .filter(|(row, _)| has_others && row.fields().any(|f| is_unsplit(f, separator)))
            .count();
        let rows = records.len() - title;
        Self { separator, width, rows, title, ragged: rows - even().count(), unsplit }
    }

    /// What is left unexplained. A title counts for more than a row, since the header of one reading
    /// is often the title of another, but a long one is no less likely.
    fn cost(&self) -> (usize, usize) {
        (self.ragged + self.unsplit + 2 * usize::from(self.title > 0), self.title)
    }

    fn is_ragged(&self) -> bool {
        self.ragged > (self.rows / 10).max(1)
    }
}

/// Whether a field holds another separator that no quote, number or date explains.
fn is_unsplit(field: &[u8], separator: u8) -> bool {
    let others =
        || field.trim_ascii().iter().filter(|&b| *b != separator && SEPARATORS.contains(b));
    let is_value = |text: &str| {
        let is_inside = !text.starts_with(',') && !text.ends_with(',');
        is_inside && others().all(|&byte| byte == b',') && (is_number(text) || is_date(text))
    };
    others().next().is_some()
        && !is_quoted(field)
        && !str::from_utf8(&value(field)).is_ok_and(is_value)
}

/// The width of the table, which a long title must not outvote and a short footer cannot.
pub(super) fn usual_width(widths: &[usize]) -> Option<usize> {
    let mut counts = HashMap::default();
    let later = if widths.len() < 6 { widths } else { &widths[widths.len() / 2..] };
    later.iter().for_each(|&width| *counts.entry(width).or_insert(0) += 1);
    Some(counts.into_iter().max_by_key(|&(width, count)| (count * width.min(3), width))?.0)
}

/// The separator that leaves least of `text` unexplained, or else two that do equally well.
///
/// Columns may be lined up with `spaces`. `expects_one` says that there may well be just one.
pub(super) fn choose(
    text: &[u8],
    skips: &dyn Fn(u64) -> bool,
    spaces: bool,
    expects_one: bool,
) -> Result<u8, [u8; 2]> {
    let candidates = SEPARATORS.into_iter().chain(spaces.then_some(b' '));
    let present = candidates.filter(|&separator| memchr::memchr(separator, text).is_some());
    let mut readings = Vec::from_iter(present.map(|separator| Reading::of(text, separator, skips)));
    let is_alone = |reading: &Reading| reading.unsplit == 0 && !reading.is_ragged();
    readings
        .retain(|reading| reading.width > 1 && (reading.separator != b' ' || is_alone(reading)));
    readings.sort_by_key(|reading| (reading.cost(), reading.is_ragged()));
    let Some(best) = readings.first() else { return Ok(NONE) };
    // One column may hold decimal commas.
    let is_doubtful = expects_one || (best.separator == b',' && best.cost().0 > 0);
    if is_doubtful && Reading::of(text, NONE, skips).unsplit == 0 {
        return Ok(NONE);
    }
    // Cells hardly ever hold tabs.
    let ties = |other: &&Reading| {
        best.separator != b'\t' && other.cost() == best.cost() && !other.is_ragged()
    };
    readings
        .get(1)
        .filter(ties)
        .map_or(Ok(best.separator), |other| Err([best.separator, other.separator]))
}

/// The separator that a first line such as `sep=;` names, as Excel reads it.
pub(super) fn named(text: &[u8]) -> Option<u8> {
    let text = text.strip_prefix(b"\"").unwrap_or(text);
    match text.split_at_checked(4)? {
        (key, &[separator, b'\r' | b'\n' | b'"', ..]) if key.eq_ignore_ascii_case(b"sep=") => {
            Some(separator).filter(|byte| byte.is_ascii() && !b"\"\r\n".contains(byte))
        }
        _ => None,
    }
}

/// What to call a separator.
pub(super) fn plural(separator: u8) -> &'static str {
    match separator {
        b',' => "commas",
        b';' => "semicolons",
        b'|' => "bars",
        b'\t' => "tabs",
        _ => "spaces",
    }
}
