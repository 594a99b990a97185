//! Reads how a gateway connects to a venue, and the bodies with which it answers in the venue's place.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use http::Uri;
use http::uri::Authority;
use serde_json::Value;

use super::document::Node;
use crate::values::Error;
use crate::values::names::{fold, same, suggest};

const LIVE: &str = "live";

/// The host that a venue's calls go to, and how to connect to it.
#[derive(Clone, Default)]
pub struct Access {
    /// The base URL. `None` for a venue that is used only from a library.
    pub upstream: Option<Uri>,
    /// An `http://` or `socks5://` proxy, which may hold a password.
    pub proxy: Option<Uri>,
    /// The local address to connect from.
    pub source_address: Option<IpAddr>,
    /// More certificates to trust.
    pub ca_file: Option<PathBuf>,
    /// Files of certificates that a proxied bot trusts, and that are therefore trusted in its place.
    pub bots_ca_files: Vec<PathBuf>,
    /// The time for all of connecting, if it is not the usual one.
    pub connect_timeout: Option<std::time::Duration>,
    /// The name under which this host's state is kept, unless it is the live venue.
    pub(super) environment: Option<String>,
    /// Every host that the venue's file names, with its name.
    hosts: Vec<(String, Uri)>,
}

impl Access {
    /// The name under which a budget's state is kept for this upstream.
    pub(crate) fn ledger_name(&self, budget: &str) -> String {
        match &self.environment {
            Some(environment) => format!("{budget}@{environment}"),
            None => budget.to_owned(),
        }
    }

    pub(crate) fn read(venue: &Node) -> Result<Access, Error> {
        let hosts = read_hosts(venue, base_url)?;
        let first_of =
            |name: &str| hosts.iter().find(|(known, _)| same(known, name)).map(|(_, url)| url.clone());
        let upstream = match venue.get("upstream") {
            None => first_of(LIVE),
            Some(node) if node.text()?.contains([':', '.', '/']) => Some(base_url(node)?),
            Some(node) => {
                let mut names: Vec<_> = hosts.iter().map(|(name, _)| name.as_str()).collect();
                names.dedup();
                let problem =
                    format!("expected a URL or the name of a host; {}", suggest(node.text()?, names));
                Some(first_of(node.text()?).ok_or_else(|| node.error(problem))?)
            }
        };
        let environment = upstream.as_ref().map(|upstream| {
            let known = hosts.iter().find(|(_, url)| address(url) == address(upstream));
            known.map_or_else(|| address(upstream), |(name, _)| name.clone())
        });
        Ok(Access {
            upstream,
            proxy: venue.read("proxy", proxy_url)?,
            source_address: venue
                .read("source_address", |node| node.convert("an IP address", |text| text.parse().ok()))?,
            ca_file: venue.read("ca_file", Node::path)?,
            bots_ca_files: Vec::new(),
            connect_timeout: None,
            environment: environment.filter(|name| name != LIVE),
            hosts,
        })
    }

    /// Whether a URL is on one of the venue's hosts, or on its upstream.
    pub fn has_host_of(&self, url: &Uri) -> bool {
        let mut known = self.hosts.iter().map(|(_, host)| host).chain(&self.upstream);
        known.any(|host| address(host) == address(url))
    }

    /// The upstream's name under `[hosts]`, if it is listed there. With no upstream, the name is `live`.
    pub(crate) fn host_name(&self) -> Option<&str> {
        let Some(name) = &self.environment else { return Some(LIVE) };
        self.host_named(name).map(|_| name.as_str())
    }

    /// The first of the venue's `live` hosts, whatever its upstream is.
    pub fn live_host(&self) -> Option<&Uri> {
        self.host_named(LIVE)
    }

    pub(crate) fn hosts(&self) -> &[(String, Uri)] {
        &self.hosts
    }

    /// An upstream that the file does not list, such as a simulator.
    pub fn stand_in(&self) -> Option<&Uri> {
        self.upstream.as_ref().filter(|_| self.host_name().is_none())
    }

    /// A stand-in takes the place of the live hosts only.
    pub(crate) fn stand_in_for(&self, host_name: &str) -> Option<&Uri> {
        self.stand_in().filter(|_| host_name == LIVE)
    }

    /// Reads a proxy's URL. `None` if it is of a kind that cannot be used.
    pub fn parse_proxy(text: &str) -> Option<Uri> {
        // A bracket in the login can pair with one in the host, so the host is checked by itself too.
        let has_host = |url: &Uri| {
            let host =
                url.authority().and_then(|all| all.as_str().rsplit('@').next()?.parse::<Authority>().ok());
            host.is_some_and(|host| host.port_u16().is_some())
        };
        url(text, &["http", "socks5", "socks5h"]).filter(has_host)
    }

    pub(crate) fn host_named(&self, name: &str) -> Option<&Uri> {
        self.hosts.iter().find(|(known, _)| known == name).map(|(_, url)| url)
    }
}

/// Debug output omits the proxy, whose URL may hold a password.
impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access").field("upstream", &self.upstream).finish_non_exhaustive()
    }
}

/// The URLs in a table's `hosts`, each with its name.
pub(super) fn read_hosts(
    table: &Node,
    url: fn(&Node) -> Result<Uri, Error>,
) -> Result<Vec<(String, Uri)>, Error> {
    let mut hosts = Vec::new();
    for environment in table.entries_of("hosts")? {
        for host in environment.items() {
            hosts.push((fold(&environment.name), url(host)?));
        }
    }
    Ok(hosts)
}

/// A URL's host and port, in a form that is equal for all spellings of them.
pub(crate) fn address(url: &Uri) -> String {
    let host = url.host().unwrap_or_default().to_ascii_lowercase();
    let host = if host == "localhost" { "127.0.0.1" } else { &host };
    format!("{host}:{}", url.port_u16().unwrap_or(if url.scheme_str() == Some("https") { 443 } else { 80 }))
}

fn has_valid_host(url: &Uri) -> bool {
    let (host, authority) = (url.host().unwrap_or_default(), url.authority().map_or("", |a| a.as_str()));
    !host.is_empty() && (authority.ends_with(host) || url.port_u16().is_some())
}

fn has_no_login(url: &Uri) -> bool {
    url.authority().is_some_and(|authority| !authority.as_str().contains('@'))
}

fn url(text: &str, schemes: &[&str]) -> Option<Uri> {
    let is_valid =
        |url: &Uri| has_valid_host(url) && url.scheme_str().is_some_and(|scheme| schemes.contains(&scheme));
    text.parse().ok().filter(|url| is_valid(url) && url.query().is_none())
}

// The errors of the next three functions do not quote the URL, which may hold a password.
fn base_url(node: &Node) -> Result<Uri, Error> {
    let problem = "expected a URL such as \"https://api.example.com\", with no login and no query";
    url(node.text()?, &["http", "https"]).filter(has_no_login).ok_or_else(|| node.error(problem))
}

pub(super) fn socket_url(node: &Node) -> Result<Uri, Error> {
    let problem = "expected a URL such as \"wss://stream.example.com\", with no login and no query";
    as_http(node.text()?).filter(|url| url.query().is_none()).ok_or_else(|| node.error(problem))
}

/// Converts a `ws://` or `wss://` URL to the HTTP URL of its handshake.
pub(crate) fn as_http(text: &str) -> Option<Uri> {
    let (scheme, rest) = text.trim().split_once("://")?;
    let scheme = match scheme.to_ascii_lowercase().as_str() {
        "ws" => "http",
        "wss" => "https",
        _ => return None,
    };
    format!("{scheme}://{rest}").parse().ok().filter(|url| has_valid_host(url) && has_no_login(url))
}

fn proxy_url(node: &Node) -> Result<Uri, Error> {
    let problem = "expected a URL such as \"http://user:password@host:3128\" or \"socks5://host:1080\"";
    Access::parse_proxy(node.text()?).ok_or_else(|| node.error(problem))
}

/// The kinds of answer that a gateway gives in a venue's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The call was not sent, and may be tried again later.
    RateLimited,
    /// The call was not sent, and trying again will not help.
    Invalid,
    /// The call was sent, but its reply was lost.
    Unknown,
}

/// The `[answers]` of a venue file: templates for error bodies in the form that the venue's clients expect.
#[derive(Debug, Default)]
pub struct Answers([Option<String>; 3]);

impl Answers {
    const KEYS: [&str; 3] = ["rate_limited", "invalid", "unknown"];

    pub(super) fn read(node: &Node) -> Result<Answers, Error> {
        node.only(&Answers::KEYS)?;
        let [rate_limited, invalid, unknown] = Answers::KEYS.map(|key| node.read(key, Node::string));
        Ok(Answers([rate_limited?, invalid?, unknown?]))
    }

    /// Streams have no `unknown` answer, because Tidegate never answers a message that it has sent.
    pub(super) fn read_for_streams(node: &Node) -> Result<Answers, Error> {
        node.only(&Answers::KEYS[..Answer::Unknown as usize]).and_then(|()| Answers::read(node))
    }

    /// A body that carries `message`. It is JSON unless the venue's clients understand plain text better.
    pub fn body(&self, answer: Answer, message: &str) -> String {
        self.body_with(answer, message, &[])
    }

    /// Like [`body`](Answers::body), and also fills in placeholders such as `{id}` with values from the request.
    pub(crate) fn body_with(&self, answer: Answer, message: &str, echoes: &[(&str, Value)]) -> String {
        let quoted = Value::from(message).to_string();
        let template = self.0[answer as usize].as_deref().unwrap_or(r#"{"error":"{message}"}"#);
        // The template is filled one piece at a time, so that inserted text is never mistaken for a placeholder.
        let fill = |piece: &str| {
            let mark = format!("{{{piece}");
            let echo =
                echoes.iter().find_map(|(name, value)| Some(format!("{value}{}", mark.strip_prefix(name)?)));
            echo.unwrap_or_else(|| mark.replace("{message}", &quoted[1..quoted.len() - 1]))
        };
        let mut pieces = template.split('{');
        pieces.next().map(str::to_owned).into_iter().chain(pieces.map(fill)).collect()
    }
}
