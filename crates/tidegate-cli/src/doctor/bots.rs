//! Lists this machine's bots, and finds those that call one venue without sharing a store.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};
use tidegate::Problem;
use tidegate::embed::{Span, shell_word};

use super::finding::{Check, Finding, listed};
use super::setup::FoundStore;
use crate::local::roster::ListedBot;

/// Adds the conflicts that it finds to `seen`, since the store may list them too.
pub(super) fn check(bots: &[ListedBot], own: Option<&FoundStore>, seen: &mut Vec<Problem>) -> Vec<Finding> {
    let mut findings = vec![overview(bots)];
    let conflicts = conflicts(bots, seen);
    if conflicts.is_empty() && names(bots.iter()).len() > 1 {
        findings.push(Finding::ok(
            Check::SharedStore,
            "The bots listed above share a store wherever they call one venue from one address.",
        ));
    }
    findings.extend(conflicts);
    findings.extend(own.into_iter().flat_map(|own| elsewhere(bots, own)));
    findings
}

/// One bot can have several records: its hook's, its companion's and its workers'.
fn names<'a>(bots: impl Iterator<Item = &'a ListedBot>) -> BTreeSet<&'a str> {
    bots.map(|bot| bot.record.name.as_str()).collect()
}

pub(super) fn quoted<'a>(bots: impl Iterator<Item = &'a ListedBot>) -> String {
    listed(names(bots).into_iter().map(|name| format!("`{name}`")))
}

fn overview(bots: &[ListedBot]) -> Finding {
    let running = || bots.iter().filter(|bot| bot.ended.is_none());
    let (alive, mut ended) = (names(running()), BTreeMap::new());
    for (bot, age) in bots.iter().filter_map(|bot| Some((bot.record.name.as_str(), bot.ended?))) {
        if !alive.contains(bot) {
            ended.entry(bot).or_insert(age);
        }
    }
    let mut text = match alive.is_empty() {
        true => "No bot of this user is running under Tidegate on this machine.".to_owned(),
        false => format!("Running: {}.", quoted(running())),
    };
    if !ended.is_empty() {
        text += &format!(
            " Ended: {}.",
            listed(ended.iter().map(|(bot, age)| format!("`{bot}` ({} ago)", rounded(*age))))
        );
    }
    Finding::ok(Check::Bots, text).with(json!({ "bots": Vec::from_iter(bots.iter().map(details)) }))
}

fn rounded(age: Duration) -> Span {
    let unit = [3_600, 60].into_iter().find(|unit| age.as_secs() >= *unit).unwrap_or(1);
    Duration::from_secs((age.as_secs() / unit * unit).max(1)).into()
}

fn details(bot: &ListedBot) -> Value {
    let record = &bot.record;
    let venues = record.uses.iter().map(|used| json!({ "venue": used.ledger, "ip": used.address }));
    json!({
        "name": record.name, "pid": record.process, "running": bot.ended.is_none(), "store": record.store.to_string(),
        "folder": record.folder, "config_files": record.config_files, "ccxt": record.ccxt, "venues": Vec::from_iter(venues),
    })
}

/// One finding for each venue and pair of stores. It is a problem while both bots run.
fn conflicts(bots: &[ListedBot], seen: &mut Vec<Problem>) -> Vec<Finding> {
    let mut pairs: Vec<_> =
        (0..bots.len()).flat_map(|at| bots[at + 1..].iter().map(move |other| [&bots[at], other])).collect();
    pairs.sort_by_key(|pair| pair.iter().filter(|bot| bot.ended.is_some()).count());
    let mut findings = Vec::new();
    for pair in pairs {
        for mut problem in pair[0].record.conflicts_with(&pair[1].record) {
            if seen.iter().any(|known| known.is_same(&problem)) {
                continue;
            }
            seen.push(problem.clone());
            for ListedBot { record, ended, .. } in pair {
                let state =
                    ended.map_or_else(|| "runs".to_owned(), |age| format!("ran {} ago", rounded(age)));
                let file = record.config_files.last().map(|file| format!(", with {}", file.display()));
                problem.text += &format!(
                    " `{}` {state} in {}{}.",
                    record.name,
                    record.folder.display(),
                    file.unwrap_or_default()
                );
            }
            let finding = Finding::of(Check::SharedStore, &problem);
            findings.push(if pair.iter().all(|bot| bot.ended.is_none()) {
                finding
            } else {
                finding.only_a_warning()
            });
        }
    }
    findings
}

/// The other checks read one store, and so say nothing of the bots that run on another.
fn elsewhere(bots: &[ListedBot], own: &FoundStore) -> Vec<Finding> {
    let mut by_store = BTreeMap::<String, Vec<&ListedBot>>::new();
    for bot in bots.iter().filter(|bot| bot.ended.is_none() && bot.record.store.differs_from(&own.identity)) {
        by_store.entry(bot.record.store.to_string()).or_default().push(bot);
    }
    let describe = |(store, bots): (String, Vec<&ListedBot>)| {
        let text = format!("This report does not cover {}, on the store {store}.", quoted(bots.into_iter()));
        match store.as_str() {
            "memory" => Finding::warning(
                Check::Bots,
                text,
                "No other process can see a memory store. Use the shared one.",
            ),
            _ => Finding::warning(
                Check::Bots,
                text,
                "To check that store, run this, with its password if it has one:",
            )
            .then_run(format!("tidegate doctor --store {}", shell_word(&store))),
        }
    };
    by_store.into_iter().map(describe).collect()
}
