//! Text that is stored as positions in a dictionary, read as those positions.
//!
//! The parquet crate gives each row its text, which would then have to be looked up again. So it is
//! shown a column of integers instead, whose dictionary is 0, 1, 2, ….

use super::types::word;
use parquet::basic::{ConvertedType, Encoding, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::Int32Type;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::RowGroupReader;
use parquet::schema::types::{ColumnDescriptor, Type};
use std::sync::Arc;

pub(super) struct Dictionary {
    pub words: Arc<[String]>,
    /// It fails at the page where the writer gave up on the dictionary.
    pub codes: ColumnReaderImpl<Int32Type>,
}

impl Dictionary {
    /// The dictionary of a column, if it is text and has one.
    pub fn open(group: &dyn RowGroupReader, leaf: usize) -> Result<Option<Self>> {
        let column = group.metadata().column(leaf).column_descr();
        if column.physical_type() != Physical::BYTE_ARRAY
            || column.converted_type() == ConvertedType::DECIMAL
        {
            return Ok(None);
        }
        let mut rest = group.get_column_page_reader(leaf)?;
        let Some(Page::DictionaryPage { buf, encoding, .. }) = rest.get_next_page()? else {
            return Ok(None);
        };
        let mut plain = &buf[..];
        let words: Arc<[String]> = std::iter::from_fn(|| {
            let len = u32::from_le_bytes(*plain.split_off(..4)?.first_chunk()?);
            plain.split_off(..len as usize).map(word)
        })
        .collect();
        let num_values = words.len() as u32;
        let buf = (0..num_values).flat_map(u32::to_le_bytes).collect();
        let first = Some(Page::DictionaryPage { buf, num_values, encoding, is_sorted: false });
        let integers = Type::primitive_type_builder("", Physical::INT32).build()?.into();
        let column = ColumnDescriptor::new(integers, column.max_def_level(), 0, "".into());
        let codes = ColumnReaderImpl::new(column.into(), Box::new(Pages { first, rest }));
        Ok(Some(Self { words, codes }))
    }
}

struct Pages {
    first: Option<Page>,
    rest: Box<dyn PageReader>,
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        if self.first.is_some() {
            return Ok(self.first.take());
        }
        let is_coded = |page: &Page| {
            page.is_data_page()
                && matches!(page.encoding(), Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY)
        };
        match self.rest.get_next_page()? {
            Some(page) if !is_coded(&page) => Err(ParquetError::EOF("the codes end".into())),
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.rest.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.rest.skip_next_page()
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}
