//! What the files of the budgets and of the history share. Unlike the journal, each is made when it is missing, and is
//! set aside when it is damaged.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode};
use tidegate_core::{Error, ErrorKind};

use super::connection::{self, FileId, FolderLock, Format, FormatMatch, LOG_SUFFIXES};
use crate::journal::file::beside;
use crate::os;
use crate::store::warn_loudly;

/// A folder is deleted one file at a time, and a new file in it would make the deletion fail.
pub(super) const DELETION_TAKES: Duration = Duration::from_millis(20);
/// Only the latest damaged file is kept, so that a failing disk is not filled with them.
const SET_ASIDE_SUFFIX: &str = ".damaged";

/// Why the file cannot be used.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum FileError {
    Locked,
    Damaged,
    Other(String),
}

impl FileError {
    pub(super) fn explain(&self, path: &Path) -> Error {
        let cause = match self {
            FileError::Locked => connection::KEPT_LOCKED,
            FileError::Damaged => {
                "it is damaged; the next bot or gateway to use it sets it aside and starts afresh"
            }
            FileError::Other(cause) => cause,
        };
        Error::new(ErrorKind::Store, format!("cannot use the store {}: {cause}", path.display()))
    }
}

impl From<rusqlite::Error> for FileError {
    fn from(error: rusqlite::Error) -> FileError {
        let is_misshapen = matches!(error, rusqlite::Error::InvalidColumnType(..))
            || ["no such table", "no such column", "unsupported file format"]
                .iter()
                .any(|start| error.to_string().starts_with(start));
        match error.sqlite_error_code() {
            _ if connection::is_locked(&error) => FileError::Locked,
            _ if connection::is_damaged(&error) || is_misshapen => FileError::Damaged,
            Some(ErrorCode::SystemIoFailure) => FileError::Other(format!("{error}; the disk may be full")),
            _ => FileError::Other(error.to_string()),
        }
    }
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> FileError {
        if error.kind() == io::ErrorKind::WouldBlock {
            FileError::Locked
        } else {
            FileError::Other(error.to_string())
        }
    }
}

/// Opens the file, after making it and its folder if they are missing. The lock keeps the file and its log together,
/// and must be held until the file has been read once.
pub(super) fn connect(path: &Path) -> Result<(Connection, FileId, FolderLock), FileError> {
    if !path.try_exists()? {
        create(path)?;
    }
    let lock = FolderLock::shared(path)?;
    if !path.try_exists()? {
        // Another process has just set it aside.
        return Err(FileError::Locked);
    }
    let identity = FileId::of(path);
    Ok((connection::connect(path)?, identity, lock))
}

/// Tells whether the file is empty or ours. Any other file is an error.
pub(super) fn check_format(format: &Format, connection: &Connection) -> Result<FormatMatch, FileError> {
    match format.find(connection)? {
        FormatMatch::Newer(version) => {
            let ours = format.version;
            let cause = format!("it has format {version}, from a newer Tidegate, and this one reads {ours}");
            Err(FileError::Other(format!("{cause}; upgrade")))
        }
        FormatMatch::Foreign => Err(FileError::Other(connection::FOREIGN.to_owned())),
        found => Ok(found),
    }
}

fn create(path: &Path) -> Result<(), FileError> {
    fs::create_dir_all(connection::folder_of(path))?;
    let _lock = FolderLock::exclusive(path)?;
    if !path.try_exists()? {
        // Running processes may still be using the log of a file that was deleted.
        for suffix in LOG_SUFFIXES {
            let _ = fs::remove_file(beside(path, suffix));
        }
        connection::create_empty(path)?;
    }
    Ok(())
}

/// Of several processes that find one file damaged, only the first moves it. `loss` is for its warning.
pub(super) fn set_aside(path: &Path, damaged: FileId, loss: &str) -> Result<(), FileError> {
    if FileId::of(path) != damaged {
        return Ok(());
    }
    let (lock, aside) = (FolderLock::exclusive(path)?, beside(path, SET_ASIDE_SUFFIX));
    if FileId::of(path) == damaged {
        let failed = |error| FileError::Other(format!("it is damaged, and cannot be set aside: {error}"));
        match fs::rename(path, &aside) {
            Err(error) if os::is_open_elsewhere(&error) => copy_and_empty(path, &aside)?,
            moved => moved.and_then(|()| connection::move_log(path, &aside)).map_err(failed)?,
        }
        os::note_replaced(path).map_err(failed)?;
        drop(lock);
        warn_loudly(format_args!(
            "{} was damaged, and has been set aside as {}; {loss}",
            path.display(),
            aside.display()
        ));
    }
    Ok(())
}

/// Sets aside a file that cannot be moved while any bot has it open. SQLite can empty one however damaged it is.
fn copy_and_empty(path: &Path, aside: &Path) -> Result<(), FileError> {
    io::copy(&mut fs::File::open(path)?, &mut fs::File::create(aside)?)?;
    let connection = connection::connect(path)?;
    // A connection that has tried to read the file keeps it in WAL mode, which the other connections depend on.
    let _ = connection.prepare("SELECT 1 FROM sqlite_schema");
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_RESET_DATABASE, true)?;
    Ok(connection.execute_batch("VACUUM")?)
}
