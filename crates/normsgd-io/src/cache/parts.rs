//! A spool as the solver's partitions.

use super::Spool;
use super::load::{Arena, Form, Rows};
use super::spool::{RowValues, Segment};
use crate::{Note, Result};
use normsgd::linear::partitions::{Answer, Layout, Partitions, Request, Transform};
use normsgd::linear::{Matrix, Values};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

/// What the solver is told of the speed of reading. It is not measured, since it decides last bits.
const BYTES_PER_SECOND: f64 = 8e9;

/// The shares of a streamed fit.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub parts: usize,
    /// The bytes for parts that stay in memory, such as those of a working set.
    pub held: usize,
    /// The bytes for each fit's Hessians.
    pub hessians: usize,
}

/// Rows in parts, of which one at a time is read into memory.
pub(crate) struct Parts {
    parts: Vec<(Form, Place)>,
    /// The runs of rows that each part holds.
    numbers: Vec<Vec<Range<u64>>>,
    spool: Spool,
    shared: Arc<Shared>,
}

enum Place {
    Disk(Vec<Segment>),
    Memory { x: Matrix<'static>, y: Vec<f64>, weights: Option<Vec<f64>>, offsets: Option<Vec<f64>> },
}

/// The memory that the parts share with all their transforms.
struct Shared {
    plan: Plan,
    arena: Mutex<Arena>,
    /// The bytes of the parts that stay in memory.
    held: AtomicUsize,
}

impl Spool {
    /// The bytes that all the rows would take in memory.
    pub fn bytes(&self) -> usize {
        Form::of(self, &self.segments).bytes()
    }

    /// A warning about where the rows are kept.
    pub fn warning(&self) -> Option<Note> {
        self.disk.warning()
    }
}

impl Parts {
    /// Deals the segments out like cards, so that each part is a sample of the whole file.
    pub fn new(mut spool: Spool, plan: Plan) -> Self {
        let segments = std::mem::take(&mut spool.segments);
        let whole = Form::of(&spool, &segments);
        let mut hands = vec![(0, 0, Vec::new()); plan.parts.clamp(1, segments.len())];
        let weight = |rows: usize, stored| Form { rows, stored, ..whole }.bytes();
        for segment in segments {
            let lightest = hands.iter_mut().min_by_key(|(rows, stored, _)| weight(*rows, *stored));
            let (rows, stored, hand) = lightest.expect("there is a part");
            *rows += segment.rows;
            *stored += if whole.dense { segment.rows * whole.columns } else { segment.stored };
            hand.push(segment);
        }
        let run = |segment: &Segment| segment.first..segment.first + segment.rows as u64;
        let numbers = hands.iter().map(|(_, _, hand)| hand.iter().map(run).collect()).collect();
        let part = |(rows, stored, hand)| (Form { rows, stored, ..whole }, Place::Disk(hand));
        let shared = Arc::new(Shared { plan, arena: Mutex::default(), held: 0.into() });
        Self { parts: hands.into_iter().map(part).collect(), numbers, spool, shared }
    }

    /// Gives `visit` the rows of each part in turn. Without `columns`, their matrix may be empty.
    fn visit(
        &self,
        range: Range<usize>,
        columns: bool,
        mut visit: impl FnMut(usize, Rows) -> Result<()>,
    ) -> normsgd::Result<()> {
        let mut arena = self.shared.arena.lock().unwrap_or_else(PoisonError::into_inner);
        let each = |index: usize| {
            let rows = match &self.parts[index] {
                (_, Place::Memory { x, y, weights, offsets }) => {
                    let (weights, offsets) = (weights.as_deref(), offsets.as_deref());
                    let values = RowValues { y, width: y.len() / x.rows(), weights, offsets };
                    Rows { x: x.view(), values }
                }
                (form, Place::Disk(segments)) => {
                    let form = if columns { *form } else { Form { columns: 0, ..*form } };
                    self.spool.load(segments, form, &mut arena)?
                }
            };
            if let Some((_, Place::Disk(next))) = self.parts[..range.end].get(index + 1)
                && columns
            {
                self.spool.expect(next);
            }
            visit(index, rows)
        };
        Ok(range.clone().try_for_each(each)?)
    }

    /// Adds a part, of `total`. It stays in memory if all that are still to come would fit too.
    fn push(&mut self, x: Matrix<'static>, values: RowValues, total: usize) -> Result<()> {
        let RowValues { y, width, weights, offsets } = values;
        let form = Form {
            rows: x.rows(),
            columns: x.columns(),
            stored: x.stored(),
            dense: x.pattern().is_none(),
            single: matches!(x.values(), Values::F32(_)),
            per_row: width + weights.iter().chain(&offsets).count(),
        };
        let Shared { plan, held, .. } = &*self.shared;
        let place = if held.load(Relaxed) + form.bytes() * (total - self.parts.len()) <= plan.held {
            held.fetch_add(form.bytes(), Relaxed);
            Place::Memory {
                x,
                y: y.into(),
                weights: weights.map(Vec::from),
                offsets: offsets.map(Vec::from),
            }
        } else {
            self.spool.push(&x, values)?;
            Place::Disk(std::mem::take(&mut self.spool.segments))
        };
        self.parts.push((form, place));
        Ok(())
    }

    fn bytes(&self, on_disk: bool) -> usize {
        let chosen = self.parts.iter().filter(|part| matches!(part.1, Place::Disk(_)) == on_disk);
        chosen.map(|(form, _)| form.bytes()).sum()
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        self.shared.held.fetch_sub(self.bytes(false), Relaxed);
    }
}

impl Partitions for Parts {
    fn layout(&self) -> Layout {
        let forms = || self.parts.iter().map(|(form, _)| form);
        Layout {
            partitions: self.parts.len(),
            at_once: 1,
            rows: forms().map(|form| form.rows).sum(),
            columns: self.parts[0].0.columns,
            stored: forms().map(|form| form.stored).sum(),
            single: forms().all(|form| form.single),
            memory: Some(self.shared.plan.hessians),
            round_seconds: self.bytes(true) as f64 / BYTES_PER_SECOND,
        }
    }

    fn ask(&self, request: &Request, partitions: Range<usize>) -> normsgd::Result<Answer> {
        let mut all = Answer::default();
        self.visit(partitions, request.needs_columns(), |index, rows| {
            all.merge(request.answer(
                index,
                &rows.values.with(rows.x)?.numbered(self.numbers[index].clone())?,
            )?);
            Ok(())
        })?;
        Ok(all)
    }

    fn transform(&self, transform: &Transform) -> normsgd::Result<Arc<dyn Partitions>> {
        let (total, shared) = (self.parts.len(), self.shared.clone());
        let mut changed = Self {
            parts: Vec::new(),
            numbers: self.numbers.clone(),
            spool: Spool::coarse()?,
            shared,
        };
        self.visit(0..total, true, |_, rows| {
            changed.push(transform.apply(&rows.x), rows.values, total)
        })?;
        Ok(Arc::new(changed))
    }
}
