//! The earlier rows of a table that has outgrown its memory, on disk.
//!
//! A table's columns are judged by the same code wherever its rows are. That code cannot fail for
//! a table in memory, so a failure of the disk is kept for [`Pages::check`].

use crate::cache::{Array, Disk, Item};
use crate::{Error, Result};
use std::iter::Peekable;
use std::sync::{Arc, Mutex, PoisonError};

#[derive(Clone, Debug)]
pub(crate) struct Pages {
    /// The columns taken from a table share its store.
    store: Arc<Mutex<Store>>,
    pages: Vec<Page>,
    rows: usize,
}

#[derive(Debug)]
struct Store {
    disk: Disk,
    failure: Option<Error>,
}

#[derive(Clone, Copy, Debug)]
struct Page {
    rows: usize,
    len: usize,
    cells: Array,
    places: Array,
}

impl Pages {
    pub fn new() -> Result<Self> {
        let store = Arc::new(Mutex::new(Store { disk: Disk::new()?, failure: None }));
        Ok(Self { store, pages: Vec::new(), rows: 0 })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Fails if the disk has, in which case nothing that was read from the pages can be trusted.
    pub fn check(&self) -> Result<()> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner).failure.take().map_or(Ok(()), Err)
    }

    pub fn push(&mut self, cells: &[f64], places: &[u64]) {
        let (rows, len) = (places.len(), cells.len());
        self.pages.push(Page { rows, len, cells: self.put(cells), places: self.put(places) });
        self.rows += rows;
    }

    /// The cells of each page.
    pub fn cells(&self) -> impl Iterator<Item = Vec<f64>> {
        self.pages.iter().map(|page| self.get(page.cells, page.len))
    }

    /// Appends to `cells` those of the rising `rows` that are on these pages.
    pub fn gather(&self, rows: &mut Peekable<impl Iterator<Item = usize>>, cells: &mut Vec<f64>) {
        let mut first = 0;
        for page in &self.pages {
            let (width, mut read) = (page.len / page.rows, None);
            while let Some(row) = rows.next_if(|&row| row < first + page.rows) {
                let read: &Vec<f64> = read.get_or_insert_with(|| self.get(page.cells, page.len));
                cells.extend_from_slice(&read[(row - first) * width..][..width]);
            }
            first += page.rows;
        }
    }

    /// The place of a row, which must be on these pages.
    pub fn place(&self, mut row: usize) -> u64 {
        for page in &self.pages {
            if row < page.rows {
                return self.get(page.places, page.rows)[row];
            }
            row -= page.rows;
        }
        unreachable!("the row is on no page")
    }

    /// The same rows with the cells that `change` leaves. It says whether it changed any.
    pub fn map(&self, mut change: impl FnMut(&mut Vec<f64>) -> bool) -> Self {
        let page = |(&page, mut cells): (&Page, Vec<f64>)| match change(&mut cells) {
            true => Page { len: cells.len(), cells: self.put(&cells), ..page },
            false => page,
        };
        Self { pages: self.pages.iter().zip(self.cells()).map(page).collect(), ..self.clone() }
    }

    /// Keeps the rows that `retain` leaves of each page's cells and places.
    pub fn retain(&mut self, mut retain: impl FnMut(&mut Vec<f64>, &mut Vec<u64>)) {
        self.rows = 0;
        for page in std::mem::take(&mut self.pages) {
            let mut cells = self.get(page.cells, page.len);
            let mut places = self.get(page.places, page.rows);
            retain(&mut cells, &mut places);
            if !places.is_empty() {
                self.push(&cells, &places);
            }
        }
    }

    fn put<T: Item>(&self, items: &[T]) -> Array {
        self.attempt(|disk| disk.put(items, 0)).unwrap_or_default()
    }

    fn get<T: Item>(&self, array: Array, len: usize) -> Vec<T> {
        self.attempt(|disk| disk.to_vec(array, len)).unwrap_or_else(|| bytemuck::zeroed_vec(len))
    }

    fn attempt<R>(&self, action: impl FnOnce(&mut Disk) -> Result<R>) -> Option<R> {
        let mut store = self.store.lock().unwrap_or_else(PoisonError::into_inner);
        action(&mut store.disk).map_err(|error| _ = store.failure.get_or_insert(error)).ok()
    }
}
