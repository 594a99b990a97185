//! The audit log's file. Several processes may append to it, and whichever finds it full rotates it.

use std::fs::{self, File};
use std::io::ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::os;
use crate::store::warn_loudly;

pub(super) struct LogFile {
    path: PathBuf,
    /// The size at which the file is rotated.
    bytes: u64,
    /// How many rotated files are kept.
    keep: u32,
    /// A pipe or a terminal stays open. A plain file is opened for each write, since another process may have rotated
    /// it.
    stream: Option<File>,
    /// The last write failed, and may have left half a line.
    is_torn: bool,
}

impl LogFile {
    pub(super) fn open(path: &Path, bytes: u64, keep: u32) -> io::Result<LogFile> {
        let path = std::path::absolute(path)?;
        let is_disk_trouble =
            |kind| matches!(kind, PermissionDenied | QuotaExceeded | ReadOnlyFilesystem | StorageFull);
        let stream = match open(&path) {
            // A link such as `/dev/stdout` may lead to a plain file, but must not be rotated.
            Ok(file) => (!fs::symlink_metadata(&path)?.is_file()).then_some(file),
            // The path is not wrong, and a log must not keep a bot from starting. Each write tries to open it again.
            Err(error) if is_disk_trouble(error.kind()) => {
                warn_loudly(format_args!("cannot write the audit log {}: {error}", path.display()));
                None
            }
            Err(error) => return Err(error),
        };
        Ok(LogFile { path, bytes, keep, stream, is_torn: false })
    }

    /// Writes whole lines in one piece, so that those of different processes do not mix.
    pub(super) fn append(&mut self, lines: &str) -> io::Result<()> {
        let mut opened = None;
        let appending = self.stream.is_none().then(|| os::lock_for_append(&self.path));
        let file = match &mut self.stream {
            Some(stream) => stream,
            None => opened.insert(open(&self.path)?),
        };
        if std::mem::replace(&mut self.is_torn, true) {
            file.write_all(b"\n")?;
        }
        file.write_all(lines.as_bytes())?;
        self.is_torn = false;
        drop(appending);
        if let Some(file) = opened.filter(|_| self.is_full()) {
            // A failed rotation loses no lines, and is tried again after the next write.
            let _ = os::while_locked(&file, &self.path, || self.rotate());
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|file| file.len() >= self.bytes)
    }

    fn rotate(&self) -> io::Result<()> {
        // Another process may have rotated the file before this one took the lock.
        if !self.is_full() {
            return Ok(());
        }
        let free = (1..self.keep).find(|age| !self.older(*age).exists()).unwrap_or(self.keep);
        for age in (1..free).rev() {
            fs::rename(self.older(age), self.older(age + 1))?;
        }
        fs::rename(&self.path, self.older(1))
    }

    /// The path of a rotated file. `FILE.1` is the newest.
    fn older(&self, age: u32) -> PathBuf {
        self.path.with_added_extension(age.to_string())
    }
}

fn open(path: &Path) -> io::Result<File> {
    os::private_file().create(true).append(true).open(path)
}
