//! Workbooks, against their CSV export.

use crate::support::{assert_refused, damaged, notes, options, read, read_with, rounds};
use normsgd::Rng;
use normsgd::rand::SeedableRng;
use std::io::{Cursor, Write};
use zip::write::{SimpleFileOptions, ZipWriter};

const MAIN: &str = r#"xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main""#;
const LINKS: &str = r#"xmlns="http://schemas.openxmlformats.org/package/2006/relationships""#;
const OFFICE: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

/// An xlsx file of named sheets, each given as cells between `|`. A cell that starts with `d` or
/// `t` and goes on with a number has the format of a date or a time.
fn xlsx(sheets: &[(&str, &str)]) -> Vec<u8> {
    let cell = |i: usize, (j, cell): (usize, &str)| {
        let at = format!("{}{i}", char::from(b'A' + j as u8));
        let is_number = |text: &str| text.parse::<f64>().is_ok();
        match (cell, cell.split_at_checked(1)) {
            ("", _) => String::new(),
            ("TRUE" | "FALSE", _) => {
                format!(r#"<c r="{at}" t="b"><v>{}</v></c>"#, u8::from(cell == "TRUE"))
            }
            (_, Some(("#", _))) => format!(r#"<c r="{at}" t="e"><v>{cell}</v></c>"#),
            (_, Some((style @ ("d" | "t"), days))) if is_number(days) => {
                format!(r#"<c r="{at}" s="{}"><v>{days}</v></c>"#, 1 + u8::from(style == "t"))
            }
            _ if is_number(cell) => format!(r#"<c r="{at}"><v>{cell}</v></c>"#),
            _ => format!(r#"<c r="{at}" t="inlineStr"><is><t>{cell}</t></is></c>"#),
        }
    };
    let (mut parts, mut listed, mut links) = (Vec::new(), String::new(), String::new());
    for (k, (name, text)) in (1..).zip(sheets) {
        let row = |(i, line): (usize, &str)| {
            let cells: String = line.split('|').enumerate().map(|each| cell(i, each)).collect();
            format!(r#"<row r="{i}">{cells}</row>"#)
        };
        let rows: String = (1..).zip(text.lines()).map(row).collect();
        let sheet = format!("<worksheet {MAIN}><sheetData>{rows}</sheetData></worksheet>");
        parts.push((format!("xl/worksheets/{k}.xml"), sheet));
        listed += &format!(r#"<sheet name="{name}" sheetId="{k}" r:id="r{k}"/>"#);
        links += &format!(
            r#"<Relationship Id="r{k}" Type="{OFFICE}/worksheet" Target="worksheets/{k}.xml"/>"#
        );
    }
    let book = format!(
        r#"<Relationship Id="r" Type="{OFFICE}/officeDocument" Target="xl/workbook.xml"/>"#
    );
    let formats = r#"<xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="21"/>"#;
    for (name, xml) in [
        ("_rels/.rels", format!("<Relationships {LINKS}>{book}</Relationships>")),
        (
            "xl/workbook.xml",
            format!(r#"<workbook {MAIN} xmlns:r="{OFFICE}"><sheets>{listed}</sheets></workbook>"#),
        ),
        ("xl/_rels/workbook.xml.rels", format!("<Relationships {LINKS}>{links}</Relationships>")),
        ("xl/styles.xml", format!("<styleSheet {MAIN}><cellXfs>{formats}</cellXfs></styleSheet>")),
    ] {
        parts.push((name.into(), xml));
    }
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in parts {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

const SHEET: &str = "\
size|town|member|day|start|y
1.234|Ely, \"old\"|TRUE|d45322|t0.25|no
#DIV/0!|Rye|FALSE|d45323|t0.5|yes
-4|Rye|TRUE|d45324.5|t0.625|yes
";

#[test]
fn a_sheet_is_read_as_its_export() {
    let csv = "size,town,member,day,start,y\n1.234,\"Ely, \"\"old\"\"\",1,2024-01-31,6:00,no\n\
               ,Rye,0,2024-02-01,12:00,yes\n-4,Rye,1,2024-02-02 12:00,15:00,yes\n";
    let expected = read(csv).unwrap();
    let moved: String = SHEET.lines().map(|line| format!("||{line}\n")).collect();
    for sheets in [
        &[("data", SHEET)][..],
        &[("data", &format!("\n\n{moved}"))],
        &[
            ("about", "Customers\nby town"),
            ("data", &format!("Customers\n\n{SHEET}")),
            ("blank", ""),
        ],
    ] {
        let found = read(xlsx(sheets)).unwrap();
        assert_eq!(
            (&found.x, &found.y, &found.schema),
            (&expected.x, &expected.y, &expected.schema)
        );
        assert_eq!(notes(&found).contains("--sheet"), sheets.len() > 1);
    }
    let wrong = format!("\n\n{}", SHEET.replace("-4", "big"));
    assert_refused(read(xlsx(&[("data", &wrong)])), &["line 6", "\"big\""]);
}

#[test]
fn several_tables_need_a_choice() {
    let book = xlsx(&[("train", SHEET), ("Test set", "a|y\n1|2\n3|5")]);
    assert_refused(read(&book), &["--sheet", "\"train\", \"Test set\""]);
    let sheet = |name: &str| read_with(&book, &options(|o| o.sheet = Some(name.into())));
    assert_eq!(sheet("test set").unwrap().y, [2.0, 5.0]);
    assert_refused(sheet("other"), &["no such sheet"]);
}

#[test]
fn a_damaged_workbook_never_panics() {
    let (rng, book) = (&mut Rng::seed_from_u64(0), xlsx(&[("data", SHEET)]));
    assert!((0..rounds(300)).filter(|_| read(damaged(&book, rng)).is_err()).count() > 100);
}
