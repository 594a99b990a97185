//! Tests Binance's weights, order counts and bans.

use std::time::Duration;

use tidegate_sim::{Binance, Exchange, Product};

use crate::{START_MS, at, body, header, send, send_as, signed, stamped};

const WEIGHT: &str = "x-mbx-used-weight-1m";
const MINUTE: Duration = Duration::from_secs(60);
const PING: &str = "GET /api/v3/ping";
const BID: &str = "order?symbol=BTCUSDT&side=BUY&type=LIMIT&quantity=0.01&price=100";

fn spot(limit: u64) -> Binance {
    Binance::new(Product::Spot).weight_limit(limit, MINUTE)
}

fn statuses(venue: &mut Binance, ms: u64, call: &str, count: usize) -> Vec<u16> {
    (0..count).map(|_| send(venue, ms, call).status().as_u16()).collect()
}

#[test]
fn the_limit_is_exact_and_ends_on_the_minute() {
    for (product, path, limit) in [(Product::Spot, PING, 6000), (Product::Futures, "GET /fapi/v1/ping", 2400)]
    {
        let mut venue = Binance::new(product);
        assert_eq!(statuses(&mut venue, 49_000, path, limit), vec![200; limit]);
        let refusal = send(&mut venue, 49_500, path);
        assert_eq!((refusal.status().as_u16(), header(&refusal, "retry-after")), (429, Some(11)));
        assert_eq!(body(&refusal)["code"], -1003);
        assert_eq!(refusal.headers()["date"], "Fri, 15 Jan 2027 08:00:49 GMT");
        assert_eq!(send(&mut venue, 59_999, path).status(), 429);
        assert_eq!(header(&send(&mut venue, 60_000, path), WEIGHT), Some(1));
    }
}

#[test]
fn a_refused_call_still_counts_but_is_not_used_weight() {
    let mut venue = spot(30);
    send(&mut venue, 0, "GET /api/v3/exchangeInfo");
    assert_eq!(header(&send(&mut venue, 0, "GET /api/v3/exchangeInfo"), WEIGHT), Some(40));
    assert_eq!(send(&mut venue, 0, PING).status(), 429);
    let stats = venue.stats();
    assert_eq!((stats.calls, stats.accepted, stats.refused), (3, 1, 2));
    assert_eq!((stats.windows[0].used, stats.windows[0].by_bot["ann"]), (20, 20));
}

#[test]
fn weights_follow_parameters() {
    let spot = [
        ("/api/v3/depth?symbol=BTCUSDT", 5),
        ("/api/v3/depth?symbol=BTCUSDT&limit=101", 25),
        ("/api/v3/depth?symbol=BTCUSDT&limit=1000", 50),
        ("/api/v3/depth?symbol=BTCUSDT&limit=1001", 250),
        ("/api/v3/ticker/24hr?symbols=%5B%22BTCUSDT%22%5D", 2),
        ("/api/v3/ticker/24hr", 80),
        ("/api/v3/openOrders?symbol=BTCUSDT", 6),
        ("/api/v3/openOrders", 80),
        ("/api/v3/klines?symbol=NONSENSE", 2),
        ("/api/v3/nonsense", 1),
    ];
    let futures = [
        ("/fapi/v1/klines?limit=99", 1),
        ("/fapi/v1/klines?limit=499", 2),
        ("/dapi/v1/klines", 5),
        ("/fapi/v1/klines?limit=1001", 10),
        ("/fapi/v1/depth?limit=50", 2),
        ("/dapi/v1/ticker/24hr", 40),
        ("/fapi/v1/positionSide/dual", 30),
    ];
    for (product, cases) in [(Product::Spot, &spot[..]), (Product::Futures, &futures[..])] {
        let (mut venue, mut total) = (Binance::new(product), 0);
        for (target, weight) in cases {
            total += weight;
            assert_eq!(
                header(&send(&mut venue, 0, &format!("GET {target}")), WEIGHT),
                Some(total),
                "{target}"
            );
        }
    }
}

#[test]
fn the_window_and_a_weight_can_be_changed() {
    let mut venue = Binance::new(Product::Spot).weight_limit(100, Duration::from_secs(10));
    venue.set_weight("/api/v3/ping", 7);
    for ms in [9_999, 10_000] {
        assert_eq!(header(&send(&mut venue, ms, PING), "x-mbx-used-weight-10s"), Some(7));
    }
}

#[test]
fn calls_in_flight_at_a_refusal_bring_no_ban() {
    let mut venue = spot(1000);
    statuses(&mut venue, 0, PING, 1000);
    assert_eq!(statuses(&mut venue, 100, PING, 100), [429; 100]);
    assert_eq!(send(&mut venue, 1_101, PING).status(), 418, "but going on does");
}

#[test]
fn each_ban_lasts_twice_as_long_as_the_last() {
    let (mut venue, mut ms) = (spot(10), 0);
    for seconds in [120, 240, 480] {
        assert_eq!(statuses(&mut venue, ms, PING, 21), [[200; 10].as_slice(), &[429; 10], &[418]].concat());
        let reply = send(&mut venue, ms, PING);
        assert_eq!(header(&reply, "retry-after"), Some(seconds));
        ms += seconds as u64 * 1000;
        assert!(body(&reply)["msg"].as_str().unwrap().contains(&format!("banned until {}.", START_MS + ms)));
        assert_eq!(send(&mut venue, ms - 1, "GET /sapi/v1/system/status").status(), 418);
    }
    let stats = venue.stats();
    assert_eq!((stats.bans, stats.sent_into_ban, stats.refused), (3, 6, 30));
}

#[test]
fn only_spot_waives_the_weight_of_a_successful_order() {
    for (product, weights) in [(Product::Spot, [0, 0, 1]), (Product::Us, [1, 2, 3])] {
        let mut venue = Binance::new(product);
        let cancel = "DELETE /api/v3/order?symbol=BTCUSDT&orderId=1";
        let replies =
            [&format!("POST /api/v3/{BID}"), cancel, cancel].map(|call| signed(&mut venue, 0, call));
        assert_eq!(replies.map(|reply| header(&reply, WEIGHT).unwrap()), weights);
        assert_eq!((venue.stats().cancels, venue.stats().windows[0].used), (1, weights[2] as u64));
    }
}

#[test]
fn the_order_count_stops_only_that_accounts_placements() {
    for (product, api, limit) in [(Product::Spot, "api/v3", 100), (Product::Futures, "fapi/v1", 300)] {
        let (mut venue, place) = (Binance::new(product), format!("POST /{api}/{BID}"));
        for count in 1..=limit {
            let reply = signed(&mut venue, 0, &place);
            assert_eq!(header(&reply, "x-mbx-order-count-10s"), Some(count));
            assert_eq!(header(&reply, WEIGHT) == Some(-1), product == Product::Futures);
        }
        let refusal = signed(&mut venue, 9_999, &place);
        assert_eq!((refusal.status().as_u16(), body(&refusal)["code"].as_i64()), (429, Some(-1015)));
        let cancel = format!("DELETE /{api}/order?symbol=BTCUSDT&orderId=1");
        assert_eq!(signed(&mut venue, 9_999, &cancel).status(), 200);
        assert_eq!(send_as("bob", &mut venue, 9_999, &stamped(9_999, &place)).status(), 200);
        assert_eq!(signed(&mut venue, 10_000, &place).status(), 200);
        assert_eq!((venue.stats().refused, venue.open_orders()), (1, limit as usize + 1));
    }
}

#[test]
fn side_budgets_are_counted_separately_from_the_weight() {
    let cases = [
        (Product::Spot, "GET /sapi/v1/spot/delist-schedule", 120, "GET /sapi/v1/system/status"),
        (Product::Spot, "GET /sapi/v1/capital/withdraw/history", 10, PING),
        (Product::Futures, "GET /fapi/v1/fundingInfo", 500, "GET /fapi/v1/ping"),
        (Product::Futures, "GET /futures/data/basis", 1000, "GET /dapi/v1/ping"),
    ];
    for (product, call, allowed, unaffected) in cases {
        let (mut venue, call) = (Binance::new(product), stamped(0, call));
        assert_eq!(statuses(&mut venue, 0, &call, allowed + 1), [vec![200; allowed], vec![429]].concat());
        assert_eq!(venue.stats().windows[0].used, 0);
        assert_eq!(send(&mut venue, 0, unaffected).status(), 200);
    }
}

#[test]
fn raw_requests_run_out_even_when_weight_does_not() {
    let mut venue = Binance::new(Product::Us).weight_limit(u64::MAX, MINUTE);
    statuses(&mut venue, 0, PING, 61_000);
    assert_eq!(venue.stats().refused, 0);
    assert_eq!(header(&send(&mut venue, 60_000, PING), "retry-after"), Some(240));
    assert_eq!(signed(&mut venue, 60_000, &format!("POST /api/v3/{BID}")).status(), 200);
}

#[test]
fn the_outsider_is_steady_and_is_refused_when_the_weight_is_spent() {
    let mut venue = spot(100).outsider(20);
    assert_eq!(header(&send(&mut venue, 30_000, PING), WEIGHT), Some(11));
    statuses(&mut venue, 30_000, PING, 85);
    venue.advance(at(150_000));
    let stats = venue.stats();
    let windows: Vec<_> = stats.windows.iter().map(|w| (w.used, w.outsider, w.refused)).collect();
    assert_eq!(windows, [(100, 14, 6), (20, 20, 0), (10, 10, 0)]);
    assert_eq!((stats.calls, stats.refused, stats.bans), (86, 6, 0));
}

#[test]
fn no_time_is_too_strange() {
    let mut venue = spot(u64::MAX).outsider(u64::MAX);
    for now in [Duration::ZERO, at(0), Duration::ZERO, Duration::MAX] {
        venue.handle(now, &http::Request::new(Vec::new()));
        venue.ban(now, Duration::MAX);
    }
    assert_eq!(venue.stats().windows.len(), 4096);
}
