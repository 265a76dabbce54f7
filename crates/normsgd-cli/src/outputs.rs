//! Checks on output paths, made before any long work.

use anyhow::{Result, anyhow, bail};
use normsgd_io::{Files, check_writable, is_same_file};
use std::path::{Path, PathBuf};

/// Refuses an output that cannot be written, or that would replace an input or another output.
///
/// An input may be `-`, or a folder, which stands for the files that are read from it.
pub fn check<'a>(
    outputs: impl IntoIterator<Item = &'a PathBuf>,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let inputs: Vec<PathBuf> = inputs.into_iter().flat_map(|input| files_of(input)).collect();
    let input_at = |path: &Path| inputs.iter().find(|input| is_same_file(input, path));
    if let Some(input) = input_at("/dev/stdout".as_ref()) {
        bail!("{} is an input, and standard output goes to it too", input.display());
    }
    let mut taken = Vec::new();
    for path in outputs {
        let place = check_writable(path);
        let is_taken = matches!(&place, Ok(Some(place)) if taken.contains(place));
        if is_taken || input_at(path).is_some() {
            let shown = path.display();
            bail!("{shown} is already an input or an output of this command; give another name");
        }
        taken.extend(place?);
    }
    Ok(())
}

/// Refuses a folder for results that cannot be made or written to.
pub fn check_folder(path: &Path) -> Result<()> {
    let nearest = path.ancestors().find(|folder| folder.exists()).unwrap_or(".".as_ref());
    match check_writable(&nearest.join(".normsgd-check")) {
        Err(normsgd_io::Error::Io { cause, .. }) => {
            Err(anyhow!("{}: results cannot be written there ({})", path.display(), cause.kind()))
        }
        checked => Ok(checked.map(drop)?),
    }
}

/// The images in `input`, if it is a folder that has some.
pub fn frames_in(input: &Path) -> Option<Vec<PathBuf>> {
    normsgd_video::image_files(input).ok().filter(|frames| !frames.is_empty())
}

/// A folder that cannot be listed is left for its reader to refuse.
fn files_of(input: &Path) -> Vec<PathBuf> {
    if !input.is_dir() {
        return vec![input.into()];
    }
    frames_in(input).or_else(|| Some(Files::list(&[input]).ok()?.paths)).unwrap_or_default()
}

/// What a page calls its input: the file's name alone, since the page may be shared.
pub fn title(input: &Path) -> String {
    match input.file_name().unwrap_or(input.as_os_str()).to_string_lossy() {
        name if name == "-" => "standard input".into(),
        name => name.into(),
    }
}
