//! The SQLite store: one file that the processes of one machine share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior, params};
use tidegate_core::{Anchor, Error, ErrorKind, Span, Time};

use super::backend::{Access, Backend, Change, Failure, Rows, Wanted};
use crate::clock::readings;
use crate::fork::{Closable, Work};
use crate::sqlite::{self, Format, Found, Identity, patiently};

const FILE_NAME: &str = "budgets.db";
/// Its id spells "TdGt".
const FORMAT: Format = Format { application_id: 0x5464_4774, version: 1, schema: SCHEMA };
const SCHEMA: &str = "
    CREATE TABLE records (
        ledger TEXT NOT NULL, key INTEGER NOT NULL, bytes BLOB NOT NULL,
        written INTEGER NOT NULL, expires INTEGER NOT NULL,
        PRIMARY KEY (ledger, key)
    );
    CREATE TABLE anchor (id INTEGER PRIMARY KEY CHECK (id = 1), boot TEXT, origin INTEGER NOT NULL);";
/// Readers are locked out only for moments, as when another process recovers the log.
const READ_PATIENCE: Duration = Duration::from_millis(10);
/// Expired records are looked for among so many at a time, so that no step takes longer in a large store.
const PRUNED_AT_ONCE: u32 = 2_000;
const PRUNE_EVERY: Span = Span(1_000_000);
const WRITES_PER_CHECKPOINT: u32 = 1_000;

#[derive(Debug)]
pub(super) struct Sqlite {
    connection: Closable<Connection>,
    path: PathBuf,
    identity: Identity,
    next_prune: Time,
    /// The row after which the next pruning starts.
    pruned_to: i64,
    writes: u32,
}

/// Why a file cannot be used, though SQLite can read it.
type Unfit = String;

impl Sqlite {
    /// Opens or makes the store in a folder. Also gives the store's time at this boot.
    pub(super) fn open(folder: &Path) -> Result<(Sqlite, Time), Error> {
        let failed = |error| {
            Error::new(ErrorKind::Store, format!("cannot use {} for the store: {error}", folder.display()))
        };
        make_private_folder(folder).map_err(failed)?;
        let path = std::path::absolute(folder).map_err(failed)?.join(FILE_NAME);
        let failed = |error| explain(&path, &error);
        let mut connection = sqlite::connect_or_create(&path).map_err(failed)?;
        let origin = patiently(sqlite::PATIENCE, || prepare(&mut connection)).map_err(failed)?;
        let origin = origin.map_err(|unfit| problem(&path, unfit))?;
        Ok((Sqlite::on(connection, Identity::of(&path), path), origin))
    }

    fn on(connection: Connection, identity: Identity, path: PathBuf) -> Sqlite {
        Sqlite {
            connection: Closable::new(connection),
            path,
            identity,
            next_prune: Time(0),
            pruned_to: 0,
            writes: 0,
        }
    }

    fn ask<T>(&self, query: impl Fn(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        patiently(READ_PATIENCE, || query(&*self.connection.or_reopen(|| connect(&self.path))?))
            .map_err(|error| explain(&self.path, &error))
    }
}

impl Backend for Sqlite {
    fn update(&mut self, ledger: &str, wanted: Wanted<'_>, change: Change<'_>) -> Result<(), Failure> {
        let failed = |error| match error {
            _ if sqlite::is_locked(&error) => Failure::Locked,
            _ => Failure::Broken(explain(&self.path, &error)),
        };
        let mut connection = self.connection.or_reopen(|| connect(&self.path)).map_err(failed)?;
        let transaction =
            connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
        let (records, now) = change(select(&transaction, ledger, wanted).map_err(failed)?)?;
        for (key, record) in records {
            let sql = "INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5)
                       ON CONFLICT DO UPDATE SET bytes = ?3, written = ?4, expires = ?5";
            let values = params![ledger, key.cast_signed(), record.bytes, now.0, record.expires.0];
            transaction.prepare_cached(sql).and_then(|mut write| write.execute(values)).map_err(failed)?;
        }
        if self.next_prune <= now {
            if Identity::of(&self.path) != self.identity {
                return Err(problem(&self.path, sqlite::REPLACED).into());
            }
            self.pruned_to = prune(&transaction, self.pruned_to, now).map_err(failed)?;
            self.next_prune = now + PRUNE_EVERY;
        }
        transaction.commit().map_err(failed)?;
        self.writes = (self.writes + 1) % WRITES_PER_CHECKPOINT;
        if self.writes == 0 {
            checkpoint_aside(self.path.clone());
        }
        Ok(())
    }

    fn read(&mut self, ledger: &str, wanted: Wanted<'_>) -> Result<Rows, Error> {
        self.ask(|connection| select(connection, ledger, wanted))
    }

    fn ledgers(&mut self) -> Result<Vec<String>, Error> {
        let sql = "SELECT DISTINCT ledger FROM records ORDER BY ledger";
        self.ask(|connection| connection.prepare(sql)?.query_map([], |row| row.get(0))?.collect())
    }

    fn access(&mut self, ledger: &str) -> Result<(Access, Rows), Error> {
        let connection = patiently(sqlite::PATIENCE, || connect(&self.path));
        let connection = connection.map_err(|error| explain(&self.path, &error))?;
        let mut store = Sqlite::on(connection, self.identity, self.path.clone());
        let rows = store.read(ledger, Wanted::All)?;
        Ok((Access::Local(Box::new(store)), rows))
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = sqlite::connect(path)?;
    tune(&connection).map(|()| connection)
}

/// With a write-ahead log, a commit then needs no disk sync, and a killed process or a power cut cannot damage
/// the file. SQLite's own checkpoints hold up the step that sets them off, so they are only a backstop, for a log
/// that is never quiet for long enough to start over.
fn tune(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 8000")
}

/// Moving the log into the file takes disk syncs, so a thread does it while steps go on. If that fails, the
/// backstop serves.
fn checkpoint_aside(path: PathBuf) {
    let checkpoint = move || {
        let _work = Work::begin_after_forks();
        let _ =
            connect(&path).and_then(|connection| connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)"));
    };
    let _ = std::thread::Builder::new().name("tidegate-checkpoint".to_owned()).spawn(checkpoint);
}

/// Gives the store's time at this boot. It writes only if the file is new or the machine has rebooted, so a store
/// that is locked still opens.
fn prepare(connection: &mut Connection) -> rusqlite::Result<Result<Time, Unfit>> {
    let found = FORMAT.find(connection)?;
    match found {
        Found::Newer(version) => {
            let ours = FORMAT.version;
            let cause = format!("it has format {version}, from a newer Tidegate, and this one reads {ours}");
            return Ok(Err(format!("{cause}; upgrade")));
        }
        Found::Foreign => return Ok(Err(sqlite::FOREIGN.to_owned())),
        Found::Empty | Found::Ours => {}
    }
    if connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? != "ok" {
        return Ok(Err(DAMAGED.to_owned()));
    }
    // Where SQLite cannot keep a log, it says so only by naming the mode that it has stayed in.
    if connection.query_row("PRAGMA journal_mode = WAL", [], |row| row.get::<_, String>(0))? != "wal" {
        return Ok(Err("its file system cannot share memory between processes; use a local disk".to_owned()));
    }
    tune(connection)?;
    if found == Found::Ours
        && let (anchor, true) = choose_anchor(connection)?
    {
        return Ok(Ok(anchor.origin));
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have got here first.
    if FORMAT.find(&transaction)? == Found::Empty {
        FORMAT.write(&transaction)?;
    }
    let (anchor, _) = choose_anchor(&transaction)?;
    transaction.execute("REPLACE INTO anchor VALUES (1, ?1, ?2)", params![anchor.boot, anchor.origin.0])?;
    transaction.commit().map(|()| Ok(anchor.origin))
}

/// Deletes what has expired among the rows after `start`. Gives where to go on.
fn prune(connection: &Connection, start: i64, now: Time) -> rusqlite::Result<i64> {
    let sql = "SELECT rowid FROM records WHERE rowid > ?1 ORDER BY rowid LIMIT 1 OFFSET ?2";
    let end = connection.prepare_cached(sql)?.query_row(params![start, PRUNED_AT_ONCE], |row| row.get(0));
    let end: Option<i64> = end.optional()?;
    let sql = "DELETE FROM records WHERE rowid > ?1 AND rowid <= ?2 AND expires <= ?3";
    connection.prepare_cached(sql)?.execute([start, end.unwrap_or(i64::MAX), now.0])?;
    Ok(end.unwrap_or(0))
}

fn select(connection: &Connection, ledger: &str, wanted: Wanted<'_>) -> rusqlite::Result<Rows> {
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

/// The anchor to use, and whether it is the one stored.
fn choose_anchor(connection: &Connection) -> rusqlite::Result<(Anchor, bool)> {
    let anchor = |row: &rusqlite::Row<'_>| Ok(Anchor { boot: row.get(0)?, origin: Time(row.get(1)?) });
    let stored = connection.query_row("SELECT boot, origin FROM anchor", [], anchor).optional()?;
    let last_written =
        connection.query_row("SELECT coalesce(max(written), 0) FROM records", [], |row| row.get(0))?;
    let chosen = Anchor::choose(stored.clone(), Time(last_written), &readings());
    let is_stored = stored.as_ref() == Some(&chosen);
    Ok((chosen, is_stored))
}

const DAMAGED: &str = "it is damaged, and has been left as it is; move it away to start afresh";

fn explain(path: &Path, error: &rusqlite::Error) -> Error {
    match error {
        _ if sqlite::is_locked(error) => problem(path, sqlite::KEPT_LOCKED),
        _ if sqlite::is_damaged(error) => problem(path, DAMAGED),
        _ if error.sqlite_error_code() == Some(ErrorCode::SystemIoFailure) => {
            problem(path, format!("{error}; the disk may be full"))
        }
        _ => problem(path, error),
    }
}

fn problem(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Store, format!("cannot use the store {}: {cause}", path.display()))
}

fn make_private_folder(folder: &Path) -> std::io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}
