//! The state of a store's venues and orders: the JSON of `/status` and of `tidegate status --json`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};
use tidegate::embed::journal::JournalItem;
use tidegate::{Error, Snapshot, Store};

use crate::server::State;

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
        Ok(Status::new(store, store.snapshots()?))
    }

    fn new(store: &Store, venues: Vec<Snapshot>) -> Status {
        let journal = match store.orders_in_doubt() {
            Ok(items) => JournalStatus::InDoubt(items.iter().map(brief).collect()),
            Err(error) => JournalStatus::JournalError(error.to_string()),
        };
        let version = env!("CARGO_PKG_VERSION");
        Status { version, store: store.to_string(), gateway: None, error: None, journal, venues }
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
        };
        Status { gateway: Some(gateway), error, ..Status::new(&state.store, venues) }
    }
}

fn brief(JournalItem { id, client_id, state, order, venue, bot, reason, since, .. }: &JournalItem) -> Value {
    json!({ "id": id, "client_id": client_id, "state": state, "order": order, "venue": venue, "bot": bot, "reason": reason, "since": since })
}

/// How much of a pool is used or held, where 1 is all of it.
pub(crate) fn fullness(pool: &tidegate::PoolSnapshot) -> f64 {
    (pool.used + pool.held) / pool.limit.max(f64::MIN_POSITIVE)
}
