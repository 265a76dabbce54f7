//! What every command promises: exit codes, safe outputs, pipes and Ctrl-C.

use crate::scratch::{B, Scratch, assert_has};

#[test]
fn a_failure_leaves_the_old_output_as_it_was() {
    let dir = Scratch::with(&[("b", B), ("bad", "1 1:1\n1 2:x\n"), ("out", "old")]);
    dir.fails("fit bad -o out", &["bad, line 2", "2:x"]);
    dir.ok("fit b -o m.json");
    dir.fails("predict m.json bad -o out", &["error: bad, line 2"]);
    assert_eq!(dir.read("out"), "old");
    dir.ok("predict m.json b -o out");
    assert_eq!(dir.read("out"), "1\n".repeat(8));
    assert_eq!(std::fs::read_dir(dir.path("")).unwrap().count(), 4);
}

#[test]
fn an_output_never_replaces_an_input() {
    let dir = Scratch::with(&[("b", B)]);
    dir.fails("fit b -o ./b", &["already an input"]);
    dir.fails("fit b -o m --trace m", &["already an input or an output"]);
    dir.fails("fit b -o absent/m", &["folder does not exist"]);
    assert_eq!(dir.read("b"), B);
}

#[test]
fn a_damaged_or_mistaken_model_is_named() {
    let dir = Scratch::with(&[("b", B)]);
    dir.ok("fit b -o m.json");
    let model = dir.read("m.json");
    dir.write("half.json", &model[..model.len() / 2]);
    dir.write("huge.json", model.replace("\"features\": 1", "\"features\": 2147483647"));
    dir.write("newer.json", model.replace("\"version\": 1", "\"version\": 3"));
    dir.fails("predict half.json b", &["half.json", "damaged"]);
    dir.fails("show huge.json", &["huge.json", "damaged"]);
    dir.fails("show newer.json", &["version 3"]);
    dir.fails("predict b m.json", &["b: this is not a normsgd model file"]);
}

#[test]
fn a_closed_pipe_is_a_success() {
    let dir = Scratch::with(&[("b", B), ("many", &B.repeat(50_000))]);
    dir.ok("fit b -o m.json");
    let mut child = dir.command("predict m.json many").spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_keeps_the_model_so_far() {
    let dir = Scratch::with(&[("b", &B.repeat(1000)), ("m.json", "old")]);
    let child =
        dir.command("fit b -o m.json --method prox-sgd --epochs 1e9 --tol 0").spawn().unwrap();
    let catches_sigint = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        u64::from_str_radix(caught.trim(), 16).unwrap() & 2 != 0
    };
    let waits = (0..3000).take_while(|_| !catches_sigint());
    waits.for_each(|_| std::thread::sleep(std::time::Duration::from_millis(10)));
    let signal = format!("kill -INT {}", child.id());
    assert!(std::process::Command::new("sh").args(["-c", &signal]).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert_has(&String::from_utf8_lossy(&output.stderr), "m.json.partial");
    assert_eq!(dir.read("m.json"), "old");
    assert_has(&dir.ok("show m.json.partial").stdout, "interrupted");
}

#[test]
fn the_demo_finds_the_planted_weights() {
    let stdout = Scratch::with(&[]).ok("demo").stdout;
    let counts = |method: &str| -> Vec<usize> {
        let line = stdout.lines().find_map(|line| line.strip_prefix(method)).unwrap();
        line.split_whitespace().take(2).map(|count| count.parse().unwrap()).collect()
    };
    assert_eq!(counts("Norm-SGD, then the exact finish"), [20, 20]);
    assert!(counts("Prox-SGD, 10 epochs")[0] > counts("Norm-SGD, 10 epochs")[0], "{stdout}");
}

#[test]
fn completions_know_the_flags_and_their_values() {
    let script = Scratch::with(&[]).ok("completions bash").stdout;
    assert_has(&script, "--l1-ratio");
    assert_has(&script, "squared-hinge");
}
