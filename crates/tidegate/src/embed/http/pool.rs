//! The connections to one host, which are kept between calls.

use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use http::header::HOST;
use http::{HeaderValue, Request, Uri, Version};
use http_body_util::Full;
use parking_lot::Mutex;
use tidegate_core::{Access, Error};
use tokio::time::{Instant, sleep_until};

use super::connection::{Connection, Sent};
use super::{ConnectError, ConnectionCount, Connector};

/// How long an idle connection is kept. It is below any venue's own timeout, since a connection that the venue closes
/// during a write leaves a call in doubt.
const IDLE_TIMEOUT: Duration = Duration::from_secs(25);

/// A host's connections. It re-sends nothing and follows no redirect.
#[derive(Debug)]
pub struct ConnectionPool {
    url: Uri,
    host: Option<HeaderValue>,
    connector: Connector,
    idle: Arc<Mutex<Idle>>,
    count: ConnectionCount,
}

#[derive(Debug, Default)]
struct Idle {
    /// Each connection with the time at which it is to be closed, soonest first.
    connections: Vec<(Box<Connection>, Instant)>,
    has_closer: bool,
}

impl ConnectionPool {
    /// Each open connection is counted in `count`.
    ///
    /// # Errors
    /// If the proxy or the file of certificates cannot be used.
    pub fn new(url: &Uri, access: &Access, count: ConnectionCount) -> Result<ConnectionPool, Error> {
        let (connector, host) = (Connector::new(url, access)?, host_header(url));
        Ok(ConnectionPool { url: url.clone(), host, connector, idle: Arc::default(), count })
    }

    /// The connection that was used last, among those that are still good.
    pub fn idle(&self) -> Option<Box<Connection>> {
        loop {
            let (mut connection, expires) = self.idle.lock().connections.pop()?;
            if Instant::now() < expires && connection.is_usable() {
                return Some(connection);
            }
        }
    }

    /// # Errors
    /// If no connection could be made.
    pub async fn connect(&self) -> Result<Box<Connection>, ConnectError> {
        let counted = self.count.count();
        let mut connection =
            Box::new(Connection::over(self.connector.connect(&self.url).await?, counted).await?);
        if connection.is_usable() {
            Ok(connection)
        } else {
            Err("the connection was closed at once".to_owned().into())
        }
    }

    /// Sends a request whose URI is a path and a query. `make_room` is asked before the reply may grow to a size.
    /// Dropping the future closes the connection, and the request may have left.
    pub async fn send(
        &self,
        mut connection: Box<Connection>,
        mut request: Request<Full<Bytes>>,
        deadline: Instant,
        make_room: impl FnMut(usize) -> Result<(), String>,
    ) -> Sent {
        if let Some(host) = &self.host {
            request.headers_mut().insert(HOST, host.clone());
        }
        *request.version_mut() = Version::HTTP_11;
        let sent = connection.send(request, deadline, make_room).await;
        if matches!(sent, Sent::Answered(_, Ok(_)))
            && (connection.is_between_requests() || connection.is_usable())
        {
            self.keep(connection);
        }
        sent
    }

    /// Closes idle connections, all but the latest `kept`.
    pub fn trim(&self, kept: usize) {
        let connections = &mut self.idle.lock().connections;
        connections.drain(..connections.len().saturating_sub(kept));
    }

    /// Takes back a connection that has no request out.
    pub fn keep(&self, connection: Box<Connection>) {
        let mut idle = self.idle.lock();
        idle.connections.push((connection, Instant::now() + IDLE_TIMEOUT));
        if !std::mem::replace(&mut idle.has_closer, true) {
            tokio::spawn(close_expired(Arc::downgrade(&self.idle)));
        }
    }
}

/// Closes connections as they expire, for as long as any is idle.
async fn close_expired(idle: Weak<Mutex<Idle>>) {
    let close = || {
        let (idle, now) = (idle.upgrade()?, Instant::now());
        let mut idle = idle.lock();
        idle.connections.retain(|(_, expires)| now < *expires);
        idle.has_closer = !idle.connections.is_empty();
        idle.connections.first().map(|(_, expires)| *expires)
    };
    while let Some(next) = close() {
        sleep_until(next).await;
    }
}

/// A scheme's usual port is left out, since some venues sign the host.
pub fn host_header(url: &Uri) -> Option<HeaderValue> {
    let usual = if url.scheme_str() == Some("https") { 443 } else { 80 };
    match url.port_u16().filter(|port| *port != usual) {
        Some(port) => format!("{}:{port}", url.host()?).try_into().ok(),
        None => url.host()?.try_into().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_header_has_a_port_only_if_it_is_unusual() {
        for (url, host) in [
            ("https://api.example:443/v1", "api.example"),
            ("http://api.example:443", "api.example:443"),
            ("http://[::1]:80", "[::1]"),
        ] {
            assert_eq!(host_header(&url.parse().unwrap()).unwrap(), host);
        }
    }
}
