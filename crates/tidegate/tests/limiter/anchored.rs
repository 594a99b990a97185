//! A window that starts at the first request is filled, and never overrun, whoever opened it.

use std::time::{Duration, UNIX_EPOCH};

use tidegate::{Call, Config, Limiter, LimiterBuilder};
use tidegate_sim::{Exchange, Request, Response, Stats};

use crate::bench::{Bench, millis, ok, secs};
use crate::world::{Demand, World};

const LIMIT: u64 = 2_000;
const PERIOD: Duration = secs(30);
const VENUE: &str = r#"
[venues.api.pools.weight]
shape = "anchored"
limit = 2000
period = "30s"
floor = 10
remaining_header = "x-left"
limit_header = "x-limit"
window_end_header = "x-reset"
reset_format = "milliseconds_left"

[venues.api.routes]
"GET /book" = { priority = "market", cost = 4 }
"GET /order" = { priority = "order", cost = 4 }
"GET /cancel" = { priority = "cancel", cost = 4 }
"#;

fn builder(venue: &str) -> LimiterBuilder {
    Limiter::builder("api").config(&Config::parse(venue).unwrap())
}

#[derive(Default)]
struct Api {
    /// What another program spends at once, opening each window the moment that the last one ends.
    outsider: u64,
    /// Each window's end, and what was spent in it.
    windows: Vec<(Duration, u64)>,
    refused: u64,
}

impl Exchange for Api {
    fn handle(&mut self, now: Duration, _: &Request) -> Response {
        match self.windows.last() {
            None => {
                self.windows.push((now + if self.outsider > 0 { secs(11) } else { PERIOD }, self.outsider))
            }
            Some((end, _)) if *end > now => {}
            Some((end, _)) => {
                self.windows.push((PERIOD + if self.outsider > 0 { *end } else { now }, self.outsider))
            }
        }
        let (end, used) = self.windows.last_mut().unwrap();
        let fits = *used + 4 <= LIMIT;
        *if fits { &mut *used } else { &mut self.refused } += 4;
        let reply =
            http::Response::builder().status(if fits { 200 } else { 429 }).header("x-left", LIMIT - *used);
        reply.header("x-reset", (*end - now).as_millis().to_string()).body(b"{}".into()).unwrap()
    }

    fn stats(&self) -> Stats {
        Stats::default()
    }
}

#[test]
fn readers_fill_an_anchored_window_and_delay_no_order_whoever_opens_it() {
    for (seed, outsider) in [(1, 0), (2, 0), (3, 1_200)] {
        let mut world = World::new(seed, Api { outsider, ..Api::default() }, || builder(VENUE));
        for process in 0..3 {
            world.add(Demand { process, ..Demand::endless(format!("reader{process}"), "/book", 8) });
        }
        for (bot, rest) in [("order", secs(3)), ("cancel", secs(4))] {
            world.add(Demand { process: 3, rest, ..Demand::endless(bot, format!("/{bot}"), 1) });
        }
        world.run(secs(215));
        let whole = &world.exchange.windows[1..world.exchange.windows.len() - 1];
        let used: u64 = whole.iter().map(|(_, used)| used).sum();
        let elapsed = (whole[whole.len() - 1].0 - world.exchange.windows[0].0).as_secs_f64();
        let share = used as f64 / LIMIT as f64 * PERIOD.as_secs_f64() / elapsed;
        assert!(share >= 0.97, "seed {seed}: {share} in {whole:?}");
        assert_eq!(world.exchange.refused, 0, "seed {seed}");
        assert_eq!(["order", "cancel"].map(|bot| world.served[bot].longest_wait), [Duration::ZERO; 2]);
    }
}

#[test]
fn an_anchored_window_resets_in_full_when_its_header_says_in_any_format() {
    for format in ["milliseconds_left", "seconds_left", "unix_time"] {
        let bench = Bench::new(builder(&VENUE.replace("milliseconds_left", format)));
        let end = (bench.clock.now() + secs(5)).duration_since(UNIX_EPOCH).unwrap().as_millis().to_string();
        let reset = [("milliseconds_left", "5000"), ("seconds_left", "5"), ("unix_time", &end)];
        let reset = reset.iter().find(|(name, _)| *name == format).unwrap().1;
        bench.answer(Call::get("/book"), 200, &[("x-left", "0"), ("x-reset", reset)], "{}");
        let wait = bench.wait_time(Call::get("/cancel"));
        assert!((secs(5)..millis(6_100)).contains(&wait), "{format}: {wait:?}");
        bench.clock.advance(wait);
        assert_eq!(bench.exhaust(|| Call::get("/cancel")), 500, "{format}");
    }
}

#[test]
fn a_reset_that_is_garbled_or_contradicts_the_window_frees_nothing_early() {
    for reset in ["0", "soon", "-5", "99999999"] {
        let bench = Bench::new(builder(VENUE));
        bench.answer(Call::get("/book"), 200, &[("x-left", "4"), ("x-reset", "20000")], "{}");
        bench.answer(Call::get("/cancel"), 200, &[("x-left", "0"), ("x-reset", reset)], "{}");
        bench.clock.advance(secs(1));
        assert!((secs(19)..secs(20)).contains(&bench.wait_time(Call::get("/cancel"))), "{reset}");
    }
}

#[test]
fn a_reset_that_never_counts_down_does_not_keep_a_window_open() {
    let bench = Bench::new(builder(VENUE));
    for _ in 0..600 {
        bench.answer(Call::get("/cancel"), 200, &[("x-left", "1996"), ("x-reset", "30000")], "{}");
        bench.clock.advance(secs(1));
        assert!(bench.pool("weight").used <= 4.0 * 31.0);
    }
}

#[test]
fn a_call_in_flight_at_the_windows_end_counts_in_the_next() {
    let bench = Bench::new(builder(VENUE));
    bench.answer(Call::get("/book"), 200, &[("x-left", "1000"), ("x-reset", "1000")], "{}");
    let permit = bench.take(Call::get("/cancel"));
    bench.clock.advance(secs(2));
    ok(permit);
    assert_eq!(bench.pool("weight").used, 4.0);
}

#[test]
fn a_refusals_reset_in_milliseconds_is_not_read_as_seconds() {
    let pool = "limit = 9, period = '30s', reset_header = 'x-reset', reset_format = 'milliseconds_left'";
    let bench = Bench::new(builder(&format!("venues.api.pools.calls = {{ {pool} }}")));
    let outcome = bench.answer(Call::get("/"), 429, &[("x-reset", "40")], "");
    assert_eq!(outcome.retry_after(), Some(millis(41)));
}

#[test]
fn headers_that_name_no_pool_count_only_for_the_counter_that_they_can_be_about() {
    let bench = Bench::new(builder(
        r#"
        [venues.api.pools]
        route = { limit = 200, period = "10s", per = "endpoint", remaining_header = "x-left", limit_header = "x-limit" }
        pair = { limit = 10, period = "1s", per_field = "pair", remaining_header = "x-left", limit_header = "x-limit" }
        [venues.api.routes]
        "POST /order" = { cost = { route = 1, pair = 1 } }
        "POST /batch" = { cost = { pair = 2 } }
        "#,
    ));
    let used = || -> Vec<_> {
        bench.limiter.snapshot().unwrap().pools.iter().map(|pool| (pool.used, pool.limit)).collect()
    };
    bench.answer(Call::post("/order?pair=A"), 200, &[("x-left", "6"), ("x-limit", "10")], "{}");
    assert_eq!(used(), [(4.0, 10.0), (1.0, 200.0)]);
    let batch = Call::post("/batch").body(r#"[{"pair":"A"},{"pair":"B"}]"#);
    bench.answer(batch, 200, &[("x-left", "0"), ("x-limit", "10")], "{}");
    assert_eq!(used(), [(5.0, 10.0), (1.0, 10.0), (1.0, 200.0)]);
}
