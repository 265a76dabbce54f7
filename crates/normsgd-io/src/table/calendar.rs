//! Dates, times of day and durations as people write them, in seconds.

/// The order of day, month and year in a date such as `01/02/03`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum DateOrder {
    /// Day, month, year
    Dmy,
    /// Month, day, year
    Mdy,
    /// Year, month, day
    Ymd,
}

impl DateOrder {
    pub(super) const ALL: [Self; 3] = [Self::Dmy, Self::Mdy, Self::Ymd];
}

pub(crate) const DAY: f64 = 86_400.0;

const MONTHS: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

/// The position among `names` of the one that `word` abbreviates.
fn position(names: &str, word: &str) -> Option<usize> {
    let starts = |name: &str| name.get(..word.len()).is_some_and(|s| s.eq_ignore_ascii_case(word));
    let could = word.len() >= 3 && word.as_bytes()[0].is_ascii_alphabetic();
    names.split(' ').take_while(|_| could).position(starts)
}

fn digits(part: &str) -> Option<u32> {
    part.parse().ok().filter(|_| !part.starts_with('+'))
}

fn month(part: &str) -> Option<u32> {
    position(MONTHS, part).map(|k| k as u32 + 1).or(digits(part).filter(|_| part.len() <= 2))
}

/// Two digits are a year from 1969 to 2068, as in POSIX.
fn year(part: &str) -> Option<u32> {
    match (digits(part)?, part.len()) {
        (year, 4) => Some(year),
        (year, 2) => Some(year + if year < 69 { 2000 } else { 1900 }),
        _ => None,
    }
}

fn day(part: &str) -> Option<u32> {
    let number = ["st", "nd", "rd", "th"].iter().find_map(|end| part.strip_suffix(end));
    Some(number.unwrap_or(part)).filter(|part| part.len() <= 2).and_then(digits)
}

/// The seconds from 1970 to the start of a day, if there is such a day.
fn midnight(year: u32, month: u32, day: u32) -> Option<f64> {
    let month = time::Month::try_from(u8::try_from(month).ok()?).ok()?;
    let date = time::Date::from_calendar_date(year as i32, month, day.try_into().ok()?).ok()?;
    Some(f64::from(date.to_julian_day() - JULIAN_1970) * DAY)
}

const JULIAN_1970: i32 = 2_440_588;

/// The first three parts of a word, after any day of the week, and what follows them.
fn date_parts(word: &str) -> Option<([&str; 3], &str)> {
    const GAPS: [char; 5] = ['-', '/', '.', ' ', ','];
    let (mut parts, mut count, mut rest) = ([""; 3], 0, word);
    while count < 3 {
        rest = rest.trim_start_matches(GAPS);
        let is_numeric = rest.starts_with(|c: char| c.is_ascii_digit());
        let end = rest.find(|c| GAPS.contains(&c) || (is_numeric && c == 'T'));
        (parts[count], rest) = rest.split_at(end.unwrap_or(rest.len()));
        if parts[count].is_empty() {
            return None;
        }
        count += usize::from(count > 0 || position(WEEKDAYS, parts[0]).is_none());
    }
    Some((parts, rest))
}

/// A word's date and what follows it. A year of four digits at the start, or a month's name,
/// overrules the `order`.
fn date(word: &str, order: DateOrder) -> Option<(f64, &str)> {
    let ([a, b, c], rest) = date_parts(word)?;
    let (y, m, d) = match order {
        _ if a.len() == 4 && digits(a).is_some() => (a, b, c),
        _ if position(MONTHS, a).is_some() => (c, a, b),
        _ if position(MONTHS, b).is_some() => (c, b, a),
        DateOrder::Dmy => (c, b, a),
        DateOrder::Mdy => (c, a, b),
        DateOrder::Ymd => (a, b, c),
    };
    Some((midnight(year(y)?, month(m)?, day(d)?)?, rest))
}

/// Whether a word starts with a date: `2024-01-31`, `31.01.24`, `1/31/2024` or `31 Jan 2024`.
pub(crate) fn is_date(word: &str) -> bool {
    DateOrder::ALL.iter().any(|&order| date(word, order).is_some())
}

/// The seconds from 1970, in UTC, to a date with or without a time, or to a month or a quarter.
pub(super) fn moment(word: &str, order: DateOrder) -> Option<f64> {
    let Some((midnight, rest)) = date(word, order) else { return period(word) };
    let rest = rest.trim_start_matches(['T', ' ', ',']);
    if rest.is_empty() {
        return Some(midnight);
    }
    let (time, zone) = rest.split_at(rest.find(['+', '-', 'Z', 'U', 'G']).unwrap_or(rest.len()));
    Some(midnight + clock(time.trim_end())? - offset(zone)?)
}

/// The start of `2024-01`, `01/2024`, `Jan 2024` or `2024-Q1`.
fn period(word: &str) -> Option<f64> {
    let (a, b) = word.split_once(['-', '/', ' ']).or(word.split_at_checked(4))?;
    let (y, within) = if a.len() == 4 && digits(a).is_some() { (a, b) } else { (b, a) };
    let quarter = within.strip_prefix('Q').and_then(digits).filter(|q| (1..=4).contains(q));
    let month = quarter.map(|quarter| 3 * quarter - 2).or(month(within))?;
    midnight(year(y).filter(|_| y.len() == 4)?, month, 1)
}

/// How far `Z`, `UTC`, `+05:30` or `GMT-0800` is ahead of UTC.
fn offset(zone: &str) -> Option<f64> {
    let name = ["Z", "UTC", "GMT"].iter().find_map(|name| zone.strip_prefix(name));
    let zone = name.unwrap_or(zone).replace(':', "");
    let Some(amount) = zone.strip_prefix(['+', '-']) else { return zone.is_empty().then_some(0.0) };
    let (hours, minutes) =
        if amount.len() > 2 { amount.split_at_checked(2)? } else { (amount, "0") };
    let seconds = 3600.0 * f64::from(digits(hours)?) + 60.0 * f64::from(digits(minutes)?);
    Some(if zone.starts_with('-') { -seconds } else { seconds })
}

/// The seconds in `9:30`, `36:00:00.25` or `9:30 PM`.
fn clock(word: &str) -> Option<f64> {
    let half = word.split_at_checked(word.len().saturating_sub(2)).and_then(|(time, half)| {
        let is = |name: &str| half.eq_ignore_ascii_case(name);
        (is("am") || is("pm")).then(|| (time.trim_end(), is("pm")))
    });
    let mut parts = half.map_or(word, |half| half.0).splitn(3, ':');
    let (hours, minutes) = (digits(parts.next()?)?, parts.next()?);
    let hours = match half {
        Some((_, is_pm)) => Some(hours % 12 + 12 * u32::from(is_pm)).filter(|_| hours <= 12)?,
        None => hours,
    };
    let seconds = parts.next().unwrap_or("00");
    let (seconds, fraction) = seconds.split_once(['.', ',']).unwrap_or((seconds, "0"));
    let sixtieths = |part: &str| digits(part).filter(|&n| n < 60 && part.len() == 2).map(f64::from);
    let whole = 3600.0 * f64::from(hours) + 60.0 * sixtieths(minutes)? + sixtieths(seconds)?;
    let is_fraction = fraction.bytes().all(|byte| byte.is_ascii_digit());
    is_fraction.then(|| format!("{whole}.{fraction}").parse().ok())?
}

/// The seconds in a time of day or a duration: `9:30`, `1 days 02:00:00`, `3 days` or `PT1H30M`.
pub(super) fn seconds(word: &str) -> Option<f64> {
    if let Some((days, rest)) = word.split_once(" day") {
        // Python makes only the days negative.
        let rest = rest.strip_prefix('s').unwrap_or(rest).trim_start_matches([',', ' ', '+']);
        let time = if rest.is_empty() { 0.0 } else { clock(rest)? };
        return Some(f64::from(days.parse::<i32>().ok()?) * DAY + time);
    }
    let (sign, word) = word.strip_prefix('-').map_or((1.0, word), |word| (-1.0, word));
    Some(sign * word.strip_prefix('P').map_or_else(|| clock(word), iso_duration)?)
}

/// What follows the `P` in ISO 8601. Months and years have no fixed length.
fn iso_duration(word: &str) -> Option<f64> {
    let (days, mut rest) = word.split_once('T').or(word.ends_with('D').then_some((word, "")))?;
    let amount = |text: &str| text.parse().ok().filter(|n: &f64| n.is_finite() && *n >= 0.0);
    let mut total = if days.is_empty() { 0.0 } else { DAY * amount(days.strip_suffix('D')?)? };
    for (unit, length) in [('H', 3600.0), ('M', 60.0), ('S', 1.0)] {
        if let Some((count, after)) = rest.split_once(unit) {
            (total, rest) = (total + length * amount(count)?, after);
        }
    }
    (rest.is_empty() && word != "T").then_some(total)
}

/// `01:30:00`, with any decimals.
pub(crate) fn spell_clock(seconds: f64) -> String {
    let (sign, size) = (if seconds < 0.0 { "-" } else { "" }, seconds.abs().to_string());
    let (whole, decimals) = (seconds.abs() as u64, size.find('.').map_or("", |at| &size[at..]));
    format!("{sign}{:02}:{:02}:{:02}{decimals}", whole / 3600, whole / 60 % 60, whole % 60)
}

/// `2024-01-31`, or nothing for a day outside the calendar.
pub(crate) fn spell_date(days_since_1970: i64) -> String {
    let day = i32::try_from(days_since_1970).ok().and_then(|days| days.checked_add(JULIAN_1970));
    let date = day.and_then(|day| time::Date::from_julian_day(day).ok());
    date.map_or(String::new(), |date| date.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_moment_gives_its_seconds() {
        let (day, evening) = (1_706_659_200.0, 1_706_659_200.0 + 21.5 * 3600.0);
        for (word, expected) in [
            ("2024-01-31", day),
            ("2024/1/31", day),
            ("31.01.24", day),
            ("31-Jan-24", day),
            ("Wed, 31 Jan 2024 21:30:00 GMT", evening),
            ("January 31st, 2024, 9:30 PM", evening),
            ("2024-01-31T21:30:00.25Z", evening + 0.25),
            ("2024-02-01 03:00+05:30", evening),
            ("2024-01-31 13:30:00 -0800", evening),
            ("31/1/2024 12:00 am", day),
            ("2024-01", day - 30.0 * DAY),
            ("Jan 2024", day - 30.0 * DAY),
            ("2024Q2", day + 61.0 * DAY),
        ] {
            assert_eq!(moment(word, DateOrder::Dmy), Some(expected), "{word}");
        }
        assert_eq!(moment("1/31/2024", DateOrder::Mdy), Some(day));
        for word in ["1/31/2024", "30.02.2024", "2024-01-31 noon", "2024-01-31 9:30 EST", "é1é2"]
        {
            assert_eq!(moment(word, DateOrder::Dmy), None, "{word}");
        }
        assert!(!["may", "1.2.3", "10-14", "555-123-4567", "a b c"].into_iter().any(is_date));
    }

    #[test]
    fn each_spelling_of_a_duration_gives_its_seconds() {
        for (word, expected) in [
            ("1:30", 5400.0),
            ("-01:30:00", -5400.0),
            ("0 days 01:30:00.500000", 5400.5),
            ("-1 days +23:00:00", -3600.0),
            ("1 day, 1:30:00", 91_800.0),
            ("2 days", 172_800.0),
            ("P1DT1H30M", 91_800.0),
            ("PT0.5S", 0.5),
        ] {
            assert_eq!(seconds(word), Some(expected), "{word}");
        }
        for word in ["16:9", "1:75", "PT", "P1", "PD", "2 dayshifts", "1:23:45:67", "13:00 pm"] {
            assert_eq!(seconds(word), None, "{word}");
        }
    }
}
