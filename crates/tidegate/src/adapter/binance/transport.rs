//! Sends one request, once, and says whether it may have left.

use std::time::Duration;

use bytes::Bytes;
use http::{Request, Uri};
use http_body_util::Full;
use tidegate_core::{Access, Error};
use tokio::time::Instant;

use crate::embed::http::{Connection, ConnectionCount, ConnectionPool, Sent};

/// Binance itself gives up on its matching engine after 10 seconds, and says so.
const REPLY_TIMEOUT: Duration = Duration::from_secs(15);
const LARGEST_REPLY: usize = 4 << 20;

pub(super) struct Transport(ConnectionPool);

impl Transport {
    pub(super) fn new(url: &Uri, access: &Access) -> Result<Transport, Error> {
        ConnectionPool::new(url, access, ConnectionCount::default()).map(Transport)
    }

    /// An idle connection, or else a new one.
    pub(super) async fn connect(&self) -> Result<Box<Connection>, String> {
        match self.0.idle() {
            Some(connection) => Ok(connection),
            None => self.0.connect().await,
        }
    }

    pub(super) async fn send(&self, connection: Box<Connection>, mut request: Request<Full<Bytes>>) -> Sent {
        *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
        let make_room =
            |size| if size <= LARGEST_REPLY { Ok(()) } else { Err("it is over 4 MiB".to_owned()) };
        self.0.send(connection, request, Instant::now() + REPLY_TIMEOUT, make_room).await
    }
}
