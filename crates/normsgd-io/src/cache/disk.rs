//! Arrays in a temporary file. The file has no name, so it goes when the process does, however
//! that ends.

use crate::{Error, Note, Result};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use normsgd::simd;
use positioned_io::{ReadAt, WriteAt};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::PathBuf;

#[derive(Debug)]
pub(crate) struct Disk {
    file: File,
    folder: PathBuf,
    len: u64,
}

/// Where an array lies. The caller knows its length.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Array {
    offset: u64,
    /// The items on disk. The others repeat them.
    kept: u32,
    /// The bytes of each.
    width: u8,
}

impl Array {
    pub fn is_single(self) -> bool {
        self.width <= 4
    }

    fn extent(self) -> Range<u64> {
        self.offset..self.offset + u64::from(self.kept) * u64::from(self.width)
    }
}

/// A number that may fit a narrower type.
pub(crate) trait Item: Pod + PartialEq + Send + Sync + From<Self::Narrow> {
    type Narrow: Pod;

    fn narrow(self) -> Self::Narrow;
}

macro_rules! items {
    ($($wide:ty => $narrow:ty),*) => {$(
        impl Item for $wide {
            type Narrow = $narrow;

            #[inline(always)]
            fn narrow(self) -> $narrow {
                self as $narrow
            }
        }
    )*};
}
items!(u32 => u16, u64 => u32, f32 => f32, f64 => f32);

impl Disk {
    pub fn new() -> Result<Self> {
        // /tmp is often memory, whereas /var/tmp is meant for large files.
        let large = (cfg!(unix) && std::env::var_os("TMPDIR").is_none()).then(|| "/var/tmp".into());
        let open = |folder: PathBuf| match tempfile::tempfile_in(&folder) {
            Ok(file) => Ok(Self { file, folder, len: 0 }),
            Err(cause) => Err(Error::Cache { folder, cause }),
        };
        large.and_then(|folder| open(folder).ok()).map_or_else(|| open(std::env::temp_dir()), Ok)
    }

    /// Appends `items`. If they repeat after `period` of them, only those are written.
    pub fn put<T: Item>(&mut self, items: &[T], period: usize) -> Result<Array> {
        let (bytes, shift) = (cast_slice::<T, u8>(items), period * size_of::<T>());
        let repeats = period > 0 && bytes.get(shift..).is_some_and(|rest| bytes.starts_with(rest));
        let items = if repeats { &items[..period] } else { items };
        let narrowed = narrowed(items);
        let (bytes, width): (&[u8], _) = match &narrowed {
            Some(narrow) => (cast_slice(narrow), size_of::<T::Narrow>()),
            None => (cast_slice(items), size_of::<T>()),
        };
        let array = Array { offset: self.len, kept: items.len() as u32, width: width as u8 };
        self.file.write_all_at(self.len, bytes).map_err(|cause| self.fault(cause))?;
        self.len += bytes.len() as u64;
        Ok(array)
    }

    /// Fills `out` with an array of that length.
    pub fn get<T: Item>(&self, array: Array, out: &mut [T]) -> Result<()> {
        const PIECE: usize = 1 << 15;
        let read = |offset, bytes: &mut [u8]| {
            self.file.read_exact_at(offset, bytes).map_err(|cause| self.fault(cause))
        };
        let mut filled = array.kept as usize;
        if usize::from(array.width) == size_of::<T>() {
            read(array.offset, cast_slice_mut(&mut out[..filled]))?;
        } else {
            let mut narrow: Vec<T::Narrow> = bytemuck::zeroed_vec(filled.min(PIECE));
            let offsets = array.extent().step_by(PIECE * size_of::<T::Narrow>());
            for (offset, out) in offsets.zip(out[..filled].chunks_mut(PIECE)) {
                read(offset, cast_slice_mut(&mut narrow[..out.len()]))?;
                simd::vectorized(
                    #[inline(always)]
                    || out.iter_mut().zip(&narrow).for_each(|(out, &item)| *out = item.into()),
                );
            }
        }
        while (1..out.len()).contains(&filled) {
            let more = filled.min(out.len() - filled);
            out.copy_within(..more, filled);
            filled += more;
        }
        Ok(())
    }

    /// The `len` items of an array.
    pub fn to_vec<T: Item>(&self, array: Array, len: usize) -> Result<Vec<T>> {
        let mut items = bytemuck::zeroed_vec(len);
        self.get(array, &mut items).map(|()| items)
    }

    /// Has the system fetch these arrays while the caller computes.
    pub fn expect(&self, arrays: impl Iterator<Item = Array>) {
        let mut extents = arrays.map(Array::extent).peekable();
        while let Some(mut extent) = extents.next() {
            while let Some(next) = extents.next_if(|next| next.start == extent.end) {
                extent.end = next.end;
            }
            #[cfg(target_os = "linux")]
            if let len @ Some(_) = std::num::NonZero::new(extent.end - extent.start) {
                use rustix::fs::{Advice, fadvise};
                // Advice that is not taken costs only time.
                let _ = fadvise(&self.file, extent.start, len, Advice::WillNeed);
            }
        }
    }

    /// A warning if the file takes memory after all.
    pub fn warning(&self) -> Option<Note> {
        #[cfg(target_os = "linux")]
        {
            const TMPFS_MAGIC: rustix::fs::FsWord = 0x0102_1994;
            if rustix::fs::fstatfs(&self.file).is_ok_and(|system| system.f_type == TMPFS_MAGIC) {
                return Some(Note::Warning(format!(
                    "the cache is in {}, which is held in memory; set TMPDIR to a folder on a disk",
                    self.folder.display()
                )));
            }
        }
        None
    }

    fn fault(&self, cause: io::Error) -> Error {
        Error::Cache { folder: self.folder.clone(), cause }
    }
}

/// The items in their narrow type, if there is one and it loses nothing.
fn narrowed<T: Item>(items: &[T]) -> Option<Vec<T::Narrow>> {
    let is_exact = |items: &[T]| {
        simd::vectorized(
            #[inline(always)]
            || items.iter().fold(true, |all, &item| all & (T::from(item.narrow()) == item)),
        )
    };
    (size_of::<T::Narrow>() < size_of::<T>() && items.chunks(1024).all(is_exact))
        .then(|| items.iter().map(|item| item.narrow()).collect())
}
