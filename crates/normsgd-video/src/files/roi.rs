//! A region of interest, from an image file.

use super::images::{check_size, decode};
use crate::Shape;
use normsgd_io::{Error, Result};
use std::path::Path;

/// A region of interest for frames of `shape`: 255 where the image is in the brighter half of its
/// range. What is transparent is outside, and black paint on a transparent layer is inside.
pub fn read_roi(path: &Path, shape: Shape) -> Result<Vec<u8>> {
    let image = decode(path)?.into_luma_alpha16();
    check_size(path, [image.width() as usize, image.height() as usize], shape, "the video")?;
    let mut levels =
        Vec::from_iter(image.pixels().map(|pixel| u32::from(pixel[0]) * u32::from(pixel[1])));
    if levels.iter().all(|&level| level == 0) && image.pixels().any(|pixel| pixel[1] == 0) {
        levels = image.pixels().map(|pixel| pixel[1].into()).collect();
    }
    match levels.iter().copied().max().unwrap_or(0) {
        0 => Err(Error::invalid(path, "the region of interest is empty: paint it white on black")),
        brightest => {
            Ok(levels.iter().map(|&level| if level > brightest / 2 { 255 } else { 0 }).collect())
        }
    }
}
