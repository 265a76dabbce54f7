//! What the experiments print.

pub fn heading(text: &str) {
    println!("## {text}\n");
}

/// `headings` are separated by `|`.
pub fn table(headings: &str, rows: impl IntoIterator<Item = Vec<String>>) {
    println!("| {headings} |\n|{}", " --- |".repeat(headings.split('|').count()));
    rows.into_iter().for_each(|row| println!("| {} |", row.join(" | ")));
    println!();
}

/// Each claim, and whether the figures bear it out.
pub fn verdicts<const N: usize>(claims: [(&str, bool); N]) {
    for (claim, held) in claims {
        println!("- {claim}: **{}**", if held { "held" } else { "did not hold" });
    }
    println!();
}
