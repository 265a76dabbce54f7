//! The connected parts of a mask.

use super::bitmap::Bitmap;
use std::ops::Range;

/// A stretch of set bits in one row.
pub struct Run {
    pub bits: Range<usize>,
    /// The index of the first run that it is connected to.
    pub blob: usize,
}

#[derive(Default)]
pub struct Blobs {
    pub runs: Vec<Run>,
}

impl Blobs {
    /// Splits `mask` into runs, and joins the ones that touch.
    pub fn find(&mut self, mask: &Bitmap) {
        self.runs.clear();
        let mut above = 0;
        mask.each_run(|Range { start, end }| {
            let blob = self.runs.len();
            self.runs.push(Run { bits: start..end, blob });
            while self.runs[above].bits.end + mask.pitch <= start {
                above += 1;
            }
            let mut other = above;
            while self.runs[other].bits.start + mask.pitch < end {
                let (a, b) = (self.root(other), self.root(blob));
                self.runs[a.max(b)].blob = a.min(b);
                other += 1;
            }
        });
        (0..self.runs.len()).for_each(|i| self.runs[i].blob = self.runs[self.runs[i].blob].blob);
    }

    /// Clears the blobs whose runs weigh no more than `limit` together.
    pub fn clear(
        &mut self,
        mask: &mut Bitmap,
        limit: usize,
        weight: impl Fn(Range<usize>) -> usize,
    ) {
        self.find(mask);
        let mut weights = vec![0; self.runs.len()];
        for run in &self.runs {
            if weights[run.blob] <= limit {
                weights[run.blob] += weight(run.bits.clone());
            }
        }
        let light = self.runs.iter().filter(|run| weights[run.blob] <= limit);
        light.for_each(|run| mask.flip(run.bits.clone()));
    }

    fn root(&mut self, mut run: usize) -> usize {
        while self.runs[run].blob != run {
            self.runs[run].blob = self.runs[self.runs[run].blob].blob;
            run = self.runs[run].blob;
        }
        run
    }
}
