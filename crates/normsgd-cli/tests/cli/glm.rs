//! Exposures and offsets, the Gamma and Tweedie losses, bounds, and several targets.

use crate::scratch::{Scratch, assert_has, assert_weights};

/// One claim a year in town a, and two in town b.
const POLICIES: &str = "years,b,claims\n1,0,1\n3,0,3\n0.5,1,1\n2,1,4\n";

fn numbers(text: &str) -> Vec<f64> {
    let round = |cell: &str| (cell.parse::<f64>().unwrap() * 1e6).round() / 1e6;
    text.lines().flat_map(|line| line.split(',')).map(round).collect()
}

#[test]
fn an_exposure_multiplies_the_prediction() {
    let scratch = Scratch::with(&[("d.csv", POLICIES), ("new.csv", "b,YEARS\n1,10\n0,0.25\n")]);
    let summary = scratch.ok("fit d.csv --exposure-column years --alpha 0 -o m.json").stdout;
    assert_has(&summary, "poisson loss");
    assert_has(&summary, "years multiplies the expected target");
    assert_has(&scratch.read("m.json"), "\"version\": 2");
    assert_eq!(numbers(&scratch.ok("predict m.json new.csv").stdout), [20.0, 0.25]);
    assert_eq!(numbers(&scratch.ok("predict m.json new.csv --no-offset").stdout), [2.0, 1.0]);
    let json = scratch.json("fit d.csv --exposure-column years --alpha 0 --test d.csv");
    assert!(json["held_out"]["deviance"].as_f64().unwrap() < 1e-12, "{json}");

    scratch.write("other.csv", "b,term\n1,3\n");
    scratch.fails("predict m.json other.csv", &["other.csv", "\"years\"", "--no-offset"]);
    assert_eq!(numbers(&scratch.ok("predict m.json other.csv --offset-column term").stdout), [6.0]);
    scratch.write("zero.csv", format!("{POLICIES}0,1,0\n"));
    scratch.fails("fit zero.csv --exposure-column years", &["line 6", "exposure above 0"]);
    scratch.fails("fit d.csv --exposure-column years --loss squared", &["log link"]);
    scratch.fails("fit d.csv --exposure-column years --target years", &["two roles"]);
}

#[test]
fn offsets_come_from_a_file_beside_libsvm_rows() {
    let scratch =
        Scratch::with(&[("d.svm", "11 1:1\n22 1:2\n33.5 1:3.5\n"), ("o.txt", "10\n20\n30\n")]);
    scratch.ok("fit d.svm --offset-file o.txt --loss squared --alpha 0 -o m.json");
    let predicted = scratch.ok("predict m.json d.svm --offset-file o.txt");
    assert_eq!(numbers(&predicted.stdout), [11.0, 22.0, 33.5]);
    scratch.fails("predict m.json d.svm", &["needs each row's offset"]);
    scratch.fails("predict m.json d.svm --offset-file o.txt -o o.txt", &["o.txt"]);
    for values in ["1\n2\n", "1\n2\n3\n4\n"] {
        scratch.write("wrong.txt", values);
        scratch.fails(
            "predict m.json d.svm --offset-file wrong.txt -o p.txt",
            &["wrong.txt", "values"],
        );
    }
    scratch.ok("fit d.svm --loss squared -o plain.json");
    scratch.fails("predict plain.json d.svm --offset-file o.txt", &["has no offset"]);
}

#[test]
fn a_log_link_predicts_each_groups_mean() {
    let scratch = Scratch::with(&[("d.csv", "b,cost\n0,1\n0,3\n1,2\n1,10\n")]);
    for loss in ["gamma", "tweedie", "tweedie --power 1.2"] {
        scratch.ok(&format!("fit d.csv --loss {loss} --alpha 0 -o m.json"));
        assert_eq!(numbers(&scratch.ok("predict m.json d.csv").stdout), [2.0, 2.0, 6.0, 6.0]);
    }
    scratch.fails("fit d.csv --loss gamma --power 1.2", &["--power needs --loss tweedie"]);
}

#[test]
fn bounds_hold_the_named_weights() {
    let data = "a,b,c,y\n1,1,1,6\n1,-1,-1,-4\n-1,1,-1,-2\n-1,-1,1,0\n";
    let scratch = Scratch::with(&[("d.csv", data)]);
    let flags = "d.csv --loss squared --alpha 0 --bounds b.csv";
    for bounds in ["feature,lower,upper\na,1.5,\nc,-inf,0.25\n", "A;1,5;\nc;;0,25\n"] {
        scratch.write("b.csv", bounds);
        assert_weights(&scratch.weights(flags)[..3], &[("a", 1.5), ("b", 2.0), ("c", 0.25)]);
    }
    scratch.write("b.csv", "a,0,1\nb,2,1\n");
    scratch.fails(&format!("fit {flags}"), &["b.csv, line 2", "no weight lies"]);
}

#[test]
fn several_targets_keep_their_names_and_their_order() {
    let scratch =
        Scratch::with(&[("d.csv", "u,x,\"v,w\",v\n1,0,7,5\n3,1,7,2\n5,2,8,-1\n9,4,7,-7\n")]);
    for targets in ["--target v,u", "--target v --target u"] {
        let summary = scratch.ok(&format!("fit d.csv {targets} --alpha 0 -o m.json")).stdout;
        assert_has(&summary, "Targets    v, u");
        let predicted = scratch.ok("predict m.json d.csv");
        assert_eq!(numbers(&predicted.stdout), [5.0, 1.0, 2.0, 3.0, -1.0, 5.0, -7.0, 9.0]);
        assert_has(&predicted.stderr, "R² 1.0000 on 4 rows");
    }
    assert_has(&scratch.ok("show m.json --csv").stdout, "feature,weight,target\nx,-");
    assert_has(&scratch.ok("fit d.csv --target v,w").stdout, "the target is v,w");
    let json = scratch.json("fit d.csv --target v,u --alpha 0 --test d.csv");
    assert!(json["held_out"]["rmse"].as_f64().unwrap() < 1e-9, "{json}");
    scratch.write("text.csv", "x,u,v\n1,2,a\n2,3,b\n5,1,a\n");
    scratch.fails("fit text.csv --target u,v", &["must all be amounts", "\"v\""]);
}

#[test]
fn a_streamed_fit_is_the_one_in_memory() {
    let row = |i: usize| {
        let (years, x, town) = (1 + i % 3, (i * 7 % 13) as f64 / 13.0, i * 5 % 11);
        let cost = |share: usize| (years * (i * share % 5) * (1 + town % 2)) as f64 * x.exp();
        format!("{years},{x},town {town},{},{}\n", cost(3), cost(2) + x)
    };
    let data = format!("years,x,town,own,other\n{}", String::from_iter((0..30_000).map(row)));
    let scratch = Scratch::with(&[("d.csv", &data), ("b.csv", "x,0.1,0.4\n")]);
    for flags in ["--target own,other", "--target own --drop other --bounds b.csv"] {
        let line =
            format!("fit d.csv --loss tweedie --exposure-column years --alpha 0.001 {flags}");
        assert_has(&scratch.ok(&format!("{line} --memory 15M")).stdout, "streamed from disk");
        let [whole, parts] =
            ["", " --memory 15M"].map(|limit| scratch.json(&format!("{line}{limit}")));
        let [a, b] = [&whole, &parts].map(|json| json["objective"].as_f64().unwrap());
        assert!(parts["status"] == "converged" && (a - b).abs() < 1e-6 * a, "{whole} {parts}");
    }
}
