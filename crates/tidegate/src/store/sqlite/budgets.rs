//! The budgets in SQLite: one table of records, in a file that may be replaced while it is in use.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use tidegate_core::{Error, Time};

use super::budgets_file::{self, BudgetsFile, IntegrityCheck};
use super::connection::{self, FileId, is_locked, retry_while};
use super::disposable::{DELETION_TAKES, FileError};
use super::transport::SqliteTransport;
use crate::runtime::clock::Clock;
use crate::runtime::fork::{Closable, closable};
use crate::runtime::uptime::Origin;
use crate::store::backend::{BudgetBackend, BudgetChange, Purpose, Rows, Wanted, WriteFailure};
use crate::store::ledger::{Fallback, Transport};
use crate::store::open::default_folder;

const FILE_NAME: &str = "budgets.db";
/// How long a starting bot waits for a locked store before it starts without it.
const START_TIMEOUT: Duration = Duration::from_millis(500);
/// Readers are locked out only for moments, as when another process recovers the log.
const READ_TIMEOUT: Duration = Duration::from_millis(10);
/// Expired records are looked for among so many at a time, so that no step takes longer in a large store.
const PRUNED_AT_ONCE: u32 = 2_000;
const PRUNE_EVERY: Duration = Duration::from_secs(1);
const WRITES_PER_CHECKPOINT: u32 = 1_000;

/// A connection to whichever file is at the store's path.
#[derive(Debug)]
pub(crate) struct SqliteBudgets {
    file: Closable<BudgetsFile>,
    path: PathBuf,
    pub(super) origin: Origin,
    /// The file that was last opened.
    pub(super) identity: Option<FileId>,
    check: IntegrityCheck,
    has_met_damage: bool,
    next_prune: Time,
    /// The row after which the next pruning starts.
    pruned_to: i64,
    writes: u32,
}

impl SqliteBudgets {
    /// Opens nothing yet. `folder` is absolute, and `origin` is set whenever a file is opened.
    pub(crate) fn new(folder: &Path, origin: Origin) -> SqliteBudgets {
        SqliteBudgets {
            file: closable(None),
            path: folder.join(FILE_NAME),
            origin,
            identity: None,
            check: IntegrityCheck::Whole,
            has_met_damage: false,
            next_prune: Time(0),
            pruned_to: 0,
            writes: 0,
        }
    }

    /// Opens the file, unless the one that is open is still the store. `salvage` sees one that is being given up.
    pub(super) fn connect(
        &mut self,
        purpose: Purpose,
        salvage: impl FnOnce(&Connection),
    ) -> Result<(), FileError> {
        let (mut slot, path) = (self.file.lock(), &self.path);
        if let Some(file) = slot.as_ref() {
            if !self.has_met_damage && file.is_at(path) {
                return Ok(());
            }
            salvage(&file.connection);
            if !self.has_met_damage && (!path.exists() || FileId::of(path) == file.identity) {
                std::thread::sleep(DELETION_TAKES);
            }
            if purpose == Purpose::Trading {
                file.vacate(path)?;
            }
            if let Some(file) = slot.take() {
                file.abandon();
            }
            (self.check, self.has_met_damage) = (IntegrityCheck::Whole, false);
        }
        let file = slot.insert(match purpose {
            Purpose::Trading => {
                let opened = BudgetsFile::open_or_replace(path, self.check);
                keep_default_private(&connection::folder_of(path));
                opened?
            }
            Purpose::Inspecting => BudgetsFile::open(path, self.check)?,
        });
        self.origin.set(file.origin);
        (self.identity, self.check, self.next_prune) = (Some(file.identity), IntegrityCheck::Header, Time(0));
        Ok(())
    }

    pub(super) fn exists(&self) -> bool {
        self.path.exists()
    }

    pub(super) fn is_open(&self) -> bool {
        !self.has_met_damage && self.file.lock().is_some()
    }

    fn connect_within(&mut self, timeout: Duration, purpose: Purpose) -> Result<(), FileError> {
        retry_while(|error| *error == FileError::Locked, timeout, || self.connect(purpose, |_| {}))
    }

    pub(super) fn failure(&mut self, error: &FileError) -> WriteFailure {
        self.has_met_damage |= *error == FileError::Damaged && self.file.lock().is_some();
        if *error == FileError::Locked { WriteFailure::Locked } else { error.explain(&self.path).into() }
    }

    fn with_connection<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, FileError> {
        let mut slot = self.file.lock();
        let file = slot.as_mut().ok_or_else(|| FileError::Other("it is not open".to_owned()))?;
        Ok(work(&mut file.connection)?)
    }

    pub(super) fn query_briefly<T>(
        &self,
        query: impl Fn(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, FileError> {
        self.with_connection(|connection| retry_while(is_locked, READ_TIMEOUT, || query(connection)))
    }

    fn inspect<T>(&mut self, query: impl Fn(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        let answer =
            self.connect_within(READ_TIMEOUT, Purpose::Inspecting).and_then(|()| self.query_briefly(query));
        answer.map_err(|error| error.explain(&self.path))
    }

    pub(super) fn write(
        &mut self,
        ledger: &str,
        wanted: Wanted<'_>,
        change: BudgetChange<'_>,
    ) -> Result<(), WriteFailure> {
        let (mut next_prune, mut pruned_to) = (self.next_prune, self.pruned_to);
        let written = self.with_connection(|connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let (records, now) = match change(select(&transaction, ledger, wanted)?) {
                Ok(changed) => changed,
                Err(error) => return Ok(Err(error)),
            };
            for (key, record) in records {
                let sql = "INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5)
                           ON CONFLICT DO UPDATE SET bytes = ?3, written = ?4, expires = ?5";
                let values = params![ledger, key.cast_signed(), record.bytes, now.0, record.expires.0];
                transaction.prepare_cached(sql)?.execute(values)?;
            }
            if next_prune <= now {
                (next_prune, pruned_to) = (now + PRUNE_EVERY.into(), prune(&transaction, pruned_to, now)?);
            }
            transaction.commit().map(Ok)
        });
        written.map_err(|error| self.failure(&error))??;
        (self.next_prune, self.pruned_to) = (next_prune, pruned_to);
        self.writes = (self.writes + 1) % WRITES_PER_CHECKPOINT;
        if self.writes == 0 {
            budgets_file::checkpoint_in_background(&self.path);
        }
        Ok(())
    }
}

/// The journal lists orders, so the default folder is closed to other users, however it was made. A folder that the user
/// has named may be meant for a group. Only its owner can close a folder, and a bot must start either way.
fn keep_default_private(folder: &Path) {
    if folder == default_folder() {
        let _ = crate::os::make_private(folder);
    }
}

impl BudgetBackend for SqliteBudgets {
    fn open(&mut self, purpose: Purpose) -> Result<(), Error> {
        let timeout = if purpose == Purpose::Trading { START_TIMEOUT } else { connection::LOCK_TIMEOUT };
        self.connect_within(timeout, purpose).map_err(|error| error.explain(&self.path))
    }

    fn update(&mut self, ledger: &str, change: BudgetChange<'_>) -> Result<(), WriteFailure> {
        self.connect(Purpose::Inspecting, |_| {}).map_err(|error| self.failure(&error))?;
        self.write(ledger, Wanted::All, change)
    }

    fn read(&mut self, ledger: &str) -> Result<Rows, Error> {
        self.inspect(|connection| select(connection, ledger, Wanted::All))
    }

    fn ledgers(&mut self) -> Result<Vec<String>, Error> {
        let sql = "SELECT DISTINCT ledger FROM records ORDER BY ledger";
        self.inspect(|connection| connection.prepare(sql)?.query_map([], |row| row.get(0))?.collect())
    }

    fn transport(
        &mut self,
        ledger: &str,
        clock: &Clock,
        fallback: &mut Fallback,
    ) -> Result<Box<dyn Transport>, Error> {
        let origin = Origin::at(self.origin.get());
        let mut store = SqliteBudgets::new(&connection::folder_of(&self.path), origin);
        store.check = self.check;
        // A store that has never opened has been waited for already.
        let timeout = if self.identity.is_some() { START_TIMEOUT } else { Duration::ZERO };
        let connected = store.connect_within(timeout, Purpose::Trading);
        let rows = connected
            .and_then(|()| store.query_briefly(|connection| select(connection, ledger, Wanted::All)));
        clock.shift(clock.gap_to(store.origin.get()));
        let loaded = fallback.load_at_start(rows.map_err(|error| error.explain(&self.path)));
        Ok(Box::new(SqliteTransport::new(store, ledger, loaded.unwrap_or_default().0)))
    }
}

/// Deletes the expired records among the rows after `start`. Returns the row after which to go on next time.
fn prune(connection: &Connection, start: i64, now: Time) -> rusqlite::Result<i64> {
    let sql = "SELECT rowid FROM records WHERE rowid > ?1 ORDER BY rowid LIMIT 1 OFFSET ?2";
    let end = connection.prepare_cached(sql)?.query_row(params![start, PRUNED_AT_ONCE], |row| row.get(0));
    let end: Option<i64> = end.optional()?;
    let sql = "DELETE FROM records WHERE rowid > ?1 AND rowid <= ?2 AND expires <= ?3";
    connection.prepare_cached(sql)?.execute([start, end.unwrap_or(i64::MAX), now.0])?;
    Ok(end.unwrap_or(0))
}

pub(super) fn select(connection: &Connection, ledger: &str, wanted: Wanted<'_>) -> rusqlite::Result<Rows> {
    let row = |row: &rusqlite::Row<'_>| Ok((row.get::<_, i64>(0)?.cast_unsigned(), row.get(1)?));
    let mut rows: Rows = match wanted {
        Wanted::All => {
            let mut all = connection.prepare_cached("SELECT key, bytes FROM records WHERE ledger = ?1")?;
            all.query_map([ledger], row)?.collect::<Result<_, _>>()?
        }
        Wanted::Only(keys) => {
            let mut one =
                connection.prepare_cached("SELECT key, bytes FROM records WHERE ledger = ?1 AND key = ?2")?;
            let found =
                keys.iter().map(|key| one.query_row(params![ledger, key.cast_signed()], row).optional());
            found.filter_map(Result::transpose).collect::<Result<_, _>>()?
        }
    };
    rows.sort_unstable_by_key(|(key, _)| *key);
    Ok(rows)
}
