//! LIBSVM text.

mod parse;
mod places;

use crate::dataset::{Block, Dataset, Features, Ids};
use crate::ids::{IdSet, Numbering};
use crate::input::Input;
use crate::storage::{self, Floats};
use crate::text::{Chunk, Chunks, after_last_line};
use crate::{Error, ReadOptions, Result, pipeline};
use normsgd::{Monitor, parallel};
use parse::{Demands, Rows};
use places::Places;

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

/// Reads all the rows. The columns are the ids in use.
pub(crate) fn read(input: Input, options: &ReadOptions, monitor: &dyn Monitor) -> Result<Dataset> {
    let origin = input.origin.clone();
    let (mut y, mut starts) = (Vec::new(), vec![0]);
    let (mut values, mut places) = (Floats::default(), Places::default());
    let append = |rows: &Rows, runs| {
        let done = origin.done();
        storage::reserve(&mut y, rows.labels.len(), done);
        y.extend_from_slice(&rows.labels);
        storage::reserve(&mut starts, rows.ends.len(), done);
        starts.extend(rows.ends.iter().map(|end| values.len() + end));
        places.extend(&rows.ids, runs, done);
        values.extend(&rows.values, done);
        if places.seen.is_full() {
            let message = format!("it has more than the limit of {} ids", IdSet::CAPACITY);
            return Err(Error::invalid(&origin.path, message));
        }
        Ok(())
    };
    let demands = Demands { labels: options.labels.is_none(), smallest_id: 0 };
    stream(input, demands, options.threads, monitor, |rows| Ok(places::runs(rows)), append)?;
    let (x, ids) = parallel::with_threads(options.threads, || places.into_matrix(starts, values))??;
    Ok(Dataset { y, ..Dataset::new(x, Features::Ids(Ids::new(ids))) })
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
        work(Block { x, y: rows.labels.clone() })
    };
    let demands = Demands { labels: false, smallest_id };
    stream(input, demands, threads, monitor, select, |_, result| finish(result))
}
