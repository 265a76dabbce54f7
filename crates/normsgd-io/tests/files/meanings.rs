//! What a column means, in the training data and in new rows.

use crate::support::{
    assert_refused, file, names, nonzeros, notes, options, read, read_with, streamed,
};
use normsgd::Silent;
use normsgd::linear::{self, Alpha, Loss, Settings};
use normsgd_io::{Dataset, ReadOptions, Result, SavedModel};

fn lines(header: &str, rows: usize, line: impl Fn(usize) -> String) -> String {
    format!("{header}\n") + &(0..rows).map(|i| line(i) + "\n").collect::<String>()
}

/// Whole numbers below 1000 that follow no simple rule.
fn noise(i: usize, seed: usize) -> usize {
    (i + 1).wrapping_mul(2 * seed + 7919).wrapping_pow(3) / 8 % 1000
}

/// A model of the data, after a trip through its file.
fn model(dataset: Dataset) -> SavedModel {
    let settings =
        Settings { loss: Loss::Squared, alpha: Alpha::Value(1e-6), ..Settings::default() };
    let fit = linear::fit(&dataset.data().unwrap(), &settings).unwrap();
    let json =
        SavedModel::new(fit.model, fit.summary, dataset.schema, &settings).unwrap().to_json();
    SavedModel::from_json(&json, "m.json".as_ref()).unwrap()
}

fn version(model: &SavedModel) -> u64 {
    serde_json::from_slice::<serde_json::Value>(&model.to_json()).unwrap()["version"]
        .as_u64()
        .unwrap()
}

/// Every feature of each new row.
fn encode(model: &SavedModel, rows: &str) -> Result<Vec<Vec<(usize, f64)>>> {
    let all = Vec::from_iter(0..model.schema.features.count() as u32);
    streamed(rows, &model.schema, &all, &ReadOptions::default())
}

#[test]
fn the_model_keeps_the_decimal_mark() {
    let model = model(read("area\ty\n1.200,5\t120,5\n850\t85,1\n2.400\t240,2\n").unwrap());
    assert_eq!(version(&model), 2);
    assert_eq!(encode(&model, "area\n1.200\n850\n").unwrap(), [[(0, 1200.0)], [(0, 850.0)]]);
    assert_eq!(encode(&model, "area\n1,5\n2,5\n").unwrap(), [[(0, 1.5)], [(0, 2.5)]]);
    assert_eq!(encode(&model, "area\n1.200\n8.5\n").unwrap(), [[(0, 1.2)], [(0, 8.5)]]);
    assert_eq!(encode(&model, "1,5\n2,5\n").unwrap(), [[(0, 1.5)], [(0, 2.5)]]);
    assert_refused(encode(&model, "area,x\n1.200,3\n"), &["line 2", "--decimal"]);
}

#[test]
fn a_column_of_lists_does_not_choose_the_decimal_mark() {
    let text = "price,rooms,y\n\"1,200\",\"1,2\",120\n850,\"2,3\",85\n\"2,400\",\"1,2\",240\n";
    assert_refused(read(text), &["line 2", "\"1,200\"", "--decimal"]);
    assert_refused(read("a\tb\tc\ty\n1,200\t1,2\t3,4\t1\n850\t2,3\t1,4\t0\n"), &["--decimal"]);
    let categorical = options(|o| o.training.columns.categorical = vec!["rooms".into()]);
    let dataset = read_with(text.replace(",85\n", ",85.5\n"), &categorical).unwrap();
    assert_eq!(nonzeros(&dataset.x)[0], [(0, 1200.0), (1, 1.0)]);
}

#[test]
fn declared_categories_and_codes_are_taken_as_written() {
    let text = "v,y\n3.1,1\n3.10,9\nNA,4\n,2\n3.1,1.5\n7,5\n";
    let dataset =
        read_with(text, &options(|o| o.training.columns.categorical = vec!["v".into()])).unwrap();
    assert_eq!(names(&dataset), ["v=3.1", "v=3.10", "v=7", "v=NA", "v (missing)"]);
    let versions = model(dataset);
    let expected = [vec![(1, 1.0)], vec![(3, 1.0)], vec![(2, 1.0)], vec![], vec![(4, 1.0)]];
    assert_eq!(encode(&versions, "v,x\n3.10,1\nNA,1\n7.0,1\n3.100,1\nnull,1\n").unwrap(), expected);
    assert_eq!(version(&versions), 2);

    let zips = read("zip,y\n02134,1\n10001,9\n02134,1.5\n10001,9.5\n").unwrap();
    assert_eq!(names(&zips), ["zip=02134", "zip=10001"]);
    assert_eq!(encode(&model(zips), "zip\n2134\n10001\n").unwrap(), [[(0, 1.0)], [(1, 1.0)]]);

    let target = options(|o| o.training.columns.categorical = vec!["y".into()]);
    let labels = read_with("x,y\n1,3.1\n2,3.10\n4,3.1\n", &target).unwrap().schema.labels;
    assert_eq!(labels.unwrap(), ["3.1", "3.10"]);
}

#[test]
fn a_column_has_one_unit() {
    assert_refused(read("price,y\n$12,1.5\n¥1200,2.5\n"), &["line 3", "¥1200", "currency"]);
    assert_refused(read("x,y\n1,$12\n3,€9\n"), &["line 3", "currency"]);
    for [a, b] in [["₩900", "$3"], ["12 USD", "900 JPY"], ["R$12", "$5"], ["EUR 3.5", "CHF 4"]] {
        assert_refused(read(format!("price,y\n{a},1.5\n{b},2.5\n")), &["line 3", "currency"]);
    }
    assert_refused(read(lines("p,y", 30, |i| format!("USD {i}.50,{i}"))), &["remove the unit"]);
    assert_refused(read(lines("p,y", 30, |i| format!("{},1", ["1", "inf"][i % 2]))), &["\"inf\""]);
    let dollars = model(read("price,y\n$12,1.5\n$30,2.5\n").unwrap());
    assert_eq!(encode(&dollars, "price\n$5\n6\n").unwrap(), [[(0, 5.0)], [(0, 6.0)]]);
    assert_refused(encode(&dollars, "price\n€5\n"), &["line 2", "amounts in $"]);

    let times = model(read("wait,y\n0 days 00:01:30,1.5\n1 days 00:00:00,2.5\n").unwrap());
    assert_eq!(encode(&times, "wait\n0:02:00\nPT1H\n").unwrap(), [[(0, 120.0)], [(0, 3600.0)]]);
    assert_refused(encode(&times, "wait\n120\n"), &["line 2", "plain number"]);
    assert_refused(read("race,y\n58:10,1\n1:02:03,2\n"), &["line 2", "hours or minutes"]);
}

#[test]
fn true_is_1() {
    let [numbers, words] = [["1", "0"], ["True", "FALSE"]].map(|[yes, no]| {
        model(read(format!("member,x,y\n{yes},1,10.5\n{no},2,1.5\n{yes},4,9\n")).unwrap())
    });
    assert_eq!((&numbers, version(&words)), (&words, 1));
    let expected = [vec![(0, 1.0), (1, 5.0)], vec![(1, 6.0)], vec![(0, 1.0), (1, 7.0)]];
    assert_eq!(encode(&numbers, "member,x\ntrue,5\nFalse,6\n1,7\n").unwrap(), expected);
    assert_refused(encode(&numbers, "member,x\n1,true\n"), &["\"x\"", "\"true\""]);
    assert_refused(read("x,y\n12.5,1\nFALSE,2\n3,1\n"), &["line 3", "\"FALSE\""]);
}

#[test]
fn each_new_row_gets_its_prediction() {
    let predict = |model: &SavedModel, rows: &str| {
        let (options, ignore) = (ReadOptions::default(), |_: &[u8]| Ok(()));
        model.predict_file(file(rows).path(), &options, false, &Silent, ignore).unwrap()
    };
    let one = model(read("a,y\n1,10.5\n2,20.5\n,30.5\n4,40.5\n").unwrap());
    for rows in ["a\n1\n\"\"\n3\n", "a\n1\n\n3\n\n\n", "a\r\n\r\n1\r\n\"\"", "a,b\n1,2\n\n,\n,\n"] {
        assert_eq!(predict(&one, rows).rows, 3, "{rows:?}");
    }
    let words = model(read("red,big,1.5\nred,small,2.5\nblue,big,7\n").unwrap());
    assert_eq!(predict(&words, ",\nblue,small\nred,big\n").rows, 3);

    let two = model(read("a,b,y\n1,5,1.5\n2,3,2\n4,9,7\n").unwrap());
    let warnings = |rows| format!("{:?}", predict(&two, rows).notes);
    assert!(warnings("a,b\n1,\n2,\n").contains(r#"missing in every row: \"b\""#));
    assert!(warnings("a,b\n1,\n2,3\n").contains(r#"1 in \"b\""#));
    assert_eq!(warnings("a,b\n1,2\n"), "[]");
}

#[test]
fn totals_are_known_by_their_arithmetic() {
    let body = "1,4,10.5\n2,1,20.5\n3,5,30.5\n4,2,40.5\n";
    assert_refused(
        read(format!("x,z,y\n{body}10,12,102\n")),
        &["line 6", "totals", "--skip-lines 6"],
    );
    assert_refused(read(format!("x,z,y\n10,3,102\n{body}")), &["line 2", "totals"]);
    for footer in [",,102\n", "10,12,102\n2.5,3,25.5\n"] {
        assert_refused(read(format!("x,z,y\n{body}{footer}")), &["line 6", "totals"]);
    }
    let nested = "g,x\na,1\na,2\nAll a,3\nb,4\nb,7\nAll b,11\nTotal,14\n";
    assert_refused(read(nested), &["line 8", "totals"]);
    let many = lines("x,z,y", 5000, |i| format!("{},{},{}", noise(i, 1), noise(i, 2), i % 2));
    let sum: usize = (0..5000).map(|i| noise(i, 1)).sum();
    assert_refused(read(format!("{many}{sum},500,1\n")), &["line 5002", "\"x\"", "totals"]);
    for text in ["x,y\n1,2\n2,4\n3,6\n", "x,z,y\n1,4,1\n2,1,0\n3,5,1\n6,2,0\n"] {
        read(text).unwrap();
    }
    let firms = read("firm,x,y\nBP,5,1\nBP,7,2\nTotal,6,4\n").unwrap();
    assert!(firms.x.rows() == 3 && notes(&firms).contains("taken as data"));
}

#[test]
fn a_header_is_skipped_when_it_comes_again_in_any_style() {
    let (words, numbers) = ("u,p,yes\nv,q,no\n", "1,2,4.5\n2,1,5.5\n3,5,2.5\n4,2,3.5\n");
    for (first, again, body) in [
        ("a,b,y", "a,b,y", words),
        ("a,b,y", "\"a\",\"b\",\"y\"", words),
        ("a,b,y", "\u{feff}A, B, Y", words),
        ("2021,2022,2023", "2021,2022,2023", numbers),
        ("0,1,2", "0,1,2", numbers),
    ] {
        let joined = read(format!("{first}\n{body}{again}\n{body}")).unwrap();
        let clean = read(format!("{first}\n{body}{body}")).unwrap();
        assert_eq!(joined.x.rows(), 2 * body.lines().count(), "{again}");
        assert_eq!((nonzeros(&joined.x), joined.schema), (nonzeros(&clean.x), clean.schema));
    }
    let codes = lines("0,1,2,3", 16, |i| format!("{},{},2,{}", i % 2, i / 2 % 2, i % 5));
    assert_eq!(read(codes + "0,1,2,3\n").unwrap().x.rows(), 17);
}

#[test]
fn row_numbers_are_left_out_unless_they_are_all_there_is() {
    type Number = fn(usize) -> usize;
    let split_and_shuffled: Number = |i| i * 37 % 251;
    for (number, features) in [((|i| i + 1) as Number, 1), (split_and_shuffled, 1), (|i| i / 2, 2)]
    {
        let text =
            lines("instant,x,y", 200, |i| format!("{},{},{}", number(i), noise(i, 1), i % 2));
        assert_eq!(read(text).unwrap().x.columns(), features);
    }
    assert_eq!(read(lines("t,y", 200, |i| format!("{i},{}", i % 2))).unwrap().x.columns(), 1);
    let amounts = "Sales year to date,y\n12345,1\n25001,2\n47999,1\n";
    assert_eq!(read(amounts).unwrap().x.columns(), 1);
}

#[test]
fn columns_that_give_the_target_away_are_named() {
    let leaks = |header: &str, line: &dyn Fn(usize, [usize; 3]) -> String| {
        let text = lines(header, 3000, |i| line(i, [1, 2, 3].map(|seed| noise(i, seed))));
        let notes = notes(&read(text).unwrap());
        notes
            .split_once("give the target away: ")
            .map(|(_, rest)| rest.split(';').next().unwrap().to_string())
    };
    let parts = leaks("a,near,b,c,y", &|_, [a, b, c]| {
        format!("{a},{},{b},{c},{}", a + b + c / 9 + a * b % 31, a + b)
    });
    assert_eq!(parts.unwrap(), r#""a", "b""#);
    let rare = |i: usize| i.is_multiple_of(100);
    let after = leaks("a,code,why,score,y", &|i, [a, b, _]| match rare(i) {
        true => format!("{a},7,reason {},{},yes", i % 7, 1000 + b),
        false => format!("{a},3,,{b},no"),
    });
    assert_eq!(after.unwrap(), r#""code", "why", "score""#);
    assert_eq!(leaks("a,b,y", &|_, [a, b, c]| format!("{a},{b},{}", a + b + c / 50)), None);
}

#[test]
fn counts_are_not_taken_for_classes() {
    let loss = |frequencies: &[usize], line: fn(usize) -> String| {
        let targets = frequencies.iter().enumerate().flat_map(|(y, &rows)| vec![line(y); rows]);
        read(targets.collect::<String>())
            .unwrap()
            .choose_loss(None)
            .map_err(|error| error.to_string())
    };
    let (csv, libsvm) = (|y| format!("7.5,{y}\n"), |y| format!("{y} 1:7.5\n"));
    let claims = [14_490, 1_654, 155, 16, 2, 1];
    assert_eq!(loss(&claims, csv), Ok(Loss::Poisson));
    assert_eq!(loss(&[50, 149, 224, 224, 168, 101, 50, 22, 8, 3], csv), Ok(Loss::Poisson));
    assert!(loss(&[600, 200, 100, 50, 25, 12, 6], csv).unwrap_err().contains("--loss poisson"));
    assert_eq!(loss(&claims, libsvm), Ok(Loss::Logistic));
    for classes in [&[50, 50, 50][..], &[700, 200, 100], &[300, 20, 400, 90, 5], &[980, 10, 10]] {
        assert_eq!(loss(classes, csv), Ok(Loss::Logistic), "{classes:?}");
    }
}

#[test]
fn words_past_the_memory_give_the_same_encoding() {
    // Some users recur only in the last rows, long after the words have filled their memory.
    let line = |i: usize| {
        let note = if i.is_multiple_of(9) { "none".into() } else { format!("note {i}") };
        format!("K{i:x},user{},{note},${}.25,2024-01-01 00:00:00.{i},{}", i % 59_000, i * 3, i % 2)
    };
    let text = lines("key,user,note,price,when,y", 60_000, line);
    let whole = read(&text).unwrap();
    let small = read_with(&text, &options(|o| o.memory = Some(15_000_000))).unwrap();
    assert_eq!((small.x.rows(), small.rows(), whole.x.columns()), (0, 60_000, 1002));
    assert_eq!((names(&small), notes(&small)), (names(&whole), notes(&whole)));
    let spreads = |dataset: &Dataset| dataset.schema.features.encoder().unwrap().spread(1001);
    assert!((spreads(&small) / spreads(&whole) - 1.0).abs() < 1e-12);
}

#[test]
fn a_model_file_of_version_2_keeps_its_meanings() {
    let json = include_bytes!("fixtures/table-v2.json");
    let model = SavedModel::from_json(json, "table-v2.json".as_ref()).unwrap();
    let rows = encode(&model, "area\tzip\twait\tprice\n1.200\t02134\t0:02\t€5\n").unwrap();
    assert_eq!(rows, [[(0, 1200.0), (1, 1.0), (3, 120.0), (4, 5.0)]]);
    assert_refused(encode(&model, "area\tzip\twait\tprice\n1\t02134\t0:02\t$5\n"), &["in €"]);
}
