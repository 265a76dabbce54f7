//! Training data from tables, in memory for as long as it fits and then on disk.

use crate::files::Share;
use crate::table::{
    Binding, Declared, Expected, Header, Overflow, Reading, Role, Source, Table, Use, leaks, learn,
    matching, resolver, totals,
};
use crate::text::quoted;
use crate::{Dataset, Features, Note, Offset, PerRow, ReadOptions, Result, budget};
use normsgd::parallel::with_threads_if;
use std::sync::Arc;

/// The rows so far, and what each column is for.
pub(crate) struct TableReader<'a> {
    options: &'a ReadOptions,
    table: Table,
    /// The later rows, once the table has too many words.
    overflow: Option<Overflow>,
    /// The rows of each file.
    files: Vec<std::ops::Range<usize>>,
    notes: Vec<Note>,
    roles: Vec<Role>,
    reading: Reading,
    /// Each target's column, and whether it was called categorical.
    targets: Vec<(usize, bool)>,
    weights: Option<usize>,
    offsets: Option<usize>,
    folds: Option<usize>,
    time: Option<usize>,
}

impl<'a> TableReader<'a> {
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
        let (time, offsets) = (set_aside(&training.time)?, set_aside(&options.offsets)?);
        let named = training.targets(|name| resolve(name).is_ok());
        let mut columns = named.into_iter().map(&resolve).collect::<Result<Vec<_>>>()?;
        if columns.is_empty() && options.labels.is_none() {
            columns.extend(
                roles.iter().rposition(|role| ![Role::Aside, Role::Dropped].contains(role)),
            );
        }
        let mut targets = Vec::new();
        for column in columns {
            let role = std::mem::replace(&mut roles[column], Role::Target);
            if role == Role::Target || offsets == Some(column) {
                let name = quoted(&header.names[column]);
                return Err(header.invalid(format!("column {name} is given two roles")));
            }
            targets.push((column, role == Role::Categorical));
        }
        let (overflow, files, notes) = (None, Vec::new(), Vec::new());
        Ok(Self {
            options,
            table,
            overflow,
            files,
            notes,
            roles,
            reading,
            targets,
            weights,
            offsets,
            folds,
            time,
        })
    }

    /// What the next file should look like: as the first, or else as the options say.
    pub fn expected<'b>(reader: Option<&'b Self>, options: &'b ReadOptions) -> Expected<'b> {
        let Some(Header { names, named, .. }) = reader.map(|reader| &*reader.table.header) else {
            return Expected { names: options.names(), ..Expected::default() };
        };
        let known = names.iter().filter(|_| *named).map(String::as_str);
        Expected { names: known.collect(), width: names.len(), ..Expected::default() }
    }

    fn wanted(&self, column: usize) -> Use {
        match (self.roles[column], self.table.header.declared(column)) {
            (Role::Dropped, _) => Use::Skip,
            (Role::Categorical, _) | (Role::Feature, Declared::Categories) => Use::Written,
            _ if self.targets.contains(&(column, true)) => Use::Written,
            (Role::Target, _) => Use::Levels,
            _ if self.folds == Some(column) => Use::Levels,
            _ => Use::Values,
        }
    }

    /// The bytes of cells that stay in memory. Encoding makes a copy that may be twice as large.
    fn limit(&self) -> usize {
        budget::reading_limit(self.options.memory) / 4 * 3
    }

    /// Appends the rows of a file to `reader`, which the first file creates.
    pub fn read(
        reader: &mut Option<Self>,
        source: impl Source,
        options: &'a ReadOptions,
        share: &Share,
    ) -> Result<()> {
        let header = source.header();
        let reader = match reader {
            Some(reader) => {
                reader.table.later_files.push(header.clone());
                reader
            }
            None => reader.insert(Self::new(header.clone(), options)?),
        };
        let (order, limit) = (matching::order(&reader.table.header, &header)?, reader.limit());
        let mut uses = vec![Use::Skip; order.len()];
        for (j, &column) in order.iter().enumerate() {
            uses[column] = reader.wanted(j);
            let is_time = |declared| matches!(declared, Declared::Seconds { .. });
            match (reader.table.header.declared(j), header.declared(column)) {
                _ if uses[column] != Use::Values => {}
                (Declared::Nothing, Declared::Dates) if reader.time != Some(j) => {
                    uses[column] = Use::Levels
                }
                (before, now)
                    if is_time(before) != is_time(now)
                        || (now == Declared::Dates && before != now) =>
                {
                    let name = quoted(&header.names[column]);
                    return Err(header.invalid(format!(
                        "column {name} has another type here than in the first file; save them in one form"
                    )));
                }
                _ => {}
            }
        }
        let Self { table, overflow, files, notes, reading, .. } = reader;
        let (file, start) = (files.len(), files.last().map_or(0, |rows| rows.end));
        let mut rows = start..start;
        let append = |block: &Table, (), done| {
            if table.decimal.zip(block.decimal).is_some_and(|(before, now)| before != now) {
                return Err(header.invalid("its decimal mark is not that of the files before it"));
            }
            table.decimal = table.decimal.or(block.decimal);
            rows.end += block.rows();
            if overflow.is_none() && table.words.bytes() > limit / 2 {
                *overflow = Some(Overflow::new(table, reading)?);
            }
            match overflow {
                Some(overflow) => overflow.push(block, &order, file),
                None => table.append(block, (&order, file), share.of_all(done), limit),
            }
        };
        for note in source.stream(&uses, share, |_| Ok(()), append)? {
            notes.extend((!notes.contains(&note)).then_some(note));
        }
        files.push(rows);
        Ok(())
    }

    /// Learns the encoding of all the rows, and applies it.
    pub fn finish(mut self) -> Result<Dataset> {
        let limit = self.limit();
        self.table.settle_decimal(false, |j| self.roles[j].has_numbers())?;
        if let Some(overflow) = self.overflow.take() {
            overflow.drain(&mut self.table, &self.roles, limit)?;
        }
        let pages = self.table.pages.clone();
        let dataset = self.encode();
        pages.map_or(Ok(()), |pages| pages.check()).and(dataset)
    }

    fn encode(self) -> Result<Dataset> {
        let Self { options, mut table, files, mut notes, roles, reading, .. } = self;
        let Self { targets, weights, offsets, folds, time, .. } = self;
        for rows in files {
            notes.extend(totals::check(&table, rows)?);
        }
        if options.training.drop_unlabelled {
            let before = table.rows();
            for &(column, categorical) in &targets {
                let labelled =
                    table.extract(column).labelled(categorical, &reading.of_column(column));
                table.retain_rows(&labelled);
            }
            let dropped = before - table.rows();
            notes.push(Note::info(format!("rows left out for having no target: {dropped}")));
        }
        // A line that is no data is better explained by a feature than by the target.
        let targets = targets.into_iter().map(|(column, categorical)| {
            table.extract(column).into_targets(categorical, &reading.of_column(column))
        });
        let targets: Result<Vec<_>> = targets.collect();
        let [weights, offsets, folds, time] =
            [weights, offsets, folds, time].map(|column| Some(table.extract(column?)));
        let mut dataset = with_threads_if(table.is_large(), options.threads, || -> Result<_> {
            let (encoder, remarks) = learn::encoder(&mut table, &roles, reading)?;
            notes.extend(remarks);
            notes.extend(targets.iter().flatten().filter_map(|y| leaks::find(&table, &encoder, y)));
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
        if let Some(column) = offsets {
            let name = Some(column.header.names[0].clone());
            let offset = Offset { column: name, exposure: options.training.has_exposures };
            let values = offset.values(column)?;
            dataset.set_offsets(offset, values)?;
        }
        let targets = targets?;
        if !targets.is_empty() {
            dataset.set_targets(targets)?;
        }
        folds.into_iter().try_for_each(|column| dataset.set_folds(column))?;
        time.into_iter().try_for_each(|column| dataset.set_times(column, &options.training))?;
        Ok(dataset)
    }
}
