//! Signals, and users' text on a terminal.
#![cfg(target_os = "linux")]

use crate::scratch::{B, Scratch, assert_has};
use std::fs::{self, File};
use std::io::Read;
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

/// Sets the window's title, and clears the screen by the one-character form of `ESC [`.
const CODES: &str = "\x1b]0;title\x07\u{9b}2J";

/// All that the command prints, when both its outputs are a terminal.
fn on_terminal(dir: &Scratch, line: &str) -> String {
    let (mut screen, mut terminal) = (0, 0);
    // SAFETY: the call fills in two new descriptors, and each then gets one owner.
    let (mut screen, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut screen, &mut terminal, null_mut(), null(), null()), 0);
        (File::from_raw_fd(screen), File::from_raw_fd(terminal))
    };
    let mut command = dir.command(line);
    let mut child = command.stdout(terminal.try_clone().unwrap()).stderr(terminal).spawn().unwrap();
    drop(command);
    let mut printed = Vec::new();
    // A terminal that has been closed ends with an error.
    screen.read_to_end(&mut printed).unwrap_err();
    child.wait().unwrap();
    String::from_utf8(printed).unwrap()
}

#[test]
fn escape_codes_in_labels_and_names_are_shown_as_text() {
    let table = format!("x{CODES},y\n{}", format!("-1,no\n1,yes{CODES}\n").repeat(4));
    let dir = Scratch::with(&[("t.csv", &table)]);
    dir.ok("fit t.csv --alpha 0.01 -o m.json");
    for line in [
        "predict m.json t.csv",
        "predict m.json t.csv --proba",
        "predict m.json t.csv -o /dev/stdout",
        "show m.json",
        "show m.json --csv",
        "fit t.csv --alpha 0.01 -q --path /dev/stdout",
        "fit t.csv --alpha 0.01 -q -o /dev/stderr",
        "fit t.csv --alpha 0.01 -o NAME",
        "fit t.csv --alpha 0.01 --method norm-sgd --checkpoint NAME.c",
        "fit absentNAME",
        "fit t.csv --target NAME.column",
        "show m.json NAME",
        "fit t.csv --loss NAME",
        "compare t.csv --seeds 1 --epochs 1 -o NAME.html",
    ] {
        let line = line.replace("NAME", CODES);
        if line.contains("--checkpoint") {
            dir.ok(&line);
        }
        let printed = on_terminal(&dir, &line);
        assert_has(&printed, "]0;title");
        assert!(!printed.contains("\x1b]") && !printed.contains(['\x07', '\u{9b}']), "{printed:?}");
    }
    // A program that reads the predictions gets the labels themselves.
    assert_has(&dir.ok("predict m.json t.csv").stdout, CODES);
}

#[test]
fn a_signal_that_is_ignored_stays_ignored() {
    let dir = Scratch::with(&[("b", &B.repeat(1000))]);
    let signals = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];
    for (ignored, other) in signals.into_iter().zip(signals.into_iter().cycle().skip(1)) {
        let mut command = dir.command("fit b --alpha 0.01 --method prox-sgd --epochs 1e9 --tol 0");
        // SAFETY: `signal` may be called between fork and exec.
        unsafe {
            command.pre_exec(move || {
                libc::signal(ignored, libc::SIG_IGN);
                Ok(())
            })
        };
        let (child, start) = (command.spawn().unwrap(), Instant::now());
        let has = |set: &str, signal: i32| {
            let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
            let mask = status.lines().find_map(|line| line.strip_prefix(set)).unwrap();
            u64::from_str_radix(mask.trim(), 16).unwrap() & 1 << (signal - 1) != 0
        };
        let is_set_up =
            || signals.iter().all(|&signal| signal == ignored || has("SigCgt:", signal));
        while !is_set_up() && start.elapsed() < Duration::from_secs(60) {
            std::thread::sleep(Duration::from_millis(5));
        }
        let is_ignored = has("SigIgn:", ignored);
        for signal in [ignored, other] {
            // SAFETY: the child has not been waited for, so the id is still its own.
            unsafe { libc::kill(child.id() as i32, signal) };
        }
        let output = child.wait_with_output().unwrap();
        assert_eq!((is_ignored, output.status.code()), (true, Some(130)), "signal {ignored}");
        // A second signal that counted would have ended it with no word.
        assert_has(&String::from_utf8_lossy(&output.stderr), "interrupted");
    }
}
