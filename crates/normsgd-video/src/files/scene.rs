//! Saved backgrounds: a line of JSON, then the scene's images.
//!
//! Version 2 has bytes: the picture, two planes of tolerances, then the palettes of the blocks that
//! the header lists. Version 1 has little-endian `f32`: `rank` images, then two squared tolerances
//! for each pixel.

use crate::model::background::palette::{self, Palette};
use crate::model::background::shadow::Shadow;
use crate::{Scene, Shape};
use normsgd_io::{Error, Result, write_atomically};
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::Path;

const FORMAT: &str = "normsgd-background";
const VERSION: u32 = 2;

#[derive(Deserialize)]
struct Kind {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    #[serde(flatten)]
    shape: Shape,
    #[serde(default, skip_serializing)]
    rank: usize,
    #[serde(default)]
    shadow: Shadow,
    /// The blocks that have one.
    #[serde(default)]
    palettes: Vec<usize>,
}

/// Saves a video's background.
pub fn save_scene(path: &Path, scene: &Scene) -> Result<()> {
    write_atomically(path, |out| out.write_all(&scene_file(scene)))
}

/// What [`save_scene`] writes.
pub fn scene_file(scene: &Scene) -> Vec<u8> {
    let palettes =
        (0..scene.palettes.len()).filter(|&block| scene.palettes[block].is_some()).collect();
    let header = Header {
        format: FORMAT.into(),
        version: VERSION,
        shape: scene.shape,
        rank: 1,
        shadow: scene.shadow,
        palettes,
    };
    let line = serde_json::to_string(&header).expect("it has only numbers and a name") + "\n";
    let (picture, [luma, colour]) = (scene.picture(), &scene.tolerances);
    let palettes = scene.palettes.iter().flatten().map(|palette| &palette[..]);
    Vec::from_iter([line.as_bytes(), &picture, luma, colour].into_iter().chain(palettes)).concat()
}

/// Loads what [`save_scene`] wrote, in this or an earlier release.
pub fn load_scene(path: &Path) -> Result<Scene> {
    let bytes = fs::read(path).map_err(Error::io(path))?;
    let (line, body) =
        bytes.split_at(bytes.iter().position(|&b| b == b'\n').map_or(0, |end| end + 1));
    let kind = serde_json::from_slice(line).ok().filter(|kind: &Kind| kind.format == FORMAT);
    let read = match kind.map(|kind| kind.version) {
        Some(1) => version_1,
        Some(VERSION) => version_2,
        Some(version) => {
            return Err(Error::invalid(
                path,
                format!("its format is version {version}; upgrade normsgd"),
            ));
        }
        None => return Err(Error::invalid(path, "this is not a background that normsgd saved")),
    };
    let header =
        serde_json::from_slice(line).ok().filter(|header: &Header| header.shape.check().is_ok());
    header
        .and_then(|header| read(header, body))
        .ok_or_else(|| Error::invalid(path, "the background is cut short or damaged"))
}

fn version_2(Header { shape, shadow, palettes: blocks, .. }: Header, body: &[u8]) -> Option<Scene> {
    let (picture, rest) = body.split_at_checked(shape.bytes())?;
    let (tolerances, rest) = rest.split_at_checked(2 * shape.pixels())?;
    let (saved, []): (&[Palette], _) = rest.as_chunks() else { return None };
    let mut palettes = vec![None; palette::blocks(shape)];
    for (&block, palette) in blocks.iter().zip(saved) {
        *palettes.get_mut(block)? = Some(Box::new(*palette));
    }
    let (luma, colour) = tolerances.split_at(shape.pixels());
    let scene = Scene::new(shape, picture, [luma.into(), colour.into()]).ok()?;
    (blocks.len() == saved.len()).then_some(Scene { shadow, palettes, ..scene })
}

/// The first image is the scene in average light. The others described changes of light, which
/// are now measured in each frame.
fn version_1(Header { shape, rank, .. }: Header, body: &[u8]) -> Option<Scene> {
    let (values, []) = body.as_chunks() else { return None };
    let (images, squares) = values.split_at_checked(rank.checked_mul(shape.bytes())?)?;
    let number = |bytes: &[u8; 4]| f32::from_le_bytes(*bytes);
    let picture = Vec::from_iter(
        images.get(..shape.bytes())?.iter().map(|bytes| number(bytes).round() as u8),
    );
    let tolerances = [0, 1].map(|kind| {
        squares
            .iter()
            .skip(kind)
            .step_by(2)
            .map(|bytes| number(bytes).sqrt().round() as u8)
            .collect()
    });
    let sound = images.iter().all(|bytes| number(bytes).is_finite())
        && squares.iter().all(|bytes| number(bytes) > 0.0);
    Scene::new(shape, &picture, tolerances).ok().filter(|_| sound)
}
