//! Reads the settings of `tidegate serve` from a config file.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use ipnet::IpNet;

use crate::spec::document::Node;
use crate::values::{Error, Span};

const SHORTEST_TOKEN: usize = 16;

/// Where the gateway listens, whom it serves, and how long it waits.
#[derive(Clone)]
pub struct GatewaySettings {
    /// The address to listen on.
    pub listen: SocketAddr,
    /// The longest that a call may wait for budget.
    pub max_wait: Duration,
    /// The longest wait for a venue's whole reply.
    pub upstream_timeout: Duration,
    /// What clients must send as `Tidegate-Token`.
    pub token: Option<String>,
    /// The networks that may connect, besides this machine. Empty means no such check.
    pub allow: Vec<IpNet>,
    /// The host names by which clients may call the gateway, besides `localhost` and addresses.
    pub hosts: Vec<String>,
    /// Whether identical reads share one reply, on the routes that allow it.
    pub share: bool,
    /// Observe mode: every call is sent at once, and the waits and refusals that it would have met are only counted.
    pub observe: bool,
}

impl Default for GatewaySettings {
    fn default() -> GatewaySettings {
        GatewaySettings {
            listen: (Ipv4Addr::LOCALHOST, 8418).into(),
            max_wait: Duration::from_secs(8),
            upstream_timeout: Duration::from_secs(30),
            token: None,
            allow: Vec::new(),
            hosts: Vec::new(),
            share: true,
            observe: false,
        }
    }
}

impl GatewaySettings {
    pub(super) fn overridden_by(&self, root: &Node) -> Result<GatewaySettings, Error> {
        let earlier = self.clone();
        let address = |node: &Node| node.convert("an address such as \"127.0.0.1:8418\"", Self::parse_listen);
        let parse = |text: &str| text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
        let network = |node: &Node| node.convert("an address, or a network such as \"10.0.0.0/24\"", parse);
        let token = |node: &Node| Self::check_token(&node.literal()?).map_err(|error| node.error(error));
        Ok(GatewaySettings {
            listen: root.read("listen", address)?.unwrap_or(earlier.listen),
            max_wait: root.read("max_wait", Node::duration)?.map_or(earlier.max_wait, Span::duration),
            upstream_timeout: root
                .read("upstream_timeout", Node::positive_duration)?
                .map_or(earlier.upstream_timeout, Span::duration),
            token: root.read("token", token)?.or(earlier.token),
            allow: root
                .read("allow", |list| list.items().iter().map(network).collect())?
                .unwrap_or(earlier.allow),
            hosts: root
                .read("allow_hosts", |list| list.items().iter().map(Node::string).collect())?
                .unwrap_or(earlier.hosts),
            share: root.read("share", Node::flag)?.unwrap_or(earlier.share),
            observe: root.read("observe", Node::flag)?.unwrap_or(earlier.observe),
        })
    }

    /// Reads `127.0.0.1:8418`, `localhost:8418`, `[::1]:8418`, or a port alone, which means loopback.
    pub fn parse_listen(text: &str) -> Option<SocketAddr> {
        let text = text.trim().to_ascii_lowercase();
        let port = text.strip_prefix("localhost:").unwrap_or(&text).parse::<u16>();
        port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse()).ok()
    }

    /// Checks that a token is fit to guard the gateway.
    ///
    /// # Errors
    /// If it is easy to guess, or cannot be sent in a header.
    pub fn check_token(token: &str) -> Result<String, Error> {
        if token.len() < SHORTEST_TOKEN || !token.bytes().all(|b| b.is_ascii_graphic()) {
            return Err(Error::config(format!(
                "a token needs {SHORTEST_TOKEN} or more ASCII characters, and no spaces"
            )));
        }
        Ok(token.to_owned())
    }

    /// Checks that the gateway would not be open to strangers.
    pub fn check_exposure(&self) -> Result<(), Error> {
        if self.listen.ip().to_canonical().is_loopback() || self.token.is_some() || !self.allow.is_empty() {
            return Ok(());
        }
        Err(Error::config(format!(
            "other machines can reach {}; set `token` (or TIDEGATE_TOKEN) or `allow`, or listen on 127.0.0.1",
            self.listen
        )))
    }
}

/// Debug output omits the token.
impl fmt::Debug for GatewaySettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GatewaySettings").field("listen", &self.listen).finish_non_exhaustive()
    }
}
