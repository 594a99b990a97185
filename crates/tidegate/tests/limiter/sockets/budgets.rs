//! The limits on dials, open connections, messages and topics.

use std::time::Duration;

use serde_json::{Value, json};
use tidegate::{Call, Config, ErrorKind, Limiter, Verdict};

use super::pair::{Pair, VENUES, subscription};
use crate::bench::{Bench, secs};

#[test]
fn no_venue_refuses_a_storm_of_dials_that_it_refuses_unpaced() {
    for (venue, path) in VENUES.into_iter().filter(|(venue, _)| *venue != "kraken-futures") {
        let (mut paced, mut naive) = (Pair::of(venue), Pair::of(venue));
        for _ in 0..520 {
            let (_, id) = paced.dial(path);
            paced.streams.remove(id);
            let now = naive.now();
            naive
                .streams
                .dial(&mut *naive.exchange, now, path)
                .into_iter()
                .for_each(|id| naive.streams.remove(id));
        }
        assert_eq!(paced.streams.stats().refused, 0, "{venue}");
        assert!(naive.streams.stats().refused > 0, "{venue}");
    }
}

#[test]
fn no_venue_refuses_a_flood_of_subscriptions_and_pongs_that_it_refuses_unpaced() {
    for (venue, path) in VENUES {
        let count = if venue == "bitget" { 240 } else { 480 };
        let (mut paced, mut naive) = (Pair::of(venue), Pair::of(venue));
        let (link, (_, unpaced)) = (paced.dial(path), naive.dial(path));
        for number in 0..count {
            paced.send(&link, &subscription(venue, number));
            if number % 20 == 3 {
                paced.pong(&link);
            }
        }
        let stats = paced.streams.stats();
        assert_eq!((stats.refused, stats.topics), (0, count as u64), "{venue}");

        let now = naive.now();
        for number in 0..2_000 {
            naive.streams.on_message(&mut *naive.exchange, now, unpaced, &subscription(venue, number));
        }
        assert!(naive.streams.stats().refused > 0, "{venue}");
    }
}

#[test]
fn a_hundred_streams_at_five_messages_a_second_are_restored_within_1_3_times_the_least() {
    let mut pair = Pair::of("binance");
    let (started, link) = (pair.now(), pair.dial("/ws"));
    for number in 0..100 {
        assert_eq!(pair.send(&link, &subscription("binance", number)), Some(Verdict::Ok));
        // Binance pings every 20 seconds.
        if number == 80 {
            pair.pong(&link);
        }
    }
    assert_eq!((pair.streams.stats().topics, pair.streams.stats().refused), (100, 0));
    assert!(pair.now() - started <= secs(19).mul_f64(1.3), "{:?}", pair.now() - started);
}

#[test]
fn a_heartbeat_leaves_room_for_a_pong_that_will_not_ask() {
    // The first venue keeps that room with a second pool, and the other with a floor.
    for (venue, path, limit) in [("binance", "/ws", 5), ("binance-usdm", "/market/ws", 10)] {
        let mut pair = Pair::of(venue);
        let (socket, id) = pair.dial(path);
        let link = (socket.with_unasked_pongs(), id);
        (1..limit).for_each(|number| _ = pair.send(&link, &subscription(venue, number)));
        drop(pair.wait(link.0.admit_ping()));
        let now = pair.now();
        for is_pong in [false, true] {
            pair.streams.on_ping(&mut *pair.exchange, now, id, is_pong);
        }
        assert_eq!(pair.streams.stats().refused, 0, "{venue}");
    }
}

#[test]
fn an_hourly_budget_of_requests_is_one_connections_own() {
    let mut pair = Pair::of("okx");
    let (first, second) = (pair.dial("/ws/v5/public"), pair.dial("/ws/v5/public"));
    (0..480).for_each(|number| _ = pair.send(&first, &subscription("okx", number)));
    let unsent = pair.admit(&first.0, &subscription("okx", 480), None).unwrap_err();
    assert_eq!((unsent.error.kind(), unsent.error.pool()), (ErrorKind::Budget, Some("requests")));
    pair.admit(&first.0, "ping", Some(Duration::ZERO)).unwrap();
    pair.admit(&second.0, &subscription("okx", 480), Some(Duration::ZERO)).unwrap();
}

#[test]
fn the_topic_that_would_cost_the_connection_is_refused_in_the_venues_words() {
    let mut pair = Pair::of("binance");
    let link = pair.dial("/stream?streams=coin0@trade/coin1@trade");
    let topics: Vec<_> = (0..1_024).map(|number| format!("coin{number}@trade")).collect();
    pair.send(&link, &json!({ "method": "SUBSCRIBE", "params": topics[1..], "id": 1 }).to_string());
    pair.send(&link, &subscription("binance", 5));

    let one_more = r#"{"method":"SUBSCRIBE","params":["more@trade"],"id":"{message}"}"#;
    let answer: Value =
        serde_json::from_str(&pair.admit(&link.0, one_more, None).unwrap_err().answer).unwrap();
    assert_eq!((&answer["id"], &answer["status"]), (&json!("{message}"), &json!(400)));
    assert!(answer["error"]["msg"].as_str().unwrap().contains("only 1024 topics"), "{answer}");

    pair.send(&link, r#"{"method":"UNSUBSCRIBE","params":["coin0@trade"],"id":2}"#);
    pair.send(&link, one_more);
    let stats = pair.streams.stats();
    assert_eq!((stats.topics, stats.refused), (1_024, 0));
}

#[test]
fn a_message_past_a_cap_of_its_socket_is_refused_by_name() {
    let topics = |count: usize, length| json!({ "op": "subscribe", "args": (0..count).map(|n| format!("{n:0length$}")).collect::<Vec<_>>() });
    for (venue, path, message, named) in [
        ("bybit", "/v5/public/spot", topics(11, 5), "only 10 topics"),
        ("bybit", "/v5/public/linear", topics(701, 30), "only 21000 characters"),
        ("bybit", "/v5/public/option", topics(2_001, 5), "only 2000 topics"),
        ("bitget", "/v2/ws/public", topics(200, 30), "only 4096 bytes"),
        ("okx", "/ws/v5/public", topics(2_500, 30), "only 65536 bytes"),
    ] {
        let pair = Pair::of(venue);
        let unsent = pair.admit(&pair.socket(path), &message.to_string(), None).unwrap_err();
        assert_eq!(unsent.error.kind(), ErrorKind::NeverFits);
        assert!(unsent.answer.contains(named), "{}", unsent.answer);
        pair.admit(&pair.socket(path).without_caps(), &message.to_string(), None).unwrap();
    }
}

#[test]
fn open_connections_keep_their_slots_while_renewed_and_give_them_back() {
    for (venue, path) in [("bitget", "/v2/ws/public"), ("kraken-futures", "/ws/v1")] {
        let mut pair = Pair::of(venue);
        let mut open: Vec<_> = (0..100).map(|_| pair.dial(path)).collect();
        for _ in 0..10 {
            pair.bench.clock.advance(secs(9));
            open.iter().for_each(|(socket, _)| pair.wait(socket.on_timer()));
        }
        let error = pair.wait(pair.socket(path).admit_dial(None)).unwrap_err();
        assert_eq!(error.pool(), Some("open"));
        let now = pair.now();
        assert_eq!(pair.streams.dial(&mut *pair.exchange, now, path), Err(429));

        pair.streams.remove(open.pop().unwrap().1);
        open.push(pair.dial(path));
        // A process that has died renews no leases.
        pair.bench.clock.advance(secs(25));
        assert_eq!(pair.bench.pool("open").held, 0.0);
    }
}

#[test]
fn no_rest_call_pays_into_a_stream_pool() {
    let config = "name = 'acme'\npools.calls = { limit = 10, period = '1s' }\nroutes.'GET /a' = { cost = 2 }\nroutes.'GET /b' = {}\n\
                  streams.pools.dials = { limit = 1, period = '1s' }\nstreams.sockets.main.dial = { dials = 1 }";
    let bench = Bench::new(Limiter::builder("acme").config(&Config::parse(config).unwrap()));
    for call in [Call::get("/a"), Call::get("/b"), Call::get("/unlisted"), Call::any()] {
        let costs = bench.limiter.quote(&call).unwrap().price().costs;
        assert_eq!(costs.iter().map(|cost| &cost.pool).collect::<Vec<_>>(), ["calls"]);
    }
}
