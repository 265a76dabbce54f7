//! Image files: frames, regions of interest and masks.

use crate::Shape;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{
    DynamicImage, ExtendedColorType, ImageDecoder, ImageEncoder, ImageFormat, ImageReader,
};
use normsgd_io::{Error, Result};
use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

/// The images in `folder`, in natural order: `frame2` comes before `frame10`.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).map_err(Error::io(folder))? {
        let entry = entry.map_err(Error::io(folder))?;
        let (name, path) = (entry.file_name().to_string_lossy().to_lowercase(), entry.path());
        if !name.starts_with('.') && ImageFormat::from_path(&path).is_ok() && !path.is_dir() {
            files.push((name, path));
        }
    }
    files.sort_by(|a, b| alphanumeric_sort::compare_str(&a.0, &b.0).then(a.1.cmp(&b.1)));
    Ok(files.into_iter().map(|(_, path)| path).collect())
}

/// An image, upright.
pub fn open(path: &Path) -> Result<(DynamicImage, Shape)> {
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
    let channels = if image.color().has_color() { 3 } else { 1 };
    let shape = Shape { width: image.width() as usize, height: image.height() as usize, channels };
    Ok((image, shape))
}

/// Whether a JPEG's last scan has no end marker. The decoder would paint the rest grey.
fn is_cut_jpeg(bytes: &[u8]) -> bool {
    let last = bytes.array_windows().rev().find(|pair| matches!(pair, [0xff, 0xd9 | 0xda]));
    bytes.starts_with(&[0xff, 0xd8]) && last == Some(&[0xff, 0xda])
}

/// The bytes of an image that must be as wide and high as `shape`, the size of `what`.
pub fn read(path: &Path, shape: Shape, what: &str) -> Result<Vec<u8>> {
    let (image, Shape { width, height, .. }) = open(path)?;
    if (width, height) != (shape.width, shape.height) {
        let sizes = format!("{width}×{height}, but {what} is {}×{}", shape.width, shape.height);
        return Err(Error::invalid(path, format!("this image is {sizes}")));
    }
    Ok(if shape.channels == 1 {
        image.into_luma8().into_raw()
    } else {
        image.into_rgb8().into_raw()
    })
}

/// A region of interest for frames of `shape`: 255 where the image is in the brighter half of its range.
pub fn read_roi(path: &Path, shape: Shape) -> Result<Vec<u8>> {
    let mut roi = read(path, Shape { channels: 1, ..shape }, "the video")?;
    let brightest = roi.iter().copied().max().unwrap_or(0);
    if brightest == 0 {
        return Err(Error::invalid(
            path,
            "the region of interest is empty: paint it white on black",
        ));
    }
    roi.iter_mut().for_each(|level| *level = if *level > brightest / 2 { 255 } else { 0 });
    Ok(roi)
}

pub fn write_png(path: &Path, pixels: &[u8], shape: Shape) -> Result<()> {
    let mut bytes = Vec::new();
    let colour = if shape.channels == 1 { ExtendedColorType::L8 } else { ExtendedColorType::Rgb8 };
    PngEncoder::new_with_quality(&mut bytes, CompressionType::Fast, FilterType::Up)
        .write_image(pixels, shape.width as u32, shape.height as u32, colour)
        .map_err(|error| Error::invalid(path, error))?;
    fs::write(path, bytes).map_err(Error::io(path))
}
