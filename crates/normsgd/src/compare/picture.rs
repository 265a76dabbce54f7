//! Which weights were nonzero when.

use super::Place;
use std::collections::BTreeSet;

/// A picture shows at most this many weights that the optimum keeps, and this many that it does not.
const SHOWN: (usize, usize) = (40, 80);

/// The same few weights, followed through each method's [typical](super::Trial::typical) run.
///
/// They are an even sample of the optimum's weights, from the largest down, and then of the other
/// weights that any method used.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Picture {
    /// The weights shown, each as its column and its output. Another penalty's member has its number and 0.
    pub weights: Vec<(usize, usize)>,
    /// How many of them, at the front, the optimum keeps.
    pub kept: usize,
    /// How many weights were ever used that the optimum does not keep, shown or not.
    pub strays: usize,
    /// For each method, weight shown and record: whether the weight is nonzero.
    pub nonzero: Vec<Vec<Vec<bool>>>,
    /// For each method, how many of all its weights enter or leave between two records, on average
    /// over the last quarter of the run.
    pub turnover: Vec<f64>,
}

/// A run's support at each record, a bit for each weight that screening left.
pub(super) struct Supports {
    records: Vec<Vec<u8>>,
    columns: Vec<u32>,
    outputs: usize,
}

impl Supports {
    pub fn new(records: &[Vec<u8>], columns: Vec<u32>, outputs: usize) -> Self {
        Self { records: records.to_vec(), columns, outputs }
    }

    fn history(&self, (column, output): (usize, usize)) -> Vec<bool> {
        let bit = self.columns.binary_search(&(column as u32)).map(|j| j * self.outputs + output);
        self.records.iter().map(|bits| bit.is_ok_and(|bit| is_set(bits, bit))).collect()
    }

    fn ever_used(&self) -> impl Iterator<Item = (usize, usize)> {
        let bytes = self.records.iter().map(Vec::len).max().unwrap_or(0);
        let mut any = vec![0; bytes];
        self.records
            .iter()
            .for_each(|bits| any.iter_mut().zip(bits).for_each(|(any, bits)| *any |= bits));
        let used = (0..8 * bytes).filter(move |&bit| is_set(&any, bit));
        used.map(|bit| (self.columns[bit / self.outputs] as usize, bit % self.outputs))
    }

    fn turnover(&self) -> f64 {
        let pairs = self.records[self.records.len().saturating_sub(1) * 3 / 4..].windows(2);
        let count = pairs.len().max(1) as f64;
        let changes = pairs.flat_map(|pair| pair[0].iter().zip(&pair[1]));
        changes.map(|(a, b)| f64::from((a ^ b).count_ones())).sum::<f64>() / count
    }
}

fn is_set(bits: &[u8], bit: usize) -> bool {
    bits.get(bit / 8).is_some_and(|byte| byte >> (bit % 8) & 1 == 1)
}

impl Picture {
    /// From the `optimum`'s weights, the largest first.
    pub(super) fn new(optimum: &[Place], runs: &[Supports]) -> Self {
        let support = Vec::from_iter(optimum.iter().map(|&(j, k)| (j as usize, k as usize)));
        let mut strays: BTreeSet<_> = runs.iter().flat_map(Supports::ever_used).collect();
        support.iter().for_each(|place| _ = strays.remove(place));
        let strays = Vec::from_iter(strays);

        let mut weights = evenly(&support, SHOWN.0);
        let kept = weights.len();
        weights.extend(evenly(&strays, SHOWN.1));
        let histories =
            |run: &Supports| weights.iter().map(|&weight| run.history(weight)).collect();
        Self {
            nonzero: runs.iter().map(histories).collect(),
            turnover: runs.iter().map(Supports::turnover).collect(),
            weights,
            kept,
            strays: strays.len(),
        }
    }
}

fn evenly<T: Copy>(items: &[T], most: usize) -> Vec<T> {
    let count = items.len().min(most);
    (0..count).map(|i| items[i * items.len() / count]).collect()
}
