//! The folder for the user's shims, runs and registry of gateways. Several places are tried, since the user's home may be
//! read-only or its disk full.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Runs `work` in the first folder where it succeeds. The error says why each folder failed.
///
/// The state folder comes first, since a cleaner of temporary files could delete files under a bot that runs for months.
pub(crate) fn in_first_usable<T>(mut work: impl FnMut(&Path) -> io::Result<T>) -> Result<T, String> {
    let state = dirs::state_dir().or_else(dirs::data_local_dir).map(|state| Ok(state.join("tidegate-run")));
    let temporary = dirs::runtime_dir().into_iter().chain([std::env::temp_dir(), "/dev/shm".into()]);
    let mut causes = Vec::new();
    for folder in state.into_iter().chain(temporary.map(|shared| private_folder_in(&shared))) {
        let failed = |folder: &Path, error| format!("cannot write in {}: {error}", folder.display());
        match folder.and_then(|folder| work(&folder).map_err(|error| failed(&folder, error))) {
            Ok(done) => return Ok(done),
            Err(cause) => causes.push(cause),
        }
    }
    Err(causes.join("; "))
}

/// Makes a folder that no other user can enter, unless it is there already.
pub(crate) fn make_private_folder(folder: &Path) -> io::Result<()> {
    folder.parent().map(fs::create_dir_all).transpose()?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Who may read a file, if they can enter its folder.
#[derive(Clone, Copy)]
pub(crate) enum Readers {
    All = 0o644,
    Owner = 0o600,
}

/// Writes a file that other processes see whole or not at all. `before_it_appears` is given the open file.
pub(crate) fn publish(
    path: &Path,
    contents: &[u8],
    readers: Readers,
    before_it_appears: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<File> {
    check_size_limit(contents.len())?;
    let draft = path.with_file_name(format!(".{}", std::process::id()));
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, readers as u32);
    let _ = fs::remove_file(&draft);
    let mut file = options.write(true).create_new(true).open(&draft)?;
    let published = file
        .write_all(contents)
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
