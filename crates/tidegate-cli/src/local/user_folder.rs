//! The folder for the user's shims, runs, roster of bots and registry of gateways. Several places are tried, since the user's home may be
//! read-only or its disk full.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use tidegate::embed::os::private_file;

use crate::os::files::{self, private_folder_in, private_path_in};

/// The folders that the user's variables name.
pub(crate) struct Places {
    state: Option<PathBuf>,
    /// Folders that other users can write to as well.
    temporary: Vec<PathBuf>,
}

impl Places {
    pub(crate) fn of_user() -> Places {
        Places {
            state: dirs::state_dir().or_else(dirs::data_local_dir).map(|state| state.join("tidegate-run")),
            temporary: files::temporary_folders(),
        }
    }

    /// Runs `work` in the first folder where it succeeds. The error says why each folder failed.
    ///
    /// The state folder comes first, since a cleaner of temporary files could delete files under a bot that runs for months.
    pub(crate) fn in_first_usable<T>(
        &self,
        mut work: impl FnMut(&Path) -> io::Result<T>,
    ) -> Result<T, String> {
        let mut causes = Vec::new();
        let temporary = self.temporary.iter().map(|shared| private_folder_in(shared));
        for folder in self.state.clone().map(Ok).into_iter().chain(temporary) {
            let failed = |folder: &Path, error| format!("cannot write in {}: {error}", folder.display());
            match folder.and_then(|folder| work(&folder).map_err(|error| failed(&folder, error))) {
                Ok(done) => return Ok(done),
                Err(cause) => causes.push(cause),
            }
        }
        Err(causes.join("; "))
    }
}

/// [`Places::in_first_usable`], with the user's variables as they are now.
pub(crate) fn in_first_usable<T>(work: impl FnMut(&Path) -> io::Result<T>) -> Result<T, String> {
    Places::of_user().in_first_usable(work)
}

/// The first of the user's folders that has this subfolder. It makes none.
pub(crate) fn find(subfolder: &str) -> Option<PathBuf> {
    let Places { state, temporary } = Places::of_user();
    let made = temporary.iter().filter(|shared| private_path_in(shared).is_dir());
    let folders = state.into_iter().chain(made.filter_map(|shared| private_folder_in(shared).ok()));
    folders.map(|folder| folder.join(subfolder)).find(|folder| folder.is_dir())
}

/// The same, for files that hold no secret and that the bot reads.
pub(crate) fn where_a_bot_can_read<T>(mut work: impl FnMut(&Path) -> io::Result<T>) -> Result<T, String> {
    if let Some(Ok(done)) = files::folder_readable_by_all().map(&mut work) {
        return Ok(done);
    }
    in_first_usable(work)
}

/// Who may read a file or a folder, whatever the umask is. Only its owner may write to it, since the bot runs the shims.
#[derive(Clone, Copy)]
pub(crate) enum Readers {
    All = 0o755,
    Owner = 0o700,
}

/// Makes a folder and any that are missing above it. One that is there already is left as it is.
pub(crate) fn make_folder(folder: &Path, readers: Readers) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    folder.parent().map(|parent| make_folder(parent, Readers::All)).transpose()?;
    files::create_folder(folder, readers as u32)
}

/// Writes a file that other processes see whole or not at all. `before_it_appears` is given the open file.
pub(crate) fn publish(
    path: &Path,
    contents: &[u8],
    readers: Readers,
    before_it_appears: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<File> {
    check_size_limit(contents.len())?;
    // Each of a process's stores publishes from a thread of its own.
    static DRAFTS: AtomicU32 = AtomicU32::new(0);
    let draft =
        path.with_file_name(format!(".{}-{}", std::process::id(), DRAFTS.fetch_add(1, Ordering::Relaxed)));
    let _ = fs::remove_file(&draft);
    let mut file = private_file().write(true).create_new(true).open(&draft)?;
    let published = files::set_mode(&draft, readers as u32 & !0o111)
        .and_then(|()| file.write_all(contents))
        .and_then(|()| before_it_appears(&file))
        .and_then(|()| files::rename_over(&draft, path));
    published.inspect_err(|_| drop(fs::remove_file(&draft))).map(|()| file)
}

/// [`publish`], for a file that holds no secret and needs no lock.
pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
    publish(path, contents.as_ref(), Readers::All, |_| Ok(())).map(drop)
}

/// Fails if a file would exceed `RLIMIT_FSIZE`, since writing it would then kill this process with a signal.
pub(crate) fn check_size_limit(size: usize) -> io::Result<()> {
    if files::size_limit().is_some_and(|most| most < size as u64) {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(())
}
