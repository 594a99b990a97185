//! Sends one request to a venue, once, and says honestly whether it may have left.

use std::error::Error as _;
use std::time::Duration;

use bytes::Bytes;
use http::header::HOST;
use http::response::Parts;
use http::{HeaderValue, Request, StatusCode, Uri, Version};
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1;
use hyper::upgrade::Upgraded;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::capture_connection;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tidegate::Error;
use tidegate::connect::{Connector, root_cause};
use tidegate_core::Access;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

/// Below any venue's own, since a connection that the venue closes as we write leaves a call in doubt.
const IDLE_TIMEOUT: Duration = Duration::from_secs(25);
const LARGEST_REPLY: usize = 128 << 20;
const LARGEST_REFUSAL: usize = 1 << 20;

#[derive(Debug)]
pub(crate) struct Upstream {
    /// With no slash at its end.
    base: String,
    client: Client<Connector, Full<Bytes>>,
    access: Access,
}

pub(crate) enum Sent {
    Never(String),
    Maybe(String),
    /// The reply's head, and its body or why that was cut off.
    Answered(Parts, Result<Bytes, String>),
}

/// How the opening of a WebSocket went.
pub(crate) enum Handshake {
    Never(String),
    Failed(String),
    Refused(Parts, Bytes),
    Open(Parts, Upgraded),
}

impl Upstream {
    pub(crate) fn new(url: &Uri, access: &Access) -> Result<Upstream, Error> {
        let client = Client::builder(TokioExecutor::new())
            .retry_canceled_requests(false)
            .http1_preserve_header_case(true)
            .http1_title_case_headers(true)
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build(Connector::new(url, access)?);
        Ok(Upstream {
            base: url.to_string().trim_end_matches('/').to_owned(),
            client,
            access: access.clone(),
        })
    }

    pub(crate) fn base(&self) -> &str {
        &self.base
    }

    /// `target` starts with a slash, so it cannot change the host.
    pub(crate) fn url_of(&self, target: &str) -> Option<Uri> {
        format!("{}{target}", self.base).try_into().ok()
    }

    pub(crate) async fn send(
        &self,
        mut request: Request<Full<Bytes>>,
        patience: Duration,
        client_gone: &CancellationToken,
    ) -> Sent {
        let deadline = Instant::now() + patience;
        let connection = capture_connection(&mut request);
        let has_connection = || connection.connection_metadata().is_some();
        let gone_before_connecting = async {
            client_gone.cancelled().await;
            if has_connection() {
                std::future::pending::<()>().await;
            }
        };
        let reply = tokio::select! {
            biased;
            () = gone_before_connecting => return Sent::Never("the client hung up first".to_owned()),
            reply = self.client.request(request) => reply,
            () = sleep_until(deadline) => {
                return if has_connection() { Sent::Maybe(TIMED_OUT.to_owned()) } else { Sent::Never(TIMED_OUT.to_owned()) };
            }
        };
        match reply {
            Ok(reply) if reply.status().is_informational() => {
                Sent::Maybe("the venue switched protocols unasked".to_owned())
            }
            Ok(reply) => {
                let (head, body) = reply.into_parts();
                let body = match timeout_at(deadline, Limited::new(body, LARGEST_REPLY).collect()).await {
                    Ok(whole) => whole.map(|body| body.to_bytes()).map_err(|error| root_cause(&*error)),
                    Err(_) => Err(TIMED_OUT.to_owned()),
                };
                Sent::Answered(head, body)
            }
            Err(error) => {
                let source = error.source().and_then(|source| source.downcast_ref::<hyper::Error>());
                // hyper calls a request cancelled only when it hands it back unwritten.
                let never_left = !has_connection() || source.is_some_and(hyper::Error::is_canceled);
                if never_left { Sent::Never(root_cause(&error)) } else { Sent::Maybe(root_cause(&error)) }
            }
        }
    }

    /// Sends a WebSocket's handshake to `url`, on a connection of its own.
    pub(crate) async fn dial(
        &self,
        url: &Uri,
        mut request: Request<Full<Bytes>>,
        patience: Duration,
    ) -> Handshake {
        let connected = async {
            Connector::new(url, &self.access).map_err(|error| error.to_string())?.connect(url).await
        };
        let connected = match connected.await {
            Ok(connected) => connected,
            Err(cause) => return Handshake::Never(cause),
        };
        let host = url.authority().and_then(|host| HeaderValue::try_from(host.as_str()).ok());
        request.headers_mut().extend(host.map(|host| (HOST, host)));
        *request.uri_mut() = url.path_and_query().cloned().map(Uri::from).unwrap_or_default();
        *request.version_mut() = Version::HTTP_11;
        let exchange = async {
            let mut builder = http1::Builder::new();
            let (mut sender, connection) =
                builder.preserve_header_case(true).title_case_headers(true).handshake(connected).await?;
            let answered = async move {
                let mut reply = sender.send_request(request).await?;
                if reply.status() == StatusCode::SWITCHING_PROTOCOLS {
                    let upgraded = hyper::upgrade::on(&mut reply).await?;
                    return Ok(Handshake::Open(reply.into_parts().0, upgraded));
                }
                let (head, body) = reply.into_parts();
                Ok(Handshake::Refused(head, Limited::new(body, LARGEST_REFUSAL).collect().await?.to_bytes()))
            };
            tokio::select! {
                biased;
                answered = answered => answered,
                Err(error) = connection.with_upgrades() => Err(Box::<dyn std::error::Error + Send + Sync>::from(error)),
            }
        };
        match timeout(patience, exchange).await {
            Ok(Ok(handshake)) => handshake,
            Ok(Err(error)) => Handshake::Failed(root_cause(&*error)),
            Err(_) => Handshake::Failed(TIMED_OUT.to_owned()),
        }
    }
}

const TIMED_OUT: &str = "timed out";
