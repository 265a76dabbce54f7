//! Video as a background and a mask for each frame, and as events.
//!
//! A [`Separator`] takes a window of frames at a time.
//!
//! 1. It splits the window into shots, at cuts and camera moves, and aligns a shaking camera's frames.
//! 2. Robust PCA finds the light in some sampled frames.
//! 3. Each cell's background is the view that recurs unchanged. The samples that show it, moving or
//!    not, give each pixel's mean and tolerances. That is the [`Scene`].
//! 4. Each frame's mask is where it differs from the scene, in that frame's light.
//!
//! A [`Timeline`] follows the masks' objects, and makes events of those that travel.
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

pub(crate) mod background;
mod camera;
mod clip;
mod events;
mod light;
mod mask;
pub(crate) mod raster;
mod separated;
mod separator;
mod settings;

pub use background::scene::Scene;
pub use clip::Clip;
pub use events::timeline::{Event, PICTURES, Timeline, clock};
pub use raster::blobs::Object;
pub use raster::region::Shape;
pub use separated::{Separated, Summary, View};
pub use separator::Separator;
pub use settings::Settings;
