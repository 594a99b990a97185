//! The history in SQLite. It has a file of its own, so that writing it never holds the lock that a call needs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use tidegate_core::{Error, Ledger, UnixTime};

use super::budgets::SqliteBudgets;
use super::connection::{FileId, Format, FormatMatch, retry_while};
use super::disposable::{self, FileError};
use crate::history::backend::{HistoryBackend, HistoryRead, Swap};
use crate::runtime::fork::{Closable, closable};
use crate::runtime::uptime::Origin;
use crate::store::backend::BudgetBackend;
use crate::store::usable_ledger;

const FILE_NAME: &str = "history.db";
/// Its id spells "TdGh".
const FORMAT: Format = Format { application_id: 0x5464_4768, version: 2, schema: SCHEMA };
const SCHEMA: &str = "
    CREATE TABLE records (key TEXT PRIMARY KEY NOT NULL, expires INTEGER NOT NULL, bytes BLOB NOT NULL);
    CREATE INDEX expiring ON records (expires);";
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct SqliteHistory {
    file: Closable<(Connection, FileId)>,
    path: PathBuf,
    /// `None` for a file that stands in for the history of another store.
    budgets: Option<SqliteBudgets>,
    is_damaged: bool,
}

impl SqliteHistory {
    /// The history of the store in `folder`.
    pub(crate) fn of_store(folder: &Path, origin: Origin) -> SqliteHistory {
        SqliteHistory {
            budgets: Some(SqliteBudgets::new(folder, origin)),
            ..SqliteHistory::at(folder.join(FILE_NAME))
        }
    }

    pub(crate) fn at(path: PathBuf) -> SqliteHistory {
        SqliteHistory { file: closable(None), path, budgets: None, is_damaged: false }
    }

    /// A store that has been deleted is made again by the bots that use it, and never for its history alone.
    fn check_store_exists(&self) -> Result<(), Error> {
        match &self.budgets {
            Some(budgets) if !budgets.exists() => {
                Err(FileError::Other("it has no budgets".to_owned()).explain(&self.path))
            }
            _ => Ok(()),
        }
    }

    fn with_connection<T>(
        &self,
        work: impl Fn(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, FileError> {
        let mut slot = self.file.lock();
        let result = retry_while(
            |error| *error == FileError::Locked,
            LOCK_TIMEOUT,
            || {
                if let Some((replaced, _)) = slot.take_if(|(_, identity)| *identity != FileId::of(&self.path))
                {
                    // An ordinary close may delete the log by its name, which now belongs to another file.
                    let _ = replaced.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
                }
                let (connection, _) = match &mut *slot {
                    Some(open) => open,
                    closed => closed.insert(open(&self.path)?),
                };
                Ok(work(connection)?)
            },
        );
        if result.as_ref().is_err_and(|error| *error == FileError::Damaged) {
            slot.take();
        }
        result
    }
}

impl HistoryBackend for SqliteHistory {
    /// A damaged file reads as empty, so that the write which follows replaces it.
    fn read(&mut self, keys: &[String], now: UnixTime) -> Result<HistoryRead, Error> {
        let select_all =
            |connection: &mut Connection| keys.iter().map(|key| select(connection, key, now)).collect();
        let found = self.path.exists().then(|| self.with_connection(select_all));
        self.is_damaged = found == Some(Err(FileError::Damaged));
        match found.filter(|_| !self.is_damaged) {
            Some(found) => Ok((found.map_err(|error| error.explain(&self.path))?, now)),
            None => Ok((vec![None; keys.len()], now)),
        }
    }

    fn check_intact(&self) -> Result<(), Error> {
        if self.is_damaged { Err(FileError::Damaged.explain(&self.path)) } else { Ok(()) }
    }

    fn swap(&mut self, records: &[Swap], now: UnixTime) -> Result<bool, Error> {
        if !self.path.exists() && self.file.lock().is_some() {
            std::thread::sleep(disposable::DELETION_TAKES);
        }
        self.check_store_exists()?;
        let identity = FileId::of(&self.path);
        let swapped = self.with_connection(|connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            transaction.prepare_cached("DELETE FROM records WHERE expires <= ?1")?.execute([now.0])?;
            for Swap { key, expected, bytes, lasts } in records {
                if select(&transaction, key, now)? != *expected {
                    return Ok(false);
                }
                let values = params![key, (now + *lasts).0, bytes];
                transaction.prepare_cached("REPLACE INTO records VALUES (?1, ?2, ?3)")?.execute(values)?;
            }
            transaction.commit().map(|()| true)
        });
        let swapped = match swapped {
            Err(FileError::Damaged) => {
                disposable::set_aside(&self.path, identity, "its events and usage are lost").map(|()| false)
            }
            other => other,
        };
        swapped.map_err(|error| error.explain(&self.path))
    }

    fn inspect(&mut self, ledger: &str, inspect: &mut dyn FnMut(&mut Ledger)) -> Result<(), Error> {
        self.check_store_exists()?;
        let rows = self.budgets.as_mut().map(|budgets| budgets.read(ledger)).transpose()?;
        inspect(&mut usable_ledger(&self.path.display().to_string(), &rows.unwrap_or_default())?);
        Ok(())
    }
}

fn select(connection: &Connection, key: &str, now: UnixTime) -> rusqlite::Result<Option<Vec<u8>>> {
    let mut query = connection.prepare_cached("SELECT bytes FROM records WHERE key = ?1 AND expires > ?2")?;
    query.query_row(params![key, now.0], |row| row.get(0)).optional()
}

fn open(path: &Path) -> Result<(Connection, FileId), FileError> {
    let (mut connection, identity, _lock) = disposable::connect(path)?;
    if disposable::check_format(&FORMAT, &connection)? == FormatMatch::Empty {
        connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL")?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have got here first.
        if FORMAT.find(&transaction)? == FormatMatch::Empty {
            FORMAT.write(&transaction)?;
        }
        transaction.commit()?;
    }
    // The log is kept short, since it counts towards the size of the history.
    connection.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 250; PRAGMA journal_size_limit = 1048576",
    )?;
    Ok((connection, identity))
}
