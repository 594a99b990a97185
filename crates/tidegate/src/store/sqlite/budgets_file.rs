//! Creates and opens the budgets file, and sets it aside when it is damaged.

use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use tidegate_core::{Anchor, Time};

use super::connection::{self, FileId, FolderLock, Format, FormatMatch, LOG_SUFFIXES};
use super::disposable::{self, FileError};
use crate::journal::file::beside;
use crate::runtime::fork::Work;
use crate::runtime::spawn;
use crate::runtime::uptime::{namespace_offset, readings};

/// Its id spells "TdGt".
const FORMAT: Format = Format { application_id: 0x5464_4774, version: 1, schema: SCHEMA };
const SCHEMA: &str = "
    CREATE TABLE records (
        ledger TEXT NOT NULL, key INTEGER NOT NULL, bytes BLOB NOT NULL,
        written INTEGER NOT NULL, expires INTEGER NOT NULL,
        PRIMARY KEY (ledger, key)
    );
    CREATE TABLE anchor (id INTEGER PRIMARY KEY CHECK (id = 1), boot TEXT, origin INTEGER NOT NULL);";
const LOSS: &str = "use and bans that no running process knows of are lost";

/// How much of the file to read in search of damage, as it is opened.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum IntegrityCheck {
    Whole,
    Header,
}

/// The file, open and fit for use.
#[derive(Debug)]
pub(super) struct BudgetsFile {
    pub(super) connection: Connection,
    pub(super) identity: FileId,
    log: [FileId; 2],
    /// The store's time when this process's uptime was zero.
    pub(super) origin: Time,
}

impl BudgetsFile {
    /// Makes the file and its folder if they are missing. It never waits for a lock.
    pub(super) fn open(path: &Path, check: IntegrityCheck) -> Result<BudgetsFile, FileError> {
        let (mut connection, identity, _lock) = disposable::connect(path)?;
        let anchor = prepare(&mut connection, check)?;
        tune(&connection)?;
        Ok(BudgetsFile {
            connection,
            identity,
            log: log_of(path),
            origin: anchor.origin - namespace_offset(),
        })
    }

    /// [`open`](BudgetsFile::open), but a damaged file is set aside and a new one is made.
    pub(super) fn open_or_replace(path: &Path, check: IntegrityCheck) -> Result<BudgetsFile, FileError> {
        let identity = FileId::of(path);
        match BudgetsFile::open(path, check) {
            Err(FileError::Damaged) => {
                disposable::set_aside(path, identity, LOSS).and_then(|()| BudgetsFile::open(path, check))
            }
            opened => opened,
        }
    }

    /// Whether a process that opened `path` now would share this file and its log.
    pub(super) fn is_at(&self, path: &Path) -> bool {
        (self.identity, self.log) == (FileId::of(path), log_of(path))
    }

    /// Sets the file aside if it is still at `path`, unless a newer version has taken it over.
    pub(super) fn vacate(&self, path: &Path) -> Result<(), FileError> {
        match FORMAT.find(&self.connection) {
            Ok(FormatMatch::Newer(_)) => Ok(()),
            _ => disposable::set_aside(path, self.identity, LOSS),
        }
    }

    /// An ordinary close may delete the log by its name, which now belongs to another file.
    pub(super) fn abandon(self) {
        let _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
    }
}

fn log_of(path: &Path) -> [FileId; 2] {
    LOG_SUFFIXES.map(|suffix| FileId::of(&beside(path, suffix)))
}

/// With a write-ahead log, a commit then needs no disk sync, and a killed process or a power cut cannot damage
/// the file. SQLite's own checkpoints hold up the step that sets them off, so they are only a backstop, for a log
/// that is never quiet for long enough to start over.
fn tune(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 8000")
}

/// Moving the log into the file takes disk syncs, so a thread does it while steps go on. If that fails, the
/// backstop serves.
pub(super) fn checkpoint_in_background(path: &Path) {
    let path = path.to_owned();
    let checkpoint = move || -> Result<(), FileError> {
        let _work = Work::begin_after_forks();
        let _lock = FolderLock::shared(&path)?;
        let connection = connection::connect(&path)?;
        tune(&connection)?;
        Ok(connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?)
    };
    let _ = spawn("tidegate-checkpoint", move || drop(checkpoint()));
}

/// Checks the file and returns its anchor. It writes only if the file is new or the machine has rebooted, so a store
/// that is locked still opens.
fn prepare(connection: &mut Connection, check: IntegrityCheck) -> Result<Anchor, FileError> {
    let found = disposable::check_format(&FORMAT, connection)?;
    if found == FormatMatch::Empty {
        // A new file has nothing to lose, and other starting processes would have to wait for each sync.
        connection.execute_batch("PRAGMA synchronous = OFF")?;
    }
    let ask = |sql| connection.query_row(sql, [], |row| row.get::<_, String>(0));
    if check == IntegrityCheck::Whole && ask("PRAGMA quick_check(1)")? != "ok" {
        return Err(FileError::Damaged);
    }
    // Where SQLite cannot keep a log, it reports no error, and only returns the mode that it has stayed in.
    if ask("PRAGMA journal_mode = WAL")? != "wal" {
        let cause = "its file system cannot share memory between processes; use a local disk";
        return Err(FileError::Other(cause.to_owned()));
    }
    // Only the header is checked if this process has had the file open before, which also rules out a reboot.
    let is_in_use = || check == IntegrityCheck::Header || is_open_elsewhere(connection);
    if found == FormatMatch::Ours
        && let (anchor, true) = choose_anchor(connection, is_in_use)?
    {
        return Ok(anchor);
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have got here first.
    if FORMAT.find(&transaction)? == FormatMatch::Empty {
        FORMAT.write(&transaction)?;
    }
    let (anchor, _) = choose_anchor(&transaction, || false)?;
    transaction.execute("REPLACE INTO anchor VALUES (1, ?1, ?2)", params![anchor.boot, anchor.origin.0])?;
    transaction.commit()?;
    Ok(anchor)
}

/// Every connection holds a shared lock on the file for as long as it is open, so only the sole one can lock it whole.
fn is_open_elsewhere(connection: &Connection) -> bool {
    let locked = connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE; COMMIT");
    // SQLite gives the exclusive lock up at the end of the next transaction.
    let _ = connection.execute_batch("PRAGMA locking_mode = NORMAL; SELECT count(*) FROM anchor");
    locked.is_err_and(|error| connection::is_locked(&error))
}

/// The anchor to use, and whether it is the one stored.
fn choose_anchor(
    connection: &Connection,
    is_in_use: impl FnOnce() -> bool,
) -> rusqlite::Result<(Anchor, bool)> {
    let anchor = |row: &rusqlite::Row<'_>| Ok(Anchor { boot: row.get(0)?, origin: Time(row.get(1)?) });
    let stored = connection.query_row("SELECT boot, origin FROM anchor", [], anchor).optional()?;
    let last_written =
        connection.query_row("SELECT coalesce(max(written), 0) FROM records", [], |row| row.get(0))?;
    let chosen = Anchor::choose(stored.clone(), Time(last_written), &readings(), is_in_use);
    let is_stored = stored.as_ref() == Some(&chosen);
    Ok((chosen, is_stored))
}
