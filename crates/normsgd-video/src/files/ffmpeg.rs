//! The user's ffmpeg, as a decoder and an encoder of raw frames.

use super::yuv::Yuv;
use crate::Shape;
use normsgd::{Monitor, buffer};
use normsgd_io::{Error, Result};
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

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
    /// A thread reads the frames, so that a stream that has stalled holds up nothing else.
    frames: Receiver<io::Result<Vec<u8>>>,
    /// Buffers for it to fill.
    spent: Sender<Vec<u8>>,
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
        while let Ok(fact) = facts.recv_timeout(Duration::from_secs(1)) {
            match fact {
                Fact::Rate(value) => rate = rate.or(Some(value)),
                Fact::Seconds(value) => seconds = Some(value),
                Fact::End => break,
            }
        }
        let ((deliver, frames), (spent, buffers)) = (mpsc::sync_channel(2), mpsc::channel());
        thread::spawn(move || {
            let result =
                read_frames(pipe, shape, &buffers, |frame| deliver.send(Ok(frame)).is_ok());
            // After an early end of the pipe, `finish` will say why ffmpeg died.
            let failure = result.err().filter(|error| error.kind() != io::ErrorKind::UnexpectedEof);
            failure.map(|error| deliver.send(Err(error)))
        });
        Ok(Self { process, frames, spent, shape, rate, seconds })
    }

    /// Reads the next frame, if there is one before `monitor` interrupts.
    pub fn read(&mut self, frame: &mut Vec<u8>, monitor: &dyn Monitor) -> Result<bool> {
        loop {
            match self.frames.recv_timeout(Duration::from_millis(50)) {
                Ok(next) => {
                    let next = next.map_err(Error::io(&self.process.path))?;
                    let _ = self.spent.send(std::mem::replace(frame, next));
                    return Ok(true);
                }
                Err(RecvTimeoutError::Timeout) if !monitor.interrupted() => {}
                Err(_) => return Ok(false),
            }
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

/// Reads PPM images, the first from its pixels on, for as long as `deliver` takes them.
fn read_frames(
    mut pipe: impl BufRead,
    shape: Shape,
    buffers: &Receiver<Vec<u8>>,
    deliver: impl Fn(Vec<u8>) -> bool,
) -> io::Result<()> {
    loop {
        let spare = buffers.try_iter().find(|frame| frame.len() == shape.bytes());
        let mut frame = spare.unwrap_or_else(|| buffer::zeros(shape.bytes()));
        pipe.read_exact(&mut frame)?;
        if !deliver(frame) {
            return Ok(());
        }
        match header(&mut pipe)? {
            None => return Ok(()),
            Some(next) if next == shape => {}
            Some(_) => return Err(io::Error::other("its frames change size")),
        }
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
pub struct Encoder {
    process: Process,
    yuv: Yuv,
}

impl Encoder {
    /// Writes to `path`, which messages call `name`. `None` if there is no ffmpeg.
    pub fn create(path: &Path, name: &Path, shape: Shape, rate: f64) -> Result<Option<Self>> {
        let mut command = command();
        let yuv = Yuv::new(shape);
        command.args(["-f", "rawvideo", "-pix_fmt", "yuv420p", "-r", &rate.to_string()]);
        command.args(["-s", &format!("{}x{}", yuv.width, yuv.height), "-i", "pipe:0"]);
        // The codec is H.264 or else MPEG-4, which takes `-q:v`. A fixed `-qp` spares H.264 a
        // rate control that costs as much as the rest.
        command.args(["-preset", "ultrafast", "-qp", "21", "-q:v", "3"]);
        command.args(["-colorspace", "smpte170m", "-f", "mp4"]).arg(url(path));
        command.stdin(Stdio::piped()).stdout(Stdio::null());
        // Ctrl-C goes to the whole group, and the file must still be finished.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        Ok(Process::spawn(&mut command, name, |_| {})?.map(|process| Self { process, yuv }))
    }

    pub fn write(&mut self, frame: &[u8]) -> Result<()> {
        let Self { process, yuv } = self;
        let written =
            process.child.stdin.as_mut().expect("it is piped").write_all(yuv.convert(frame));
        written.or_else(|error| {
            process.wait("write it").and(Err(Error::invalid(&process.path, error)))
        })
    }

    pub fn finish(mut self) -> Result<()> {
        self.process.wait("write it").map(drop)
    }
}
