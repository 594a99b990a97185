//! A limiter's sockets, and the simulator at their other end.

use std::task::{Context, Poll, Waker};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;
use tidegate::embed::socket::{Dialed, Listener, Socket, Unsent};
use tidegate::{Call, Limiter, ManualClock, Reply, Verdict};
use tidegate_sim::{
    Binance, Bitget, Bybit, Exchange, Frame, Kraken, KrakenFutures, Okx, Product, SocketId, Streams,
};

use crate::bench::{Bench, millis, secs};

pub(super) const LONG_WAIT: Option<Duration> = Some(secs(86_400));
/// Each venue, and the path of a public stream.
pub(super) const VENUES: [(&str, &str); 9] = [
    ("binance", "/ws"),
    ("binance-us", "/ws"),
    ("binance-usdm", "/market/ws"),
    ("binance-coinm", "/ws"),
    ("okx", "/ws/v5/public"),
    ("bybit", "/v5/public/spot"),
    ("bitget", "/v2/ws/public"),
    ("kraken", "/v2"),
    ("kraken-futures", "/ws/v1"),
];

pub(super) fn subscription(venue: &str, number: usize) -> String {
    let topic = format!("coin{number}@trade");
    match venue {
        "okx" | "bitget" => json!({ "op": "subscribe", "args": [{ "channel": "trades", "instId": topic }] }),
        "bybit" => json!({ "op": "subscribe", "req_id": number.to_string(), "args": [topic] }),
        "kraken" => json!({ "method": "subscribe", "req_id": number, "params": { "channel": "trade", "symbol": [topic] } }),
        "kraken-futures" => json!({ "event": "subscribe", "feed": "trade", "product_ids": [topic] }),
        _ => json!({ "method": "SUBSCRIBE", "params": [topic], "id": number }),
    }
    .to_string()
}

/// Moves the clock until the future is ready.
pub(super) fn wait<T>(clock: &ManualClock, future: impl Future<Output = T>) -> T {
    let mut future = std::pin::pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(done) => return done,
            Poll::Pending => clock.advance(clock.next_wake().unwrap()),
        }
    }
}

/// A limiter, and the simulator of its venue.
pub(super) struct Pair {
    pub(super) bench: Bench,
    pub(super) exchange: Box<dyn Exchange>,
    pub(super) streams: Streams,
}

impl Pair {
    pub(super) fn of(venue: &str) -> Pair {
        let exchange: Box<dyn Exchange> = match venue {
            "binance" => Box::new(Binance::new(Product::Spot)),
            "binance-us" => Box::new(Binance::new(Product::Us)),
            "okx" => Box::new(Okx::new()),
            "bybit" => Box::new(Bybit::new()),
            "bitget" => Box::new(Bitget::new()),
            "kraken" => Box::new(Kraken::new()),
            "kraken-futures" => Box::new(KrakenFutures::new()),
            _ => Box::new(Binance::new(Product::Futures)),
        };
        Pair {
            bench: Bench::new(Limiter::builder(venue)),
            streams: Streams::of(&*exchange).unwrap(),
            exchange,
        }
    }

    pub(super) fn now(&self) -> Duration {
        self.bench.clock.now().duration_since(UNIX_EPOCH).unwrap()
    }

    pub(super) fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        wait(&self.bench.clock, future)
    }

    pub(super) fn socket(&self, path: &str) -> Socket {
        let limiter = &self.bench.limiter;
        Socket::new(limiter, &limiter.venue().stream_endpoint(path).unwrap(), None, None).unwrap()
    }

    pub(super) fn dial(&mut self, path: &str) -> (Socket, SocketId) {
        let socket = self.socket(path);
        self.wait(socket.admit_dial(LONG_WAIT)).unwrap();
        let now = self.now();
        let id = self.streams.dial(&mut *self.exchange, now, path).unwrap();
        socket.dialed(Dialed::Open);
        (socket, id)
    }

    pub(super) fn admit(
        &self,
        socket: &Socket,
        text: &str,
        max_wait: Option<Duration>,
    ) -> Result<(), Unsent> {
        self.wait(socket.admit(socket.on_outbound(text.as_bytes()), max_wait, &Listener::default()))
            .map(|admitted| drop(socket.depart(admitted)))
    }

    /// Gives the verdict on the first answer, if the limiter has looked at it.
    pub(super) fn send(&mut self, (socket, id): &(Socket, SocketId), text: &str) -> Option<Verdict> {
        self.admit(socket, text, LONG_WAIT).unwrap();
        self.bench.clock.advance(millis(1));
        let now = self.now();
        let answers = self.streams.on_message(&mut *self.exchange, now, *id, text);
        let outcome_of =
            |frame: &Frame| if let Frame::Text(text) = frame { socket.on_inbound(text) } else { None };
        answers.iter().map(outcome_of).collect::<Vec<_>>().first()?.as_ref().map(|outcome| outcome.verdict())
    }

    pub(super) fn pong(&mut self, (socket, id): &(Socket, SocketId)) {
        let now = self.now();
        drop(self.wait(socket.admit_ping()));
        assert_eq!(self.now(), now, "a pong has waited on {socket:?}");
        self.streams.on_ping(&mut *self.exchange, now, *id, true);
    }

    pub(super) fn rest(&mut self, call: Call, request: impl FnOnce(u128) -> http::Request<Vec<u8>>) {
        let permit = self.wait(self.bench.limiter.acquire(call)).unwrap();
        let reply = self.exchange.handle(self.now(), &request(self.now().as_millis()));
        let outcome = permit.finish(Reply::new(reply.status().as_u16(), reply.headers(), reply.body()));
        assert_eq!(outcome.verdict(), Verdict::Ok, "{}", String::from_utf8_lossy(reply.body()));
    }

    pub(super) fn paused(&self) -> Vec<String> {
        let pools = self.bench.limiter.snapshot().unwrap().pools.into_iter();
        pools.filter(|pool| pool.paused_for.is_some()).map(|pool| pool.name).collect()
    }
}
