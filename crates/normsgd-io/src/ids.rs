//! From the ids of a file, which may be any `u64`, to compact column numbers in the same order.

use foldhash::HashMap;
use normsgd::linear::Matrix;

/// Smaller ids are kept as bits, and larger ones in a hash map.
const SMALL: u64 = 1 << 27;

/// The ids seen so far. Each has a code that stays the same as more are added.
#[derive(Debug, Default)]
pub(crate) struct IdSet {
    small: Vec<u64>,
    large: HashMap<u64, u32>,
}

impl IdSet {
    /// The most ids of any size that always get distinct codes.
    pub const CAPACITY: usize = 4_000_000_000;

    /// Adds an id, and returns its code.
    #[inline(always)]
    pub fn insert(&mut self, id: u64) -> u32 {
        self.small_code(id).unwrap_or_else(|| self.insert_slowly(id))
    }

    pub fn len(&self) -> usize {
        self.large.len() + self.small.iter().map(|bits| bits.count_ones() as usize).sum::<usize>()
    }

    pub fn is_full(&self) -> bool {
        self.large.len() > Self::CAPACITY
    }

    #[inline(always)]
    fn small_code(&self, id: u64) -> Option<u32> {
        let bits = self.small.get(usize::try_from(id / 64).ok()?)?;
        (bits >> (id % 64) & 1 == 1).then_some(id as u32)
    }

    fn insert_slowly(&mut self, id: u64) -> u32 {
        if id >= SMALL {
            let next = SMALL as u32 + self.large.len() as u32;
            return *self.large.entry(id).or_insert(next);
        }
        let word = id as usize / 64;
        if word >= self.small.len() {
            self.small.resize(word + 1, 0);
        }
        self.small[word] |= 1 << (id % 64);
        id as u32
    }

    /// The ids in rising order, and the map to their positions in that order.
    pub fn number(self) -> (Vec<u64>, Numbering) {
        let (mut ids, mut before) = (Vec::new(), Vec::with_capacity(self.small.len()));
        for (word, mut bits) in (0..).zip(self.small.iter().copied()) {
            before.push(ids.len() as u32);
            while bits != 0 {
                ids.push(64 * word + u64::from(bits.trailing_zeros()));
                bits &= bits - 1;
            }
        }
        let small = ids.len();
        ids.extend(self.large.keys());
        ids[small..].sort_unstable();
        let mut large = vec![0; self.large.len()];
        for (column, id) in ids.iter().enumerate().skip(small) {
            large[self.large[id] as usize - SMALL as usize] = column as u32;
        }
        let columns = ids.len();
        (ids, Numbering { set: self, before, large, columns })
    }
}

/// The column of each id of a finished [`IdSet`].
#[derive(Debug)]
pub(crate) struct Numbering {
    set: IdSet,
    /// The number of ids below each word of bits.
    before: Vec<u32>,
    large: Vec<u32>,
    columns: usize,
}

impl Numbering {
    pub fn new(ids: impl IntoIterator<Item = u64>) -> Self {
        let mut set = IdSet::default();
        ids.into_iter().for_each(|id| _ = set.insert(id));
        set.number().1
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub fn column_of_code(&self, code: u32) -> u32 {
        let word = code as usize / 64;
        match self.set.small.get(word) {
            Some(bits) => self.before[word] + (bits & !(u64::MAX << (code % 64))).count_ones(),
            None => self.large[code as usize - SMALL as usize],
        }
    }

    /// The matrix of these rows of ids and values. Ids that have no column are left out.
    pub fn select(
        &self,
        rows: impl Iterator<Item = impl Iterator<Item = (u64, f64)>>,
    ) -> normsgd::Result<Matrix<'static>> {
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in rows {
            for (column, value) in
                row.filter_map(|(id, value)| Some((self.column_of_id(id)?, value)))
            {
                indices.push(column);
                values.push(value);
            }
            starts.push(indices.len());
        }
        Matrix::sparse(self.columns, starts, indices, values)
    }

    #[inline(always)]
    pub fn column_of_id(&self, id: u64) -> Option<u32> {
        let code = if id < SMALL { self.set.small_code(id)? } else { *self.set.large.get(&id)? };
        Some(self.column_of_code(code))
    }
}
