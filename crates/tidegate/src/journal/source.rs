//! Opens a store's journal when it is first needed, and shares it from then on.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tidegate_core::Error;

use super::Journal;
use super::backend::JournalBackend;
use crate::runtime::Workers;
use crate::runtime::clock::Clock;
use crate::runtime::fork::Work;

type Open = Box<dyn Fn() -> Result<Arc<dyn JournalBackend>, Error> + Send + Sync>;

pub(crate) struct JournalSource {
    open: Open,
    /// The file that `open` would create, if the journal is one.
    file: Option<PathBuf>,
    opened: Mutex<Option<Arc<dyn JournalBackend>>>,
    /// Each journal has its own workers, so that one which is stuck holds up no other.
    pub(crate) workers: Workers,
}

impl JournalSource {
    /// If `open` fails, it is tried again the next time.
    pub(crate) fn new<B: JournalBackend + 'static>(
        open: impl Fn() -> Result<B, Error> + Send + Sync + 'static,
    ) -> JournalSource {
        JournalSource {
            open: Box::new(move || Ok(Arc::new(open()?))),
            file: None,
            opened: Mutex::default(),
            workers: Workers::default(),
        }
    }

    #[cfg(feature = "sqlite")]
    pub(crate) fn in_file(self, file: PathBuf) -> JournalSource {
        JournalSource { file: Some(file), ..self }
    }

    /// Whether there may be anything in it. A process that only reads it need not create it.
    pub(crate) fn exists(&self) -> bool {
        self.file.as_ref().is_none_or(|file| file.exists())
    }

    /// Whether this process has used it. While another thread is opening it, it counts as used.
    pub(crate) fn is_open(&self) -> bool {
        self.opened.try_lock().is_none_or(|opened| opened.is_some())
    }

    /// Opens the journal without reserving it for writing. A journal that has been removed or replaced is opened
    /// afresh, while those who still hold the old one get errors.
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
