//! The folder for the user's shims, runs, roster of bots and registry of gateways. Several places are tried, since the user's home may be
//! read-only or its disk full.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

/// Where root keeps what a bot must be able to read. A launcher may start the bot as a user who cannot enter root's home.
const READABLE_BY_ALL: &str = "/run/tidegate";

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
            temporary: dirs::runtime_dir()
                .into_iter()
                .chain([std::env::temp_dir(), "/dev/shm".into()])
                .collect(),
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
    #[cfg(unix)]
    if rustix::process::geteuid().is_root()
        && let Ok(done) = work(Path::new(READABLE_BY_ALL))
    {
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
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, readers as u32);
    builder.recursive(true).create(folder).and_then(|()| set_mode(folder, readers as u32))
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))?;
    Ok(())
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
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let _ = fs::remove_file(&draft);
    let mut file = options.write(true).create_new(true).open(&draft)?;
    let published = set_mode(&draft, readers as u32 & !0o111)
        .and_then(|()| file.write_all(contents))
        .and_then(|()| before_it_appears(&file))
        .and_then(|()| fs::rename(&draft, path));
    published.inspect_err(|_| drop(fs::remove_file(&draft))).map(|()| file)
}

/// [`publish`], for a file that holds no secret and needs no lock.
pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
    publish(path, contents.as_ref(), Readers::All, |_| Ok(())).map(drop)
}

/// Fails if a file would exceed `RLIMIT_FSIZE`, since writing it would then kill this process with a signal.
pub(crate) fn check_size_limit(size: usize) -> io::Result<()> {
    #[cfg(unix)]
    if rustix::process::getrlimit(rustix::process::Resource::Fsize)
        .current
        .is_some_and(|most| most < size as u64)
    {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(())
}

/// Makes this user's folder inside a shared one. The bot executes what is in it, so no other user may own it or be able
/// to write to it.
#[cfg(unix)]
fn private_folder_in(shared: &Path) -> Result<PathBuf, String> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    let user = rustix::process::geteuid().as_raw();
    let folder = private_path_in(shared);
    let made = fs::DirBuilder::new().mode(0o700).create(&folder);
    match fs::symlink_metadata(&folder) {
        Ok(found) if found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0 => Ok(folder),
        Ok(_) => Err(format!("{} is not private to this user", folder.display())),
        Err(error) => Err(format!("cannot make {}: {}", folder.display(), made.err().unwrap_or(error))),
    }
}

#[cfg(not(unix))]
fn private_folder_in(shared: &Path) -> Result<PathBuf, String> {
    Ok(private_path_in(shared))
}

fn private_path_in(shared: &Path) -> PathBuf {
    #[cfg(unix)]
    let name = format!("tidegate-run-{}", rustix::process::geteuid().as_raw());
    #[cfg(not(unix))]
    let name = "tidegate-run";
    std::path::absolute(shared).unwrap_or_else(|_| shared.into()).join(name)
}
