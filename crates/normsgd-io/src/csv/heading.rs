//! Where a CSV file's table starts, and whether its first row names the columns.

use super::lines::Line;
use crate::table::Expected;
use crate::table::spelling::{is_missing_number, is_number, name_key, to_number};
use foldhash::HashSet;

/// The columns at either end, and the cells of each, that are looked at.
const ENDS: usize = 100;
const CELLS: usize = 200;

/// The most lines of details that are searched for a fuller header.
const DETAILS: usize = 50;

pub(super) struct Heading<'a> {
    lines: &'a [Line],
    width: usize,
    /// What the user says: whether there is a header.
    given: Option<bool>,
    expected: &'a Expected<'a>,
    names: HashSet<String>,
}

/// How the cells of a line compare with their columns below.
#[derive(Default)]
struct Contrast {
    /// Words above numbers, and numbers above numbers.
    words: usize,
    numbers: usize,
    /// Words that occur below, and words that do not although the column has few.
    recurs: usize,
    stands_out: usize,
}

impl<'a> Heading<'a> {
    pub fn new(
        lines: &'a [Line],
        width: usize,
        given: Option<bool>,
        expected: &'a Expected,
    ) -> Self {
        let names = expected.names.iter().map(|name| name_key(name)).collect();
        Self { lines, width, given, expected, names }
    }

    /// The position of the table's first line. Those above it are a title.
    pub fn first(&self) -> usize {
        let (lines, width) = (self.lines, self.width);
        let starts_as_data = |line: &Line| is_number(&line.cells[0]);
        let is_full = |line: &Line| line.cells.len() == width && 2 * line.filled() > width;
        // A title has few cells. But so may the first rows of data, and then no header follows.
        let first = match lines.iter().position(is_full) {
            Some(0) => 0,
            Some(at)
                if self.given != Some(false)
                    && self.is_header(at) == Some(true)
                    && !lines[..at].iter().any(starts_as_data) =>
            {
                at
            }
            _ => lines
                .iter()
                .position(|line| line.cells.len() == width || starts_as_data(line))
                .unwrap_or(0),
        };
        // Details such as `Exported,2024-01-31` may be nearly as wide as the table, or as wide.
        let has_number = |line: &&Line| line.cells.iter().any(|cell| is_number(cell));
        let is_real_header = |&at: &usize| {
            let (line, above) = (&lines[at], &lines[first..at]);
            let is_next =
                |at: usize| lines.get(at + 1).is_some_and(|l| l.number == lines[at].number + 1);
            let is_fuller = above.iter().all(|other| other.filled() < line.filled());
            let is_set_off = width <= 2
                && (!is_next(at - 1) && is_next(at))
                && above.iter().filter(has_number).count() <= 1;
            let names_columns = || {
                let Contrast { words, stands_out, .. } = self.contrast(at);
                (words > 0 || stands_out > usize::from(!is_set_off))
                    && self.is_header(at) == Some(true)
            };
            line.cells != lines[first].cells
                && (is_fuller || is_set_off || width == 1 && self.is_known(line))
                && !has_number(&line)
                && (self.is_known(line) || names_columns())
        };
        let may_be_details = self.given != Some(false) && !self.is_known(&lines[first]);
        let later = (first + 1..lines.len().min(DETAILS)).take_while(|_| may_be_details);
        let mut later = later.take_while(|&at| !starts_as_data(&lines[at - 1]));
        later.find(|at| is_full(&lines[*at]) && is_real_header(at)).unwrap_or(first)
    }

    /// Whether a line names the columns of those below it, if that is clear.
    pub fn is_header(&self, at: usize) -> Option<bool> {
        let first = &self.lines[at].cells;
        // pandas numbers the columns that have no names, and the last may be a named target.
        let counts_up = |from: usize| {
            first.len() > 3 && (from..first.len() - 1).all(|j| first[j] == (j - from).to_string())
        };
        if self.given.is_some() {
            return self.given;
        }
        if self.is_known(&self.lines[at]) || counts_up(0) || (first[0].is_empty() && counts_up(1)) {
            return Some(true);
        }
        let Contrast { words, numbers, recurs, stands_out } = self.contrast(at);
        let encoder = self.expected.encoder;
        let cells: HashSet<&str> = first.iter().map(String::as_str).collect();
        if words == 0 && encoder.is_some_and(|e| e.has_category(|name| cells.contains(name))) {
            return Some(false);
        }
        let below = &self.lines[at + 1..];
        let copies = below.iter().filter(|line| is_copy(&line.cells, first)).count();
        let by_numbers = match (recurs, copies) {
            (0, 0) => self.numbers_are_names(at),
            (0, _) => Some(self.numbers_are_names(at) == Some(true)),
            _ => Some(false),
        };
        match (words, numbers + recurs) {
            _ if by_numbers == Some(true) => by_numbers,
            (0, 0) if columns(first).any(|j| is_number(&first[j])) => Some(false),
            // Files that were joined repeat their header, but not often.
            (0, 0) if 4 * copies > below.len() => (stands_out > 0).then_some(true),
            // The training data had no header, so nothing says that this file has.
            (0, 0) if stands_out == 0 && encoder.is_some_and(|encoder| !encoder.named) => None,
            (_, 0) => Some(true),
            (0, _) if stands_out == 0 || recurs > 0 => by_numbers,
            (words, data) if words + stands_out > data && words > 0 => Some(true),
            _ => None,
        }
    }

    /// Whether a row of data could hardly be the same as this header.
    pub fn is_unlike_data(&self, at: usize) -> bool {
        let names = &self.lines[at].cells;
        names.len() > 8
            || (names.len() > 1 && !names.iter().all(|name| is_number(name)))
            || self.numbers_are_names(at) == Some(true)
    }

    /// Whether a line has most of the expected names. Numbers count only if it has nothing else.
    fn is_known(&self, line: &Line) -> bool {
        let cells = || columns(&line.cells).map(|j| &line.cells[j]);
        let known = || cells().filter(|cell| self.names.contains(&name_key(cell)));
        let is_all_known = || {
            let distinct: HashSet<_> = known().collect();
            distinct.len() > 1 && distinct.len() == cells().count() && self.expected.width > 0
        };
        !self.names.is_empty()
            && (2 * known().filter(|cell| !is_number(cell)).count()
                > self.names.len().min(cells().count())
                || is_all_known())
    }

    /// The first values of a column below a line, apart from copies of that line.
    fn below(&self, at: usize, column: usize) -> Vec<&'a str> {
        let (lines, first) = (self.lines, &self.lines[at].cells);
        let rows =
            lines[at + 1..].iter().filter(|row| first.len() == 1 || !is_copy(&row.cells, first));
        let cells = rows.filter_map(|line| Some(&**line.cells.get(column)?));
        cells.filter(|cell| !is_missing_number(cell)).take(CELLS).collect()
    }

    fn contrast(&self, at: usize) -> Contrast {
        let (first, mut found) = (&self.lines[at].cells, Contrast::default());
        for j in columns(first).filter(|&j| !is_missing_number(&first[j])) {
            let below = self.below(at, j);
            if 2 * below.iter().filter(|cell| is_number(cell)).count() > below.len() {
                *if is_number(&first[j]) { &mut found.numbers } else { &mut found.words } += 1;
            } else if below.iter().any(|cell| cell.eq_ignore_ascii_case(&first[j])) {
                found.recurs += 1;
            } else if below.iter().collect::<HashSet<_>>().len() * 4 <= below.len()
                && !below.is_empty()
            {
                found.stands_out += 1;
            }
        }
        found
    }

    /// Whether a line's numbers name the columns, as positions, years and wavelengths do. Such
    /// numbers rise or fall along the line, and are unlike those below.
    fn numbers_are_names(&self, at: usize) -> Option<bool> {
        let first = &self.lines[at].cells;
        let number = |cell: &str| to_number(cell, None);
        let (places, values): (Vec<_>, Vec<_>) =
            columns(first).filter_map(|j| Some((j, number(&first[j])?))).unzip();
        let steps =
            |values: &[f64]| Vec::from_iter(values.windows(2).map(|pair| pair[1] - pair[0]));
        let own = steps(&values);
        let has_same_steps = |line: &Line| {
            let values = places.iter().filter_map(|&j| number(line.cells.get(j)?));
            steps(&Vec::from_iter(values)) == own
        };
        let is_monotone = own.iter().all(|&step| step > 0.0) || own.iter().all(|&step| step < 0.0);
        if own.is_empty() || !is_monotone || self.lines.get(at + 1).is_none_or(has_same_steps) {
            return Some(false);
        }
        let is_unlike = |(&j, &value): (&usize, &f64)| {
            let cells = self.below(at, j);
            let below = Vec::from_iter(cells.iter().filter_map(|cell| number(cell)));
            let (low, high) =
                below.iter().fold((f64::MAX, f64::MIN), |(l, h), &v| (l.min(v), h.max(v)));
            let (margin, is_whole) = (3.0 * (high - low), |v: &f64| v.fract() == 0.0);
            cells.len() >= 4
                && (!(low - margin..=high + margin).contains(&value)
                    || (is_whole(&value) && !below.iter().any(is_whole)))
        };
        let unlike = places.iter().zip(&values).filter(|&pair| is_unlike(pair)).count();
        let (count, is_even) = (values.len(), own.iter().all(|&step| step == own[0]));
        let has_index = first[0].is_empty();
        let are_positions = values[0] == 0.0
            && is_even
            && own[0] == 1.0
            && count + usize::from(has_index) == first.len();
        let are_years = values.iter().all(|v| v.fract() == 0.0 && (1900.0..=2100.0).contains(v));
        let may_be_label = || self.below(at, first.len() - 1).contains(&&*first[first.len() - 1]);
        match () {
            () if are_positions && unlike > 0 && first.len() > 2 => Some(true),
            () if are_positions => (count == 2 && !has_index && may_be_label()).then_some(false),
            () if are_years && unlike == count => Some(true),
            () if count >= 3 && (unlike == count || (is_even && (are_years || count >= 5))) => None,
            () => Some(false),
        }
    }
}

fn is_copy(cells: &[String], of: &[String]) -> bool {
    cells.len() == of.len() && cells.iter().zip(of).all(|(a, b)| a.eq_ignore_ascii_case(b))
}

fn columns(cells: &[String]) -> impl Iterator<Item = usize> {
    let width = cells.len();
    (0..width.min(ENDS)).chain(width.saturating_sub(ENDS).max(ENDS)..width)
}
