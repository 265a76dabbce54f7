//! Arrays in a temporary file. The file has no name, so it goes when the process does, however
//! that ends.

use super::item::{Item, Narrower, narrowed};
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

/// A file with no name, and the folder that it is in.
pub(crate) fn temporary_file() -> Result<(File, PathBuf)> {
    // /tmp is often memory, whereas /var/tmp is meant for large files.
    let large = (cfg!(unix) && std::env::var_os("TMPDIR").is_none()).then(|| "/var/tmp".into());
    let open = |folder: PathBuf| match tempfile::tempfile_in(&folder) {
        Ok(file) => Ok((file, folder)),
        Err(cause) => Err(Error::Cache { folder, cause }),
    };
    large.and_then(|folder| open(folder).ok()).map_or_else(|| open(std::env::temp_dir()), Ok)
}

impl Disk {
    pub fn new() -> Result<Self> {
        temporary_file().map(|(file, folder)| Self { file, folder, len: 0 })
    }

    /// Appends `items`. If they repeat after `period` of them, only those are written.
    pub fn put<T: Item>(&mut self, items: &[T], period: usize) -> Result<Array> {
        let (bytes, shift) = (cast_slice::<T, u8>(items), period * size_of::<T>());
        let repeats = period > 0 && bytes.get(shift..).is_some_and(|rest| bytes.starts_with(rest));
        let items = if repeats { &items[..period] } else { items };
        if let Some(tiny) = narrowed::<T, T::Tiny>(items) {
            self.write(&tiny)
        } else if let Some(narrow) = narrowed::<T, T::Narrow>(items) {
            self.write(&narrow)
        } else {
            self.write(items)
        }
    }

    fn write<T: Pod>(&mut self, items: &[T]) -> Result<Array> {
        let (bytes, width): (&[u8], _) = (cast_slice(items), size_of::<T>());
        let array = Array { offset: self.len, kept: items.len() as u32, width: width as u8 };
        self.file.write_all_at(self.len, bytes).map_err(|cause| self.fault(cause))?;
        self.len += bytes.len() as u64;
        Ok(array)
    }

    /// Fills `out` with an array of that length.
    pub fn get<T: Item>(&self, array: Array, out: &mut [T]) -> Result<()> {
        let mut filled = array.kept as usize;
        match usize::from(array.width) {
            width if width == size_of::<T>() => self.read(array.offset, &mut out[..filled])?,
            1 => self.widen::<T, T::Tiny>(array, &mut out[..filled])?,
            _ => self.widen::<T, T::Narrow>(array, &mut out[..filled])?,
        }
        while (1..out.len()).contains(&filled) {
            let more = filled.min(out.len() - filled);
            out.copy_within(..more, filled);
            filled += more;
        }
        Ok(())
    }

    fn widen<T, N: Narrower<T>>(&self, array: Array, out: &mut [T]) -> Result<()> {
        const PIECE: usize = 1 << 15;
        let mut narrow: Vec<N> = bytemuck::zeroed_vec(out.len().min(PIECE));
        for (offset, out) in
            array.extent().step_by(PIECE * size_of::<N>()).zip(out.chunks_mut(PIECE))
        {
            self.read(offset, &mut narrow[..out.len()])?;
            simd::vectorized(
                #[inline(always)]
                || out.iter_mut().zip(&narrow).for_each(|(out, item)| *out = item.widen()),
            );
        }
        Ok(())
    }

    fn read<T: Pod>(&self, offset: u64, out: &mut [T]) -> Result<()> {
        self.file.read_exact_at(offset, cast_slice_mut(out)).map_err(|cause| self.fault(cause))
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
                return Some(Note::warning(format!(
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
