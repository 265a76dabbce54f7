//! Checks on output paths, made before any long work.

use anyhow::{Result, bail};
use std::path::{Path, PathBuf};

/// Refuses an output that cannot be created, or that would replace an input or another output.
pub fn check<'a>(
    outputs: impl IntoIterator<Item = &'a PathBuf>,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let mut taken: Vec<PathBuf> =
        inputs.into_iter().filter_map(|path| path.canonicalize().ok()).collect();
    for path in outputs {
        let shown = path.display();
        if path.is_dir() {
            bail!("{shown} is a folder; give a file name");
        }
        // A device such as /dev/null holds nothing to lose.
        if path.exists() && !path.is_file() {
            continue;
        }
        let absolute = std::path::absolute(path)?;
        let (Some(Ok(folder)), Some(name)) =
            (absolute.parent().map(Path::canonicalize), path.file_name())
        else {
            bail!("{shown}: its folder does not exist");
        };
        let resolved = path.canonicalize().unwrap_or_else(|_| folder.join(name));
        if taken.contains(&resolved) {
            bail!("{shown} is already an input or an output of this command; give another name");
        }
        taken.push(resolved);
    }
    Ok(())
}

/// What a page calls its input: the file's name alone, since the page may be shared.
pub fn title(input: &Path) -> String {
    match input.file_name().unwrap_or(input.as_os_str()).to_string_lossy() {
        name if name == "-" => "standard input".into(),
        name => name.into(),
    }
}
