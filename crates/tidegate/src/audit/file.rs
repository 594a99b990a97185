//! A file that several processes append to, and that any of them sets aside when it is full.

use std::fs::{self, File};
use std::io::ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub(super) struct LogFile {
    path: PathBuf,
    bytes: u64,
    keep: u32,
    /// A pipe or a terminal stays open. A plain file is opened for each write, since another may have moved it.
    stream: Option<File>,
    /// A write failed, and may have left half a line.
    is_torn: bool,
}

impl LogFile {
    pub(super) fn open(path: &Path, bytes: u64, keep: u32) -> io::Result<LogFile> {
        let path = std::path::absolute(path)?;
        let file = match open(&path) {
            // The path may well be right, and a log must not keep a bot from starting. Each write tries again.
            Err(error)
                if matches!(
                    error.kind(),
                    PermissionDenied | QuotaExceeded | ReadOnlyFilesystem | StorageFull
                ) =>
            {
                crate::store::warn_loudly(format_args!(
                    "cannot write the audit log {}: {error}",
                    path.display()
                ));
                return Ok(LogFile { path, bytes, keep, stream: None, is_torn: false });
            }
            opened => opened?,
        };
        // `/dev/stdout` is a link that may lead to a plain file, and is not ours to rename.
        let stream = (!fs::symlink_metadata(&path)?.is_file()).then_some(file);
        Ok(LogFile { path, bytes, keep, stream, is_torn: false })
    }

    /// Writes whole lines in one piece, so that those of different processes do not mix.
    pub(super) fn append(&mut self, lines: &str) -> io::Result<()> {
        let mut opened = None;
        let file = match &mut self.stream {
            Some(stream) => stream,
            None => opened.insert(open(&self.path)?),
        };
        if std::mem::replace(&mut self.is_torn, true) {
            file.write_all(b"\n")?;
        }
        file.write_all(lines.as_bytes())?;
        self.is_torn = false;
        if let Some(file) = opened.filter(|_| self.is_full())
            && file.try_lock().is_ok()
        {
            // The lines are written, whatever becomes of this. It is tried again after the next ones.
            let _ = self.rotate(&file);
            let _ = file.unlock();
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|file| file.len() >= self.bytes)
    }

    fn rotate(&self, locked: &File) -> io::Result<()> {
        // Another process may have got here first, and what we have locked is then an old file.
        if !is_same(&locked.metadata()?, &fs::metadata(&self.path)?) {
            return Ok(());
        }
        let free = (1..self.keep).find(|age| !self.older(*age).exists()).unwrap_or(self.keep);
        for age in (1..free).rev() {
            fs::rename(self.older(age), self.older(age + 1))?;
        }
        fs::rename(&self.path, self.older(1))
    }

    fn older(&self, age: u32) -> PathBuf {
        self.path.with_added_extension(age.to_string())
    }
}

fn open(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)
}

#[cfg(unix)]
fn is_same(one: &fs::Metadata, other: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    one.ino() == other.ino()
}

#[cfg(not(unix))]
fn is_same(one: &fs::Metadata, other: &fs::Metadata) -> bool {
    one.len() == other.len()
}
