//! The marks that a process under `tidegate run` leaves for that run's proxy. Each is an empty file in the
//! run's folder, so it outlasts a restart of the proxy, and the shims in other languages can make one too.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::config::variable;

/// The folder of one `tidegate run`.
#[derive(Clone, Debug)]
pub struct RunFolder(pub PathBuf);

/// What a mark says. Each kind has a subfolder, in which the file's name says what the mark is about.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    /// A call to this venue has come through the ccxt hook or the proxy.
    Protected,
    /// The bot asks a `Limiter` of its own before it calls this venue, so the proxy must not charge those calls again.
    Limited,
    /// A client that would reject the proxy's certificate is connecting to this host.
    Tunnel,
    /// A client has connected to this host without the proxy.
    Direct,
}

impl Mark {
    /// Every kind.
    pub const ALL: [Mark; 4] = [Mark::Protected, Mark::Limited, Mark::Tunnel, Mark::Direct];
}

impl RunFolder {
    /// The variable that names the folder.
    pub const VARIABLE: &str = "TIDEGATE_PROXY_FOLDER";

    /// The folder of the run that this process belongs to, if it belongs to one.
    pub fn of_this_process() -> Option<RunFolder> {
        variable(RunFolder::VARIABLE).map(|folder| RunFolder(folder.into()))
    }

    /// Where the marks of one kind are.
    pub fn subfolder(&self, mark: Mark) -> PathBuf {
        self.0.join(match mark {
            Mark::Protected => "protected",
            Mark::Limited => "limited",
            Mark::Tunnel => "tunnel",
            Mark::Direct => "direct",
        })
    }

    /// Makes a mark, and returns whether that worked.
    pub fn set(&self, mark: Mark, name: &str) -> bool {
        fs::write(self.subfolder(mark).join(name), "").is_ok()
    }

    /// Whether the mark is there.
    pub fn has(&self, mark: Mark, name: &str) -> bool {
        self.subfolder(mark).join(name).exists()
    }

    /// The names that have a mark of this kind.
    pub fn names(&self, mark: Mark) -> Vec<String> {
        let files = fs::read_dir(self.subfolder(mark)).into_iter().flatten().flatten();
        files.map(|file| file.file_name().to_string_lossy().into_owned()).collect()
    }
}

/// The mark that a limiter makes when it first prices a call. One that is only read for its snapshot makes none.
#[derive(Debug)]
pub(crate) struct FirstCallMark {
    folder: RunFolder,
    mark: Mark,
    is_made: AtomicBool,
}

impl FirstCallMark {
    pub(crate) fn new(folder: RunFolder, mark: Mark) -> FirstCallMark {
        FirstCallMark { folder, mark, is_made: false.into() }
    }

    pub(crate) fn make_once(&self, venue: &str) {
        if !self.is_made.load(Ordering::Relaxed) {
            if !self.folder.set(self.mark, venue) && matches!(self.mark, Mark::Limited) {
                tracing::warn!(
                    "calls to {venue} that go through Tidegate's proxy are charged there too, and so twice"
                );
            }
            self.is_made.store(true, Ordering::Relaxed);
        }
    }
}
