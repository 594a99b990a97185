//! Checks the config files, the user's own venues, and the store.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::json;
use tidegate::embed::StoreSource;
use tidegate::{Config, Store};

use super::finding::{Check, Finding};
use crate::Failure;
use crate::local::store_identity::{StoreIdentity, folder_of};
use crate::settings::Settings;

pub(super) struct FoundStore {
    pub(super) store: Store,
    pub(super) identity: StoreIdentity,
    /// Whether it exists, answers, and can be seen from this process.
    pub(super) is_readable: bool,
}

pub(super) fn config(read: Result<&Config, &Failure>) -> Finding {
    let files: Vec<_> = match read {
        Ok(config) => config.files().iter().map(|file| shown(file)).collect(),
        Err(failure) => {
            let cure =
                "Mend the file, since no bot starts with it. The checks below go by the default settings.";
            return Finding::problem(Check::Config, format!("The config is wrong: {failure}"), cure);
        }
    };
    let text = match &files[..] {
        [] => "There is no config file, so the defaults apply.".to_owned(),
        files => format!("The config is {}.", files.join(", and over it ")),
    };
    Finding::ok(Check::Config, text).with(json!({ "files": files }))
}

/// A call to a host goes to the first venue on it that lists the route, and the built-in venues come first.
pub(super) fn taken_hosts(config: &Config) -> Vec<Finding> {
    let (built_in, hosts) =
        (Config::default().settings().venue_names(), config.settings().hosts().unwrap_or_default());
    let mut taken = BTreeMap::new();
    for url in hosts.origins().filter_map(|origin| origin.parse::<http::Uri>().ok()) {
        let (ours, users): (Vec<_>, Vec<_>) =
            hosts.at(&url).iter().partition(|used| built_in.contains(&used.venue));
        for (own, first) in users.iter().filter_map(|own| Some((own, ours.first()?))) {
            let host = url.host().unwrap_or_default().to_owned();
            taken.entry(own.venue.clone()).or_insert((first.venue.clone(), host));
        }
    }
    let describe = |(own, (built_in, host)): (String, (String, String))| {
        let text = format!(
            "Your venue `{own}` has the host {host}, and so has the built-in `{built_in}`. The ccxt hook and the proxy charge \
             calls there to `{built_in}`, except on routes that only `{own}` lists."
        );
        let cure = format!("Delete your venue, and put any changes under `[venues.{built_in}]`.");
        Finding::warning(Check::VenueFile, text, cure)
            .at(&own)
            .with(json!({ "host": host, "built_in": built_in }))
    };
    taken.into_iter().map(describe).collect()
}

/// Finds and checks the store. One that has not been made is left unmade.
pub(super) fn store(settings: &Settings, config: &Config, findings: &mut Vec<Finding>) -> Option<FoundStore> {
    let store = settings.locate_store(config).inspect_err(|failure| {
        let cure = "Mend that setting, since no bot starts with it.";
        findings.push(Finding::problem(Check::Store, format!("The store is set wrongly: {failure}."), cure));
    });
    let (store, source) = (store.ok()?, settings.store_source(config));
    let mut identity = StoreIdentity::of(&store);
    let (chosen_by, chosen) = match &source {
        StoreSource::Flag => ("flag", "chosen by --store".to_owned()),
        StoreSource::Variable => ("variable", "chosen by TIDEGATE_STORE".to_owned()),
        StoreSource::File(file) => ("file", format!("chosen by {}", shown(file))),
        StoreSource::Default => ("default", "the default".to_owned()),
    };
    let name = if store.secret_url().starts_with("json:") { store.to_string() } else { identity.to_string() };
    let (opening, mut is_readable, mut risks) =
        (format!("The store is {name}, {chosen}."), false, Vec::new());
    let unusable = |cause: String| {
        let step = if name.starts_with("redis") {
            "Start its server, or mend its URL"
        } else {
            "Mend its folder, or choose another store"
        };
        let cure = format!("{step}. Until then each bot counts alone, and knows of no other's ban.");
        Finding::problem(Check::Store, format!("{opening} It cannot be used: {cause}."), cure)
    };
    let finding = match folder_of(&store) {
        _ if store.is_memory() => Finding::warning(
            Check::Store,
            format!(
                "{opening} No other process shares it, and it forgets bans and lost orders at each restart."
            ),
            "Remove that setting, so that bots use the machine's shared store.",
        ),
        _ if name.starts_with("json:") => {
            unusable("a JSON file holds only a journal, and no budgets".to_owned())
        }
        Some(folder) if !can_write_in(folder) => unusable("this user cannot write in its folder".to_owned()),
        Some(_) if identity.existing_folder().is_none() => {
            Finding::ok(Check::Store, format!("{opening} No bot has used it yet."))
        }
        _ => match with_warnings(|| store.check(), &mut risks) {
            Ok(()) => {
                is_readable = true;
                identity.refresh(|| store.history().store_id().ok().flatten());
                Finding::ok(Check::Store, opening.clone())
            }
            Err(error) => {
                unusable(error.to_string().replacen(&format!("cannot use the store {name}: "), "", 1))
            }
        },
    };
    findings.push(finding.with(json!({ "store": name, "chosen_by": chosen_by })));
    findings.extend(risks.iter().map(|risk| of_risk(risk)));
    findings.extend(own_store_of_folder(&source, &identity));
    Some(FoundStore { store, identity, is_readable })
}

/// A server's warning gives its cure, if it has one, after a semicolon.
fn of_risk(warning: &str) -> Finding {
    let (text, cure) = match warning.rsplit_once("; ") {
        Some((risk, cure)) => (risk, format!("To be safe, {cure}.")),
        None => (warning, "Check those settings with whoever runs the server.".to_owned()),
    };
    Finding::warning(Check::Store, format!("{text}."), cure)
}

/// A folder's file that names a store of its own parts its bot from those in every other folder.
fn own_store_of_folder(source: &StoreSource, identity: &StoreIdentity) -> Option<Finding> {
    let (StoreSource::File(file), StoreIdentity::Folder { path, .. }) = (source, identity) else {
        return None;
    };
    let real = |path: &Path| path.canonicalize().ok();
    let user_file = Config::user_file().filter(|file| file.exists());
    if user_file.as_deref().and_then(real) == real(file) {
        return None;
    }
    let usual = user_file
        .map_or_else(|| Ok(Config::default()), Config::load)
        .and_then(|user| user.locate_store())
        .ok()?;
    let text = format!(
        "{} gives this folder a store of its own, {}. Bots in other folders use {}, and share no budget with it.",
        shown(file),
        path.display(),
        StoreIdentity::of(&usual)
    );
    let user_file =
        Config::user_file().map_or_else(|| "the user's config file".to_owned(), |file| shown(&file));
    let cure =
        format!("Unless all your bots use this file, remove its `store`, or move that line to {user_file}.");
    StoreIdentity::of(&usual).differs_from(identity).then(|| Finding::warning(Check::SharedStore, text, cure))
}

/// A folder that is missing is judged by the nearest one above it.
fn can_write_in(folder: &Path) -> bool {
    let Some(nearest) = folder.ancestors().find(|path| path.exists()) else { return false };
    nearest.is_dir() && crate::os::files::can_write_in(nearest)
}

/// Runs `work`, and collects what it warns of in the log.
fn with_warnings<T>(work: impl FnOnce() -> T, warnings: &mut Vec<String>) -> T {
    struct Lines(Arc<Mutex<Vec<String>>>);
    impl std::io::Write for Lines {
        fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
            self.0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(String::from_utf8_lossy(line).trim().to_owned());
            Ok(line.len())
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let lines = Arc::<Mutex<Vec<String>>>::default();
    let kept = Arc::clone(&lines);
    let log = tracing_subscriber::fmt().without_time().with_level(false).with_target(false);
    let log = log.with_max_level(tracing::Level::WARN).with_writer(move || Lines(Arc::clone(&kept)));
    let result = tracing::subscriber::with_default(log.finish(), work);
    warnings.append(&mut lines.lock().unwrap_or_else(PoisonError::into_inner));
    result
}

fn shown(file: &Path) -> String {
    std::path::absolute(file).unwrap_or_else(|_| PathBuf::from(file)).display().to_string()
}
