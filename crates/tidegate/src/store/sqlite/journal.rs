//! The journal in SQLite. It has a file of its own, because unlike the budgets it must outlive a power cut.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::SystemTime;

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use tidegate_core::{Error, UnixTime};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::connection::{self, FileId, FolderLock, Format, FormatMatch};
use crate::journal::backend::{JournalBackend, JournalChange, JournalRead, Outlives};
use crate::journal::file::{beside, damaged, newer, problem, sync_folder_of};
use crate::runtime::fork::{Closable, closable};
use crate::runtime::unique_number;

pub(crate) const FILE_NAME: &str = "journal.db";
/// While a file of this name is beside the journal, no `Orders` or `Guard` starts.
const LOSS_NOTE: &str = "journal.lost";
const LOST: &str = "it was removed or replaced while in use, so it may have lost entries. Check the latest orders at \
                    the exchange, run `tidegate guard accept-loss`, and restart any bot that uses Orders or Guard";
/// Its id spells "TdGj".
const FORMAT: Format = Format { application_id: 0x5464_476A, version: 1, schema: SCHEMA };
const SCHEMA: &str = "
    CREATE TABLE entries (
        key TEXT PRIMARY KEY NOT NULL, json TEXT NOT NULL, checksum INTEGER NOT NULL,
        is_listed INTEGER NOT NULL, expires INTEGER
    );
    CREATE INDEX listed ON entries (key) WHERE is_listed;
    CREATE INDEX expiring ON entries (expires) WHERE expires IS NOT NULL;";
/// A larger file is checked only where it is read, so that it opens as quickly as a small one.
const LARGEST_CHECKED_WHOLE: u64 = 512 << 10;
const WRITES_PER_CHECKPOINT: u32 = 100;

#[derive(Debug)]
pub(crate) struct SqliteJournal {
    connection: Closable<Connection>,
    path: PathBuf,
    identity: FileId,
    writes: AtomicU32,
    has_noted_loss: AtomicBool,
}

impl SqliteJournal {
    pub(crate) fn open(folder: &Path) -> Result<SqliteJournal, Error> {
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
        match retry_while_locked(|| FORMAT.find(&connection)).map_err(failed)? {
            FormatMatch::Ours => {}
            FormatMatch::Newer(version) => return Err(newer(&path, version)),
            FormatMatch::Empty | FormatMatch::Foreign => return Err(problem(&path, connection::FOREIGN)),
        }
        let check = || connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0));
        if size <= LARGEST_CHECKED_WHOLE && retry_while_locked(check).map_err(failed)? != "ok" {
            return Err(damaged(&path, "SQLite's check fails"));
        }
        Ok(SqliteJournal {
            connection: closable(Some(connection)),
            identity: FileId::of(&path),
            path,
            writes: AtomicU32::new(0),
            has_noted_loss: AtomicBool::new(false),
        })
    }

    fn with_connection<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T, Error>) -> Result<T, Error> {
        if self.is_gone() {
            return Err(problem(&self.path, LOST));
        }
        match &mut *self.connection.lock() {
            Some(connection) => work(connection),
            closed => work(closed.insert(connect(&self.path).map_err(|error| failure(&self.path, error))?)),
        }
    }

    fn loss_note(&self) -> PathBuf {
        self.path.with_file_name(LOSS_NOTE)
    }

    /// Only a process that had the old journal open can know of the loss, so it leaves a note for those that start
    /// later.
    fn note_loss(&self) {
        if !self.has_noted_loss.swap(true, Ordering::Relaxed) {
            let error = problem(&self.path, LOST);
            crate::store::warn_loudly(format_args!(
                "{error}. The order watch goes on with the journal that is there now"
            ));
            let noted = std::fs::create_dir_all(connection::folder_of(&self.path))
                .and_then(|()| std::fs::write(self.loss_note(), format!("{error}\n")));
            if let Err(cause) = noted {
                tracing::error!("cannot write {}: {cause}", self.loss_note().display());
            }
        }
    }

    fn checked(&self, key: &str, (json, sum): (String, i64)) -> Result<String, Error> {
        if sum == checksum(key, &json) { Ok(json) } else { Err(damaged(&self.path, "a checksum is wrong")) }
    }

    fn select(&self, connection: &Connection, keys: &[String]) -> Result<JournalRead, Error> {
        let one = |key: &String| {
            let sql = "SELECT json, checksum FROM entries WHERE key = ?1";
            let row = retry_while_locked(|| {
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

impl JournalBackend for SqliteJournal {
    fn update(&self, keys: &[String], outlives: Outlives, change: JournalChange<'_>) -> Result<(), Error> {
        let failed = |error| failure(&self.path, error);
        self.with_connection(|connection| {
            retry_while_locked(|| self.prepare(connection, outlives)).map_err(failed)?;
            let begin = || rusqlite::Transaction::new_unchecked(connection, TransactionBehavior::Immediate);
            let transaction = retry_while_locked(begin).map_err(failed)?;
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
            // Pruning a few records with each write keeps up with any load, and never makes a write slow.
            let prune =
                "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries WHERE expires <= ?1 LIMIT ?2)";
            run(prune, params![now.0, writes.len() as i64 + 8]).map_err(failed)?;
            self.writes.fetch_add(1, Ordering::Relaxed);
            transaction.commit().map_err(failed)
        })
    }

    fn read(&self, keys: &[String]) -> Result<JournalRead, Error> {
        self.with_connection(|connection| {
            let snapshot = connection.transaction().map_err(|error| failure(&self.path, error))?;
            self.select(&snapshot, keys)
        })
    }

    fn listed(&self, prefix: &str) -> Result<(Vec<(String, String)>, UnixTime), Error> {
        let sql = "SELECT key, json, checksum FROM entries INDEXED BY listed
                   WHERE is_listed AND key >= ?1 AND key < ?1 || char(1114111)";
        let rows: Vec<(String, String, i64)> = self.with_connection(|connection| {
            retry_while_locked(|| {
                connection.prepare_cached(sql)?.query_map([prefix], |row| row.try_into())?.collect()
            })
            .map_err(|error| failure(&self.path, error))
        })?;
        let record =
            |(key, json, sum): (String, _, _)| self.checked(&key, (json, sum)).map(|json| (key, json));
        Ok((rows.into_iter().map(record).collect::<Result<_, _>>()?, SystemTime::now().into()))
    }

    fn accept_loss(&self) -> Result<bool, Error> {
        match std::fs::remove_file(self.loss_note()) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(problem(&self.loss_note(), error)),
        }
    }

    fn is_gone(&self) -> bool {
        let is_gone = FileId::of(&self.path) != self.identity;
        if is_gone {
            self.note_loss();
        }
        is_gone
    }

    fn reserve(&self) -> Result<(), Error> {
        if self.loss_note().exists() { Err(problem(&self.path, LOST)) } else { Ok(()) }
    }
}

/// The file appears whole or not at all, so one that is empty or has no tables can only be damaged.
fn create(path: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let draft = beside(path, &format!(".{:016x}", unique_number()));
    let build = || -> Result<(), Box<dyn std::error::Error>> {
        std::fs::create_dir_all(connection::folder_of(path))?;
        connection::create_empty(&draft)?;
        let connection = connection::connect(&draft)?;
        connection.execute_batch("PRAGMA synchronous = OFF")?;
        FORMAT.write(&connection)?;
        connection.execute_batch("PRAGMA journal_mode = WAL")?;
        connection.close().map_err(|(_, error)| error)?;
        // Windows syncs only a file that is open for writing.
        std::fs::File::options().write(true).open(&draft)?.sync_all()?;
        let is_locked = |error: &io::Error| error.kind() == io::ErrorKind::WouldBlock;
        let lock =
            connection::retry_while(is_locked, connection::LOCK_TIMEOUT, || FolderLock::exclusive(path))?;
        if !path.try_exists()? {
            connection::move_log(path, &beside(path, ".old"))?;
            match std::fs::hard_link(&draft, path) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error.into()),
                _ => {}
            }
        }
        drop(lock);
        Ok(sync_folder_of(path)?)
    };
    let built = build();
    let _ = std::fs::remove_file(&draft);
    built
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = connection::connect(path)?;
    // SQLite's own checkpoints are only a backstop. On macOS a plain sync stops at the drive's cache.
    retry_while_locked(|| {
        connection.execute_batch("PRAGMA wal_autocheckpoint = 4000; PRAGMA fullfsync = ON")
    })?;
    Ok(connection)
}

fn retry_while_locked<T>(attempt: impl FnMut() -> rusqlite::Result<T>) -> rusqlite::Result<T> {
    connection::retry_while(connection::is_locked, connection::LOCK_TIMEOUT, attempt)
}

fn failure(path: &Path, error: rusqlite::Error) -> Error {
    match error {
        _ if connection::is_locked(&error) => problem(path, connection::KEPT_LOCKED),
        _ if connection::is_damaged(&error) => damaged(path, error),
        _ => problem(path, error),
    }
}

fn checksum(key: &str, json: &str) -> i64 {
    xxh3_64_with_seed(json.as_bytes(), xxh3_64(key.as_bytes())).cast_signed()
}
