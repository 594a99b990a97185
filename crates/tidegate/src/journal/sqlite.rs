//! The journal in SQLite. It is a file apart from the budgets, because it must outlive a power cut.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant, SystemTime};

use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, TransactionBehavior, params};
use tidegate_core::{Error, UnixTime};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::backend::{Backend, Change, Found, Outlives};
use super::source::{beside, damaged, newer, problem, sync_folder_of};
use crate::fork::Closable;

const FILE_NAME: &str = "journal.db";
/// "TdGj", in the file's header.
const APPLICATION_ID: i32 = 0x5464_476A;
const VERSION: i32 = 1;
const SCHEMA: &str = "
    CREATE TABLE entries (
        key TEXT PRIMARY KEY NOT NULL, json TEXT NOT NULL, checksum INTEGER NOT NULL,
        is_listed INTEGER NOT NULL, expires INTEGER
    );
    CREATE INDEX listed ON entries (key) WHERE is_listed;
    CREATE INDEX expiring ON entries (expires) WHERE expires IS NOT NULL;";
const PATIENCE: Duration = Duration::from_secs(5);
/// A larger file is checked only where it is read, so that it opens as quickly as a small one.
const LARGEST_CHECKED_WHOLE: u64 = 512 << 10;
const WRITES_PER_CHECKPOINT: u32 = 100;

#[derive(Debug)]
pub(super) struct Sqlite {
    connection: Closable<Connection>,
    path: PathBuf,
    identity: Option<(u64, u64)>,
    writes: AtomicU32,
}

impl Sqlite {
    pub(super) fn open(folder: &Path) -> Result<Sqlite, Error> {
        let path = folder.join(FILE_NAME);
        if !path.try_exists().map_err(|error| problem(&path, error))? {
            create(&path).map_err(|error| problem(&path, error))?;
        }
        let failed = |error| failure(&path, error);
        let size = std::fs::metadata(&path).map_err(|error| problem(&path, error))?.len();
        if size == 0 {
            return Err(damaged(&path, "it is empty"));
        }
        let connection = connect(&path).map_err(failed)?;
        let sql = "SELECT * FROM pragma_application_id, pragma_user_version";
        match patiently(|| connection.query_row(sql, [], |row| <(i32, i32)>::try_from(row)))
            .map_err(failed)?
        {
            (APPLICATION_ID, VERSION) => {}
            (APPLICATION_ID, version) if version > VERSION => return Err(newer(&path, version)),
            _ => return Err(problem(&path, "it belongs to another program; choose another folder")),
        }
        let check = || connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0));
        if size <= LARGEST_CHECKED_WHOLE && patiently(check).map_err(failed)? != "ok" {
            return Err(damaged(&path, "SQLite's check fails"));
        }
        Ok(Sqlite {
            connection: Closable::new(connection),
            identity: identity(&path),
            path,
            writes: AtomicU32::new(0),
        })
    }

    fn with_connection<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T, Error>) -> Result<T, Error> {
        // SQLite would go on writing to a deleted file, which no other process and no restart can see.
        if identity(&self.path) != self.identity {
            return Err(problem(
                &self.path,
                "it has been removed or replaced while in use; restart to use the new one",
            ));
        }
        work(
            &mut *self
                .connection
                .or_reopen(|| connect(&self.path))
                .map_err(|error| failure(&self.path, error))?,
        )
    }

    fn checked(&self, key: &str, (json, sum): (String, i64)) -> Result<String, Error> {
        if sum == checksum(key, &json) { Ok(json) } else { Err(damaged(&self.path, "a checksum is wrong")) }
    }

    fn select(&self, connection: &Connection, keys: &[String]) -> Result<Found, Error> {
        let one = |key: &String| {
            let sql = "SELECT json, checksum FROM entries WHERE key = ?1";
            let row = patiently(|| {
                connection.prepare_cached(sql)?.query_row([key], |row| row.try_into()).optional()
            });
            row.map_err(|error| failure(&self.path, error))?.map(|row| self.checked(key, row)).transpose()
        };
        Ok((keys.iter().map(one).collect::<Result<_, _>>()?, SystemTime::now().into()))
    }

    /// Moving the log into the file takes syncs of its own, so it is done where no order waits for it.
    fn prepare(&self, connection: &Connection, outlives: Outlives) -> rusqlite::Result<()> {
        if outlives == Outlives::PowerCut {
            return connection.execute_batch("PRAGMA synchronous = FULL");
        }
        connection.execute_batch("PRAGMA synchronous = NORMAL")?;
        if self.writes.load(Ordering::Relaxed) >= WRITES_PER_CHECKPOINT {
            self.writes.store(0, Ordering::Relaxed);
            connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?;
        }
        Ok(())
    }
}

impl Backend for Sqlite {
    fn update(&self, keys: &[String], outlives: Outlives, change: Change<'_>) -> Result<(), Error> {
        let failed = |error| failure(&self.path, error);
        self.with_connection(|connection| {
            patiently(|| self.prepare(connection, outlives)).map_err(failed)?;
            let begin = || rusqlite::Transaction::new_unchecked(connection, TransactionBehavior::Immediate);
            let transaction = patiently(begin).map_err(failed)?;
            let (texts, now) = self.select(&transaction, keys)?;
            let writes = change((texts, now))?;
            if writes.is_empty() {
                return Ok(());
            }
            let run = |sql, values: &[&dyn rusqlite::ToSql]| transaction.prepare_cached(sql)?.execute(values);
            for write in &writes {
                let (sum, expires) = (checksum(&write.key, &write.json), write.expires.map(|time| time.0));
                let values = params![write.key, write.json, sum, write.is_listed, expires];
                run("REPLACE INTO entries VALUES (?1, ?2, ?3, ?4, ?5)", values).map_err(failed)?;
            }
            // A few with each write keep up with any load, and never make one slow.
            let prune =
                "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries WHERE expires <= ?1 LIMIT ?2)";
            run(prune, params![now.0, writes.len() as i64 + 8]).map_err(failed)?;
            self.writes.fetch_add(1, Ordering::Relaxed);
            transaction.commit().map_err(failed)
        })
    }

    fn read(&self, keys: &[String]) -> Result<Found, Error> {
        self.with_connection(|connection| {
            let snapshot = connection.transaction().map_err(|error| failure(&self.path, error))?;
            self.select(&snapshot, keys)
        })
    }

    fn listed(&self, prefix: &str) -> Result<(Vec<(String, String)>, UnixTime), Error> {
        let sql = "SELECT key, json, checksum FROM entries INDEXED BY listed
                   WHERE is_listed AND key >= ?1 AND key < ?1 || char(1114111)";
        let rows: Vec<(String, String, i64)> = self.with_connection(|connection| {
            patiently(|| connection.prepare_cached(sql)?.query_map([prefix], |row| row.try_into())?.collect())
                .map_err(|error| failure(&self.path, error))
        })?;
        let record =
            |(key, json, sum): (String, _, _)| self.checked(&key, (json, sum)).map(|json| (key, json));
        Ok((rows.into_iter().map(record).collect::<Result<_, _>>()?, SystemTime::now().into()))
    }
}

/// The file appears whole or not at all, so one that is empty or has no tables can only be damaged.
fn create(path: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let draft = beside(path, &format!(".{:016x}", RandomState::new().hash_one(std::process::id())));
    let build = || -> Result<(), Box<dyn std::error::Error>> {
        let stamp = format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}");
        let connection = Connection::open(&draft)?;
        connection.execute_batch(&format!(
            "PRAGMA synchronous = OFF; {SCHEMA} {stamp}; PRAGMA journal_mode = WAL"
        ))?;
        connection.close().map_err(|(_, error)| error)?;
        std::fs::File::open(&draft)?.sync_all()?;
        match std::fs::hard_link(&draft, path) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error.into()),
            _ => Ok(sync_folder_of(path)?),
        }
    };
    let built = build();
    let _ = std::fs::remove_file(&draft);
    built
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)?;
    connection.busy_timeout(Duration::ZERO)?;
    // SQLite's own checkpoints are only a backstop. On macOS a plain sync stops at the drive's cache.
    connection.execute_batch("PRAGMA wal_autocheckpoint = 4000; PRAGMA fullfsync = ON")?;
    Ok(connection)
}

/// SQLite's own waits grow to 100 ms, in which a busy neighbour would take the lock again and again.
fn patiently<T>(mut attempt: impl FnMut() -> rusqlite::Result<T>) -> rusqlite::Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(error) if is_busy(&error) && started.elapsed() < PATIENCE => {
                std::thread::sleep(
                    (started.elapsed() / 8).clamp(Duration::from_micros(100), Duration::from_millis(2)),
                );
            }
            result => return result,
        }
    }
}

fn is_busy(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked))
}

fn failure(path: &Path, error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        _ if is_busy(&error) => problem(path, "another process keeps it locked"),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => damaged(path, error),
        _ => problem(path, error),
    }
}

fn checksum(key: &str, json: &str) -> i64 {
    xxh3_64_with_seed(json.as_bytes(), xxh3_64(key.as_bytes())).cast_signed()
}

#[cfg(unix)]
fn identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    std::fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

/// Elsewhere a file that is open cannot be removed.
#[cfg(not(unix))]
fn identity(_: &Path) -> Option<(u64, u64)> {
    None
}
