//! An earned quota delays entries only on the venue's recent word, and never delays a cancel or an exit.

use std::time::Duration;

use tidegate::{Call, Config, Limiter, Verdict};

use crate::bench::{Bench, secs};

const VENUE: &str = r#"
[venues.api]
pools.weight = { limit = 1200, period = "1m" }

[venues.api.pools.actions]
shape = "earned"
limit = 10000
period = "10s"
floor = 100
per = "account"
penalties = { message = "Action already expired", times = 5 }
reported_by = [
  { route = "POST /info?type=userRateLimit", limit = "nRequestsCap + nRequestsSurplus", used = "nRequestsUsed" },
  { message = "cumulative requests sent ({used} > {limit})" },
]

[venues.api.routes]
"POST /info?type=userRateLimit" = { priority = "market", mutating = false, cost = { weight = 20 } }
"POST /exchange?type=order" = { priority = ["r => exit", "order"], serves_exits = "r", cost = { weight = 1, actions = "n" } }
"POST /exchange?type=cancel" = { priority = "cancel", cost = { weight = 1, actions = 1 } }

[venues.api.reply]
code = "status"
ok = "ok"
message = "response"
rules = [
  { message = "Too many cumulative requests", verdict = "rate_limited", pauses = "actions" },
  { message = "Action already expired", verdict = "clock_skew" },
]
"#;
const OK: &str = r#"{"status":"ok"}"#;
const SPENT: &str =
    r#"{"status":"err","response":"Too many cumulative requests sent (12001 > 12000) for volume $2000"}"#;

fn api() -> Bench {
    Bench::new(Limiter::builder("api").config(&Config::parse(VENUE).unwrap()))
}

fn action(fields: &str) -> Call {
    Call::post("/exchange").body(format!("{{{fields}}}")).api_key("ann")
}

fn entries(count: u32) -> Call {
    action(&format!(r#""type":"order","n":{count}"#))
}

fn exit() -> Call {
    action(r#""type":"order","n":1,"r":true"#)
}

fn cancel() -> Call {
    action(r#""type":"cancel""#)
}

fn ask() -> Call {
    Call::post("/info").body(r#"{"type":"userRateLimit"}"#).api_key("ann")
}

fn state(bench: &Bench, used: u64, cap: u64) {
    let body = format!(r#"{{"nRequestsUsed":{used},"nRequestsCap":{cap},"nRequestsSurplus":0}}"#);
    bench.answer(ask(), 200, &[], &body);
}

fn warnings(bench: &Bench) -> Vec<String> {
    let notices = bench.limiter.snapshot().unwrap().notices.into_iter();
    notices.filter(|notice| notice.kind == "low_quota").map(|notice| notice.text).collect()
}

#[test]
fn an_estimate_delays_nothing() {
    for is_stated in [false, true] {
        let bench = api();
        if is_stated {
            state(&bench, 9_000, 10_000);
        }
        for _ in 0..30 {
            assert_eq!(bench.answer(entries(1_000), 200, &[], OK).verdict(), Verdict::Ok);
        }
        assert_eq!(warnings(&bench)[0].contains("own count"), !is_stated);
    }
}

#[test]
fn the_venues_figures_replace_the_files_and_warn_well_before_the_end() {
    let bench = api();
    state(&bench, 40_000_000, 900_000_000);
    assert_eq!((bench.pool("actions").used, bench.pool("actions").limit), (4e7, 9e8));
    bench.answer(ask(), 200, &[], r#"{"nRequestsUsed":5,"nRequestsCap":"?","nRequestsSurplus":500}"#);
    assert_eq!((bench.pool("actions").used, warnings(&bench).len()), (4e7, 0));
    state(&bench, 10_000, 12_000);
    assert!(warnings(&bench)[0].contains("about 2000 of 12000 left"), "{:?}", warnings(&bench));
}

#[test]
fn a_low_figure_slows_only_entries_until_it_is_old_or_a_better_one_comes() {
    let bench = api();
    state(&bench, 9_950, 10_000);
    bench.answer(entries(1), 200, &[], OK);
    assert_eq!(bench.wait_time(entries(1)), secs(10));
    let mut waiting = bench.queue(entries(1));
    for call in [exit(), exit(), cancel(), cancel()] {
        bench.answer(call, 200, &[], OK);
    }
    assert!(!waiting.is_decided());
    state(&bench, 9_955, 15_000);
    bench.finish(waiting.permit().unwrap(), 200, &[], OK);

    state(&bench, 14_950, 15_000);
    bench.clock.advance(secs(60));
    for _ in 0..5 {
        bench.answer(entries(1), 200, &[], OK);
    }
}

#[test]
fn a_spent_quota_lets_cancels_and_exits_go_and_ends_when_the_venue_accepts_again() {
    let bench = api();
    bench.answer(entries(1), 200, &[], OK);
    bench.clock.advance(secs(3));
    assert_eq!(bench.answer(entries(1), 200, &[], SPENT).verdict(), Verdict::RateLimited);
    assert_eq!((bench.pool("actions").used, bench.pool("actions").limit), (12_001.0, 12_000.0));
    bench.answer(cancel(), 200, &[], OK);
    assert_eq!(bench.wait_time(entries(1)), secs(7), "the venue's next turn");

    bench.answer(exit(), 200, &[], SPENT);
    assert_eq!(
        [entries(1), exit(), cancel()].map(|call| bench.wait_time(call)),
        [secs(10), Duration::ZERO, Duration::ZERO]
    );
    bench.clock.advance(secs(10));
    for _ in 0..5 {
        bench.answer(entries(1), 200, &[], OK);
    }
}

#[test]
fn a_refusal_that_does_not_name_the_quota_does_not_spend_it() {
    let bench = api();
    bench.answer(entries(1), 429, &[("retry-after", "1")], "");
    assert_eq!((bench.pool("actions").used, warnings(&bench).len()), (1.0, 0));
}

#[test]
fn an_expired_action_costs_five_times_in_the_quota_alone() {
    let bench = api();
    bench.answer(entries(3), 200, &[], r#"{"status":"err","response":"Action already expired"}"#);
    assert_eq!((bench.pool("actions").used, bench.pool("weight").used), (15.0, 1.0));
}

#[test]
fn a_figure_is_wanted_at_first_and_then_as_the_quota_is_used() {
    let bench = api();
    let is_wanted = || bench.limiter.wanted_report(&entries(1)).unwrap().is_some();
    assert_eq!(bench.limiter.wanted_report(&ask()).unwrap().unwrap(), "POST /info?type=userRateLimit");
    bench.answer(ask(), 502, &[], "");
    assert!(!is_wanted(), "a failed request is not repeated at once");
    bench.clock.advance(secs(60));
    assert!(is_wanted());

    state(&bench, 7_900, 10_000);
    bench.clock.advance(secs(30));
    bench.answer(entries(999), 200, &[], OK);
    assert!(!is_wanted());
    bench.answer(entries(1), 200, &[], OK);
    assert!(is_wanted(), "half of what was above the floor is gone");

    state(&bench, 8_900, 1_000_000);
    bench.clock.advance(secs(3_600));
    assert!(!is_wanted(), "nothing was spent");
    bench.answer(entries(1), 200, &[], OK);
    assert!(is_wanted());
}

#[test]
fn a_quota_that_was_only_asked_about_is_forgotten_after_a_day() {
    for (has_traded, used) in [(false, 0.0), (true, 501.0)] {
        let bench = api();
        state(&bench, 500, 20_000);
        if has_traded {
            bench.answer(entries(1), 200, &[], OK);
        }
        bench.clock.advance(secs(25 * 3_600));
        assert_eq!(bench.pool("actions").used, used);
    }
}
