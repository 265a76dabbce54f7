//! How far a pixel may stray from its background and still belong to it.

use super::{AREA, BLOCK, Cell, Fit, Plane, SIDE, blend, members, within};
use crate::model::votes::differences;
use normsgd::simd::vectorized;
use std::array::from_fn;

/// The mask is a vote among pixels, so independent noise needs few standard deviations,
const GRAIN: f32 = 1.8;
/// and noise that moves a whole block, such as leaves, needs more.
const SWAY: f32 = 3.0;
/// Codecs leave errors of this many levels around moving objects, in brightness and colour.
const FLOOR: [f32; 2] = [6.0, 4.0];
/// Beyond this many, and the sensor's noise, what looks like sway is traffic that never clears.
const CEILING: [f32; 2] = [40.0, 20.0];

/// The mean of each block.
// Inlined, it makes the compiler split the caller's loop into narrow vectors.
#[inline(never)]
fn block_means(plane: &Plane) -> [f32; 4] {
    let quarters = plane.as_chunks::<BLOCK>().0;
    from_fn(|block| {
        let row = |dy: usize| quarters[block / 2 * SIDE + 2 * dy + block % 2];
        let [a, b, c, d] = from_fn(|x| (row(0)[x] + row(1)[x]) + (row(2)[x] + row(3)[x]));
        ((a + c) + (b + d)) / (BLOCK * BLOCK) as f32
    })
}

impl Cell<'_> {
    /// For each block, the squares of the changes in brightness and colour that its noise explains.
    pub fn tolerances(&self, fit: &Fit) -> [[f32; 2]; 4] {
        let used = within(&fit.errors, 2.0 * fit.limit - fit.noise);
        let (squares, sway) = match self.channels {
            1 => self.squares::<1>(fit, members(used)),
            _ => self.squares::<3>(fit, members(used)),
        };
        let grain = squares.each_ref().map(block_means);
        let freedom = (used.count_ones() as f32 - self.lighting.rank() as f32).max(1.0);
        let ceilings = CEILING.map(|ceiling| ceiling.powi(2) + (2.0 * self.lighting.noise).powi(2));
        from_fn(|block| {
            // Colour is taken to sway in the same proportion as brightness.
            let swaying = sway[block] / grain[0][block].max(1e-6);
            let factor = (GRAIN.powi(2) + SWAY.powi(2) * swaying) / freedom;
            from_fn(|kind| (factor * grain[kind][block] + FLOOR[kind].powi(2)).min(ceilings[kind]))
        })
    }

    /// The squared changes of each pixel's brightness and colour, and of each block's brightness.
    fn squares<const C: usize>(
        &self,
        fit: &Fit,
        samples: impl Iterator<Item = usize>,
    ) -> ([Plane; 2], [f32; 4]) {
        let (mut squares, mut sway) = ([[0.0; AREA]; 2], [0.0; 4]);
        let (mut expected, mut brighter) = ([[0.0; AREA]; C], [0.0; AREA]);
        vectorized(
            #[inline(always)]
            || {
                for sample in samples {
                    let (seen, terms) = (
                        &self.patch(sample)[..C],
                        self.weights[sample].iter().copied().enumerate(),
                    );
                    for (c, expected) in expected.iter_mut().enumerate() {
                        *expected = blend(&fit.components, C, c, terms.clone());
                    }
                    for pixel in 0..AREA {
                        let (change, colour, _) = differences::<C>(
                            from_fn(|c| seen[c][pixel]),
                            from_fn(|c| expected[c][pixel]),
                        );
                        brighter[pixel] = change;
                        squares[0][pixel] += change * change;
                        squares[1][pixel] += colour;
                    }
                    sway.iter_mut()
                        .zip(block_means(&brighter))
                        .for_each(|(sum, mean)| *sum += mean * mean);
                }
            },
        );
        (squares, sway)
    }
}
