//! Permissions, locks and the user's folders.

pub(crate) use std::fs::rename as rename_over;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::process::{Resource, Rlimit, geteuid, getrlimit, setrlimit};

/// Folders for temporary files, which other users can write to as well.
pub(crate) fn temporary_folders() -> Vec<PathBuf> {
    dirs::runtime_dir().into_iter().chain([std::env::temp_dir(), "/dev/shm".into()]).collect()
}

/// Where root keeps what a bot must be able to read. A launcher may start the bot as a user who cannot enter root's home.
pub(crate) fn folder_readable_by_all() -> Option<&'static Path> {
    geteuid().is_root().then(|| Path::new("/run/tidegate"))
}

/// Where this user's folder inside a shared one is.
pub(crate) fn private_path_in(shared: &Path) -> PathBuf {
    let name = format!("tidegate-run-{}", geteuid().as_raw());
    std::path::absolute(shared).unwrap_or_else(|_| shared.into()).join(name)
}

/// Makes that folder. The bot executes what is in it, so no other user may own it or be able to write to it.
pub(crate) fn private_folder_in(shared: &Path) -> Result<PathBuf, String> {
    let (folder, user) = (private_path_in(shared), geteuid().as_raw());
    let made = DirBuilder::new().mode(0o700).create(&folder);
    match fs::symlink_metadata(&folder) {
        Ok(found) if found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0 => Ok(folder),
        Ok(_) => Err(format!("{} is not private to this user", folder.display())),
        Err(error) => Err(format!("cannot make {}: {}", folder.display(), made.err().unwrap_or(error))),
    }
}

/// Makes a folder with these permissions, whatever the umask is.
pub(crate) fn create_folder(folder: &Path, mode: u32) -> io::Result<()> {
    DirBuilder::new().mode(mode).recursive(true).create(folder).and_then(|()| set_mode(folder, mode))
}

pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, PermissionsExt::from_mode(mode))
}

pub(crate) fn can_write_in(folder: &Path) -> bool {
    rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok()
}

/// A folder's device and number, which are the same under a link or another mount.
pub(crate) fn inode_of(folder: &Path) -> Option<(u64, u64)> {
    folder.metadata().ok().map(|found| (found.dev(), found.ino()))
}

/// Shows other processes that this one is alive, for as long as it has the file open for writing. They can still read it.
pub(crate) fn hold(file: &File) -> io::Result<()> {
    file.lock()
}

/// Whether a process holds the file at this path, which the caller has open for reading.
pub(crate) fn is_held(_: &Path, file: &File) -> bool {
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}

/// The size past which a write kills this process with a signal.
pub(crate) fn size_limit() -> Option<u64> {
    getrlimit(Resource::Fsize).current
}

/// Each call that waits in the gateway holds a socket, and the usual soft limit on open files is 1,024 or less.
pub(crate) fn raise_open_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum.or(Some(10_240)), ..limit });
}
