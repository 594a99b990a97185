//! Tests Kraken's counters, nonces and lockout.

use serde_json::{Value, json};
use tidegate_sim::{Exchange, Kraken};

use crate::signers::{kraken, public};
use crate::{at, body, passes};

const OK: Value = Value::Null;

/// A simulated Kraken and the last nonce used, so that each call gets a higher one.
struct Bot(Kraken, u64);

impl Bot {
    fn on(tier: &str) -> Self {
        Self(Kraken::new().tier(tier).unwrap(), 0)
    }

    fn call(&mut self, key: &str, ms: u64, name: &str, params: Value) -> Value {
        self.1 += 1;
        body(&self.0.handle(at(ms), &kraken(key, self.1, name, params)))
    }

    fn error(&mut self, key: &str, ms: u64, name: &str) -> Value {
        self.call(key, ms, name, bid("XBTUSD"))["error"][0].clone()
    }

    fn add(&mut self, ms: u64) -> Value {
        self.call("ann", ms, "AddOrder", bid("XBTUSD"))["result"]["txid"][0].clone()
    }

    fn costs(&self) -> Vec<f64> {
        self.0.stats().limits["engine XXBTZUSD@ann"].accepted.iter().map(|(_, cost)| *cost).collect()
    }
}

fn bid(pair: &str) -> Value {
    json!({ "pair": pair, "type": "buy", "ordertype": "limit", "volume": "1", "price": "1" })
}

#[test]
fn each_keys_counter_drains_by_its_tier_and_counts_refused_calls() {
    // After one refusal, two points have to drain.
    for (tier, size, wait_ms) in [("starter", 15, 6_061), ("intermediate", 20, 4_000), ("pro", 20, 2_000)] {
        for (ms, error) in [(wait_ms - 1, json!("EAPI:Rate limit exceeded")), (wait_ms, OK)] {
            let mut bot = Bot::on(tier);
            assert_eq!(passes(|| bot.error("ann.1", 0, "Balance") == OK), size);
            assert_eq!([bot.error("ann.2", 0, "Balance"), bot.error("ann.1", 0, "AddOrder")], [OK, OK]);
            assert_eq!(bot.error("ann.1", ms, "Balance"), error);
        }
    }
}

#[test]
fn an_add_an_amend_after_7_seconds_and_a_cancel_36_later_cost_8() {
    let mut bot = Bot::on("pro");
    let txid = bot.add(0);
    bot.call("ann", 7_000, "AmendOrder", json!({ "txid": txid, "limit_price": "2" }));
    bot.call("ann", 43_000, "CancelOrder", json!({ "txid": txid }));
    assert_eq!(bot.costs(), [1.0, 3.0, 4.0]);
}

#[test]
fn fifty_adds_and_ten_idle_seconds_leave_26_point_6() {
    let mut bot = Bot::on("intermediate");
    (0..50).for_each(|_| drop(bot.add(0)));
    bot.0.advance(at(10_000));
    assert!((bot.0.stats().limits["engine XXBTZUSD@ann"].level - 26.6).abs() < 1e-6);
}

#[test]
fn a_boundary_of_age_belongs_to_the_older_band() {
    let bands = [
        (4_999, 8, 7),
        (5_000, 6, 6),
        (10_000, 5, 5),
        (15_000, 4, 3),
        (45_000, 2, 2),
        (90_000, 1, 1),
        (300_000, 0, 1),
    ];
    for (age_ms, cancel, edit) in bands {
        for (name, cost) in [("CancelOrder", cancel), ("EditOrder", edit)] {
            let mut bot = Bot::on("pro");
            let txid = bot.add(0);
            assert_eq!(bot.call("ann", age_ms, name, json!({ "txid": txid }))["error"], json!([]));
            assert_eq!(bot.costs()[1..].iter().sum::<f64>(), f64::from(cost), "{name} at {age_ms} ms");
        }
    }
}

#[test]
fn a_pairs_counter_is_shared_by_keys_and_spellings_and_only_a_batch_cancel_passes_it() {
    let mut bot = Bot::on("starter");
    let batch =
        bot.call("ann.1", 0, "AddOrderBatch", json!({ "pair": "BTC/USD", "orders": vec![bid(""); 4] }));
    let txid = &batch["result"]["orders"][0]["txid"];
    // An order that fails validation is charged too.
    let invalid = json!({ "pair": "XXBTZUSD" });
    assert_eq!(
        passes(
            || bot.call("ann.2", 0, "AddOrder", invalid.clone())["error"][0] != "EOrder:Rate limit exceeded"
        ),
        58
    );
    assert_eq!(bot.call("ann", 0, "AddOrder", bid("ETHUSD"))["error"], json!([]));
    assert_eq!(
        bot.call("ann", 0, "CancelOrder", json!({ "txid": txid }))["error"][0],
        "EOrder:Rate limit exceeded"
    );
    assert_eq!(bot.call("ann", 0, "CancelOrderBatch", json!({ "orders": [txid] }))["result"]["count"], 1);
    assert_eq!((bot.costs().iter().sum::<f64>(), bot.0.stats().rejected_orders), (68.0, 58));
}

#[test]
fn nonces_rise_strictly_for_each_key() {
    let mut venue = Kraken::new();
    let calls = [("ann.1", 5), ("ann.1", 5), ("ann.1", 4), ("ann.2", 4), ("ann.1", 6)];
    let errors = calls.map(|(key, nonce)| {
        body(&venue.handle(at(0), &kraken(key, nonce, "Balance", json!({}))))["error"][0].clone()
    });
    assert_eq!(errors.map(|error| error == "EAPI:Invalid nonce"), [false, true, true, false, false]);
    assert_eq!(venue.stats().nonce_errors, 2);
}

#[test]
fn a_dead_key_locks_every_key_out_for_twenty_minutes() {
    let mut bot = Bot::on("starter");
    assert_eq!(passes(|| bot.error("dead-1", 0, "Balance") == "EAPI:Invalid key"), 5);
    assert_eq!(bot.error("ann", 1_199_999, "AddOrder"), "EGeneral:Temporary lockout");
    assert_eq!(body(&bot.0.handle(at(1_199_999), &public("GET /0/public/Time")))["error"], json!([]));
    assert_eq!((bot.error("ann", 1_200_000, "AddOrder"), bot.0.stats().bans), (OK, 1));
}

#[test]
fn public_calls_share_a_counter_but_candles_count_by_pair() {
    let mut venue = Kraken::new();
    let mut error = |target| body(&venue.handle(at(0), &public(target)))["error"][0].clone();
    assert_eq!(passes(|| error("GET /0/public/Time") == OK), 15);
    assert_eq!(error("GET /0/public/Depth?pair=XBTUSD"), "EGeneral:Too many requests");
    assert_eq!(error("GET /0/public/OHLC?pair=XBTUSD"), OK);
}
