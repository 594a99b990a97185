//! Tests of the health summary: each problem shows while it lasts, in words that name its cause, and not otherwise.

use std::time::Duration;

use tidegate::{Call, Limiter, Pool, Priority, Problem, ProblemKind, Reply, Verdict};

use crate::bench::{Bench, any, cancel, candles, headers, millis, ok, order, secs};

const CLOCK_SKEW: &str = r#"{"code":-1021,"msg":"Timestamp for this request is outside of the recvWindow."}"#;
const NO_FUNDS: &str = r#"{"code":-2010,"msg":"Account has insufficient balance for key SECRET."}"#;

fn problems(bench: &Bench) -> Vec<Problem> {
    bench.limiter.snapshot().unwrap().problems
}

fn kinds(bench: &Bench) -> Vec<ProblemKind> {
    problems(bench).iter().map(|problem| problem.kind).collect()
}

#[track_caller]
fn only_text(bench: &Bench) -> String {
    let [problem] = &problems(bench)[..] else { panic!("{:#?}", problems(bench)) };
    problem.text.clone()
}

fn reject(bench: &Bench, call: Call, status: u16, body: &str) {
    bench.answer(call, status, &[], body);
    bench.clock.advance(millis(300));
}

/// Answers with the time of a venue whose clock is `lag_ms` behind ours.
fn answer_late(bench: &Bench, call: Call, lag_ms: i64, status: u16, body: &str) {
    let (now, lag) = (bench.clock.now(), Duration::from_millis(lag_ms.unsigned_abs()));
    let date = httpdate::fmt_http_date(if lag_ms > 0 { now - lag } else { now + lag });
    bench.take(call).finish(Reply::new(status, &headers(&[("date", &date)]), body));
    bench.clock.advance(millis(300));
}

#[test]
fn everyday_failures_are_no_problem() {
    let bench = Bench::binance();
    for number in 0..200 {
        let (status, body) = if number % 10 == 0 { (400, NO_FUNDS) } else { (200, "{}") };
        reject(&bench, order(&number.to_string()), status, body);
        reject(&bench, cancel("filled"), 400, r#"{"code":-2011,"msg":"Unknown order sent."}"#);
        assert_eq!(problems(&bench), []);
    }
}

/// freqtrade sets the margin type and the leverage before each order, and a market maker's quotes often cross the book.
#[test]
fn a_setting_that_is_unchanged_and_a_post_only_order_that_would_trade_are_no_problem() {
    let unchanged = r#"{"code":-4046,"msg":"No need to change margin type."}"#;
    let crossing = r#"{"code":-2010,"msg":"Order would immediately match and take."}"#;
    let not_modified = r#"{"retCode":110043,"retMsg":"leverage not modified"}"#;
    let would_execute = r#"{"result":"success","sendStatus":{"status":"postWouldExecute"}}"#;
    for (venue, path, status, body) in [
        ("binance-usdm", "/fapi/v1/marginType", 400, unchanged),
        ("binance-usdm", "/fapi/v1/order", 400, r#"{"code":-5022}"#),
        ("binance", "/api/v3/order", 400, crossing),
        ("bybit", "/v5/position/set-leverage", 200, not_modified),
        ("gate", "/api/v4/spot/orders", 400, r#"{"label":"POC_FILL_IMMEDIATELY"}"#),
        ("kraken-futures", "/derivatives/api/v3/sendorder", 200, would_execute),
    ] {
        let bench = Bench::new(Limiter::builder(venue));
        for price in 1..=6 {
            let outcome = bench.answer(Call::post(format!("{path}?price={price}")), status, &[], body);
            assert_eq!(outcome.verdict(), Verdict::Permanent, "{body}");
            bench.clock.advance(secs(1));
        }
        assert_eq!(problems(&bench), [], "{body}");
    }

    let bench = Bench::new(Limiter::builder("hyperliquid"));
    let error = "Post only order would have immediately matched, bbo was 100@101. asset=0";
    let body = format!(r#"{{"status":"ok","response":{{"data":{{"statuses":[{{"error":"{error}"}}]}}}}}}"#);
    for price in 1..=6 {
        let order = format!(r#"{{"action":{{"type":"order","orders":[{{"p":"{price}"}}]}}}}"#);
        let outcome = bench.answer(Call::post("/exchange").body(order), 200, &[], &body);
        assert_eq!((outcome.verdict(), problems(&bench)), (Verdict::Permanent, vec![]));
    }
}

/// Scenario 65.
#[test]
fn a_wrong_clock_is_named_with_its_offset_and_its_cure_until_it_is_set() {
    for (lag_ms, words) in [(3_000, "3s ahead of"), (-7_000, "7s behind")] {
        let bench = Bench::new(Limiter::builder("binance").bot("grid"));
        for number in 0..8 {
            answer_late(&bench, order(&number.to_string()), lag_ms, 400, CLOCK_SKEW);
        }
        let text = format!("The clock of the machine that runs bot `grid` is about {words} binance's");
        assert!(only_text(&bench).starts_with(&text), "{}", only_text(&bench));
        assert!(problems(&bench)[0].advice.as_ref().unwrap().contains("timedatectl set-ntp true"));
        let clock = bench.limiter.snapshot().unwrap().clock.unwrap();
        assert!(clock.ahead_ms.abs_diff(lag_ms) <= clock.margin_ms && clock.margin_ms < 300, "{clock:?}");

        bench.clock.advance(secs(10));
        for number in 8..13 {
            answer_late(&bench, order(&number.to_string()), 0, 200, "{}");
        }
        assert_eq!(problems(&bench), []);
    }
}

#[test]
fn a_wrong_clock_shows_before_any_call_has_failed_and_a_slow_reply_is_not_taken_for_one() {
    let bench = Bench::new(Limiter::builder("binance"));
    for _ in 0..10 {
        let (permit, date) = (bench.take(candles()), httpdate::fmt_http_date(bench.clock.now()));
        bench.clock.advance(secs(5));
        permit.finish(Reply::new(200, &headers(&[("date", &date)]), "[]"));
        answer_late(&bench, candles(), 600, 200, "[]");
    }
    assert_eq!(problems(&bench), []);
    for _ in 0..10 {
        answer_late(&bench, candles(), 30_000, 200, "[]");
    }
    assert!(only_text(&bench).ends_with("30s ahead of binance's, which can make signed calls fail."));
}

#[test]
fn the_only_call_of_a_short_script_shows_a_wrong_clock_or_a_blocked_country() {
    let bench = Bench::binance();
    answer_late(&bench, candles(), 3_000, 200, "[]");
    assert_eq!(problems(&bench), [], "one server of the venue's may have the wrong time");
    answer_late(&bench, order("only"), 3_000, 400, CLOCK_SKEW);
    assert!(only_text(&bench).ends_with("ahead of binance's, which makes signed calls fail."));

    let bench = Bench::new(Limiter::builder("binance").bot("cron"));
    reject(&bench, candles(), 451, "<html>Unavailable</html>");
    let text = "binance has rejected the last call by bot `cron` to GET /api/v3/klines, with HTTP 451.";
    assert_eq!(only_text(&bench), text);
}

#[test]
fn rejected_timestamps_are_not_blamed_on_a_clock_that_is_right() {
    let bench = Bench::binance();
    for number in 0..3 {
        reject(&bench, order(&number.to_string()), 400, CLOCK_SKEW);
    }
    assert_eq!(kinds(&bench), [ProblemKind::CallsRejected]);
}

/// Scenario 67.
#[test]
fn a_venue_that_answers_451_to_everything_shows_at_once_after_a_long_healthy_run() {
    let bench = Bench::new(Limiter::builder("binance").bot("grid"));
    let answer = |status, calls| (0..calls).for_each(|_| reject(&bench, candles(), status, r#"{"code":0}"#));
    (0..2_000).for_each(|_| reject(&bench, candles(), 200, "[]"));
    answer(451, 50);
    let text =
        "binance has rejected 50 of the last 150 calls by bot `grid` to GET /api/v3/klines, with HTTP 451.";
    assert_eq!(only_text(&bench), text);
    assert!(problems(&bench)[0].advice.as_ref().unwrap().contains("does not serve the country"));
    (0..5).for_each(|_| reject(&bench, candles(), 200, "[]"));
    assert_eq!(problems(&bench), []);
}

#[test]
fn a_bot_that_calls_seldom_is_seen_to_fail_and_one_that_has_stopped_is_forgotten() {
    let bench = Bench::new(Limiter::builder("binance"));
    for _ in 0..20 {
        bench.clock.advance(secs(120));
        reject(&bench, candles(), 200, "[]");
    }
    for _ in 0..6 {
        bench.clock.advance(secs(120));
        reject(&bench, candles(), 451, "{}");
    }
    assert_eq!(kinds(&bench), [ProblemKind::CallsRejected]);
    bench.clock.advance(secs(301));
    assert_eq!(problems(&bench), []);
}

#[test]
fn one_failing_route_shows_among_healthy_bots_without_the_venues_message() {
    let bench = Bench::binance();
    for number in 0..3 {
        (0..30).for_each(|_| drop(bench.answer(candles().bot("poor"), 200, &[], "[]")));
        reject(&bench, order(&number.to_string()).bot("rich"), 200, "{}");
        reject(&bench, order(&number.to_string()).bot("poor"), 400, NO_FUNDS);
    }
    let text = "binance has rejected 3 of the last 3 calls by bot `poor` to POST /api/v3/order, with HTTP 400 and \
                code -2010.";
    assert_eq!(only_text(&bench), text);
}

/// Scenario 67.
#[test]
fn refusals_show_with_their_cause_and_through_the_calls_that_pass_between_them() {
    let bench = Bench::new(Limiter::builder("api").pool("calls", Pool::sliding(229, secs(20))).bot("greedy"));
    assert_eq!((0..546).filter_map(|_| bench.limiter.try_acquire(any()).ok().map(ok)).count(), 229);
    let text = "Tidegate has refused 317 of the last 546 calls by bot `greedy` on api, because pool `calls` had no \
                budget left within their longest wait.";
    assert_eq!(only_text(&bench), text);
    bench.clock.advance(secs(21));
    (0..100).for_each(|_| ok(bench.take(any())));
    assert_eq!(kinds(&bench), [ProblemKind::CallsRefused]);
    bench.clock.advance(secs(90));
    assert_eq!(problems(&bench), []);
}

#[test]
fn a_ban_is_one_problem_however_many_calls_meet_it_and_names_who_spent_most() {
    let bench = Bench::new(Limiter::builder("binance-usdm"));
    let read = |bot: &str| Call::get("/fapi/v1/klines?symbol=BTCUSDT").bot(bot);
    (0..60).for_each(|_| ok(bench.take(read("backfill"))));
    let out: Vec<_> = (0..5).map(|_| bench.take(Call::delete("/fapi/v1/order").bot("grid"))).collect();
    for permit in out {
        bench.finish(permit, 418, &[("retry-after", "120")], r#"{"code":-1003}"#);
    }
    (0..50).for_each(|_| drop(bench.refusal(read("grid"))));
    let text = "binance-coinm/binance-usdm has banned ip=default for 2m, after a call by bot `grid`. Bot `backfill` had \
                spent the most of pool `weight`.";
    assert_eq!(only_text(&bench), text);
    bench.limiter.resume().unwrap();
    assert_eq!(problems(&bench), []);
}

#[test]
fn a_bot_that_has_spent_little_is_not_blamed_for_a_ban() {
    let bench = Bench::binance();
    (0..10).for_each(|_| ok(bench.take(candles().bot("quiet"))));
    bench.answer(candles().bot("grid"), 418, &[("retry-after", "120")], r#"{"code":-1003}"#);
    assert_eq!(only_text(&bench), "binance has banned ip=default for 2m, after a call by bot `grid`.");
}

#[test]
fn a_pause_in_every_minute_is_one_event() {
    let bench = Bench::new(Limiter::builder("binance"));
    for _ in 0..10 {
        bench.answer(candles(), 429, &[("retry-after", "5")], r#"{"code":-1003}"#);
        for _ in 0..6 {
            bench.limiter.record_history();
            bench.clock.advance(secs(10));
        }
    }
    let events = bench.limiter.record_history().events(secs(3_600)).unwrap();
    assert_eq!(events.iter().filter(|event| event.kind == ProblemKind::Paused).count(), 1, "{events:#?}");
}

#[test]
fn an_exit_that_waits_or_is_refused_is_a_problem() {
    let exit = || any().priority(Priority::Exit).bot("grid");
    let bench = Bench::with(Pool::sliding(1, secs(10)));
    ok(bench.take(exit()));
    let mut waiting = bench.queue(exit());
    assert_eq!(problems(&bench), []);
    bench.clock.advance(secs(2));
    assert!(only_text(&bench).starts_with("An exit of bot `grid` on api is waiting, because pool `calls`"));
    bench.clock.advance(secs(8));
    ok(waiting.permit().unwrap());
    assert_eq!(only_text(&bench), "An exit of bot `grid` on api had to wait for 10s.");
    bench.refusal(exit());
    assert_eq!(only_text(&bench), "An exit of bot `grid` on api was refused, and not sent.");
    bench.clock.advance(secs(90));
    assert_eq!(problems(&bench), []);
}

#[test]
fn an_outage_is_one_problem_before_and_after_its_breaker_opens() {
    let bench = Bench::binance();
    for _ in 0..3 {
        bench.take(candles()).lost();
    }
    assert!(only_text(&bench).starts_with("binance seems to be down: 3 of the last 3 calls"));
    while let Ok(permit) = bench.limiter.try_acquire(candles()) {
        bench.finish(permit, 503, &[], "");
    }
    (0..20).for_each(|_| drop(bench.refusal(candles())));
    assert!(only_text(&bench).contains("GET /api/v3/klines keep failing"));
    assert_eq!(problems(&bench)[0].ends_in, None, "the next probe is not the end of an outage");
}

#[test]
fn a_pause_and_a_learned_limit_are_problems_of_lesser_severity() {
    let bench = Bench::binance();
    let limits = r#"{"rateLimits":[{"rateLimitType":"REQUEST_WEIGHT","interval":"MINUTE","intervalNum":1,"limit":1200}]}"#;
    bench.answer(Call::get("/api/v3/exchangeInfo"), 200, &[], limits);
    assert_eq!(only_text(&bench), "On binance, pool `weight` has a limit of 1200, where 6000 is configured.");
    assert_eq!(problems(&bench)[0].severity.as_str(), "info");

    let bench = Bench::new(Limiter::builder("binance").bot("grid"));
    bench.answer(candles(), 429, &[("retry-after", "5")], r#"{"code":-1003}"#);
    let text = only_text(&bench);
    assert!(text.starts_with("binance refused a call by bot `grid` for its rate, so pool"), "{text}");
    assert_eq!(problems(&bench)[0].severity.as_str(), "warning");
}
