//! Tables: named columns of numbers and text, and the encoder that turns them into a matrix.
//!
//! A CSV file, a workbook, a Parquet file and a data frame all become a [`Table`], and are
//! treated alike from there on.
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
mod categories;
mod cells;
pub(crate) mod decimal;
mod encoder;
mod header;
mod kinds;
pub(crate) mod leaks;
pub(crate) mod learn;
pub(crate) mod matching;
mod moments;
mod overflow;
mod pages;
mod profile;
mod reading;
mod roles;
mod rows;
mod series;
mod source;
pub(crate) mod spelling;
mod target;
mod times;
pub(crate) mod totals;
mod words;

pub use calendar::DateOrder;
pub use cells::Table;
pub use encoder::Encoder;
pub use profile::Profile;
pub use roles::ColumnOptions;
pub use series::Series;
pub use spelling::Decimal;

pub(crate) use binding::{Binding, Tally};
pub(crate) use cells::Use;
pub(crate) use encoder::{Column, Kind};
pub(crate) use header::{Declared, Header, listing};
pub(crate) use overflow::Overflow;
pub(crate) use reading::Reading;
pub(crate) use roles::{Role, resolver};
pub(crate) use source::{Expected, Source};
pub(crate) use target::{Targets, miscount};
