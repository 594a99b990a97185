//! Console events, which stand for signals, and other processes.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use tokio::signal::windows::{CtrlBreak, ctrl_break, ctrl_c, ctrl_close, ctrl_shutdown};
use win32job::{ExtendedLimitInfo, Job, JobError};
use winsafe::{HPROCESS, co};

/// Whether a process that has ended goes on existing until its parent has waited for it.
pub(crate) const HAS_ZOMBIES: bool = false;

/// Resolves on Ctrl-C, or when the window is closed or the machine shuts down. The handlers are installed by this call,
/// so an event before the first poll counts.
pub(crate) fn stop_signal() -> impl Future<Output = ()> {
    let events = ctrl_c().and_then(|interrupt| Ok((interrupt, ctrl_close()?, ctrl_shutdown()?)));
    async {
        let Ok((mut interrupt, mut close, mut shutdown)) = events else {
            return std::future::pending().await;
        };
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = close.recv() => {}
            _ = shutdown.recv() => {}
        }
    }
}

/// The user's requests to read the config again: Ctrl-Break.
pub(crate) fn reload_signals() -> io::Result<CtrlBreak> {
    ctrl_break()
}

pub(crate) fn survive_file_size_limit() {}

/// The word by which to start a program that the user has named and that is in `file`. Windows itself would look only
/// for an `.exe`, and first in this program's folder.
pub(crate) fn word_to_start<'a>(_named: &'a Path, file: &'a Path) -> &'a Path {
    file
}

/// Runs the command in place of this process, and returns only on failure. Windows has no `exec`, so this process waits,
/// and then exits with the command's status.
pub(crate) fn run_in_place(command: &mut Command) -> io::Error {
    // The console sends each event to the bot too. Handlers keep this process alive, and the bot does not inherit them.
    let _handlers = (ctrl_c(), ctrl_break(), ctrl_close(), ctrl_shutdown());
    let ended = command.spawn().and_then(|mut bot| {
        let _job = tie_to_this_process(&bot);
        bot.wait()
    });
    match ended {
        Ok(status) => {
            tidegate::embed::os::expect_abrupt_exit();
            std::process::exit(status.code().unwrap_or(1))
        }
        Err(error) => error,
    }
}

/// Whoever kills this process means to kill the bot, and may then start another. The bot's own children are left alone,
/// as they would be without Tidegate.
fn tie_to_this_process(bot: &Child) -> Result<Job, JobError> {
    let mut limits = ExtendedLimitInfo::new();
    let job = Job::create_with_limit_info(limits.limit_kill_on_job_close().limit_silent_breakaway_ok())?;
    job.assign_process(bot.as_raw_handle() as isize).map(|()| job)
}

pub(crate) fn exists(process: u32) -> bool {
    match HPROCESS::OpenProcess(co::PROCESS::SYNCHRONIZE, false, process) {
        Ok(handle) => handle.WaitForSingleObject(Some(0)) == Ok(co::WAIT::TIMEOUT),
        Err(error) => error == co::ERROR::ACCESS_DENIED,
    }
}

pub(crate) fn is_stopped(_: u32) -> bool {
    false
}

pub(crate) fn network_namespace() -> Option<PathBuf> {
    None
}

pub(crate) fn mounts() -> Option<String> {
    None
}
