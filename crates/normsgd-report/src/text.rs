//! Numbers and names, for a person to read.

use normsgd::Method;
use normsgd::linear::{Scores, Summary};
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

/// The usual scores of a model: `AUC 0.845, accuracy 80.4%, loss 0.417`.
pub fn scores(scores: &Scores) -> String {
    // Adding 0 drops the sign of a tiny negative number.
    let thousandths = |value: f64| format!("{:.3}", (1e3 * value).round() / 1e3 + 0.0);
    let loss = scores.loss.filter(|_| scores.accuracy.is_some());
    let parts = [
        scores.auc.map(|auc| format!("AUC {}", thousandths(auc))),
        scores.accuracy.map(|accuracy| format!("accuracy {:.1}%", 100.0 * accuracy)),
        loss.map(|loss| format!("loss {}", rounded(loss, 4))),
        scores.deviance.map(|deviance| format!("deviance {}", rounded(deviance, 4))),
        scores.rmse.map(|rmse| format!("RMSE {}", rounded(rmse, 4))),
        scores.r2.map(|r2| format!("R² {}", thousandths(r2))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// The rows that a fit's held-out scores are from.
pub fn scored_rows(&Summary { held_out_rows: rows, folds, .. }: &Summary) -> String {
    match folds {
        0 => counted(rows, "test row"),
        1 => counted(rows, "row"),
        _ => format!("{} in {folds} folds", counted(rows, "row")),
    }
}

/// A method's name in prose.
pub fn name(method: Method) -> &'static str {
    match method {
        Method::NormSgd | Method::Auto => "Norm-SGD",
        Method::ProxSgd => "Prox-SGD",
        Method::Rda => "RDA",
    }
}
