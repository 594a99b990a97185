//! Gives a bot that the user has not named a name that is readable, is the same after a restart, and is not that of a bot with another
//! command or folder.
//!
//! Bots of one name would share their turns, and be held for each other's lost orders. So each name is reserved by a file
//! in the store's folder, and a second `grid` becomes `grid-2`.
//!
//! Under a launcher each hooked Python program has its own name. Other calls carry the launcher's, unless a Python
//! or Node program sets its own `TIDEGATE_BOT`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tidegate::Store;
use xxhash_rust::xxh3::xxh3_64;

use super::command_line::find_bot;
use super::store_identity::folder_of;
use super::{age_of, lock_soon, user_folder};

/// How long after its start a bot keeps its name even if it has stopped.
const RESERVED_FOR: Duration = Duration::from_secs(600);
const MOST_OF_ONE_NAME: u32 = 1_000;

/// A bot's name. No other bot is given it until this is dropped.
#[derive(Debug)]
pub struct BotName {
    /// The name.
    pub name: String,
    _reservation: Option<File>,
}

impl BotName {
    /// Names the bot that this command line runs in the working directory.
    pub fn choose(command: &[OsString], store: &Store) -> BotName {
        let bot = find_bot(&Vec::from_iter(command.iter().map(|word| word.to_string_lossy().into_owned())));
        let identity = format!("{:016x}", xxh3_64(bot.identity.as_bytes()));
        if store.is_memory() {
            return BotName { name: bot.name, _reservation: None };
        }
        // With no folder that all of the store's bots can see, only a hash can keep their names apart.
        let hashed = || BotName { name: format!("{}-{}", bot.name, &identity[..6]), _reservation: None };
        folder_of(store).and_then(|folder| reserve(folder, &bot.name, &identity)).unwrap_or_else(hashed)
    }

    /// Keeps a name that another process has chosen.
    pub(crate) fn keep(name: String, store: &Store) -> BotName {
        let file = folder_of(store).and_then(|folder| File::open(file_of(folder, &name)).ok());
        BotName { name, _reservation: file.filter(|file| file.try_lock_shared().is_ok()) }
    }
}

fn file_of(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.bot"))
}

fn reserve(folder: &Path, name: &str, identity: &str) -> Option<BotName> {
    user_folder::check_size_limit(identity.len()).and_then(|()| fs::create_dir_all(folder)).ok()?;
    let _choosing = File::create(folder.join("bots.lock")).ok().filter(lock_soon)?;
    let names = || [name.to_owned()].into_iter().chain((2..=MOST_OF_ONE_NAME).map(|n| format!("{name}-{n}")));
    let mut owners = names().map_while(|name| Some((fs::read_to_string(file_of(folder, &name)).ok()?, name)));
    let own = owners.find(|(owner, _)| owner == identity).map(|(_, name)| name);
    let is_own = own.is_some();
    let name = own.or_else(|| names().find(|name| is_free(&file_of(folder, name))))?;
    let mut file =
        File::options().write(true).create(true).truncate(!is_own).open(file_of(folder, &name)).ok()?;
    // The bot's last run may still have its lock, which on Windows forbids a write.
    file.write_all(identity.as_bytes())
        .or_else(|error| if is_own { file.set_modified(SystemTime::now()) } else { Err(error) })
        .ok()?;
    let _ = file.try_lock_shared();
    Some(BotName { name, _reservation: Some(file) })
}

fn is_free(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return true };
    age_of(&file) > RESERVED_FOR && file.try_lock().is_ok()
}
