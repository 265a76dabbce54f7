//! Which format a data file has.

use crate::input::Input;
use crate::{Error, ReadOptions, Result, TextFormat, workbook};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Text(TextFormat),
    Workbook,
    Parquet,
    Npy,
    Npz,
}

impl Format {
    /// Opens an input, as UTF-8 if it is text.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<(Self, Input)> {
        normsgd::parallel::check_threads(options.threads)?;
        let (format, input) = Self::detect(path, options)?;
        let for_csv =
            options.decimal.is_some() || options.header.is_some() || !options.skip_lines.is_empty();
        if for_csv && !matches!(format, Self::Text(TextFormat::Csv) | Self::Workbook) {
            let message = "this is not CSV, so it has no header, decimal mark or lines to skip";
            return Err(Error::invalid(&input.origin.path, message));
        }
        if options.sheet.is_some() && format != Self::Workbook {
            return Err(Error::invalid(
                &input.origin.path,
                "this is not a workbook, so it has no sheets",
            ));
        }
        Ok((format, input))
    }

    fn detect(path: &Path, options: &ReadOptions) -> Result<(Self, Input)> {
        let mut input = Input::open(path)?;
        if let Some(format) = Self::binary(&mut input)? {
            return Ok((format, input));
        }
        let mut input = input.into_text(options.encoding.as_deref())?;
        let head = input.peek(8 << 10)?;
        if 8 * head.iter().filter(|&&byte| byte == 0).count() > head.len() {
            let message = "this is not LIBSVM, CSV, a workbook, Parquet, .npy or .npz data; if it is UTF-16 text, give ⟨encoding utf-16le⟩";
            return Err(Error::invalid(&input.origin.path, message));
        }
        let by_flag = options.format.or(options.separator.and(Some(TextFormat::Csv)));
        // `train.csv.svm` and `train.csv.scaled` were made from CSV, and need not be it.
        let extensions = extensions(path);
        let mut by_name = extensions.iter().map(|extension| match &**extension {
            "csv" | "tsv" => Some(TextFormat::Csv),
            "svm" | "libsvm" | "svmlight" => Some(TextFormat::Libsvm),
            _ => None,
        });
        let format = by_flag.or(by_name.next().flatten()).or_else(|| by_content(&head));
        let format = format.or(by_name.flatten().next()).unwrap_or(TextFormat::Libsvm);
        Ok((Self::Text(format), input))
    }

    pub fn binary(input: &mut Input) -> Result<Option<Self>> {
        Ok(match &input.peek(64)?[..] {
            head if workbook::starts(head) => Some(Self::Workbook),
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Some(Self::Npy),
            [b'P', b'K', 3, 4, ..] => Some(Self::Npz),
            [b'P', b'A', b'R', b'1', ..=0x1f, ..] => Some(Self::Parquet),
            _ => None,
        })
    }
}

/// A file's extensions in lower case, from the last to the first, without those of compression.
pub(crate) fn extensions(path: &Path) -> Vec<String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let all = name.split_once('.').into_iter().flat_map(|(_, rest)| rest.rsplit('.'));
    all.filter(|part| !["gz", "bz2", "xz", "zst"].contains(part)).map(String::from).collect()
}

/// LIBSVM, unless most of the lines that are more than a number have no `id:value` near their start.
/// Lone numbers could be either.
fn by_content(head: &[u8]) -> Option<TextFormat> {
    let is_pair = |word: &str| {
        let is_id = |id: &str| id == "qid" || id.parse::<u64>().is_ok();
        word.split_once(':')
            .is_some_and(|(id, value)| is_id(id) && !value.contains([':', ',', ';', '|']))
    };
    let (mut pairs, mut cells) = (0, 0);
    for line in String::from_utf8_lossy(head).split(['\n', '\r']) {
        let line = line.split('#').next().unwrap_or_default().trim();
        let words = || line.split_ascii_whitespace();
        if words().take(2).any(is_pair) && words().skip(2).take(1).all(|word| word.contains(':')) {
            pairs += 1;
        } else if !line.is_empty() && line.parse::<f64>().is_err() {
            cells += 1;
        }
    }
    (cells + pairs > 0).then_some(if cells > pairs { TextFormat::Csv } else { TextFormat::Libsvm })
}
