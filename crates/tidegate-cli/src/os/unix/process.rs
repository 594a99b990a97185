//! Signals, and other processes.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::task::Poll;
use std::{fs, io};

use rustix::process::{Pid, test_kill_process};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Whether a process that has ended goes on existing until its parent has waited for it.
pub(crate) const HAS_ZOMBIES: bool = true;

/// Resolves on Ctrl-C or SIGTERM. The handlers are installed by this call, so a signal before the first poll counts.
pub(crate) fn stop_signal() -> impl Future<Output = ()> {
    let mut signals = [signal(SignalKind::interrupt()), signal(SignalKind::terminate())];
    std::future::poll_fn(move |context| {
        let has_come = signals.iter_mut().flatten().any(|signal| signal.poll_recv(context).is_ready());
        if has_come { Poll::Ready(()) } else { Poll::Pending }
    })
}

/// The user's requests to read the config again: SIGHUP.
pub(crate) fn reload_signals() -> io::Result<Signal> {
    signal(SignalKind::hangup())
}

/// A limit on the size of files then fails a write, as a full disk does, instead of ending the process.
pub(crate) fn survive_file_size_limit() {
    let _ = signal(rustix::process::Signal::XFSZ.as_raw().into());
}

/// The word by which to start a program that the user has named and that is in `file`. Some programs act on their name.
pub(crate) fn word_to_start<'a>(named: &'a Path, _file: &'a Path) -> &'a Path {
    named
}

/// Runs the command in place of this process, and returns only on failure. With `exec` there is no parent process, so
/// signals and the exit status need no forwarding.
pub(crate) fn run_in_place(command: &mut Command) -> io::Error {
    command.exec()
}

/// Asks the kernel itself, since `/proc` may be hidden.
pub(crate) fn exists(process: u32) -> bool {
    let id = process.try_into().ok().and_then(Pid::from_raw);
    id.is_some_and(|id| test_kill_process(id) != Err(rustix::io::Errno::SRCH))
}

/// Linux shows a process that a signal or a debugger has stopped.
pub(crate) fn is_stopped(process: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    status.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with(['T', 't']))
}

/// On Linux, a name for the loopback that this process sees.
pub(crate) fn network_namespace() -> Option<PathBuf> {
    fs::read_link("/proc/self/ns/net").ok()
}

/// On Linux, the mounts that this process sees, in the form of `/proc/self/mountinfo`.
pub(crate) fn mounts() -> Option<String> {
    fs::read_to_string("/proc/self/mountinfo").ok()
}
