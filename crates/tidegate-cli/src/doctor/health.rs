//! Checks what the store shows: the clocks, unprotected traffic, orders in doubt, and the rest of the health summary.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;
use tidegate::{Config, PoolSnapshot, Problem, ProblemKind, Severity, Snapshot, Store};
use tidegate_gateway::Status;

use super::finding::{Check, Finding, listed};
use super::{clock, room};

const RECENT: Duration = Duration::from_secs(86_400);
const MOST_RECENT_EVENTS: usize = 3;
/// Outside traffic is worth a warning once it takes this share of a pool's limit, and of its use.
const OUTSIDE_OF_LIMIT: f64 = 0.05;
const OUTSIDE_OF_USE: f64 = 0.25;

/// `reported` are the problems that other checks have found already.
pub(super) fn check(store: &Store, config: &Config, reported: &[Problem]) -> Vec<Finding> {
    let status = match Status::of_store(store) {
        Ok(status) => status,
        Err(error) => {
            let cure = "Upgrade Tidegate if the store is from a newer version. A bot that starts replaces a damaged one.";
            return vec![Finding::problem(Check::Store, format!("The store cannot be read: {error}."), cure)];
        }
    };
    let of = |check: Check| {
        let problems = status.problems().iter().filter(move |problem| check_of(problem.kind) == check);
        let is_new = |problem: &&Problem| !reported.iter().any(|known| known.is_same(problem));
        problems.filter(is_new).map(move |problem| Finding::of(check, problem))
    };
    let or_ok = |mut found: Vec<Finding>, check, text: &str| {
        found.extend(found.is_empty().then(|| Finding::ok(check, text)));
        found
    };
    let unprotected = (of(Check::Unprotected).chain(lately_unprotected(store)))
        .chain(status.venues().iter().filter_map(outside_traffic));
    [
        of(Check::SharedStore).collect(),
        clocks(&status),
        or_ok(
            unprotected.collect(),
            Check::Unprotected,
            "No unprotected traffic has been seen in the last day.",
        ),
        or_ok(of(Check::Orders).collect(), Check::Orders, "No order is in doubt, and there are no orphans."),
        or_ok(of(Check::Health).collect(), Check::Health, &all_clear(store)),
        room::check(store, config, status.venues()),
    ]
    .concat()
}

/// It names what has come and gone, since a ban in the night may be why the user has asked.
fn all_clear(store: &Store) -> String {
    let events = store.history().events(RECENT).unwrap_or_default();
    let past =
        events.iter().filter(|event| event.ended.is_some() && event.kind.severity() == Severity::Critical);
    let titles = BTreeSet::from_iter(past.map(|event| format!("\"{}\"", event.kind.title())));
    let mut text = "There are no bans, pauses, outages or failing calls now.".to_owned();
    if !titles.is_empty() {
        text += &format!(" For the last day, `tidegate events` lists {}.", listed(titles));
    }
    text
}

fn check_of(kind: ProblemKind) -> Check {
    match kind {
        ProblemKind::WrongClock => Check::Clock,
        ProblemKind::Unprotected => Check::Unprotected,
        ProblemKind::SeparateStores => Check::SharedStore,
        ProblemKind::Orphan | ProblemKind::OrderInDoubt => Check::Orders,
        _ => Check::Health,
    }
}

/// A bot's wrong clock may be on another machine than this one. Where both are wrong, one finding says it.
fn clocks(status: &Status) -> Vec<Finding> {
    let mut findings = Vec::new();
    for venue in status.venues() {
        let is_here = |problem: &&Problem| problem.kind == ProblemKind::WrongClock;
        let of_bots =
            venue.problems.iter().find(is_here).filter(|_| !venue.clock.is_some_and(clock::is_wrong));
        findings.extend(venue.clock.map(|own| clock::judge(own, &venue.title).at(&venue.name)));
        findings.extend(of_bots.map(|problem| Finding::of(Check::Clock, problem)));
    }
    findings
}

fn lately_unprotected(store: &Store) -> Vec<Finding> {
    // A history that cannot be read is in the health summary.
    let events = store.history().events(RECENT).unwrap_or_default().into_iter().rev();
    let ended = events.filter(|event| event.kind == ProblemKind::Unprotected && event.ended.is_some());
    let describe = |event: tidegate::embed::history::Event| {
        let cure = format!(
            "If that has not been mended: {}",
            event.advice.as_deref().unwrap_or("see `tidegate events`.")
        );
        Finding::warning(Check::Unprotected, format!("In the last day: {}", event.text), cure)
            .with(event.json())
    };
    ended.take(MOST_RECENT_EVENTS).map(describe).collect()
}

fn outside_traffic(venue: &Snapshot) -> Option<Finding> {
    let is_much = |pool: &&PoolSnapshot| {
        // A quota counts all that its account has ever spent, and so also what it spent before Tidegate.
        pool.period.is_some()
            && pool.outside >= (pool.limit * OUTSIDE_OF_LIMIT).max(pool.used * OUTSIDE_OF_USE)
    };
    let share = |pool: &PoolSnapshot| pool.outside / pool.limit;
    let pool = venue.pools.iter().filter(is_much).max_by(|a, b| share(a).total_cmp(&share(b)))?;
    let text = format!(
        "On {}, {:.0} of the {:.0} used in pool `{}` came from outside this store.",
        venue.title, pool.outside, pool.used, pool.name
    );
    let cure = "Look for a program at this address, or with this account, that is not under Tidegate or uses another \
                store. Tidegate leaves room for it, but cannot keep it from causing a ban.";
    let details =
        json!({ "pool": pool.name, "outside": pool.outside, "used": pool.used, "limit": pool.limit });
    Some(Finding::warning(Check::Unprotected, text, cure).at(&venue.name).with(details))
}
