//! Training data from tables, in memory for as long as it fits and then on disk.

use super::binding::Binding;
use super::encoder::Reading;
use super::roles::{Role, resolver};
use super::{Header, Source, Table, learn, matching, spelling, words};
use crate::dataset::{Dataset, Features, Note};
use crate::files::Share;
use crate::text::quoted;
use crate::{PerRow, ReadOptions, Result, budget};
use normsgd::parallel::with_threads_if;
use std::sync::Arc;

/// The rows so far, and what each column is for.
pub(crate) struct Reader<'a> {
    options: &'a ReadOptions,
    table: Table,
    notes: Vec<Note>,
    roles: Vec<Role>,
    reading: Reading,
    /// The target's column, and whether it was called categorical.
    target: Option<(usize, bool)>,
    weights: Option<usize>,
    folds: Option<usize>,
    time: Option<usize>,
}

impl<'a> Reader<'a> {
    fn new(header: Arc<Header>, options: &'a ReadOptions) -> Result<Self> {
        let (training, table) = (&options.training, Table::new(header.clone()));
        let (mut roles, reading) =
            (training.columns.roles(&header)?, training.columns.reading(&header));
        let resolve = resolver(&header);
        let mut set_aside = |given: &Option<PerRow>| match given {
            Some(PerRow::Column(name)) => {
                resolve(name).inspect(|&column| roles[column] = Role::Aside).map(Some)
            }
            _ => Ok(None),
        };
        let (weights, folds) = (set_aside(&training.weights)?, set_aside(&training.folds)?);
        let time = set_aside(&training.time)?;
        let target = match &training.target {
            Some(name) => Some(resolve(name)?),
            None if options.labels.is_some() => None,
            None => roles.iter().rposition(|role| ![Role::Aside, Role::Dropped].contains(role)),
        };
        let target = target.map(|column| {
            (column, std::mem::replace(&mut roles[column], Role::Target) == Role::Categorical)
        });
        Ok(Self { options, table, notes: Vec::new(), roles, reading, target, weights, folds, time })
    }

    /// The first file's header.
    pub fn header(&self) -> &Header {
        &self.table.header
    }

    /// Appends the rows of a file to `reader`, which the first file creates.
    pub fn read(
        reader: &mut Option<Self>,
        source: impl Source,
        options: &'a ReadOptions,
        share: &Share,
    ) -> Result<()> {
        let header = source.header();
        let Self { table, roles, notes, .. } = match reader {
            Some(reader) => {
                reader.table.later_files.push(header.clone());
                reader
            }
            None => reader.insert(Self::new(header.clone(), options)?),
        };
        let (order, mut used) = (matching::order(&table.header, &header)?, vec![true; roles.len()]);
        order.iter().zip(roles).for_each(|(&column, role)| used[column] = *role != Role::Dropped);
        // Encoding makes a copy that may be twice as large.
        let limit = budget::reading_limit(options.memory) / 4 * 3;
        let append = |block: &Table, (), done| {
            if table.decimal.zip(block.decimal).is_some_and(|(before, now)| before != now) {
                return Err(header.invalid("its decimal mark is not that of the files before it"));
            }
            table.decimal = table.decimal.or(block.decimal);
            table.append(block, &order, share.of_all(done), limit)
        };
        for note in source.stream(&used, share, |_| Ok(()), append)? {
            notes.extend((!notes.contains(&note)).then_some(note));
        }
        refuse_totals(table)
    }

    /// Learns the encoding of all the rows, and applies it.
    pub fn finish(self) -> Result<Dataset> {
        let pages = self.table.pages.clone();
        let dataset = self.encode();
        pages.map_or(Ok(()), |pages| pages.check()).and(dataset)
    }

    fn encode(self) -> Result<Dataset> {
        let Self { options, mut table, mut notes, roles, reading, target, weights, folds, time } =
            self;
        if let Some((column, categorical)) = target.filter(|_| options.training.drop_unlabelled) {
            let labelled = table.extract(column).labelled(categorical, &reading.of_column(column));
            table.retain_rows(&labelled);
            let dropped = labelled.len() - table.rows();
            notes.push(Note::Info(format!("rows left out for having no target: {dropped}")));
        }
        // A line that is no data is better explained by a feature than by the target.
        let targets = target.map(|(column, categorical)| {
            table.extract(column).into_targets(categorical, &reading.of_column(column))
        });
        let [weights, folds, time] =
            [weights, folds, time].map(|column| Some(table.extract(column?)));
        let mut dataset = with_threads_if(table.is_large(), options.threads, || -> Result<_> {
            let (encoder, remarks) = learn::encoder(&mut table, &roles, reading)?;
            notes.extend(remarks);
            let binding = Binding::in_order(&encoder);
            Ok(if table.pages.is_some() {
                let spool = binding.encode_to_disk(&mut table, options.threads)?;
                Dataset::on_disk(spool, Features::Table(encoder))
            } else {
                Dataset::new(binding.encode(&mut table)?.0, Features::Table(encoder))
            })
        })??;
        dataset.notes = notes;
        weights.into_iter().try_for_each(|column| dataset.set_weights(column))?;
        targets.into_iter().try_for_each(|targets| dataset.set_targets(targets?))?;
        folds.into_iter().try_for_each(|column| dataset.set_folds(column))?;
        time.into_iter().try_for_each(|column| dataset.set_times(column, &options.training))?;
        Ok(dataset)
    }
}

/// A last row of sums would be a gross outlier.
fn refuse_totals(table: &Table) -> Result<()> {
    let Some(last) = table.cells.rchunks(table.width()).next() else { return Ok(()) };
    let row = table.rows() - 1;
    let mut cells = last.iter().map(|&cell| words::code(cell)).enumerate();
    let Some((column, Some(code))) =
        cells.find(|(_, code)| code.is_none_or(|code| !table.words.get(code).is_empty()))
    else {
        return Ok(());
    };
    let word = table.words.get(code);
    let says_total = matches!(
        spelling::name_key(word).trim_end_matches(':'),
        "total" | "totals" | "grandtotal" | "sum"
    );
    if says_total
        && table.place(row).0.counts_lines
        && table.find_word(column, |found| found == code) == Some((row, word))
    {
        let advice = format!(
            "leave it out with --skip-lines {}, or move it up if it is data",
            table.place(row).1
        );
        return Err(table.fault(
            row,
            column,
            format!("says {}, so this looks like a row of totals; {advice}", quoted(word)),
        ));
    }
    Ok(())
}
