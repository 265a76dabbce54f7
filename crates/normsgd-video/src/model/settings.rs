//! What a caller may choose.

use normsgd::lowrank;
use serde::{Deserialize, Serialize};

/// The settings of a [`Separator`](crate::Separator). The defaults need no tuning.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Frames in a window: by default 600, or as many as fit in 512 MB.
    pub window: Option<usize>,
    /// Whether to draw each frame's background as well as its mask.
    pub backgrounds: bool,
    /// The settings of each window's robust PCA, in 8-bit levels.
    pub model: lowrank::Settings,
}

impl Default for Settings {
    fn default() -> Self {
        Self { window: None, backgrounds: true, model: lowrank::Settings::default() }
    }
}
