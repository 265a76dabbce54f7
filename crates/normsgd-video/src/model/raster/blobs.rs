//! The connected parts of a mask.

use super::bitmap::Bitmap;
use std::ops::Range;

/// A stretch of set bits in one row.
pub struct Run {
    pub bits: Range<usize>,
    /// The index of the first run that it is connected to.
    pub blob: usize,
}

/// One connected part of a frame's mask.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Object {
    /// Its left and top pixels, and the first beyond its right and bottom.
    pub bounds: [usize; 4],
    /// The mean of its pixels' places.
    pub centre: [f32; 2],
    /// Its number of pixels.
    pub area: usize,
}

/// The least box that holds both.
pub fn union(a: [usize; 4], b: [usize; 4]) -> [usize; 4] {
    [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])]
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

    /// The blobs of a mask whose corner is at `origin`, from the largest down.
    pub fn objects(&mut self, mask: &Bitmap, [left, top]: [usize; 2]) -> Vec<Object> {
        self.find(mask);
        let (mut objects, mut places) = (Vec::new(), vec![0; self.runs.len()]);
        for (i, Run { bits, blob }) in self.runs.iter().enumerate() {
            let (x, y, len) =
                (left + bits.start % mask.pitch, top + bits.start / mask.pitch, bits.len());
            let bounds = [x, y, x + len, y + 1];
            if *blob == i {
                places[i] = objects.len();
                objects.push(Object { bounds, centre: [0.0; 2], area: 0 });
            }
            let object = &mut objects[places[*blob]];
            (object.bounds, object.area) = (union(object.bounds, bounds), object.area + len);
            let (share, centre) =
                (len as f32 / object.area as f32, [x as f32 + len as f32 / 2.0, y as f32 + 0.5]);
            object.centre =
                [0, 1].map(|i| object.centre[i] + share * (centre[i] - object.centre[i]));
        }
        objects.sort_by_key(|object| std::cmp::Reverse(object.area));
        objects
    }

    fn root(&mut self, mut run: usize) -> usize {
        while self.runs[run].blob != run {
            self.runs[run].blob = self.runs[self.runs[run].blob].blob;
            run = self.runs[run].blob;
        }
        run
    }
}
