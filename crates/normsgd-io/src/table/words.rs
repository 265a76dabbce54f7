//! The distinct words of a table, each stored once per column.

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use std::hash::BuildHasher;

/// Words by their code, and codes by column and word.
#[derive(Debug, Default)]
pub(super) struct Words {
    text: String,
    /// For each code: the column, and where the word starts and ends in `text`.
    entries: Vec<(usize, usize, usize)>,
    /// For each code, the number of cells that hold it.
    pub counts: Vec<usize>,
    codes: HashTable<u32>,
    hasher: RandomState,
}

impl Words {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn get(&self, code: usize) -> &str {
        let (_, start, end) = self.entries[code];
        &self.text[start..end]
    }

    /// The column and the text of each code in turn.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &str)> {
        self.entries.iter().map(|&(column, start, end)| (column, &self.text[start..end]))
    }

    /// The cell for `count` more occurrences of `word` in `column`, unless it is not UTF-8.
    pub fn add_bytes(&mut self, column: usize, word: &[u8], count: usize) -> Option<f64> {
        let entry = |code: u32| {
            let (column, start, end) = self.entries[code as usize];
            (column, &self.text.as_bytes()[start..end])
        };
        let hash = self.hasher.hash_one((column, word));
        if let Some(&code) = self.codes.find(hash, |&code| entry(code) == (column, word)) {
            self.counts[code as usize] += count;
            return Some(cell(code));
        }
        let (word, code) = (str::from_utf8(word).ok()?, self.entries.len() as u32);
        self.codes.insert_unique(hash, code, |&code| self.hasher.hash_one(entry(code)));
        self.entries.push((column, self.text.len(), self.text.len() + word.len()));
        self.counts.push(count);
        self.text.push_str(word);
        Some(cell(code))
    }

    pub fn add(&mut self, column: usize, word: &str, count: usize) -> f64 {
        self.add_bytes(column, word.as_bytes(), count).expect("a str is UTF-8")
    }

    /// Counts one more cell like this one, and returns it.
    #[inline(always)]
    pub fn again(&mut self, cell: f64) -> f64 {
        code(cell).inspect(|&code| self.counts[code] += 1);
        cell
    }

    /// Takes over the words of `other` to which `place` gives a column, and returns a function from
    /// its cells to ours.
    pub fn merge<Place: Fn(usize) -> Option<usize>>(
        &mut self,
        other: &Self,
        place: Place,
    ) -> impl Fn(f64) -> f64 + use<Place> {
        let own = |((column, word), &count)| {
            place(column)
                .filter(|_| count > 0)
                .map_or(f64::NAN, |column| self.add(column, word, count))
        };
        let cells: Vec<f64> = other.iter().zip(&other.counts).map(own).collect();
        move |cell| code(cell).map_or(cell, |code| cells[code])
    }
}

/// A word's cell is a NaN that carries its code. So a table of numbers is already its matrix, and
/// a column's kind can wait until all of it has been read.
fn cell(code: u32) -> f64 {
    f64::from_bits(f64::NAN.to_bits() | u64::from(code))
}

/// The code of the word in a cell, or none for a number.
#[inline(always)]
pub(super) fn code(cell: f64) -> Option<usize> {
    cell.is_nan().then_some(cell.to_bits() as u32 as usize)
}
