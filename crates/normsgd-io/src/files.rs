//! The files of one data set.

use crate::{Error, Note, Result};
use foldhash::HashSet;
use normsgd::{Monitor, Progress};
use std::path::{Path, PathBuf};

const DATA_EXTENSIONS: [&str; 9] =
    ["svm", "libsvm", "svmlight", "csv", "tsv", "parquet", "pq", "npy", "npz"];

/// Files to be read one after another, as if they were one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Files {
    /// The files, in the order of their rows. There is at least one.
    pub paths: Vec<PathBuf>,
    /// What was left out.
    pub notes: Vec<Note>,
}

impl Files {
    /// These files, and those below these folders in the order of their names.
    ///
    /// In a folder, empty files and names that start with `.` or `_` are left out. So are files
    /// that are not named as data, if others are.
    pub fn list(given: &[impl AsRef<Path>]) -> Result<Self> {
        let (mut paths, mut notes) = (Vec::new(), Vec::new());
        for path in given.iter().map(AsRef::as_ref) {
            if !path.is_dir() || path == Path::new("-") {
                paths.push(path.into());
                continue;
            }
            let (data, others): (Vec<_>, Vec<_>) =
                below(path)?.into_iter().partition(|path| is_data(path));
            match (data.is_empty(), others.first()) {
                (true, None) => return Err(Error::invalid(path, "the folder holds no data")),
                (false, Some(other)) => notes.push(Note::Warning(format!(
                    "files left out for not being named as data: {}, such as {}",
                    others.len(),
                    other.display()
                ))),
                _ => {}
            }
            paths.extend(if data.is_empty() { others } else { data });
        }
        let mut seen = HashSet::default();
        let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
        match paths.iter().find(|path| !seen.insert(real(path))) {
            Some(path) => Err(Error::invalid(path, "it is given twice")),
            None if paths.is_empty() => {
                Err(normsgd::Error::Invalid("no data file is given".into()).into())
            }
            None => Ok(Self { paths, notes }),
        }
    }

    /// Each file with its share of the reading.
    pub(crate) fn shares<'a>(
        &'a self,
        monitor: &'a dyn Monitor,
    ) -> impl Iterator<Item = (&'a Path, Share<'a>)> {
        let size = |path: &PathBuf| path.metadata().map_or(0, |file| file.len()).max(1) as f64;
        let (total, mut read) = (self.paths.iter().map(size).sum::<f64>(), 0.0);
        self.paths.iter().map(move |path| {
            let share = Share { monitor, before: read, own: size(path) / total };
            read += share.own;
            (&**path, share)
        })
    }
}

/// A monitor for one file, which reports the progress through all of them.
pub(crate) struct Share<'a> {
    monitor: &'a dyn Monitor,
    before: f64,
    own: f64,
}

impl Share<'_> {
    /// The share of all the files that is read when `done` of this one is.
    pub fn of_all(&self, done: f64) -> f64 {
        (self.before + self.own * done).min(1.0)
    }
}

impl Monitor for Share<'_> {
    fn progress(&self, progress: Progress) {
        self.monitor.progress(Progress { done: self.of_all(progress.done), ..progress });
    }

    fn interrupted(&self) -> bool {
        self.monitor.interrupted()
    }
}

fn is_data(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let extension = name.rsplit('.').find(|part| !["gz", "bz2", "xz", "zst"].contains(part));
    extension.is_some_and(|extension| DATA_EXTENSIONS.contains(&extension))
}

fn below(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_shown = |entry: &walkdir::DirEntry| {
        !matches!(entry.file_name().as_encoded_bytes(), [b'.' | b'_', ..]) || entry.depth() == 0
    };
    let entries = walkdir::WalkDir::new(folder)
        .follow_links(true)
        .sort_by(|a, b| alphanumeric_sort::compare_os_str(a.file_name(), b.file_name()));
    let mut paths = Vec::new();
    for entry in entries.into_iter().filter_entry(is_shown) {
        let entry = entry.map_err(|error| Error::invalid(folder, error))?;
        let file = entry.metadata().map_err(|error| Error::invalid(folder, error))?;
        paths.extend((file.is_file() && file.len() > 0).then(|| entry.into_path()));
    }
    Ok(paths)
}
