//! Connections, locks and format checks, for all of the SQLite store's files.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::journal::file::beside;
use crate::os;
use crate::store::backend::pause_for_lock;

/// How long to wait for a lock, where no call is waiting or nothing can go on without it.
pub(crate) const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
pub(crate) const KEPT_LOCKED: &str = "another process keeps it locked";
pub(crate) const FOREIGN: &str = "it belongs to another program; choose another folder";
/// What SQLite adds to a file's name for its write-ahead log, and for that log's index.
pub(crate) const LOG_SUFFIXES: [&str; 2] = ["-wal", "-shm"];

/// The id and version in a file's header, and the schema that goes with them.
pub(crate) struct Format {
    pub(crate) application_id: i32,
    pub(crate) version: i32,
    pub(crate) schema: &'static str,
}

/// How a file compares with a format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FormatMatch {
    Empty,
    Ours,
    Newer(i32),
    Foreign,
}

impl Format {
    pub(crate) fn write(&self, connection: &Connection) -> rusqlite::Result<()> {
        let Format { application_id, version, schema } = self;
        let stamp = format!("PRAGMA application_id = {application_id}; PRAGMA user_version = {version}");
        connection.execute_batch(&format!("{schema} {stamp}"))
    }

    pub(crate) fn find(&self, connection: &Connection) -> rusqlite::Result<FormatMatch> {
        let sql =
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        Ok(match connection.query_row(sql, [], |row| <(i32, i32, i64)>::try_from(row))? {
            (0, 0, 0) => FormatMatch::Empty,
            (id, ..) if id != self.application_id => FormatMatch::Foreign,
            (_, version, _) if version == self.version => FormatMatch::Ours,
            (_, version, _) if version > self.version => FormatMatch::Newer(version),
            _ => FormatMatch::Foreign,
        })
    }
}

/// Opens a file that exists. The connection never waits for a lock; see [`retry_while`].
pub(crate) fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)?;
    connection.busy_timeout(Duration::ZERO).map(|()| connection)
}

/// Makes an empty file that follows the umask. SQLite would never let a group write to one of its own making, but
/// it gives a log the permissions of its file.
pub(crate) fn create_empty(path: &Path) -> io::Result<()> {
    File::create_new(path).map(drop)
}

/// Takes the log that belongs to `path`, or that a deleted file has left there, to `aside`. SQLite would apply it
/// to the next file of that name.
pub(crate) fn move_log(path: &Path, aside: &Path) -> io::Result<()> {
    LOG_SUFFIXES.iter().try_for_each(|suffix| match fs::rename(beside(path, suffix), beside(aside, suffix)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        moved => moved,
    })
}

pub(crate) fn folder_of(path: &Path) -> PathBuf {
    path.with_file_name("")
}

/// Keeps a file and its log together: they are opened under a shared lock, and made or moved under an exclusive one.
pub(crate) struct FolderLock(Option<File>);

impl FolderLock {
    /// Fails with [`io::ErrorKind::WouldBlock`] rather than wait, as [`exclusive`](FolderLock::exclusive) does.
    pub(crate) fn shared(path: &Path) -> io::Result<FolderLock> {
        FolderLock::take(path, File::try_lock_shared)
    }

    pub(crate) fn exclusive(path: &Path) -> io::Result<FolderLock> {
        FolderLock::take(path, File::try_lock)
    }

    /// Some file systems have no locks, and a folder that is read-only needs none.
    fn take(path: &Path, lock: fn(&File) -> Result<(), fs::TryLockError>) -> io::Result<FolderLock> {
        let Ok(folder) = os::folder_lock_file(&folder_of(path)) else { return Ok(FolderLock(None)) };
        match lock(&folder) {
            Err(fs::TryLockError::WouldBlock) => Err(io::Error::new(io::ErrorKind::WouldBlock, KEPT_LOCKED)),
            locked => Ok(FolderLock(locked.is_ok().then_some(folder))),
        }
    }
}

/// Closing would not be enough while a child that is being started has a copy of the descriptor.
impl Drop for FolderLock {
    fn drop(&mut self) {
        let _ = self.0.as_ref().map(File::unlock);
    }
}

/// Tries again while the error is transient, such as a lock. SQLite's own waits grow to 100 ms, in which a busy
/// neighbour would take the lock again and again.
pub(crate) fn retry_while<T, E>(
    is_transient: impl Fn(&E) -> bool,
    timeout: Duration,
    mut attempt: impl FnMut() -> Result<T, E>,
) -> Result<T, E> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(error) if is_transient(&error) && started.elapsed() < timeout => {
                std::thread::sleep(pause_for_lock(started.elapsed()));
            }
            result => return result,
        }
    }
}

pub(crate) fn is_locked(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked))
}

pub(crate) fn is_damaged(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// Which file a path leads to. SQLite would go on writing to a deleted one, which nobody else can see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FileId(os::FileIdentity);

impl FileId {
    pub(crate) fn of(path: &Path) -> FileId {
        FileId(os::file_identity(path))
    }
}
