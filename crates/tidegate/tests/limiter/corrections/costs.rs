//! A route whose usage reports keep showing another cost is charged that cost.

use tidegate::{Call, Config, Limiter, Store};
use tidegate_sim::{Binance, Network, Product};

use super::{Counter, DEPTH, notices};
use crate::bench::{Bench, cancel, millis, secs};
use crate::world::{Demand, World};

fn counter(config: &str) -> Counter {
    Counter::new(Bench::new(Limiter::builder("binance").config(&Config::parse(config).unwrap())))
}

#[test]
fn a_higher_cost_is_learned_for_its_own_case_and_shared_until_it_expires() {
    let folder = tempfile::tempdir().unwrap();
    let store = || Store::open(&format!("sqlite:{}", folder.path().display())).unwrap();
    let mut first = Counter::new(Bench::new(Limiter::builder("binance").store(store())));
    let (small, large) = (Call::get(DEPTH), Call::get("/api/v3/depth?symbol=BTCUSDT&limit=1000"));
    first.send(&small, 7, 25);
    assert_eq!(first.price(&small), 5.0);
    first.send(&small, 2, 25);

    let bench = Bench::on(&first.bench.clock, Limiter::builder("binance").store(store()));
    let mut second = Counter { bench, ..first };
    assert_eq!([second.price(&small), second.price(&large)], [25.0, 50.0]);
    let notice = "GET /api/v3/depth is charged 25 in pool `weight` where it is listed at 5, because the venue's usage \
                  reports keep showing that cost";
    assert_eq!(notices(&second.bench.limiter, "changed_cost"), [notice]);
    second.bench.clock.advance(secs(5 * 3_600));
    assert_eq!(second.price(&small), 25.0);
    second.bench.clock.advance(secs(3_601));
    assert_eq!((second.price(&small), notices(&second.bench.limiter, "changed_cost")), (5.0, vec![]));
    second.send(&small, 12, 25);
    assert_eq!(second.price(&small), 25.0);
}

#[test]
fn a_lower_cost_takes_a_whole_period_and_goes_back_up_at_once() {
    let (mut counter, depth) = (counter(""), Call::get(DEPTH));
    counter.send(&depth, 110, 1);
    assert_eq!(counter.price(&depth), 5.0);
    counter.send(&depth, 20, 1);
    assert_eq!(counter.price(&depth), 1.0);
    counter.send(&depth, 8, 5);
    assert_eq!((counter.price(&depth), notices(&counter.bench.limiter, "changed_cost")), (5.0, vec![]));
}

#[test]
fn a_cost_that_the_user_has_set_is_raised_but_never_lowered() {
    let in_config = r#"venues.binance.routes."GET /api/v3/depth".cost.weight = 5"#;
    for (config, call) in [(in_config, Call::get(DEPTH)), ("", Call::get(DEPTH).cost("weight", 5))] {
        let mut counter = counter(config);
        counter.send(&call, 140, 1);
        assert_eq!(counter.price(&call), 5.0, "{config}");
        counter.send(&call, 9, 25);
        assert_eq!(counter.price(&call), 25.0, "{config}");
    }
}

#[test]
fn a_learned_cost_still_fits_after_the_limit_has_shrunk_below_it() {
    let builder = |store: &Store| Limiter::builder("binance-us").store(store.clone());
    let store = Store::memory();
    let mut counter = Counter::new(Bench::new(builder(&store)));
    let calls = [Call::post("/api/v3/order?symbol=BTCUSDT&side=BUY&type=LIMIT"), Call::get(DEPTH)];
    for call in &calls {
        counter.send(call, 9, 50);
        assert_eq!(counter.price(call), 50.0);
    }
    counter.bench.clock.advance(secs(100));
    let stricter = Config::parse("venues.binance-us.pools.weight.limit = 80").unwrap();
    counter.bench = Bench::on(&counter.bench.clock, builder(&store).config(&stricter));
    assert_eq!(calls.map(|call| counter.price(&call)), [40.0, 40.0]);
}

#[test]
fn a_cancel_or_an_exit_is_never_charged_a_learned_cost() {
    let (mut counter, exit) = (counter(""), Call::post("/api/v3/order?symbol=BTCUSDT&side=SELL&type=MARKET"));
    for call in [cancel("a"), exit] {
        counter.send(&call, 10, 100);
        assert_eq!(counter.price(&call), 1.0);
    }
}

#[test]
fn a_raised_cost_falls_at_the_first_smaller_gap_but_not_below_the_files() {
    let (mut counter, depth) = (counter(""), Call::get(DEPTH));
    for (pairs, cost, charged) in [(9, 100, 100.0), (1, 25, 25.0), (1, 1, 5.0)] {
        counter.send(&depth, pairs, cost);
        assert_eq!(counter.price(&depth), charged);
    }
}

#[test]
fn a_flood_of_cases_is_bounded_and_evicts_no_learned_cost() {
    let (mut counter, depth) = (counter(""), Call::get(DEPTH));
    counter.send(&depth, 9, 25);
    for cost in 1..=100 {
        counter.send(&Call::get("/api/v3/ping").cost("weight", cost as f64 / 100.0), 1, 1);
    }
    assert_eq!(counter.price(&depth), 25.0);
}

/// The outsider calls at an even pace, which is the hardest kind to tell from a higher cost.
#[test]
fn outside_traffic_is_never_blamed_on_a_route_and_does_not_hide_a_wrong_cost() {
    let patterns = [(1, millis(1_000)), (1, millis(0)), (2, millis(0)), (6, millis(2_000)), (24, millis(0))];
    for (seed, (at_once, rest)) in (0..).zip(patterns) {
        for (outsider, jitter, weight) in [(60, 0, 25), (720, 75, 25), (3_000, 0, 25), (720, 75, 125)] {
            let mut exchange = Binance::new(Product::Spot).outsider(outsider);
            exchange.set_weight("/api/v3/trades", weight);
            let mut world = World::new(seed, exchange, || Limiter::builder("binance"));
            world.network = Network::new(seed, millis(5), millis(5 + jitter));
            for at in 0..at_once {
                let demand = Demand::endless(at % 3, "/api/v3/trades?symbol=BTCUSDT&limit=1", 1);
                world.add(Demand { process: at % 3, rest, ..demand });
            }
            let case = format!("{at_once} at once, outsider {outsider}, weight {weight}");
            for _ in 0..18 {
                world.run(secs(10));
                let found = notices(world.limiter(), "changed_cost");
                assert!(found.iter().all(|text| text.contains("charged 125 ")), "{case}: {found:?}");
            }
            if weight == 125 && at_once == 24 {
                assert_eq!(notices(world.limiter(), "changed_cost").len(), 1, "{case}");
            }
            assert_eq!(world.stats().bans, 0, "{case}");
        }
    }
}
