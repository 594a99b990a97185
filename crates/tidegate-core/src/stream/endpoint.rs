//! Finds which of a venue's sockets a path or a URL leads to.

use std::fmt;
use std::sync::Arc;

use http::Uri;

use crate::spec::Venue;
use crate::spec::access::{address, as_http};
use crate::spec::streams::sockets::SocketRule;
use crate::values::Error;

/// One socket of a venue, and the URL to dial. The URL may hold a listen key, so it must never be logged.
#[derive(Clone)]
pub struct StreamEndpoint {
    pub(crate) socket: Arc<SocketRule>,
    url: Uri,
}

impl StreamEndpoint {
    /// The URL, with `http` for `ws` and `https` for `wss`.
    pub fn url(&self) -> &Uri {
        &self.url
    }

    /// The socket's name in the venue's file. Safe to log.
    pub fn name(&self) -> &str {
        &self.socket.name
    }
}

impl fmt::Debug for StreamEndpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StreamEndpoint({})", self.name())
    }
}

impl Venue {
    /// Finds the socket at a path such as `/ws`, on the host that goes with the venue's upstream;
    /// or at a whole `ws://` or `wss://` URL.
    pub fn stream_endpoint(&self, given: &str) -> Result<StreamEndpoint, Error> {
        let malformed = || Error::invalid("a stream is a path such as /ws, or a ws:// or wss:// URL");
        if !given.starts_with('/') {
            return as_http(given).and_then(|url| self.endpoint_at(url)).ok_or_else(malformed);
        }
        let path = given.split('?').next().unwrap_or(given);
        let socket = self.socket_by_path(path).ok_or_else(malformed)?;
        let own = socket.prefix.as_ref().filter(|prefix| starts_with(path, prefix));
        let own = own.map_or(given, |prefix| &given[prefix.len()..]);
        let slash = if own.starts_with('/') { "" } else { "/" };
        let base = self.host_of(socket)?.to_string();
        let url = format!("{}{slash}{own}", base.trim_end_matches('/')).parse().map_err(|_| malformed())?;
        Ok(StreamEndpoint { socket: Arc::clone(socket), url })
    }

    /// Finds the socket for a handshake that a proxy has been given. If a stand-in serves the venue, it is dialled.
    pub fn proxied_endpoint(&self, handshake: &Uri) -> Option<StreamEndpoint> {
        let mut endpoint = self.endpoint_at(handshake.clone())?;
        if let Some(stand_in) = self.access.stand_in() {
            let mut parts = stand_in.clone().into_parts();
            parts.path_and_query = handshake.path_and_query().cloned();
            endpoint.url = Uri::from_parts(parts).ok()?;
        }
        Some(endpoint)
    }

    /// Whether the venue's file lists a socket at the host and path of this handshake.
    pub fn lists_socket(&self, handshake: &Uri) -> bool {
        self.listed_socket(handshake).is_some()
    }

    fn listed_socket(&self, url: &Uri) -> Option<&Arc<SocketRule>> {
        self.socket_on_host(url).filter(|socket| fit(socket, url.path()).is_some())
    }

    fn endpoint_at(&self, url: Uri) -> Option<StreamEndpoint> {
        let socket = self.socket_on_host(&url).or_else(|| self.socket_by_path(url.path()))?;
        Some(StreamEndpoint { socket: Arc::clone(socket), url })
    }

    /// The REST host whose budgets a stream shares, if the stream's URL is on one of this venue's hosts.
    pub fn rest_host_of(&self, stream_url: &str) -> Option<&Uri> {
        let url = as_http(stream_url)?;
        let socket = self.listed_socket(&url)?;
        let (name, _) = socket.hosts.iter().find(|(_, host)| address(host) == address(&url))?;
        self.access.host_named(name)
    }

    fn host_of<'a>(&'a self, socket: &'a SocketRule) -> Result<&'a Uri, Error> {
        let host = match self.access.host_name().filter(|_| !socket.hosts.is_empty()) {
            Some(name) => socket.hosts.iter().find(|(known, _)| known == name).map(|(_, host)| host),
            // An upstream that the file does not list, such as a simulator, serves the streams too.
            None => self.access.upstream.as_ref(),
        };
        host.ok_or_else(|| {
            let at = self.access.host_name().map(|name| format!(" at `{name}`")).unwrap_or_default();
            Error::invalid(format!("{} has no host for its `{}` socket{at}", self.name, socket.name))
        })
    }

    fn socket_by_path(&self, path: &str) -> Option<&Arc<SocketRule>> {
        let rank = |socket: &SocketRule| {
            let prefix = socket.prefix.as_ref().filter(|prefix| starts_with(path, prefix));
            prefix.map(String::len).or_else(|| fit(socket, path))
        };
        // The order is reversed so that a tie goes to the first socket in the file.
        self.streams.sockets.iter().rev().max_by_key(|socket| rank(socket))
    }

    fn socket_on_host(&self, url: &Uri) -> Option<&Arc<SocketRule>> {
        let is_there =
            |socket: &&Arc<SocketRule>| socket.hosts.iter().any(|(_, host)| address(host) == address(url));
        self.streams.sockets.iter().rev().filter(is_there).max_by_key(|socket| fit(socket, url.path()))
    }
}

/// The length of the socket's longest prefix that matches the path. `None` if the path cannot be this socket's.
fn fit(socket: &SocketRule, path: &str) -> Option<usize> {
    let fitting = socket.paths.iter().filter(|start| starts_with(path, start));
    fitting.map(String::len).max().or(socket.paths.is_empty().then_some(0))
}

/// Like `str::starts_with`, but matches only whole path segments.
fn starts_with(path: &str, start: &str) -> bool {
    path.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
