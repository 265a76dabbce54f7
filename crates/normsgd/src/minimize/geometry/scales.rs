//! The diagonal metric that gives the Hessian's rows like lengths.

use super::Geometry;
use super::little;
use super::reach::shortest;
use crate::Result;
use crate::minimize::oracle::Oracle;
use crate::minimize::vector::{add, median, minus, plus, slope, zip};

impl Geometry {
    /// One round of Ruiz's equilibration, with the rows' lengths from random moves. It returns
    /// whether the scales changed much.
    pub fn equilibrate(&mut self, oracle: &mut dyn Oracle, x: &[f64], pairs: u64) -> Result<bool> {
        let found = self.search(oracle, x, &self.scales.clone())?;
        if self.scales == self.metric {
            self.reach = found;
        }
        let reach = found.unwrap_or(little(x, &self.scales));
        let mut halves = [vec![0.0; x.len()], vec![0.0; x.len()]];
        let mut gradients = halves.clone();
        let (mut first, mut longest) = (None, 0.0_f64);
        for pair in 0..pairs {
            let here = self.draw(oracle, x)?;
            let there =
                oracle.feasible(plus(x, reach, &self.random(&self.scales)), &self.metric)?;
            let change = minus(&self.redraw(oracle, &there)?, &here);
            longest = longest.max(slope(&here, &self.scales));
            // Where f explodes, an entry counts as long but does not drown the others.
            let most = match longest > 0.0 && reach > shortest(x, &self.scales) {
                true => self.too_far(longest).powi(2),
                false => f64::MAX,
            };
            let squares = zip(&change, &self.scales, |y, d| (d * y * y).min(most));
            if squares.iter().any(|&square| square < most) {
                add(&mut halves[pair as usize % 2], 1.0, &squares);
            }
            add(
                &mut gradients[pair as usize % 2],
                1.0,
                &zip(&here, &self.scales, |g, d| d * g * g),
            );
            self.compare(&mut first, here);
        }
        // Where a loss is saturated and shows no curvature, its noisy gradients still have its scales.
        let is_unseen = |half: &Vec<f64>| half.iter().all(|&sum| sum == 0.0);
        if halves.iter().all(is_unseen) && gradients[0] != gradients[1] {
            halves = gradients;
        }
        let excesses = excesses(&halves);
        let is_large = excesses.iter().any(|excess| excess.abs() > 2_f64.ln());
        // Scales that are alike stay exactly so.
        if is_large || self.scales.iter().any(|&d| d != 1.0) {
            self.scales = zip(&self.scales, &excesses, |d, excess| d * (-excess).exp());
            self.metric.clone_from(&self.scales);
            oracle.fit_metric(&mut self.metric);
            if self.metric.windows(2).all(|pair| pair[0] == pair[1]) {
                self.metric.fill(1.0);
            }
        }
        Ok(is_large)
    }
}

/// By how much the logarithm of each row's length exceeds the median row's, as far as two
/// independent sums of its squares can tell.
fn excesses([a, b]: &[Vec<f64>; 2]) -> Vec<f64> {
    let logs = zip(a, b, |a, b| (a + b).ln() / 2.0);
    let seen =
        |values: &[f64]| values.iter().copied().filter(|v| v.is_finite()).collect::<Vec<_>>();
    let spread = |values: Vec<f64>| {
        let centre = median(values.clone()).unwrap_or(0.0);
        let squares = values.iter().map(|value| (value - centre).powi(2));
        (centre, squares.sum::<f64>() / values.len().max(1) as f64)
    };
    let (centre, variance) = spread(seen(&logs));
    let disagreements = seen(&zip(a, b, |a, b| (a / b).ln() / 4.0));
    let noise = spread(disagreements).1;
    // The share of the variance that is real, and the largest excess that noise alone would give.
    let real = (1.0 - 1.5 * noise / variance).max(0.0);
    let chance = (2.0 * noise * (a.len() as f64).ln()).sqrt();
    let excess = |j: usize| {
        let excess = logs[j] - centre;
        // A row that one half missed may look short by chance, and a longer step could diverge.
        match excess.is_finite() && (excess > 0.0 || a[j].min(b[j]) > 0.0) {
            true => (real * excess.abs()).max(excess.abs() - chance).copysign(excess),
            false => 0.0,
        }
    };
    (0..a.len()).map(excess).collect()
}
