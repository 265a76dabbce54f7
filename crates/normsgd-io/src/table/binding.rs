//! An encoder matched to the columns of one table.

use super::header::listing;
use super::{Encoder, Header, Kind, Table, kinds, matching, spelling, words};
use crate::cache::Spool;
use crate::dataset::Note;
use crate::text::quoted;
use crate::{Result, pipeline, storage};
use foldhash::HashMap;
use normsgd::linear::Matrix;

use std::collections::BTreeMap;

/// For each of the encoder's columns: how many cells held no known category, and one of them.
pub(super) type Unseen = BTreeMap<usize, (usize, String)>;

/// Makes the wanted features, and only those, from a table's cells.
pub(super) struct Binding<'a> {
    encoder: &'a Encoder,
    steps: Vec<Step>,
    /// The step for each column of the table.
    step_of: Vec<Option<usize>>,
    /// By step and key, the output of each known category, if it is wanted.
    categories: HashMap<(usize, String), Option<u32>>,
    outputs: usize,
    /// Where the table has the target.
    pub target: Option<usize>,
    /// The encoder's columns that the table lacks, and that no wanted feature needs.
    absent: Vec<usize>,
}

/// What one column gives.
struct Step {
    column: usize,
    source: usize,
    /// For a column of numbers, what stands in for a missing one.
    mean: Option<f64>,
    /// The outputs of the number itself and of the flag for a missing value.
    value: Option<u32>,
    flag: Option<u32>,
}

impl<'a> Binding<'a> {
    /// `wanted` rises.
    pub fn new(encoder: &'a Encoder, header: &Header, wanted: &[u32]) -> Result<Self> {
        let sources = matching::sources(encoder, header)?;
        let binding = Self::with_sources(encoder, &sources, header.names.len(), wanted);
        let lacking: Vec<usize> =
            binding.absent.iter().copied().filter(|&j| is_wanted(encoder, j, wanted)).collect();
        if !lacking.is_empty() {
            let (lacking, present) = (binding.names(&lacking), header.listing());
            return Err(header.invalid(format!("the model needs columns that are missing: {lacking}; the columns here are {present}")));
        }
        Ok(binding)
    }

    /// All the features of the table that the encoder was learnt from.
    pub fn in_order(encoder: &'a Encoder) -> Self {
        let (width, all) = (encoder.columns.len(), Vec::from_iter(0..encoder.features() as u32));
        Self::with_sources(encoder, &(0..width).map(Some).collect::<Vec<_>>(), width, &all)
    }

    fn with_sources(
        encoder: &'a Encoder,
        sources: &[Option<usize>],
        width: usize,
        wanted: &[u32],
    ) -> Self {
        let (mut steps, mut step_of, mut categories) =
            (Vec::new(), vec![None; width], HashMap::default());
        let (mut target, mut absent) = (None, Vec::new());
        let output =
            |feature: usize| wanted.binary_search(&(feature as u32)).ok().map(|k| k as u32);
        for (j, (column, &source)) in encoder.columns.iter().zip(sources).enumerate() {
            let features = encoder.features_of(j);
            match (&column.kind, source) {
                (Kind::Target, _) => target = source,
                (_, None) if !features.is_empty() => absent.push(j),
                (kind, Some(source)) if is_wanted(encoder, j, wanted) => {
                    if let Kind::Category(names) = kind {
                        let entry = |(name, feature): (&String, usize)| {
                            ((steps.len(), encoder.reading.key(name)), output(feature))
                        };
                        categories.extend(names.iter().zip(features.clone()).map(entry));
                    }
                    let mean = if let Kind::Number { mean } = *kind { Some(mean) } else { None };
                    let (value, flag) = (
                        mean.and(output(features.start)),
                        output(features.end - 1).filter(|_| column.flags_missing),
                    );
                    step_of[source] = Some(steps.len());
                    steps.push(Step { column: j, source, mean, value, flag });
                }
                _ => {}
            }
        }
        Self { encoder, steps, step_of, categories, outputs: wanted.len(), target, absent }
    }

    /// Whether a column of the table has to be parsed.
    pub fn uses(&self, source: usize) -> bool {
        self.step_of[source].is_some() || self.target == Some(source)
    }

    /// The wanted features of each row. It may take the table's cells.
    pub fn encode(&self, table: &mut Table) -> Result<(Matrix<'static>, Unseen)> {
        let (flags, unseen) = self.interpret(table)?;
        Ok((self.matrix(std::mem::take(&mut table.cells), &flags)?, unseen))
    }

    /// [`Self::encode`] for a table on disk.
    pub fn encode_to_disk(&self, table: &mut Table, threads: Option<usize>) -> Result<Spool> {
        let (flags, mut spool) = (self.interpret(table)?.0, Spool::new()?);
        let mut blocks = table.blocks();
        pipeline::run(
            threads,
            |cells: &mut Vec<f64>| Ok(blocks.next().map(|block| *cells = block.into()).is_some()),
            |cells| Ok(self.matrix(std::mem::take(cells), &flags)?),
            |_, x| spool.push(&x, &[], None),
        )?;
        Ok(spool)
    }

    /// The wanted features of some rows that have been interpreted. They take the cells' place.
    fn matrix(
        &self,
        mut cells: Vec<f64>,
        flags: &[Option<u32>],
    ) -> normsgd::Result<Matrix<'static>> {
        let (width, outputs) = (self.step_of.len(), self.outputs);
        let rows = cells.len() / width;
        let is_plain = |(k, step): (usize, &Step)| step.value == Some(k as u32) && step.source >= k;
        if self.steps.len() == outputs
            && self.steps.iter().enumerate().all(is_plain)
            && self.steps.is_sorted_by_key(|step| step.source)
        {
            let values = self.compact(cells, !flags.is_empty());
            return Matrix::dense(rows, outputs, storage::narrowest(values));
        }
        if normsgd::linear::Matrix::suits_dense(1, outputs, self.steps.len()) {
            storage::rewrite_rows(&mut cells, width, outputs, |row, values| {
                values.fill(0.0);
                self.for_each_entry(row, flags, |output, value| values[output as usize] = value);
                outputs
            });
            return Matrix::dense(rows, outputs, storage::narrowest(cells));
        }
        let (mut starts, mut indices) = (vec![0], Vec::new());
        storage::reserve(&mut starts, rows, 1.0);
        storage::reserve(&mut indices, rows * self.steps.len(), 1.0);
        let mut columns = vec![0; 2 * self.steps.len()];
        storage::rewrite_rows(&mut cells, width, columns.len(), |row, values| {
            let mut len = 0;
            self.for_each_entry(row, flags, |output, value| {
                (columns[len], values[len]) = (output, value);
                len += usize::from(value != 0.0);
            });
            indices.extend_from_slice(&columns[..len]);
            starts.push(indices.len());
            len
        });
        Matrix::sparse(outputs, starts, indices, storage::narrowest(cells))
    }

    /// For each word, the output that it sets to 1. Afterwards a word among numbers is a missing value.
    fn interpret(&self, table: &mut Table) -> Result<(Vec<Option<u32>>, Unseen)> {
        let reading = &self.encoder.reading;
        reading.spell_out_missing(table, |source| Some(self.steps[self.step_of[source]?].column));
        let categorical: Vec<usize> =
            self.steps.iter().filter(|step| step.mean.is_none()).map(|step| step.source).collect();
        table.spell_out(&categorical, |_, _| true);
        let (mut flags, mut numbers) =
            (vec![None; table.words.len()], vec![f64::NAN; table.words.len()]);
        let mut unseen = Unseen::new();
        for (code, ((source, word), &count)) in
            table.words.iter().zip(&table.words.counts).enumerate()
        {
            let Some(index) = self.step_of[source].filter(|_| count > 0) else { continue };
            let step = &self.steps[index];
            let is_missing = if step.mean.is_some() {
                spelling::is_missing_number
            } else {
                spelling::is_missing_category
            };
            let row = || table.find_word(source, |found| found == code).map_or(0, |(row, _)| row);
            if is_missing(word) || reading.says_missing(step.column, word) {
                if step.mean.is_some_and(f64::is_nan) {
                    return Err(table.fault(
                        row(),
                        source,
                        "has no value, which a model fitted on an array needs",
                    ));
                }
                flags[code] = step.flag;
            } else if step.mean.is_some() {
                let number = spelling::to_number(word, table.decimal);
                numbers[code] =
                    number.ok_or_else(|| kinds::not_a_number(table, row(), source, word, false))?;
            } else if let Some(&output) = self.categories.get(&(index, reading.key(word))) {
                flags[code] = output;
            } else {
                unseen.entry(step.column).or_insert_with(|| (0, word.into())).0 += count;
            }
        }
        table.read_out(&numbers);
        Ok((flags, unseen))
    }

    #[inline(always)]
    fn for_each_entry(&self, row: &[f64], flags: &[Option<u32>], mut put: impl FnMut(u32, f64)) {
        for step in &self.steps {
            let cell = row[step.source];
            if let (Some(output), Some(mean)) = (step.value, step.mean) {
                put(output, if cell.is_nan() { mean } else { cell });
            }
            if let Some(output) = words::code(cell).and_then(|code| flags[code]) {
                put(output, 1.0);
            }
        }
    }

    /// When each output is a column of numbers, in order, the cells close up into the matrix.
    fn compact(&self, mut cells: Vec<f64>, has_words: bool) -> Vec<f64> {
        let mut len = 0;
        let runs: Vec<&[Step]> = self.steps.chunk_by(|a, b| a.source + 1 == b.source).collect();
        for start in (0..cells.len()).step_by(self.step_of.len()) {
            for run in &runs {
                cells.copy_within(start + run[0].source..start + run[0].source + run.len(), len);
                if has_words {
                    for (cell, step) in
                        cells[len..].iter_mut().zip(*run).filter(|(cell, _)| cell.is_nan())
                    {
                        *cell = step.mean.unwrap_or(*cell);
                    }
                }
                len += run.len();
            }
        }
        cells.truncate(len);
        cells
    }

    /// Warnings about absent columns and unseen categories.
    pub fn notes(&self, unseen: &Unseen) -> Vec<Note> {
        let mut notes = Vec::new();
        if !self.absent.is_empty() {
            notes.push(format!(
                "columns are missing, but the model has no weight on them: {}",
                self.names(&self.absent)
            ));
        }
        if !unseen.is_empty() {
            let item = |(&j, (count, word)): (&usize, &(usize, String))| {
                format!(
                    "{count} in {}, such as {}",
                    quoted(&self.encoder.columns[j].name),
                    quoted(word)
                )
            };
            notes.push(format!(
                "unseen categories count as none of the known ones: {}",
                listing(unseen.iter().map(item))
            ));
        }
        notes.into_iter().map(Note::Warning).collect()
    }

    fn names(&self, columns: &[usize]) -> String {
        listing(columns.iter().map(|&j| quoted(&self.encoder.columns[j].name)))
    }
}

fn is_wanted(encoder: &Encoder, column: usize, wanted: &[u32]) -> bool {
    let features = encoder.features_of(column);
    let next = wanted.get(wanted.partition_point(|&feature| (feature as usize) < features.start));
    next.is_some_and(|&feature| (feature as usize) < features.end)
}
