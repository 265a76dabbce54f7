//! A column's categories: which spellings are one, and which one a new word is.

use super::reading::Reading;
use super::spelling;
use super::words::Word;
use foldhash::HashMap;

/// A category: all the spellings that share a key.
pub(super) struct Category<'a> {
    /// The most common spelling.
    pub name: &'a str,
    pub key: String,
    pub count: usize,
    /// Another spelling, if there is one.
    pub variant: Option<&'a str>,
}

/// The categories among these words, in an order that does not depend on the rows' order. If they
/// are taken as `written`, each word is one.
pub(super) fn gather<'a>(
    mut words: Vec<Word<'a>>,
    reading: &Reading,
    written: bool,
) -> Vec<Category<'a>> {
    words.sort_unstable_by(|a, b| b.count.cmp(&a.count).then(a.text.cmp(b.text)));
    let mut by_key: HashMap<String, Category> = HashMap::default();
    for Word { text, count, .. } in words {
        let new = Category { name: text, key: String::new(), count, variant: None };
        let merge = |known: &mut Category<'a>| {
            (known.count, known.variant) = (known.count + count, Some(text))
        };
        let key = if written { text.into() } else { reading.key(text) };
        by_key.entry(key).and_modify(merge).or_insert(new);
    }
    let with_rank = |(key, category): (String, Category<'a>)| {
        let number = key.parse().ok().filter(|number: &f64| number.is_finite());
        ((number.unwrap_or(f64::INFINITY), key.to_lowercase()), Category { key, ..category })
    };
    let mut ranked: Vec<_> = by_key.into_iter().map(with_rank).collect();
    ranked.sort_unstable_by(|(a, x), (b, y)| {
        a.0.total_cmp(&b.0).then_with(|| (&a.1, &x.key).cmp(&(&b.1, &y.key)))
    });
    ranked.into_iter().map(|(_, category)| category).collect()
}

/// Finds a word among known categories or labels.
pub(super) struct Finder<'a> {
    reading: &'a Reading,
    written: bool,
    by_name: HashMap<&'a str, usize>,
    /// None for a key that several names share.
    by_key: std::sync::OnceLock<HashMap<String, Option<usize>>>,
}

impl<'a> Finder<'a> {
    pub fn new(names: &'a [String], reading: &'a Reading, written: bool) -> Self {
        let by_name = names.iter().map(String::as_str).zip(0..).collect();
        Self { reading, written, by_name, by_key: Default::default() }
    }

    /// The position of the name that is this very word.
    pub fn exactly(&self, word: &str) -> Option<usize> {
        self.by_name.get(word).copied()
    }

    /// The position of the one name that is another spelling of this word. Another program may
    /// have turned `02134` into `2134.0`, but among names taken as written `3.10` is not `3.1`.
    pub fn loosely(&self, word: &str) -> Option<usize> {
        if self.written && spelling::to_number(word, None).is_some_and(|n| n.fract() != 0.0) {
            return None;
        }
        let by_key = self.by_key.get_or_init(|| {
            let mut by_key = HashMap::default();
            for (name, &position) in &self.by_name {
                by_key
                    .entry(self.reading.key(name))
                    .and_modify(|p| *p = None)
                    .or_insert(Some(position));
            }
            by_key
        });
        *by_key.get(&self.reading.key(word))?
    }
}
