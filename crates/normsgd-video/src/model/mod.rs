//! Video as a background and a mask for each frame.
//!
//! A [`Separator`] takes a window of frames at a time.
//!
//! 1. Robust PCA on a grid of pixels finds the rank, and how each component varies in time.
//! 2. The components that spread over the frame are the lighting. The rest describe objects that
//!    lingered, and are dropped.
//! 3. Every pixel is refitted to the lighting, from the frames in which its neighbourhood is clear.
//!    That is the [`Scene`].
//! 4. Each frame's mask is where it differs from the scene by more than the local noise.
//!
//! ```
//! use normsgd_video::{Clip, Separator, Settings};
//!
//! let clip = Clip::new(96, 64, 60);
//! let frames: Vec<Vec<u8>> = (0..clip.frames).map(|t| clip.frame(t).0).collect();
//! let mut separator = Separator::new(clip.shape, None, &Settings::default())?;
//! let mut masks = Vec::new();
//! separator.separate(&frames, 0, &normsgd::Silent, |done| {
//!     masks.extend(done.iter().map(|separated| separated.mask.to_vec()));
//!     Ok::<(), normsgd::Error>(())
//! })?;
//! assert!(masks.len() == 60 && masks[30].contains(&255));
//! # Ok::<(), normsgd::Error>(())
//! ```

mod bitmap;
mod blobs;
mod canvas;
mod cell;
mod clip;

mod lighting;

mod region;
mod scene;
mod separator;
mod survey;
mod votes;

pub use clip::Clip;
pub use region::Shape;
pub use scene::Scene;
pub use separator::{Separated, Separator, Settings, Summary};
