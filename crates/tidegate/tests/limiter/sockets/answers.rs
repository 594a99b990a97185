//! Which calls are stopped by the errors that a venue sends on a socket.

use std::time::Duration;

use serde_json::{Value, json};
use tidegate::embed::socket::{Dialed, Socket};
use tidegate::{Call, ErrorKind, Reply, Verdict};

use super::pair::{Pair, VENUES, subscription};
use crate::bench::{headers, millis, secs};

#[test]
fn usage_and_a_ban_in_a_socket_answer_bind_rest() {
    let mut pair = Pair::of("binance");
    let (socket, _) = pair.dial("/ws-api/v3");
    assert_eq!(pair.bench.pool("weight").used, 2.0);
    let usage =
        json!([{ "rateLimitType": "REQUEST_WEIGHT", "interval": "MINUTE", "intervalNum": 1, "count": 4200 }]);
    pair.admit(&socket, r#"{"id":1,"method":"time"}"#, None).unwrap();
    socket.on_inbound(&json!({ "id": 1, "status": 200, "result": {}, "rateLimits": usage }).to_string());
    assert_eq!(pair.bench.pool("weight").used, 4200.0);

    let error = json!({ "code": -1003, "msg": "Way too much", "data": { "serverTime": 1_000, "retryAfter": 901_000 } });
    let outcome =
        socket.on_inbound(&json!({ "id": null, "status": 418, "error": error }).to_string()).unwrap();
    assert_eq!((outcome.verdict(), outcome.retry_after()), (Verdict::Banned, Some(secs(900))));
    assert_eq!(pair.bench.refusal(Call::get("/api/v3/ping")).kind(), ErrorKind::Banned);
}

#[test]
fn a_rate_error_on_a_stream_pauses_only_the_pool_concerned() {
    for (venue, path, error, paused) in [
        (
            "okx",
            "/ws/v5/public",
            r#"{"event":"error","code":"60014","msg":"Requests too frequent"}"#,
            "requests",
        ),
        ("bitget", "/v2/ws/public", r#"{"event":"error","code":30006,"msg":"request too many"}"#, "messages"),
        (
            "kraken",
            "/v2",
            r#"{"method":"subscribe","success":false,"error":"Exceeded msg rate"}"#,
            "messages",
        ),
        (
            "bybit",
            "/v5/trade",
            r#"{"retCode":10403,"retMsg":"error: too many","op":"order.create"}"#,
            "entry",
        ),
    ] {
        let pair = Pair::of(venue);
        let socket = pair.socket(path);
        assert_eq!(
            socket.on_inbound(error).map(|outcome| outcome.verdict()),
            Some(Verdict::RateLimited),
            "{venue}"
        );
        assert_eq!(pair.paused(), [paused], "{venue}");
        let unsent = pair.admit(&socket, &subscription(venue, 1), Some(Duration::ZERO)).unwrap_err();
        assert_eq!(unsent.error.kind(), ErrorKind::Paused, "{venue}");
    }
}

#[test]
fn trouble_at_a_stream_host_stops_dials_and_leaves_rest_alone() {
    let refused_with = |status| {
        move |pair: &Pair, socket: &Socket| {
            pair.wait(socket.admit_dial(None)).unwrap();
            socket.dialed(Dialed::Refused(Reply::new(status, &headers(&[]), "")))
        }
    };
    let closed = |_: &Pair, socket: &Socket| socket.closed(1008);
    type Trouble<'a> = &'a dyn Fn(&Pair, &Socket) -> Option<Duration>;
    let troubles: [Trouble<'_>; 2] = [&refused_with(429), &closed];
    for trouble in troubles {
        let pair = Pair::of("binance");
        assert!(trouble(&pair, &pair.socket("/ws")).is_some());
        assert_eq!(pair.paused(), ["dials"]);
        drop(pair.bench.take(Call::get("/api/v3/ping")));
    }
    for status in [403, 429] {
        let pair = Pair::of("binance");
        (0..3).for_each(|_| _ = refused_with(status)(&pair, &pair.socket("/ws-api/v3")));
        let at_once = Some(Duration::ZERO);
        assert!(pair.wait(pair.socket("/ws-api/v3").admit_dial(at_once)).is_ok(), "exits need this dial");
    }
    let pair = Pair::of("binance");
    refused_with(403)(&pair, &pair.socket("/ws"));
    assert!(pair.wait(pair.socket("/ws").admit_dial(Some(Duration::ZERO))).is_err());
    drop(pair.bench.take(Call::get("/api/v3/ping")));

    let pair = Pair::of("binance");
    (0..20).for_each(|_| assert_eq!(refused_with(503)(&pair, &pair.socket("/ws")), None));
    assert_eq!(pair.bench.limiter.snapshot().unwrap().breakers, []);
}

#[test]
fn no_message_either_way_causes_a_panic_or_reaches_the_ledger() {
    let words =
        ["SECRET", "id", "op", "method", "args", "params", "error", "order.place", "order", "login", "token"];
    fn garbage(rng: &mut fastrand::Rng, words: &[&str], depth: u8) -> Value {
        match rng.u8(if depth == 0 { 0..3 } else { 2..7 }) {
            0 => Value::Null,
            1 => rng.i64(..).into(),
            2 => (*rng.choice(words).unwrap()).into(),
            3 => (0..rng.u8(..3)).map(|_| garbage(rng, words, depth - 1)).collect(),
            _ => (0..rng.u8(..6))
                .map(|_| (*rng.choice(words).unwrap(), garbage(rng, words, depth - 1)))
                .collect(),
        }
    }
    let mut rng = fastrand::Rng::with_seed(7);
    for (venue, path) in VENUES.into_iter().chain([("binance", "/ws-api/v3"), ("bybit", "/v5/trade")]) {
        let mut pair = Pair::of(venue);
        let (socket, id) = (pair.socket(&format!("{path}?listenKey=SECRET")), pair.dial(path).1);
        for _ in 0..300 {
            let (text, now) = (garbage(&mut rng, &words, 3).to_string(), pair.now());
            let _ = pair.admit(&socket, &text, Some(Duration::ZERO));
            let _ = (socket.on_inbound(&text), socket.is_control(&text));
            pair.streams.on_message(&mut *pair.exchange, now, id, &text);
            pair.bench.clock.advance(millis(300));
        }
        let shown = format!("{socket:?} {:?}", pair.bench.limiter.snapshot().unwrap());
        assert!(!shown.to_uppercase().contains("SECRET"), "{shown}");
    }
}
