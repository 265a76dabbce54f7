//! Blocks that wait on disk because a table's distinct words have outgrown their memory.
//!
//! A word that occurs once gets no feature. So when all the blocks are known, they join the table
//! without such words, and it is encoded as if it had kept them.

use super::cells::is_code;
use super::kinds::SAMPLED_WORDS;
use super::reading::Reading;
use super::roles::Role;
use super::rows::inverse;
use super::words::{self, LONE, Words};
use super::{Table, calendar, spelling};
use crate::{Error, Result, cache};
use foldhash::{HashMap, HashSet};
use std::fs::File;
use std::hash::BuildHasher;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::PathBuf;

/// A block's cells, places and words, the order of its columns, and its file.
type Block = (Vec<f64>, Vec<u64>, Words, Vec<usize>, usize);

pub(crate) struct Overflow {
    blocks: BufWriter<File>,
    block_count: usize,
    /// A hash of the column and the key of each word, twice if it recurs within its block.
    hashes: BufWriter<File>,
    hash_count: usize,
    folder: PathBuf,
    reading: Reading,
}

impl Overflow {
    /// Starts when `table` can take no more words.
    pub fn new(table: &Table, reading: &Reading) -> Result<Self> {
        let ((blocks, folder), (hashes, _)) = (cache::temporary_file()?, cache::temporary_file()?);
        let (blocks, hashes, reading) =
            (BufWriter::new(blocks), BufWriter::new(hashes), reading.clone());
        let mut new = Self { blocks, block_count: 0, hashes, hash_count: 0, folder, reading };
        new.count(&table.words, |column| column).map_err(|cause| new.failure(cause))?;
        Ok(new)
    }

    /// Keeps what [`Table::append`] would take.
    pub fn push(&mut self, block: &Table, order: &[usize], file: usize) -> Result<()> {
        let (own, record) =
            (inverse(order), (&block.cells, &block.places, &block.words, order, file));
        self.block_count += 1;
        let written = rmp_serde::encode::write(&mut self.blocks, &record).map_err(io::Error::other);
        let counted = written.and_then(|()| self.count(&block.words, |column| own[column]));
        counted.map_err(|cause| self.failure(cause))
    }

    /// Appends the blocks to `table`, using about `limit` bytes.
    pub fn drain(mut self, table: &mut Table, roles: &[Role], limit: usize) -> Result<()> {
        let recurring = self.recurring(limit).map_err(|cause| self.failure(cause))?;
        let mut blocks = rewound(&mut self.blocks).map_err(|cause| self.failure(cause))?;
        // Columns are judged by their words, so some of each kind are kept.
        let mut kept = HashMap::default();
        for _ in 0..self.block_count {
            let read = rmp_serde::from_read(&mut blocks).map_err(io::Error::other);
            let (mut cells, places, words, order, file): Block =
                read.map_err(|e| self.failure(e))?;
            let (own, mut fewer) = (inverse(&order), Words::default());
            let thin = |((column, word), &count): ((usize, &str), &usize)| {
                let role = roles[own[column]];
                let number =
                    spelling::to_number(word, table.decimal).filter(|_| role.has_numbers());
                let is_needed = !Role::FEATURES.contains(&role)
                    || recurring.contains(&self.hash(own[column], word))
                    || spelling::is_missing_number(word)
                    || calendar::seconds(word).is_some();
                let kind = (own[column], number.map(|_| (spelling::currency(word), is_code(word))));
                let seen: &mut usize = kept.entry(kind).or_default();
                *seen += usize::from(!is_needed);
                match number {
                    _ if is_needed || *seen <= SAMPLED_WORDS => fewer.add(column, word, count),
                    Some(number) => number,
                    None => fewer.add(column, LONE, count),
                }
            };
            let new = Vec::from_iter(words.iter().zip(&words.counts).map(thin));
            cells.iter_mut().for_each(|cell| *cell = words::code(*cell).map_or(*cell, |c| new[c]));
            let block = Table { cells, places, words: fewer, ..Table::default() };
            table.append(&block, (&order, file), 0.0, limit)?;
        }
        Ok(())
    }

    fn hash(&self, column: usize, word: &str) -> u64 {
        foldhash::quality::FixedState::default().hash_one((column, self.reading.key(word)))
    }

    fn count(&mut self, words: &Words, own: impl Fn(usize) -> usize) -> io::Result<()> {
        for ((column, word), &count) in words.iter().zip(&words.counts).filter(|w| *w.1 > 0) {
            let hash = self.hash(own(column), word).to_le_bytes();
            (0..count.min(2)).try_for_each(|_| self.hashes.write_all(&hash))?;
            self.hash_count += count.min(2);
        }
        Ok(())
    }

    /// The hashes that occur twice. Each pass sorts as many as fit. Two words with one hash are
    /// both kept, which does no harm.
    fn recurring(&mut self, limit: usize) -> io::Result<HashSet<u64>> {
        const MOST_PASSES: usize = 64;
        let passes = (16 * self.hash_count).div_ceil(limit).clamp(1, MOST_PASSES) as u64;
        let (mut recurring, mut part) = (HashSet::default(), Vec::new());
        for pass in 0..passes {
            let (mut hashes, mut bytes) = (rewound(&mut self.hashes)?, [0; 8]);
            for _ in 0..self.hash_count {
                hashes.read_exact(&mut bytes)?;
                part.extend(Some(u64::from_le_bytes(bytes)).filter(|hash| hash % passes == pass));
            }
            part.sort_unstable();
            recurring.extend(part.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]));
            part.clear();
        }
        Ok(recurring)
    }

    fn failure(&self, cause: io::Error) -> Error {
        Error::Cache { folder: self.folder.clone(), cause }
    }
}

fn rewound(writer: &mut BufWriter<File>) -> io::Result<BufReader<File>> {
    writer.rewind()?;
    Ok(BufReader::with_capacity(1 << 16, writer.get_ref().try_clone()?))
}
