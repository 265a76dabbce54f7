//! Which samples each step sees.

use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

/// The random generator of every run. Its stream is the same on all platforms.
pub type Rng = rand_pcg::Pcg64Mcg;

/// How batches are drawn from a finite sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sampling {
    /// Each sample once per epoch, in a new order each time.
    #[default]
    Reshuffled,
    /// Independent draws, as the theory assumes.
    Replacement,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sampler {
    sampling: Sampling,
    samples: usize,
    batches: usize,
    /// A permutation of the samples, or the current batch when drawing with replacement.
    order: Vec<u32>,
    #[serde(with = "as_words")]
    rng: Rng,
}

impl Sampler {
    pub fn new(sampling: Sampling, samples: usize, batch: usize, seed: u64) -> Self {
        let len = if sampling == Sampling::Reshuffled { samples } else { batch.min(samples) };
        let (order, batches) = ((0..len as u32).collect(), samples.div_ceil(batch).max(1));
        Self { sampling, samples, batches, order, rng: Rng::seed_from_u64(seed) }
    }

    pub fn steps_per_epoch(&self) -> u64 {
        self.batches as u64
    }

    /// The batch that follows `done` steps, and the generator for any other noise in the step.
    #[inline]
    pub fn draw(&mut self, done: u64) -> (&[u32], &mut Rng) {
        if self.samples == 0 { (&[], &mut self.rng) } else { self.draw_batch(done) }
    }

    fn draw_batch(&mut self, done: u64) -> (&[u32], &mut Rng) {
        let Self { order, rng, samples, batches, .. } = self;
        if self.sampling == Sampling::Replacement {
            order.fill_with(|| rng.random_range(0..*samples as u32));
            return (order, rng);
        }
        // Batches of nearly equal size: a short last one would be a noisy step at full length.
        let index = (done % *batches as u64) as usize;
        let batch = *samples * index / *batches..*samples * (index + 1) / *batches;
        // Shuffling as we go makes part of an epoch cost only that part.
        for i in batch.clone() {
            order.swap(i, rng.random_range(i as u32..*samples as u32) as usize);
        }
        (&order[batch], rng)
    }
}

/// Few formats hold a 128-bit number, so the generator's state is saved as two halves.
mod as_words {
    use super::Rng;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(rng: &Rng, serializer: S) -> Result<S::Ok, S::Error> {
        [(rng.state() >> 64) as u64, rng.state() as u64].serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Rng, D::Error> {
        <[u64; 2]>::deserialize(deserializer)
            .map(|[high, low]| Rng::new(u128::from(high) << 64 | u128::from(low)))
    }
}
