//! How things stand on a store: the JSON of `/status` and of `tidegate status --json`.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};
use tidegate::embed::journal::JournalItem;
use tidegate::{Error, Snapshot, Store};

use crate::server::State;

/// Every venue on a store, whichever process uses it.
#[derive(Debug)]
pub struct Status {
    store: String,
    pub(crate) venues: Vec<Snapshot>,
    pub(crate) in_doubt: Result<Vec<JournalItem>, Error>,
    /// Why a part of the status is missing, if one is.
    pub(crate) error: Option<Error>,
    pub(crate) gateway: Option<GatewayStatus>,
}

#[derive(Debug)]
pub(crate) struct GatewayStatus {
    pub(crate) observing: bool,
    sharing: bool,
    pub(crate) audit_dropped: Option<u64>,
    /// For each venue, the name of the ledger that its calls are charged to.
    serves: BTreeMap<String, String>,
}

impl Status {
    /// Reads a store, with no gateway.
    ///
    /// # Errors
    /// If it cannot be read.
    pub fn of_store(store: &Store) -> Result<Status, Error> {
        Ok(Status {
            store: store.to_string(),
            venues: store.snapshots()?,
            in_doubt: store.orders_in_doubt(),
            error: None,
            gateway: None,
        })
    }

    /// Reads the store, and so blocks. A limiter that is cut off from the store reports its own view.
    pub(crate) fn of_gateway(state: &State) -> Status {
        let (mut venues, mut error, mut seen) = (Vec::new(), None, Vec::new());
        let mut add = |read: Result<Snapshot, Error>| match read {
            Ok(snapshot) => venues.push(snapshot),
            Err(cause) => error = Some(cause),
        };
        for backend in state.backends.iter() {
            let ledger = backend.venue.ledger_name();
            if !seen.contains(&ledger) {
                add(backend.limiter.snapshot());
                seen.push(ledger);
            }
        }
        // Hooked bots also call hosts and venues for which this gateway has no backend.
        match state.store.ledgers() {
            Ok(all) => all
                .iter()
                .filter(|name| !seen.contains(name))
                .for_each(|name| add(state.store.snapshot_of(name))),
            Err(cause) => add(Err(cause)),
        }
        let gateway = GatewayStatus {
            observing: state.settings.observe,
            sharing: state.shares_reads(),
            audit_dropped: state.audit.as_ref().map(tidegate::Audit::dropped),
            serves: state
                .backends
                .iter()
                .map(|backend| (backend.venue.name.clone(), backend.venue.ledger_name()))
                .collect(),
        };
        Status {
            store: state.store.to_string(),
            venues,
            in_doubt: state.store.orders_in_doubt(),
            error,
            gateway: Some(gateway),
        }
    }

    /// The status as JSON.
    pub fn json(&self) -> Value {
        json!(self.whole())
    }

    /// The status as JSON text. Going through a `Value` would take several times the memory, with many pools.
    pub(crate) fn text(&self) -> String {
        serde_json::to_string_pretty(&self.whole()).unwrap_or_default() + "\n"
    }

    fn whole(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            json: Value,
            venues: &'a [Snapshot],
        }
        let mut json = json!({ "version": env!("CARGO_PKG_VERSION"), "store": self.store });
        if let Some(GatewayStatus { observing, sharing, audit_dropped, serves }) = &self.gateway {
            json["gateway"] = json!({ "observing": observing, "sharing": sharing, "audit_dropped": audit_dropped, "serves": serves });
        }
        match &self.in_doubt {
            Ok(cases) => json["in_doubt"] = cases.iter().map(brief).collect(),
            Err(error) => json["journal_error"] = error.to_string().into(),
        }
        if let Some(error) = &self.error {
            json["error"] = error.to_string().into();
        }
        Whole { json, venues: &self.venues }
    }
}

fn brief(JournalItem { id, client_id, state, order, venue, bot, reason, since, .. }: &JournalItem) -> Value {
    json!({ "id": id, "client_id": client_id, "state": state, "order": order, "venue": venue, "bot": bot, "reason": reason, "since": since })
}

/// How much of a pool is used or held, where 1 is all of it.
pub(crate) fn fullness(pool: &tidegate::PoolSnapshot) -> f64 {
    (pool.used + pool.held) / pool.limit.max(f64::MIN_POSITIVE)
}
