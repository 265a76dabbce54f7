//! Random tables, saved in random combinations of the ways in which people save them.

use crate::support::{nonzeros, read, rounds, streamed};
use normsgd::Rng;
use normsgd::rand::seq::{IndexedRandom, SliceRandom};
use normsgd::rand::{RngExt, SeedableRng};
use normsgd_io::ReadOptions;

#[derive(Clone, Copy)]
enum Cell {
    /// A number of hundredths.
    Amount(i64),
    Whole(i64),
    Word(&'static str),
    Flag(bool),
    Gap,
}

/// The names and the rows. The last column is the target.
fn table(rng: &mut Rng) -> (Vec<&'static str>, Vec<Vec<Cell>>) {
    let mut names = vec!["price", "net weight", "count", "town", "member"];
    names.shuffle(rng);
    names.truncate(rng.random_range(1..=5));
    names.push(["cost", "outcome"][rng.random_range(0..2)]);
    let towns =
        [["Ely", "Rye", "Bath"], ["New York", "San Jose", "Paris, TX"]][rng.random_range(0..2)];
    let gaps = [0.0, 0.1][rng.random_range(0..2)];
    let row = |i: usize, rng: &mut Rng| {
        let cell = |(j, &name): (usize, &&str)| match name {
            _ if j + 1 < names.len() && i > 3 && rng.random_bool(gaps) => Cell::Gap,
            "price" | "cost" => Cell::Amount(rng.random_range(100..900_000)),
            "net weight" => Cell::Amount(rng.random_range(-999..999)),
            "count" => Cell::Whole(rng.random_range(0..4000)),
            "town" => Cell::Word(towns[i % 3]),
            "member" => Cell::Flag(i.is_multiple_of(2)),
            _ => Cell::Word(["yes", "no"][i / 2 % 2]),
        };
        names.iter().enumerate().map(cell).collect()
    };
    let rows = (0..rng.random_range(8..40)).map(|i| row(i, rng)).collect();
    (names, rows)
}

#[derive(Debug, Default)]
struct Style {
    separator: &'static str,
    decimal_comma: bool,
    thousands: bool,
    flags: [&'static str; 2],
    gap: &'static str,
    quote_all: bool,
    padded: bool,
    trailing_separator: bool,
    index: bool,
    no_header: bool,
    repeated_header: bool,
    totals: Option<&'static str>,
    title: &'static [&'static [&'static str]],
    padded_title: bool,
    sep_line: bool,
    blank_lines: bool,
    line_end: &'static str,
    mark: bool,
    utf16: bool,
}

impl Style {
    fn clean() -> Self {
        Self { separator: ",", flags: ["0", "1"], line_end: "\n", ..Self::default() }
    }

    fn random(rng: &mut Rng) -> Self {
        const TITLES: [&[&[&str]]; 4] = [
            &[&["Sales report"]],
            &[&["Sales, by town; 2024"], &[]],
            &[&["Report"], &["Exported", "2024-01-31"], &["Rows", "120"], &[]],
            &[&[], &["Q1 2024"]],
        ];
        let [decimal_comma, thousands, padded_title, mark] = [0; 4].map(|_| rng.random_bool(0.4));
        let [quote_all, padded, trailing_separator, blank_lines] =
            [0; 4].map(|_| rng.random_bool(0.2));
        let [index, no_header, repeated, sep_line, utf16, totals] =
            [0; 6].map(|_| rng.random_bool(0.1));
        Self {
            separator: [",", ";", "\t", "|"].choose(rng).unwrap(),
            decimal_comma,
            thousands,
            flags: *[["0", "1"], ["False", "True"], ["FALSE", "TRUE"]].choose(rng).unwrap(),
            gap: ["", "NA", "#N/A", "null"].choose(rng).unwrap(),
            quote_all,
            padded,
            trailing_separator,
            index: index && !no_header,
            no_header,
            repeated_header: repeated && !no_header,
            totals: totals.then(|| *["", "Total", "Summe"].choose(rng).unwrap()),
            title: if !no_header && rng.random_bool(0.4) {
                TITLES.choose(rng).unwrap()
            } else {
                &[]
            },
            padded_title,
            sep_line,
            blank_lines,
            line_end: ["\n", "\r\n", "\r"].choose(rng).unwrap(),
            mark,
            utf16,
        }
    }

    fn spell(&self, cell: Cell) -> String {
        let (point, group) = if self.decimal_comma { (",", ".") } else { (".", ",") };
        let whole = |n: i64| {
            let mut digits = n.to_string();
            for at in (1..digits.len()).rev().skip(2).step_by(3).filter(|_| self.thousands) {
                digits.insert_str(at, group);
            }
            digits
        };
        match cell {
            Cell::Amount(n) => {
                format!(
                    "{}{}{point}{:02}",
                    if n < 0 { "-" } else { "" },
                    whole(n.abs() / 100),
                    n.abs() % 100
                )
            }
            // Alone, 1.234 is a number with decimals in any file that has no semicolons.
            Cell::Whole(n) if self.decimal_comma && self.separator != ";" => n.to_string(),
            Cell::Whole(n) => whole(n),
            Cell::Word(word) => word.into(),
            Cell::Flag(flag) => self.flags[usize::from(flag)].into(),
            Cell::Gap => self.gap.into(),
        }
    }

    fn line(&self, cells: Vec<String>) -> String {
        let quoted = |cell: String| match self.quote_all || cell.contains(self.separator) {
            true => format!("\"{cell}\""),
            false => cell,
        };
        let separator = format!("{}{}", self.separator, if self.padded { " " } else { "" });
        let end = if self.trailing_separator && !cells.is_empty() { self.separator } else { "" };
        Vec::from_iter(cells.into_iter().map(quoted)).join(&separator) + end
    }

    fn save(&self, names: &[&str], rows: &[Vec<Cell>]) -> Vec<u8> {
        let row = |label: String, cells: Vec<String>| {
            self.line(self.index.then_some(label).into_iter().chain(cells).collect())
        };
        let header = row(String::new(), names.iter().map(|name| name.to_string()).collect());
        let mut lines = Vec::from_iter(self.sep_line.then(|| format!("sep={}", self.separator)));
        for title in self.title {
            let mut cells = Vec::from_iter(title.iter().map(|cell| cell.to_string()));
            if self.padded_title {
                cells.resize(names.len() + usize::from(self.index), String::new());
            }
            lines.push(self.line(cells));
        }
        lines.extend((!self.no_header).then(|| header.clone()));
        for (i, cells) in rows.iter().enumerate() {
            lines.extend((self.repeated_header && i == 6).then(|| header.clone()));
            lines.push(row(i.to_string(), cells.iter().map(|&cell| self.spell(cell)).collect()));
            lines.extend((self.blank_lines && i % 5 == 2).then(String::new));
        }
        if let Some(label) = self.totals {
            let add = |sum, cell| match (sum, cell) {
                (Cell::Amount(a), Cell::Amount(b)) => Cell::Amount(a + b),
                (Cell::Whole(a), Cell::Whole(b)) => Cell::Whole(a + b),
                (Cell::Amount(_) | Cell::Whole(_), _) => sum,
                _ => Cell::Word(label),
            };
            let total = |j: usize| rows.iter().map(|cells| cells[j]).reduce(add).unwrap();
            let totals = Vec::from_iter((0..names.len()).map(total));
            if totals.iter().any(|total| !matches!(total, Cell::Word(_))) {
                lines.push(row(
                    label.into(),
                    totals.into_iter().map(|sum| self.spell(sum)).collect(),
                ));
            }
        }
        let mark = if self.mark || self.utf16 { "\u{feff}" } else { "" };
        let text = format!("{mark}{}{}", lines.join(self.line_end), self.line_end);
        if self.utf16 {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else {
            text.into()
        }
    }
}

#[test]
fn any_way_of_saving_gives_the_clean_rows_or_a_message() {
    let (rng, mut tried, mut refused) = (&mut Rng::seed_from_u64(0), 0, 0);
    let mut wrong = Vec::new();
    for _ in 0..rounds(3_000) {
        let (names, rows) = table(rng);
        let clean = read(Style::clean().save(&names, &rows)).unwrap();
        let (style, new_style) = (Style::random(rng), Style { totals: None, ..Style::random(rng) });
        let shown = |style: &Style| {
            format!("{:?}", String::from_utf8_lossy(&style.save(&names, &rows)).replace('\0', ""))
        };
        tried += 1 + usize::from(style.totals.is_none());
        let schema = match read(style.save(&names, &rows)) {
            Ok(dataset) => {
                if nonzeros(&dataset.x) != nonzeros(&clean.x) || dataset.y != clean.y {
                    wrong.push(format!("fitted {}", shown(&style)));
                    continue;
                }
                dataset.schema
            }
            Err(error) => {
                if !error.to_string().contains(" --") {
                    wrong.push(format!("no flag in {error:?} for {}", shown(&style)));
                }
                refused += usize::from(style.totals.is_none());
                clean.schema
            }
        };
        // New rows may be saved in yet another way.
        let all = Vec::from_iter(0..clean.x.columns() as u32);
        let new_style = Style { index: new_style.index && !style.no_header, ..new_style };
        let new_style = Style { no_header: new_style.no_header && !style.index, ..new_style };
        match streamed(new_style.save(&names, &rows), &schema, &all, &ReadOptions::default()) {
            Ok(found) if found == nonzeros(&clean.x) => {}
            Ok(_) => wrong.push(format!("predicted {} after {}", shown(&new_style), shown(&style))),
            Err(_) => refused += 1,
        }
    }
    assert!(wrong.is_empty(), "{} are wrong:\n{}", wrong.len(), wrong.join("\n"));
    assert!(25 * refused < tried, "{refused} of {tried} are refused");
}
