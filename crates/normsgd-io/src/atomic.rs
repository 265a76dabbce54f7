//! Files that are written whole or not at all.

use crate::{Error, Result};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

/// Gives `path` what `write` produces. On any failure, an existing file stays as it was.
///
/// A symbolic link is followed, and a device or a pipe such as `/dev/stdout` is written in place.
/// An [`Error`] that `write` wraps with [`io::Error::other`] comes back unwrapped.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
) -> Result<()> {
    replace(path, write).map_err(|error| error.downcast().unwrap_or_else(Error::io(path)))
}

fn replace(
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
) -> io::Result<()> {
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        write(&mut out).and_then(|()| out.flush())
    };
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return fill(&File::create(path)?);
    }
    let path =
        if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    // `create_new` gives the usual permissions, where tempfile's own would be the owner's alone.
    let temporary = tempfile::Builder::new()
        .prefix(".normsgd-")
        .make_in(path.parent().unwrap_or(&path), |name| File::create_new(name))?;
    if let Some(existing) = existing {
        temporary.as_file().set_permissions(existing.permissions())?;
    }
    fill(temporary.as_file())?;
    temporary.as_file().sync_all()?;
    temporary.persist(&path)?;
    Ok(())
}
