//! Tests Kraken Futures' two pools, batches and nonces.

use serde_json::{Value, json};
use tidegate_sim::{Exchange, KrakenFutures, Shape};

use crate::signers::{kraken_futures, public};
use crate::{at, body, header, passes};

const BID: &str = "orderType=lmt&symbol=PF_XBTUSD&side=buy&size=1&limitPrice=1";

fn post(venue: &mut KrakenFutures, ms: u64, name: &str, form: &str) -> Value {
    body(&venue.handle(at(ms), &kraken_futures("ann", "", &format!("POST /derivatives/api/v3/{name}"), form)))
}

#[test]
fn fifty_order_actions_fill_ten_seconds_and_public_calls_are_free() {
    for (shape, error) in [(Shape::Fixed, Value::Null), (Shape::Sliding, json!("apiLimitExceeded"))] {
        let mut venue = KrakenFutures::new().shape(shape);
        assert_eq!(passes(|| post(&mut venue, 9_999, "sendorder", BID)["result"] == "success"), 50);
        assert_eq!(
            body(&venue.handle(at(9_999), &public("GET /derivatives/api/v3/tickers")))["result"],
            "success"
        );
        assert_eq!(post(&mut venue, 10_000, "cancelorder", "order_id=1")["error"], error);
    }
}

#[test]
fn the_largest_batch_that_fits_has_491_instructions() {
    let mut venue = KrakenFutures::new();
    let cancel = json!({ "order": "cancel", "order_id": "1" });
    let batch = |length| format!("json={}", json!({ "batchOrder": vec![&cancel; length] }));
    assert_eq!(post(&mut venue, 0, "batchorder", &batch(492))["error"], "apiLimitExceeded");
    assert_eq!(post(&mut venue, 0, "batchorder", &batch(491))["batchStatus"][490]["status"], "notFound");
}

#[test]
fn history_has_a_pool_of_its_own_and_the_account_log_says_how_long_to_wait() {
    let (mut venue, call) =
        (KrakenFutures::new(), kraken_futures("ann", "", "GET /api/history/v3/account-log", ""));
    assert_eq!(passes(|| venue.handle(at(0), &call).status() == 200), 33);
    assert_eq!(header(&venue.handle(at(0), &call), "rate-limit-reset"), Some(12));
    assert_eq!(post(&mut venue, 0, "sendorder", BID)["sendStatus"]["status"], "placed");
    assert_eq!([11_999, 12_000].map(|ms| venue.handle(at(ms), &call).status().as_u16()), [429, 200]);
}

#[test]
fn an_ended_order_is_shown_for_five_seconds() {
    let mut venue = KrakenFutures::new();
    post(&mut venue, 0, "sendorder", &format!("{BID}&cliOrdId=mine"));
    post(&mut venue, 0, "cancelorder", "cliOrdId=mine");
    assert_eq!(
        post(&mut venue, 4_999, "orders/status", "cliOrdIds=mine")["orders"][0]["status"],
        "CANCELLED"
    );
    assert_eq!(post(&mut venue, 5_000, "orders/status", "cliOrdIds=mine")["orders"], json!([]));
}

#[test]
fn a_nonce_may_be_out_of_order_briefly_but_never_repeated() {
    let mut venue = KrakenFutures::new();
    let errors = [(0, "9"), (0, "8"), (0, "8"), (1_000, "7")].map(|(ms, nonce)| {
        body(&venue.handle(at(ms), &kraken_futures("ann", nonce, "GET /derivatives/api/v3/accounts", "")))
                ["error"]
                .clone()
    });
    assert_eq!(json!(errors), json!([null, null, "nonceDuplicate", "nonceBelowThreshold"]));
}
