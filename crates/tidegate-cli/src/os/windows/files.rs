//! Permissions, locks and the user's folders. A new file gets its folder's access list, which is private to the user in
//! every folder that is chosen here.

use std::fs::{self, File};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const SHARE_READ_AND_DELETE: u32 = 0x1 | 0x4;
const SHARING_VIOLATION: i32 = 32;

pub(crate) fn temporary_folders() -> Vec<PathBuf> {
    vec![std::env::temp_dir()]
}

pub(crate) fn folder_readable_by_all() -> Option<&'static Path> {
    None
}

/// Where this user's folder inside a temporary one is.
pub(crate) fn private_path_in(temporary: &Path) -> PathBuf {
    std::path::absolute(temporary).unwrap_or_else(|_| temporary.into()).join("tidegate-run")
}

/// The bot executes what is in that folder, so it must be inside the user's profile. A service's may not be.
pub(crate) fn private_folder_in(temporary: &Path) -> Result<PathBuf, String> {
    let home = dirs::home_dir().and_then(|home| home.canonicalize().ok());
    match temporary.canonicalize().ok().zip(home) {
        Some((real, home)) if real.starts_with(&home) => Ok(private_path_in(temporary)),
        _ => Err(format!("{} is not inside this user's profile", temporary.display())),
    }
}

pub(crate) fn create_folder(folder: &Path, _mode: u32) -> io::Result<()> {
    fs::create_dir_all(folder)
}

pub(crate) fn set_mode(_: &Path, _mode: u32) -> io::Result<()> {
    Ok(())
}

/// Windows checks the access list as the folder is opened, so this makes no file.
pub(crate) fn can_write_in(folder: &Path) -> bool {
    const ADD_FILE: u32 = 0x2;
    const OPEN_A_FOLDER: u32 = 0x0200_0000;
    File::options().access_mode(ADD_FILE).custom_flags(OPEN_A_FOLDER).open(folder).is_ok()
}

/// The canonical path is enough to tell folders apart here.
pub(crate) fn inode_of(_: &Path) -> Option<(u64, u64)> {
    None
}

/// Shows other processes that this one is alive, for as long as it has the file open for writing. A lock would stop them
/// from reading it, and none is needed.
pub(crate) fn hold(_: &File) -> io::Result<()> {
    Ok(())
}

/// Whether a process holds the file at this path. An open that allows no writer fails while there is one.
pub(crate) fn is_held(path: &Path, _: &File) -> bool {
    let opened = File::options().read(true).share_mode(SHARE_READ_AND_DELETE).open(path);
    opened.is_err_and(|error| error.raw_os_error() == Some(SHARING_VIOLATION))
}

/// Only NTFS can replace a file that is open. On other file systems that file has to be moved away first.
pub(crate) fn rename_over(new: &Path, path: &Path) -> io::Result<()> {
    fs::rename(new, path).or_else(|error| {
        let old = new.with_added_extension("old");
        fs::rename(path, &old).map_err(|_| error)?;
        let _ = fs::remove_file(old);
        fs::rename(new, path)
    })
}

pub(crate) fn size_limit() -> Option<u64> {
    None
}

pub(crate) fn raise_open_file_limit() {}
