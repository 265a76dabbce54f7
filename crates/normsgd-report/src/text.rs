//! Numbers and names, for a person to read.

use normsgd::Method;
pub use normsgd_io::printable;

/// A number to so many significant digits.
pub fn rounded(value: f64, digits: usize) -> String {
    let value: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    match value == 0.0 || (1e-4..1e9).contains(&value.abs()) {
        true => value.to_string(),
        false => format!("{value:e}"),
    }
}

/// A share in percent, to so many significant digits.
pub fn percent(share: f64, digits: usize) -> String {
    rounded(100.0 * share, digits) + "%"
}

/// A count with commas between the thousands.
pub fn grouped(count: usize) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), count % 1000),
    }
}

/// A count with its noun: `1 row`, `32,561 rows`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// A method's name in prose.
pub fn name(method: Method) -> &'static str {
    match method {
        Method::NormSgd => "Norm-SGD",
        Method::ProxSgd => "Prox-SGD",
        Method::Rda => "RDA",
    }
}
