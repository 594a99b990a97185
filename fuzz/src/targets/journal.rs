//! Fuzzes the journal's two inputs: its records, given as one JSON object by key, and the JSON file that can hold them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use tidegate::{ErrorKind, Store};
use tidegate_core::journal::{
    Capabilities, Decimal, Delivery, Failure, JournalItem, JournalTxn, Miss, OrderAction, OrderEvent,
    OrderMachine, OrderRequest, Presence, RetryRules, Setback, Side, Sighting, Signer, Submission,
};
use tidegate_core::{Span, UnixTime, Verdict};

use super::Target;
use super::rig::{self, Rig, WALL};

pub(super) const RECORDS: Target = Target { name: "journal", run: records, seeds: record_seeds };
pub(super) const JSON_FILE: Target = Target { name: "json_journal", run: json_file, seeds: json_seeds };

/// An in-memory journal, and the time on its clock.
struct Journal(BTreeMap<String, String>, UnixTime);

impl Journal {
    /// Runs a rule as a store does, until it has all the records that it asks for. Whatever it writes must be readable.
    fn step<T>(&mut self, step: impl Fn(&mut JournalTxn) -> T) -> T {
        let mut wanted: Vec<String> = Vec::new();
        loop {
            let read = wanted.iter().map(|key| (key.clone(), self.0.get(key).cloned()));
            let mut txn = JournalTxn::new(read, self.1, self.1);
            let result = step(&mut txn);
            if txn.missing.is_empty() {
                for write in txn.take_writes() {
                    JournalItem::read(&write.key, &write.json, self.1).unwrap();
                    self.0.insert(write.key, write.json);
                }
                return result;
            }
            wanted.append(&mut txn.missing);
        }
    }

    fn fail(&mut self, event: &str) {
        let rules = RetryRules::default();
        let failure = Failure::new(event, Verdict::RateLimited).retry_after(Duration::from_secs(1));
        drop(self.step(|txn| rules.reconcile(txn, "op", Presence::Absent, None)));
        drop(self.step(|txn| rules.claim(txn, "op", None)));
        drop(self.step(|txn| rules.record_failure(txn, "op", &failure)));
    }

    fn order(&mut self, events: &[OrderEvent]) {
        let capabilities = Capabilities::new("acme").expiry(Duration::from_secs(10));
        let machine = OrderMachine::new(capabilities, None, None).unwrap();
        let (request, now) = (OrderRequest::market("A/B", Side::Buy, Decimal::TWO), self.1);
        let signer = Signer { key: Some("key".to_owned()), host: None };
        drop(self.step(|txn| machine.begin(txn, "op", &request, &signer, now, true)));
        for event in events {
            if let Ok(Some(order)) = self.step(|txn| machine.get(txn, "op")) {
                drop(self.step(|txn| machine.learn(txn, &order, event, &signer)));
            }
        }
    }

    fn watch(&mut self) {
        let (rig, now) = (Rig::new(&rig::venue(b"binance").unwrap()), self.1);
        let placement = b"POST /api/v3/order symbol=A&side=BUY&newClientOrderId=a&timestamp=1800000000000";
        for call in [rig::call(b"GET /api/v3/order?symbol=A&origClientOrderId=a"), rig::call(placement)] {
            match rig.quote(&call).unwrap().order_action(&call).unwrap() {
                OrderAction::Lookup(lookup) => {
                    drop(
                        self.step(|txn| lookup.record_miss(txn, Miss { began: now, venue_time: Some(now) })),
                    );
                }
                OrderAction::Inquiry(_) => {}
                OrderAction::Placement(placement) => {
                    let submission =
                        Submission { placement: &placement, at: now, token: 1, is_awaited: &|_| false };
                    drop(self.step(|txn| submission.hold(txn, None)));
                    drop(self.step(|txn| submission.record(txn, now)));
                    for (_, key) in submission.orders() {
                        drop(self.step(|txn| Delivery::InDoubt("lost".to_owned()).record(txn, &key, 1, now)));
                    }
                }
            }
        }
    }
}

fn journals() -> [BTreeMap<String, Value>; 4] {
    let scenes: [fn(&mut Journal); 4] = [
        |journal| journal.fail("first"),
        |journal| journal.order(&[OrderEvent::Placed(Err(Setback::new(Verdict::Ambiguous, "lost")))]),
        |journal| {
            journal
                .order(&[OrderEvent::Placed(Ok(Sighting::open().with_order_id(7).with_filled(Decimal::ONE)))])
        },
        Journal::watch,
    ];
    scenes.map(|scene| {
        let mut journal = Journal(BTreeMap::new(), WALL);
        scene(&mut journal);
        assert!(!journal.0.is_empty());
        journal.0.into_iter().map(|(key, json)| (key, serde_json::from_str(&json).unwrap())).collect()
    })
}

fn record_seeds() -> Vec<Vec<u8>> {
    journals().iter().map(|journal| serde_json::to_vec(journal).unwrap()).collect()
}

fn records(input: &[u8]) -> bool {
    let Ok(given) = serde_json::from_slice::<BTreeMap<String, Value>>(input) else { return false };
    let given: BTreeMap<_, _> = given.into_iter().map(|(key, record)| (key, record.to_string())).collect();
    let later = WALL + Span::from(Duration::from_secs(45));
    let items: Result<Vec<_>, _> =
        given.iter().map(|(key, json)| JournalItem::read(key, json, later)).collect();
    let Ok(items) = items else { return false };
    for item in items.iter().flatten() {
        serde_json::to_string(item).unwrap();
        for choice in &item.choices {
            drop(Journal(given.clone(), later).step(|txn| item.resolve(txn, *choice, "by hand")));
        }
    }
    let mut journal = Journal(given, later);
    let miss = OrderEvent::LookedUp(Err(Setback::not_found()), later);
    for kind in items.iter().flatten().take(2).map(|item| item.kind.as_str()) {
        match kind {
            "retry" => journal.fail("second"),
            "order" => journal.order(&[miss.clone(), OrderEvent::Cancelled(Ok(Sighting::cancelled()))]),
            _ => journal.watch(),
        }
    }
    true
}

fn json_seeds() -> Vec<Vec<u8>> {
    let entry = |(key, record)| (key, json!({ "is_listed": true, "expires": WALL, "record": record }));
    let file = |journal: BTreeMap<String, Value>| {
        json!({ "tidegate_journal": 1, "entries": journal.into_iter().map(entry).collect::<Value>() })
            .to_string()
    };
    let [first, rest @ ..] = journals().map(file);
    let utf16 = format!("\u{feff}{first}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    rest.map(String::into_bytes).into_iter().chain([first.into_bytes(), utf16]).collect()
}

fn json_file(input: &[u8]) -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let cases =
        Store::open(&format!("json:{}", file.path().display())).and_then(|store| store.journal_items());
    assert_eq!(std::fs::read(&file).unwrap(), input);
    cases.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::Store)).is_ok()
}
