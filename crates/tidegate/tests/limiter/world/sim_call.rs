//! One call in both of its forms: for the limiter, and for the venue.

use std::sync::Arc;
use std::time::Duration;

use tidegate::Call;
use tidegate_sim::Request;

use crate::bench::secs;

#[derive(Clone)]
pub(crate) struct SimCall {
    pub(crate) call: Call,
    pub(crate) wire: WireRequest,
}

#[derive(Clone)]
pub(crate) struct WireRequest {
    /// When the venue must no longer carry it out, since the Unix epoch.
    pub(crate) deadline: Option<Duration>,
    pub(super) request: Arc<Request>,
    pub(super) key: Option<Arc<str>>,
}

impl SimCall {
    /// The line is `TARGET` for a GET, or `METHOD TARGET BODY`. With a key, the call is signed as it leaves.
    pub(crate) fn new(bot: &str, line: &str, key: Option<&str>) -> SimCall {
        let (method, rest) = line.split_once(' ').unwrap_or(("GET", line));
        let (target, body) = rest.split_once(' ').unwrap_or((rest, ""));
        let call = Call::new(method, target).body(body).bot(bot).max_wait(secs(3_600));
        let request = http::Request::builder().method(method).uri(target).body(body.into()).unwrap();
        let call = key.into_iter().fold(call, Call::api_key);
        SimCall {
            call,
            wire: WireRequest { deadline: None, request: Arc::new(request), key: key.map(Arc::from) },
        }
    }
}
