//! `tidegate status` and `tidegate resume`. Both work on the store, whether or not a gateway runs.

use std::time::Duration;

use tidegate::{Config, PoolSnapshot, Snapshot, Store};
use tidegate_core::{Span, printable};

use crate::Failure;
use crate::output::{say, table};
use crate::settings::{Settings, venue_name};

const MOST_POOLS_SHOWN: usize = 30;
const BAR_WIDTH: usize = 20;

pub(crate) fn show(settings: &Settings, json: bool) -> Result<(), Failure> {
    let store = shared_store(settings, &settings.config()?)?;
    let snapshots = store.snapshots()?;
    if json {
        say(tidegate_gateway::status_json(&store, &snapshots).trim_end());
    } else if snapshots.is_empty() {
        say(format!("No calls have been made on {store} lately."));
    } else {
        say(snapshots.into_iter().map(describe).collect::<Vec<_>>().join("\n\n"));
    }
    Ok(())
}

/// A new memory store is always empty, which would read as "all is well".
fn shared_store(settings: &Settings, config: &Config) -> Result<Store, Failure> {
    let store = settings.store(config)?;
    if store.to_string() == Store::memory().to_string() {
        return Err(Failure::failed(
            "a memory store cannot be seen from another process; read the gateway's /status page, or use sqlite:FOLDER",
        ));
    }
    Ok(store)
}

fn describe(mut venue: Snapshot) -> String {
    let mut parts =
        vec![format!("{}: {} waiting", printable(&venue.name), count(venue.waiting, "call", "calls"))];
    for ban in &venue.bans {
        parts.push(format!(
            "  BANNED: {} for {} more (ban number {})",
            printable(&ban.scope),
            time(ban.ends_in),
            ban.strikes
        ));
    }
    for breaker in &venue.breakers {
        let part =
            if breaker.group == "*" { "the whole venue".to_owned() } else { printable(&breaker.group) };
        parts.push(format!("  DOWN: {part}; the next probe may go in {}", time(breaker.probes_in)));
    }
    let fullness = |pool: &PoolSnapshot| if pool.paused_for.is_some() { f64::MAX } else { share(pool) };
    venue.pools.sort_by(|a, b| fullness(b).total_cmp(&fullness(a)));
    if !venue.pools.is_empty() {
        parts.push(table(
            &["Pool", "Scope", "Used", "", "Notes"],
            venue.pools.iter().take(MOST_POOLS_SHOWN).map(pool_row),
        ));
    }
    if venue.pools.len() > MOST_POOLS_SHOWN {
        parts.push(format!(
            "  and {} emptier pools; --json lists them all",
            venue.pools.len() - MOST_POOLS_SHOWN
        ));
    }
    if !venue.bots.is_empty() {
        let rows = venue
            .bots
            .iter()
            .map(|bot| [printable(&bot.name), bot.admitted.to_string(), bot.refused.to_string()]);
        parts.push(table(&["Bot", "Admitted", "Refused"], rows));
    }
    parts.extend(venue.notices.iter().map(|notice| format!("  Note: {}.", notice.text)));
    parts.join("\n\n")
}

fn share(pool: &PoolSnapshot) -> f64 {
    (pool.used + pool.held) / pool.limit
}

fn pool_row(pool: &PoolSnapshot) -> [String; 5] {
    let filled = ((share(pool) * BAR_WIDTH as f64).ceil() as usize).min(BAR_WIDTH);
    let per = pool.period.map(|period| format!(" per {}", time(period))).filter(|_| pool.shape != "bucket");
    let remarks = [
        pool.paused_for.map(|left| format!("PAUSED for {}", time(left))),
        (pool.held > 0.0).then(|| format!("{} held", pool.held)),
        (pool.outside > 0.0).then(|| format!("{} from outside", pool.outside)),
        pool.resets_in.map(|left| format!("resets in {}", time(left))),
    ];
    [
        printable(&pool.name),
        printable(&pool.scope),
        format!("{} of {}{}", pool.used, pool.limit, per.unwrap_or_default()),
        "█".repeat(filled) + &"·".repeat(BAR_WIDTH - filled),
        remarks.into_iter().flatten().collect::<Vec<_>>().join(", "),
    ]
}

fn time(duration: Duration) -> Span {
    duration.into()
}

fn count(number: u64, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

pub(crate) fn resume(settings: &Settings, given: &str) -> Result<(), Failure> {
    let config = settings.config()?;
    let store = shared_store(settings, &config)?;
    let (venue, host) = given.split_once('@').map_or((given, None), |(venue, host)| (venue, Some(host)));
    let ledgers = store.ledgers()?;
    let budget_of = |ledger: &str| ledger.split('@').next().unwrap_or_default().to_owned();
    // A venue that a library user defined in code is known only to the store.
    let budget = match ledgers
        .iter()
        .map(|ledger| budget_of(ledger))
        .find(|budget| budget.eq_ignore_ascii_case(venue))
    {
        Some(budget) => budget,
        None => config.settings().venue(&venue_name(&config, venue)?)?.budget,
    };
    let is_meant = |ledger: &&String| match host {
        Some(host) => ledger.eq_ignore_ascii_case(&format!("{budget}@{host}")),
        None => budget_of(ledger) == budget,
    };
    let mut total = 0;
    for ledger in ledgers.iter().filter(is_meant) {
        let lifted = store.resume(ledger)?;
        if lifted > 0 {
            say(format!(
                "{}: lifted {}. One call goes first, then the rest.",
                printable(ledger),
                count(lifted as u64, "pause", "pauses")
            ));
        }
        total += lifted;
    }
    if total == 0 {
        say(format!("{} is not paused on {store}.", printable(given)));
    }
    Ok(())
}
