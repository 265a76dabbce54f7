//! Segments read back as one matrix.

use super::Item;
use super::Spool;
use super::spool::{RowValues, Segment};
use crate::Result;
use normsgd::linear::{Matrix, Values};
use normsgd::parallel::{self, pieces};
use normsgd::{buffer, simd};

/// The shape that some segments have in memory.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub rows: usize,
    pub columns: usize,
    pub stored: usize,
    pub dense: bool,
    pub single: bool,
    /// The numbers that a row has besides its features.
    pub per_row: usize,
}

impl Form {
    /// The form that reading these segments of `spool` straight into memory would have given.
    pub fn of(spool: &Spool, segments: &[Segment]) -> Self {
        let sum = |of: fn(&Segment) -> usize| segments.iter().map(of).sum();
        let (rows, stored, columns) = (sum(|s| s.rows), sum(|s| s.stored), spool.columns);
        let dense = normsgd::linear::Matrix::suits_dense(rows, columns, stored);
        Self {
            rows,
            columns,
            stored: if dense { rows * columns } else { stored },
            dense,
            single: segments.iter().all(|segment| segment.values.is_single()),
            per_row: spool.width
                + segments
                    .first()
                    .map_or(0, |first| first.weights.iter().chain(&first.offsets).count()),
        }
    }

    /// The bytes of the matrix and the rows' other numbers.
    pub fn bytes(&self) -> usize {
        let (sparse, double) = (usize::from(!self.dense), usize::from(!self.single));
        4 * self.stored * (1 + sparse + double) + 8 * self.rows * (sparse + self.per_row)
    }
}

/// A part's rows. They may borrow their arrays.
pub(super) struct Rows<'a> {
    pub x: Matrix<'a>,
    pub values: RowValues<'a>,
}

/// The memory that one part after another is read into.
#[derive(Default)]
pub(super) struct Arena(Vec<u64>);

impl Arena {
    fn room(&mut self, bytes: usize) -> Room<'_> {
        // Each of the six arrays starts on a whole word.
        let words = bytes / 8 + 7;
        if self.0.len() < words {
            self.0 = Vec::new();
            self.0 = buffer::zeros(words + words / 32);
        }
        Room(&mut self.0)
    }
}

struct Room<'a>(&'a mut [u64]);

impl<'a> Room<'a> {
    fn take<T: bytemuck::Pod>(&mut self, len: usize) -> &'a mut [T] {
        let words = self.0.split_off_mut(..(len * size_of::<T>()).div_ceil(8));
        &mut bytemuck::cast_slice_mut(words.expect("the arena was sized for the form"))[..len]
    }
}

impl Spool {
    /// Reads `segments`. If `form` has no columns, the matrix is not read.
    pub(super) fn load<'a>(
        &self,
        segments: &[Segment],
        form: Form,
        arena: &'a mut Arena,
    ) -> Result<Rows<'a>> {
        let mut room = arena.room(form.bytes());
        let mut read = |width: usize, array: fn(&Segment) -> Option<super::Array>| {
            let out = array(&segments[0]).map(|_| room.take(form.rows * width));
            out.map(|out| self.per_row(segments, width, out, array)).transpose()
        };
        let values = RowValues {
            y: read(self.width, |segment| Some(segment.y))?.unwrap_or_default(),
            width: self.width,
            weights: read(1, |segment| segment.weights)?,
            offsets: read(1, |segment| segment.offsets)?,
        };
        let x = match form {
            Form { columns: 0, .. } => Matrix::dense(form.rows, 0, Vec::<f32>::new())?,
            Form { single: true, .. } => self.matrix::<f32>(segments, form, room)?,
            _ => self.matrix::<f64>(segments, form, room)?,
        };
        Ok(Rows { x, values })
    }

    /// Has the system fetch the matrix of `segments`.
    pub(super) fn expect(&self, segments: &[Segment]) {
        let arrays = |s: &Segment| s.pattern.into_iter().flatten().chain([s.values]);
        self.disk.expect(segments.iter().flat_map(arrays));
    }

    fn per_row<'a>(
        &self,
        segments: &[Segment],
        width: usize,
        out: &'a mut [f64],
        array: fn(&Segment) -> Option<super::Array>,
    ) -> Result<&'a [f64]> {
        let outs = pieces(out, segments.iter().map(|segment| segment.rows * width));
        each(segments.iter().filter_map(array).zip(outs), |(at, out)| self.disk.get(at, out))?;
        Ok(out)
    }

    fn matrix<'a, V: Item>(
        &self,
        segments: &[Segment],
        form: Form,
        mut room: Room<'a>,
    ) -> Result<Matrix<'a>>
    where
        Values<'a>: From<&'a [V]>,
    {
        let values: &mut [V] = room.take(form.stored);
        if form.dense {
            let outs = pieces(values, segments.iter().map(|segment| segment.rows * form.columns));
            each(segments.iter().zip(outs), |(segment, out)| self.dense(segment, out))?;
            return Ok(Matrix::dense(form.rows, form.columns, &*values)?);
        }
        let (starts, indices) = (room.take::<usize>(form.rows + 1), room.take::<u32>(form.stored));
        starts[0] = 0;
        let stored = || segments.iter().map(|segment| segment.stored);
        let firsts = stored().scan(0, |end, len| Some(std::mem::replace(end, *end + len)));
        let ends = pieces(&mut starts[1..], segments.iter().map(|segment| segment.rows));
        let outs = ends.zip(pieces(indices, stored())).zip(pieces(values, stored()));
        each(segments.iter().zip(firsts).zip(outs), |((segment, mut end), outs)| {
            let ((ends, indices), values) = outs;
            for (out, length) in ends.iter_mut().zip(self.pattern(segment, indices)?) {
                end += length as usize;
                *out = end;
            }
            self.disk.get(segment.values, values)
        })?;
        Ok(Matrix::sparse(form.columns, &*starts, &*indices, &*values)?)
    }

    /// Reads the column of each value, and returns the length of each row.
    fn pattern(&self, segment: &Segment, columns: &mut [u32]) -> Result<Vec<u32>> {
        let [lengths, indices] = segment.pattern.expect("dense segments give a dense form");
        self.disk.get(indices, columns)?;
        if let Some(numbering) = &self.numbering {
            simd::vectorized(
                #[inline(always)]
                || columns.iter_mut().for_each(|code| *code = numbering.column_of_code(*code)),
            );
        }
        self.disk.to_vec(lengths, segment.rows)
    }

    fn dense<V: Item>(&self, segment: &Segment, out: &mut [V]) -> Result<()> {
        // Ids rise along a row, so full rows of them are in order too.
        if segment.pattern.is_none() || (self.numbering.is_some() && segment.stored == out.len()) {
            return self.disk.get(segment.values, out);
        }
        let mut columns = vec![0; segment.stored];
        let lengths = self.pattern(segment, &mut columns)?;
        let values: Vec<V> = self.disk.to_vec(segment.values, segment.stored)?;
        let mut entries = columns.into_iter().zip(values);
        for (row, length) in out.chunks_mut(self.columns).zip(lengths) {
            row.fill(V::zeroed());
            entries.by_ref().take(length as usize).for_each(|(j, value)| row[j as usize] = value);
        }
        Ok(())
    }
}

fn each<I: Send>(
    items: impl Iterator<Item = I>,
    work: impl Fn(I) -> Result<()> + Sync,
) -> Result<()> {
    parallel::map(items, work).into_iter().collect()
}
