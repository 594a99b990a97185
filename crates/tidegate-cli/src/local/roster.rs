//! The list of a user's bots on this machine: those that run, and those that have run in the last two days.
//!
//! Each process keeps one small file locked, and touches it as it runs. The file stays when the process ends, so that
//! `tidegate doctor` also sees a bot that cron starts.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tidegate::embed::{VenueUse, host_name};
use tidegate::{Problem, ProblemKind};

use super::store_identity::StoreIdentity;
use super::{age_of, user_folder};
use crate::os::files::is_held;

pub(super) const SUBFOLDER: &str = "bots";
/// A forked child inherits its parent's lock, so a file that has not been touched for this long has no process either.
const SILENT_AFTER: Duration = Duration::from_secs(60);
const KEPT_FOR: Duration = Duration::from_secs(2 * 86_400);
const MOST_ENDED: usize = 100;
const LONGEST_RECORD: u64 = 64 << 10;

/// What a process writes of itself. It holds no secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BotRecord {
    pub(crate) name: String,
    pub(crate) process: u32,
    /// A home folder can be shared by several machines, each with an address of its own.
    pub(super) machine: String,
    pub(super) started: SystemTime,
    pub(crate) store: StoreIdentity,
    /// The working directory.
    pub(crate) folder: PathBuf,
    /// The config files that it has read, lowest first.
    pub(crate) config_files: Vec<PathBuf>,
    pub(crate) ccxt: Option<String>,
    pub(crate) uses: Vec<VenueUse>,
}

/// A record as another process finds it.
#[derive(Debug)]
pub(crate) struct ListedBot {
    pub(crate) record: BotRecord,
    /// How long ago it was last seen, if it has ended.
    pub(crate) ended: Option<Duration>,
    pub(super) path: PathBuf,
}

/// This machine's bots, newest first. It changes nothing.
pub(crate) fn list() -> Vec<ListedBot> {
    let mut bots = user_folder::find(SUBFOLDER).map(|folder| read(&folder)).unwrap_or_default();
    drop_outdated(&mut bots);
    bots
}

/// Every record of this machine in the folder, newest first.
pub(super) fn read(folder: &Path) -> Vec<ListedBot> {
    let read_one = |path: PathBuf| {
        let (file, mut text) = (File::open(&path).ok()?, String::new());
        (&file).take(LONGEST_RECORD).read_to_string(&mut text).ok()?;
        let age = age_of(&file);
        let ended = (age > SILENT_AFTER || !is_held(&path, &file)).then_some(age);
        Some(ListedBot { record: serde_json::from_str(&text).ok()?, ended, path })
    };
    let machine = host_name();
    let mut bots: Vec<_> = files(folder)
        .filter(|path| path.extension().is_some_and(|it| it == "json"))
        .filter_map(read_one)
        .collect();
    bots.retain(|bot| bot.record.machine == machine);
    bots.sort_by_key(|bot| std::cmp::Reverse(bot.record.started));
    bots
}

/// Takes out, and returns, the ended bots that are too old or too many, or that have been started again since.
pub(super) fn drop_outdated(bots: &mut Vec<ListedBot>) -> Vec<ListedBot> {
    let (mut outdated, mut ended) = (Vec::new(), 0);
    for bot in std::mem::take(bots) {
        let is_outdated = bot.ended.is_some_and(|age| {
            age > KEPT_FOR
                || ended >= MOST_ENDED
                || bots.iter().any(|newer| newer.record.replaces(&bot.record))
        });
        ended += usize::from(bot.ended.is_some() && !is_outdated);
        if is_outdated { outdated.push(bot) } else { bots.push(bot) }
    }
    outdated
}

/// Deletes the outdated records, and any file that no version of Tidegate has touched for as long as a record is kept.
pub(super) fn prune(folder: &Path) {
    let is_old = |path: &PathBuf| File::open(path).is_ok_and(|file| age_of(&file) > KEPT_FOR);
    let outdated = drop_outdated(&mut read(folder)).into_iter().map(|bot| bot.path);
    for path in outdated.chain(files(folder).filter(is_old)) {
        let _ = fs::remove_file(path);
    }
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path())
}

impl BotRecord {
    /// Whether this is a later run of the same bot, which makes the record of an earlier one that has ended useless.
    fn replaces(&self, earlier: &BotRecord) -> bool {
        let is_covered = |used: &VenueUse| self.uses.iter().any(|own| own.shares_limits_with(used));
        let has_moved = self.store.differs_from(&earlier.store);
        // A default name gets a suffix on some stores and not on others.
        let is_same_bot = self.name == earlier.name || (has_moved && stem(&self.name) == stem(&earlier.name));
        is_same_bot && self.folder == earlier.folder && (has_moved || earlier.uses.iter().all(is_covered))
    }

    /// One problem for each venue that both call from the same address, if they do not share a store.
    pub(crate) fn conflicts_with(&self, other: &BotRecord) -> Vec<Problem> {
        let is_shared = |used: &&VenueUse| other.uses.iter().any(|theirs| theirs.shares_limits_with(used));
        let shared: Vec<_> = self.uses.iter().filter(is_shared).collect();
        if shared.is_empty() || !self.store.differs_from(&other.store) {
            return Vec::new();
        }
        let mut stores = [&self.store, &other.store].map(ToString::to_string);
        stores.sort();
        let describe = |used: &VenueUse| {
            let venue = used
                .ledger
                .split_once('@')
                .map_or(used.venue.clone(), |(_, host)| format!("{}@{host}", used.venue));
            let text = format!(
                "Bots `{}` and `{}` call {venue} from the same address but use different stores, {} and {}, so they do not \
                 share a budget or know of each other's bans.",
                self.name, other.name, self.store, other.store
            );
            let subject = format!("{} {stores:?}", used.address.as_deref().unwrap_or_default());
            Problem::new(ProblemKind::SeparateStores, subject, text).at(&used.ledger).of_bot(Some(&self.name)).advise(
                "Give them one store: remove `store` from a bot's own tidegate.toml, its TIDEGATE_STORE or its code, and \
                 restart it. If their calls do leave from different addresses, give each an `ip` label.",
            )
        };
        shared.into_iter().map(describe).collect()
    }
}

/// A name without the number or the hash that keeps it apart from others.
fn stem(name: &str) -> &str {
    let is_suffix = |text: &str| {
        text.parse::<u16>().is_ok() || (text.len() == 6 && u32::from_str_radix(text, 16).is_ok())
    };
    name.rsplit_once('-').filter(|(_, suffix)| is_suffix(suffix)).map_or(name, |(stem, _)| stem)
}
