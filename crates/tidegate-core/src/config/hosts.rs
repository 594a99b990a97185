//! The hosts of all venues, by which a proxy tells a venue's traffic from any other.

use std::collections::BTreeMap;

use http::Uri;
use serde::{Deserialize, Serialize};

use super::Config;
use crate::spec::access::Access;
use crate::spec::document::Node;
use crate::spec::streams::sockets::SocketRule;
use crate::values::Error;

/// Every origin that a venue's file names, and what the venues use it for. It is small, so a process that is given it
/// need not read a venue's file until that venue is called.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hosts(BTreeMap<String, Vec<HostUse>>);

/// One venue's use of an origin.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostUse {
    /// The venue's canonical name.
    pub venue: String,
    /// The base URL whose budgets the traffic spends. Calls are sent there.
    pub upstream: String,
    /// The path that the venue's routes start from on this origin. `None` if the origin has only WebSockets.
    pub base_path: Option<String>,
}

impl Config {
    /// Lists every venue's hosts. It reads no route, since `tidegate run` does this before each bot starts.
    pub fn hosts(&self) -> Result<Hosts, Error> {
        let mut hosts = Hosts::default();
        for name in self.venue_names() {
            hosts.add(&name, &self.summary(&name)?)?;
        }
        Ok(hosts)
    }
}

impl Hosts {
    /// The uses of a URL's origin. There are none if it is no venue's.
    pub fn at(&self, url: &Uri) -> &[HostUse] {
        self.0.get(&origin(url)).map_or(&[], Vec::as_slice)
    }

    /// Each origin, as in `https://api.example.com:443`. WebSockets have the scheme of their handshake.
    pub fn origins(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The name or address of each host that uses TLS, once.
    pub fn tls_names(&self) -> Vec<String> {
        let secure = self.origins().filter(|origin| origin.starts_with("https:"));
        let mut names: Vec<String> = secure.map(|origin| name_in(origin).to_owned()).collect();
        names.sort();
        names.dedup();
        names
    }

    /// The venues that use a host of this name, on any port.
    pub fn venues_on(&self, name: &str) -> impl Iterator<Item = &str> {
        let on_host = self.0.iter().filter(move |(origin, _)| name_in(origin).eq_ignore_ascii_case(name));
        on_host.flat_map(|(_, uses)| uses).map(|used| used.venue.as_str())
    }

    pub(super) fn add(&mut self, venue: &str, tree: &Node) -> Result<(), Error> {
        let (access, streams) = (Access::read(tree)?, tree.table_or_empty("streams"));
        let sockets = Some(streams.entries_of("sockets")?).filter(|sockets| !sockets.is_empty());
        let sockets = sockets.unwrap_or(std::slice::from_ref(streams)).iter();
        let stream_hosts =
            sockets.map(|socket| SocketRule::hosts(socket, streams)).collect::<Result<Vec<_>, _>>()?;
        let mut add = |url: &Uri, upstream: &Uri, base_path: Option<&str>| {
            let added = HostUse {
                venue: venue.to_owned(),
                upstream: upstream.to_string().trim_end_matches('/').to_owned(),
                base_path: base_path.map(|path| path.trim_end_matches('/').to_owned()),
            };
            let uses = self.0.entry(origin(url)).or_default();
            if !uses.contains(&added) {
                uses.push(added);
            }
        };
        for (name, url) in access.hosts() {
            add(url, access.stand_in_for(name).unwrap_or(url), Some(url.path()));
        }
        if let Some(url) = access.stand_in() {
            add(url, url, Some(url.path()));
        }
        for (name, url) in stream_hosts.iter().flatten() {
            if let Some(upstream) = access.stand_in_for(name).or(access.host_named(name)) {
                add(url, upstream, None);
            }
        }
        Ok(())
    }
}

/// A URL's scheme, host and port, in a form that is equal for all spellings of them.
fn origin(url: &Uri) -> String {
    let scheme = url.scheme_str().unwrap_or_default();
    let port = url.port_u16().unwrap_or(if scheme == "https" { 443 } else { 80 });
    format!("{scheme}://{}:{port}", url.host().unwrap_or_default().to_ascii_lowercase())
}

fn name_in(origin: &str) -> &str {
    let address = origin.split_once("://").map_or(origin, |(_, address)| address);
    address.rsplit_once(':').map_or(address, |(name, _)| name).trim_matches(['[', ']'])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn uses(toml: &str, url: &str) -> Vec<String> {
        let config = Config::parse("test", toml.as_bytes(), &|_| unreachable!()).unwrap();
        let shown = |found: &HostUse| format!("{} {} {:?}", found.venue, found.upstream, found.base_path);
        config.hosts().unwrap().at(&url.parse().unwrap()).iter().map(shown).collect()
    }

    const VENUE: &str = r#"
        [venues.mine]
        pools.calls = { limit = 1, period = "1s" }
        hosts = { live = ["https://a.test/v1/", "https://b.test"], testnet = "https://t.test" }
        streams.hosts.live = "wss://s.test:9443"
        streams.sockets.all = {}
    "#;

    #[test]
    fn each_host_leads_to_itself_and_a_stream_to_its_rest_host() {
        assert_eq!(uses(VENUE, "https://A.test:443/x"), [r#"mine https://a.test/v1 Some("/v1")"#]);
        assert_eq!(uses(VENUE, "https://b.test"), [r#"mine https://b.test Some("")"#]);
        assert_eq!(uses(VENUE, "https://s.test:9443"), ["mine https://a.test/v1 None"]);
        for other in ["http://b.test", "https://s.test", "https://c.test"] {
            assert_eq!(uses(VENUE, other), [""; 0]);
        }
    }

    #[test]
    fn an_unlisted_upstream_stands_in_for_the_live_hosts_and_a_listed_one_for_none() {
        let simulated = format!("{VENUE}upstream = 'http://127.0.0.1:9'");
        for url in ["https://b.test", "http://127.0.0.1:9"] {
            assert_eq!(uses(&simulated, url), [r#"mine http://127.0.0.1:9 Some("")"#]);
        }
        assert_eq!(uses(&simulated, "https://t.test"), [r#"mine https://t.test Some("")"#]);
        let on_testnet = format!("{VENUE}upstream = 'testnet'");
        assert_eq!(uses(&on_testnet, "https://b.test"), [r#"mine https://b.test Some("")"#]);
    }
}
