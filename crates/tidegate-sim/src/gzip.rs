//! Compressed replies, in which a limiter must still find the errors.

use std::io::Write;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use http::HeaderValue;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING};

use crate::{Exchange, Outage, Request, Response, Stats, StreamProtocol, Trading};

/// An exchange that compresses every reply, errors included, to a call that accepts gzip.
#[derive(Debug)]
pub struct Gzip<E>(pub E);

fn accepts_gzip(request: &Request) -> bool {
    let lines = request.headers().get_all(ACCEPT_ENCODING).iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).any(|choice| {
        let (name, weight) = choice.split_once(';').unwrap_or((choice, ""));
        let weight = weight.trim().strip_prefix("q=").and_then(|weight| weight.parse().ok());
        name.trim().eq_ignore_ascii_case("gzip") && weight != Some(0.0)
    })
}

impl<E: Exchange> Exchange for Gzip<E> {
    fn handle(&mut self, now: Duration, request: &Request) -> Response {
        let mut reply = self.0.handle(now, request);
        if accepts_gzip(request) {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            if let Ok(compressed) = encoder.write_all(reply.body()).and_then(|()| encoder.finish()) {
                *reply.body_mut() = compressed;
                reply.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            }
        }
        reply
    }

    fn sign(&self, request: &mut Request, key: &str, now: Duration, deadline: Option<Duration>) {
        self.0.sign(request, key, now, deadline);
    }

    fn stream_protocol(&self) -> Option<&'static StreamProtocol> {
        self.0.stream_protocol()
    }

    fn stats(&self) -> Stats {
        self.0.stats()
    }

    fn advance(&mut self, now: Duration) {
        self.0.advance(now);
    }

    fn trading(&mut self, now: Duration) -> Trading {
        self.0.trading(now)
    }

    fn set_price(&mut self, now: Duration, coin: &str, price: Option<f64>) -> bool {
        self.0.set_price(now, coin, price)
    }

    fn ban(&mut self, now: Duration, length: Duration) -> bool {
        self.0.ban(now, length)
    }

    fn set_outage(&mut self, outage: Option<Outage>) -> bool {
        self.0.set_outage(outage)
    }
}
