//! Orders whose side is no word, client ids that the venue changes, and look-ups whose miss proves nothing.

use std::collections::BTreeMap;
use std::time::SystemTime;

use tidegate::embed::journal::{JournalItem, JournalTxn, LookupResult, OrderAction, Submission};
use tidegate::{Call, Reply};

use super::fields::{acme, action, placement};
use crate::bench::{headers, secs};

#[test]
fn conditions_give_the_side() {
    let cases = [
        ("buys = 'size != -*', sells = 'size = -*'", r#"{"size":2}"#, r#"{"size":-2}"#),
        ("buys = 'b', sells = 'b = false'", r#"{"b":true,"size":2}"#, r#"{"b":false,"size":2}"#),
        ("buys = 'side = 1|2', sells = 'side = 3|4'", "side=2&size=2", "side=4&size=2"),
        ("buys = 'type = buy-*', sells = 'type = sell-*'", "type=buy-ioc&size=2", "type=sell-ioc&size=2"),
    ];
    for (sides, buy, sell) in cases {
        let bench = acme(&format!(
            "routes.'POST /order' = {{}}\norders = {{ {sides}, quantity = 'size', placements.'POST /order' = {{}} }}"
        ));
        let described = |body| placement(&bench, &Call::post("/order").body(body)).orders[0].to_string();
        assert_eq!([buy, sell].map(described), ["buy 2", "sell 2"], "{sides}");
    }
}

const ORDERS: &str = "
    signature = [{ timestamp = 'nonce', default_window = '2d' }, { deadline = 'expiresAfter' }]
    routes = { 'POST /order' = {}, 'POST /spot' = {}, 'POST /info?type=orderStatus'.mutating = false }
    reply = { code = 'status', ok = 'order', rules = { code = 'unknownOid', verdict = 'not_found' } }
    [orders]
    client_id = 'c'
    found_at = 'POST /info?type=orderStatus'
    look_ups.'POST /info?type=orderStatus' = 'oid'
    placements = { 'POST /order' = {}, 'POST /spot'.remembers = '0s' }";

#[test]
fn a_look_up_finds_an_id_that_the_venue_has_turned_into_lower_case() {
    let bench = acme(ORDERS);
    let is_found = |id: &str, body: &str| {
        let call = Call::post("/info").body(format!(r#"{{"type":"orderStatus","oid":"{id}"}}"#));
        let OrderAction::Lookup(lookup) = action(&bench, &call) else { panic!("this is no look-up") };
        let headers = headers(&[]);
        let reply = Reply::new(200, &headers, body);
        let (outcome, _) = bench.limiter.quote(&call).unwrap().read(&reply, SystemTime::now().into());
        lookup.result(&reply, &outcome).map(|result| matches!(result, LookupResult::Found(_)))
    };
    assert_eq!(is_found("Entry-0123456789", r#"{"status":"order","c":"entry-0123456789"}"#), Some(true));
    assert_eq!(is_found("A", r#"{"status":"order","c":"a"}"#), None, "a short id may be another order's");
    assert_eq!(is_found("A", r#"{"status":"unknownOid"}"#), Some(false));
}

#[test]
fn absence_never_counts_if_the_request_outlives_the_look_ups_memory() {
    let (bench, now) = (acme(ORDERS), (SystemTime::UNIX_EPOCH + secs(1_800_000_000)).into());
    let can_be_proved_absent = |target: &str| {
        let placement = placement(&bench, &Call::post(target).body("c=1&nonce=1800000000000"));
        let submission = Submission { placement: &placement, at: now, token: 1, is_awaited: &|_| false };
        let (key, mut records) = (submission.orders().next().unwrap().1, BTreeMap::new());
        let writes = loop {
            let mut txn = JournalTxn::new(records.clone(), now, now);
            let result = submission.record(&mut txn, now);
            if txn.missing.is_empty() {
                break result.map(|()| txn.take_writes()).unwrap();
            }
            records.extend(txn.missing.into_iter().map(|key| (key, None)));
        };
        let record = writes.into_iter().find(|write| write.key == key).unwrap();
        JournalItem::read(&key, &record.json, now).unwrap().unwrap().absence_counts_from.is_some()
    };
    let targets = ["/order?expiresAfter=1800000010000", "/order", "/spot?expiresAfter=1800000010000"];
    assert_eq!(targets.map(can_be_proved_absent), [true, false, false]);
}
