//! Windows. There a lock also stops other processes from reading and writing, and a file that SQLite has open cannot be
//! moved or deleted.

use std::fs::{self, File, OpenOptions};
use std::io;
pub use std::net::TcpStream as LocalStream;
use std::net::{Ipv4Addr, TcpListener};
use std::os::windows::io::AsRawSocket;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use tidegate_core::Span;

const SHARING_VIOLATION: i32 = 32;
/// A timeout of a parked thread is noticed only at the system timer's next tick.
const TIMER_TICK: Duration = Duration::from_millis(16);

static EXITS_ABRUPTLY: AtomicBool = AtomicBool::new(false);

/// Whether a listener sets `SO_REUSEADDR`. On Windows that would let another program take the port over.
pub const REUSES_ADDRESS: bool = false;

/// The readiness that shows a peer's hang-up. Unread bytes show the same.
#[cfg(feature = "feed")]
pub const HANG_UP: tokio::io::Interest = tokio::io::Interest::READABLE;

/// The time since boot. The performance counter is the same in every process, and goes on while a laptop sleeps.
#[inline]
pub(crate) fn uptime() -> Span {
    // Neither call can fail since Windows XP.
    static PER_SECOND: LazyLock<i64> = LazyLock::new(|| winsafe::QueryPerformanceFrequency().unwrap_or(1));
    let ticks = winsafe::QueryPerformanceCounter().unwrap_or_default();
    Span(ticks / *PER_SECOND * 1_000_000 + ticks % *PER_SECOND * 1_000_000 / *PER_SECOND)
}

/// Windows documents no name for a boot, so [`tidegate_core::Anchor`] tells a reboot from the clocks.
pub(crate) fn boot_id() -> Option<String> {
    None
}

pub(crate) fn namespace_offset() -> Span {
    Span::default()
}

/// Like `thread::park_timeout`, it may return early. It ends in short sleeps, since those use a precise timer.
pub(crate) fn park_timeout(length: Duration) {
    match length.checked_sub(TIMER_TICK) {
        Some(coarse) => std::thread::park_timeout(coarse),
        None => std::thread::sleep(length.min(Duration::from_millis(1))),
    }
}

/// Whether a hook that runs at the process's exit can wait for other threads.
pub(crate) fn can_wait_at_exit() -> bool {
    !EXITS_ABRUPTLY.load(Ordering::Relaxed)
}

/// Says that this code will be unloaded only after the process's other threads have ended, as a DLL is.
pub fn expect_abrupt_exit() {
    EXITS_ABRUPTLY.store(true, Ordering::Relaxed);
}

pub(crate) fn config_folder() -> Option<PathBuf> {
    dirs::config_dir()
}

/// The file's path in what follows a URL's `//`. A URL has a slash before the drive, as in `sqlite:///C:/bots`.
pub(crate) fn path_in_url(path: &str) -> &str {
    if matches!(path.as_bytes(), [b'/', _, b':', ..]) { &path[1..] } else { path }
}

/// Options for a file that only its owner may read. It gets its folder's access list, which is private in a user's
/// profile.
pub fn private_file() -> OpenOptions {
    File::options()
}

/// A folder in a user's profile is private already.
pub(crate) fn make_private(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Keeps other processes from appending to the file for as long as the result is kept, since not every file system makes
/// an append atomic. It gives up after a second, as the process that has the lock may be suspended.
pub(crate) fn lock_for_append(path: &Path) -> Option<File> {
    let lock = lock_file(&path.with_added_extension("lock")).ok()?;
    let pause = |_: &_| std::thread::sleep(Duration::from_millis(2));
    (0..500).any(|_| lock.try_lock().inspect_err(pause).is_ok()).then_some(lock)
}

/// Runs `work` under a lock, unless another process has that lock. A lock on the file itself would make other processes'
/// writes fail, so it is on `FILE.lock`. The caller must check that the work is still due.
pub(crate) fn while_locked(_: &File, path: &Path, work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let lock = lock_file(&path.with_added_extension("lock"))?;
    lock.try_lock()?;
    let done = work();
    lock.unlock().and(done)
}

/// Opens the file whose lock stands for the folder's. A folder itself cannot be locked.
pub(crate) fn folder_lock_file(folder: &Path) -> io::Result<File> {
    lock_file(&folder.join("folder.lock"))
}

fn lock_file(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(path)
}

/// Windows has no call that syncs a folder. NTFS keeps names in a log of its own.
pub(crate) fn sync_folder(_: &Path) -> io::Result<()> {
    Ok(())
}

/// A value that changes when the file at a path is replaced. No other program can replace a file that SQLite has open,
/// so this is the time of the last [`note_replaced`].
pub(crate) type FileIdentity = Option<SystemTime>;

pub(crate) fn file_identity(path: &Path) -> FileIdentity {
    fs::metadata(replacement_note(path)).and_then(|note| note.modified()).ok()
}

/// Makes sure that the path's [`FileIdentity`] changes.
pub(crate) fn note_replaced(path: &Path) -> io::Result<()> {
    File::create(replacement_note(path))?.set_modified(SystemTime::now())
}

fn replacement_note(path: &Path) -> PathBuf {
    path.with_added_extension("replaced")
}

/// Whether a file could not be moved because it is open.
pub(crate) fn is_open_elsewhere(error: &io::Error) -> bool {
    error.raw_os_error() == Some(SHARING_VIOLATION)
}

/// How many files and sockets this process may have open, if there is a limit.
pub fn open_file_limit() -> Option<u64> {
    None
}

/// Two sockets that are connected to each other. Windows has no call for that, so they meet on loopback.
pub fn socket_pair() -> io::Result<(LocalStream, LocalStream)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let near = LocalStream::connect(listener.local_addr()?)?;
    loop {
        // Another program may have connected first.
        let (far, peer) = listener.accept()?;
        if peer == near.local_addr()? {
            return near.set_nodelay(true).and(far.set_nodelay(true)).map(|()| (near, far));
        }
    }
}

/// The number by which Python knows a socket.
pub fn socket_number(socket: &LocalStream) -> i64 {
    socket.as_raw_socket().cast_signed()
}
