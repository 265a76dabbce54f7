//! Where results may be written, and what no output may destroy.
#![cfg(target_os = "linux")]

use crate::scratch::{B, Scratch, assert_has};
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

/// With `bad` as its data a command fails at once, so any other refusal comes before its work.
const WRITERS: [&str; 8] = [
    "fit bad -o",
    "fit bad --trace",
    "fit bad --path",
    "fit bad --report",
    "fit bad --checkpoint",
    "predict m.json bad -o",
    "compare bad -o",
    "separate bad -o results --save-background",
];

fn with_model() -> Scratch {
    let dir = Scratch::with(&[("b", B), ("bad", "1 1:x\n")]);
    dir.ok("fit b --alpha 0.01 -o m.json");
    dir
}

/// Runs a script, in which `$0` is the program, with mounts that no other process sees.
fn with_own_mounts(dir: &Scratch, script: &str) -> Option<String> {
    let run = |script| {
        let arguments = ["-rm", "sh", "-c", script, env!("CARGO_BIN_EXE_normsgd")];
        Command::new("unshare").args(arguments).current_dir(dir.path("")).output()
    };
    if !run("mount --bind b b").is_ok_and(|output| output.status.success()) {
        std::io::stderr().write_all(b"skipped: mounts need `unshare -rm`\n").unwrap();
        return None;
    }
    Some(String::from_utf8(run(script).unwrap().stderr).unwrap())
}

#[test]
fn an_open_descriptor_is_written_where_it_stands() {
    let dir = with_model();
    symlink("/dev/stdout", dir.path("link")).unwrap();
    for output in
        ["/dev/stdout >>", "/proc/self/fd/1 >>", "link >>", "/dev/stderr 2>>", "/dev/fd/3 3>>"]
    {
        assert_eq!(
            dir.after("echo a > log", &format!("predict -q m.json b -o {output}log")).code,
            Some(0)
        );
        assert_eq!(dir.read("log"), format!("a\n{}", "1\n".repeat(8)), "{output}");
    }
    dir.after("exec > log; echo a", "fit b --alpha 0.01 -o /dev/stdout --json");
    let (log, before) = (dir.read("log"), format!("a\n{}", dir.read("m.json")));
    assert_has(log.strip_prefix(&before).unwrap(), "seconds");
}

#[test]
fn an_input_is_known_by_any_of_its_names() {
    let dir = with_model();
    fs::hard_link(dir.path("bad"), dir.path("hard")).unwrap();
    symlink("bad", dir.path("soft")).unwrap();
    for writer in WRITERS {
        for name in ["./bad", "hard", "soft"] {
            dir.fails(&format!("{writer} {name}"), &[name, "already an input"]);
        }
        for input in ["-", "/dev/stdin"] {
            dir.fails(&format!("{} bad <bad", writer.replace("bad", input)), &["already an input"]);
        }
    }
    dir.fails("fit b --labels - -o bad <bad", &["already an input"]);
    dir.fails("predict m.json b -o m.json", &["already an input"]);
    assert_has(&dir.after(":", "predict m.json b >> b").stderr, "b is an input");
    assert_eq!((dir.read("b"), dir.read("bad")), (B.into(), "1 1:x\n".into()));
}

#[test]
fn a_file_that_is_read_from_a_folder_is_an_input() {
    let dir = with_model();
    fs::create_dir(dir.path("rows")).unwrap();
    dir.write("rows/1.svm", B);
    for command in ["fit rows", "predict m.json rows", "compare rows", "compare b --test rows"] {
        dir.fails(&format!("{command} -o rows/1.svm"), &["already an input"]);
    }
    fs::create_dir(dir.path("frames")).unwrap();
    dir.write("frames/0.png", "no image");
    dir.write("frames/earlier.out", "no frame");
    for command in ["separate frames -o results --save-background", "compare frames -o"] {
        dir.fails(&format!("{command} frames/0.png"), &["already an input"]);
        dir.fails(&format!("{command} frames/earlier.out"), &["cannot read the image"]);
    }
}

#[test]
fn what_cannot_be_written_is_refused_before_the_work() {
    let dir = with_model();
    dir.write("kept", "old");
    fs::set_permissions(dir.path("kept"), Permissions::from_mode(0o444)).unwrap();
    for writer in WRITERS {
        dir.fails(&format!("{writer} kept"), &["kept: the file is read-only"]);
        dir.fails(&format!("{writer} absent/new"), &["its folder does not exist"]);
        dir.fails(&format!("{writer} new/"), &["is a folder"]);
        dir.fails(&format!("{writer} {}", "n".repeat(300)), &["too long"]);
    }
    assert_eq!(dir.read("kept"), "old");
    assert_eq!(fs::read_dir(dir.path("")).unwrap().count(), 4);
    dir.fails("demo -o b/results", &["results cannot be written"]);

    fs::create_dir(dir.path("locked")).unwrap();
    for writer in WRITERS.into_iter().chain(["demo -o"]) {
        let script = format!("mount -o bind,ro locked locked; \"$0\" {writer} locked/new >&2");
        let Some(printed) = with_own_mounts(&dir, &script) else { return };
        assert!(printed.starts_with("error: locked/new: "), "{writer}: {printed}");
    }
}

#[test]
fn a_file_that_cannot_be_replaced_is_overwritten() {
    let dir = with_model();
    fs::create_dir(dir.path("container")).unwrap();
    dir.write("container/model", "");
    let old = "a longer file ".repeat(1000);
    for lock in [":", "mount -o bind,ro container container"] {
        let mounts = format!("{lock}; mount --bind outside container/model");
        dir.write("outside", &old);
        let failing = format!("{mounts}; \"$0\" predict m.json bad -o container/model");
        let Some(printed) = with_own_mounts(&dir, &failing) else { return };
        assert_has(&printed, "bad, line 1");
        assert_eq!(dir.read("outside"), old);
        let fit = format!("{mounts}; \"$0\" fit b --alpha 0.01 -o container/model");
        assert_eq!(with_own_mounts(&dir, &fit).unwrap(), "");
        assert_eq!(dir.read("outside"), dir.read("m.json"));
        assert_eq!(fs::read_dir(dir.path("container")).unwrap().count(), 1);
    }
}

#[test]
fn a_link_is_followed_even_to_a_file_that_is_not_there_yet() {
    let dir = with_model();
    symlink("next.json", dir.path("latest")).unwrap();
    dir.fails("fit b -o latest --trace next.json", &["already an input or an output"]);
    dir.ok("fit b --alpha 0.01 -o latest");
    assert!(dir.path("latest").is_symlink());
    assert_eq!(dir.read("next.json"), dir.read("m.json"));
}

#[test]
fn earlier_results_that_are_inputs_or_read_only_are_not_replaced() {
    let dir = Scratch::with(&[]);
    fs::create_dir(dir.path("frames")).unwrap();
    for t in 0..8 {
        let level = |x: usize, y: usize| if x / 8 == t % 4 && y / 8 == t / 4 { 250 } else { 40 };
        let pixels = (0..32 * 32).map(|at| level(at % 32, at / 32));
        dir.write(
            &format!("frames/{t}.pgm"),
            Vec::from_iter(b"P5 32 32 255\n".iter().copied().chain(pixels)),
        );
    }
    dir.ok("separate frames -o out");
    for flag in ["--roi out/masks/000000001.png", "--save-background out/report.html"] {
        dir.fails(&format!("separate frames -o out {flag}"), &["would replace it"]);
    }
    fs::set_permissions(dir.path("out/report.html"), Permissions::from_mode(0o444)).unwrap();
    dir.fails("separate frames -o out", &["report.html", "would replace it"]);
}
