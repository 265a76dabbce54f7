//! A scratch folder in which to run the program.

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

/// x = (0,0,0,0,1,1,1,1) and y = (0,1,0,1,1,1,1,1), whose solutions are known in closed form.
pub const B: &str = "0\n1\n0\n1\n1 1:1\n1 1:1\n1 1:1\n1 1:1\n";

pub struct Scratch(tempfile::TempDir);

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| scratch.write(name, text));
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Copies in these files of the public data sets, or says that they are absent.
    pub fn with_public(names: &[&str]) -> Option<Self> {
        let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data");
        if !data.is_dir() {
            // Written directly, so that the test harness does not hide it.
            io::Write::write_all(&mut io::stderr(), b"skipped: ../shared/data is absent\n")
                .unwrap();
            return None;
        }
        let scratch = Self::with(&[]);
        for name in names {
            scratch.write(name.rsplit('/').next().unwrap(), fs::read(data.join(name)).unwrap());
        }
        Some(scratch)
    }

    /// The program with the words of `line` as its arguments. `<FILE` is its standard input.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_normsgd"));
        command.current_dir(self.0.path()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Tests that run under nohup or in a script's background would hand down ignored signals.
        #[cfg(unix)]
        // SAFETY: `signal` may be called between fork and exec.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, || {
                for signal in [libc::SIGINT, libc::SIGHUP] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                Ok(())
            })
        };
        for word in line.split_whitespace() {
            match word.strip_prefix('<') {
                Some(name) => command.stdin(fs::File::open(self.path(name)).unwrap()),
                None => command.arg(word),
            };
        }
        command
    }

    /// Runs the program from a shell that has first run `setup`.
    #[cfg(unix)]
    pub fn after(&self, setup: &str, line: &str) -> Output {
        let script = format!("{setup}; exec \"$0\" {line}");
        let mut shell = Command::new("sh");
        Self::output(
            shell.args(["-c", &script, env!("CARGO_BIN_EXE_normsgd")]).current_dir(&self.0),
        )
    }

    fn run(&self, line: &str) -> Output {
        Self::output(&mut self.command(line))
    }

    fn output(command: &mut Command) -> Output {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Output {
        let output = self.run(line);
        assert_eq!(output.code, Some(0), "{line}: {}", output.stderr);
        output
    }

    /// Checks that the command fails, printing nothing but a message with all these parts.
    #[track_caller]
    pub fn fails(&self, line: &str, parts: &[&str]) {
        let output = self.run(line);
        assert!(matches!(output.code, Some(1 | 2)), "{line}: {:?} {}", output.code, output.stderr);
        assert_eq!(output.stdout, "");
        parts.iter().for_each(|part| assert_has(&output.stderr, part));
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json")).stdout).unwrap()
    }

    /// Fits `m.json`, and returns its weights by name, the intercept last.
    #[track_caller]
    pub fn weights(&self, arguments: &str) -> Vec<(String, f64)> {
        self.ok(&format!("fit {arguments} -o m.json"));
        let pair = |line: &str| line.rsplit_once(',').map(|(f, w)| (f.into(), w.parse().unwrap()));
        self.ok("show m.json --csv")
            .stdout
            .lines()
            .skip(1)
            .map(|line| pair(line).unwrap())
            .collect()
    }

    /// The accuracy, in percent, that `predict` reports.
    #[track_caller]
    pub fn accuracy(&self, arguments: &str) -> f64 {
        let stderr = self.ok(&format!("predict {arguments}")).stderr;
        stderr.split_once("accuracy ").unwrap().1.split_once('%').unwrap().0.parse().unwrap()
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
pub fn assert_weights(found: &[(String, f64)], expected: &[(&str, f64)]) {
    let same = |((a, v), (b, w)): (&(String, f64), &(&str, f64))| a == b && (v - w).abs() < 1e-4;
    let agree = found.len() == expected.len() && found.iter().zip(expected).all(same);
    assert!(agree, "{found:?} is not {expected:?}");
}
