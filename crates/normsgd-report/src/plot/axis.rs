//! A linear or logarithmic axis that fits its values.

use crate::text::rounded;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    Linear,
    /// Linear, and reaching 0.
    FromZero,
    /// Logarithmic. Values of 0 lie on its lower edge.
    Log,
}

/// Values beyond its range lie on its edges.
#[derive(Clone, Copy)]
pub struct Axis {
    log: bool,
    /// Whether all values are whole numbers, so that ticks should be too.
    whole: bool,
    /// The ends, after any logarithm.
    low: f64,
    high: f64,
}

impl Axis {
    /// The axis of `values`, with this share of room beyond them.
    pub fn around(scale: Scale, values: impl Iterator<Item = f64>, room: f64) -> Self {
        let log = scale == Scale::Log;
        let values = Vec::from_iter(values);
        let whole = values.iter().all(|value| value.fract() == 0.0 || value.is_nan());
        let places = values.into_iter().map(|value| if log { value.log10() } else { value });
        let places = places.chain((scale == Scale::FromZero).then_some(0.0));
        let ends = places.filter(|place| place.is_finite()).map(|place| (place, place));
        let (low, high) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0.0, 1.0));
        let size = if log || high == 0.0 { 1.0 } else { high.abs() };
        let room = if high - low > 1e-9 * size { room * (high - low) } else { size / 2.0 };
        let low = if scale == Scale::FromZero && low == 0.0 { low } else { low - room };
        Self { log, whole, low, high: high + room }
    }

    fn value(&self, place: f64) -> f64 {
        if self.log { 10f64.powf(place) } else { place }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, &value: &f64, limit: (i32, i32)) -> i32 {
        let place = if self.log { value.max(0.0).log10() } else { value };
        RangedCoordf64::from(self.low..self.high).map(&place.clamp(self.low, self.high), limit)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let (most, range) = (hint.max_num_points(), self.range());
        let decades = self.high - self.low;
        if !self.log || decades < 0.7 || most == 0 {
            let mut ticks = RangedCoordf64::from(range).key_points(most);
            ticks.retain(|tick| !self.whole || (tick - tick.round()).abs() < 1e-6);
            return ticks;
        }
        let multiples: &[f64] = if decades < 2.0 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let stride = (decades / most as f64).ceil() as i32;
        let powers =
            (self.low.floor() as i32..=self.high as i32).filter(|power| power % stride == 0);
        let ticks = powers.flat_map(|power| multiples.iter().map(move |m| m * 10f64.powi(power)));
        ticks.filter(|tick| range.contains(tick)).collect()
    }

    fn range(&self) -> Range<f64> {
        self.value(self.low)..self.value(self.high)
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, &value: &f64) -> String {
        let Range { start, end } = self.range();
        let value = if !self.log && value.abs() < 1e-9 * (end - start) { 0.0 } else { value };
        let text = rounded(value, 8);
        let far = value != 0.0 && !(1e-3..1e5).contains(&value.abs());
        text.parse().ok().filter(|_| far).map_or(text, |value: f64| format!("{value:e}"))
    }
}
