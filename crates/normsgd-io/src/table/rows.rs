//! A table's rows, whether in memory or on disk, and from one file or several.

use super::pages::Pages;
use super::words::Words;
use super::{Header, Table};
use crate::{Result, storage};
use std::borrow::Cow;
use std::sync::Arc;

/// A place has its line in these low bits, and its file above them.
const LINE_BITS: u32 = 40;

/// The most cells on a page.
const PAGE_CELLS: usize = 1 << 17;

/// A column's number cells, from the first on.
pub(super) type Numbers<'a> = Box<dyn Iterator<Item = f64> + 'a>;

impl Table {
    /// Appends the rows of `block`, from the `file`th file, whose column `order[j]` is column j here.
    /// The share `done` of the input is read, and rows past `limit` bytes go to disk.
    pub(crate) fn append(
        &mut self,
        block: &Self,
        (order, file): (&[usize], usize),
        done: f64,
        limit: usize,
    ) -> Result<()> {
        let own = inverse(order);
        let translate = self.words.merge(&block.words, |column| Some(own[column]));
        let done = if self.pages.is_some() {
            0.0
        } else {
            storage::done_within(done, self.bytes(), limit)
        };
        let file = (file as u64) << LINE_BITS;
        storage::reserve(&mut self.places, block.rows(), done);
        self.places.extend(block.places.iter().map(|place| file | place));
        storage::reserve(&mut self.cells, block.cells.len(), done);
        if !order.is_sorted() {
            for row in block.cells.chunks(order.len()) {
                self.cells.extend(order.iter().map(|&column| translate(row[column])));
            }
        } else if block.words.len() == 0 {
            self.cells.extend_from_slice(&block.cells);
        } else {
            self.cells.extend(block.cells.iter().map(|&cell| translate(cell)));
        }
        self.words.check_size(&self.header)?;
        self.spill(limit)
    }

    /// Whether a pass over the cells repays starting threads.
    pub(crate) fn is_large(&self) -> bool {
        self.rows() * self.width() > storage::THREADED_FROM
    }

    fn bytes(&self) -> usize {
        8 * (self.cells.len() + self.places.len())
    }

    /// Moves whole pages to disk once the limit is passed. The last row always stays.
    fn spill(&mut self, limit: usize) -> Result<()> {
        if self.pages.is_none() && self.bytes() > limit {
            self.pages = Some(Pages::new()?);
        }
        let width = self.width();
        let Some(pages) = &mut self.pages else { return Ok(()) };
        let page = PAGE_CELLS.min(limit / 64).div_ceil(width).max(1);
        let rows = self.places.len().saturating_sub(1) / page * page;
        for (cells, places) in self.cells.chunks(page * width).zip(self.places[..rows].chunks(page))
        {
            pages.push(cells, places);
        }
        if rows > 0 {
            storage::remove_first(&mut self.cells, rows * width);
            storage::remove_first(&mut self.places, rows);
        }
        pages.check()
    }

    /// The cells, in blocks of whole rows.
    pub(super) fn blocks(&self) -> impl Iterator<Item = Cow<'_, [f64]>> {
        let pages = self.pages.iter().flat_map(Pages::cells);
        pages.map(Cow::Owned).chain([Cow::Borrowed(&self.cells[..])])
    }

    /// Lets `change` work on each block of rows. It says whether it changed a cell.
    pub(crate) fn edit(&mut self, mut change: impl FnMut(&mut [f64], &mut Words) -> bool) {
        self.pages =
            self.pages.take().map(|pages| pages.map(|cells| change(cells, &mut self.words)));
        change(&mut self.cells, &mut self.words);
    }

    pub(crate) fn column(&self, column: usize) -> impl Iterator<Item = f64> + use<'_> {
        let width = self.width();
        self.blocks()
            .flat_map(move |cells| (column..cells.len()).step_by(width).map(move |k| cells[k]))
    }

    /// A function from a column to its number cells. Most callers stop early, so the first page is
    /// read only once.
    pub(super) fn numbers<'a>(&'a self) -> impl Fn(usize) -> Numbers<'a> + Sync {
        let (first, width) = (Arc::new(self.blocks().next().unwrap_or_default()), self.width());
        let counts = self.number_cells();
        move |column| {
            let first = first.clone();
            let early = (column..first.len()).step_by(width).map(move |k| first[k]);
            let later = self
                .blocks()
                .skip(1)
                .flat_map(move |cells| (column..cells.len()).step_by(width).map(move |k| cells[k]));
            Box::new(early.chain(later).filter(|cell| !cell.is_nan()).take(counts[column]))
        }
    }

    /// The cells of some rising rows.
    pub(super) fn rows_at(&self, rows: impl IntoIterator<Item = usize>) -> Vec<f64> {
        let (mut rows, mut cells) = (rows.into_iter().peekable(), Vec::new());
        self.pages.iter().for_each(|pages| pages.gather(&mut rows, &mut cells));
        let (first, width) = (self.rows() - self.places.len(), self.width());
        rows.for_each(|row| cells.extend_from_slice(&self.cells[(row - first) * width..][..width]));
        cells
    }

    /// The file of a row, and its line or its row number there.
    pub(super) fn place(&self, row: usize) -> (&Header, u64) {
        let place = match &self.pages {
            Some(pages) if row < pages.rows() => pages.place(row),
            _ => self.places[row + self.places.len() - self.rows()],
        };
        let later = ((place >> LINE_BITS) as usize).checked_sub(1);
        (later.map_or(&self.header, |file| &self.later_files[file]), place % (1 << LINE_BITS))
    }

    /// A copy of one column, as a table of its own.
    pub(crate) fn extract(&self, column: usize) -> Self {
        let Header { path, names, named, counts_lines, .. } = &*self.header;
        let header = Header {
            path: path.clone(),
            names: vec![names[column].clone()],
            named: *named,
            counts_lines: *counts_lines,
            types: vec![self.header.declared(column)],
        };
        let mut words = Words::default();
        let translate = words.merge(&self.words, |other| (other == column).then_some(0));
        let copy = |cells: &[f64]| -> Vec<f64> {
            let mut copy = Vec::new();
            storage::reserve(&mut copy, cells.len() / self.width(), 1.0);
            copy.extend(cells.chunks_exact(self.width()).map(|row| translate(row[column])));
            copy
        };
        let narrow = |cells: &mut Vec<f64>| {
            *cells = copy(cells);
            true
        };
        let pages = self.pages.as_ref().map(|pages| pages.map(narrow));
        Self {
            header: Arc::new(header),
            later_files: self.later_files.clone(),
            pages,
            cells: copy(&self.cells),
            places: self.places.clone(),
            decimal: self.decimal,
            words,
        }
    }

    /// Keeps the rows whose flag is true.
    pub(crate) fn retain_rows(&mut self, keep: &[bool]) {
        let (width, mut keep) = (self.width(), keep.iter());
        self.words.counts.fill(0);
        let mut retain = |cells: &mut Vec<f64>, places: &mut Vec<u64>| {
            let mut kept = 0;
            for (row, _) in (0..places.len()).zip(&mut keep).filter(|(_, keep)| **keep) {
                cells.copy_within(row * width..(row + 1) * width, kept * width);
                places[kept] = places[row];
                kept += 1;
            }
            cells.truncate(kept * width);
            places.truncate(kept);
            cells.iter().for_each(|&cell| _ = self.words.again(cell));
        };
        self.pages.iter_mut().for_each(|pages| pages.retain(&mut retain));
        retain(&mut self.cells, &mut self.places);
    }
}

/// For each column of a block, the table's.
pub(super) fn inverse(order: &[usize]) -> Vec<usize> {
    let mut own = vec![0; order.len()];
    order.iter().enumerate().for_each(|(j, &column)| own[column] = j);
    own
}
