//! Sends one request, once, and says whether it may have left.

use std::time::Duration;

use bytes::Bytes;
use http::response::Parts;
use http::{Request, Response, Uri};
use http_body_util::Full;
use tidegate_core::{Access, Error};
use tokio::time::Instant;

use crate::embed::http::{ConnectionCount, ConnectionPool, Sent};

/// Binance itself gives up on its matching engine after 10 seconds, and says so.
const REPLY_TIMEOUT: Duration = Duration::from_secs(15);
const LARGEST_REPLY: usize = 4 << 20;

pub(super) struct Transport(ConnectionPool);

pub(super) enum Unanswered {
    NeverLeft(String),
    MayHaveLeft(String),
    /// The reply's head came, but not all of its body.
    CutOff(Box<Parts>, String),
}

impl Transport {
    pub(super) fn new(url: &Uri, access: &Access) -> Result<Transport, Error> {
        ConnectionPool::new(url, access, ConnectionCount::default()).map(Transport)
    }

    pub(super) async fn send(
        &self,
        mut request: Request<Full<Bytes>>,
    ) -> Result<Response<Bytes>, Unanswered> {
        let deadline = Instant::now() + REPLY_TIMEOUT;
        let line = match self.0.idle() {
            Some(line) => line,
            None => self.0.connect().await.map_err(Unanswered::NeverLeft)?,
        };
        *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
        let make_room =
            |size| if size <= LARGEST_REPLY { Ok(()) } else { Err("it is over 4 MiB".to_owned()) };
        match self.0.send(line, request, deadline, make_room).await {
            Sent::Answered(head, Ok(body)) => Ok(Response::from_parts(head, body)),
            Sent::Answered(head, Err(cause)) => Err(Unanswered::CutOff(Box::new(head), cause)),
            Sent::Maybe(cause) => Err(Unanswered::MayHaveLeft(cause)),
            Sent::Never(cause) => Err(Unanswered::NeverLeft(cause)),
        }
    }
}
