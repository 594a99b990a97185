//! APIs whose limits we can only guess, or learn from generic headers.

use tidegate::{Call, ErrorKind, Limiter, ManualClock, Pool, Priority, Route, Store};
use tidegate_sim::{Hint, Limit, Network, Plain};

use crate::bench::{Bench, any, millis, ok, secs};
use crate::world::{Demand, World};

/// The share of a hidden limit that is used, and the share of calls refused, after five minutes to settle.
fn settled(seed: u64, exchange: Plain, per_second: f64, pool: Pool) -> (f64, f64) {
    let mut world = World::new(seed, exchange, move || Limiter::builder("api").pool("calls", pool.clone()));
    world.network = Network::new(seed, millis(5), millis(80));
    for process in 0..3 {
        world.add(Demand { process, ..Demand::endless(process, "/", 6) });
    }
    world.run(secs(300));
    let before = world.stats();
    world.run(secs(400));
    let after = world.stats();
    let (accepted, refused) =
        ((after.accepted - before.accepted) as f64, (after.refused - before.refused) as f64);
    (accepted / 400.0 / per_second, refused / (accepted + refused))
}

#[test]
fn an_adaptive_pool_settles_near_a_hidden_limit_from_a_quarter_of_it_and_from_twice_it() {
    let period = secs(2);
    let hidden = [
        Limit::Sliding { limit: 40, period },
        Limit::Fixed { limit: 40, period },
        Limit::Bucket { capacity: 40, refill: 40, period },
    ];
    for (seed, (limit, start)) in (0..).zip(hidden.into_iter().flat_map(|limit| [(limit, 10), (limit, 80)])) {
        let (used, refused) =
            settled(seed, Plain::new(limit), 20.0, Pool::sliding(start, period).adaptive(2, 200, 2));
        println!("{limit:?} from {start}: {:.1}% used, {:.2}% refused", used * 100.0, refused * 100.0);
        assert!(used >= 0.8 && refused < 0.01, "{limit:?} from {start}: {used} used, {refused} refused");
    }
}

#[test]
fn a_pool_that_does_not_adapt_fails_the_same_test() {
    let hidden = || Plain::new(Limit::Sliding { limit: 40, period: secs(2) });
    assert!(settled(0, hidden(), 20.0, Pool::sliding(10, secs(2))).0 < 0.8);
    assert!(settled(0, hidden(), 20.0, Pool::sliding(80, secs(2))).1 > 0.01);
}

#[test]
fn an_adaptive_pool_keeps_between_its_bounds_and_does_not_grow_while_idle() {
    let bench = Bench::with(Pool::sliding(10, secs(1)).adaptive(4, 12, 1));
    let each_second = |step: &dyn Fn()| {
        for _ in 0..40 {
            step();
            bench.clock.advance(secs(2));
        }
        bench.pool("calls").limit
    };
    assert_eq!(each_second(&|| ok(bench.take(any()))), 10.0);
    assert_eq!(each_second(&|| _ = bench.exhaust(any)), 12.0);
    assert_eq!(each_second(&|| _ = bench.answer(any(), 429, &[("retry-after", "1")], "")), 4.0);
}

#[test]
fn a_learned_limit_does_not_outlive_the_bounds_that_allowed_it() {
    let (clock, store) = (ManualClock::new(), Store::memory());
    let start = |pool| Bench::on(&clock, Limiter::builder("api").pool("calls", pool).store(store.clone()));
    let eager = start(Pool::sliding(10, secs(1)).adaptive(1, 50, 10));
    for _ in 0..20 {
        eager.exhaust(any);
        clock.advance(secs(1));
    }
    assert_eq!(eager.pool("calls").limit, 50.0);
    assert_eq!(start(Pool::sliding(10, secs(1))).exhaust(any), 10);
}

#[test]
fn generic_headers_keep_a_far_too_generous_guess_from_being_refused() {
    for hint in [Hint::XRateLimit, Hint::Ietf] {
        let exchange = Plain::new(Limit::Fixed { limit: 100, period: secs(10) }).hinting(hint);
        let (used, refused) = settled(1, exchange, 10.0, Pool::sliding(1_000, secs(1)).generic_headers());
        assert!(used >= 0.8 && refused == 0.0, "{hint:?}: {used} used, {refused} refused");
    }
}

#[test]
fn every_common_form_of_the_headers_is_read() {
    let forms: [&[(&str, &str)]; 9] = [
        &[("x-ratelimit-remaining", "2"), ("x-ratelimit-reset", "41")],
        &[("x-rate-limit-remaining", "2"), ("x-rate-limit-reset", "1800000041")],
        &[("x-ratelimit-remaining", "2.0"), ("x-ratelimit-reset", "1800000041000")],
        &[("x-ratelimit-remaining", "2"), ("x-ratelimit-reset", "Fri, 15 Jan 2027 08:00:41 GMT")],
        &[
            ("x-ratelimit-remaining-day", "900"),
            ("x-ratelimit-remaining-minute", "2"),
            ("x-ratelimit-reset-minute", "41"),
        ],
        &[("ratelimit-remaining", "2"), ("ratelimit-reset", "41")],
        &[("ratelimit", "limit=900, remaining=2, reset=41")],
        &[("ratelimit", r#""short";r=19;t=1, "long";r=2;t=41"#)],
        &[("ratelimit", r#""long";r=2;t=41"#), ("ratelimit", "garbage;r=;t=")],
    ];
    for form in forms {
        let bench = Bench::with(Pool::sliding(100, secs(1)).generic_headers());
        bench.answer(any(), 200, form, "");
        assert_eq!((bench.exhaust(any), bench.wait_time(any())), (2, secs(41)), "{form:?}");
    }
}

#[test]
fn retry_after_wins_over_a_reset_and_an_absurd_reset_is_not_believed() {
    let wait = |headers: &[(&str, &str)]| {
        Bench::with(Pool::sliding(100, secs(1)).generic_headers())
            .answer(any(), 429, headers, "")
            .retry_after()
    };
    assert_eq!(wait(&[("ratelimit", "a;r=0;t=41")]), Some(secs(41)));
    assert_eq!(wait(&[("ratelimit", "a;r=0;t=41"), ("retry-after", "7")]), Some(secs(7)));
    assert_eq!(wait(&[("ratelimit", "a;r=0;t=99999999")]), Some(secs(1)));
}

#[test]
fn a_pause_doubles_while_the_first_call_after_it_is_refused_again() {
    let bench = Bench::with(Pool::sliding(100, secs(1)));
    for expected in [1, 2, 4, 8] {
        bench.answer(any(), 429, &[], "");
        let refusal = bench.refusal(any());
        assert_eq!((refusal.kind(), refusal.retry_after().unwrap().as_secs()), (ErrorKind::Paused, expected));
        bench.clock.advance(secs(expected + 1));
    }
    ok(bench.take(any()));
    bench.answer(any(), 429, &[], "");
    assert_eq!(bench.wait_time(any()).as_secs(), 1);
}

/// Scenario 8, its second half.
#[test]
fn a_body_field_chooses_the_route_and_the_reply_sets_the_final_cost() {
    let fills = Route::new(Priority::History)
        .cost("weight", 20)
        .on_success("weight", ["20 + floor(count(body) / 20)"]);
    let builder = Limiter::builder("dex")
        .pool("weight", Pool::sliding(1_200, secs(60)))
        .route("POST /info", Route::new(Priority::Account).cost("weight", 30))
        .route("POST /info?type=l2Book|allMids", Route::new(Priority::Market).cost("weight", 2))
        .route("POST /info?type=userFills", fills);
    let bench = Bench::new(builder);
    let info = |kind: &str| Call::post("/info").body(format!(r#"{{"type":"{kind}"}}"#));
    let spent = |kind, reply: &str| {
        let before = bench.pool("weight").used;
        bench.answer(info(kind), 200, &[], reply);
        bench.pool("weight").used - before
    };
    let rows = format!("[{}]", vec![r#"{"px":"100000.0","sz":"0.5"}"#; 450].join(","));
    assert_eq!([spent("allMids", "{}"), spent("meta", "{}"), spent("userFills", &rows)], [2.0, 30.0, 42.0]);
}
