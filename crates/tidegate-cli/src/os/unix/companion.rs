//! Starts a companion under a supervisor, which is a few lines of `sh` so that it takes next to no memory.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::fs::{Mode, OFlags, open};

/// Where the supervisor leaves the pipe's reading end.
const PIPE: &str = "/dev/fd/3";

/// Runs `words` in the background, and again whenever it is killed. `command` gives a program its variables, and
/// `secrets` is a line for its standard input.
pub(crate) fn spawn(
    command: impl FnOnce(&OsString) -> Command,
    words: &[OsString],
    folder: &Path,
    listener: TcpListener,
    secrets: String,
) -> io::Result<()> {
    let script: Vec<&str> =
        include_str!("supervisor.sh").lines().map(str::trim).filter(|line| !line.starts_with('#')).collect();
    let mut command = command(&"/bin/sh".into());
    command.args(["-c", &script.join("\n"), "supervisor"]).args(words);
    // In a process group of its own, Ctrl-Z does not stop it while it makes other bots' reads.
    command.current_dir(folder).process_group(0).stdin(Stdio::piped()).stdout(OwnedFd::from(listener));
    let mut shell = command.spawn()?;
    let mut pipe = shell.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let written = pipe.write_all(secrets.as_bytes());
    // The shell ends at once, so the bot has no child that it did not start, unless it is process 1 and inherits all.
    let _ = shell.wait();
    // The bot inherits the pipe, by which the companion sees it end. Scripts choose among the descriptors below 10.
    if let Ok(inherited) = rustix::io::fcntl_dupfd_cloexec(&pipe, 10) {
        let _ = rustix::io::fcntl_setfd(&inherited, rustix::io::FdFlags::empty());
        std::mem::forget(inherited);
    }
    written
}

/// Returns whether a supervisor has started the companion again. One that is alive keeps the port open, so nobody who
/// has found it closed has to wait.
pub(crate) fn await_restart(_: &Path, _: SocketAddr) -> bool {
    false
}

/// The supervisor passes the socket as standard output, since that is a descriptor which safe Rust can take over.
pub(crate) fn take_listener(_: SocketAddr) -> io::Result<TcpListener> {
    io::stdout().as_fd().try_clone_to_owned().map(TcpListener::from)
}

/// Returns once no process has the writing end of the pipe that brought the secrets.
pub(crate) fn await_end_of_pipe() {
    let _ = File::open(PIPE).and_then(|mut pipe| io::copy(&mut pipe, &mut io::sink()));
}

/// Sends warnings to where that process's standard error goes, or else nowhere. Otherwise a caller that waits for a
/// launcher's output to end, as ssh does, would wait for as long as the bot runs. macOS does not show where another
/// process's goes, so there they stay where they are.
pub(crate) fn write_errors_like(process: Option<u32>) {
    let theirs = process.map(|id| format!("/proc/{id}/fd/2"));
    let is_same = |theirs: &String| fs::read_link(theirs).ok() == fs::read_link("/proc/self/fd/2").ok();
    if !theirs.as_ref().is_some_and(is_same) {
        let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let mut files = theirs.as_deref().into_iter().chain(["/dev/null"]);
        let _ = files.find_map(|file| open(file, flags, Mode::empty()).ok()).map(rustix::stdio::dup2_stderr);
    }
}
