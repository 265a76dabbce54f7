//! The output folder.
//!
//! Results are written to a hidden folder inside it, and replace the earlier ones only when they are
//! complete. A hidden list names the results that are ours, so nothing else is ever replaced.

use normsgd_io::{Error, Result, is_same_file, write_atomically};
use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

const LIST: &str = ".normsgd-results";
/// Digits in a frame's name: enough for a year of video to sort in order.
const DIGITS: usize = 9;

/// A folder of results. If it is dropped unpublished, the earlier results stay as they were.
pub struct Folder {
    path: PathBuf,
    staging: TempDir,
    /// The names of the earlier results, until they are removed. A folder of frames ends in `/`.
    earlier: Option<BTreeSet<String>>,
    names: BTreeSet<String>,
    _lock: Option<File>,
}

/// The file name of the frame at `index`.
pub fn frame_name(index: usize) -> String {
    format!("{:0DIGITS$}.png", index + 1)
}

/// The names of the results that an earlier run left in `folder`.
pub fn results_in(folder: &Path) -> Result<BTreeSet<String>> {
    let list = match fs::read_to_string(folder.join(LIST)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        list => list.map_err(Error::io(&folder.join(LIST)))?,
    };
    let is_plain = |name: &&str| {
        Path::new(name).file_name().is_some_and(|file| file == name.trim_end_matches('/'))
    };
    Ok(list.lines().filter(is_plain).map(String::from).collect())
}

/// The files that the result called `name` has in `folder`.
fn files(folder: &Path, name: &str) -> Result<Vec<PathBuf>> {
    let path = folder.join(name.trim_end_matches('/'));
    if !name.ends_with('/') || !path.is_dir() {
        return Ok(Vec::from_iter(path.symlink_metadata().is_ok().then_some(path)));
    }
    let is_frame = |file: &PathBuf| {
        let number = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".png"));
        number.is_some_and(|number| {
            number.len() >= DIGITS && number.bytes().all(|b| b.is_ascii_digit())
        })
    };
    let entries =
        fs::read_dir(&path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(Error::io(&path))?;
    files.retain(is_frame);
    files.sort();
    Ok(files)
}

impl Folder {
    /// Opens or creates the folder. It refuses if one of `inputs`, or a read-only file, is among the
    /// results to be replaced.
    pub fn open(path: &Path, inputs: &[&Path]) -> Result<Self> {
        fs::create_dir_all(path).map_err(Error::io(path))?;
        let lock = File::open(path).ok();
        if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            return Err(Error::invalid(path, "another run is writing to this folder"));
        }
        let earlier = results_in(path)?;
        let refuse = |file: &Path| {
            Err(Error::invalid(
                file,
                "the new results would replace it; choose another output folder",
            ))
        };
        for name in &earlier {
            let real = path.join(name).canonicalize().ok();
            if let Some(input) =
                inputs.iter().find(|input| real.is_some() && input.canonicalize().ok() == real)
            {
                return refuse(input);
            }
            for file in files(path, name)? {
                let is_read_only = file.metadata().is_ok_and(|file| file.permissions().readonly());
                if is_read_only || inputs.iter().any(|input| is_same_file(input, &file)) {
                    return refuse(&file);
                }
            }
        }
        let staging = TempDir::with_prefix_in(".normsgd-", path).map_err(Error::io(path))?;
        Ok(Self {
            path: path.into(),
            staging,
            earlier: Some(earlier),
            names: BTreeSet::new(),
            _lock: lock,
        })
    }

    /// Where the results end up.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Claims `name` for a result, and returns where to write it. A folder of frames ends in `/`.
    pub fn stage(&mut self, name: &str) -> Result<PathBuf> {
        let ours = self.earlier.iter().flatten().chain(&self.names).any(|known| known == name);
        if let Some(file) = files(&self.path, name)?.first().filter(|_| !ours) {
            return Err(Error::invalid(
                file,
                "normsgd did not write this; move it, or choose another output folder",
            ));
        }
        let staged = self.staging.path().join(name);
        if name.ends_with('/') {
            fs::create_dir_all(&staged).map_err(Error::io(&staged))?;
        }
        self.names.insert(name.into());
        Ok(staged)
    }

    /// Replaces the earlier results with the new ones.
    pub fn publish(mut self) -> Result<()> {
        self.publish_frames()?;
        // The list is written again for the names that a live stream's run has claimed since.
        self.write_list(&self.names)?;
        self.names.iter().try_for_each(|name| self.move_in(name))
    }

    /// Removes the earlier results, and moves in the frames written so far.
    pub(super) fn publish_frames(&mut self) -> Result<()> {
        if let Some(earlier) = self.earlier.take() {
            for name in &earlier {
                for file in files(&self.path, name)? {
                    fs::remove_file(&file).map_err(Error::io(&file))?;
                }
                // It fails, as it should, if the folder holds other files.
                let _ = fs::remove_dir(self.path.join(name));
            }
            self.write_list(&self.names)?;
        }
        self.names.iter().filter(|name| name.ends_with('/')).try_for_each(|name| self.move_in(name))
    }

    fn write_list(&self, names: &BTreeSet<String>) -> Result<()> {
        write_atomically(&self.path.join(LIST), |out| {
            names.iter().try_for_each(|name| writeln!(out, "{name}"))
        })
    }

    pub(super) fn move_in(&self, name: &str) -> Result<()> {
        let folder = if name.ends_with('/') { self.path.join(name) } else { self.path.clone() };
        files(self.staging.path(), name)?.into_iter().try_for_each(|file| {
            let target = folder.join(file.file_name().expect("it was listed"));
            fs::create_dir_all(&folder)
                .and_then(|()| fs::rename(&file, &target))
                .map_err(Error::io(&target))
        })
    }
}
