//! Which files are read, and as what.

use crate::scratch::{B, Scratch, assert_has};
use std::fs;

const PARQUET: &[u8] = include_bytes!("../../../normsgd-io/tests/files/fixtures/table.parquet");

fn write_below(dir: &Scratch, name: &str, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(dir.path(name).parent().unwrap()).unwrap();
    dir.write(name, bytes);
}

#[test]
fn predict_reads_a_folder_as_fit_does() {
    let whole = "x,job,y\n1,a,1\n2,b,3\n3,a,3\n4,b,5\n5,a,5\n6,b,7\n";
    let dir = Scratch::with(&[("whole.csv", whole), ("y.txt", "1\n3\n3\n5\n5\n7\n")]);
    write_below(&dir, "parts/1.csv", "x,job,y\n1,a,1\n2,b,3\n");
    write_below(&dir, "parts/2.csv", "job;y;x\na;3;3\nb;5;4\n");
    write_below(&dir, "parts/10/rest.csv", "x,job,y\n5,a,5\n6,b,7\n");
    write_below(&dir, "parts/_SUCCESS", "done");
    dir.ok("fit parts --loss squared --alpha 0.01 -o m.json");
    let expected = dir.ok("predict m.json whole.csv");
    for data in ["parts", "parts --labels y.txt", "parts/1.csv parts/2.csv parts/10"] {
        let found = dir.ok(&format!("predict m.json {data}"));
        assert_eq!((&found.stdout, &found.stderr), (&expected.stdout, &expected.stderr), "{data}");
    }
    // The second piece of a split file has the first one's columns, not the model's.
    write_below(&dir, "split/xaa", "id,job,x\n1,a,1\n2,b,2\n3,a,3\n");
    write_below(&dir, "split/xab", "4,b,4\n5,a,5\n6,b,6\n");
    assert_eq!(dir.ok("predict m.json split").stdout, expected.stdout);
    dir.ok("compare parts --test parts --loss squared --seeds 1 --epochs 1 -o page.html");

    write_below(&dir, "parts/11.csv", "x,job,y\n7,new,7\n");
    write_below(&dir, "parts/notes.md", "about these files");
    let warnings = dir.ok("predict m.json parts").stderr;
    assert_has(&warnings, "11.csv: ");
    assert_has(&warnings, "notes.md");
}

#[test]
fn a_table_with_a_log_is_not_read_as_a_folder() {
    for (logs, kind) in [
        (&["_delta_log/00000000000000000000.json"][..], "Delta Lake"),
        (&[".hoodie/hoodie.properties"], "Hudi"),
        (&["metadata/v1.metadata.json"], "Iceberg"),
        (&["snapshot/snapshot-1", "manifest/manifest-0", "schema/schema-0"], "Paimon"),
    ] {
        let (dir, fit) = (Scratch::with(&[]), "fit --drop tags --alpha 0.01");
        write_below(&dir, "lake/sales/data/part-0.parquet", PARQUET);
        write_below(&dir, "lake/sales/metadata/notes.json", "{}");
        dir.ok(&format!("{fit} lake -o m.json"));
        logs.iter().for_each(|log| write_below(&dir, &format!("lake/sales/{log}"), "{}"));
        for folder in ["lake", "lake/sales", "lake/sales/data"] {
            dir.fails(&format!("{fit} {folder}"), &["sales is", kind, "export its current rows"]);
            dir.fails(&format!("predict m.json {folder}"), &[kind]);
        }
        assert_has(&dir.ok(&format!("{fit} lake/sales/data/part-0.parquet")).stderr, kind);
    }
}

#[test]
fn only_the_last_extension_outweighs_the_content() {
    let table = "x,y\n0,0\n0,1\n0,0\n0,1\n1,1\n1,1\n1,1\n1,1\n";
    for (text, feature, names) in [
        (B, "1", ["train.csv.svm", "train.CSV.SVM.gz", "train.csv.scaled"]),
        (table, "x", ["train.svm.csv", "train.libsvm.tsv.xz", "train.svm.txt"]),
    ] {
        for name in names {
            let weights = Scratch::with(&[(name, text)]).weights(&format!("{name} --alpha 0.01"));
            assert_eq!(weights[0].0, feature, "{name}");
        }
    }
}
