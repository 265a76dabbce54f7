//! The user's ffmpeg, as a decoder and an encoder of raw frames.

use crate::{Error, Result};
use normsgd::lowrank::video::Shape;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

pub const HOW_TO_INSTALL: &str = "install it with `sudo apt install ffmpeg`, `brew install ffmpeg` \
                                  or `winget install ffmpeg`";

/// A running ffmpeg. It is ended when this is dropped.
struct Process {
    child: Child,
    /// The file that messages name.
    path: PathBuf,
    /// Reads the log, and returns its first complaint.
    log: Option<JoinHandle<Option<String>>>,
}

fn command() -> Command {
    let mut command = Command::new("ffmpeg");
    command.args(["-hide_banner", "-nostdin", "-nostats", "-loglevel", "level+info"]);
    command.env("AV_LOG_FORCE_NOCOLOR", "1").stderr(Stdio::piped());
    command
}

/// The prefix keeps a name such as `-i` or `http:x` from being an option or a protocol.
fn url(path: &Path) -> OsString {
    OsString::from_iter(["file:".as_ref(), path.as_os_str()])
}

impl Process {
    /// `None` if there is no ffmpeg. `inform` hears the log's lines of information.
    fn spawn(
        command: &mut Command,
        path: &Path,
        mut inform: impl FnMut(&str) + Send + 'static,
    ) -> Result<Option<Self>> {
        let mut child = match command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            child => child.map_err(Error::io(Path::new("ffmpeg")))?,
        };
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
    fn wait(&mut self, job: &str) -> Result<Option<String>> {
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

/// The frames of a video, upright and in RGB. They come as PPM images, each of which has its size.
pub struct Decoder {
    process: Process,
    pipe: BufReader<ChildStdout>,
    /// Whether the next frame's header has been read.
    at_pixels: bool,
    pub shape: Shape,
    pub rate: Option<f64>,
    pub seconds: Option<f64>,
}

/// A fact from ffmpeg's description of its input.
enum Fact {
    Rate(f64),
    Seconds(f64),
    End,
}

fn fact(line: &str) -> Option<Fact> {
    if let Some(rest) = line.strip_prefix("Duration: ") {
        let mut parts = rest.split(',').next()?.split(':');
        parts
            .try_fold(0.0, |sum, part| Some(60.0 * sum + part.parse::<f64>().ok()?))
            .map(Fact::Seconds)
    } else if line.starts_with("Stream #") && line.contains(": Video: ") {
        let rate = |unit| line.split(", ").find_map(|part| part.strip_suffix(unit)?.parse().ok());
        rate(" fps").or(rate(" tbr")).filter(|rate| (0.01..=1000.0).contains(rate)).map(Fact::Rate)
    } else {
        line.starts_with("Stream mapping:").then_some(Fact::End)
    }
}

impl Decoder {
    /// Decodes the file at `path`, or standard input. Messages call it `name`.
    pub fn open(path: Option<&Path>, name: &Path) -> Result<Self> {
        let mut command = command();
        // A playlist may not reach the network. A made-up constant rate keeps ffmpeg from repeating
        // or dropping frames in every version, once `setpts` has stopped old ones repeating the last.
        command.args(["-protocol_whitelist", path.map_or("pipe", |_| "file"), "-r", "25", "-i"]);
        command.arg(path.map_or("pipe:0".into(), url));
        command.args(["-map", "0:V:0", "-vf", "setpts=PTS"]);
        command.args(["-f", "image2pipe", "-c:v", "ppm", "-pix_fmt", "rgb24", "pipe:1"]);
        command.stdin(path.map_or(Stdio::inherit(), |_| Stdio::null())).stdout(Stdio::piped());
        let (tell, facts) = mpsc::channel();
        let inform = move |line: &str| _ = fact(line).map(|fact| tell.send(fact));
        let mut process = Process::spawn(&mut command, name, inform)?.ok_or_else(|| {
            let advice = format!("{HOW_TO_INSTALL}, or pass a folder of images");
            Error::invalid(
                name,
                format!("reading a video needs ffmpeg, which was not found; {advice}"),
            )
        })?;

        let mut pipe = BufReader::new(process.child.stdout.take().expect("it is piped"));
        let Some(shape) = header(&mut pipe).map_err(Error::io(name))? else {
            let cause = process
                .wait("read it as a video")?
                .map_or(String::new(), |cause| format!(": {cause}"));
            return Err(Error::invalid(name, format!("it has no frames{cause}")));
        };
        shape.check().map_err(|error| Error::invalid(name, error))?;
        let (mut rate, mut seconds) = (None, None);
        // The description was logged before the first frame, so it is there or on its way.
        while let Ok(fact) = facts.recv_timeout(std::time::Duration::from_secs(1)) {
            match fact {
                Fact::Rate(value) => rate = rate.or(Some(value)),
                Fact::Seconds(value) => seconds = Some(value),
                Fact::End => break,
            }
        }
        Ok(Self { process, pipe, at_pixels: true, shape, rate, seconds })
    }

    /// Reads the next frame, if there is one.
    pub fn read(&mut self, frame: &mut Vec<u8>) -> Result<bool> {
        let path = &self.process.path;
        if !std::mem::take(&mut self.at_pixels) {
            match header(&mut self.pipe).map_err(Error::io(path))? {
                None => return Ok(false),
                Some(shape) if shape == self.shape => {}
                Some(_) => return Err(Error::invalid(path, "its frames change size")),
            }
        }
        frame.resize(self.shape.bytes(), 0);
        match self.pipe.read_exact(frame) {
            // ffmpeg has died, and `finish` will say why.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            result => result.map(|()| true).map_err(Error::io(path)),
        }
    }

    /// A warning, if parts of the video could not be decoded.
    pub fn finish(mut self) -> Result<Option<String>> {
        let (complaint, name) =
            (self.process.wait("read it to the end")?, self.process.path.display());
        Ok(complaint
            .map(|cause| format!("{name} is damaged, so frames may be missing or wrong: {cause}")))
    }
}

/// Reads the three lines that open a PPM image.
fn header(pipe: &mut impl BufRead) -> io::Result<Option<Shape>> {
    let mut text = String::new();
    (0..3).try_for_each(|_| pipe.read_line(&mut text).map(drop))?;
    let mut numbers = text.split_whitespace().filter_map(|word| word.parse().ok());
    Ok(numbers.next().zip(numbers.next()).map(|(width, height)| Shape {
        width,
        height,
        channels: 3,
    }))
}

/// An MP4 file being written.
pub struct Encoder(Process);

impl Encoder {
    /// Writes to `path`, which messages call `name`. `None` if there is no ffmpeg.
    pub fn create(path: &Path, name: &Path, shape: Shape, rate: f64) -> Result<Option<Self>> {
        let mut command = command();
        command.args([
            "-f",
            "rawvideo",
            "-pix_fmt",
            if shape.channels == 1 { "gray" } else { "rgb24" },
        ]);
        command.args(["-s", &format!("{}x{}", shape.width, shape.height), "-r", &rate.to_string()]);
        // Players need 4:2:0, and that needs even sizes. The codec is H.264, which takes the preset,
        // or else MPEG-4, which takes the quality.
        command.args([
            "-i",
            "pipe:0",
            "-vf",
            "pad=ceil(iw/2)*2:ceil(ih/2)*2",
            "-pix_fmt",
            "yuv420p",
        ]);
        command.args(["-preset", "ultrafast", "-q:v", "3", "-f", "mp4"]).arg(url(path));
        command.stdin(Stdio::piped()).stdout(Stdio::null());
        // Ctrl-C goes to the whole group, and the file must still be finished.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        Ok(Process::spawn(&mut command, name, |_| {})?.map(Self))
    }

    pub fn write(&mut self, frame: &[u8]) -> Result<()> {
        let written = self.0.child.stdin.as_mut().expect("it is piped").write_all(frame);
        written
            .or_else(|error| self.0.wait("write it").and(Err(Error::invalid(&self.0.path, error))))
    }

    pub fn finish(mut self) -> Result<()> {
        self.0.wait("write it").map(drop)
    }
}
