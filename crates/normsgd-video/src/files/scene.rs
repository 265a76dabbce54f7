//! Saved backgrounds: a line of JSON, then the components and the tolerances as little-endian `f32`.

use crate::{Scene, Shape};
use normsgd_io::{Error, Result, write_atomically};
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::Path;

const FORMAT: &str = "normsgd-background";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    #[serde(flatten)]
    shape: Shape,
    rank: usize,
}

/// Saves a video's background.
pub fn save_scene(path: &Path, scene: &Scene) -> Result<()> {
    let header =
        Header { format: FORMAT.into(), version: VERSION, shape: scene.shape, rank: scene.rank() };
    write_atomically(path, |out| {
        writeln!(out, "{}", serde_json::to_string(&header)?)?;
        let mut values = scene.components.iter().chain(scene.tolerances.as_flattened());
        values.try_for_each(|value| out.write_all(&value.to_le_bytes()))
    })
}

/// Loads what [`save_scene`] wrote.
pub fn load_scene(path: &Path) -> Result<Scene> {
    let bytes = fs::read(path).map_err(Error::io(path))?;
    let (line, body) =
        bytes.split_at(bytes.iter().position(|&b| b == b'\n').map_or(0, |end| end + 1));
    let header =
        serde_json::from_slice(line).ok().filter(|header: &Header| header.format == FORMAT);
    let Header { version, shape, rank, .. } = header
        .ok_or_else(|| Error::invalid(path, "this is not a background that normsgd saved"))?;
    if version != VERSION {
        return Err(Error::invalid(
            path,
            format!("its format is version {version}; upgrade normsgd"),
        ));
    }
    shape.check().map_err(|error| Error::invalid(path, error))?;
    if body.len() as u128 != 4 * (rank as u128 * shape.bytes() as u128 + 2 * shape.pixels() as u128)
    {
        return Err(Error::invalid(path, "the background is cut short or damaged"));
    }
    let (components, tolerances) = body.as_chunks().0.split_at(rank * shape.bytes());
    let scene = Scene {
        shape,
        components: components.iter().copied().map(f32::from_le_bytes).collect(),
        tolerances: tolerances
            .as_chunks()
            .0
            .iter()
            .map(|pair| pair.map(f32::from_le_bytes))
            .collect(),
    };
    scene.check().map_err(|error| Error::invalid(path, error))?;
    Ok(scene)
}
