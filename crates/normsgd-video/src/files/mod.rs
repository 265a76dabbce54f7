//! Video frames in, and a folder of masks and videos out.

mod clock;
mod decoder;
mod encoder;
mod ffmpeg;
mod folder;
mod format;
mod frames;
mod images;
mod levels;
mod matrix;
mod results;
mod roi;
mod run;
mod sample;
mod scene;
mod stack;
mod yuv;

pub use folder::Folder;
pub use format::DEFAULT_RATE;
pub use frames::{Frames, check_rate};
pub use images::list as image_files;
pub use levels::Levels;
pub use matrix::separate_matrix;
pub use roi::read_roi;
pub use run::{Outcome, follow, separate};
pub use sample::{Miniature, Still};
pub use scene::{load_scene, save_scene, scene_file};
