//! Files that are written whole or not at all.

use crate::{Error, Result, Screened};
use same_file::Handle;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Gives `path` what `write` produces. If that fails, an existing file stays as it was.
///
/// A symbolic link is followed, and a read-only file is refused. A device, a pipe or an open
/// descriptor such as `/dev/stdout` is written where it stands. A file that cannot be replaced, such
/// as a bind mount, is overwritten once the content is complete.
///
/// An [`Error`] that `write` wraps with [`io::Error::other`] comes back unwrapped.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
) -> Result<()> {
    let fill = |file: &File| {
        let mut out = BufWriter::new(Screened::new(file.try_clone()?));
        write(&mut out).and_then(|()| out.flush())
    };
    let written = Destination::of(path).and_then(|destination| match destination {
        Destination::Stream(path) => fill(&open_stream(&path)?),
        Destination::File(draft) => fill(draft.content.as_file()).and_then(|()| draft.publish()),
    });
    written.map_err(|error| error.downcast().unwrap_or_else(Error::io(path)))
}

/// Fails as [`write_atomically`] would on opening `path`, which it leaves as it is.
///
/// It returns the canonical name of the file that would be written. A stream has none.
pub fn check_writable(path: &Path) -> Result<Option<PathBuf>> {
    Ok(match Destination::of(path).map_err(Error::io(path))? {
        Destination::Stream(_) => None,
        Destination::File(draft) => Some(draft.path),
    })
}

/// Whether `input`, which is standard input for `-`, is the regular file `other` by any of its names.
pub fn is_same_file(input: &Path, other: &Path) -> bool {
    // Opening a pipe would wait for its other end.
    let open = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok())?;
    open(other).is_some_and(|other| {
        let input = if input == Path::new("-") { Handle::stdin().ok() } else { open(input) };
        input == Some(other)
    })
}

enum Destination {
    Stream(PathBuf),
    File(Draft),
}

impl Destination {
    fn of(path: &Path) -> io::Result<Self> {
        let existing = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        let is_folder = existing.as_ref().is_some_and(fs::Metadata::is_dir);
        if is_folder || path.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(io::Error::new(
                ErrorKind::IsADirectory,
                "it is a folder; give a file name",
            ));
        }
        let path = follow_links(path)?;
        match existing {
            Some(existing) if !existing.is_file() || is_descriptor(&path) => Ok(Self::Stream(path)),
            existing => Draft::new(path, existing.map(|file| file.permissions())).map(Self::File),
        }
    }
}

/// The canonical name of `path`, even if nothing is there yet. A descriptor is not followed to its
/// file.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let (Some(Ok(folder)), Some(name)) = (path.parent().map(Path::canonicalize), path.file_name())
    else {
        return Err(io::Error::new(ErrorKind::NotFound, "its folder does not exist"));
    };
    let path = folder.join(name);
    match fs::read_link(&path) {
        Ok(target) if !is_descriptor(&path) => follow_links(&folder.join(target)),
        _ => Ok(path),
    }
}

fn is_descriptor(path: &Path) -> bool {
    fs::canonicalize("/dev/fd").is_ok_and(|descriptors| path.parent() == Some(&descriptors))
}

fn open_stream(path: &Path) -> io::Result<File> {
    // A file that is opened again has a position of its own, so what is printed later would overlap.
    #[cfg(unix)]
    if is_descriptor(path) {
        use std::os::fd::AsFd;
        if path.ends_with("1") {
            return io::stdout().as_fd().try_clone_to_owned().map(File::from);
        } else if path.ends_with("2") {
            return io::stderr().as_fd().try_clone_to_owned().map(File::from);
        }
    }
    File::options().append(true).open(path)
}

/// A file's new content, under a temporary name.
struct Draft {
    path: PathBuf,
    content: NamedTempFile,
}

impl Draft {
    /// There are `permissions` if the file exists.
    fn new(path: PathBuf, permissions: Option<fs::Permissions>) -> io::Result<Self> {
        if let Some(permissions) = &permissions {
            // A rename would not ask whether the file may be changed, and the superuser always may.
            if permissions.readonly() {
                return Err(io::Error::new(ErrorKind::PermissionDenied, "the file is read-only"));
            }
            File::options().write(true).open(&path)?;
        }
        // `create_new` gives the usual permissions, where tempfile's own would be the owner's alone.
        let beside = tempfile::Builder::new()
            .prefix(".normsgd-")
            .make_in(path.parent().unwrap_or(&path), |name| File::create_new(name));
        let content = match (beside, permissions) {
            (Ok(content), None) => content,
            (Ok(content), Some(permissions)) => {
                content.as_file().set_permissions(permissions)?;
                content
            }
            (Err(error), Some(_)) if is_locked_in(&error) => {
                NamedTempFile::with_prefix("normsgd-")?
            }
            (Err(error), _) => {
                let message = format!("no file can be made in its folder: {error}");
                return Err(io::Error::new(error.kind(), message));
            }
        };
        Ok(Self { path, content })
    }

    fn publish(self) -> io::Result<()> {
        self.content.as_file().sync_all()?;
        match self.content.persist(&self.path) {
            Ok(_) => Ok(()),
            Err(refused) if is_locked_in(&refused.error) => overwrite(&self.path, refused.file),
            Err(refused) => Err(refused.error),
        }
    }
}

/// Whether the error says only that a file cannot be replaced: it is a mount point, or its folder
/// may not be changed.
fn is_locked_in(error: &io::Error) -> bool {
    use ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), ResourceBusy | CrossesDevices | PermissionDenied | ReadOnlyFilesystem)
}

fn overwrite(path: &Path, mut content: NamedTempFile) -> io::Result<()> {
    let copy = |content: &mut File| {
        let mut file = File::options().write(true).truncate(true).open(path)?;
        content.rewind()?;
        io::copy(content, &mut file)?;
        file.sync_all()
    };
    copy(content.as_file_mut()).map_err(|error| {
        // The old content may be lost by now, so the new must not be.
        content.disable_cleanup(true);
        let message = format!("{error}; the content is kept in {}", content.path().display());
        io::Error::new(error.kind(), message)
    })
}
