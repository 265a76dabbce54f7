//! Which decimal mark a table's numbers have.

use super::spelling::{Decimal, currency, is_missing_number, to_number};
use std::collections::BTreeMap;

/// The cells with a point or a comma that are looked at.
const CELLS: usize = 2_000;

/// What one column's cells show.
#[derive(Default)]
struct Evidence<'a> {
    /// The cells that are numbers only with a decimal point, and only with a decimal comma.
    points: usize,
    commas: usize,
    /// The cells that are numbers with either mark, and one of them, with a comma if possible.
    either: usize,
    doubt: Option<(usize, &'a str)>,
    /// The cells that are no numbers.
    neither: usize,
    /// Whether some number cannot be a list such as `1,2` or a version such as `1.2`.
    is_certain: bool,
    /// Whether some number would be a list that falls, such as `9,5`.
    falls: bool,
}

/// Whether a file with this separator is unlikely to have this mark.
fn is_unusual(mark: Decimal, separator: Option<u8>) -> bool {
    separator == Some(if mark == Decimal::Comma { b',' } else { b';' })
}

/// The mark that `cells` show, each given with its column and a place. If they leave open what a
/// cell such as `1,200` means, the error is its place and its text.
///
/// `had_comma` says that the training data had decimal commas.
pub(crate) fn choose<'a>(
    cells: impl Iterator<Item = (usize, usize, &'a str)>,
    separator: Option<u8>,
    had_comma: bool,
) -> Result<Option<Decimal>, (usize, &'a str)> {
    let mut columns = BTreeMap::<usize, Evidence>::new();
    for (column, place, cell) in cells.filter(|(.., cell)| cell.contains(['.', ','])).take(CELLS) {
        let evidence = columns.entry(column).or_default();
        match [Decimal::Point, Decimal::Comma].map(|mark| to_number(cell, Some(mark)).is_some()) {
            [false, false] => evidence.neither += usize::from(!is_missing_number(cell)),
            [true, true] => {
                evidence.either += 1;
                if evidence.doubt.is_none_or(|(_, old)| !old.contains(',') && cell.contains(',')) {
                    evidence.doubt = Some((place, cell));
                }
            }
            [point, _] => {
                *if point { &mut evidence.points } else { &mut evidence.commas } += 1;
                evidence.is_certain |= is_certain(cell);
                evidence.falls |= falls(cell);
            }
        }
    }
    // Only columns of numbers have a say.
    let mut columns = Vec::from_iter(columns.into_values());
    columns.retain(|column| 10 * column.neither <= column.points + column.commas + column.either);
    let (points, commas) = columns.iter().fold((0, 0), |(p, c), e| (p + e.points, c + e.commas));
    let remembered = had_comma && !is_unusual(Decimal::Comma, separator);
    let mark = match (points, commas) {
        (0, 0) if remembered => return Ok(Some(Decimal::Comma)),
        (0, 0) => {
            // Semicolons are the sign of a locale in which 1.234 may be a whole number.
            let may_group = had_comma || separator == Some(b';');
            let mut doubts = columns.iter().filter_map(|column| column.doubt);
            return doubts.find(|(_, cell)| may_group || cell.contains(',')).map_or(Ok(None), Err);
        }
        _ if commas > points => Decimal::Comma,
        _ => Decimal::Point,
    };
    let votes =
        |column: &Evidence| if mark == Decimal::Comma { column.commas } else { column.points };
    let voters = || columns.iter().filter(|column| votes(column) > 0);
    // One column's word settles the others only if it is surely a column of numbers.
    let settles_others = voters().any(|column| column.is_certain)
        || match mark {
            Decimal::Point => separator != Some(b';') || voters().count() > 1,
            Decimal::Comma if separator == Some(b',') => false,
            Decimal::Comma => {
                let are_no_lists = voters().count() > 1 && voters().any(|column| column.falls);
                separator == Some(b';') || remembered || are_no_lists
            }
        };
    let unsettled = columns.iter().filter(|column| !settles_others && votes(column) == 0);
    let mut doubts = unsettled.filter_map(|column| column.doubt);
    doubts
        .find(|(_, cell)| mark == Decimal::Comma || cell.contains(','))
        .map_or(Ok(Some(mark)), Err)
}

fn falls(number: &str) -> bool {
    number.split_once(',').is_some_and(|(a, b)| a.parse::<u64>().ok() >= b.parse().ok())
}

/// A sign, a unit, both marks, or decimals that start with 0.
fn is_certain(number: &str) -> bool {
    let decimals = number.rsplit(['.', ',']).next().unwrap_or_default();
    number.contains(['-', '−', '(', '%'])
        || currency(number).is_some()
        || (number.contains('.') && number.contains(','))
        || (decimals.len() > 1 && decimals.starts_with('0'))
}
