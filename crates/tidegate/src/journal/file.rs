//! What the journals that are kept in files share: their error messages, and ways to name and sync files.

use std::path::{Path, PathBuf};

use tidegate_core::{Error, ErrorKind};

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
    path.parent().map_or(Ok(()), crate::os::sync_folder)
}

/// `path` with more at the end of its name.
pub(crate) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
