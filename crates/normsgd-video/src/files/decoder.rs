//! A video's frames, upright and in RGB, with their times.
//!
//! The frames come from ffmpeg as PPM images, each of which has its size and depth. Everything else
//! comes from its log.

use super::clock::{Clock, fact};
use super::ffmpeg::{HOW_TO_INSTALL, Process, command, url};
use super::format::Format;
use super::levels::Levels;
use crate::Shape;
use normsgd::{Monitor, buffer};
use normsgd_io::{Error, Result};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

pub struct Decoder {
    process: Process,
    /// A thread reads the frames, so that a stream that has stalled holds up nothing else.
    frames: Receiver<io::Result<Vec<u8>>>,
    /// Buffers for it to fill.
    spent: Sender<Vec<u8>>,
    clock: Clock,
    pub format: Format,
    pub seconds: Option<f64>,
}

impl Decoder {
    /// Decodes the file at `path`, or standard input. Messages call it `name`. Frames of more than
    /// `most` pixels are reduced.
    pub fn open(path: Option<&Path>, name: &Path, most: Option<usize>) -> Result<Self> {
        let mut command = command();
        // A playlist may not reach the network. The filters count the frames, so they must not restart.
        command.args([
            "-protocol_whitelist",
            path.map_or("pipe", |_| "file"),
            "-reinit_filter",
            "0",
            "-i",
        ]);
        command.arg(path.map_or("pipe:0".into(), url));
        let size = most.map_or("iw:ih".into(), |most| {
            let step = format!("ceil(sqrt(iw*ih/{most}))");
            format!("ceil(iw/{step}):ceil(ih/{step}):flags=fast_bilinear")
        });
        // Once logged, the times give way to a constant rate, at which no version drops or repeats a frame.
        let filters =
            format!("showinfo=checksum=0,scale={size},format=rgb24|rgb48be,settb=1/25,setpts=N");
        command.args([
            "-map",
            "0:V:0",
            "-vf",
            &filters,
            "-r",
            "25",
            "-f",
            "image2pipe",
            "-c:v",
            "ppm",
            "pipe:1",
        ]);
        // Even a path may stand for standard input.
        command.stdin(Stdio::inherit()).stdout(Stdio::piped());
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
        let Some(first @ (shape, _)) = header(&mut pipe).map_err(Error::io(name))? else {
            let cause = process
                .wait("read it as a video")?
                .map_or(String::new(), |cause| format!(": {cause}"));
            return Err(Error::invalid(name, format!("it has no frames{cause}")));
        };
        shape.check().map_err(|error| Error::invalid(name, error))?;
        let (clock, format, seconds) = Clock::start(facts, shape);
        let ((deliver, frames), (spent, buffers)) = (mpsc::sync_channel(2), mpsc::channel());
        thread::spawn(move || {
            let result =
                read_frames(pipe, first, &buffers, |frame| deliver.send(Ok(frame)).is_ok());
            // After an early end of the pipe, `finish` will say why ffmpeg died.
            let failure = result.err().filter(|error| error.kind() != io::ErrorKind::UnexpectedEof);
            failure.map(|error| deliver.send(Err(error)))
        });
        Ok(Self { process, frames, spent, clock, format, seconds })
    }

    /// Reads the next frame and returns its time, if there is one before `monitor` interrupts.
    pub fn read(&mut self, frame: &mut Vec<u8>, monitor: &dyn Monitor) -> Result<Option<f64>> {
        loop {
            match self.frames.recv_timeout(Duration::from_millis(50)) {
                Ok(next) => {
                    let next = next.map_err(Error::io(&self.process.path))?;
                    let _ = self.spent.send(std::mem::replace(frame, next));
                    return Ok(Some(self.clock.next(self.format.rate.recip())));
                }
                Err(RecvTimeoutError::Timeout) if !monitor.interrupted() => {}
                Err(_) => return Ok(None),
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

/// An image's size, and whether it has 16 bits.
type Header = (Shape, bool);

/// Reads PPM images, the first from its pixels on, for as long as `deliver` takes them.
fn read_frames(
    mut pipe: impl BufRead,
    first: Header,
    buffers: &Receiver<Vec<u8>>,
    deliver: impl Fn(Vec<u8>) -> bool,
) -> io::Result<()> {
    let ((shape, deep), mut levels) = (first, Levels::default());
    let mut pairs = vec![[0; 2]; if deep { shape.bytes() } else { 0 }];
    loop {
        let spare = buffers.try_iter().find(|frame| frame.len() == shape.bytes());
        let frame = if deep {
            pipe.read_exact(pairs.as_flattened_mut())?;
            levels.bytes(&Vec::from_iter(
                pairs.iter().map(|&pair| f32::from(u16::from_be_bytes(pair))),
            ))
        } else {
            let mut frame = spare.unwrap_or_else(|| buffer::zeros(shape.bytes()));
            pipe.read_exact(&mut frame)?;
            frame
        };
        if !deliver(frame) {
            return Ok(());
        }
        match header(&mut pipe)? {
            None => return Ok(()),
            Some(next) if next == first => {}
            Some(_) => return Err(io::Error::other("its frames change size")),
        }
    }
}

/// Reads the three lines that open a PPM image.
fn header(pipe: &mut impl BufRead) -> io::Result<Option<Header>> {
    let mut text = String::new();
    (0..3).try_for_each(|_| pipe.read_line(&mut text).map(drop))?;
    let numbers = Vec::from_iter(text.split_whitespace().filter_map(|word| word.parse().ok()));
    Ok(numbers
        .first_chunk()
        .map(|&[width, height, white]| (Shape { width, height, channels: 3 }, white > 255)))
}
