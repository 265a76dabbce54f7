//! An MP4 file whose frames have the input's own times and shape.

use super::ffmpeg::{Process, command, url};
use super::format::Format;
use super::yuv::Yuv;
use normsgd_io::{Error, Result};
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

/// Times are whole numbers of these parts of a second, which MPEG-4 can still hold.
const TICKS: u32 = 60_000;
/// The longest side that H.264's levels and the players allow.
pub const MAX_SIDE: usize = 8192;

pub struct Encoder {
    process: Process,
    yuv: Yuv,
    /// What goes before the next frame.
    head: Vec<u8>,
    /// The earliest time that it may have.
    tick: u64,
}

impl Encoder {
    /// Writes to `path`, which messages call `name`. `None` if there is no ffmpeg.
    pub fn create(path: &Path, name: &Path, format: &Format) -> Result<Option<Self>> {
        let (mut command, yuv) = (command(), Yuv::new(format.shape));
        // IVF is the simplest container that gives each frame a time.
        let [width, height] = [yuv.width, yuv.height].map(|side| (side as u16).to_le_bytes());
        let head = [
            b"DKIF\0\0\x20\0I420",
            &width[..],
            &height,
            &TICKS.to_le_bytes(),
            &1u32.to_le_bytes(),
            &[0; 8],
        ]
        .concat();
        command.args(["-f", "ivf", "-i", "pipe:0"]);
        match format.passthrough {
            Some(option) => {
                command.args([option, "passthrough", "-enc_time_base", &format!("1/{TICKS}")])
            }
            None => command.args(["-r", &format.rate.to_string()]),
        };
        let [across, down] = format.aspect;
        command.args(["-vf", &format!("setsar={across}/{down}:max=65535")]);
        // The codec is H.264 or else MPEG-4, which takes `-q:v`. A fixed `-qp` spares H.264 a
        // rate control that costs as much as the rest.
        command.args(["-preset", "ultrafast", "-qp", "21", "-q:v", "3"]);
        command.args(["-colorspace", "smpte170m", "-f", "mp4"]).arg(url(path));
        command.stdin(Stdio::piped()).stdout(Stdio::null());
        // Ctrl-C goes to the whole group, and the file must still be finished.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        Ok(Process::spawn(&mut command, name, |_| {})?.map(|process| Self {
            process,
            yuv,
            head,
            tick: 0,
        }))
    }

    /// Adds a frame at `time` seconds.
    pub fn write(&mut self, frame: &[u8], time: f64) -> Result<()> {
        let Self { process, yuv, head, tick } = self;
        let (planes, at) =
            (yuv.convert(frame), (*tick).max((time * f64::from(TICKS)).round() as u64));
        head.extend((planes.len() as u32).to_le_bytes().into_iter().chain(at.to_le_bytes()));
        *tick = at + 1;
        let pipe = process.child.stdin.as_mut().expect("it is piped");
        let written = pipe.write_all(&std::mem::take(head)).and_then(|()| pipe.write_all(planes));
        written.or_else(|error| {
            process.wait("write it").and(Err(Error::invalid(&process.path, error)))
        })
    }

    pub fn finish(mut self) -> Result<()> {
        self.process.wait("write it").map(drop)
    }
}
