//! Rows on their way to disk, in segments.

use super::{Array, Disk};
use crate::Result;
use crate::ids::Numbering;
use normsgd::linear::{Data, Matrix, Values};
use std::ops::Range;

/// A segment holds about this share of the rows before it, so that even a file sorted by label
/// gives each part many segments of every class.
const SEGMENT_SHARE: usize = 1024;

/// The fewest and the most values in a segment. A row counts as one more.
const SEGMENT_VALUES: (usize, usize) = (1 << 8, 1 << 17);

/// Consecutive rows on disk.
#[derive(Clone, Copy, Debug)]
pub(super) struct Segment {
    /// The number of its first row in the whole data set.
    pub first: u64,
    pub rows: usize,
    pub stored: usize,
    /// The length of each row and the column of each value, unless the rows are dense.
    pub pattern: Option<[Array; 2]>,
    pub values: Array,
    pub y: Array,
    pub weights: Option<Array>,
    pub offsets: Option<Array>,
}

/// What some rows have besides their features.
#[derive(Clone, Copy)]
pub(crate) struct RowValues<'a> {
    /// `width` targets for each row in turn.
    pub y: &'a [f64],
    pub width: usize,
    pub weights: Option<&'a [f64]>,
    pub offsets: Option<&'a [f64]>,
}

impl<'a> RowValues<'a> {
    /// With no targets, they are left for [`Spool::set_targets`].
    pub fn of(y: &'a [f64]) -> Self {
        Self { y, width: 1, weights: None, offsets: None }
    }

    pub fn with(self, x: Matrix<'a>) -> normsgd::Result<Data<'a>> {
        let data = Data::with_several_targets(x, self.y, self.width)?;
        let data = self.weights.into_iter().try_fold(data, Data::weighted)?;
        self.offsets.into_iter().try_fold(data, Data::with_offsets)
    }
}

/// A data set on disk. Its segments depend on the rows alone, and not on how they were pushed.
#[derive(Debug)]
pub(crate) struct Spool {
    pub(super) disk: Disk,
    pub(super) segments: Vec<Segment>,
    pub(super) columns: usize,
    /// The number of targets in a row.
    pub(super) width: usize,
    /// The columns, if the segments hold the codes of ids in their place.
    pub(super) numbering: Option<Numbering>,
    /// The values and rows so far.
    size: usize,
}

/// The bytes of a matrix's arrays.
pub(crate) fn bytes_of(x: &Matrix) -> usize {
    let pattern = x.pattern().map_or(0, |(starts, at)| size_of_val(starts) + size_of_val(at));
    pattern + x.stored() * if matches!(x.values(), Values::F32(_)) { 4 } else { 8 }
}

impl Spool {
    pub fn new() -> Result<Self> {
        Ok(Self {
            disk: Disk::new()?,
            segments: Vec::new(),
            columns: 0,
            width: 1,
            numbering: None,
            size: 0,
        })
    }

    /// A spool that is written in bulk and never dealt out, so that its segments may all be large.
    pub(super) fn coarse() -> Result<Self> {
        Ok(Self { size: SEGMENT_SHARE * SEGMENT_VALUES.1, ..Self::new()? })
    }

    pub fn rows(&self) -> usize {
        self.segments.iter().map(|segment| segment.rows).sum()
    }

    /// The values and rows that fill the next segment.
    pub fn next_size(&self) -> usize {
        (self.size / SEGMENT_SHARE).clamp(SEGMENT_VALUES.0, SEGMENT_VALUES.1)
    }

    /// Writes all the rows.
    pub fn push(&mut self, x: &Matrix, values: RowValues) -> Result<()> {
        self.push_segments(x, values, true).map(drop)
    }

    /// Writes the rows that fill whole segments, or else `all`, and returns their number.
    pub fn push_segments(&mut self, x: &Matrix, values: RowValues, all: bool) -> Result<usize> {
        let RowValues { y, width, weights, offsets } = values;
        (self.columns, self.width) = (x.columns(), width);
        let start = |row: usize| x.pattern().map_or(row * x.columns(), |(starts, _)| starts[row]);
        let mut first = 0;
        while first < x.rows() {
            let full = start(first) + first + self.next_size();
            let end = (first + 1..=x.rows()).find(|&end| start(end) + end >= full);
            let Some(end) = end.or(all.then_some(x.rows())) else { break };
            let segment = Segment {
                weights: weights.map(|all| self.disk.put(&all[first..end], 1)).transpose()?,
                offsets: offsets.map(|all| self.disk.put(&all[first..end], 1)).transpose()?,
                y: self.disk.put(y.get(first * width..end * width).unwrap_or_default(), 1)?,
                ..self.write(x, first..end, start(first)..start(end))?
            };
            self.size += segment.stored + segment.rows;
            self.segments.push(segment);
            first = end;
        }
        Ok(first)
    }

    fn write(&mut self, x: &Matrix, rows: Range<usize>, stored: Range<usize>) -> Result<Segment> {
        let mut pattern = None;
        if let Some((starts, indices)) = x.pattern() {
            let lengths: Vec<u32> =
                rows.clone().map(|row| (starts[row + 1] - starts[row]) as u32).collect();
            // Dense rows in LIBSVM text all repeat the ids of the first.
            pattern = Some([
                self.disk.put(&lengths, 1)?,
                self.disk.put(&indices[stored.clone()], lengths[0] as usize)?,
            ]);
        }
        let values = match x.values() {
            Values::F32(values) => self.disk.put(&values[stored.clone()], 1)?,
            Values::F64(values) => self.disk.put(&values[stored.clone()], 1)?,
        };
        let (rows, stored, y) = (rows.len(), stored.len(), Array::default());
        let first = self.segments.last().map_or(0, |last| last.first + last.rows as u64);
        Ok(Segment { first, rows, stored, pattern, values, y, weights: None, offsets: None })
    }

    /// Says that the indices pushed were the codes of ids.
    pub fn set_numbering(&mut self, numbering: Numbering) {
        (self.columns, self.numbering) = (numbering.columns(), Some(numbering));
    }

    /// Gives each row in turn its `width` targets.
    pub fn set_targets(&mut self, y: impl Iterator<Item = f64>, width: usize) -> Result<()> {
        self.width = width;
        self.set(y, width, |segment, y| segment.y = y)
    }

    /// Gives each row its weight.
    pub fn set_weights(&mut self, weights: impl Iterator<Item = f64>) -> Result<()> {
        self.set(weights, 1, |segment, weights| segment.weights = Some(weights))
    }

    /// Gives each row its offset.
    pub fn set_offsets(&mut self, offsets: impl Iterator<Item = f64>) -> Result<()> {
        self.set(offsets, 1, |segment, offsets| segment.offsets = Some(offsets))
    }

    fn set(
        &mut self,
        mut values: impl Iterator<Item = f64>,
        width: usize,
        place: fn(&mut Segment, Array),
    ) -> Result<()> {
        for segment in &mut self.segments {
            let values: Vec<f64> = values.by_ref().take(segment.rows * width).collect();
            place(segment, self.disk.put(&values, 1)?);
        }
        Ok(())
    }

    /// The targets, a segment at a time.
    pub fn targets(&self) -> impl Iterator<Item = Result<Vec<f64>>> {
        self.segments.iter().map(|segment| self.disk.to_vec(segment.y, segment.rows * self.width))
    }
}
