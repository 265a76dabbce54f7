//! The distinct words of a table, each stored once per column.

use super::Header;
use crate::text::quoted;
use crate::{Result, limits};
use foldhash::fast::RandomState;
use normsgd::{buffer, simd};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::hash::BuildHasher;

/// Stands for words that occur once each, and were not kept. No text holds this character.
pub(super) const LONE: &str = "\u{fffe}";

/// A word of a column.
#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub code: usize,
    pub text: &'a str,
    pub count: usize,
}

/// Words by their code, and codes by column and word.
#[derive(Debug, Default)]
pub(crate) struct Words {
    text: String,
    /// For each code: the column, the word's length, and where it starts in `text`.
    entries: Vec<(u32, u32, usize)>,
    /// For each code, the number of cells that hold it.
    pub counts: Vec<usize>,
    /// A hash table with linear probing: 0, or a hash and one more than a code. With a column of ids
    /// it outgrows the cache, and a library's table has no way to fetch a slot ahead of time.
    slots: Vec<[u32; 2]>,
    hasher: RandomState,
}

impl Words {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn get(&self, code: usize) -> &str {
        let (_, len, start) = self.entries[code];
        &self.text[start..start + len as usize]
    }

    /// The column and the text of each code in turn.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &str)> {
        (0..self.len()).map(|code| (self.entries[code].0 as usize, self.get(code)))
    }

    /// The memory that the words take, with that for judging them.
    pub fn bytes(&self) -> usize {
        self.text.len() + 100 * self.len()
    }

    /// Refuses too many words for the table with this header.
    pub fn check_size(&self, header: &Header) -> Result<()> {
        if self.len() <= limits::WORDS {
            return Ok(());
        }
        let mut counts = vec![0usize; header.names.len()];
        self.iter().for_each(|(column, _)| counts[column] += 1);
        let worst = (0..counts.len()).max_by_key(|&column| counts[column]).unwrap_or(0);
        Err(header.invalid(format!(
            "it has more than the limit of {} distinct text values, most of them in column {}; \
             leave that out with ⟨drop⟩",
            limits::WORDS,
            quoted(&header.names[worst])
        )))
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.entries.clear();
        self.counts.clear();
        self.slots.fill([0; 2]);
    }

    /// The cell for `count` more occurrences of `word` in `column`.
    pub fn add(&mut self, column: usize, word: &str, count: usize) -> f64 {
        self.add_hashed(self.hash(column, word), column, word, count)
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
        const AHEAD: usize = 8;
        let taken = other.iter().enumerate().filter_map(|(code, (column, word))| {
            let column = place(column).filter(|_| other.counts[code] > 0)?;
            Some((self.hash(column, word), column, code))
        });
        let (taken, mut cells) = (Vec::from_iter(taken), vec![f64::NAN; other.len()]);
        for (k, &(hash, column, code)) in taken.iter().enumerate() {
            // Each step of a search is fetched some words before the next step needs it.
            let ahead = |steps: usize| taken.get(k + steps * AHEAD).map_or(hash, |next| next.0);
            simd::prefetch(&self.slots, self.home(ahead(3)));
            if let Some(known) = self.likely(ahead(2)) {
                simd::prefetch(&self.entries, known);
                simd::prefetch(&self.counts, known);
            }
            if let Some(known) = self.likely(ahead(1)) {
                simd::prefetch(self.text.as_bytes(), self.entries[known].2);
            }
            cells[code] = self.add_hashed(hash, column, other.get(code), other.counts[code]);
        }
        move |cell| code(cell).map_or(cell, |code| cells[code])
    }

    fn hash(&self, column: usize, word: &str) -> u32 {
        (self.hasher.hash_one((column, word)) >> 32) as u32
    }

    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }

    /// The first slot from `at` on that is free or has this hash.
    fn probe(&self, mut at: usize, hash: u32) -> usize {
        loop {
            at &= self.slots.len() - 1;
            match self.slots[at] {
                [found, code] if found == hash || code == 0 => return at,
                _ => at += 1,
            }
        }
    }

    /// The code of the first word with this hash.
    fn likely(&self, hash: u32) -> Option<usize> {
        let at = (!self.slots.is_empty()).then(|| self.probe(self.home(hash), hash))?;
        (self.slots[at][1] as usize).checked_sub(1)
    }

    fn add_hashed(&mut self, hash: u32, column: usize, word: &str, count: usize) -> f64 {
        if 2 * self.len() >= self.slots.len() {
            self.grow();
        }
        let mut at = self.probe(self.home(hash), hash);
        while let Some(code) = (self.slots[at][1] as usize).checked_sub(1) {
            if self.entries[code].0 as usize == column && self.get(code) == word {
                self.counts[code] += count;
                return cell(code);
            }
            at = self.probe(at + 1, hash);
        }
        self.entries.push((column as u32, word.len() as u32, self.text.len()));
        self.counts.push(count);
        self.text.push_str(word);
        self.slots[at] = [hash, self.len() as u32];
        cell(self.len() - 1)
    }

    fn grow(&mut self) {
        let larger = buffer::zeros((2 * self.slots.len()).max(64));
        for [hash, code] in std::mem::replace(&mut self.slots, larger) {
            if code > 0 {
                let mut at = self.probe(self.home(hash), hash);
                while self.slots[at][1] > 0 {
                    at = self.probe(at + 1, hash);
                }
                self.slots[at] = [hash, code];
            }
        }
    }
}

/// Each word keeps its code.
impl Serialize for Words {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().zip(&self.counts))
    }
}

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut words = Self::default();
        for ((column, word), count) in Vec::<((usize, String), usize)>::deserialize(deserializer)? {
            words.add(column, &word, count);
        }
        Ok(words)
    }
}

/// A word's cell is a NaN that carries its code. So a table of numbers is already its matrix, and
/// a column's kind can wait until all of it has been read.
fn cell(code: usize) -> f64 {
    f64::from_bits(f64::NAN.to_bits() | code as u64)
}

/// The code of the word in a cell, or none for a number.
#[inline(always)]
pub(super) fn code(cell: f64) -> Option<usize> {
    cell.is_nan().then_some(cell.to_bits() as u32 as usize)
}

#[test]
fn words_with_the_same_hash_keep_their_own_codes() {
    let mut words = Words::default();
    for round in 1..=2 {
        for k in 0..200 {
            let cell = words.add_hashed(u32::MAX - k as u32 % 2, k % 3, &(k / 3).to_string(), 1);
            assert_eq!((code(cell), words.counts[k]), (Some(k), round));
        }
    }
}
