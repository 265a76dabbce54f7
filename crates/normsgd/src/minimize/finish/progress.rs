//! How the residual has fallen.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Progress {
    /// The least residual so far, and the steps since.
    least: f64,
    pub idle: u64,
    /// How often it has fallen to a third while x looked near the solution, and to what.
    falls: u32,
    level: f64,
}

impl Progress {
    pub const NONE: Self = Self { least: f64::MAX, idle: 0, falls: 0, level: f64::MAX };

    pub fn note(&mut self, residual: f64, is_near: bool) {
        self.idle += 1;
        if residual < 0.9 * self.least {
            (self.least, self.idle) = (residual, 0);
        }
        if !is_near {
            (self.falls, self.level) = (0, f64::MAX);
        } else if residual <= self.level / 3.0 {
            (self.falls, self.level) = (self.falls + 1, residual);
        }
    }

    /// A flat valley shows only once the steep directions are solved, as a residual that stays.
    /// So x must go on looking near while the residual falls twice more, or for some steps.
    pub fn is_confirmed(self) -> bool {
        self.falls >= 3 || self.falls > 0 && self.idle >= 8
    }
}
