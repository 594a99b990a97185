//! Tells whether two processes use one store, however each has spelled its URL.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tidegate::Store;

use crate::os::files::inode_of;

/// A store as one process sees it. It holds no password.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum StoreIdentity {
    Memory {
        process: u32,
    },
    /// `inode` is the folder's device and number, which are the same under a link or another mount.
    Folder {
        path: PathBuf,
        inode: Option<(u64, u64)>,
    },
    /// `id` is kept in the store itself, so it is unknown until the server has answered.
    Server {
        url: String,
        id: Option<u64>,
    },
}

impl StoreIdentity {
    /// It does not contact the store.
    pub(crate) fn of(store: &Store) -> StoreIdentity {
        match folder_of(store) {
            Some(path) => StoreIdentity::Folder { path: path.to_owned(), inode: inode_of(path) },
            None if store.is_memory() => StoreIdentity::Memory { process: std::process::id() },
            None => StoreIdentity::Server { url: store.to_string(), id: None },
        }
    }

    /// Looks again, since a folder may have been made or a server emptied. `ask` gives a server's id.
    pub(crate) fn refresh(&mut self, ask: impl FnOnce() -> Option<u64>) {
        match self {
            StoreIdentity::Memory { .. } => {}
            StoreIdentity::Folder { path, inode } => *inode = inode_of(path),
            StoreIdentity::Server { id, .. } => *id = ask().or(*id),
        }
    }

    /// Whether they are surely two stores. Two servers of which one has never answered may be the same.
    pub(crate) fn differs_from(&self, other: &StoreIdentity) -> bool {
        use StoreIdentity::{Folder, Server};
        match (self, other) {
            (Folder { path, inode }, Folder { path: other_path, inode: other_inode }) => {
                let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
                real(path) != real(other_path) && (inode.is_none() || inode != other_inode)
            }
            (Server { url, id }, Server { url: other_url, id: other_id }) => {
                url != other_url && id.zip(*other_id).is_some_and(|(id, other)| id != other)
            }
            _ => self != other,
        }
    }

    /// The folder of a SQLite store that has been created.
    pub(crate) fn existing_folder(&self) -> Option<&Path> {
        let StoreIdentity::Folder { path, .. } = self else { return None };
        path.join("budgets.db").exists().then_some(path)
    }
}

impl std::fmt::Display for StoreIdentity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            StoreIdentity::Memory { .. } => f.write_str("memory"),
            StoreIdentity::Folder { path, .. } => write!(f, "sqlite:{}", path.display()),
            StoreIdentity::Server { url, .. } => f.write_str(url),
        }
    }
}

/// The folder of a SQLite store, as an absolute path.
pub(crate) fn folder_of(store: &Store) -> Option<&Path> {
    store.secret_url().strip_prefix("sqlite:").map(Path::new)
}
