//! Who may use the gateway: programs that its owner runs, and no web page.

use std::net::IpAddr;

use http::header::{AUTHORIZATION, HOST, ORIGIN, REFERER};
use http::uri::Authority;
use http::{HeaderValue, Request};
use subtle::ConstantTimeEq;
use tidegate::embed::GatewaySettings;

use crate::admin::Page;
use crate::proxy::refusal::Refusal;

fn forbidden(message: &str) -> Result<(), Refusal> {
    Err(Refusal::forbidden(message))
}

pub(crate) fn check_address(peer: IpAddr, settings: &GatewaySettings) -> Result<(), Refusal> {
    let peer = peer.to_canonical();
    let is_allowed =
        settings.allow.is_empty() || settings.allow.iter().any(|network| network.contains(&peer));
    if is_allowed || peer.is_loopback() {
        Ok(())
    } else {
        forbidden("this address is not in the gateway's `allow` list")
    }
}

pub(crate) fn check<B>(
    request: &Request<B>,
    peer: IpAddr,
    page: Option<Page>,
    settings: &GatewaySettings,
) -> Result<(), Refusal> {
    check_address(peer, settings)?;
    let headers = request.headers();
    // A browser sets Sec-Fetch-Site on every request. It may load the gateway's own pages if the user typed their
    // address, or if one of them asked.
    let site = headers.get("sec-fetch-site");
    let is_ours = page.is_some() && site.is_some_and(|site| site == "none" || site == "same-origin");
    // Bybit's clients send a broker's id as the Referer; a page's is a URL.
    let is_url = |referer: &HeaderValue| referer.as_bytes().windows(3).any(|part| part == b"://");
    let is_referred = headers.get_all(REFERER).iter().any(is_url);
    // Any page may link to the dashboard, which holds no figures until it asks for them itself. A browser says what a
    // request is for only to loopback and over TLS. Elsewhere, the dashboard's own policy keeps it out of frames.
    let is_link =
        page == Some(Page::DASHBOARD) && headers.get("sec-fetch-dest").is_none_or(|dest| dest == "document");
    if headers.contains_key(ORIGIN) || (!is_ours && !is_link && (site.is_some() || is_referred)) {
        return forbidden(
            "web pages cannot use the gateway; leave out the Origin, Referer and Sec-Fetch-Site headers",
        );
    }
    // Prometheus sends a token this way. On a call, that header belongs to the venue.
    let bearer =
        || headers.get(AUTHORIZATION).filter(|_| page.is_some())?.as_bytes().strip_prefix(b"Bearer ");
    match &settings.token {
        _ if page == Some(Page::Health) => Ok(()),
        Some(_) if page.is_some_and(Page::is_static) => Ok(()),
        Some(token) => match headers.get("tidegate-token").map(HeaderValue::as_bytes).or_else(bearer) {
            Some(given) if bool::from(given.ct_eq(token.as_bytes())) => Ok(()),
            _ => forbidden("the Tidegate-Token header is missing or wrong"),
        },
        None if headers.get_all(HOST).iter().all(|host| is_our_name(host.as_bytes(), settings)) => Ok(()),
        None => forbidden("the gateway is not known by this host name; add it to `allow_hosts`"),
    }
}

/// Whether `host` is a name of this gateway. The check stops DNS rebinding, in which a web page's own domain is made to
/// resolve to this machine.
fn is_our_name(host: &[u8], settings: &GatewaySettings) -> bool {
    let Ok(authority) = Authority::try_from(host) else { return false };
    let name = authority.host().trim_end_matches('.');
    match name.trim_matches(['[', ']']).parse::<IpAddr>() {
        // Browsers send to 0.0.0.0 without the marks that they put on requests to loopback.
        Ok(address) => !address.is_unspecified(),
        Err(_) => settings
            .hosts
            .iter()
            .map(String::as_str)
            .chain(["localhost"])
            .any(|ours| ours.eq_ignore_ascii_case(name)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_allow_list_admits_its_networks_and_this_machine_only() {
        let settings =
            GatewaySettings { allow: vec!["192.0.2.0/24".parse().unwrap()], ..GatewaySettings::default() };
        let admits = |peer: &str| check(&Request::new(()), peer.parse().unwrap(), None, &settings).is_ok();
        let peers = ["192.0.2.7", "::ffff:192.0.2.7", "127.0.0.1", "::1", "198.51.100.1", "2001:db8::1"];
        assert_eq!(peers.map(admits), [true, true, true, true, false, false]);
    }
}
