//! Image files: frames in, and masks out.

use super::folder::results_in;
use super::levels::{Image, Levels, Pixels};
use super::stack::{Stack, is_tiff};
use crate::Shape;
use image::AnimationDecoder;
use image::codecs::gif::GifDecoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{
    DynamicImage, ExtendedColorType, ImageDecoder, ImageEncoder, ImageFormat, ImageReader,
};
use normsgd::parallel;
use normsgd_io::{Error, Result};
use std::collections::VecDeque;
use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

/// The images in `folder`, in natural order: `frame2` comes before `frame10`.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    // The results may have been written beside the frames, and one of them is an image.
    let (mut files, results) = (Vec::new(), results_in(folder)?);
    for entry in fs::read_dir(folder).map_err(Error::io(folder))? {
        let entry = entry.map_err(Error::io(folder))?;
        let (name, path) = (entry.file_name().to_string_lossy().to_lowercase(), entry.path());
        if !name.starts_with('.')
            && !results.contains(&name)
            && ImageFormat::from_path(&path).is_ok()
            && !path.is_dir()
            && !is_animation(&path)
        {
            files.push((name, path));
        }
    }
    files.sort_by(|a, b| alphanumeric_sort::compare_str(&a.0, &b.0).then(a.1.cmp(&b.1)));
    Ok(files.into_iter().map(|(_, path)| path).collect())
}

/// An animated GIF among the frames is a preview that was made of them.
fn is_animation(path: &Path) -> bool {
    let has_frames = || {
        let decoder = GifDecoder::new(std::io::BufReader::new(fs::File::open(path).ok()?)).ok()?;
        decoder.into_frames().nth(1)?.ok()
    };
    ImageFormat::from_path(path).is_ok_and(|format| format == ImageFormat::Gif)
        && has_frames().is_some()
}

/// An image, upright.
pub fn decode(path: &Path) -> Result<DynamicImage> {
    let bytes = fs::read(path).map_err(Error::io(path))?;
    let decode = || {
        let mut decoder =
            ImageReader::new(Cursor::new(&bytes)).with_guessed_format()?.into_decoder()?;
        image::Limits::default().reserve(decoder.total_bytes())?;
        let orientation = decoder.orientation()?;
        let mut image = DynamicImage::from_decoder(decoder)?;
        image.apply_orientation(orientation);
        Ok::<_, image::ImageError>(image)
    };
    let image = decode()
        .map_err(|error| Error::invalid(path, format!("cannot read the image: {error}")))?;
    if is_cut_jpeg(&bytes) {
        return Err(Error::invalid(path, "the image is cut short"));
    }
    Ok(image)
}

/// Whether a JPEG's last scan has no end marker. The decoder would paint the rest grey.
fn is_cut_jpeg(bytes: &[u8]) -> bool {
    let last = bytes.array_windows().rev().find(|pair| matches!(pair, [0xff, 0xd9 | 0xda]));
    bytes.starts_with(&[0xff, 0xd8]) && last == Some(&[0xff, 0xda])
}

/// The first image in a file, and the file's other pages.
fn open(path: &Path) -> Result<(Image, Option<Box<Stack>>)> {
    let stack = if is_tiff(path) { Stack::open(path).ok() } else { None };
    let image = match (stack, || decode(path)) {
        (None, decode) => decode()?,
        (Some(mut stack), decode) => match (!stack.has_pages()).then(decode) {
            Some(Ok(image)) => image,
            _ => return Ok((stack.next()?.expect("a file has a first page"), Some(stack.into()))),
        },
    };
    let (colour, deep) = (
        image.color().has_color(),
        image.color().bytes_per_pixel() > image.color().channel_count(),
    );
    let shape = Shape {
        width: image.width() as usize,
        height: image.height() as usize,
        channels: if colour { 3 } else { 1 },
    };
    let pixels = match (deep, colour) {
        (false, false) => Pixels::Bytes(image.into_luma8().into_raw()),
        (false, true) => Pixels::Bytes(image.into_rgb8().into_raw()),
        (true, false) => {
            Pixels::Deep(image.into_luma16().iter().map(|&level| level.into()).collect())
        }
        (true, true) => Pixels::Deep(image.into_rgb32f().into_raw()),
    };
    Ok((Image { shape, pixels }, None))
}

pub fn check_size(
    path: &Path,
    [width, height]: [usize; 2],
    shape: Shape,
    what: &str,
) -> Result<()> {
    if (width, height) != (shape.width, shape.height) {
        let sizes = format!("{width}×{height}, but {what} is {}×{}", shape.width, shape.height);
        return Err(Error::invalid(path, format!("this image is {sizes}")));
    }
    Ok(())
}

/// The images in some files, in order.
pub struct Sequence {
    pub shape: Shape,
    pub expected: usize,
    files: std::vec::IntoIter<PathBuf>,
    /// Files that have been opened, each with its next image and its other pages.
    opened: VecDeque<(PathBuf, Image, Option<Box<Stack>>)>,
    levels: Levels,
}

impl Sequence {
    /// `None` if there are no files.
    pub fn new(files: Vec<PathBuf>) -> Result<Option<Self>> {
        let (count, mut files) = (files.len(), files.into_iter());
        let Some(path) = files.next() else { return Ok(None) };
        let (image, stack) = open(&path)?;
        let expected = count * if stack.is_some() { Stack::open(&path)?.count() } else { 1 };
        Ok(Some(Self {
            shape: image.shape,
            expected,
            files,
            opened: [(path, image, stack)].into(),
            levels: Levels::default(),
        }))
    }

    /// Reads the next frames, and returns their number.
    pub fn read(&mut self, frames: &mut [Vec<u8>]) -> Result<usize> {
        for count in 0..frames.len() {
            if self.opened.is_empty() {
                let files = self.files.by_ref().take(frames.len() - count);
                let opened = parallel::map(files, |path| {
                    open(&path).map(|(image, stack)| (path, image, stack))
                });
                self.opened = opened.into_iter().collect::<Result<_>>()?;
            }
            let Some((path, Image { shape, pixels }, mut stack)) = self.opened.pop_front() else {
                return Ok(count);
            };
            check_size(&path, [shape.width, shape.height], self.shape, "the first")?;
            let bytes = self.levels.convert(pixels);
            frames[count] = match (shape.channels, self.shape.channels) {
                (1, 3) => bytes.iter().flat_map(|&level| [level; 3]).collect(),
                (3, 1) => bytes
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&pixel| image::Pixel::to_luma(&image::Rgb(pixel))[0])
                    .collect(),
                _ => bytes,
            };
            if let Some(next) = stack.as_mut().map(|stack| stack.next()).transpose()?.flatten() {
                self.opened.push_front((path, next, stack));
            }
        }
        Ok(frames.len())
    }
}

pub fn write_png(path: &Path, pixels: &[u8], shape: Shape) -> Result<()> {
    let mut bytes = Vec::new();
    let colour = if shape.channels == 1 { ExtendedColorType::L8 } else { ExtendedColorType::Rgb8 };
    PngEncoder::new_with_quality(&mut bytes, CompressionType::Fast, FilterType::Up)
        .write_image(pixels, shape.width as u32, shape.height as u32, colour)
        .map_err(|error| Error::invalid(path, error))?;
    fs::write(path, bytes).map_err(Error::io(path))
}
