//! Reads the login in a proxy's URL, `BOT:SECRET`. It names the bot, and can say how its calls are to leave.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};
use std::sync::Arc;

use http::{HeaderMap, StatusCode, Uri};
use subtle::ConstantTimeEq;
use tidegate::embed::{Access, checked_name};

use super::Proxy;
use super::parse::{Credentials, WayOut, credentials};
use crate::proxy::refusal::Refusal;
use crate::server::backends::Egress;
use crate::server::{State, auth};

/// A client that has shown the proxy's secret.
#[derive(Clone)]
pub(crate) struct Login {
    pub(super) proxy: Arc<Proxy>,
    pub(super) bot: Option<Arc<str>>,
    way_out: WayOut,
    /// The address of this machine that the client has chosen to connect from, as with `curl --interface`.
    source_address: Option<IpAddr>,
}

impl Login {
    pub(crate) fn check(headers: &HeaderMap, peer: IpAddr, state: &State) -> Result<Login, Refusal> {
        let (peer, is_companion) = (peer.to_canonical(), state.role.companion().is_some());
        if !is_companion {
            auth::check_address(peer, &state.settings)?;
        }
        let refuse =
            |why: &str| Refusal::invalid(StatusCode::PROXY_AUTHENTICATION_REQUIRED, "forbidden", why);
        let proxy =
            state.role.proxy().ok_or_else(|| refuse("to use it as a proxy, run `tidegate setup proxy`"))?;
        let wrong = || refuse("the proxy's login is missing or wrong");
        let Credentials { bot, secret, way_out } = credentials(headers).ok_or_else(wrong)?;
        let is_usual = peer == Ipv4Addr::LOCALHOST || peer == Ipv6Addr::LOCALHOST;
        let source_address = Some(peer).filter(|_| is_companion && !is_usual);
        // Only an address of this machine can be bound.
        let is_stranger = source_address.is_some_and(|address| UdpSocket::bind((address, 0)).is_err());
        if is_stranger || !bool::from(secret.as_bytes().ct_eq(proxy.settings.secret.as_bytes())) {
            return Err(wrong());
        }
        let way_out = way_out
            .filter(|way_out| is_companion || !matches!(way_out, WayOut::Through(_)))
            .ok_or_else(|| refuse("the login names a proxy that cannot be used"))?;
        let bot = (!bot.is_empty()).then(|| checked_name("bot", &bot)).transpose()?;
        Ok(Login { proxy, bot: bot.map(Arc::from), way_out, source_address })
    }

    /// Only a shim names a way out, and it first checks what its client trusts.
    pub(super) fn is_from_shim(&self) -> bool {
        !matches!(self.way_out, WayOut::ByVariables)
    }

    /// How this client's calls to a venue leave.
    pub(super) fn egress(&self, url: &Uri) -> Egress {
        match &self.way_out {
            WayOut::Through(proxy) => Egress::Through(proxy.clone()),
            _ => Egress::Configured { or_through: self.own_proxy(url), or_from: self.source_address },
        }
    }

    /// How it connects to a host that is no venue's.
    pub(super) fn access(&self, url: &Uri) -> Access {
        let mut access = Access::default();
        (access.proxy, access.bots_ca_files) = (self.own_proxy(url), self.proxy.settings.ca_files.clone());
        access.source_address = self.source_address;
        access
    }

    fn own_proxy(&self, url: &Uri) -> Option<Uri> {
        match &self.way_out {
            WayOut::ByVariables => self.proxy.settings.own_proxy.for_url(url).cloned(),
            WayOut::Direct => None,
            WayOut::Through(proxy) => Some(proxy.clone()),
        }
    }
}
