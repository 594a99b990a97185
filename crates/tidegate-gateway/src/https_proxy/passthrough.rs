//! Carries traffic that is no venue's, as any proxy would: unread, unlimited and with no timeout of its own.

use std::io::Cursor;
use std::pin::pin;
use std::time::Duration;

use http::header::{CONNECTION, HOST, UPGRADE};
use http::{HeaderValue, Request, StatusCode, Uri};
use http_body_util::Either;
use hyper::body::Incoming;
use hyper_util::client::legacy::connect::{Connection, HttpInfo};
use hyper_util::rt::TokioIo;
use tidegate::embed::Access;
use tidegate::embed::http::{
    Connected, Connector, Counted, case_preserving_client, host_header, root_cause, with_raw_query,
};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{sleep, timeout};

use crate::proxy::headers;
use crate::proxy::refusal::Refusal;
use crate::proxy::wait_limits::DRAIN_GRACE;
use crate::server::State;
use crate::server::client::{Client, ClientIo, Io};
use crate::server::connection::{Answer, Upgrade};

/// It is long, so that the client's own timeout is the one that counts.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a host may go on sending once its client has closed its side.
const HALF_CLOSED_TIMEOUT: Duration = Duration::from_secs(60);

/// A connection to the host that a client has asked for.
pub(crate) struct Remote {
    io: Box<dyn Io>,
    _counted: Counted,
}

impl Remote {
    pub(super) async fn connect(
        url: &Uri,
        access: &Access,
        client: &Client,
        state: &State,
    ) -> Result<Remote, Refusal> {
        let (connected, counted) = connect(url, access, client, state).await?;
        Ok(Remote { io: Box::new(TokioIo::new(connected)), _counted: counted })
    }

    /// Copies bytes both ways, starting with those that have been `received` from the client.
    pub(crate) async fn tunnel(mut self, io: ClientIo<'_>, received: &[u8], client: &Client, state: &State) {
        client.socket.serve();
        client.allow_slow_reading();
        let (from_client, mut to_client) = tokio::io::split(io);
        let (mut from_host, mut to_host) = tokio::io::split(&mut self.io);
        let outbound = async {
            let _ = tokio::io::copy(&mut received.chain(from_client), &mut to_host).await;
            let _ = to_host.shutdown().await;
            sleep(HALF_CLOSED_TIMEOUT).await;
        };
        let stopped = async {
            state.draining.cancelled().await;
            // The tunnel may have an order out, to an exchange that has no file.
            let _ = timeout(DRAIN_GRACE, client.gone()).await;
        };
        tokio::select! {
            _ = tokio::io::copy(&mut from_host, &mut to_client) => {}
            () = outbound => {}
            () = stopped => {}
        }
    }
}

async fn connect(
    url: &Uri,
    access: &Access,
    client: &Client,
    state: &State,
) -> Result<(Connected, Counted), Refusal> {
    client.socket.serve();
    let mut access = access.clone();
    access.connect_timeout = Some(CONNECT_TIMEOUT);
    let (connector, counted) = (Connector::new(url, &access)?, state.fd_budget.count.count());
    let connecting = pin!(connector.connect(url));
    let connected = client.while_here(connecting).await.ok_or_else(Refusal::hung_up)?;
    let connected = connected.map_err(|error| unreachable(url, &error.cause))?;
    let mut extensions = http::Extensions::new();
    connected.connected().get_extras(&mut extensions);
    let is_local =
        extensions.get::<HttpInfo>().is_some_and(|info| info.remote_addr().ip().to_canonical().is_loopback());
    // Services on this machine, the gateway among them, trust a connection for coming from it.
    let is_stranger = state.role.companion().is_none() && !client.address.to_canonical().is_loopback();
    if is_local && access.proxy.is_none() && is_stranger {
        let message = "another machine cannot reach this one's loopback through the proxy";
        return Err(Refusal::forbidden(message));
    }
    Ok((connected, counted))
}

/// Sends one request on a connection of its own, and streams the reply.
pub(super) async fn send(
    mut request: Request<Incoming>,
    access: &Access,
    client: &Client,
    state: &State,
) -> Result<Answer, Refusal> {
    let url = request.uri().clone();
    let (connected, counted) = connect(&url, access, client, state).await?;
    let handshake = case_preserving_client().handshake(with_raw_query(connected, &request)).await;
    let (mut sender, connection) = handshake.map_err(|error| unreachable(&url, &root_cause(&error)))?;
    tokio::spawn(connection.with_upgrades());

    let upgrade = request.headers().get(UPGRADE).cloned();
    headers::strip_hop_by_hop(request.headers_mut());
    if let Some(protocol) = upgrade.clone() {
        headers::ask_to_upgrade(request.headers_mut(), protocol);
    }
    if let Some(host) = host_header(&url) {
        request.headers_mut().entry(HOST).or_insert(host);
    }
    *request.uri_mut() = url.path_and_query().cloned().map(Uri::from).unwrap_or_default();
    let replied = client.while_here(pin!(sender.send_request(request))).await;
    // No reply is made up for a request that may have arrived. The client sees its connection drop, as it would have.
    let Some(Ok(mut reply)) = replied else { return Ok(Answer::Drop) };

    let upgraded = match reply.status() {
        StatusCode::SWITCHING_PROTOCOLS => hyper::upgrade::on(&mut reply).await.ok(),
        _ => None,
    };
    headers::strip_hop_by_hop(reply.headers_mut());
    match upgrade.filter(|_| upgraded.is_some()) {
        Some(protocol) => headers::ask_to_upgrade(reply.headers_mut(), protocol),
        // The client's next connection can then be tunnelled, which is quicker.
        None => _ = reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close")),
    }
    let remote = upgraded.map(|upgraded| Remote { io: Box::new(TokioIo::new(upgraded)), _counted: counted });
    Ok(Answer::Reply(reply.map(Either::Right), remote.map(Upgrade::Tunnel)))
}

fn unreachable(url: &Uri, cause: &str) -> Refusal {
    let message = format!("{} cannot be reached ({cause})", url.host().unwrap_or_default());
    Refusal::invalid(StatusCode::BAD_GATEWAY, "unreachable", message)
}

/// A connection from which the bytes that have been read already can be read again.
pub(super) fn rewound(io: ClientIo<'_>, received: Vec<u8>) -> impl AsyncRead + AsyncWrite + Unpin + Send {
    let (reader, writer) = tokio::io::split(io);
    tokio::io::join(Cursor::new(received).chain(reader), writer)
}
