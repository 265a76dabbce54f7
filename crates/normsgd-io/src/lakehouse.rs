//! Tables whose log says which of their Parquet files, and which rows of those, are current.

use foldhash::HashSet;
use std::path::{Path, PathBuf};

/// Each kind of table, and the folders that it keeps beside its data.
const LOGS: [(&str, &[&str]); 3] = [
    ("a Delta Lake table", &["_delta_log"]),
    ("a Hudi table", &[".hoodie"]),
    ("a Paimon table", &["snapshot", "manifest", "schema"]),
];

/// The folder and the kind of a table with a log that holds any of these Parquet files.
pub(crate) fn find<'a>(files: impl Iterator<Item = &'a Path>) -> Option<(PathBuf, &'static str)> {
    let mut seen = HashSet::default();
    let parent = |file| std::path::absolute(file).ok()?.parent()?.canonicalize().ok();
    files.filter_map(parent).find_map(|parent| {
        let mut folders = parent.ancestors().take_while(|&folder| seen.insert(folder.to_owned()));
        folders.find_map(|folder| Some((folder.into(), kind(folder)?)))
    })
}

fn kind(folder: &Path) -> Option<&'static str> {
    let has_log = |(_, names): &&(_, &[&str])| names.iter().all(|name| folder.join(name).is_dir());
    let found = LOGS.iter().find(has_log).map(|&(kind, _)| kind);
    found.or_else(|| is_iceberg(folder).then_some("an Iceberg table"))
}

fn is_iceberg(folder: &Path) -> bool {
    let mut entries = folder.join("metadata").read_dir().into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().contains(".metadata.json"))
}
