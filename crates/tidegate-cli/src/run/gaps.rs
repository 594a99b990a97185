//! The ways in which a run can fall short of protecting its bot. Each is printed, and recorded as an event.

use std::path::Path;
use std::time::Duration;

use tidegate::Store;
use tidegate::embed::RunFolder;
use tidegate_gateway::RunNotes;

use super::isolation::Isolation;
use crate::Failure;
use crate::companion::launch::RunningCompanion;
use crate::local::user_folder;
use crate::os::shell::TEMPORARY_VARIABLE;
use crate::output::eprint_line;
use crate::proxy::environment::Environment;

const ONLY_BY_VARIABLES: &str =
    "Clients that ignore HTTPS_PROXY, such as ccxt, aiohttp and Node's fetch, are UNPROTECTED.";
/// With no companion, no process is left to tell when the bot ends.
const SHOWN_WITHOUT_COMPANION: Duration = Duration::from_secs(3_600);
/// No file of a store's history grows to this size.
const LARGEST_HISTORY: usize = 1 << 30;

/// Each gap with its cure. The errors are why the companion did not start, and why the shims were not installed.
pub(super) fn find(
    no_companion: Option<&Failure>,
    no_shims: Option<&String>,
    user: &Environment,
    isolation: Option<Isolation>,
) -> Vec<(String, String)> {
    let set_folder = format!("Set {TEMPORARY_VARIABLE} to a folder that can be written.");
    let at_start = match (no_companion, no_shims) {
        (None, None) => None,
        (Some(cause), None) => Some((
            format!("Tidegate has no proxy: {cause}. Every client but ccxt in Python is UNPROTECTED."),
            "Mend that, and restart the bot.",
        )),
        (None, Some(cause)) => {
            Some((format!("Tidegate cannot attach: {cause}. {ONLY_BY_VARIABLES}"), set_folder.as_str()))
        }
        (Some(_), Some(cause)) => Some((
            format!("Tidegate cannot attach: {cause}. The bot runs UNPROTECTED, with only its own limiter."),
            set_folder.as_str(),
        )),
    };
    let isolated = isolation
        .map(|isolation| (format!("{isolation}. {ONLY_BY_VARIABLES}"), "Start the bot without that flag."));
    let own_proxy = user.own_proxy().is_none().then(|| {
        let text = "Tidegate cannot pass calls to your proxy, which is not http:// or socks5://. Calls that use it are \
                    UNPROTECTED, except those of ccxt in Python.";
        (text.to_owned(), "Use a proxy of one of those kinds.")
    });
    [at_start, isolated, own_proxy]
        .into_iter()
        .flatten()
        .map(|(text, cure)| (text, cure.to_owned()))
        .collect()
}

/// This process is about to become the bot, so the companion is left to report the gaps for as long as the bot runs.
pub(super) fn warn_of(notes: &RunNotes, companion: Option<&RunningCompanion>, store: &Store) {
    for (text, cure) in &notes.gaps {
        eprint_line(format!("warning: {text} {cure}"));
    }
    let folder = companion.and_then(|companion| companion.variables.get(RunFolder::VARIABLE)).map(Path::new);
    let write = |folder: &Path| user_folder::write(&folder.join(RunNotes::FILE), serde_json::to_vec(notes)?);
    if folder.is_none_or(|folder| write(folder).is_err())
        && user_folder::check_size_limit(LARGEST_HISTORY).is_ok()
    {
        for problem in notes.problems() {
            store.history().report(problem.lasting(SHOWN_WITHOUT_COMPANION));
        }
        store.history().finish();
    }
}
