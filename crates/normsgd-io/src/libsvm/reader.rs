//! Training data from LIBSVM files, in memory for as long as it fits and then on disk.

use super::parse::{Demands, Rows};
use super::places::{self, Places, Run};
use crate::cache::{RowValues, Spool};
use crate::dataset::{Dataset, Features, Ids};
use crate::files::Share;
use crate::ids::IdSet;
use crate::input::Input;
use crate::storage::{self, Floats};
use crate::{Error, ReadOptions, Result, budget};
use normsgd::linear::Matrix;
use normsgd::parallel;

/// The rows so far. The columns are the ids in use.
pub(crate) struct Reader<'a> {
    options: &'a ReadOptions,
    /// The rows that come before those below.
    spool: Option<Spool>,
    y: Vec<f64>,
    starts: Vec<usize>,
    values: Floats,
    places: Places,
}

impl<'a> Reader<'a> {
    pub fn new(options: &'a ReadOptions) -> Self {
        let (values, places) = Default::default();
        Self { options, spool: None, y: Vec::new(), starts: vec![0], values, places }
    }

    /// Appends the rows of a file.
    pub fn read(&mut self, input: Input, share: &Share) -> Result<()> {
        let (origin, options) = (input.origin.clone(), self.options);
        let append = |rows: &Rows, runs| {
            self.append(rows, runs, share.of_all(origin.done()))?;
            if self.places.seen.is_full() {
                let message = format!("it has more than the limit of {} ids", IdSet::CAPACITY);
                return Err(Error::invalid(&origin.path, message));
            }
            Ok(())
        };
        let demands = Demands { labels: options.labels.is_none(), smallest_id: 0 };
        super::stream(input, demands, options.threads, share, |rows| Ok(places::runs(rows)), append)
    }

    fn bytes(&self) -> usize {
        16 * self.y.len() + self.values.bytes() + self.places.bytes()
    }

    fn append(&mut self, rows: &Rows, runs: Option<Vec<Run>>, done: f64) -> Result<()> {
        let limit = budget::reading_limit(self.options.memory);
        let (runs, done) = match self.spool {
            None => (runs, storage::done_within(done, self.bytes(), limit)),
            Some(_) => (None, 0.0),
        };
        storage::reserve(&mut self.y, rows.labels.len(), done);
        self.y.extend_from_slice(&rows.labels);
        storage::reserve(&mut self.starts, rows.ends.len(), done);
        self.starts.extend(rows.ends.iter().map(|end| self.values.len() + end));
        self.places.extend(&rows.ids, runs, done);
        self.values.extend(&rows.values, done);
        if self.spool.is_none() && self.bytes() > limit {
            self.spool = Some(Spool::new()?);
            self.places.expand(1.0);
        }
        self.spill(false)
    }

    /// If there is a spool, moves to it the rows that fill whole segments, or else `all`.
    fn spill(&mut self, all: bool) -> Result<()> {
        let size = self.values.len() + self.y.len();
        let Some(spool) = self.spool.as_mut().filter(|spool| all || size >= spool.next_size())
        else {
            return Ok(());
        };
        let codes = &self.places.codes[..];
        let x = Matrix::sparse(Matrix::MAX_SIDE, &self.starts[..], codes, self.values.view())?;
        let rows = spool.push_segments(&x, RowValues::of(&self.y), all)?;
        let stored = self.starts[rows];
        storage::remove_first(&mut self.y, rows);
        storage::remove_first(&mut self.starts, rows);
        self.starts.iter_mut().for_each(|start| *start -= stored);
        storage::remove_first(&mut self.places.codes, stored);
        self.values.remove_first(stored);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Dataset> {
        self.spill(true)?;
        let Self { options, spool, y, starts, values, places } = self;
        if let Some(mut spool) = spool {
            let (ids, numbering) = places.seen.number();
            spool.set_numbering(numbering);
            return Ok(Dataset::on_disk(spool, Features::Ids(Ids::new(ids))));
        }
        let (is_large, build) =
            (values.len() > storage::THREADED_FROM, || places.into_matrix(starts, values));
        let (x, ids) = parallel::with_threads_if(is_large, options.threads, build)??;
        Ok(Dataset { y, ..Dataset::new(x, Features::Ids(Ids::new(ids))) })
    }
}
