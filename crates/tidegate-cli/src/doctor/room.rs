//! Says how many more bots each venue has room for.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tidegate::embed::Venue;
use tidegate::embed::history::Headroom;
use tidegate::{Config, Snapshot, Store};

use super::finding::{Check, Finding};

const DAY: Duration = Duration::from_secs(86_400);

pub(super) fn check(store: &Store, config: &Config, snapshots: &[Snapshot]) -> Vec<Finding> {
    let histories = store.history().usage(DAY, u16::MAX).unwrap_or_default();
    let in_use =
        snapshots.iter().filter(|snapshot| !snapshot.usage.is_empty()).map(|snapshot| &snapshot.name);
    let ledgers: BTreeSet<_> = in_use.chain(histories.iter().map(|history| &history.ledger)).collect();
    let estimate = |ledger: &String| {
        let known = snapshots.iter().find(|snapshot| snapshot.name == *ledger).cloned();
        let snapshot = known.or_else(|| store.snapshot_of(ledger).ok())?;
        let history = histories.iter().find(|history| history.ledger == *ledger);
        let headroom = Headroom::estimate(&snapshot, history, &venues_of(ledger, config));
        let text = headroom.describe(&snapshot.title);
        let finding = match headroom.more_bots() {
            Some(0) => Finding::warning(
                Check::Room,
                text,
                "Before you add a bot, have these call less often or use WebSockets, or give it another address.",
            ),
            _ => Finding::ok(Check::Room, text),
        };
        let mut details = json!(headroom);
        details["more_bots"] = json!(headroom.more_bots());
        Some(finding.at(ledger).with(details))
    };
    ledgers.into_iter().filter_map(estimate).collect()
}

/// The venues that spend a ledger's budget. There are none if it was defined in a bot's code.
fn venues_of(ledger: &str, config: &Config) -> Vec<Arc<Venue>> {
    let (settings, budget) = (config.settings(), |ledger: &str| ledger.split('@').next().map(str::to_owned));
    let is_on_it =
        |name: &&String| settings.ledger_name(name).is_ok_and(|own| budget(&own) == budget(ledger));
    settings
        .venue_names()
        .iter()
        .filter(is_on_it)
        .filter_map(|name| settings.venue(name).ok())
        .map(Arc::new)
        .collect()
}
