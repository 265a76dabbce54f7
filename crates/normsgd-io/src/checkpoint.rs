//! Checkpoints in a file: a line of text, the format's version, a CRC-32 of the rest, and then
//! MessagePack with named fields.

use crate::{Error, Result, write_atomically};
use normsgd::linear::{Checkpoint, Checkpoints};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const MAGIC: &[u8] = b"normsgd checkpoint\n";
const VERSION: u32 = Checkpoint::VERSION;

/// The shortest and the longest wait between saves, unless one is given.
const WAITS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));

#[derive(Serialize, Deserialize)]
struct Content<C> {
    memory: Option<usize>,
    checkpoint: C,
}

/// A file that always holds the last whole checkpoint of a fit.
pub struct CheckpointFile {
    /// The memory limit of the fit. It is saved too, since it decides how the rows are cut up.
    pub memory: Option<usize>,
    /// The time between saves. By default it grows with the run, from a second to a minute, and
    /// saving takes at most a twentieth of the time.
    pub interval: Option<Duration>,
    path: PathBuf,
    state: Mutex<State>,
}

struct State {
    /// What the file held, until the fit takes it.
    found: Option<Checkpoint>,
    started: Instant,
    saved: Instant,
    /// The default wait for the next save.
    wait: Duration,
}

impl CheckpointFile {
    /// Reads the file, unless it is absent or empty. One that is damaged or is no checkpoint is refused.
    pub fn open(path: &Path) -> Result<Self> {
        let (memory, found) = match File::open(path) {
            Ok(file) if file.metadata().is_ok_and(|file| file.len() == 0) => (None, None),
            Ok(file) => read(file, path).map(|saved| (saved.memory, Some(saved.checkpoint)))?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => (None, None),
            Err(error) => return Err(Error::io(path)(error)),
        };
        let (started, wait) = (Instant::now(), WAITS.0);
        let state = Mutex::new(State { found, started, saved: started, wait });
        Ok(Self { memory, interval: None, path: path.into(), state })
    }

    /// Whether there is a checkpoint that a fit has yet to take.
    pub fn resumes(&self) -> bool {
        self.state().found.is_some()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn read(mut file: File, path: &Path) -> Result<Content<Checkpoint>> {
    let (io, mut head) = (Error::io(path), Vec::new());
    let damaged = |how: &str| {
        Error::invalid(
            path,
            format!("the checkpoint is {how}; delete it to start from the beginning"),
        )
    };
    (&file).take(MAGIC.len() as u64 + 8).read_to_end(&mut head).map_err(&io)?;
    let Some(numbers) = head.strip_prefix(MAGIC) else {
        return Err(Error::invalid(
            path,
            "this is not a checkpoint; name a file that does not exist",
        ));
    };
    let &[version, checksum] = numbers.as_chunks().0 else { return Err(damaged("cut short")) };
    let version = u32::from_le_bytes(version);
    if !(1..=VERSION).contains(&version) {
        return Err(damaged(&format!(
            "of format {version}, but this program reads up to {VERSION}"
        )));
    }
    let mut body = flate2::CrcReader::new(&file);
    io::copy(&mut body, &mut io::sink()).map_err(&io)?;
    if body.crc().sum().to_le_bytes() != checksum {
        return Err(damaged("damaged or cut short"));
    }
    file.seek(io::SeekFrom::Start(head.len() as u64)).map_err(&io)?;
    rmp_serde::from_read(BufReader::new(file))
        .map_err(|error| damaged(&format!("not one that this program can read ({error})")))
}

impl Checkpoints for CheckpointFile {
    fn load(&self) -> normsgd::Result<Option<Checkpoint>> {
        Ok(self.state().found.take())
    }

    fn is_due(&self) -> bool {
        let state = self.state();
        state.saved.elapsed() >= self.interval.unwrap_or(state.wait)
    }

    fn save(&self, checkpoint: &Checkpoint) -> normsgd::Result<()> {
        let clock = Instant::now();
        write_atomically(&self.path, |out| {
            let body = rmp_serde::to_vec_named(&Content { memory: self.memory, checkpoint });
            let (body, mut checksum) = (body.map_err(io::Error::other)?, flate2::Crc::new());
            checksum.update(&body);
            [MAGIC, &VERSION.to_le_bytes(), &checksum.sum().to_le_bytes(), &body]
                .into_iter()
                .try_for_each(|bytes| out.write_all(bytes))
        })?;
        let mut state = self.state();
        state.wait =
            (state.started.elapsed() / 4).clamp(WAITS.0, WAITS.1).max(20 * clock.elapsed());
        state.saved = Instant::now();
        Ok(())
    }
}
