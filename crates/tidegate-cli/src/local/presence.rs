//! Keeps this process on the roster, and reports the bots that call its venues on another store.
//!
//! All of it runs on the history's thread, so no call waits for a file, and a failure costs only the record.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use tidegate::embed::{History, VenueUse, host_name};
use tidegate::{Config, Problem, Store};

use super::roster::{self, BotRecord, ListedBot};
use super::store_identity::StoreIdentity;
use super::user_folder::{self, Readers};
use crate::os::files::hold;
use crate::settings::variable;

const HEARTBEAT: Duration = Duration::from_secs(10);
/// What a bot has spent, and a first ban that it has met, go on counting at the venue for about this long after it ends.
const MATTERS_FOR: Duration = Duration::from_secs(120);
/// A process can report only so many problems, and other kinds need room too.
const MOST_CONFLICTS: usize = 8;

/// Who a process is, as far as it knows before its first call.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Introduction {
    /// Without a name, the process is listed from its first call on, under the name of that call's bot.
    name: Option<String>,
    process: u32,
    folder: PathBuf,
    config_files: Vec<PathBuf>,
    ccxt: Option<String>,
}

impl Introduction {
    /// The variable in which `tidegate run` introduces its bot to the companion, which stands for that bot.
    pub(crate) const VARIABLE: &str = "TIDEGATE_COMPANION_OF";

    /// Describes this process.
    pub fn new(name: Option<&str>, config: &Config) -> Introduction {
        Introduction {
            name: name.map(str::to_owned),
            process: std::process::id(),
            folder: std::env::current_dir().unwrap_or_default(),
            config_files: config.files().iter().filter_map(|file| std::path::absolute(file).ok()).collect(),
            ccxt: None,
        }
    }

    /// Adds the version of ccxt, if the process is a ccxt bot.
    #[must_use]
    pub fn using_ccxt(self, version: Option<String>) -> Introduction {
        Introduction { ccxt: version, ..self }
    }

    /// The bot of the run whose companion this process is.
    pub(crate) fn of_run() -> Option<Introduction> {
        serde_json::from_str(&variable(Introduction::VARIABLE)?).ok()
    }

    /// Puts the process on the roster for as long as it has the store. Only the first call for a store counts.
    pub fn join_roster(self, store: &Store) {
        let Introduction { name, process, folder, config_files, ccxt } = self;
        let record = BotRecord {
            name: name.unwrap_or_default(),
            process,
            machine: host_name(),
            started: SystemTime::now(),
            store: StoreIdentity::of(store),
            folder,
            config_files,
            ccxt,
            uses: Vec::new(),
        };
        // The variables that name the folders are read here, since the bot may change them while that thread runs.
        let places = user_folder::Places::of_user();
        let mut presence =
            Presence { record, places, file: None, folder_changed: None, due: None, conflicts: Vec::new() };
        store.history().observe(|| Box::new(move |history, uses| presence.update(history, uses)));
    }
}

struct Presence {
    record: BotRecord,
    places: user_folder::Places,
    /// The record's path, and the open file whose lock shows that this process runs.
    file: Option<(PathBuf, File)>,
    /// When the roster's folder had last changed, as of the latest look.
    folder_changed: Option<SystemTime>,
    /// When the next heartbeat is due.
    due: Option<Instant>,
    conflicts: Vec<Problem>,
}

impl Presence {
    fn update(&mut self, history: &History, uses: &[VenueUse]) {
        // Two programs may each describe an API of their own under one name. The hook's names are ccxt's.
        let is_comparable = |used: &&VenueUse| used.has_host || self.record.ccxt.is_some();
        let uses: Vec<_> = uses.iter().filter(is_comparable).cloned().collect();
        if self.record.name.is_empty() {
            let Some(first) = uses.first() else { return };
            self.record.name.clone_from(&first.bot);
        }
        let is_due = self.due.is_none_or(|due| due <= Instant::now()) || uses != self.record.uses;
        if is_due {
            self.due = Some(Instant::now() + HEARTBEAT);
            self.renew(history, uses);
        }
        let Some(folder) = self.file.as_ref().and_then(|(path, _)| path.parent()).map(Path::to_owned) else {
            return;
        };
        let changed = folder.metadata().and_then(|found| found.modified()).ok();
        let has_changed = std::mem::replace(&mut self.folder_changed, changed) != changed;
        if (is_due || has_changed) && !self.record.uses.is_empty() {
            self.compare(history, &folder);
        }
    }

    fn renew(&mut self, history: &History, uses: Vec<VenueUse>) {
        let before = self.record.clone();
        self.record.uses = uses;
        // A server is asked again only to confirm a conflict, as it has a new id once it has been emptied.
        let needs_id =
            matches!(before.store, StoreIdentity::Server { id: None, .. }) || !self.conflicts.is_empty();
        let wants_id = needs_id && !self.record.uses.is_empty();
        self.record.store.refresh(|| wants_id.then(|| history.claim_store_id().ok()).flatten().flatten());
        match &self.file {
            Some((path, file)) if before == self.record && path.exists() => {
                _ = file.set_modified(SystemTime::now())
            }
            _ => self.publish(),
        }
    }

    fn publish(&mut self) {
        let Ok(contents) = serde_json::to_vec(&self.record) else { return };
        let started = self.record.started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let (name, is_first) =
            (format!("{}-{}.json", started.as_nanos(), std::process::id()), self.file.is_none());
        let published = self.places.in_first_usable(|user| {
            let folder = user.join(roster::SUBFOLDER);
            user_folder::make_folder(&folder, Readers::Owner)?;
            let file = user_folder::publish(&folder.join(&name), &contents, Readers::Owner, hold)?;
            if is_first {
                roster::prune(&folder);
            }
            Ok((folder.join(&name), file))
        });
        self.file = published.ok().or(self.file.take());
    }

    fn compare(&mut self, history: &History, folder: &Path) {
        let mut others = roster::read(folder);
        roster::drop_outdated(&mut others);
        let mut conflicts = Vec::<Problem>::new();
        for other in others.iter().filter(|other| other.ended.is_none_or(|age| age < MATTERS_FOR)) {
            for problem in self.record.conflicts_with(&other.record) {
                if conflicts.len() < MOST_CONFLICTS && !conflicts.iter().any(|known| known.is_same(&problem))
                {
                    if !self.conflicts.iter().any(|known| known.is_same(&problem)) {
                        history.warn_of(problem.clone());
                        report_in_place_of(other, &problem);
                    }
                    conflicts.push(problem);
                }
            }
        }
        for ended in self.conflicts.iter().filter(|old| !conflicts.iter().any(|new| new.is_same(old))) {
            history.withdraw(ended);
        }
        self.conflicts = conflicts;
    }
}

/// A bot that runs reports the conflict to its own store. One that has ended cannot, so it is done here, if its store
/// needs no password.
fn report_in_place_of(other: &ListedBot, problem: &Problem) {
    if let Some(age) = other.ended
        && other.record.store.existing_folder().is_some()
        && let Ok(store) = Store::locate(&other.record.store.to_string())
    {
        store.history().report(problem.clone().lasting(MATTERS_FOR.saturating_sub(age)));
    }
}
