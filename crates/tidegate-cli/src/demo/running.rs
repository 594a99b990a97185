//! Lets `tidegate status` and `tidegate events` find a demo that is running. The demo's store is in its own memory, so
//! they would otherwise report that nothing has happened.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tidegate::embed::printable;

use crate::local::user_folder::{self, Readers};
use crate::os::files::{hold, is_held};

const FOLDER: &str = "demos";

/// A file that holds a demo's URL. It is locked for as long as the demo runs.
pub(super) struct Registration {
    path: PathBuf,
    _lock: File,
}

impl Registration {
    /// `None` if the user has no folder that can be written. The demo runs all the same.
    pub(super) fn new(url: &str) -> Option<Registration> {
        let register = |user: &Path| {
            let path = user.join(FOLDER).join(std::process::id().to_string());
            user_folder::make_folder(&user.join(FOLDER), Readers::Owner)?;
            let _lock = user_folder::publish(&path, url.as_bytes(), Readers::Owner, hold)?;
            Ok(Registration { path, _lock })
        };
        user_folder::in_first_usable(register).ok()
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Tells the user how to see a demo that is running, if one is.
pub(crate) fn directions() -> Option<String> {
    let find = |user: &Path| {
        let mut files = fs::read_dir(user.join(FOLDER)).into_iter().flatten().flatten();
        Ok(files.find_map(|file| url_in(&file.path())))
    };
    let url = printable(&user_folder::in_first_usable(find).ok()??);
    Some(format!(
        "The demo is running, on a store of its own. Its calls and events are at {url}/, or run:\n  \
         tidegate status --gateway {url}"
    ))
}

/// A demo that was killed leaves its file behind, but not its lock.
fn url_in(path: &Path) -> Option<String> {
    let file = File::open(path).ok()?;
    is_held(path, &file).then(|| io::read_to_string(file).ok())?
}
