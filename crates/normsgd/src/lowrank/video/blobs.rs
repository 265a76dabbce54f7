//! The connected parts of a mask, and of the space around them.

use std::ops::Range;

/// A stretch of equal pixels in one row.
#[derive(Clone, Copy)]
pub struct Run {
    pub y: usize,
    pub start: usize,
    pub end: usize,
    pub on: bool,
    /// The index of the first run that it is connected to.
    pub blob: usize,
}

impl Run {
    fn pixels(&self, width: usize) -> Range<usize> {
        self.y * width + self.start..self.y * width + self.end
    }
}

#[derive(Default)]
pub struct Blobs {
    pub runs: Vec<Run>,
}

impl Blobs {
    /// Splits `mask` into runs, and joins the equal ones that touch.
    pub fn find(&mut self, mask: &[u8], width: usize) {
        self.runs.clear();
        let mut above = 0..0;
        for (y, row) in mask.chunks_exact(width).enumerate() {
            let (first, mut start) = (self.runs.len(), 0);
            while start < width {
                let (end, on, blob) =
                    (start + run_length(&row[start..]), row[start] > 0, self.runs.len());
                self.runs.push(Run { y, start, end, on, blob });
                while let Some(&other) =
                    self.runs[above.clone()].first().filter(|run| run.start < end)
                {
                    if other.on == on {
                        let (a, b) = (self.root(above.start), self.root(blob));
                        self.runs[a.max(b)].blob = a.min(b);
                    }
                    if other.end > end {
                        break;
                    }
                    above.start += 1;
                }
                start = end;
            }
            above = first..self.runs.len();
        }
        (0..self.runs.len()).for_each(|i| self.runs[i].blob = self.runs[self.runs[i].blob].blob);
    }

    /// Clears the blobs that have no run, given as a range of pixels, for which `test` holds.
    pub fn keep(&self, mask: &mut [u8], width: usize, test: impl Fn(Range<usize>) -> bool) {
        let (mut kept, runs) =
            (vec![false; self.runs.len()], self.runs.iter().filter(|run| run.on));
        runs.clone().for_each(|run| kept[run.blob] = kept[run.blob] || test(run.pixels(width)));
        runs.filter(|run| !kept[run.blob]).for_each(|run| mask[run.pixels(width)].fill(0));
    }

    /// Fills the holes of at most `largest` pixels.
    pub fn fill_holes(&self, mask: &mut [u8], width: usize, largest: usize) {
        let (mut areas, runs) = (vec![0; self.runs.len()], self.runs.iter().filter(|run| !run.on));
        for run in runs.clone() {
            let open = run.start == 0
                || run.end == width
                || run.y == 0
                || (run.y + 1) * width == mask.len();
            areas[run.blob] += if open { largest + 1 } else { run.end - run.start };
        }
        runs.filter(|run| areas[run.blob] <= largest)
            .for_each(|run| mask[run.pixels(width)].fill(255));
    }

    fn root(&mut self, mut run: usize) -> usize {
        while self.runs[run].blob != run {
            self.runs[run].blob = self.runs[self.runs[run].blob].blob;
            run = self.runs[run].blob;
        }
        run
    }
}

/// The number of leading bytes that equal the first.
fn run_length(row: &[u8]) -> usize {
    let whole = 16 * row.as_chunks().0.iter().take_while(|&&chunk| chunk == [row[0]; 16]).count();
    whole + row[whole..].iter().take_while(|&&value| value == row[0]).count()
}
