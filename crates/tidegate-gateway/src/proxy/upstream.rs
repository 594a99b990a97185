//! The gateway's connections to one venue, for requests and for WebSocket handshakes.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use http::header::HOST;
use http::response::Parts;
use http::uri::PathAndQuery;
use http::{Request, StatusCode, Uri, Version};
use http_body_util::Full;
use hyper::upgrade::Upgraded;
use tidegate::Error;
use tidegate::embed::Access;
use tidegate::embed::http::{
    Connection, ConnectionCount, ConnectionPool, Connector, Sent, TIMED_OUT, case_preserving_client, gather,
    host_header, root_cause,
};
use tokio::time::{Instant, timeout, timeout_at};

use crate::limits::memory::{MemoryBudget, Reservation};
use crate::server::client::Client;

const LARGEST_REPLY: usize = 128 << 20;
const LARGEST_REFUSAL: usize = 1 << 20;

#[derive(Debug)]
pub(crate) struct Upstream {
    /// `base` is the venue's URL, and `prefix` is its path. Neither has a slash at its end.
    pub(crate) base: String,
    prefix: String,
    pub(crate) connections: ConnectionPool,
    access: Access,
}

/// How the opening of a WebSocket went.
pub(crate) enum Handshake {
    Never(String),
    Failed(String),
    Refused(Parts, Bytes),
    Open(Parts, Upgraded),
}

impl Upstream {
    pub(crate) fn new(url: &Uri, access: &Access, count: &ConnectionCount) -> Result<Upstream, Error> {
        Ok(Upstream {
            base: url.to_string().trim_end_matches('/').to_owned(),
            prefix: url.path().trim_end_matches('/').to_owned(),
            connections: ConnectionPool::new(url, access, count.clone())?,
            access: access.clone(),
        })
    }

    /// The URI to send upstream. It is only a path and a query, so a client cannot use it to change the host.
    pub(crate) fn uri_of(&self, target: &str) -> Option<Uri> {
        PathAndQuery::try_from([&self.prefix, target].concat()).ok().map(Uri::from)
    }

    /// The reverse of `uri_of`.
    pub(crate) fn target_of<'a>(&self, uri: &'a Uri) -> &'a str {
        let whole = uri.path_and_query().map_or("/", PathAndQuery::as_str);
        whole.strip_prefix(&self.prefix).unwrap_or(whole)
    }

    /// A new connection. `None` if the client hangs up first.
    pub(crate) async fn connect(
        &self,
        deadline: Instant,
        client: Option<&Client>,
    ) -> Option<Result<Box<Connection>, String>> {
        let connecting = pin!(timeout_at(deadline, self.connections.connect()));
        let connected = match client {
            Some(client) => client.unless_withdrawn(connecting).await?,
            None => connecting.await,
        };
        Some(connected.map_or_else(|_| Err(TIMED_OUT.to_owned()), |made| made.map_err(|error| error.cause)))
    }

    pub(crate) async fn send(
        &self,
        connection: Box<Connection>,
        request: Request<Full<Bytes>>,
        deadline: Instant,
        memory: &MemoryBudget,
    ) -> Sent {
        let mut reservation = Reservation::default();
        let make_room = |size| match size {
            _ if size > LARGEST_REPLY => Err("it is larger than 128 MiB".to_owned()),
            _ if !memory.cover(&mut reservation, size) => {
                Err("too many large replies are in memory".to_owned())
            }
            _ => Ok(()),
        };
        match self.connections.send(connection, request, deadline, make_room).await {
            Sent::Answered(head, Ok(body)) => Sent::Answered(head, Ok(reservation.tie_to(body))),
            failed => failed,
        }
    }

    /// Sends a WebSocket's handshake to `url`, on a connection of its own.
    pub(crate) async fn dial(
        &self,
        url: &Uri,
        mut request: Request<Full<Bytes>>,
        limit: Duration,
    ) -> Handshake {
        let connected = async {
            let connector = Connector::new(url, &self.access).map_err(|error| error.to_string())?;
            connector.connect(url).await.map_err(|error| error.cause)
        };
        let connected = match connected.await {
            Ok(connected) => connected,
            Err(cause) => return Handshake::Never(cause),
        };
        request.headers_mut().extend(host_header(url).map(|host| (HOST, host)));
        *request.uri_mut() = url.path_and_query().cloned().map(Uri::from).unwrap_or_default();
        *request.version_mut() = Version::HTTP_11;
        let exchange = async {
            let cause = |error: hyper::Error| root_cause(&error);
            let (mut sender, connection) =
                case_preserving_client().handshake(connected).await.map_err(cause)?;
            let answered = async move {
                let mut reply = sender.send_request(request).await.map_err(cause)?;
                if reply.status() == StatusCode::SWITCHING_PROTOCOLS {
                    let upgraded = hyper::upgrade::on(&mut reply).await.map_err(cause)?;
                    return Ok(Handshake::Open(reply.into_parts().0, upgraded));
                }
                let (head, body) = reply.into_parts();
                let make_room =
                    |size| if size <= LARGEST_REFUSAL { Ok(()) } else { Err("it is too large".to_owned()) };
                // A refusal that is cut off still has its status, which may be a ban.
                Ok(match gather(body, make_room).await {
                    Ok(body) => Handshake::Refused(head, body),
                    Err(_) => Handshake::Refused(without_body(head), Bytes::new()),
                })
            };
            let driven = async {
                // The connection's errors also reach the future that waits for the reply.
                let _ = connection.with_upgrades().await;
                std::future::pending().await
            };
            tokio::select! {
                answered = answered => answered,
                never = driven => never,
            }
        };
        let ended = timeout(limit, exchange).await.unwrap_or_else(|_| Err(TIMED_OUT.to_owned()));
        ended.unwrap_or_else(Handshake::Failed)
    }
}

fn without_body(mut head: Parts) -> Parts {
    head.headers.remove(http::header::CONTENT_LENGTH);
    head.headers.remove(http::header::CONTENT_ENCODING);
    head
}
