//! A store's journal, opened when it is first needed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tidegate_core::{Error, ErrorKind};

use super::Journal;
use super::backend::Backend;
use super::json::JsonFile;
use super::memory::Memory;
use crate::runtime::Workers;
use crate::runtime::clock::Clock;
use crate::runtime::fork::Work;

type Open = Box<dyn Fn() -> Result<Arc<dyn Backend>, Error> + Send + Sync>;

pub(crate) struct Source {
    open: Open,
    opened: Mutex<Option<Arc<dyn Backend>>>,
    /// Each journal has its own, so that one which is stuck holds up no other.
    pub(crate) workers: Workers,
}

impl Source {
    /// If `open` fails, it is tried again the next time.
    pub(crate) fn new<B: Backend + 'static>(
        open: impl Fn() -> Result<B, Error> + Send + Sync + 'static,
    ) -> Source {
        Source {
            open: Box::new(move || Ok(Arc::new(open()?))),
            opened: Mutex::default(),
            workers: Workers::default(),
        }
    }

    pub(crate) fn memory() -> Source {
        Source::new(|| Ok(Memory::default()))
    }

    #[cfg(feature = "sqlite")]
    pub(crate) fn sqlite(folder: &Path) -> Result<Source, Error> {
        let folder = absolute(folder)?;
        Ok(Source::new(move || crate::store::sqlite::journal::Sqlite::open(&folder)))
    }

    pub(crate) fn json(file: &Path) -> Result<Source, Error> {
        let file = absolute(file)?;
        Ok(Source::new(move || JsonFile::open(&file)))
    }

    /// For reading, and for writing where any number may write. A journal that has been removed or replaced is
    /// opened afresh, while those who still hold the old one get errors.
    pub(crate) fn open(&self, clock: Clock) -> Result<Journal, Error> {
        let _work = Work::begin();
        let mut opened = self.opened.lock();
        let backend = opened.clone().filter(|backend| !backend.is_gone()).map_or_else(&self.open, Ok)?;
        *opened = Some(Arc::clone(&backend));
        Ok(Journal { backend, clock, workers: self.workers.clone() })
    }

    /// Also finds out now, and not at the first order, whether this process may write and rely on the journal.
    pub(crate) fn open_to_write(&self, clock: Clock) -> Result<Journal, Error> {
        let journal = self.open(clock)?;
        journal.backend.reserve()?;
        Ok(journal)
    }
}

/// The working directory may have changed by the time that the journal is opened.
fn absolute(path: &Path) -> Result<PathBuf, Error> {
    std::path::absolute(path).map_err(|error| problem(path, error))
}

pub(crate) fn problem(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Store, format!("cannot use the journal {}: {cause}", path.display()))
}

/// Starting afresh could place an order twice, so that is left to a person.
pub(crate) fn damaged(path: &Path, how: impl std::fmt::Display) -> Error {
    let advice = "restore it, or check your orders at the venue and move it away";
    problem(path, format!("it is damaged ({how}), and has been left as it is; {advice}"))
}

pub(crate) fn newer(path: &Path, format: impl std::fmt::Display) -> Error {
    problem(path, format!("it has format {format}, from a newer Tidegate; upgrade"))
}

/// Makes a new or renamed file outlive a power cut.
pub(crate) fn sync_folder_of(path: &Path) -> std::io::Result<()> {
    match path.parent().filter(|_| cfg!(unix)) {
        Some(folder) => std::fs::File::open(folder)?.sync_all(),
        None => Ok(()),
    }
}

/// `path` with more at the end of its name.
pub(crate) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
