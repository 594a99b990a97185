//! Renders the status JSON as text and tables for a terminal.
//!
//! The JSON may come from a gateway of another version, so it is read untyped, and a missing field counts as empty.
//! Every string passes through [`text`], so that none can send control sequences to the terminal.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;
use tidegate::embed::journal::JournalItem;
use tidegate::embed::{Span, printable};

use crate::events;
use crate::output::{escaped, table};

const MOST_POOLS_SHOWN: usize = 30;
const MOST_QUEUES_SHOWN: usize = 8;
const MOST_EVENTS_SHOWN: usize = 3;
const MOST_ORDERS_SHOWN: usize = 10;
const MOST_ROUTES_SHOWN: usize = 10;
const BAR_WIDTH: usize = 20;

/// Renders the whole status. With a `bot`, the calls of other bots are left out. `demo` leads to a demo that is
/// running, whose calls are not in the status.
pub(super) fn describe(status: &Value, bot: Option<&str>, demo: Option<String>) -> String {
    let (mut parts, gateway) = (Vec::new(), &status["gateway"]);
    if gateway["observing"] == true {
        parts.push("OBSERVING: the gateway delays and refuses nothing.".to_owned());
    }
    if number(&gateway["audit_dropped"]) > 0.0 {
        parts.push(format!("The audit log has dropped {} lines.", number(&gateway["audit_dropped"])));
    }
    parts.extend(orders_in_doubt(status));
    let is_used = |venue: &&Value| {
        let is_named = |pool: &Value| pool["scope"] != "";
        list(&venue["pools"]).any(is_named)
            || ["bots", "bans", "notices"].iter().any(|key| list(&venue[key]).len() > 0)
    };
    let venues: Vec<_> =
        list(&status["venues"]).filter(is_used).map(|venue| describe_venue(venue, bot)).collect();
    let store = text(&status["store"]);
    parts.extend(match demo {
        Some(demo) if venues.is_empty() => Some(format!("{demo}\n\nYour own store, {store}, is idle.")),
        None if venues.is_empty() => Some(format!("No calls have been made on {store} lately.")),
        demo => demo,
    });
    [health(status, !venues.is_empty()), parts, past_events(status), venues].concat().join("\n\n")
}

/// The health summary. Orders in doubt have tables of their own, and what needs no person is left to a venue's notes.
fn health(status: &Value, has_calls: bool) -> Vec<String> {
    if !status["problems"].is_array() {
        return vec![
            "This gateway is too old to say what is wrong; --json has its bans and breakers.".to_owned(),
        ];
    }
    let problems: Vec<_> =
        list(&status["problems"]).filter(|problem| problem["severity"] != "info").collect();
    if problems.is_empty() {
        return has_calls.then(|| "All clear.".to_owned()).into_iter().collect();
    }
    let describe = |problem: &Value| {
        let left =
            problem["ends_in_ms"].is_number().then(|| format!(" {} left.", time(&problem["ends_in_ms"])));
        let title = text(&problem["title"]).to_uppercase();
        format!("{title}: {}{}{}", text(&problem["text"]), left.unwrap_or_default(), events::advice(problem))
    };
    let is_of_order = |problem: &Value| problem["kind"] == "orphan" || problem["kind"] == "order_in_doubt";
    problems.into_iter().filter(|problem| !is_of_order(problem)).map(describe).collect()
}

/// The worst of the last day's events that are over.
fn past_events(status: &Value) -> Vec<String> {
    let mut past: Vec<_> = list(&status["events"]).filter(|event| event["ended"].is_string()).rev().collect();
    past.sort_by_key(|event| event["severity"] != "critical");
    let mut shown: Vec<_> = past.iter().take(MOST_EVENTS_SHOWN).collect();
    shown.sort_by_key(|event| text(&event["started"]));
    let lines: Vec<_> = shown.into_iter().map(|event| events::describe(event)).collect();
    let heading = "Earlier in the last day (`tidegate events` lists everything):";
    (!lines.is_empty()).then(|| format!("{heading}\n{}", lines.join("\n"))).into_iter().collect()
}

fn orders_in_doubt(status: &Value) -> Vec<String> {
    let (orphans, others): (Vec<_>, Vec<_>) =
        list(&status["in_doubt"]).partition(|item| item["state"] == JournalItem::ORPHAN);
    let section = |(title, meaning, items): (&str, &str, Vec<&Value>)| {
        let (orders, keys) = (
            count(items.len() as u64, "order", "orders"),
            ["id", "order", "venue", "bot", "since", "reason"],
        );
        let rows = items.iter().take(MOST_ORDERS_SHOWN).map(|item| keys.map(|key| text(&item[key])));
        let table = table(&["Id", "Order", "Venue", "Bot", "Since", "Why"], rows);
        let command = |item: &&Value| format!("\n    {}", text(&item["command"]));
        let commands: String = items.iter().take(MOST_ORDERS_SHOWN).map(command).collect();
        let rest = more(items.len(), MOST_ORDERS_SHOWN, "later orders")
            .map(|line| format!("\n{line}"))
            .unwrap_or_default();
        format!("{title}: {orders}{meaning}.\n\n{table}{rest}\n\n  To see how to settle each, run:{commands}")
    };
    let sections =
        [("ORPHANED", " reached the venue after a bot saw a failure", orphans), ("IN DOUBT", "", others)];
    sections.into_iter().filter(|(.., items)| !items.is_empty()).map(section).collect()
}

fn describe_venue(venue: &Value, bot: Option<&str>) -> String {
    let is_selected = |row: &&Value| {
        bot.is_none_or(|bot| row["bot"].as_str().is_some_and(|name| name.eq_ignore_ascii_case(bot)))
    };
    let usage: Vec<_> = list(&venue["usage"]).filter(is_selected).collect();
    let queues: Vec<_> = list(&venue["queues"]).filter(is_selected).collect();
    let waiting = count(number(&venue["waiting"]) as u64, "call", "calls");
    let mut parts =
        vec![format!("{}: {waiting} waiting", text(venue.get("title").unwrap_or(&venue["name"])))];
    parts.extend(queues.iter().take(MOST_QUEUES_SHOWN).map(|queue| describe_queue(queue)));
    parts.extend(more(queues.len(), MOST_QUEUES_SHOWN, "later queues"));
    if let Some(bot) = bot.filter(|_| queues.is_empty()) {
        let fact = if usage.is_empty() {
            "has made no call here lately"
        } else {
            "has no call that has waited a second"
        };
        parts.push(format!("  {} {fact}.", printable(bot)));
    }

    let mut pools: Vec<_> =
        list(&venue["pools"]).filter(|pool| pool["scope"] != "" || share(pool) > 0.0).collect();
    let fullness = |pool: &Value| if pool["paused_for_ms"].is_null() { share(pool) } else { f64::MAX };
    pools.sort_by(|a, b| fullness(b).total_cmp(&fullness(a)));
    if !pools.is_empty() {
        let rows = pools.iter().take(MOST_POOLS_SHOWN).map(|pool| pool_row(pool));
        parts.push(table(&["Pool", "Scope", "Used", "", "Notes"], rows));
    }
    parts.extend(more(pools.len(), MOST_POOLS_SHOWN, "emptier pools"));

    if !usage.is_empty() {
        // Costs in different pools cannot be added up, so the fullest pool decides the order.
        let main = pools.first().map_or("", |pool| pool["name"].as_str().unwrap_or_default());
        parts.push(format!("  In the last {}:", time(&venue["recent_ms"])));
        parts.push(usage_table(&usage, "bot", main, usize::MAX));
        parts.push(usage_table(&usage, "route", main, MOST_ROUTES_SHOWN));
    } else if bot.is_none() && list(&venue["bots"]).len() > 0 {
        // The counts by bot reach the store at once, while the usage takes a second, so show those meanwhile.
        let row = |bot: &Value| {
            [text(&bot["name"]), number(&bot["admitted"]).to_string(), number(&bot["refused"]).to_string()]
        };
        parts.push(table(&["Bot", "Admitted", "Refused"], list(&venue["bots"]).map(row)));
    }
    let [delay, refuse] = ["would_delay", "would_refuse"].map(|key| number(&venue["calls"][key]));
    if delay + refuse > 0.0 {
        parts.push(format!("  Observed: {delay} calls would have been delayed, and {refuse} refused."));
    }
    let in_summary = ["store_unreachable", "possible_block", "rejected_key", "low_quota", "lowered_limit"];
    let notices =
        list(&venue["notices"]).filter(|notice| in_summary.iter().all(|kind| notice["kind"] != *kind));
    parts.extend(notices.map(|notice| format!("  Note: {}.", text(&notice["text"]))));
    parts.join("\n\n")
}

fn describe_queue(queue: &Value) -> String {
    let outlook = match &queue["goes_in_ms"] {
        Value::Null => "until the venue reports more room".to_owned(),
        left if *left == 0 => "the first is due to go".to_owned(),
        left => format!("the first should go in {}", time(left)),
    };
    format!(
        "  WAITING: {} of {} to {} ({}), for {} so far; {outlook}\n  because {}",
        count(number(&queue["calls"]) as u64, "call", "calls"),
        text(&queue["bot"]),
        text(&queue["route"]),
        text(&queue["priority"]),
        time(&queue["waited_ms"]),
        text(&queue["reason"]),
    )
}

fn share(pool: &Value) -> f64 {
    (number(&pool["used"]) + number(&pool["held"])) / number(&pool["limit"])
}

fn pool_row(pool: &Value) -> [String; 5] {
    let filled = ((share(pool) * BAR_WIDTH as f64).ceil() as usize).min(BAR_WIDTH);
    let has_period = !pool["period_ms"].is_null() && pool["shape"] != "bucket";
    let per = if has_period { format!(" per {}", time(&pool["period_ms"])) } else { String::new() };
    let [used, limit, held, outside] = ["used", "limit", "held", "outside"].map(|key| number(&pool[key]));
    let reserved = (limit - number(&pool["ceilings"]["market"])).floor();
    let left = |key: &str| (!pool[key].is_null()).then(|| time(&pool[key]));
    let remarks = [
        left("paused_for_ms").map(|left| format!("PAUSED for {left}")),
        (pool["configured_limit"].as_f64().filter(|configured| *configured != limit))
            .map(|configured| format!("learned limit (configured: {configured})")),
        (held > 0.0).then(|| format!("{held} held")),
        (outside > 0.0).then(|| format!("{outside} from outside")),
        (reserved > 0.0).then(|| format!("{reserved} in reserve")),
        left("resets_in_ms").map(|left| format!("resets in {left}")),
    ];
    [
        text(&pool["name"]),
        text(&pool["scope"]),
        format!("{used} of {limit}{per}"),
        "█".repeat(filled) + &"·".repeat(BAR_WIDTH - filled),
        remarks.into_iter().flatten().collect::<Vec<_>>().join(", "),
    ]
}

/// A table of the recent usage, summed by `key` (`bot` or `route`). Those that spent most in pool `main` come first.
fn usage_table(usage: &[&Value], key: &str, main: &str, most: usize) -> String {
    const FIGURES: [&str; 5] = ["admitted", "refused", "shared", "delayed", "waited_ms"];
    let mut sums = BTreeMap::<String, ([f64; FIGURES.len()], BTreeMap<&str, f64>)>::new();
    for row in usage {
        let (calls, spent) = sums.entry(text(&row[key])).or_default();
        for (sum, figure) in calls.iter_mut().zip(FIGURES) {
            *sum += number(&row["recent_calls"][figure]);
        }
        for (pool, cost) in row["recent_spent"].as_object().into_iter().flatten() {
            *spent.entry(pool).or_default() += number(cost);
        }
    }
    let mut sums = Vec::from_iter(sums);
    let in_main = |spent: &BTreeMap<&str, f64>| spent.get(main).copied().unwrap_or_default();
    sums.sort_by(|(_, (_, a)), (_, (_, b))| in_main(b).total_cmp(&in_main(a)));
    let rows =
        sums.into_iter().take(most).map(|(name, ([admitted, refused, shared, delayed, waited], spent))| {
            let mut spent = Vec::from_iter(spent.into_iter().filter(|(_, cost)| *cost > 0.0));
            spent.sort_by_key(|(pool, _)| *pool != main);
            let spent = spent
                .iter()
                .map(|(pool, cost)| format!("{} {}", (cost * 100.0).round() / 100.0, printable(pool)));
            let delayed = if delayed > 0.0 {
                format!("{delayed}, by {}", time(&(waited / delayed).into()))
            } else {
                "0".to_owned()
            };
            [
                name,
                admitted.to_string(),
                refused.to_string(),
                shared.to_string(),
                delayed,
                Vec::from_iter(spent).join(", "),
            ]
        });
    table(
        &[if key == "bot" { "Bot" } else { "Route" }, "Admitted", "Refused", "Shared", "Delayed", "Spent"],
        rows,
    )
}

fn more(all: usize, shown: usize, what: &str) -> Option<String> {
    (all > shown).then(|| format!("  and {} {what}; --json lists them all", all - shown))
}

fn list(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}

fn text(value: &Value) -> String {
    escaped(value.as_str().unwrap_or_default())
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_default()
}

fn time(millis: &Value) -> Span {
    Duration::from_millis(number(millis) as u64).into()
}

pub(super) fn count(number: u64, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}
