//! Tests that each venue's WebSockets refuse exactly what its documentation says.

use serde_json::{Value, json};
use tidegate_sim::{
    Binance, Bitget, Bybit, Exchange, Frame, Kraken, KrakenFutures, Okx, Product, SocketId, Streams,
};

use crate::{at, passes};

struct Venue {
    exchange: Box<dyn Exchange>,
    streams: Streams,
}

impl Venue {
    fn new(exchange: impl Exchange + 'static) -> Venue {
        Venue { streams: Streams::of(&exchange).unwrap(), exchange: Box::new(exchange) }
    }

    fn dial(&mut self, ms: u64, target: &str) -> Result<SocketId, u16> {
        self.streams.dial(&mut *self.exchange, at(ms), target)
    }

    fn send(&mut self, ms: u64, id: SocketId, message: &Value) -> Vec<Frame> {
        self.streams.on_message(&mut *self.exchange, at(ms), id, &message.to_string())
    }
}

#[test]
fn dials_and_open_sockets_stop_at_the_published_figures() {
    for (mut venue, target, most, hangs_up) in [
        (Venue::new(Binance::new(Product::Spot)), "/ws", 300, true),
        (Venue::new(Okx::new()), "/ws/v5/public", 3, true),
        (Venue::new(Bybit::new()), "/v5/public/linear", 500, true),
        (Venue::new(Bitget::new()), "/v2/ws/public", 300, true),
        (Venue::new(Bitget::new()), "/v3/ws/public", 100, false),
        (Venue::new(Kraken::new()), "/v2", 150, true),
        (Venue::new(KrakenFutures::new()), "/ws/v1", 100, false),
    ] {
        assert_eq!(venue.dial(0, "/nowhere"), Err(404));
        let opened =
            passes(|| venue.dial(0, target).map(|id| hangs_up.then(|| venue.streams.remove(id))).is_ok());
        assert_eq!(opened, most, "{target}");
    }
}

#[test]
fn messages_stop_at_the_published_figures() {
    let binance = json!({ "method": "LIST_SUBSCRIPTIONS", "id": 1 });
    let op = json!({ "op": "subscribe", "args": [{ "channel": "trades" }] });
    for (mut venue, target, message, gap_ms, most) in [
        (Venue::new(Binance::new(Product::Spot)), "/ws", &binance, 0, 5),
        (Venue::new(Binance::new(Product::Futures)), "/public/ws", &binance, 0, 10),
        (Venue::new(Okx::new()), "/ws/v5/public", &op, 1_000, 480),
        (Venue::new(Bitget::new()), "/v2/ws/public", &op, 0, 10),
        (Venue::new(Bitget::new()), "/v2/ws/public", &op, 1_000, 240),
        (Venue::new(KrakenFutures::new()), "/ws/v1", &json!({ "event": "subscribe" }), 0, 100),
    ] {
        let (id, mut ms) = (venue.dial(0, target).unwrap(), 0);
        let accepted = passes(|| {
            ms += gap_ms;
            venue.send(ms, id, message);
            venue.streams.stats().refused == 0
        });
        assert_eq!(accepted, most, "{target}");
    }
}

#[test]
fn on_binance_a_pong_counts_and_one_stream_too_many_loses_them_all() {
    let mut venue = Venue::new(Binance::new(Product::Spot));
    let id = venue.dial(0, "/ws").unwrap();
    let answers: Vec<_> =
        (0..6).flat_map(|_| venue.streams.on_ping(&mut *venue.exchange, at(0), id, true)).collect();
    assert_eq!(answers, [Frame::Close(1008, "Too many requests")]);

    let id = venue.dial(0, "/ws/first@trade").unwrap();
    let topics: Vec<_> = (0..1_024).map(|number| format!("{number}@trade")).collect();
    let answers = venue.send(0, id, &json!({ "method": "SUBSCRIBE", "params": topics, "id": 1 }));
    assert!(matches!(answers[..], [Frame::Text(_), Frame::Close(1008, _)]));
    let stats = venue.streams.stats();
    assert_eq!((stats.open, stats.topics, stats.disconnects), (0, 0, 2));
}

#[test]
fn a_client_that_sends_no_pong_or_no_heartbeat_is_cut_off() {
    let mut binance = Venue::new(Binance::new(Product::Spot));
    let id = binance.dial(0, "/ws").unwrap();
    let seen = [19_999, 20_000, 39_999, 80_000].map(|ms| binance.streams.on_timer(at(ms), id));
    assert_eq!(seen, [None, Some(Frame::Ping), None, Some(Frame::Close(1008, "Pong timeout"))]);

    let mut okx = Venue::new(Okx::new());
    let id = okx.dial(0, "/ws/v5/public").unwrap();
    assert_eq!(
        okx.streams.on_message(&mut *okx.exchange, at(20_000), id, "ping"),
        [Frame::Text("pong".to_owned())]
    );
    let seen = [49_999, 50_000].map(|ms| okx.streams.on_timer(at(ms), id));
    assert_eq!(seen, [None, Some(Frame::Close(4004, "No data received"))]);
}
