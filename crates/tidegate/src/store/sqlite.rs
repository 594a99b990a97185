//! The SQLite store: one file that the processes of one machine share.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior, params};
use tidegate_core::{Anchor, Error, ErrorKind, Span, Time};

use super::backend::{Access, Backend, Change, Failure, Rows, Wanted};
use crate::clock::readings;
use crate::fork::Closable;

const FILE_NAME: &str = "budgets.db";
/// "TdGt", in the file's header.
const APPLICATION_ID: i32 = 0x5464_4774;
const VERSION: i32 = 1;
const SCHEMA: &str = "
    CREATE TABLE records (
        ledger TEXT NOT NULL, key INTEGER NOT NULL, bytes BLOB NOT NULL,
        written INTEGER NOT NULL, expires INTEGER NOT NULL,
        PRIMARY KEY (ledger, key)
    );
    CREATE TABLE anchor (id INTEGER PRIMARY KEY CHECK (id = 1), boot TEXT, origin INTEGER NOT NULL);";
const OPEN_PATIENCE: Duration = Duration::from_secs(5);
const PRUNE_EVERY: Span = Span(60_000_000);

#[derive(Debug)]
pub(super) struct Sqlite {
    connection: Closable<Connection>,
    path: PathBuf,
    next_prune: Time,
}

impl Sqlite {
    /// Opens or makes the store in a folder. Also gives the store's time at this boot.
    pub(super) fn open(folder: &Path) -> Result<(Sqlite, Time), Error> {
        let failed = |error| {
            Error::new(ErrorKind::Store, format!("cannot use {} for the store: {error}", folder.display()))
        };
        make_private_folder(folder).map_err(failed)?;
        let mut store = Sqlite::connect(std::path::absolute(folder).map_err(failed)?.join(FILE_NAME))?;
        let started = Instant::now();
        loop {
            match store.prepare() {
                Ok(origin) => return Ok((store, origin)),
                Err(Failure::Broken(error)) => return Err(error),
                Err(Failure::Locked) if started.elapsed() < OPEN_PATIENCE => {
                    std::thread::sleep(Duration::from_millis(5))
                }
                Err(Failure::Locked) => return Err(problem(&store.path, "another process keeps it locked")),
            }
        }
    }

    fn connect(path: PathBuf) -> Result<Sqlite, Error> {
        let connection = Connection::open(&path).and_then(|connection| {
            connection.busy_timeout(Duration::ZERO)?;
            Ok(connection)
        });
        Ok(Sqlite {
            connection: Closable::new(connection.map_err(|error| problem(&path, error))?),
            path,
            next_prune: Time(0),
        })
    }

    /// Writes only if the file is new or the machine has rebooted, so a store that is locked still opens.
    fn prepare(&mut self) -> Result<Time, Failure> {
        let path = &self.path;
        let failed = |error| failure(path, error);
        let connection = &mut *self.connection.or_reopen(|| reopen(path)).map_err(failed)?;
        let is_new = is_new(connection, path)?;
        let health: String =
            connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)).map_err(failed)?;
        if health != "ok" {
            return Err(problem(path, DAMAGED).into());
        }
        // In this mode a commit needs no disk sync, and a killed process or a power cut cannot damage the file.
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL").map_err(failed)?;
        if !is_new && let (anchor, true) = choose_anchor(connection).map_err(failed)? {
            return Ok(anchor.origin);
        }
        let transaction =
            connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
        if self::is_new(&transaction, path)? {
            let stamp = format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}");
            transaction.execute_batch(&format!("{SCHEMA} {stamp}")).map_err(failed)?;
        }
        let (anchor, _) = choose_anchor(&transaction).map_err(failed)?;
        transaction
            .execute("REPLACE INTO anchor VALUES (1, ?1, ?2)", params![anchor.boot, anchor.origin.0])
            .map_err(failed)?;
        transaction.commit().map_err(failed)?;
        Ok(anchor.origin)
    }

    /// Readers are locked out only for moments, as when another process recovers the log.
    fn patiently<T>(&mut self, attempt: impl Fn(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        let mut tries_left = 20;
        loop {
            let connection = self.connection.or_reopen(|| reopen(&self.path));
            match connection
                .and_then(|connection| attempt(&connection))
                .map_err(|error| failure(&self.path, error))
            {
                Ok(value) => return Ok(value),
                Err(Failure::Broken(error)) => return Err(error),
                Err(Failure::Locked) if tries_left == 0 => return Err(problem(&self.path, "it is locked")),
                Err(Failure::Locked) => std::thread::sleep(Duration::from_micros(500)),
            }
            tries_left -= 1;
        }
    }
}

impl Backend for Sqlite {
    fn update(&mut self, ledger: &str, wanted: Wanted<'_>, change: Change<'_>) -> Result<(), Failure> {
        let failed = |error| failure(&self.path, error);
        let mut connection = self.connection.or_reopen(|| reopen(&self.path)).map_err(failed)?;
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
            self.next_prune = now + PRUNE_EVERY;
            transaction.execute("DELETE FROM records WHERE expires <= ?1", [now.0]).map_err(failed)?;
        }
        transaction.commit().map_err(failed)
    }

    fn read(&mut self, ledger: &str, wanted: Wanted<'_>) -> Result<Rows, Error> {
        self.patiently(|connection| select(connection, ledger, wanted))
    }

    fn ledgers(&mut self) -> Result<Vec<String>, Error> {
        let sql = "SELECT DISTINCT ledger FROM records ORDER BY ledger";
        self.patiently(|connection| connection.prepare(sql)?.query_map([], |row| row.get(0))?.collect())
    }

    fn access(&mut self, ledger: &str) -> Result<(Access, Rows), Error> {
        let mut store = Sqlite::connect(self.path.clone())?;
        store.patiently(|connection| connection.execute_batch("PRAGMA synchronous = NORMAL"))?;
        let rows = store.read(ledger, Wanted::All)?;
        Ok((Access::Local(Box::new(store)), rows))
    }
}

fn reopen(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::ZERO)?;
    connection.execute_batch("PRAGMA synchronous = NORMAL")?;
    Ok(connection)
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

/// Whether the file is empty. One that is not ours, or not our version, is an error.
fn is_new(connection: &Connection, path: &Path) -> Result<bool, Failure> {
    let sql =
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
    let header = connection.query_row(sql, [], |row| <(i32, i32, i64)>::try_from(row));
    match header.map_err(|error| failure(path, error))? {
        (0, 0, 0) => Ok(true),
        (APPLICATION_ID, VERSION, _) => Ok(false),
        (APPLICATION_ID, version, _) if version > VERSION => {
            let cause = format!(
                "it has format {version}, from a newer Tidegate, and this one reads {VERSION}; upgrade"
            );
            Err(problem(path, cause).into())
        }
        _ => Err(problem(path, "it belongs to another program; choose another folder").into()),
    }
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

fn failure(path: &Path, error: rusqlite::Error) -> Failure {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Failure::Locked,
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => problem(path, DAMAGED).into(),
        _ => problem(path, error).into(),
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
