//! The ids of all the values read so far, and the matrix that they make.

use super::parse::Rows;
use crate::ids::IdSet;
use crate::storage::{self, Floats};
use normsgd::linear::Matrix;
use normsgd::{parallel, simd};

/// Consecutive ids within one row: the first, and how many there are.
pub(super) type Run = (u64, usize);

/// The runs of these rows, unless they are too short to be worth keeping.
pub(super) fn runs(rows: &Rows) -> Option<Vec<Run>> {
    let (mut runs, mut start) = (Vec::new(), 0);
    for &end in &rows.ends {
        match &rows.ids[std::mem::replace(&mut start, end)..end] {
            ids @ [first, .., last] if last - first == ids.len() as u64 - 1 => {
                runs.push((*first, ids.len()))
            }
            ids => runs.extend(ids.chunk_by(|a, b| b - a == 1).map(|run| (run[0], run.len()))),
        }
        if 8 * runs.len() > rows.ids.len() {
            return None;
        }
    }
    Some(runs)
}

/// Dense data is held as runs, which saves a third of its memory. Other data has a code per value.
#[derive(Default)]
pub(super) struct Places {
    pub seen: IdSet,
    runs: Vec<Run>,
    pub codes: Vec<u32>,
}

impl Places {
    /// Appends `ids`, which may also be given as `runs`, from an input whose share `done` is read.
    pub fn extend(&mut self, ids: &[u64], runs: Option<Vec<Run>>, done: f64) {
        if let Some(runs) = runs.filter(|_| self.codes.is_empty()) {
            for (first, len) in runs {
                if self.runs.last() != Some(&(first, len)) {
                    (0..len as u64).for_each(|offset| _ = self.seen.insert(first + offset));
                }
                self.runs.push((first, len));
            }
        } else {
            self.expand(done);
            storage::reserve(&mut self.codes, ids.len(), done);
            self.codes.extend(ids.iter().map(|&id| self.seen.insert(id)));
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.runs[..]) + size_of_val(&self.codes[..])
    }

    /// Turns any runs into codes.
    pub fn expand(&mut self, done: f64) {
        storage::reserve(&mut self.codes, self.runs.iter().map(|run| run.1).sum(), done);
        for (first, len) in std::mem::take(&mut self.runs) {
            self.codes.extend((0..len as u64).map(|offset| self.seen.insert(first + offset)));
        }
    }

    /// The matrix with these values and row starts, and the id of each of its columns.
    pub fn into_matrix(
        mut self,
        starts: Vec<usize>,
        mut values: Floats,
    ) -> normsgd::Result<(Matrix<'static>, Vec<u64>)> {
        let rows = starts.len() - 1;
        let dense = normsgd::linear::Matrix::suits_dense(rows, self.seen.len(), values.len());
        if !dense {
            self.expand(1.0);
        }
        let (ids, numbering) = self.seen.number();
        if dense {
            let runs = self
                .runs
                .iter()
                .map(|&(first, len)| (numbering.column_of_id(first).expect("it was seen"), len));
            let singles = self.codes.iter().map(|&code| (numbering.column_of_code(code), 1));
            values.spread(&starts, ids.len(), runs.chain(singles));
            return Ok((Matrix::dense(rows, ids.len(), values)?, ids));
        }
        parallel::map(self.codes.chunks_mut(1 << 18), |codes| {
            simd::vectorized(
                #[inline(always)]
                || {
                    for code in codes {
                        *code = numbering.column_of_code(*code);
                    }
                },
            )
        });
        Ok((Matrix::sparse(ids.len(), starts, self.codes, values)?, ids))
    }
}
