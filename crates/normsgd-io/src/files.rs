//! The files of one data set.

use crate::format::extensions;
use crate::{Error, Message, Note, Result, lakehouse};
use foldhash::HashSet;
use normsgd::{Monitor, Progress};
use std::path::{Path, PathBuf};

const DATA_EXTENSIONS: [&str; 14] = [
    "svm", "libsvm", "svmlight", "csv", "tsv", "parquet", "pq", "npy", "npz", "xlsx", "xlsm",
    "xlsb", "xls", "ods",
];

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
    /// that are not named as data, if others are. A folder of a table with a log, such as Delta
    /// Lake's, is refused.
    pub fn list(given: &[impl AsRef<Path>]) -> Result<Self> {
        let (mut paths, mut notes) = (Vec::new(), Vec::new());
        let given = given.iter().map(AsRef::as_ref);
        // Files that are named one by one may be the current ones.
        notes.extend(in_lakehouse(given.clone()).map(|table| {
            Note::warning(format!("{table}; its log is not read, so old rows may be among these"))
        }));
        for path in given {
            if !path.is_dir() || path == Path::new("-") {
                paths.push(path.into());
                continue;
            }
            let (data, others): (Vec<_>, Vec<_>) =
                below(path)?.into_iter().partition(|path| is_named(path, &DATA_EXTENSIONS));
            if let Some(table) = in_lakehouse(data.iter().map(PathBuf::as_path)) {
                let advice = "export its current rows as Parquet or CSV";
                let message = format!("{table}, whose files may hold deleted rows; {advice}");
                return Err(Error::invalid(path, message));
            }
            match (data.is_empty(), others.first()) {
                (true, None) => return Err(Error::invalid(path, "the folder holds no data")),
                (false, Some(other)) => notes.push(Note::warning(format!(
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

    /// Reads each file in turn. The notes say which files they are about, if there are several.
    pub(crate) fn read_each(
        &self,
        monitor: &dyn Monitor,
        mut read: impl FnMut(&Path, &dyn Monitor) -> Result<Vec<Note>>,
    ) -> Result<Vec<Note>> {
        let mut found: Vec<(Note, Vec<&Path>)> = Vec::new();
        for (path, share) in self.shares(monitor) {
            for note in read(path, &share)? {
                match found.iter_mut().find(|(known, _)| *known == note) {
                    Some((_, paths)) => paths.push(path),
                    None => found.push((note, vec![path])),
                }
            }
        }
        let placed = found.into_iter().map(|(mut note, paths)| {
            let (Note::Info(text) | Note::Warning(text)) = &mut note;
            match paths[..] {
                _ if self.paths.len() == 1 => {}
                [path] => *text = Message::new(format!("{}: {}", path.display(), text.marked)),
                _ => {
                    *text = Message::new(format!("each of {} files: {}", paths.len(), text.marked))
                }
            }
            note
        });
        Ok(self.notes.iter().cloned().chain(placed).collect())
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

fn is_named(path: &Path, kinds: &[&str]) -> bool {
    extensions(path).first().is_some_and(|extension| kinds.contains(&&**extension))
}

/// Says which table with a log any of these files belongs to.
fn in_lakehouse<'a>(files: impl Iterator<Item = &'a Path>) -> Option<String> {
    let (folder, kind) =
        lakehouse::find(files.filter(|path| is_named(path, &["parquet"]) && path.is_file()))?;
    Some(format!("{} is {kind}", folder.display()))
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
