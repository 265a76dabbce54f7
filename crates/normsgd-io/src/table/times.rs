//! A table of one column, as the times that put its rows in order.

use super::calendar::{self, DateOrder};
use super::{Table, spelling, words};
use crate::Result;
use crate::text::quoted;

impl Table {
    /// A number for each row that rises with its time. Dates become seconds since 1970.
    pub(crate) fn into_times(mut self, order: Option<DateOrder>) -> Result<Vec<f64>> {
        let (words, numbers) =
            (Vec::from_iter(self.words.iter().map(|w| w.1)), self.word_numbers());
        let used = || (0..words.len()).filter(|&code| self.words.counts[code] > 0);
        let refuse = |code: usize, message: String| {
            self.word_fault(0, code, format!("gives the rows' times, but {message}"))
        };
        if let Some(code) = used().find(|&code| spelling::is_missing_number(words[code])) {
            return Err(refuse(code, "it has no value here".into()));
        }
        let read = |time: &dyn Fn(&str) -> Option<f64>| {
            let mut times = vec![f64::NAN; words.len()];
            for code in used() {
                times[code] = time(words[code]).ok_or(code)?;
            }
            Ok::<_, usize>(times)
        };
        let times = if self.column(0).any(|cell| words::code(cell).is_none()) {
            match used().find(|&code| numbers[code].is_nan()) {
                Some(code) => {
                    let word = quoted(words[code]);
                    return Err(refuse(code, format!("{word} is not a number, as others are")));
                }
                None => numbers,
            }
        } else if used().all(|code| !numbers[code].is_nan()) {
            numbers
        } else if let Ok(seconds) = read(&calendar::seconds) {
            seconds
        } else {
            let (mut readings, mut furthest) = (Vec::new(), 0);
            for order in order.map_or(DateOrder::ALL.to_vec(), |given| vec![given]) {
                match read(&|word| calendar::moment(word, order)) {
                    Ok(times) => readings.push((order, times)),
                    Err(code) => furthest = furthest.max(code),
                }
            }
            if readings.is_empty() {
                let word = quoted(words[furthest]);
                return Err(refuse(
                    furthest,
                    format!("{word} is no date written as the others are"),
                ));
            }
            let (first_order, first) = readings.remove(0);
            // Where dates have dots, the day comes first.
            let is_dotted = |code: usize| words[code].bytes().take(3).any(|byte| byte == b'.');
            let is_settled = first_order == DateOrder::Dmy && used().all(is_dotted);
            let mut rising = Vec::from_iter(used().filter(|_| !is_settled));
            rising.sort_by(|&a, &b| first[a].total_cmp(&first[b]));
            for (_, other) in &readings {
                if let Some(pair) = rising.windows(2).find(|pair| other[pair[0]] > other[pair[1]]) {
                    let (a, b) = (quoted(words[pair[0]]), quoted(words[pair[1]]));
                    let advice = "give ⟨date-order dmy⟩, mdy or ymd";
                    let message = format!("it is unclear whether {a} is before {b}; {advice}");
                    return Err(refuse(pair[0], message));
                }
            }
            first
        };
        self.read_out(&times);
        Ok(self.column(0).collect())
    }
}
