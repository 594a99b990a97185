//! Waits until a bot has ended. A launcher may leave the bot running when it exits, so every process that it has started
//! counts.
//!
//! Those are known by two signs, since either can be lost. They inherit the run's variables, which a process overwrites
//! when it sets its title. They also inherit the writing end of a pipe, which a daemon may close.

use std::ffi::OsString;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use tidegate::embed::RunFolder;

use crate::os::companion::{await_end_of_pipe, write_errors_like};
use crate::os::process::{HAS_ZOMBIES, exists};

const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

pub(super) fn wait_for_end(bot_process: u32, folder: &Path) {
    let (pipe, mut pipe_closed_at) = (watch_pipe(), None::<Instant>);
    let mut alive = vec![Pid::from_u32(bot_process)];
    while !alive.is_empty() || pipe_closed_at.is_none() {
        match pipe_closed_at {
            // The bot is most likely exiting, and whoever reads its standard error is waiting for this process too.
            Some(at) => sleep((at.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)),
            None if pipe.recv_timeout(LONGEST_PAUSE) == Err(RecvTimeoutError::Timeout) => {}
            None => pipe_closed_at = Some(Instant::now()),
        }
        let first = alive.first().copied();
        // A bot that has ended stays a zombie while its parent waits for that standard error to close.
        if HAS_ZOMBIES {
            let zombies = find(ProcessesToUpdate::Some(&alive), UpdateKind::Never, |it| {
                it.status() == ProcessStatus::Zombie
            });
            alive.retain(|id| !zombies.contains(id));
        }
        alive.retain(|id| exists(id.as_u32()));
        if alive.is_empty() && (first.is_some() || pipe_closed_at.is_some()) {
            alive = processes_of(folder);
        }
        match alive.first() {
            Some(next) if Some(*next) != first => write_errors_like(Some(next.as_u32())),
            // Only the pipe has shown life for a whole pause, so the process that has it cannot be found.
            None if first.is_none() && pipe_closed_at.is_none() => write_errors_like(None),
            _ => {}
        }
    }
}

/// The channel closes once no process has the pipe's writing end.
fn watch_pipe() -> Receiver<()> {
    let (open, watched) = mpsc::channel();
    let _ = thread::Builder::new().name("tidegate-pipe".to_owned()).spawn(move || {
        await_end_of_pipe();
        drop(open);
    });
    watched
}

/// The processes that have a run's variables. It looks twice, since one look can miss a process that is being forked or
/// is replacing its program.
pub(super) fn processes_of(folder: &Path) -> Vec<Pid> {
    let mut marker = OsString::from(format!("{}=", RunFolder::VARIABLE));
    marker.push(folder);
    let look =
        || find(ProcessesToUpdate::All, UpdateKind::Always, |process| process.environ().contains(&marker));
    let found = look();
    if !found.is_empty() {
        return found;
    }
    sleep(SHORTEST_PAUSE);
    look()
}

fn find(
    among: ProcessesToUpdate<'_>,
    environment: UpdateKind,
    is_wanted: impl Fn(&Process) -> bool,
) -> Vec<Pid> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    system.refresh_processes_specifics(
        among,
        true,
        ProcessRefreshKind::nothing().without_tasks().with_environ(environment),
    );
    system.processes().values().filter(|process| is_wanted(process)).map(Process::pid).collect()
}
