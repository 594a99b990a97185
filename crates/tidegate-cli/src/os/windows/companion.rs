//! Starts a companion, and supervises it from a thread. `tidegate run` stays as the bot's parent on Windows, so no other
//! process is needed for that.
//!
//! Safe Rust cannot pass a socket to a child here. So the companion binds the port itself, and says so with a byte on its
//! standard output.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use super::files::is_held;

/// The child gets a hidden console of its own, so neither Ctrl-C nor the closing of the bot's window reaches it.
const CREATE_NO_WINDOW: u32 = 0x0800_0000;
/// The supervisor holds a file of this name in the run's folder.
const SUPERVISOR_FILE: &str = "supervisor";
const MOST_RESTARTS: u32 = 100;
/// A virus scanner can hold a program up for seconds as it starts.
const START_TIMEOUT: Duration = Duration::from_secs(15);
const RESTART_TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(20);

/// Runs `words` in the background, and again whenever it is killed while this process lives. `command` gives a program its
/// variables, and `secrets` is a line for its standard input.
pub(crate) fn spawn(
    command: impl FnOnce(&OsString) -> Command,
    words: &[OsString],
    folder: &Path,
    listener: TcpListener,
    secrets: String,
) -> io::Result<()> {
    let mut command = command(&words[0]);
    // The companion could not delete the run's folder if that were its working directory.
    command.args(&words[1..]).current_dir(folder.parent().unwrap_or(folder));
    command.creation_flags(CREATE_NO_WINDOW).stdin(Stdio::piped()).stdout(Stdio::piped());
    // A process cannot write to another's console.
    command.stderr(if io::stderr().is_terminal() { Stdio::piped() } else { Stdio::inherit() });
    let supervising = File::create(folder.join(SUPERVISOR_FILE))?;
    drop(listener);

    let (started, has_started) = mpsc::channel();
    thread::Builder::new().name("tidegate-supervisor".to_owned()).spawn(move || {
        let _supervising = supervising;
        match start(&mut command, &secrets) {
            Ok(first) => {
                let _ = started.send(Ok(()));
                supervise(first, command.arg("--restarted"), &secrets);
            }
            Err(error) => _ = started.send(Err(error)),
        }
    })?;
    has_started.recv_timeout(START_TIMEOUT).unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
}

/// The pipe is kept open, since the companion takes its end as a sign that the bot has ended.
type Running = (Child, ChildStdin);

/// Returns once the companion has its port.
fn start(command: &mut Command, secrets: &str) -> io::Result<Running> {
    let mut child = command.spawn()?;
    if let Some(mut errors) = child.stderr.take() {
        thread::Builder::new().spawn(move || io::copy(&mut errors, &mut io::stderr()))?;
    }
    let (mut input, mut output) =
        child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    input.write_all(secrets.as_bytes())?;
    output.read_exact(&mut [0])?;
    Ok((child, input))
}

/// No status shows that a process was killed, so any failure counts as that.
fn supervise(mut running: Running, command: &mut Command, secrets: &str) {
    let mut restarts = 0..MOST_RESTARTS;
    while running.0.wait().is_ok_and(|status| !status.success()) && restarts.next().is_some() {
        let Ok(next) = start(command, secrets) else { return };
        running = next;
    }
}

/// Returns whether a supervisor has started the companion again. The port is closed until it has.
pub(crate) fn await_restart(folder: &Path, address: SocketAddr) -> bool {
    let (path, began) = (folder.join(SUPERVISOR_FILE), Instant::now());
    while File::open(&path).is_ok_and(|file| is_held(&path, &file)) {
        if TcpStream::connect_timeout(&address, PAUSE).is_ok() || began.elapsed() > RESTART_TIMEOUT {
            return true;
        }
        sleep(PAUSE);
    }
    false
}

/// Binds the run's port. A shim may have it for a moment, as it checks whether the port is free.
pub(crate) fn take_listener(address: SocketAddr) -> io::Result<TcpListener> {
    let began = Instant::now();
    loop {
        match TcpListener::bind(address) {
            Ok(listener) => return io::stdout().write_all(b"\n").map(|()| listener),
            Err(_) if began.elapsed() < RESTART_TIMEOUT => sleep(PAUSE),
            failed => return failed,
        }
    }
}

/// Returns once no process has the writing end of the pipe that brought the secrets.
pub(crate) fn await_end_of_pipe() {
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
}

/// Windows does not show where another process's standard error goes, so warnings stay where they are.
pub(crate) fn write_errors_like(_: Option<u32>) {}
