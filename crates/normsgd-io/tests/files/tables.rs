//! CSV as people save it, and the encoding of its columns.

use crate::support::{
    assert_refused, damaged, names, nonzeros, notes, options, read, read_with, rounds, streamed,
};
use normsgd::Rng;
use normsgd::linear::Standardize;
use normsgd::rand::SeedableRng;
use normsgd_io::table::{ColumnOptions, DateOrder, Decimal, Encoder, Series, Table};
use normsgd_io::{PerRow, ReadOptions};

const CLEAN: &str = "\
age,city,income,y
31,Zürich,1250.5,yes
45,Paris,-2000,no
,Paris,310.25,no
52,,40,yes
28,New York,5000.75,no
44,Zürich,7,yes
";

/// A table whose first column is called `name` and has these cells.
fn with_column(name: &str, cell: impl Fn(usize) -> String) -> String {
    let rows: String = (0..100).map(|i| format!("{},{},{}\n", cell(i), i % 7, i % 2)).collect();
    format!("{name},x,y\n{rows}")
}

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

#[test]
fn numbers_categories_and_missing_values_are_encoded() {
    let dataset = read(CLEAN).unwrap();
    let expected = [
        "age",
        "age (missing)",
        "city=New York",
        "city=Paris",
        "city=Zürich",
        "city (missing)",
        "income",
    ];
    assert_eq!(names(&dataset), expected);
    let rows = nonzeros(&dataset.x);
    assert_eq!(rows[2], [(0, 40.0), (1, 1.0), (3, 1.0), (6, 310.25)]);
    assert_eq!(rows[3], [(0, 52.0), (5, 1.0), (6, 40.0)]);
    assert!(dataset.x.pattern().is_some());
    assert_eq!((&dataset.y[..2], &*dataset.schema.label(1.0)), (&[1.0, 0.0][..], "yes"));
    let numeric = Standardize::Each(vec![true, false, false, false, false, false, true]);
    assert_eq!(dataset.schema.features.standardize(None), numeric);
    let encoder = dataset.schema.features.encoder().unwrap();
    assert_eq!(encoder.category_groups(), [0, 1, 2, 2, 2, 2, 6]);
    assert!((encoder.spread(0) - (410.0f64 / 6.0).sqrt()).abs() < 1e-12);
    assert!(notes(&dataset).contains("mean, and a (missing) feature: 1 in \"age\""));
}

#[test]
fn every_way_of_saving_gives_the_same_data() {
    let semicolons = CLEAN.replace(',', ";");
    let texts = [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.trim_end().into(),
        CLEAN.replace("no\n", "no\n\n  \n,,,\n"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " , "),
        semicolons.replace('.', ","),
        semicolons
            .replace("1250.5", "1.250,5")
            .replace("5000.75", "5\u{a0}000,75")
            .replace("310.25", "310,25"),
        CLEAN.replace("1250.5", "\"$1,250.50\"").replace("-2000", "(2000)").replace("45", "４５"),
        CLEAN.replace("1250.5", "1.2505e+03").replace("-2000", "−2000.0").replace(",7,", ",007,"),
        format!("\u{feff}{CLEAN}"),
        format!("sep=;\n{semicolons}"),
        format!("Customers, by city\n\n{CLEAN}"),
        format!("Customers;;;\nExported;2024-01-31;;\n;;;\n{semicolons}"),
        format!("# {CLEAN}"),
        each_line(CLEAN, |line| format!("{line},")),
        each_line(CLEAN, |line| format!("\"{}\"", line.replace(',', "\", \""))),
        CLEAN.replace("\n,", "\nNA,").replace(",,", ",?,"),
        CLEAN.replace("\n,", "\n#DIV/0!,").replace(",,", ",null,"),
        CLEAN.replace("\n,", "\n-,").replace(",,", ",None,"),
        CLEAN.replace("44,Zürich", "44,zu\u{308}rich.").replace("40,yes", "40,YES"),
    ];
    let clean = read(CLEAN).unwrap();
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let shown = String::from_utf8_lossy(&bytes);
        let dataset = read(&bytes).unwrap_or_else(|error| panic!("{error}\n{shown}"));
        assert_eq!(
            (&dataset.x, &dataset.y, names(&dataset), &dataset.schema.labels),
            (&clean.x, &clean.y, names(&clean), &clean.schema.labels),
            "{shown}"
        );
    }
}

#[test]
fn a_header_is_told_from_data() {
    for (text, first_feature, rows) in [
        (CLEAN.split_once('\n').unwrap().1, "column1", 6),
        ("1,2,0\n3,4,1\n", "column1", 2),
        (" 1.5  2   0\n10.5  4   1\n 3.0 11   1\n", "column1", 3),
        ("a,b,y\nb,b,n\na,c,n\n", "column1=a", 3),
        ("shape,size,y\nb,b,n\nb,c,p\n", "shape=b", 2),
        ("0,1,2,label\n5,6,7,1\n8,9,3,0\n", "0", 2),
        (",a,y\n0,5,1\n1,6,0\n2,6,0\n", "a", 3),
        ("\"a\" \"y\" \"z\"\n\"1\" 5 1 0\n\"2\" 6 0 1\n\"3\" 6 0 1\n", "a", 3),
        (",,1,0\n1,2,3,1\n4,5,6,0\n", "column1", 3),
        ("sep=;\nhour;temp;y\n0;9,5;14,4\n1;10,5;15,5\n", "hour", 2),
        ("Sales report\nage;rate;y\n31;2,1;1\n42;1,2;0\n", "age", 2),
        ("31;2,1;1\n42;1,2;0\n", "column1", 2),
        ("Firm,Acme,\nExported,2024-01-31,\na,b,y\n1,2,0\n3,5,1\n", "a", 2),
        ("Firm,Acme\nRows,2\n\na,y\n1,0\n3,1\n", "a", 2),
        ("2021,2022,2023\n1,2,4.5\n2,1,5.5\n3,5,2.5\n4,2,3.5\n", "2021", 4),
        ("0,1,2\n1,2,4.5\n2,1,5.5\n3,5,2.5\n4,2,3.5\n", "0", 4),
        ("1,2,3\n1,2,4.5\n2,1,5.5\n3,5,2.5\n4,2,3.5\n", "column1", 5),
        ("a,b,y\nu,p,yes\nv,q,no\n\u{feff}a,b,y\nu,q,yes\nv,p,no\n", "a=u", 4),
        ("a,b,y\nu,p,yes\nv,q,no\na,b,y\nu,q,yes\nv,p,no\n", "a=u", 4),
    ] {
        let dataset = read(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        assert_eq!((&*names(&dataset)[0], dataset.x.rows()), (first_feature, rows), "{text}");
    }
}

#[test]
fn doubt_gets_a_message_with_the_flag_that_settles_it() {
    let latin: Vec<u8> = CLEAN.chars().map(|c| c as u8).collect();
    type Settle = fn(&mut ReadOptions);
    let cases: [(Vec<u8>, &[&str], Settle); 12] = [
        ("0,1,2\n5,3,1\n4,4,0\n".into(), &["line 1", "--header"], |o| o.header = Some(true)),
        ("410,420,440\n1,2,3\n3,1,1\n2,2,1\n1,3,2\n".into(), &["line 1", "--header"], |o| {
            o.header = Some(true)
        }),
        ("Lee, A;Ray, B;0\nRay, B;Lee, A;1\nLee, A;Lee, A;1\n".into(), &["--separator"], |o| {
            o.separator = Some(b';')
        }),
        (latin, &["line 2", "--encoding"], |o| o.encoding = Some("windows-1252".into())),
        ("a;y\n1,234;0\n5,678;1\n".into(), &["line 2", "\"1,234\"", "--decimal"], |o| {
            o.decimal = Some(Decimal::Comma)
        }),
        ("x,2019,2020\n1,2,0\n3,4,1\n".into(), &["line 1", "--no-header"], |o| {
            o.header = Some(true)
        }),
        (CLEAN.replace("52", "old").into(), &["line 5", "\"age\"", "\"old\"", "--missing"], |o| {
            o.training.columns.missing = vec!["old".into()];
        }),
        (CLEAN.replace("52", "50+").into(), &["line 5", "--categorical"], |o| {
            o.training.columns.categorical = vec!["AGE".into()]
        }),
        (CLEAN.replace(",y\n", ",y\nyears,,CHF,\n").into(), &["line 2", "--skip-lines 2"], |o| {
            o.skip_lines = vec![2..=2]
        }),
        ("name,a,y\nx,1,2\nx,3,4\nTotal,4,6\n".into(), &["line 4", "totals"], |o| {
            o.skip_lines = vec![4..=4]
        }),
        (CLEAN.replace("New York", "York, New").into(), &["line 6", "has 5", "quotes"], |o| {
            o.skip_lines = vec![6..=6]
        }),
        (CLEAN.replace("40,yes", "40,").into(), &["line 5", "--drop-unlabelled"], |o| {
            o.training.drop_unlabelled = true
        }),
    ];
    for (bytes, parts, settle) in cases {
        assert_refused(read(&bytes), parts);
        read_with(&bytes, &options(settle)).unwrap();
    }
    assert_refused(
        read(CLEAN.replace("45,Paris", "45,\"Paris").replace("New York", "\"New York\"")),
        &["line 3", "quote"],
    );
    assert_refused(read(CLEAN.replace(",7,yes\n", "")), &["line 7", "has 2"]);
    assert_refused(read("age,y\n"), &["no rows"]);
    assert_refused(read(with_column("mass", |i| format!("{i}.5 kg"))), &["line 2", "unit"]);
    assert_refused(
        read(with_column("mass", |i| if i == 50 { "inf".into() } else { i.to_string() })),
        &["line 52"],
    );
}

#[test]
fn ids_and_dates_are_left_out_but_amounts_are_not() {
    type Cell = fn(usize) -> String;
    let cases: [(&str, Cell, usize, &str); 14] = [
        ("customer", |i| format!("{}-VHVEG", 7590 + i), 1, "left out as ids"),
        ("customer", |i| format!("{}X", 7590 + i), 1, "left out as ids"),
        ("address", |i| format!("{i} Main St"), 1, "left out as ids"),
        ("address", |i| format!("{i} main st"), 1, "left out as ids"),
        ("email", |i| format!("{i}@example.com"), 1, "left out as ids"),
        ("seat", |i| format!("{}{}", i % 5, ["A", "B", "C", "D"][i % 4]), 21, ""),
        ("customer", |i| format!("C{i}"), 1, "no value occurs twice"),
        ("customer_id", |i| (i * i).to_string(), 1, "left out as ids"),
        ("year", |i| (1900 + i).to_string(), 2, ""),
        ("day", |i| format!("{}/1/2024", 1 + i % 28), 1, "left out as dates"),
        ("order_date", |i| (45_000 + i % 28).to_string(), 1, "left out as dates"),
        ("note", |i| if i % 2 == 0 { "none".into() } else { format!("note {i}") }, 2, "occur once"),
        ("doors", |i| ["2", "3", "4.0", "5more"][i % 4].into(), 5, "mix numbers and text"),
        ("gene", |i| ["AA", "Aa", "aa"][i % 3].into(), 4, "kept apart"),
    ];
    for (name, cell, features, note) in cases {
        let dataset = read(with_column(name, cell)).unwrap();
        assert_eq!(dataset.x.columns(), features, "{name}");
        assert!(notes(&dataset).contains(note), "{name}: {}", notes(&dataset));
    }
    let by_id = options(|o| o.training.target = Some("1".into()));
    assert_refused(
        read_with(with_column("name", |i| format!("C{i}")), &by_id),
        &["100 classes", "--target"],
    );
}

#[test]
fn columns_can_be_dropped_or_set_aside() {
    let text = "y,fold,a,b,w\n01,x,999,999,2\n02,-1,1,2,0.5\n01,z,3,4,1\n02,x,5,6,0\n";
    let dataset = read_with(
        text,
        &options(|o| {
            o.training.target = Some("y".into());
            (o.training.weights, o.training.folds) =
                (Some(PerRow::Column("w".into())), Some(PerRow::Column("2".into())));
            o.training.columns.missing = vec!["a=999".into()];
        }),
    )
    .unwrap();
    assert_eq!(names(&dataset), ["a", "a (missing)", "b"]);
    assert_eq!(nonzeros(&dataset.x)[0], [(0, 3.0), (1, 1.0), (2, 999.0)]);
    assert_eq!(
        (dataset.weights, dataset.folds),
        (Some(vec![2.0, 0.5, 1.0, 0.0]), Some(vec![0, -1, 1, 0]))
    );
    assert_eq!(dataset.schema.labels.unwrap(), ["01", "02"]);
    assert_refused(
        read_with(text, &options(|o| o.training.columns.drop = vec!["c".into()])),
        &["no column \"c\"", "\"fold\""],
    );
}

#[test]
fn a_column_of_times_orders_the_rows_and_is_no_feature() {
    let read = |cells: [&str; 3], date_order| {
        let text = format!("x,y,t\n1,0,{}\n2,1,{}\n4,0,{}\n", cells[0], cells[1], cells[2]);
        let time = Some(PerRow::Column("t".into()));
        read_with(text, &options(|o| (o.training.time, o.training.date_order) = (time, date_order)))
    };
    let ambiguous = ["1/2/2024", "2/1/2024", "3/2/2024"];
    for (cells, order) in [
        (["20", "-3", "20.5"], None),
        (["12/31/23", "1/31/23", "1/1/24"], None),
        (["01.02.2024", "02.01.2024", "03.02.2024"], None),
        (["2024-01-31T10:00Z", "2024-01-31T11:00+02:00", "31 Jan 2024 10:00:01"], None),
        (["10:00", "9:30", "1:15 PM"], None),
        (ambiguous, Some(DateOrder::Dmy)),
    ] {
        let dataset = read(cells, order).unwrap();
        assert_eq!(names(&dataset), ["x"]);
        let times = dataset.times.unwrap();
        assert!(times[1] < times[0] && times[0] < times[2], "{cells:?}");
    }
    assert_refused(read(ambiguous, None), &["\"2/1/2024\"", "--date-order"]);
    assert_refused(read(["2024-01-31", "", "2024-02-01"], None), &["line 3", "no value"]);
    assert_refused(read(["2024-01-31", "2024-02-01", "soon"], None), &["line 4", "\"soon\""]);
    assert_refused(read(["45000", "2024-02-01", "45001"], None), &["line 3", "not a number"]);
}

#[test]
fn new_rows_are_matched_by_name_or_else_by_position() {
    let schema = read(CLEAN).unwrap().schema;
    let encode =
        |text: &str, wanted: &[u32]| streamed(text, &schema, wanted, &ReadOptions::default());
    let all: Vec<u32> = (0..7).collect();
    let expected = [vec![(0, 30.0), (3, 1.0), (6, 5.0)], vec![(0, 40.0), (1, 1.0), (6, 6.0)]];
    for text in [
        "Income;extra;CITY;age\n5;a;PARIS;30\n6;b;Rome;NA\n",
        "30,Paris,5\n,Rome,6\n",
        "30,Paris,5,no\n,Rome,6,\n",
    ] {
        assert_eq!(encode(text, &all).unwrap(), expected, "{text}");
    }
    assert_refused(encode("age,city\n30,Paris\n", &all), &["missing: \"income\""]);
    assert_eq!(encode("age,city\n30,Paris\n", &[3]).unwrap(), [[(0, 1.0)]]);
    assert_refused(encode("30,Paris\n31,Rome\n", &all), &["2 columns", "needs 3"]);
    assert_refused(
        encode("age,city,income\n30,Paris,5\nold,Paris,5\n", &all),
        &["line 3", "\"old\""],
    );
}

#[test]
fn a_blank_last_cell_shifts_no_column() {
    let schema =
        read_with("y,a,b\n0,1,2\n1,3,6\n", &options(|o| o.training.target = Some("y".into())))
            .unwrap()
            .schema;
    assert_eq!(
        streamed("1,5,\n", &schema, &[0, 1], &ReadOptions::default()).unwrap(),
        [[(0, 5.0), (1, 4.0)]]
    );
}

#[test]
fn a_data_frame_is_encoded_as_its_file_is() {
    let words = ["Zürich", "Paris", "New York"].map(String::from);
    let frame = || {
        let columns = [
            Series::Numbers(&[31.0, 45.0, f64::NAN, 52.0, 28.0, 44.0]),
            Series::Text { codes: &[0, 1, 1, -1, 2, 0], words: &words },
            Series::Numbers(&[1250.5, -2000.0, 310.25, 40.0, 5000.75, 7.0]),
        ];
        Table::from_columns("X", ["age", "city", "income"].map(String::from).into(), &columns)
            .unwrap()
    };
    let (file, (encoder, x, _)) =
        (read(CLEAN).unwrap(), Encoder::fit(frame(), &ColumnOptions::default(), None).unwrap());
    assert_eq!(x, file.x);
    assert_eq!(Encoder::from_json(&encoder.to_json()).unwrap(), encoder);
    assert_eq!(file.schema.features.encoder().unwrap().transform(frame()).unwrap().0, file.x);
}

#[test]
fn tall_and_wide_tables_are_read_exactly_on_any_threads() {
    for (rows, width, text_column) in [(40_000, 3, true), (20_000, 12, false), (3, 100_000, false)]
    {
        let value = |i: usize, j: usize| (1 + (i * 31 + j * 7) % 1000) as f64 / 10.0;
        let line = |i: usize| {
            let numbers: String = (0..width).map(|j| format!("{},", value(i, j))).collect();
            let quoted =
                if text_column { format!("\"a,\"\"\r\n{}\",", i % 2) } else { String::new() };
            format!("{numbers}{quoted}{}\r\n", i % 3)
        };
        let text: String = (0..rows).map(line).collect();
        let row = |i| {
            (0..width)
                .map(|j| (j, value(i, j)))
                .chain(text_column.then_some((width + i % 2, 1.0)))
                .collect()
        };
        let expected: Vec<Vec<_>> = (0..rows).map(row).collect();
        for threads in [1, 4] {
            let options = options(|o| o.threads = Some(threads));
            let dataset = read_with(&text, &options).unwrap();
            assert!(nonzeros(&dataset.x) == expected);
            let all: Vec<u32> = (0..dataset.x.columns() as u32).collect();
            assert!(streamed(&text, &dataset.schema, &all, &options).unwrap() == expected);
        }
        let last_line = format!("line {}:", rows * (1 + usize::from(text_column)) + 1);
        assert_refused(read(text + "1,2\n"), &[&last_line]);
    }
}

#[test]
fn rows_may_have_more_features_than_cells() {
    for (gappy, dense) in [(10, false), (3, true)] {
        let is_gap = |i: usize, j: usize| j < gappy && !(i + j).is_multiple_of(4);
        let cell = |i, j| if is_gap(i, j) { "NA,".into() } else { format!("{},", j + 1) };
        let line = |i| (0..10).map(|j| cell(i, j)).collect::<String>() + "1\n";
        let text = "a,b,c,d,e,f,g,h,i,j,y\n".to_string() + &(0..1000).map(line).collect::<String>();
        let x = read(text).unwrap().x;
        assert_eq!(x.pattern().is_none(), dense);
        for (i, row) in nonzeros(&x).into_iter().enumerate() {
            let entries = (0..10).flat_map(|j| {
                let at = j + j.min(gappy);
                [(at, j as f64 + 1.0)].into_iter().chain(is_gap(i, j).then_some((at + 1, 1.0)))
            });
            assert_eq!(row, Vec::from_iter(entries));
        }
    }
}

#[test]
fn many_words_of_any_length_keep_their_columns() {
    let word =
        |i: usize| format!("{}w{}{}", "-".repeat(i % 30_000 % 20), i % 30_000, "x".repeat(i % 3));
    let line = |i: usize| format!("{},{},{}\n", word(i), word(i % 7), i % 2);
    let dataset = read("a,b,y\n".to_string() + &(0..90_000).map(line).collect::<String>()).unwrap();
    let names = names(&dataset);
    for (i, row) in nonzeros(&dataset.x).into_iter().enumerate() {
        let expected = [format!("a={}", word(i)), format!("b={}", word(i % 7))];
        assert!(row.iter().map(|&(column, _)| &names[column]).eq(&expected), "{i}");
    }
}

#[test]
fn too_many_columns_are_refused() {
    assert_refused(
        read("1,".repeat(normsgd_io::limits::COLUMNS) + "1\n"),
        &["limit of 5000000 columns"],
    );
}

#[test]
fn a_damaged_table_is_refused_or_streams_as_it_was_read() {
    let (rng, options, mut accepted) = (&mut Rng::seed_from_u64(0), ReadOptions::default(), 0);
    for _ in 0..rounds(1_000) {
        let bytes = damaged(CLEAN.as_bytes(), rng);
        let Ok(dataset) = read(&bytes) else { continue };
        let all: Vec<u32> = (0..dataset.x.columns() as u32).collect();
        // A row of bare separators is no training row, but it gets its prediction.
        if notes(&dataset).contains("nothing but separators") {
            continue;
        }
        let again =
            streamed(&bytes, &dataset.schema, &all, &options).map_err(|error| error.to_string());
        assert_eq!(again, Ok(nonzeros(&dataset.x)), "{:?}", String::from_utf8_lossy(&bytes));
        accepted += 1;
    }
    assert!(accepted > 100);
}
