//! The pages of `compare`, `fit --report` and `separate`.

use crate::scratch::{B, Scratch, assert_has};
use base64::prelude::{BASE64_STANDARD, Engine};
use normsgd_video::Clip;
use serde_json::Value;
use std::io::{self, Write};
use std::process::Command;
use std::{env, fs};

/// Column names that would run in a page or a spreadsheet, and one too long for a phone.
const NAMES: [&str; 3] = [
    "</text></svg><script>alert(1)</script>",
    "=HYPERLINK(1)&amp",
    "a_name_with_no_place_to_break_that_goes_on_and_on_and_on_and_on_and_on_and_on",
];
/// Every system allows this in a file's name.
const FILE: &str = "a&lt;b'.csv";

/// A table whose label depends on the three named columns, and not on twenty others.
fn with_table() -> Scratch {
    let others: Vec<String> = (0..20).map(|j| format!("noise{j}")).collect();
    let mut text = format!("{},{},label\n", NAMES.join(","), others.join(","));
    for i in 0..400 {
        let x: Vec<f64> = (24 * i..24 * i + 24).map(|k| f64::from(k * k).sin()).collect();
        x[..23].iter().for_each(|value| text += &format!("{value:.3},"));
        text += if 2.0 * x[0] - x[1] + x[2] + x[23] > 0.0 { "yes<b>\n" } else { "no\n" };
    }
    Scratch::with(&[(FILE, &text)])
}

fn add_frames(scratch: &Scratch) {
    fs::create_dir(scratch.path("in")).unwrap();
    let clip = Clip::new(32, 24, 20);
    for t in 0..clip.frames {
        scratch
            .write(&format!("in/{t}.ppm"), [b"P6 32 24 255\n".to_vec(), clip.frame(t).0].concat());
    }
}

/// The cells of the CSV file that a page saves as `name`.
#[track_caller]
fn saved(page: &str, name: &str) -> Vec<Vec<String>> {
    let link = page.split_once(&format!("download=\"{name}\"")).expect(name).1;
    let encoded = link.split_once("base64,").unwrap().1.split_once('"').unwrap().0;
    let text = String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
    text.lines().map(|line| line.split(',').map(String::from).collect()).collect()
}

#[test]
fn a_fit_s_page_has_its_certificate_and_weights() {
    let scratch = Scratch::with(&[("b.svm", B)]);
    let json = scratch.json("fit b.svm --alpha 0.0625 --report b.html");
    let page = scratch.read("b.html");
    assert_eq!(saved(&page, "certificate.csv")[2], ["Objective", &json["objective"].to_string()]);
    let weights = saved(&page, "weights.csv");
    assert_eq!([&weights[1][0], &weights[2][0]], ["1", "(intercept)"]);
    assert!((weights[1][1].parse::<f64>().unwrap() - 4.2f64.ln()).abs() < 1e-4);
    assert_has(&page, "Convergence");

    scratch.ok("fit b.svm --alpha 1 --report b.html");
    assert_has(&scratch.read("b.html"), "It is empty");
    scratch.fails("fit b.svm --report b.svm", &["b.svm"]);
    assert_eq!(scratch.read("b.svm"), B);
}

#[test]
fn a_large_model_s_page_has_only_its_largest_weights() {
    let row = |i: usize| format!("{} {i}:1\n", i + 1);
    let scratch = Scratch::with(&[("d.svm", &(0..12_000).map(row).collect::<String>())]);
    scratch.ok("fit d.svm --loss squared --l1-ratio 0 --alpha 1e-4 --no-intercept --report d.html");
    let weights = saved(&scratch.read("d.html"), "weights.csv");
    let names = [1, 10_000, 10_001].map(|line| &weights[line][0]);
    assert_eq!(
        (names, weights.len()),
        (["11999", "2000", "(intercept)"].map(String::from).each_ref(), 10_002)
    );
}

#[test]
fn a_report_does_not_change_the_model() {
    let scratch = with_table();
    assert_eq!(scratch.weights(FILE), scratch.weights(&format!("{FILE} --report fit.html")));
}

#[test]
fn a_comparison_says_what_its_numbers_show() {
    let scratch = with_table();
    let said = scratch.ok(&format!("compare {FILE} --alpha 0.04 --test {FILE} -o c.html")).stdout;
    let page = scratch.read("c.html");
    let results = saved(&page, "results.csv");
    let number = |row: usize, column: usize| results[row][column].parse::<f64>().unwrap();
    let [norm, prox, rda, optimum] = [1, 2, 3, 4].map(|row| number(row, 1));
    assert!(norm == optimum && prox > 2.0 * optimum, "{results:?}");
    assert_has(&said, &format!("Norm-SGD keeps {norm} weights, Prox-SGD {prox} and RDA {rda}"));
    assert_eq!(
        [number(1, 2), number(1, 3), number(2, 3) - number(2, 2)],
        [0.0, 0.0, prox - optimum]
    );
    assert_has(&said, &format!("Norm-SGD has 0 extra, Prox-SGD {} and", number(2, 3)));
    assert_has(&said, "Norm-SGD has settled by epoch");
    assert_has(&said, "Prox-SGD has not settled");
    let winner = (1..=3).min_by(|&a, &b| number(a, 4).total_cmp(&number(b, 4))).unwrap();
    assert!(said.lines().nth(1).unwrap().starts_with(&results[winner][0]), "{said}");

    assert_eq!(scratch.json(&format!("fit {FILE} --alpha 0.04 -o m.json"))["nonzeros"], optimum);
    assert!((100.0 * number(4, 5) - scratch.accuracy(&format!("m.json {FILE}"))).abs() < 0.01);
    let picture = saved(&page, "nonzero-weights-of-norm-sgd.csv");
    assert_eq!(picture[1][0], NAMES[0]);
    assert!(picture[1..].iter().all(|row| row.last() == Some(&row[2])));
}

#[test]
fn a_comparison_copes_with_an_empty_model_and_refuses_bad_requests() {
    let scratch = Scratch::with(&[("b.svm", B), ("bad.svm", "1 1:1\n1 1:x\n")]);
    scratch.ok("compare b.svm --alpha 1 --seeds 1 -o c.html");
    let page = scratch.read("c.html");
    assert!(!page.contains(">NaN") && !page.contains(" NaN"));
    let constant = scratch.ok("compare b.svm --loss tanh --alpha 1 --seeds 1 -o t.html").stdout;
    assert_has(constant.lines().next().unwrap(), "every row the same class");
    scratch.fails("compare b.svm --seeds 0 -o c.html", &["seeds"]);
    scratch.fails("compare b.svm --epochs 0 -o c.html", &["epoch"]);
    scratch.fails("compare b.svm --test bad.svm -o c.html", &["bad.svm", "2"]);
    scratch.fails("compare b.svm -o b.svm", &["b.svm"]);
    scratch.fails("compare . --video --loss tanh -o c.html", &["video"]);
    assert_eq!(scratch.read("c.html"), page);
}

#[test]
fn pages_work_in_a_browser_at_a_phone_s_width() {
    let scratch = with_table();
    add_frames(&scratch);
    scratch.ok(&format!("compare {FILE} --seeds 2 --prox-factors 0.1 -o compare.html"));
    scratch.ok(&format!("fit {FILE} --alpha cv --path path.csv --report fit.html"));
    scratch.ok("compare in --seeds 1 --decades 1 --epochs 2 --pixels 100 -o video.html");
    scratch.ok("separate in -o out");
    let weights = saved(&scratch.read("fit.html"), "weights.csv");
    assert!(weights.iter().any(|row| row[0] == format!("'{}", NAMES[1])), "{weights:?}");

    let Some(seen) = inspect(&scratch, "compare.html,fit.html,video.html,out/report.html") else {
        return;
    };
    for (page, (title, plots)) in seen.iter().zip([(FILE, 11), (FILE, 4), ("in", 11), ("in", 3)]) {
        assert_eq!(page["faults"], serde_json::json!([]), "{title}");
        assert_eq!((&page["title"], &page["plots"]), (&title.into(), &plots.into()));
    }
    NAMES
        .iter()
        .chain(&["yes<b>"])
        .for_each(|name| assert_has(seen[1]["text"].as_str().unwrap(), name));
    assert_has(seen[3]["text"].as_str().unwrap(), "1 event in 0:0");
}

/// What `inspect.html` finds in each page. It says so if there is no Chromium.
fn inspect(scratch: &Scratch, pages: &str) -> Option<Vec<Value>> {
    scratch.write("inspect.html", include_str!("inspect.html").replace("PAGES", pages));
    let mut chromium = Command::new(env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    chromium.args(
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
         --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
            .split(' '),
    );
    // Chromium's sandbox does not start as root.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&fs::metadata(scratch.path("")).unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    chromium.arg(format!("--user-data-dir={}", scratch.path("profile").display()));
    let Ok(output) = chromium.arg(scratch.path("inspect.html")).output() else {
        // Written directly, so that the test harness does not hide it.
        io::stderr()
            .write_all(b"skipped: chromium is not on PATH, and CHROMIUM is not set\n")
            .unwrap();
        return None;
    };
    let dom = String::from_utf8(output.stdout).unwrap();
    let found = dom
        .split_once("<output>")
        .unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    let encoded = found.1.split_once('<').unwrap().0;
    Some(serde_json::from_slice(&BASE64_STANDARD.decode(encoded).unwrap()).unwrap())
}
