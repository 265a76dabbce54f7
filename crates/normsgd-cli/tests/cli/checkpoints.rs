//! Fits that are stopped and resumed.

use crate::scratch::{Scratch, assert_has};
use crate::streaming::libsvm;
use std::fs;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

/// Its sums are exact, so that its checkpoint is recognised on any processor.
const A: &str = "1 1:-1\n3 1:-1\n5 1:1\n7 1:1\n";

fn with_data() -> Scratch {
    Scratch::with(&[("d.svm", &libsvm(3000, 40, 0.2, 1, false).concat())])
}

/// Starts a fit, and waits until it has replaced the checkpoint `c` or has ended.
fn start_and_await_save(scratch: &Scratch, line: &str) -> Child {
    let (before, clock) = (fs::read(scratch.path("c")).ok(), Instant::now());
    let mut child = scratch.command(line).spawn().unwrap();
    while fs::read(scratch.path("c")).ok() == before && child.try_wait().unwrap().is_none() {
        assert!(clock.elapsed() < Duration::from_secs(120));
        std::thread::sleep(Duration::from_micros(200));
    }
    child
}

#[test]
fn more_epochs_continue_the_same_run() {
    let scratch = with_data();
    for memory in ["", "--memory 1M"] {
        let fit = "fit d.svm --method norm-sgd";
        scratch.ok(&format!("{fit} {memory} --epochs 10 -o whole.json"));
        scratch.ok(&format!("{fit} {memory} --epochs 4 --checkpoint c"));
        // The checkpoint knows the memory limit.
        let output = scratch.ok(&format!("{fit} --epochs 10 --checkpoint c -o m.json"));
        assert_has(&output.stderr, "resuming from c");
        assert_eq!(scratch.read("m.json"), scratch.read("whole.json"));
        assert_eq!(scratch.json(&format!("{fit} --epochs 1 --checkpoint c"))["epochs"], 10.0);
        fs::remove_file(scratch.path("c")).unwrap();
    }
}

#[test]
fn a_fit_that_is_killed_again_and_again_gives_the_same_bits() {
    let scratch = with_data();
    for options in ["--method norm-sgd", "--memory 1M"] {
        let fit = format!("fit d.svm {options} --alpha max/100 --tol 1e-14");
        scratch.write("m.json", "the last model");
        for moment in 0..15 {
            let endless =
                format!("{fit} --epochs 1e6 --checkpoint c --checkpoint-every 0 -o m.json");
            let mut child = start_and_await_save(&scratch, &endless);
            std::thread::sleep(Duration::from_micros(170 * moment));
            child.kill().unwrap();
            let output = child.wait_with_output().unwrap();
            assert!(!String::from_utf8_lossy(&output.stderr).contains("error"), "{output:?}");
            assert_eq!(scratch.read("m.json"), "the last model");
        }
        let reached = scratch.json(&format!("{fit} --epochs 1 --checkpoint c"))["epochs"].as_f64();
        let fit = format!("{fit} --epochs {}", reached.unwrap().ceil() + 2.0);
        scratch.ok(&format!("{fit} -o whole.json"));
        scratch.ok(&format!("{fit} --checkpoint c -o m.json"));
        assert_eq!(scratch.read("m.json"), scratch.read("whole.json"));
        fs::remove_file(scratch.path("c")).unwrap();
    }
}

#[cfg(unix)]
#[test]
fn a_signal_saves_the_state() {
    let scratch = with_data();
    for (signal, memory) in [("-INT", "1G"), ("-TERM", "1M")] {
        let fit = format!("fit d.svm --method prox-sgd --tol 1e-14 --memory {memory}");
        let child =
            start_and_await_save(&scratch, &format!("{fit} --epochs 1e6 --checkpoint c --json"));
        Command::new("kill").args([signal, &child.id().to_string()]).status().unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(130));
        assert_has(&String::from_utf8_lossy(&output.stderr), "resumes from c");
        let stopped: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let resumed = scratch.json(&format!("{fit} --epochs 1 --checkpoint c"));
        assert_eq!(
            (&resumed["epochs"], &resumed["objective"]),
            (&stopped["epochs"], &stopped["objective"])
        );
        fs::remove_file(scratch.path("c")).unwrap();
    }
}

#[cfg(unix)]
#[test]
fn the_last_checkpoint_and_model_survive_a_failed_write() {
    let scratch = with_data();
    let fit = "fit d.svm --method norm-sgd -o m.json";
    scratch.ok(&format!("{fit} --epochs 2 --checkpoint c"));
    let files = || ["c", "m.json"].map(|name| fs::read(scratch.path(name)).unwrap());
    let before = files();
    for (more, file) in [("--checkpoint c", "c: "), ("", "m.json: ")] {
        let output =
            scratch.after("trap '' XFSZ; ulimit -f 1", &format!("{fit} --epochs 4 {more}"));
        assert_eq!(output.code, Some(1));
        assert_has(&output.stderr, file);
        assert!(files() == before);
    }
    assert_eq!(fs::read_dir(scratch.path(".")).unwrap().count(), 3);
}

#[test]
fn a_foreign_or_damaged_checkpoint_is_refused_and_kept() {
    let scratch = with_data();
    scratch.write("c", "");
    scratch.ok("fit d.svm --checkpoint c");
    let good = fs::read(scratch.path("c")).unwrap();
    scratch.write("e.svm", scratch.read("d.svm").replacen('0', "1", 1));
    scratch.fails("fit e.svm --checkpoint c", &["other data"]);
    scratch.fails("fit d.svm --checkpoint c --seed 5", &["setting of seed"]);
    scratch.fails("fit d.svm --checkpoint c --memory 1M", &["same memory limit"]);
    scratch.fails("fit d.svm --checkpoint e.svm", &["e.svm", "not a checkpoint"]);
    scratch.fails("fit d.svm --checkpoint c -o c", &["already"]);
    assert!(fs::read(scratch.path("c")).unwrap() == good);
    for at in (19..30).chain((30..good.len()).step_by(good.len() / 10)) {
        let mut flipped = good.clone();
        flipped[at] ^= 4;
        for bytes in [&flipped[..], &good[..at]] {
            scratch.write("c", bytes);
            scratch.fails("fit d.svm --checkpoint c", &["c: the checkpoint is"]);
        }
    }
}

/// The fixtures come from the command below with `--epochs 4`.
#[test]
fn checkpoints_of_format_1_resume() {
    let in_memory = include_bytes!("fixtures/in-memory-v1.checkpoint");
    let streamed = include_bytes!("fixtures/streamed-v1.checkpoint");
    for (bytes, copies) in [(&in_memory[..], 1), (&streamed[..], 1024)] {
        let scratch = Scratch::with(&[("a.svm", &A.repeat(copies))]);
        scratch.write("c", bytes);
        let fit =
            "fit a.svm --loss squared --alpha 0.5 --method norm-sgd --memory 1M --checkpoint c";
        assert_eq!(scratch.json(&format!("{fit} --epochs 1"))["epochs"], 4.0);
        let objective = scratch.json(&format!("{fit} --epochs 50"))["objective"].as_f64().unwrap();
        assert!((objective - 1.375).abs() < 0.01, "{objective}");
    }
}
