//! TIFF files page by page: a stack of frames, or one frame of signed or floating-point numbers.

use super::levels::{Image, Pixels};
use crate::Shape;
use normsgd_io::{Error, Result};
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use tiff::ColorType;
use tiff::decoder::{Decoder, DecodingResult};
use tiff::tags::Tag;

pub struct Stack {
    decoder: Decoder<BufReader<File>>,
    path: PathBuf,
    /// The pages that have been reached.
    page: usize,
}

pub fn is_tiff(path: &Path) -> bool {
    image::ImageFormat::from_path(path).is_ok_and(|format| format == image::ImageFormat::Tiff)
}

impl Stack {
    pub fn open(path: &Path) -> Result<Self> {
        let decoder = Decoder::new(BufReader::new(File::open(path).map_err(Error::io(path))?));
        let decoder = decoder
            .map_err(|error| Error::invalid(path, format!("cannot read the image: {error}")))?;
        Ok(Self { decoder, path: path.into(), page: 0 })
    }

    pub fn has_pages(&self) -> bool {
        self.decoder.more_images()
    }

    /// The number of pages, or of those before a damaged one.
    pub fn count(mut self) -> usize {
        1 + std::iter::from_fn(|| {
            (self.has_pages() && self.decoder.next_image().is_ok()).then_some(())
        })
        .count()
    }

    pub fn next(&mut self) -> Result<Option<Image>> {
        self.read().map_err(|error| {
            Error::invalid(&self.path, format!("cannot read page {}: {error}", self.page))
        })
    }

    fn read(&mut self) -> Result<Option<Image>, Box<dyn std::error::Error>> {
        self.page += 1;
        while self.page > 1 {
            if !self.has_pages() {
                return Ok(None);
            }
            self.decoder.next_image()?;
            // The lowest bit marks a preview of another page.
            if self.decoder.find_tag_unsigned::<u32>(Tag::NewSubfileType)?.unwrap_or(0) & 1 == 0 {
                break;
            }
        }
        let (channels, samples) = match self.decoder.colortype()? {
            ColorType::Gray(8 | 16 | 32 | 64) => (1, 1),
            ColorType::GrayA(8 | 16 | 32 | 64) => (1, 2),
            ColorType::RGB(8 | 16 | 32 | 64) => (3, 3),
            ColorType::RGBA(8 | 16 | 32 | 64) => (3, 4),
            other => return Err(format!("its pixels are {other:?}; save it as grey or RGB").into()),
        };
        let (width, height) = self.decoder.dimensions()?;
        let shape = Shape { width: width as usize, height: height as usize, channels };
        shape.check()?;
        let mut values = DecodingResult::U8(Vec::new());
        let layout = self.decoder.read_image_to_buffer(&mut values)?;
        if values.as_buffer(0).byte_len() < layout.complete_len {
            return Err("it is too large".into());
        }
        let [pixel, channel] = if layout.planes > 1 { [1, shape.pixels()] } else { [samples, 1] };
        let places =
            (0..shape.pixels()).flat_map(|i| (0..channels).map(move |c| i * pixel + c * channel));
        macro_rules! deep {
            ($($kind:ident),*) => {
                match values {
                    DecodingResult::U8(values) => Pixels::Bytes(places.map(|at| values[at]).collect()),
                    DecodingResult::F16(values) => Pixels::Deep(places.map(|at| values[at].to_f32()).collect()),
                    DecodingResult::F32(values) => Pixels::Deep(places.map(|at| values[at]).collect()),
                    $(DecodingResult::$kind(values) => Pixels::Deep(places.map(|at| values[at] as f32).collect()),)*
                }
            };
        }
        Ok(Some(Image { shape, pixels: deep!(U16, U32, U64, I8, I16, I32, I64, F64) }))
    }
}
