//! Shares reads between processes. Of the gateways on one store, one makes the reads that can be shared, and the others
//! and the hooks are its peers.
//!
//! A peer's read is an ordinary call with three more headers, which say how the peer would have sent it. If anything
//! goes wrong, the peer sends it itself.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Request};
use http_body_util::Full;
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tidegate::embed::http::{RawQuery, Sent};
use tidegate::embed::{Access, Quote, checked_name};
use tokio::time::{Instant, sleep};

use crate::proxy::headers;
use crate::proxy::refusal::{Refusal, Response};
use crate::proxy::upstream::Upstream;
use crate::server::State;
use crate::server::backends::{Backend, Destination, Egress};

const SECRET: &str = "tidegate-peer";
const UPSTREAM: &str = "tidegate-upstream";
const IP: &str = "tidegate-ip";
/// How often a read that is waiting checks that its gateway is still alive.
const CHECK_EVERY: Duration = Duration::from_millis(500);

/// The gateway that makes a store's shared reads.
#[derive(Clone, PartialEq, Eq)]
pub struct SharingGateway {
    /// Where it listens.
    pub url: String,
    /// What its peers must show.
    pub secret: String,
}

impl SharingGateway {
    /// The headers of a read that would otherwise go straight to `upstream`, from an address with this label.
    pub fn headers(&self, upstream: &str, ip: Option<&str>) -> Vec<(&'static str, String)> {
        let ip = ip.map(|label| (IP, hex::encode(label)));
        [(SECRET, self.secret.clone()), (UPSTREAM, upstream.to_owned())].into_iter().chain(ip).collect()
    }
}

pub(crate) fn is_from_peer(headers: &HeaderMap) -> bool {
    headers.contains_key(SECRET)
}

/// Where a peer's read is to go. `None` if the request is not from a peer.
pub(crate) fn destination(
    headers: &HeaderMap,
    venue: &str,
    state: &State,
) -> Option<Result<Destination, Refusal>> {
    let secret = headers.get(SECRET)?;
    if !bool::from(secret.as_bytes().ct_eq(state.peer_secret.as_bytes())) {
        return Some(Err(Refusal::forbidden("this is another gateway")));
    }
    let label = |given: &HeaderValue| {
        let label = String::from_utf8(hex::decode(given).ok()?).ok()?;
        checked_name("IP", &label).ok().map(str::to_owned)
    };
    let upstream = headers.get(UPSTREAM).and_then(|url| url.to_str().ok()).unwrap_or_default().to_owned();
    let egress = Egress::OfPeer { ip: headers.get(IP).and_then(label) };
    Some(Ok(Destination { venue: venue.to_owned(), upstream, egress }))
}

/// Finds the sharing gateway for calls with this IP label. `None` if there is none, or if the caller is it.
pub type FindSharingGateway = Box<dyn Fn(Option<&str>) -> Option<SharingGateway> + Send + Sync>;

/// A companion's way to the sharing gateway.
pub(crate) struct Peers {
    find: FindSharingGateway,
    connections: Mutex<Option<Arc<Upstream>>>,
}

impl Peers {
    pub(crate) fn new(find: FindSharingGateway) -> Peers {
        Peers { find, connections: Mutex::default() }
    }

    /// Asks the sharing gateway for a read. `None` if the caller must make the read itself.
    pub(crate) async fn read(
        &self,
        request: &Request<Full<Bytes>>,
        quote: &Quote,
        backend: &Backend,
        state: &State,
    ) -> Option<Response> {
        // The other process could not leave by this one's proxy or address.
        let access = &backend.venue.access;
        if !quote.may_rely_on_others() || access.proxy.is_some() || access.source_address.is_some() {
            return None;
        }
        let find = || (self.find)(backend.venue.ip_label());
        let gateway = find()?;
        let upstream = self.connections_to(&gateway, state)?;
        let (mut request, wait) = (request.clone(), quote.max_wait().duration());
        let target = backend.upstream.target_of(request.uri());
        *request.uri_mut() = upstream.uri_of(&format!("/{}{target}", backend.venue.name))?;
        request.extensions_mut().remove::<RawQuery>();
        let controls = [
            ("tidegate-bot", quote.bot().to_owned()),
            ("tidegate-priority", quote.priority().to_string()),
            ("tidegate-max-wait", wait.as_secs_f64().to_string()),
        ];
        for (name, value) in
            gateway.headers(&backend.upstream.base, backend.venue.ip_label()).into_iter().chain(controls)
        {
            request.headers_mut().insert(name, value.try_into().ok()?);
        }
        let deadline = Instant::now() + wait + state.settings.upstream_timeout;
        let sending = async {
            let connection = match upstream.connections.idle() {
                Some(connection) => connection,
                None => upstream.connections.connect().await.ok()?,
            };
            Some(upstream.send(connection, request, deadline, &state.replies).await)
        };
        let replaced = async {
            loop {
                sleep(CHECK_EVERY).await;
                if find().as_ref() != Some(&gateway) {
                    break;
                }
            }
        };
        let sent = tokio::select! {
            sent = sending => sent?,
            () = replaced => return None,
        };
        let Sent::Answered(mut head, Ok(body)) = sent else { return None };
        headers::strip_hop_by_hop(&mut head.headers);
        (!head.headers.contains_key("tidegate-refused")).then(|| Response::from_parts(head, body.into()))
    }

    fn connections_to(&self, gateway: &SharingGateway, state: &State) -> Option<Arc<Upstream>> {
        let mut connections = self.connections.lock();
        if connections.as_ref().is_none_or(|known| known.base != gateway.url) {
            let upstream =
                Upstream::new(&gateway.url.parse().ok()?, &Access::default(), &state.fd_budget.count);
            *connections = upstream.ok().map(Arc::new);
        }
        connections.clone()
    }
}

/// Debug output omits the secret.
impl fmt::Debug for SharingGateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharingGateway").field("url", &self.url).finish_non_exhaustive()
    }
}
