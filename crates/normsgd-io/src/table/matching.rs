//! Which column of a table is which column of another, or of an encoder.

use super::{Encoder, Header, Kind};
use crate::Result;
use crate::text::quoted;

/// For each of the encoder's columns, the table's: by name, or by position if either has no names.
pub(super) fn sources(encoder: &Encoder, header: &Header) -> Result<Vec<Option<usize>>> {
    if encoder.named && header.named {
        Ok(by_name(encoder, header))
    } else {
        by_position(encoder, header)
    }
}

/// A column of the table serves one column of the encoder: the one with its very name, if any.
fn by_name(encoder: &Encoder, header: &Header) -> Vec<Option<usize>> {
    let find = header.finder();
    let found: Vec<_> = encoder.columns.iter().map(|column| find(&column.name)).collect();
    let (mut sources, mut taken) = (vec![None; found.len()], vec![false; header.names.len()]);
    for exact in [true, false] {
        for (j, source) in found.iter().enumerate().filter_map(|(j, source)| Some((j, (*source)?)))
        {
            if (header.names[source] == encoder.columns[j].name) == exact
                && !std::mem::replace(&mut taken[source], true)
            {
                sources[j] = Some(source);
            }
        }
    }
    sources
}

/// The table has all the training columns, or all but the target.
fn by_position(encoder: &Encoder, header: &Header) -> Result<Vec<Option<usize>>> {
    let (width, all, inputs) =
        (header.names.len(), encoder.columns.len(), encoder.columns().count());
    if width != all && width != inputs {
        let with_target =
            if all > inputs { format!(", or {all} with the target") } else { String::new() };
        return Err(header.invalid(format!(
            "it has {width} columns, but without names to match them by, the model needs {inputs}{with_target}"
        )));
    }
    let mut sources = 0..;
    Ok(encoder
        .columns
        .iter()
        .map(|column| (width == all || column.kind != Kind::Target).then(|| sources.next())?)
        .collect())
}

/// For each column of `first`, where `other` has it: by name, or by position if it has no names.
pub(crate) fn order(first: &Header, other: &Header) -> Result<Vec<usize>> {
    let (width, before) = (first.names.len(), first.path.display());
    let mut order: Vec<usize> = (0..width).collect();
    if first.named && other.named && first.names != other.names {
        let (find, mut taken) = (other.finder(), vec![false; other.names.len()]);
        for (place, name) in order.iter_mut().zip(&first.names) {
            let found = find(name).filter(|&column| !std::mem::replace(&mut taken[column], true));
            let lacks = || other.invalid(format!("it lacks column {} of {before}", quoted(name)));
            *place = found.ok_or_else(lacks)?;
        }
    }
    if other.names.len() != width {
        let count = other.names.len();
        return Err(other.invalid(format!("it has {count} columns, but {before} has {width}")));
    }
    Ok(order)
}
