//! What the two SQLite files, the budgets and the journal, have in common.

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OpenFlags};

/// How long to wait for a lock, where no call is waiting or nothing can go on without it.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
pub(crate) const KEPT_LOCKED: &str = "another process keeps it locked";
pub(crate) const FOREIGN: &str = "it belongs to another program; choose another folder";
pub(crate) const REPLACED: &str = "it has been removed or replaced while in use; restart to use the new one";

/// What a file's header says that it is.
pub(crate) struct Format {
    pub(crate) application_id: i32,
    pub(crate) version: i32,
    pub(crate) schema: &'static str,
}

/// How a file compares with a format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Found {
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

    pub(crate) fn find(&self, connection: &Connection) -> rusqlite::Result<Found> {
        let sql =
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        Ok(match connection.query_row(sql, [], |row| <(i32, i32, i64)>::try_from(row))? {
            (0, 0, 0) => Found::Empty,
            (id, ..) if id != self.application_id => Found::Foreign,
            (_, version, _) if version == self.version => Found::Ours,
            (_, version, _) if version > self.version => Found::Newer(version),
            _ => Found::Foreign,
        })
    }
}

/// Opens a file that exists. The connection never waits for a lock; see [`patiently`].
pub(crate) fn connect(path: &Path) -> rusqlite::Result<Connection> {
    impatient(Connection::open_with_flags(path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)?)
}

/// The same, but the file is made if it is missing.
pub(crate) fn connect_or_create(path: &Path) -> rusqlite::Result<Connection> {
    impatient(Connection::open(path)?)
}

fn impatient(connection: Connection) -> rusqlite::Result<Connection> {
    connection.busy_timeout(Duration::ZERO).map(|()| connection)
}

/// Tries again while the file is locked. SQLite's own waits grow to 100 ms, in which a busy neighbour would take
/// the lock again and again.
pub(crate) fn patiently<T>(
    patience: Duration,
    mut attempt: impl FnMut() -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(error) if is_locked(&error) && started.elapsed() < patience => {
                let pause = started.elapsed() / 8;
                std::thread::sleep(pause.clamp(Duration::from_micros(100), Duration::from_millis(2)));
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
pub(crate) struct Identity(Option<(u64, u64)>);

impl Identity {
    #[cfg(unix)]
    pub(crate) fn of(path: &Path) -> Identity {
        use std::os::unix::fs::MetadataExt;
        Identity(std::fs::metadata(path).ok().map(|file| (file.dev(), file.ino())))
    }

    /// Elsewhere a file that is open cannot be removed.
    #[cfg(not(unix))]
    pub(crate) fn of(_: &Path) -> Identity {
        Identity(None)
    }
}
