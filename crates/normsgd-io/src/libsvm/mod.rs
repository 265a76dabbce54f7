//! LIBSVM text.

mod parse;
mod places;
mod reader;

pub(crate) use reader::Reader;

use crate::dataset::Block;
use crate::ids::Numbering;
use crate::input::Input;
use crate::text::{Chunk, Chunks, after_last_line};
use crate::{Error, Result, pipeline};
use normsgd::Monitor;
use parse::{Demands, Rows};

/// Parses chunks in parallel, gives each to `work`, and hands the results to `finish` in order.
fn stream<T>(
    input: Input,
    demands: Demands,
    threads: Option<usize>,
    monitor: &dyn Monitor,
    work: impl Fn(&Rows) -> Result<T> + Sync,
    mut finish: impl FnMut(&Rows, T) -> Result<()> + Send,
) -> Result<()> {
    let origin = input.origin.clone();
    let mut chunks = Chunks::new(input);
    pipeline::run(
        threads,
        |(chunk, _): &mut (Chunk, Rows)| {
            origin.report(monitor)?;
            chunks.next(chunk, after_last_line)
        },
        |(chunk, rows)| match rows.parse(chunk.text(), demands) {
            Ok(()) => work(rows),
            Err((at, message)) => Err(Error::at_line(&origin.path, chunk.line_at(at), message)),
        },
        |(_, rows), result| finish(rows, result),
    )
}

/// Streams the rows with `ids`, which rise, as their columns. Other ids are left out.
pub(crate) fn read_blocks<T>(
    input: Input,
    (ids, smallest_id): (&[u64], u64),
    threads: Option<usize>,
    monitor: &dyn Monitor,
    work: impl Fn(Block) -> Result<T> + Sync,
    mut finish: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    let numbering = Numbering::new(ids.iter().copied());
    let select = |rows: &Rows| {
        let starts = [0].iter().chain(&rows.ends);
        let row = |(&start, &end)| (start..end).map(|k| (rows.ids[k], rows.values[k]));
        let x = numbering.select(starts.zip(&rows.ends).map(row))?;
        work(Block { x, y: rows.labels.clone(), offsets: None })
    };
    let demands = Demands { labels: false, smallest_id };
    stream(input, demands, threads, monitor, select, |_, result| finish(result))
}
