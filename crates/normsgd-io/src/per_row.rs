//! Values that belong to the rows but are no features: targets, weights, offsets and folds.

use crate::array::Npy;
use crate::format::Format;
use crate::input::Input;
use crate::table::{Header, Table, Use, spelling};
use crate::{Error, Result, csv};
use std::path::Path;
use std::sync::Arc;

/// Reads a file of targets: a table for each, since a `.npy` matrix holds several.
pub(crate) fn read_targets(path: &Path, rows: Option<usize>) -> Result<Vec<Table>> {
    read_columns(path, "label", rows, true)
}

/// Reads a file of values into a table whose one column is called `name`.
pub(crate) fn read(path: &Path, name: &str, rows: Option<usize>) -> Result<Table> {
    Ok(read_columns(path, name, rows, false)?.remove(0))
}

fn read_columns(path: &Path, name: &str, rows: Option<usize>, several: bool) -> Result<Vec<Table>> {
    let mut input = Input::open(path)?;
    let columns = if Format::binary(&mut input)? == Some(Format::Npy) {
        let npy = Npy::open(input).map_err(Error::io(path))?;
        if several { npy.columns(path, name)? } else { vec![npy.column(path, name)?] }
    } else {
        vec![read_text(input, path, name, rows)?]
    };
    columns.into_iter().map(|table| rows.into_iter().try_fold(table, Table::with_rows)).collect()
}

/// A first line that is no number and never recurs is a header, unless `rows` needs it.
fn read_text(input: Input, path: &Path, name: &str, rows: Option<usize>) -> Result<Table> {
    let records = csv::read_records(input)?;
    let value = |cells: &'_ [String]| cells[cells.len() - 1].clone();
    let has_header = records.split_first().is_some_and(|((_, first), rest)| {
        let is_name = || {
            spelling::to_number(&value(first), None).is_none()
                && rest.iter().all(|(_, cells)| cells.last() != first.last())
        };
        rows != Some(records.len()) && (first[0].is_empty() || is_name())
    });
    let mut table = Table::new(Arc::new(Header::new(path, vec![name.into()], true)?));
    for (line, cells) in &records[usize::from(has_header)..] {
        // pandas writes its index first, and then always a header.
        if cells.len() != if has_header { records[0].1.len().min(2) } else { 1 } {
            return Err(Error::at_line(
                path,
                *line,
                format!("there should be one {name} on each line"),
            ));
        }
        let cell = table.cell(0, value(cells).as_bytes(), Use::Values).expect("a String is UTF-8");
        table.cells.push(cell);
        table.places.push(*line);
    }
    Ok(table)
}
