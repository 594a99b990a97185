//! Every shape of pool keeps room for the calls that rank higher, and still lets reads use nearly all of it.

use std::time::Duration;

use tidegate::{Call, Config, Limiter, Pool, Priority, Route};
use tidegate_sim::{Bybit, Shape};

use crate::bench::{Bench, millis, ok, order, secs};
use crate::world::{Demand, World};

const TRADING: [(&str, Priority); 3] =
    [("place", Priority::Order), ("close", Priority::Exit), ("pull", Priority::Cancel)];

fn api(pool: Pool) -> Bench {
    let builder = Limiter::builder("api").pool("calls", pool).route("read", Route::new(Priority::Market));
    Bench::new(
        TRADING.iter().fold(builder, |builder, (name, priority)| builder.route(name, Route::new(*priority))),
    )
}

/// Reads without end, and does `each` every `step`. Returns how many reads went.
fn saturate(bench: &Bench, length: Duration, step: Duration, mut each: impl FnMut(u32)) -> usize {
    let steps = 0..(length.as_millis() / step.as_millis()) as u32;
    let read = |number| {
        let reads = bench.exhaust(|| Call::named("read"));
        each(number);
        bench.clock.advance(step);
        reads
    };
    steps.map(read).sum()
}

#[test]
fn reads_delay_no_order_and_orders_no_exit_in_any_shape() {
    for pool in [Pool::sliding(200, secs(2)), Pool::fixed(200, secs(2)), Pool::bucket(50, 200, secs(2))] {
        let bench = api(pool.clone());
        let reads = saturate(&bench, secs(40), millis(20), |step| {
            if step % 157 == 0 {
                TRADING.iter().for_each(|(name, _)| ok(bench.take(Call::named(*name))));
            }
        });
        assert!(reads >= 3_600, "{reads} of 4000 in {pool:?}");
    }
    for pool in [Pool::sliding(200, secs(2)), Pool::bucket(50, 200, secs(2)), Pool::quota(200)] {
        let bench = api(pool);
        assert!(
            ["read", "place", "close", "pull"].iter().all(|name| bench.exhaust(|| Call::named(*name)) > 0)
        );
    }
}

#[test]
fn a_sliding_window_keeps_what_orders_spent_in_the_last_period_and_then_lets_it_go() {
    let bench = api(Pool::sliding(200, secs(2)));
    let burst = || (0..40).for_each(|_| ok(bench.take(Call::named("place"))));
    burst();
    for _ in 0..5 {
        saturate(&bench, secs(3), millis(20), |_| {});
        burst();
    }
    saturate(&bench, secs(6), millis(20), |_| {});
    assert_eq!(bench.pool("calls").ceilings[&Priority::Market], 192.0);
}

#[test]
fn a_light_bots_read_does_not_wait_out_a_long_window_behind_a_download() {
    let bench = api(Pool::sliding(1_200, secs(60)));
    let (mut light, mut waited, mut longest) = (bench.queue(Call::named("read").bot("light")), 0, 0);
    let mut lights = 0;
    let downloaded = saturate(&bench, secs(600), millis(50), |step| {
        waited += u32::from(!light.is_decided());
        light.permit().into_iter().for_each(ok);
        if step % 137 == 136 {
            (longest, waited, lights) = (longest.max(waited), 0, lights + 1);
            light = bench.queue(Call::named("read").bot("light"));
        }
    });
    assert!(millis(50) * longest <= millis(500), "{longest} steps");
    assert!(downloaded + lights >= 11_400, "{downloaded} of 12000");
}

#[test]
fn entries_that_spend_an_accounts_order_budget_leave_room_for_an_exit_throughout_the_window() {
    let exit = || Call::post("/api/v3/order?symbol=BTCUSDT&side=SELL&type=MARKET");
    for after in [0, 3_000, 8_900] {
        let bench = Bench::binance();
        bench.clock.advance(millis(after));
        assert!(bench.exhaust(|| order("entry").bot("maker")) >= 94);
        assert!(bench.exhaust(exit) >= 1, "after {after} ms");
    }
}

#[test]
fn a_pool_that_is_too_small_to_share_keeps_nothing_back() {
    assert_eq!(api(Pool::sliding(4, secs(1))).exhaust(|| Call::named("read")), 4);
}

/// Three bots read Bybit's book without end for a minute, beside one that trades.
fn beside_three_readers(seed: u64, trader: Demand) -> World<Bybit> {
    let mut world = World::new(seed, Bybit::new().shape(Shape::Sliding), || Limiter::builder("bybit"));
    world.network = tidegate_sim::Network::new(seed, millis(5), millis(20));
    for process in 0..3 {
        let book = "/v5/market/orderbook?category=linear&symbol=ETHUSDT&limit=1";
        world.add(Demand { process, ..Demand::endless(format!("reader{process}"), book, 16) });
    }
    world.add(Demand { process: 3, key: Some("ann"), ..trader });
    world.run(secs(60));
    assert_eq!(world.stats().refused, 0);
    world
}

fn bybit_order(more: &str) -> String {
    format!(
        r#"POST /v5/order/create {{"category":"linear","symbol":"ETHUSDT","orderType":"Market","qty":"0.001",{more}}}"#
    )
}

#[test]
fn stops_take_only_the_networks_time_while_three_bots_read_bybits_book() {
    let stop = bybit_order(r#""side":"Sell","triggerPrice":"1","triggerDirection":2"#);
    let world = beside_three_readers(1, Demand { rest: millis(700), ..Demand::endless("trader", stop, 1) });
    assert_eq!(world.served["trader"].longest_wait, Duration::ZERO);
    let reads: u64 = (0..3).map(|bot| world.served[&format!("reader{bot}")].calls).sum();
    assert!(reads >= 6_480, "{reads} of 7200");
}

#[test]
fn orders_get_their_accounts_limit_while_three_bots_read_bybits_book() {
    let world = beside_three_readers(2, Demand::endless("trader", bybit_order(r#""side":"Buy""#), 10));
    // One of the ten in each second is kept for an exit, and each period takes a round trip longer.
    assert!(world.served["trader"].calls >= 490, "{}", world.served["trader"].calls);
}

#[test]
fn position_reads_do_not_lock_a_steady_trader_out_of_kraken_futures() {
    let call = |target: &str| Call::post(format!("/derivatives/api/v3/{target}")).api_key("key");
    let round = ["sendorder?side=buy", "cancelorder?order_id=1", "sendorder?side=sell&reduceOnly=true"];
    for (first, gap) in [(1, 30), (55, 30), (250, 30), (50, 50), (130, 70), (77, 21)] {
        let bench = Bench::new(Limiter::builder("kraken-futures"));
        let mut spent = 0;
        for step in 0..1_200 {
            if let Some(target) = usize::checked_sub(step, first).and_then(|since| round.get(since % gap)) {
                // The order and the cancel just before it may have taken the exit's headroom.
                let wait = bench.wait_time(call(target));
                assert!(wait <= millis(if *target == round[2] { 200 } else { 0 }), "{target}: {wait:?}");
                bench.clock.advance(wait);
                ok(bench.take(call(target)));
                spent += 10;
            }
            spent += 2 * bench.exhaust(|| Call::get("/derivatives/api/v3/openpositions").api_key("key"));
            bench.clock.advance(millis(100));
        }
        assert!(spent >= 5_400, "{spent} of 6000, with a round every {gap} steps from {first}");
    }
}

#[test]
fn a_costly_read_goes_beside_a_busy_trader() {
    let bench = Bench::new(Limiter::builder("kraken-futures"));
    for _ in 0..30 {
        ok(bench.take(Call::post("/derivatives/api/v3/cancelorder?order_id=1").api_key("key")));
        bench.clock.advance(millis(700));
    }
    assert_eq!(bench.wait_time(Call::get("/derivatives/api/v3/unwindqueue").api_key("key")), Duration::ZERO);
}

#[test]
fn a_bot_keeps_its_own_pace_only_for_reads_on_a_pool_that_bans_unseen() {
    let keeps = |venue: &str, settings: &str, call: Call| {
        let limiter = Limiter::builder(venue).config(&Config::parse(settings).unwrap()).build().unwrap();
        limiter.quote(&call).unwrap().keeps_own_pace()
    };
    let candles = || Call::get("/v5/market/kline");
    assert!(
        keeps("bybit", "", candles())
            && keeps("bybit", "pace = 'full'\nvenues.bybit.pace = 'Own'", candles())
    );
    assert!(
        !keeps("bybit", "pace = 'full'", candles()) && !keeps("bybit", "", Call::post("/v5/order/create"))
    );
    assert!(!keeps("binance", "", crate::bench::candles()));
    assert!(Config::parse("pace = 'fast'").unwrap_err().to_string().contains("the choices are own, full"));
}

#[test]
fn candles_that_have_filled_a_long_window_leave_room_for_the_prices_that_an_exit_needs() {
    for (venue, candles, price) in [
        ("binance", "/api/v3/klines?symbol=A", "/api/v3/depth?symbol=A&limit=5"),
        ("binance-usdm", "/fapi/v1/klines?symbol=A&limit=499", "/fapi/v1/ticker/24hr?symbol=A"),
        ("kucoin", "/api/v1/market/candles?symbol=A", "/api/v1/market/orderbook/level1?symbol=A"),
    ] {
        for reader in ["trader", "neighbour"] {
            let bench = Bench::new(Limiter::builder(venue));
            for _ in 0..4 {
                bench.clock.advance(millis(1_300));
                bench.answer(Call::get(candles), 200, &[], "{}");
            }
            // KuCoin's shorter window lets only a part of the longer one be spent at once.
            let at_first = bench.exhaust(|| Call::get(candles).bot(reader));
            bench.clock.advance(secs(11));
            assert!(at_first + bench.exhaust(|| Call::get(candles).bot(reader)) > 400, "{venue}");
            let mut waiting = bench.queue(Call::get(candles).bot(reader));
            let prices = bench.exhaust(|| Call::get(price).bot("trader"));
            assert!((4..=10).contains(&prices), "{prices} at {venue}, behind the candles of {reader}");
            assert!(!waiting.is_decided());
        }
    }
}

#[test]
fn the_prices_of_many_bots_leave_room_for_a_balance() {
    let (bench, price) = (Bench::binance(), || Call::get("/api/v3/depth?symbol=A&limit=5"));
    assert!((0..200).map(|bot| bench.exhaust(|| price().bot(format!("bot{bot}")))).any(|prices| prices == 0));
    assert!(bench.exhaust(|| Call::get("/api/v3/account")) >= 10);
}
