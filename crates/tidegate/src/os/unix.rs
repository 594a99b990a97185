//! Linux and macOS.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
pub use std::os::unix::net::UnixStream as LocalStream;
use std::path::{Path, PathBuf};
pub(crate) use std::thread::park_timeout;
use std::time::SystemTime;

use rustix::time::{ClockId, clock_gettime};
use tidegate_core::Span;

/// Whether a listener sets `SO_REUSEADDR`, without which it could not restart on its port at once.
pub const REUSES_ADDRESS: bool = true;

/// The readiness that shows a peer's hang-up. On Linux, priority interest wakes for that, and not for ordinary data.
#[cfg(all(feature = "feed", target_os = "linux"))]
pub const HANG_UP: tokio::io::Interest = tokio::io::Interest::PRIORITY;
/// The readiness that shows a peer's hang-up. Unread bytes show the same.
#[cfg(all(feature = "feed", not(target_os = "linux")))]
pub const HANG_UP: tokio::io::Interest = tokio::io::Interest::READABLE;

/// The time since boot. Unlike `Instant`, it can be compared between processes, and goes on while a laptop sleeps.
#[inline]
pub(crate) fn uptime() -> Span {
    #[cfg(target_os = "linux")]
    let time = clock_gettime(ClockId::Boottime);
    // On macOS this clock counts sleep. The one that does not is CLOCK_UPTIME_RAW.
    #[cfg(not(target_os = "linux"))]
    let time = clock_gettime(ClockId::Monotonic);
    Span(time.tv_sec * 1_000_000 + time.tv_nsec / 1_000)
}

/// A name for this boot that neither sleep nor a step of the wall clock changes.
pub(crate) fn boot_id() -> Option<String> {
    #[cfg(target_os = "macos")]
    let id = {
        use sysctl::{Ctl, Sysctl};
        Ctl::new("kern.bootsessionuuid").and_then(|setting| setting.value_string())
    };
    #[cfg(not(target_os = "macos"))]
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id");
    id.ok().map(|id| id.trim().to_owned()).filter(|id| !id.is_empty())
}

/// How far this process's uptime is ahead of the machine's. The two differ in a Linux time namespace.
pub(crate) fn namespace_offset() -> Span {
    let offset = |line: &str| {
        let mut numbers = line.strip_prefix("boottime")?.split_whitespace().map(str::parse::<i64>);
        let (seconds, nanoseconds) = (numbers.next()?.ok()?, numbers.next()?.ok()?);
        Some(Span(seconds) * 1_000_000 + Span(nanoseconds / 1_000))
    };
    let offsets = fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    offsets.lines().find_map(offset).unwrap_or_default()
}

/// Whether a hook that runs at the process's exit can wait for other threads.
pub(crate) fn can_wait_at_exit() -> bool {
    true
}

/// Says that this code will be unloaded only after the process's other threads have ended. Unix never does that.
pub fn expect_abrupt_exit() {}

/// macOS has the user's config in `~/.config` too, as most command-line programs do.
pub(crate) fn config_folder() -> Option<PathBuf> {
    Some(dirs::home_dir()?.join(".config"))
}

/// The file's path in what follows a URL's `//`.
pub(crate) fn path_in_url(path: &str) -> &str {
    path
}

/// Options for a file that only its owner may read.
pub fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.mode(0o600);
    options
}

/// Lets only its owner enter a folder.
pub(crate) fn make_private(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, fs::Permissions::from_mode(fs::metadata(folder)?.mode() & !0o077))
}

/// Keeps other processes from appending to the file for as long as the result is kept. `O_APPEND` needs no help.
pub(crate) fn lock_for_append(_: &Path) -> Option<File> {
    None
}

/// Runs `work` under a lock, unless another process has that lock or has moved `file` away from `path`.
pub(crate) fn while_locked(
    file: &File,
    path: &Path,
    work: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    file.try_lock()?;
    let is_at_path = || Ok(file.metadata()?.ino() == fs::metadata(path)?.ino());
    let done = is_at_path().and_then(|is_at_path| if is_at_path { work() } else { Ok(()) });
    file.unlock().and(done)
}

/// Opens the file whose lock stands for the folder's.
pub(crate) fn folder_lock_file(folder: &Path) -> io::Result<File> {
    File::open(folder)
}

/// Makes the names in a folder outlive a power cut.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// A value that changes when the file at a path is replaced. A new file may be given a deleted one's inode, so the time
/// of its birth is part of this.
pub(crate) type FileIdentity = Option<(u64, u64, Option<SystemTime>)>;

pub(crate) fn file_identity(path: &Path) -> FileIdentity {
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino(), file.created().ok()))
}

/// Makes sure that the path's [`FileIdentity`] changes. A new file has a new inode, so there is nothing to do.
pub(crate) fn note_replaced(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Whether a file could not be moved because it is open.
pub(crate) fn is_open_elsewhere(_: &io::Error) -> bool {
    false
}

/// How many files and sockets this process may have open, if there is a limit.
pub fn open_file_limit() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::Nofile).current
}

/// Two sockets that are connected to each other.
pub fn socket_pair() -> io::Result<(LocalStream, LocalStream)> {
    LocalStream::pair()
}

/// The number by which Python knows a socket.
pub fn socket_number(socket: &LocalStream) -> i64 {
    socket.as_raw_fd().into()
}
