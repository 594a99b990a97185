//! Installs `sitecustomize.py`, the start-up file that hooks ccxt, in a folder where Python can read it. Several
//! folders are tried, since the user's home may be read-only or its disk full.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io};

const START_UP: &str = include_str!("../../shims/sitecustomize.py");

/// Returns the folder that has the file, or else why each folder failed.
///
/// The state folder comes first, since a cleaner of temporary files could delete the file under a bot that runs for
/// months.
pub(super) fn install() -> Result<PathBuf, String> {
    let state = dirs::state_dir().or_else(dirs::data_local_dir).map(|state| Ok(state.join("tidegate-run")));
    let temporary = dirs::runtime_dir().into_iter().chain([std::env::temp_dir(), "/dev/shm".into()]);
    let mut causes = Vec::new();
    for folder in state.into_iter().chain(temporary.map(|shared| private_folder_in(&shared))) {
        match folder.and_then(|folder| install_in(&folder)) {
            Ok(installed) => return Ok(installed),
            Err(cause) => causes.push(cause),
        }
    }
    Err(causes.join("; "))
}

/// The subfolder is named by a hash of the file, so that different versions of Tidegate do not overwrite each other's.
fn install_in(parent: &Path) -> Result<PathBuf, String> {
    let mut contents = DefaultHasher::new();
    START_UP.hash(&mut contents);
    let folder = parent.join(format!("{:016x}", contents.finish()));
    let (file, draft) = (folder.join("sitecustomize.py"), folder.join(std::process::id().to_string()));
    if fs::read_to_string(&file).ok().as_deref() != Some(START_UP) {
        // Another bot may be starting at this moment, and must not read half a file.
        check_size_limit()
            .and_then(|()| fs::create_dir_all(&folder))
            .and_then(|()| fs::write(&draft, START_UP))
            .and_then(|()| fs::rename(&draft, &file))
            .inspect_err(|_| drop(fs::remove_file(&draft)))
            .map_err(|error| format!("cannot write {}: {error}", file.display()))?;
    }
    Ok(folder)
}

/// Fails if the file would exceed `RLIMIT_FSIZE`, since writing it would then kill this process with a signal.
fn check_size_limit() -> io::Result<()> {
    #[cfg(unix)]
    if rustix::process::getrlimit(rustix::process::Resource::Fsize)
        .current
        .is_some_and(|most| most < START_UP.len() as u64)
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
    let folder =
        std::path::absolute(shared).unwrap_or_else(|_| shared.into()).join(format!("tidegate-run-{user}"));
    let made = fs::DirBuilder::new().mode(0o700).create(&folder);
    match fs::symlink_metadata(&folder) {
        Ok(found) if found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0 => Ok(folder),
        Ok(_) => Err(format!("{} is not private to this user", folder.display())),
        Err(error) => Err(format!("cannot make {}: {}", folder.display(), made.err().unwrap_or(error))),
    }
}

#[cfg(not(unix))]
fn private_folder_in(shared: &Path) -> Result<PathBuf, String> {
    Ok(shared.join("tidegate-run"))
}
