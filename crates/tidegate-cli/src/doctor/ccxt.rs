//! Compares the versions of ccxt that bots use with those that the hook supports and is tested with.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;

use super::bots::quoted;
use super::finding::{Check, Finding};
use crate::Program;
use crate::local::roster::ListedBot;

/// A test keeps these in step with the Python package and its requirements.
const OLDEST: &str = "4.4.91";
const OLDEST_TESTED: &str = "4.5.76";
const NEWEST_TESTED: &str = "4.5.98";

const PYTHON_TIMEOUT: Duration = Duration::from_secs(10);
/// Importing ccxt takes seconds, so its metadata is read instead. No module of the working directory may be imported.
const PRINT_VERSION: &str = "import sys; sys.path[:] = filter(None, sys.path); \
                             from importlib.metadata import version; print(version('ccxt'))";

pub(super) fn check(bots: &[ListedBot], program: &Program) -> Vec<Finding> {
    let mut by_version = BTreeMap::<String, Vec<&ListedBot>>::new();
    for bot in bots {
        let has_been_restarted =
            |other: &ListedBot| other.ended.is_none() && other.record.name == bot.record.name;
        if let Some(version) = &bot.record.ccxt
            && (bot.ended.is_none() || !bots.iter().any(has_been_restarted))
        {
            by_version.entry(version.clone()).or_default().push(bot);
        }
    }
    let mut users: BTreeMap<_, _> =
        by_version.into_iter().map(|(version, bots)| (version, quoted(bots.into_iter()))).collect();
    // The program of the Python package is started by its interpreter.
    let python = match &program.0[..] {
        [interpreter, _, ..] => interpreter.clone(),
        _ => crate::os::shell::PYTHON.into(),
    };
    if let Some(version) = installed_in(&python) {
        users.entry(version).or_insert_with(|| python.to_string_lossy().into_owned());
    }
    users.iter().map(|(version, users)| judge(version, users)).collect()
}

fn judge(version: &str, users: &str) -> Finding {
    let (text, own) = (format!("ccxt {version}, used by {users},"), numbers(version));
    let install = format!("pip install ccxt=={NEWEST_TESTED}");
    let finding = if own < numbers(OLDEST) {
        let text = format!("{text} is too old for the hook, which needs {OLDEST}.");
        Finding::problem(Check::Ccxt, text, "Upgrade it:").then_run(install)
    } else if own < numbers(OLDEST_TESTED) {
        let text = format!(
            "{text} works, but is older than any that Tidegate is tested with. `Orders` cannot place stops with it."
        );
        Finding::warning(Check::Ccxt, text, "Upgrade it:").then_run(install)
    } else if own > numbers(NEWEST_TESTED) {
        let text =
            format!("{text} is newer than {NEWEST_TESTED}, the last that this Tidegate is tested with.");
        let cure = "It is likely to work, and the hook says so if it cannot attach. To be sure, upgrade Tidegate, or run:";
        Finding::warning(Check::Ccxt, text, cure).then_run(install)
    } else {
        Finding::ok(Check::Ccxt, format!("{text} is supported."))
    };
    finding.with(json!({ "version": version, "oldest": OLDEST, "tested": [OLDEST_TESTED, NEWEST_TESTED] }))
}

fn numbers(version: &str) -> Vec<u32> {
    version.split(|c: char| !c.is_ascii_digit()).take(3).map_while(|part| part.parse().ok()).collect()
}

/// `None` if there is no such interpreter, or it has no ccxt.
fn installed_in(python: &OsString) -> Option<String> {
    let mut command = Command::new(python);
    command
        .args(["-B", "-c", PRINT_VERSION])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.spawn().ok()?;
    let (output, (sender, receiver)) = (child.stdout.take()?, mpsc::channel());
    std::thread::spawn(move || sender.send(std::io::read_to_string(output.take(4_096))));
    let printed = receiver.recv_timeout(PYTHON_TIMEOUT);
    let _ = child.kill().and_then(|()| child.wait());
    Some(printed.ok()?.ok()?.lines().last()?.to_owned()).filter(|version| numbers(version).len() == 3)
}
