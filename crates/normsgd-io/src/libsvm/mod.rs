//! LIBSVM text.

mod ids;
mod parse;

use crate::dataset::{Block, Dataset, Features, Ids, Schema};
use crate::input::Input;
use crate::storage::{self, Floats};
use crate::text::{Chunk, Chunks, after_last_line};
use crate::{Error, ReadOptions, Result, pipeline};
use ids::{IdSet, Numbering};
use normsgd::linear::Matrix;
use normsgd::{Monitor, parallel, simd};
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

/// Reads all the rows. The columns are the ids in use.
pub(crate) fn read(input: Input, options: &ReadOptions, monitor: &dyn Monitor) -> Result<Dataset> {
    let origin = input.origin.clone();
    let (mut y, mut starts, mut indices) = (Vec::new(), vec![0], Vec::new());
    let (mut values, mut seen) = (Floats::default(), IdSet::default());
    let append = |rows: &Rows, ()| {
        let done = origin.done();
        storage::reserve(&mut y, rows.labels.len(), done);
        y.extend_from_slice(&rows.labels);
        storage::reserve(&mut starts, rows.ends.len(), done);
        starts.extend(rows.ends.iter().map(|end| indices.len() + end));
        storage::reserve(&mut indices, rows.ids.len(), done);
        indices.extend(rows.ids.iter().map(|&id| seen.insert(id)));
        values.extend(&rows.values, done);
        if seen.is_full() {
            let message = format!("it has more than the limit of {} ids", IdSet::CAPACITY);
            return Err(Error::invalid(&origin.path, message));
        }
        Ok(())
    };
    let demands = Demands { labels: true, smallest_id: 0 };
    stream(input, demands, options.threads, monitor, |_| Ok(()), append)?;

    let (ids, numbering) = seen.number();
    let x = if storage::suits_dense(y.len(), ids.len(), indices.len()) {
        values.spread(&starts, ids.len(), |k| numbering.column_of_code(indices[k]) as usize);
        Matrix::dense(y.len(), ids.len(), values)?
    } else {
        let renumber = |codes: &mut [u32]| {
            simd::vectorized(
                #[inline(always)]
                || {
                    for code in codes {
                        *code = numbering.column_of_code(*code);
                    }
                },
            )
        };
        parallel::with_threads(options.threads, || {
            parallel::map(indices.chunks_mut(1 << 18), renumber);
            Matrix::sparse(ids.len(), starts, indices, values)
        })??
    };
    Ok(Dataset::new(x, Some(y), Schema::new(Features::Ids(Ids::new(ids)))))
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
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        let mut start = 0;
        for &end in &rows.ends {
            for (&id, &value) in rows.ids[start..end].iter().zip(&rows.values[start..end]) {
                if let Some(column) = numbering.column_of_id(id) {
                    indices.push(column);
                    values.push(value);
                }
            }
            starts.push(indices.len());
            start = end;
        }
        let x = Matrix::sparse(ids.len(), starts, indices, values)?;
        work(Block { x, y: rows.labels.clone() })
    };
    let demands = Demands { labels: false, smallest_id };
    stream(input, demands, threads, monitor, select, |_, result| finish(result))
}
