//! How much memory a fit may use, and how it is shared out.
//!
//! Everything here follows from the budget, the data and the settings, so the same three always
//! give the same parts and therefore the same bits.

use crate::cache::{Parts, Plan, Spool, bytes_of};
use crate::{Dataset, Files, Note, Result};
use normsgd::linear::partitions::Partitions;
use normsgd::linear::{Footprint, Settings};
use std::fs::Metadata;
use std::path::PathBuf;
use std::sync::Arc;
use sysinfo::{CGroupLimits, MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// The program itself, its stacks and the readers' buffers.
const PROGRAM: usize = 14_000_000;

/// The bytes of a column's id.
const ID: usize = 8;

/// Larger parts gain nothing, and smaller ones cost too much each.
const PART: (usize, usize) = (32 << 10, 256 << 20);

/// Files up to this size are fitted so quickly that asking what memory is free would show.
const SMALL_FILES: u64 = 1 << 20;

/// The limit for fitting `files`: a safe share of the memory that is free, within the limits of the
/// container and the process. Small files get none.
///
/// It is rounded down to a power of two, so that one run after another usually gets the same.
pub fn default_memory(files: &Files) -> Option<usize> {
    let size =
        |path: &PathBuf| path.metadata().ok().filter(Metadata::is_file).map(|file| file.len());
    if files.paths.iter().map(size).sum::<Option<u64>>().is_some_and(|sum| sum <= SMALL_FILES) {
        return None;
    }
    let (mut system, me) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let details = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[me]), false, details);
    let container = system.process(me).and_then(|process| process.cgroup_limits());
    #[cfg(target_os = "linux")]
    let own = {
        use rustix::process::{Resource, getrlimit};
        [Resource::As, Resource::Data].iter().filter_map(|&limit| getrlimit(limit).current).min()
    };
    #[cfg(not(target_os = "linux"))]
    let own = None;
    safe_share(system.available_memory(), container, own)
}

/// The share of the least of three: what is `free`, what the `container` leaves and the process's
/// `own` limit.
fn safe_share(free: u64, container: Option<CGroupLimits>, own: Option<u64>) -> Option<usize> {
    let limits = [
        Some(free).filter(|&free| free > 0),
        // A container's own figure for free memory counts cached files as used.
        container.map(|limits| limits.total_memory.saturating_sub(limits.rss)),
        // This limit also counts what is reserved and never used.
        own.map(|limit| limit / 2),
    ];
    let share = limits.into_iter().flatten().min()? / 5 * 4;
    usize::try_from(1_u64 << share.max(1).ilog2()).ok()
}

/// The most bytes of rows that a reader may hold before it moves them to disk.
pub(crate) fn reading_limit(memory: Option<usize>) -> usize {
    memory.map_or(usize::MAX, |memory| (memory.saturating_sub(PROGRAM) / 3).max(PART.0))
}

/// What decides the memory of a fit.
struct Demand<'a> {
    /// The bytes of the rows.
    data: usize,
    columns: usize,
    fit: Footprint<'a>,
}

impl Demand<'_> {
    /// The bytes that do not depend on the rows: at their peak, and for the rest of the fit.
    fn fixed(&self) -> (usize, usize) {
        let [peak, steady] = self.fit.of_columns();
        (PROGRAM + ID * self.columns + peak, PROGRAM + steady)
    }

    fn in_memory(&self) -> usize {
        self.fixed().0 + self.data * self.fit.copies()
    }

    /// Each part costs a sweep over the columns, so that smaller parts would not repay it.
    fn smallest_part(&self) -> usize {
        (4 * self.columns).max(PART.0)
    }

    fn least(&self) -> usize {
        self.fixed().0 + 2 * self.smallest_part()
    }

    fn plan(&self, memory: usize) -> Plan {
        let (peak, steady) = self.fixed();
        let (at_peak, later) = (memory.saturating_sub(peak), memory.saturating_sub(steady));
        let part = (at_peak / 2).min(later / 6).min(PART.1).max(self.smallest_part());
        // One part is being read, and a copy of it may be twice its size.
        let spare = later.saturating_sub(2 * part).max(4 << 20);
        let hessians = (spare / 3 * 2).min(1 << 30);
        Plan {
            parts: self.data.div_ceil(part),
            held: spare - hessians,
            hessians: hessians / self.fit.fits(),
        }
    }
}

impl Dataset {
    /// The rows in parts on disk, unless a fit with these settings needs at most `memory` bytes
    /// with all of them at hand. The parts take the rows away from [`Self::data`].
    pub fn partitions(
        &mut self,
        memory: usize,
        settings: &Settings,
    ) -> Result<Option<Arc<dyn Partitions>>> {
        let columns = self.schema.features.count();
        let mut fit = Footprint::new(settings, columns);
        fit.add(&self.y, self.schema.width())?;
        for targets in self.spool.iter().flat_map(Spool::targets) {
            fit.add(&targets?, self.schema.width())?;
        }
        let data = match &self.spool {
            Some(spool) => spool.bytes(),
            None => bytes_of(&self.x) + 8 * self.y.len(),
        };
        let demand = Demand { data: data + fit.of_rows(), columns, fit };
        let plan = demand.plan(memory);
        let could_stream = plan.parts > 1 && demand.fit.can_stream();
        if memory < demand.least() {
            self.notes.push(Note::warning(format!(
                "this fit may need about {}M of memory for its features, which is over its limit",
                demand.least().div_ceil(1_000_000)
            )));
        }
        if self.spool.is_none() && could_stream && demand.in_memory() > memory {
            let mut spool = Spool::new()?;
            spool.push(&self.x, self.row_values())?;
            self.spool = Some(spool);
        }
        let Some(spool) = self.take_spool() else { return Ok(None) };
        self.notes.extend(spool.warning());
        let parts = Parts::new(spool, plan);
        self.notes.push(Note::info(format!(
            "the rows were streamed from disk in {} parts, to stay within {}M of memory",
            parts.layout().partitions,
            memory.div_ceil(1_000_000)
        )));
        Ok(Some(Arc::new(parts)))
    }
}

#[test]
fn the_default_keeps_within_a_container_that_is_full_of_cached_files() {
    let container =
        |total_memory, rss| Some(CGroupLimits { total_memory, rss, ..Default::default() });
    assert_eq!(safe_share(64 << 30, None, None), Some(32 << 30));
    assert_eq!(safe_share(64 << 30, container(2 << 30, 0), None), Some(1 << 30));
    assert_eq!(safe_share(64 << 30, container(2 << 30, 1 << 30), None), Some(512 << 20));
    assert_eq!(safe_share(1 << 30, container(64 << 30, 0), None), Some(512 << 20));
    assert_eq!(safe_share(0, container(2 << 30, 0), Some(1 << 30)), Some(256 << 20));
    assert_eq!(safe_share(0, None, None), None);
}
