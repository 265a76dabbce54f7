//! One NumPy array, read a block at a time.

use crate::input::Input;
use crate::layout;
use crate::storage::{self, Floats};
use crate::table::{Series, Table};
use normsgd::linear::{Matrix, Values};
use normsgd::simd;
use npyz::{DType, Endianness, NpyFile, NpyHeader, Order, TypeChar, TypeStr};
use std::io::{self, Error, ErrorKind, Read, Result};
use std::path::Path;

const BLOCK_VALUES: usize = 1 << 15;

/// An array whose header has been read. Memory follows the values found, not the shape claimed.
pub(crate) struct Npy<R> {
    pub shape: Vec<usize>,
    pub by_columns: bool,
    header: NpyHeader,
    element: TypeStr,
    len: usize,
    unread: usize,
    bytes: Vec<u8>,
    reader: R,
}

pub(super) fn invalid(message: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidData, message.to_string())
}

fn damaged(error: Error) -> Error {
    invalid(format!("the array is damaged or cut short: {error}"))
}

impl<R: Read> Npy<R> {
    pub fn open(mut reader: R) -> Result<Self> {
        let header = NpyHeader::from_reader(&mut reader)
            .map_err(|error| invalid(format!("the array's header is damaged: {error}")))?;
        let element = match header.dtype() {
            DType::Plain(element) if !element.uses_pickled_array() => element,
            _ => {
                return Err(invalid(
                    "arrays of records or Python objects are not read; convert with astype(float) or astype(str)",
                ));
            }
        };
        let shape: Vec<usize> = header.shape().iter().map(|&side| side as usize).collect();
        let len = shape
            .iter()
            .try_fold(1usize, |len, &side| len.checked_mul(side))
            .filter(|&len| len > 0 || shape.len() == 1);
        let len =
            len.ok_or_else(|| invalid(format!("an array of shape {shape:?} cannot be used")))?;
        Ok(Self {
            shape,
            by_columns: header.order() == Order::Fortran,
            header,
            element,
            len,
            unread: len,
            bytes: Vec::new(),
            reader,
        })
    }

    /// The rows and columns of a matrix.
    pub fn sides(&self) -> Result<(usize, usize)> {
        match self.shape[..] {
            [rows, columns] => Ok((rows, columns)),
            _ => Err(invalid(format!(
                "the array has shape {:?}, but a matrix with a row for each sample is needed",
                self.shape
            ))),
        }
    }

    /// The bytes that a value may take in memory.
    pub fn value_bytes(&self) -> usize {
        self.element.size_field().clamp(4, 8) as usize
    }

    /// Appends the next `count` values.
    pub fn read(&mut self, count: usize, values: &mut Vec<f64>) -> Result<()> {
        fn convert<const N: usize>(
            bytes: &[u8],
            values: &mut Vec<f64>,
            value: impl Fn([u8; N]) -> f64,
        ) {
            let start = values.len();
            values.resize(start + bytes.len() / N, 0.0);
            let pairs = values[start..].iter_mut().zip(bytes.as_chunks().0);
            simd::vectorized(
                #[inline(always)]
                || {
                    for (out, &bytes) in pairs {
                        *out = value(bytes)
                    }
                },
            );
        }
        let size = self.element.size_field().clamp(1, 8) as usize;
        for start in (0..count).step_by(BLOCK_VALUES) {
            self.bytes.resize(BLOCK_VALUES.min(count - start) * size, 0);
            self.reader.read_exact(&mut self.bytes).map_err(damaged)?;
            if self.element.endianness() == Endianness::Big {
                self.bytes.chunks_mut(size).for_each(<[u8]>::reverse);
            }
            let bytes = &self.bytes;
            match (self.element.type_char(), self.element.size_field()) {
                (TypeChar::Float, 8) => convert(bytes, values, f64::from_le_bytes),
                (TypeChar::Float, 4) => convert(bytes, values, |b| f32::from_le_bytes(b).into()),
                (TypeChar::Float, 2) => {
                    convert(bytes, values, |b| half::f16::from_le_bytes(b).into())
                }
                (TypeChar::Int, 8) => convert(bytes, values, |b| i64::from_le_bytes(b) as f64),
                (TypeChar::Int, 4) => convert(bytes, values, |b| i32::from_le_bytes(b).into()),
                (TypeChar::Int, 2) => convert(bytes, values, |b| i16::from_le_bytes(b).into()),
                (TypeChar::Int, 1) => convert(bytes, values, |b| i8::from_le_bytes(b).into()),
                (TypeChar::Uint, 8) => convert(bytes, values, |b| u64::from_le_bytes(b) as f64),
                (TypeChar::Uint, 4) => convert(bytes, values, |b| u32::from_le_bytes(b).into()),
                (TypeChar::Uint, 2) => convert(bytes, values, |b| u16::from_le_bytes(b).into()),
                (TypeChar::Uint | TypeChar::Bool, 1) => convert(bytes, values, |[b]| b.into()),
                _ => {
                    return Err(invalid(format!(
                        "the array's type is {}, but real numbers are needed",
                        self.element
                    )));
                }
            }
        }
        self.unread -= count;
        if self.unread == 0 {
            // An archive or a compressed stream tests its checksum only when its end is read.
            io::copy(&mut self.reader, &mut io::sink()).map_err(damaged)?;
        }
        Ok(())
    }

    /// Gives `take` all the values, in blocks, with the share of them that has been read.
    fn for_each_block(&mut self, mut take: impl FnMut(&[f64], f64) -> Result<()>) -> Result<()> {
        let mut block = Vec::new();
        for start in (0..self.len).step_by(BLOCK_VALUES) {
            block.clear();
            self.read(BLOCK_VALUES.min(self.len - start), &mut block)?;
            take(&block, (start + block.len()) as f64 / self.len as f64)?;
        }
        Ok(())
    }

    pub fn floats(&mut self) -> Result<Floats> {
        let mut floats = Floats::default();
        self.for_each_block(|block, done| {
            floats.extend(block, done);
            Ok(())
        })?;
        Ok(floats)
    }

    /// The values, which must be whole numbers below `end`.
    pub fn indices<T: bytemuck::Pod>(
        &mut self,
        end: usize,
        narrow: impl Fn(f64) -> T,
    ) -> Result<Vec<T>> {
        let mut indices = Vec::new();
        self.for_each_block(|block, done| {
            let is_index = |&value: &f64| (value < end as f64) & (value.floor() == value.abs());
            if !simd::vectorized(
                #[inline(always)]
                || block.iter().fold(true, |all, value| all & is_index(value)),
            ) {
                return Err(invalid("the sparse matrix is damaged: an index lies outside it"));
            }
            storage::reserve(&mut indices, block.len(), done);
            indices.extend(block.iter().map(|&value| narrow(value)));
            Ok(())
        })?;
        Ok(indices)
    }

    /// The whole matrix, row by row.
    pub fn matrix(&mut self) -> Result<Matrix<'static>> {
        self.sides()?;
        let values = self.floats()?;
        self.arrange(values.into())
    }

    fn arrange(&self, values: Values<'static>) -> Result<Matrix<'static>> {
        let (rows, columns) = self.sides()?;
        let values = match values {
            Values::F32(values) if self.by_columns => layout::dense(&values, rows).into(),
            Values::F64(values) if self.by_columns => layout::dense(&values, rows).into(),
            values => values,
        };
        Matrix::dense(rows, columns, values).map_err(invalid)
    }

    /// The values of an array of text.
    pub fn strings(mut self) -> Result<Vec<String>> {
        let mut bytes = Vec::new();
        self.reader.read_to_end(&mut bytes).map_err(damaged)?;
        if self
            .element
            .num_bytes()
            .filter(|&size| size > 0)
            .and_then(|size| size.checked_mul(self.len))
            != Some(bytes.len())
        {
            return Err(invalid("the array is damaged or cut short"));
        }
        NpyFile::with_header(self.header, &bytes[..]).into_vec()
    }

    /// A vector of numbers or text, as a table with one column.
    pub fn column(mut self, path: &Path, name: &str) -> crate::Result<Table> {
        let table = |series| Table::from_columns(path, vec![name.into()], &[series]);
        if !matches!(self.shape[..], [_] | [_, 1]) {
            let message = format!(
                "the {name} array has shape {:?}, but one value for each row is needed",
                self.shape
            );
            Err(crate::Error::invalid(path, message))
        } else if matches!(self.element.type_char(), TypeChar::UnicodeStr | TypeChar::ByteStr) {
            let words = self.strings().map_err(crate::Error::io(path))?;
            table(Series::Text {
                codes: &(0..words.len() as i64).collect::<Vec<_>>(),
                words: &words,
            })
        } else {
            let mut values = Vec::new();
            self.read(self.len, &mut values).map_err(crate::Error::io(path))?;
            table(Series::Numbers(&values))
        }
    }

    /// [`Self::column`], or a table for each column of a matrix.
    pub fn columns(mut self, path: &Path, name: &str) -> crate::Result<Vec<Table>> {
        let [rows, width @ (2..)] = self.shape[..] else {
            return Ok(vec![self.column(path, name)?]);
        };
        let mut all = Vec::new();
        self.read(self.len, &mut all).map_err(crate::Error::io(path))?;
        let (across, down) = if self.by_columns { (rows, 1) } else { (1, width) };
        let column = |k: usize| {
            let values = Vec::from_iter((0..rows).map(|i| all[k * across + i * down]));
            Table::from_columns(path, vec![format!("{name}[{k}]")], &[Series::Numbers(&values)])
        };
        (0..width).map(column).collect()
    }
}

impl Npy<Input> {
    /// [`Self::matrix`], with no conversion if a plain file holds floats as memory does.
    pub fn matrix_from_file(&mut self) -> Result<Matrix<'static>> {
        let is_native = self.element.endianness() == Endianness::of_machine();
        let values = match (self.element.type_char(), self.element.size_field()) {
            (TypeChar::Float, 4) if is_native => {
                self.reader.next_items::<f32>(self.len)?.map(Values::from)
            }
            (TypeChar::Float, 8) if is_native => {
                self.reader.next_items(self.len)?.map(storage::narrowest)
            }
            _ => None,
        };
        match values {
            Some(values) => self.arrange(values),
            None => self.matrix(),
        }
    }
}
