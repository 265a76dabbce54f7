//! The signals that ask a job to stop.

/// Calls `handler`, on a thread of its own, at each SIGINT, SIGTERM or SIGHUP.
///
/// A signal that is ignored stays so: `nohup` relies on that, as do a script's background jobs.
#[cfg(unix)]
pub fn catch(handler: fn()) -> std::io::Result<()> {
    let wanted = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];
    let wanted = wanted.into_iter().filter(|&signal| !is_ignored(signal));
    let mut signals = signal_hook::iterator::Signals::new(wanted)?;
    std::thread::Builder::new().spawn(move || signals.forever().for_each(|_| handler())).map(drop)
}

#[cfg(unix)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills this one in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
pub use ctrlc::set_handler as catch;
