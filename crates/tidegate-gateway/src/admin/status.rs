//! The state of a store's venues and orders: the JSON of `/status` and of `tidegate status --json`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde_json::{Value, json};
use tidegate::embed::history::Event;
use tidegate::embed::journal::JournalItem;
use tidegate::{Error, Problem, ProblemKind, Snapshot, Store};

use crate::server::State;

const EVENTS_SINCE: Duration = Duration::from_secs(86_400);
const MOST_EVENTS: usize = 20;

/// Every venue on a store, whichever process uses it.
#[derive(Debug, Serialize)]
pub struct Status {
    version: &'static str,
    store: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) gateway: Option<GatewayStatus>,
    /// Why a part of the status is missing, if one is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<String>,
    /// The health summary: all that is wrong now, worst first.
    pub(crate) problems: Vec<Problem>,
    /// The last day's events, oldest first. If there are many, it has the latest of each kind.
    events: Vec<Value>,
    #[serde(flatten)]
    pub(crate) journal: JournalStatus,
    pub(crate) venues: Vec<Snapshot>,
}

#[derive(Debug, Serialize)]
pub(crate) struct GatewayStatus {
    pub(crate) observing: bool,
    sharing: bool,
    pub(crate) audit_dropped: Option<u64>,
    /// For each venue, the name of the ledger that its calls are charged to.
    serves: BTreeMap<String, String>,
    /// The start of a command that runs a bot on this store.
    run_command: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum JournalStatus {
    InDoubt(Vec<Value>),
    JournalError(String),
}

impl Status {
    /// Reads a store, with no gateway.
    ///
    /// # Errors
    /// If it cannot be read.
    pub fn of_store(store: &Store) -> Result<Status, Error> {
        Ok(Status::new(store, store.snapshots()?, None))
    }

    /// The health summary.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// Each ledger's state.
    pub fn venues(&self) -> &[Snapshot] {
        &self.venues
    }

    /// `error` is why the store's budgets could not all be read.
    fn new(store: &Store, venues: Vec<Snapshot>, error: Option<String>) -> Status {
        let (history, in_doubt, now) = (store.history(), store.orders_in_doubt(), SystemTime::now().into());
        let mut problems: Vec<_> = venues.iter().flat_map(|venue| venue.problems.clone()).collect();
        match &in_doubt {
            Ok(items) => problems.extend(items.iter().map(|item| Problem::of_order(item, now))),
            Err(error) => problems.push(Problem::journal_failing(error)),
        }
        let mut problems: Vec<_> = problems.into_iter().map(|problem| history.localize(problem)).collect();

        // A store that has just failed would only make the caller wait again.
        let is_failing =
            error.is_some() || problems.iter().any(|problem| problem.kind == ProblemKind::StoreFailing);
        let read_history = || Ok::<_, Error>((history.reported()?, history.events(EVENTS_SINCE)?));
        let (reported, events) = match (!is_failing).then(read_history).transpose() {
            Ok(read) => read.unwrap_or_default(),
            Err(error) => (vec![Problem::history_failing(error)], Vec::new()),
        };
        problems.extend(reported.into_iter().chain(error.as_ref().map(Problem::budgets_unreadable)));
        Problem::rank(&mut problems);

        let events = latest_of_each_kind(events).iter().map(Event::json).collect();
        let journal = match in_doubt {
            Ok(items) => JournalStatus::InDoubt(items.iter().map(|item| brief(item, store)).collect()),
            Err(error) => JournalStatus::JournalError(error.to_string()),
        };
        let (version, store) = (env!("CARGO_PKG_VERSION"), store.to_string());
        Status { version, store, gateway: None, error, problems, events, journal, venues }
    }

    /// Reads the store, and so blocks. A limiter that is cut off from the store reports its own view.
    pub(crate) fn of_gateway(state: &State) -> Status {
        let (mut venues, mut error) = (Vec::new(), None);
        let mut add = |read: Result<Snapshot, Error>| match read {
            Ok(snapshot) => venues.push(snapshot),
            Err(cause) => error = Some(cause.to_string()),
        };
        let mut seen = BTreeSet::new();
        for backend in state.backends.all() {
            if seen.insert(backend.venue.ledger_name()) {
                add(backend.limiter.snapshot());
            }
        }
        // Hooked bots also call hosts and venues for which this gateway has no backend.
        let served = &state.backends.served;
        let stored = state.store.ledgers().unwrap_or_else(|cause| {
            add(Err(cause));
            Vec::new()
        });
        for name in served.iter().map(|served| served.ledger.clone()).chain(stored) {
            if seen.insert(name.clone()) {
                add(state.store.snapshot_of(&name));
            }
        }
        let gateway = GatewayStatus {
            observing: state.settings.observe,
            sharing: state.shares_reads(),
            audit_dropped: state.audit.as_ref().map(tidegate::Audit::dropped),
            serves: served.iter().map(|served| (served.venue.clone(), served.ledger.clone())).collect(),
            run_command: state.store.history().command_here("tidegate run"),
        };
        Status { gateway: Some(gateway), ..Status::new(&state.store, venues, error) }
    }
}

/// Keeps [`MOST_EVENTS`], taking from each kind in turn, so that a flood of one kind cannot hide a ban.
fn latest_of_each_kind(events: Vec<Event>) -> Vec<Event> {
    let (mut newer, mut ranked) = (BTreeMap::<ProblemKind, usize>::new(), Vec::new());
    for event in events.into_iter().rev() {
        let newer = newer.entry(event.kind).or_default();
        ranked.push((*newer, event));
        *newer += 1;
    }
    ranked.sort_by_key(|(newer, event)| (*newer, event.kind));
    let mut kept: Vec<_> = ranked.into_iter().take(MOST_EVENTS).map(|(_, event)| event).collect();
    kept.sort_by_key(|event| event.started);
    kept
}

fn brief(item: &JournalItem, store: &Store) -> Value {
    let JournalItem { id, client_id, state, order, venue, bot, reason, since, .. } = item;
    let command = store.history().localize(Problem::of_order(item, SystemTime::now().into())).command;
    json!({
        "id": id, "client_id": client_id, "state": state, "order": order, "venue": venue, "bot": bot,
        "reason": reason, "since": since, "command": command,
    })
}

#[cfg(test)]
mod tests {
    use tidegate::embed::UnixTime;

    use super::*;

    #[test]
    fn a_flood_of_later_events_does_not_hide_a_ban() {
        let event = |kind, second: i64| Event::new(&Problem::new(kind, "", ""), UnixTime(second * 1_000_000));
        let flood = (1..=100).map(|second| event(ProblemKind::Orphan, second));
        let kept = latest_of_each_kind([event(ProblemKind::Banned, 0)].into_iter().chain(flood).collect());
        let seconds: Vec<_> = kept.iter().map(|event| event.started.0 / 1_000_000).collect();
        assert_eq!(seconds, [0].into_iter().chain(82..=100).collect::<Vec<_>>());
    }
}
