//! Tables: named columns of numbers and text, and the encoder that turns them into a matrix.
//!
//! A CSV file, a Parquet file and a data frame all become a [`Table`], and are treated alike from
//! there on.
//!
//! ```
//! use normsgd_io::table::{ColumnOptions, Encoder, Series, Table};
//!
//! let words = ["red".to_string(), "blue".to_string()];
//! let columns = [Series::Numbers(&[1.0, 2.0, 6.0]), Series::Text { codes: &[0, 1, 0], words: &words }];
//! let table = Table::from_columns("the frame", vec!["size".into(), "colour".into()], &columns)?;
//! let (encoder, x, _notes) = Encoder::fit(table, &ColumnOptions::default(), None)?;
//! assert_eq!((x.columns(), &*encoder.feature_name(1)), (3, "colour=blue"));
//! # Ok::<(), normsgd_io::Error>(())
//! ```

mod binding;
pub(crate) mod calendar;
mod cells;
mod encoder;
mod header;
mod kinds;
mod learn;
mod matching;
mod pages;
mod reader;
mod roles;
mod rows;
mod series;
mod source;
pub(crate) mod spelling;
mod target;
mod times;
mod words;

pub use calendar::DateOrder;
pub use cells::Table;
pub use encoder::Encoder;
pub use roles::ColumnOptions;
pub use series::Series;
pub use spelling::Decimal;

pub(crate) use encoder::{Column, Kind, Reading};
pub(crate) use header::Header;
pub(crate) use reader::Reader;
pub(crate) use source::{Source, read_blocks};
pub(crate) use target::Targets;
