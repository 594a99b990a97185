//! A ledger with every kind of record in it.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use tidegate::embed::History;
use tidegate::embed::history::Event;
use tidegate::{Call, Config, ErrorKind, Limiter, LimiterBuilder, ManualClock, Permit, Store};

use crate::bench::{Bench, Queued, ok, secs};

/// Not a built-in venue, whose figures follow the exchange's.
const VENUE: &str = r#"
name = "api"
key_header = "X-Key"
ban.default = "1h"
reply.time = "time"
reply.rules = [
  { status = 418, verdict = "banned", scope = "account" },
  { status = 403, verdict = "banned", guess = true },
  { status = 401, verdict = "auth", scope = "key", tolerated = 4, wait = "1h" },
]
unlisted."* /*" = { cost = { bucket = 1 } }

[pools]
fixed = { shape = "fixed", limit = 1000, period = "1h", floor = 10, used_header = "X-Used" }
sliding = { limit = 3, period = "1h", per = "account" }
bucket = { shape = "bucket", limit = 50, refill = 5, period = "1h", per = "endpoint", per_field = "symbol" }
quota = { shape = "quota", limit = 100, remaining_header = "X-Left" }
guessed = { limit = 20, period = "1h", adaptive = { min = 5, max = 40, step = 1 }, generic_headers = true }
turn = { limit = 1, period = "1h", per = "key", nonce = "nonce" }

[routes]
"GET /fixed" = { cost = { fixed = 1 } }
"GET /sliding" = { priority = "history", cost = { sliding = 1 } }
"GET /quota" = { cost = { quota = 1.5 } }
"GET /guessed" = { cost = { guessed = 1 } }
"GET /down" = { cost = { bucket = 1 }, group = "down" }
"POST /nonce" = { cost = { turn = 1 } }
"POST /order" = { priority = "order", cost = { bucket = 2 } }
"DELETE /order" = { priority = "cancel", cost = { bucket = 0.5 } }
"#;
/// How far the clock moves while the ledger is filled.
const FILLING: Duration = secs(20);
/// These follow from rules, which may improve, and not from what is stored.
const DERIVED: [&str; 3] = ["ceilings", "problems", "text"];

fn process(store: &Store, venue: &str) -> LimiterBuilder {
    Limiter::builder("api").config(&Config::parse(venue).unwrap()).store(store.clone())
}

fn spent() -> Call {
    Call::get("/sliding").api_key("key")
}

fn looping() -> Call {
    Call::post("/order?symbol=BTC").bot("looper")
}

fn banned() -> Call {
    Call::get("/sliding").account("banned")
}

fn with_nonce(nonce: u32) -> Call {
    Call::post("/nonce").body(format!("nonce={nonce}")).api_key("key").signed()
}

/// Processes with calls that are out, and one that waits.
pub(super) struct AtWork {
    bench: Bench,
    _out: [Permit; 2],
    _waiting: Queued,
}

impl AtWork {
    pub(super) fn snapshot(&self) -> Value {
        serde_json::to_value(self.bench.limiter.snapshot().unwrap()).unwrap()
    }

    pub(super) fn record_history(&self) -> Value {
        shown(&self.bench.limiter.record_history())
    }
}

fn shown(history: &History) -> Value {
    let events: Vec<_> = history.events(secs(86_400)).unwrap().iter().map(Event::json).collect();
    json!({ "events": events, "usage": history.usage(secs(900), 3).unwrap() })
}

/// A new process finds the old events and usage, and records none of them again.
pub(super) fn check_history(store: &Store, seen: &Value) {
    let clock = ManualClock::new();
    clock.advance(FILLING);
    assert!(seen["events"].as_array().unwrap().len() > 5 && seen["usage"][0]["bots"][0]["spent"].is_array());
    assert_includes(
        &shown(&Bench::on(&clock, process(store, VENUE)).limiter.record_history()),
        seen,
        "history",
    );
}

pub(super) fn fill(store: &Store) -> AtWork {
    let bench = Bench::new(process(store, VENUE).bot("first"));
    let clock = &bench.clock;
    // The venue's clock becomes known, and each call seems to cost 3.
    for calls in 1..=15 {
        clock.advance(secs(1));
        let time = clock.now().duration_since(UNIX_EPOCH).unwrap().as_millis();
        let (used, body) = ((40 + 3 * calls).to_string(), format!(r#"{{"time":{time}}}"#));
        bench.answer(Call::get("/fixed"), 200, &[("x-used", &used)], &body);
    }
    for _ in 0..5 {
        bench.answer(Call::get("/down"), 503, &[], "");
    }
    clock.advance(secs(5));
    let probe = bench.take(Call::get("/down"));

    bench.answer(Call::get("/quota"), 200, &[("x-left", "140")], "");
    let allowance = [("x-ratelimit-remaining", "7"), ("x-ratelimit-reset", "600")];
    bench.answer(Call::get("/guessed"), 200, &allowance, "");
    bench.answer(Call::get("/guessed"), 429, &[("retry-after", "900")], "");
    bench.answer(banned(), 418, &[], "");
    bench.refusal(banned());
    for _ in 0..5 {
        bench.answer(looping(), 400, &[], "");
    }
    ok(bench.take(with_nonce(7)));
    ok(bench.take(Call::get("/unlisted")));
    ok(bench.take(Call::delete("/order?symbol=ETH")));

    let stricter = Bench::on(clock, process(store, &VENUE.replace("limit = 3,", "limit = 2,")).bot("second"));
    ok(bench.take(spent()));
    ok(stricter.take(spent()));
    let observer = Bench::on(clock, process(store, VENUE).bot("observer").observe());
    ok(observer.take(spent()));
    for other in &[stricter, observer] {
        other.limiter.flush_blocking();
    }

    bench.answer(Call::get("/blocked").bot("blocked"), 403, &[], "");
    bench.answer(with_nonce(1).api_key("dead"), 401, &[], "");
    let (out, waiting) = (bench.take(Call::get("/fixed")), bench.queue(spent().max_wait(secs(7_200))));
    bench.limiter.flush_blocking();
    assert_eq!(clock.now(), ManualClock::new().now() + FILLING);
    assert_eq!(bench.limiter.snapshot().unwrap().calls.admitted, 39, "the record of usage has every call");
    AtWork { bench, _out: [probe, out], _waiting: waiting }
}

/// A new process sees what the old ones saw, and its calls find the records that theirs made.
pub(super) fn check(store: &Store, seen: &Value) {
    let clock = ManualClock::new();
    clock.advance(FILLING);
    let bench = Bench::on(&clock, process(store, VENUE));
    assert_includes(&serde_json::to_value(bench.limiter.snapshot().unwrap()).unwrap(), seen, "snapshot");

    for (call, kind) in [
        (spent(), ErrorKind::Budget),
        (Call::get("/guessed"), ErrorKind::Paused),
        (banned(), ErrorKind::Banned),
        (with_nonce(6), ErrorKind::Overtaken),
    ] {
        assert_eq!(bench.refusal(call).kind(), kind);
    }
    assert!(bench.wait_time(looping()) > Duration::ZERO);
    let pools = || bench.limiter.snapshot().unwrap().pools.len();
    let before = pools();
    for call in [Call::get("/fixed"), Call::get("/quota"), Call::delete("/order?symbol=ETH")] {
        ok(bench.take(call));
    }
    assert_eq!(pools(), before, "a call has begun a new record beside its old one");
}

/// Later versions may add fields.
fn assert_includes(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            let stored = fields.iter().filter(|(name, _)| !DERIVED.contains(&name.as_str()));
            for (name, then) in stored {
                assert_includes(&now[name], then, &format!("{path}.{name}"));
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            for (now, then) in now.iter().zip(then) {
                assert_includes(now, then, &format!("{path}[]"));
            }
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}
