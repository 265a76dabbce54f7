//! An encoder matched to the columns of one table.

use super::categories::Finder;
use super::header::{Declared, listing};
use super::spelling::{self, Unit};
use super::words::{self, Word};
use super::{Encoder, Header, Kind, Table, Use, kinds, matching};
use crate::cache::{RowValues, Spool};
use crate::text::quoted;
use crate::{Note, Result, pipeline, storage};
use normsgd::linear::Matrix;
use std::collections::BTreeMap;

const NO_TIME: &str = "but the model was fitted on times such as 1:30:00";

impl Encoder {
    /// The features of another table, whose columns are matched by name.
    pub fn transform(&self, mut table: Table) -> Result<(Matrix<'static>, Vec<Note>)> {
        let wanted: Vec<u32> = (0..self.features() as u32).collect();
        let binding = Binding::new(self, &table.header, &wanted)?;
        binding.settle_decimal(&mut table)?;
        let (x, tally) = binding.encode(&mut table)?;
        Ok((x, binding.notes(&tally)))
    }
}

/// What some rows held that the training data did not, for each of the encoder's columns.
#[derive(Default)]
pub(crate) struct Tally {
    rows: usize,
    /// How many cells held no known category, and one of them.
    unseen: BTreeMap<usize, (usize, String)>,
    missing: BTreeMap<usize, usize>,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.rows += other.rows;
        for (column, (count, word)) in other.unseen {
            self.unseen.entry(column).or_insert((0, word)).0 += count;
        }
        for (column, count) in other.missing {
            *self.missing.entry(column).or_default() += count;
        }
    }
}

/// Makes the wanted features, and only those, from a table's cells.
pub(crate) struct Binding<'a> {
    encoder: &'a Encoder,
    /// Where the table has each of the encoder's columns.
    sources: Vec<Option<usize>>,
    steps: Vec<Step>,
    /// The step for each column of the table.
    step_of: Vec<Option<usize>>,
    /// For each step of categories: how to find one, and the output of each that is wanted.
    categories: BTreeMap<usize, (Finder<'a>, Vec<Option<u32>>)>,
    outputs: usize,
    /// Where the table has the target.
    pub target: Option<usize>,
    /// The encoder's columns that the table lacks, and that no wanted feature needs.
    absent: Vec<usize>,
    /// False for the training data, whose cells have become numbers in their columns' units.
    checks_units: bool,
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
        let sources = Vec::from_iter((0..width).map(Some));
        Self { checks_units: false, ..Self::with_sources(encoder, &sources, width, &all) }
    }

    fn with_sources(
        encoder: &'a Encoder,
        sources: &[Option<usize>],
        width: usize,
        wanted: &[u32],
    ) -> Self {
        let (mut steps, mut step_of, mut categories) =
            (Vec::new(), vec![None; width], BTreeMap::new());
        let (mut target, mut absent) = (None, Vec::new());
        let output =
            |feature: usize| wanted.binary_search(&(feature as u32)).ok().map(|k| k as u32);
        for (j, (column, &source)) in encoder.columns.iter().zip(sources).enumerate() {
            let features = encoder.features_of(j);
            match (&column.kind, source) {
                (Kind::Target, _) => target = source,
                (_, None) if !features.is_empty() => absent.push(j),
                (kind, Some(source)) if is_wanted(encoder, j, wanted) => {
                    if let Kind::Category { names, written } = kind {
                        let finder = Finder::new(names, &encoder.reading, *written);
                        categories
                            .insert(steps.len(), (finder, features.clone().map(output).collect()));
                    }
                    let mean =
                        if let Kind::Number { mean, .. } = *kind { Some(mean) } else { None };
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
        let outputs = wanted.len();
        Self {
            encoder,
            sources: sources.into(),
            steps,
            step_of,
            categories,
            outputs,
            target,
            absent,
            checks_units: true,
        }
    }

    /// Where the table has the encoder's column of this name.
    pub fn source(&self, name: &str) -> Option<usize> {
        self.sources[self.encoder.columns.iter().position(|column| column.name == name)?]
    }

    /// What the features need of each of the table's columns.
    pub fn uses(&self) -> Vec<Use> {
        let wanted = |step: usize| match self.encoder.columns[self.steps[step].column].kind {
            Kind::Category { written: true, .. } => Use::Written,
            Kind::Category { .. } => Use::Levels,
            _ => Use::Values,
        };
        self.step_of.iter().map(|step| step.map_or(Use::Skip, wanted)).collect()
    }

    /// Finds the decimal mark of any text in a table with types.
    pub fn settle_decimal(&self, table: &mut Table) -> Result<()> {
        let is_number = |j: usize| self.step_of[j].is_some_and(|k| self.steps[k].mean.is_some());
        table.settle_decimal(self.encoder.reading.decimal_comma, is_number)
    }

    /// The wanted features of each row. It may take the table's cells.
    pub fn encode(&self, table: &mut Table) -> Result<(Matrix<'static>, Tally)> {
        let (flags, tally) = self.interpret(table)?;
        Ok((self.matrix(std::mem::take(&mut table.cells), &flags)?, tally))
    }

    /// [`Self::encode`] for a table on disk.
    pub fn encode_to_disk(&self, table: &mut Table, threads: Option<usize>) -> Result<Spool> {
        let (flags, mut spool) = (self.interpret(table)?.0, Spool::new()?);
        let mut blocks = table.blocks();
        pipeline::run(
            threads,
            |cells: &mut Vec<f64>| Ok(blocks.next().map(|block| *cells = block.into()).is_some()),
            |cells| Ok(self.matrix(std::mem::take(cells), &flags)?),
            |_, x| spool.push(&x, RowValues::of(&[])),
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
    fn interpret(&self, table: &mut Table) -> Result<(Vec<Option<u32>>, Tally)> {
        let reading = &self.encoder.reading;
        reading.spell_out_missing(table, |source| Some(self.steps[self.step_of[source]?].column));
        let categorical: Vec<usize> =
            self.steps.iter().filter(|step| step.mean.is_none()).map(|step| step.source).collect();
        table.spell_out(&categorical, |_, _| true);
        if self.checks_units {
            self.check_units(table)?;
        }
        let (mut flags, mut numbers) =
            (vec![None; table.words.len()], vec![f64::NAN; table.words.len()]);
        let (mut tally, mut units) =
            (Tally { rows: table.rows(), ..Tally::default() }, BTreeMap::new());
        for (code, ((source, text), &count)) in
            table.words.iter().zip(&table.words.counts).enumerate()
        {
            let Some(index) = self.step_of[source].filter(|_| count > 0) else { continue };
            let (step, categories) = (&self.steps[index], self.categories.get(&index));
            let is_missing = match categories {
                Some((finder, outputs)) => match finder.exactly(text) {
                    Some(category) => {
                        flags[code] = outputs[category];
                        continue;
                    }
                    None => spelling::is_missing_category(text),
                },
                None => spelling::is_missing_number(text),
            };
            if is_missing || reading.says_missing(step.column, text) {
                if step.mean.is_some_and(f64::is_nan) {
                    let message = "has no value, which a model fitted on an array needs";
                    return Err(table.word_fault(source, code, message.into()));
                }
                flags[code] = step.flag;
                *tally.missing.entry(step.column).or_default() += count;
            } else if let Some((finder, outputs)) = categories {
                match finder.loosely(text) {
                    Some(category) => flags[code] = outputs[category],
                    None => {
                        tally.unseen.entry(step.column).or_insert_with(|| (0, text.into())).0 +=
                            count
                    }
                }
            } else {
                let unit = units.entry(index).or_insert(self.unit(step));
                numbers[code] = self.number(table, step, Word { code, text, count }, unit)?;
            }
        }
        table.read_out(&numbers);
        Ok((flags, tally))
    }

    fn unit(&self, step: &Step) -> Option<Unit> {
        if let Kind::Number { unit, .. } = self.encoder.columns[step.column].kind {
            unit
        } else {
            None
        }
    }

    /// The number that a word stands for. The first currency settles a `unit` that is not known.
    fn number(
        &self,
        table: &Table,
        step: &Step,
        word: Word,
        unit: &mut Option<Unit>,
    ) -> Result<f64> {
        let is_time = *unit == Some(Unit::Seconds);
        if let Some(number) = spelling::to_number(word.text, table.decimal).filter(|_| !is_time) {
            *unit = kinds::common_currency(table, step.source, [word].into_iter(), *unit)?;
            return Ok(number);
        }
        // True is 1 only in a column that may have held flags.
        let is_amount = !is_time && step.mean.is_some_and(|mean| (mean - 0.5).abs() > 0.5);
        spelling::flag_or_seconds(word.text, *unit).filter(|_| !is_amount).ok_or_else(|| {
            let row = table.row_of(step.source, word.code);
            match is_time {
                true => {
                    table.fault(row, step.source, format!("holds {}, {NO_TIME}", quoted(word.text)))
                }
                false => kinds::not_a_number(table, row, step.source, word.text, false),
            }
        })
    }

    /// Refuses a column whose type or number cells are not in the unit that the model knows.
    fn check_units(&self, table: &mut Table) -> Result<()> {
        let number_cells = table.number_cells();
        for step in
            self.steps.iter().filter(|step| step.mean.is_some() && number_cells[step.source] > 0)
        {
            let (source, is_time) = (step.source, self.unit(step) == Some(Unit::Seconds));
            match (table.header.declared(source), is_time) {
                (Declared::Dates, _) => return Err(kinds::dates_for_numbers(table, source)),
                (Declared::Seconds { .. }, true) => {}
                (Declared::Seconds { ticks: Some(ticks) }, false) if !self.encoder.names_units => {
                    let width = table.width();
                    let cells = table.cells.iter_mut().skip(source).step_by(width);
                    cells
                        .filter(|cell| !cell.is_nan())
                        .for_each(|cell| *cell = (*cell * ticks).round());
                }
                (Declared::Seconds { .. }, false) => {
                    let message =
                        "holds times, but the model was fitted on plain numbers; convert them";
                    return Err(table.fault(None, source, message));
                }
                (_, true) => {
                    let row = table.column(source).position(|cell| !cell.is_nan());
                    return Err(table.fault(
                        row,
                        source,
                        format!("holds a plain number, {NO_TIME}"),
                    ));
                }
                (_, false) => {}
            }
        }
        Ok(())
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

    /// Warnings about absent columns, unseen categories and gaps of a new kind.
    pub fn notes(&self, Tally { rows, unseen, missing }: &Tally) -> Vec<Note> {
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
        let name = |j: usize| quoted(&self.encoder.columns[j].name);
        let (empty, others): (Vec<_>, Vec<_>) =
            missing.iter().partition(|(_, count)| *count == rows && *rows > 1);
        if !empty.is_empty() {
            let names = listing(empty.iter().map(|(j, _)| name(**j)));
            notes.push(format!("columns that the model uses are missing in every row: {names}"));
        }
        let new =
            Vec::from_iter(others.iter().filter(|(j, _)| !self.encoder.columns[**j].flags_missing));
        if !new.is_empty() {
            notes.push(format!(
                "values are missing where the training data had none, and count as the mean or as no category: {}",
                listing(new.iter().map(|(j, count)| format!("{count} in {}", name(**j))))
            ));
        }
        notes.into_iter().map(Note::warning).collect()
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
