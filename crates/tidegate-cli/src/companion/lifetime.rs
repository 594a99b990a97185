//! Waits until a bot has ended. A launcher may leave the bot running when it exits, so every process that has inherited
//! the run's variables counts.

use std::ffi::OsString;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use tidegate::embed::RunFolder;

/// A companion keeps the bot's standard error open, so whoever reads that waits for it. It therefore checks often at
/// first, for the sake of short commands.
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

pub(super) fn wait_for_end(bot_process: u32, folder: &Path) {
    let mut marker = OsString::from(format!("{}=", RunFolder::VARIABLE));
    marker.push(folder);
    let (began, mut alive) = (Instant::now(), vec![Pid::from_u32(bot_process)]);
    while !alive.is_empty() {
        sleep((began.elapsed() / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        // A bot that has ended stays a zombie while its parent waits for that standard error to close.
        let is_zombie = |process: &Process| process.status() == ProcessStatus::Zombie;
        let zombies = find(ProcessesToUpdate::Some(&alive), UpdateKind::Never, is_zombie);
        alive.retain(|id| exists(*id) && !zombies.contains(id));
        // One look can miss a process that is being forked, or is replacing its program.
        for _ in 0..2 {
            if alive.is_empty() {
                sleep(SHORTEST_PAUSE);
                alive = find(ProcessesToUpdate::All, UpdateKind::Always, |process| {
                    process.environ().contains(&marker)
                });
            }
        }
    }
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

/// Asks the kernel itself, since `/proc` may be hidden.
fn exists(id: Pid) -> bool {
    #[cfg(unix)]
    if let Some(id) = id.as_u32().try_into().ok().and_then(rustix::process::Pid::from_raw) {
        return rustix::process::test_kill_process(id) != Err(rustix::io::Errno::SRCH);
    }
    false
}
