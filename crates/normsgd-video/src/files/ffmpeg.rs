//! The user's ffmpeg, as a process whose log is read.

use normsgd_io::{Error, Result};
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};

pub const HOW_TO_INSTALL: &str = "install it with `sudo apt install ffmpeg`, `brew install ffmpeg` \
                                  or `winget install ffmpeg`";

/// A running ffmpeg. It is ended when this is dropped.
pub struct Process {
    pub child: Child,
    /// The file that messages name.
    pub path: PathBuf,
    /// Reads the log, and returns its first complaint.
    log: Option<JoinHandle<Option<String>>>,
}

pub fn command() -> Command {
    let mut command = Command::new("ffmpeg");
    command.args(["-nostdin", "-nostats", "-loglevel", "level+info"]);
    command.env("AV_LOG_FORCE_NOCOLOR", "1").stderr(Stdio::piped());
    command
}

/// The prefix keeps a name such as `-i` or `http:x` from being an option or a protocol.
pub fn url(path: &Path) -> OsString {
    OsString::from_iter(["file:".as_ref(), path.as_os_str()])
}

impl Process {
    /// `None` if there is no ffmpeg. `inform` hears the log's lines of information.
    pub fn spawn(
        command: &mut Command,
        path: &Path,
        mut inform: impl FnMut(&str) + Send + 'static,
    ) -> Result<Option<Self>> {
        let mut child = match command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            child => child.map_err(Error::io(Path::new("ffmpeg")))?,
        };
        // The usual 64 kB would wake each side dozens of times a frame. A refusal costs only speed.
        #[cfg(target_os = "linux")]
        {
            use rustix::pipe::fcntl_setpipe_size;
            child.stdin.iter().for_each(|pipe| _ = fcntl_setpipe_size(pipe, 1 << 20));
            child.stdout.iter().for_each(|pipe| _ = fcntl_setpipe_size(pipe, 1 << 20));
        }
        let lines = BufReader::new(child.stderr.take().expect("it is piped")).split(b'\n');
        let log = thread::spawn(move || {
            let mut complaint = None;
            for line in lines.map_while(io::Result::ok) {
                let line = String::from_utf8_lossy(&line);
                let after = |level| line.split_once(level).map(|(_, text)| text.trim());
                if let Some(text) = after("[info]") {
                    inform(text);
                } else if complaint.is_none() {
                    let corrupt = after("[warning]").filter(|text| text.contains("corrupt"));
                    complaint = after("[error]").or(after("[fatal]")).or(corrupt).map(String::from);
                }
            }
            complaint
        });
        Ok(Some(Self { child, path: path.into(), log: Some(log) }))
    }

    /// Waits for the end. If ffmpeg succeeded, the answer is its first complaint.
    pub fn wait(&mut self, job: &str) -> Result<Option<String>> {
        let status = self.child.wait().map_err(Error::io(&self.path))?;
        let complaint = self.log.take().and_then(|log| log.join().ok().flatten());
        if status.success() {
            return Ok(complaint);
        }
        let cause = complaint.unwrap_or(status.to_string());
        Err(Error::invalid(&self.path, format!("ffmpeg cannot {job}: {cause}")))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It has usually ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
