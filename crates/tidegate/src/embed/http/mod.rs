//! Makes a connection to a venue: from a chosen address, through any proxy, with TLS.

mod connection;
mod count;
#[cfg(feature = "alerts")]
mod own_proxy;
mod pool;
mod raw_query;
mod trust;

use std::borrow::Cow;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderValue, Uri};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use tidegate_core::{Access, Error, ErrorKind};
use tokio::net::TcpStream;
use tower_service::Service;

pub use self::connection::{Connection, Sent, TIMED_OUT, case_preserving_client, gather};
pub use self::count::{ConnectionCount, Counted};
#[cfg(feature = "alerts")]
pub use self::own_proxy::OwnProxy;
pub use self::pool::{ConnectionPool, host_header};
pub use self::raw_query::{RawQuery, with_raw_query};
pub use self::trust::{crypto_provider, load_usual_roots, mozilla_authorities};

/// The time for all of connecting: DNS, proxy and TLS.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

const KEEPALIVE: Duration = Duration::from_secs(15);

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A connection, with TLS or without.
pub type Connected = MaybeHttpsStream<TokioIo<TcpStream>>;

/// Connects to one host.
#[derive(Clone, Debug)]
pub struct Connector {
    connector: HttpsConnector<Dialer>,
    timeout: Duration,
}

impl Connector {
    /// # Errors
    /// If the proxy or the file of certificates cannot be used.
    pub fn new(url: &Uri, access: &Access) -> Result<Connector, Error> {
        let tls = trust::client_config(url.scheme_str() == Some("https"), access)?;
        Ok(Connector {
            connector: (Dialer::new(access)?, tls).into(),
            timeout: access.connect_timeout.unwrap_or(CONNECT_TIMEOUT),
        })
    }

    /// # Errors
    /// If no connection could be made in the usual time.
    pub async fn connect(&self, url: &Uri) -> Result<Connected, ConnectError> {
        let connecting = tokio::time::timeout(self.timeout, self.connector.clone().call(url.clone()));
        let connected = connecting.await.map_err(|_| "connecting timed out".to_owned())?;
        connected.map_err(|error| ConnectError { cause: root_cause(&*error), is_tls: is_tls(&*error) })
    }
}

/// Why no connection could be made.
#[derive(Debug)]
pub struct ConnectError {
    /// The cause, in words that are safe to log.
    pub cause: String,
    /// Whether the host was reached, and it was TLS that failed, as with a certificate that is not trusted.
    pub is_tls: bool,
}

impl From<String> for ConnectError {
    fn from(cause: String) -> ConnectError {
        ConnectError { cause, is_tls: false }
    }
}

/// rustls's error arrives inside one or more I/O errors, whose `source` would skip it.
fn is_tls(error: &(dyn std::error::Error + 'static)) -> bool {
    let inner = error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
    error.is::<rustls::Error>() || inner.is_some_and(|inner| is_tls(inner))
}

fn config_error(cause: impl ToString) -> Error {
    Error::new(ErrorKind::Config, cause.to_string())
}

/// How the TCP connection is made. It has no `Debug` output, since it may hold a proxy's password.
#[derive(Clone)]
enum Dialer {
    Direct(HttpConnector),
    Tunnel(Tunnel<HttpConnector>),
    Socks(SocksV5<HttpConnector>),
}

impl Dialer {
    fn new(access: &Access) -> Result<Dialer, Error> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // A client's own keepalive reaches only as far as the gateway.
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        tcp.set_local_address(access.source_address);
        let Some((proxy, authority)) =
            access.proxy.as_ref().and_then(|proxy| Some((proxy, proxy.authority()?.as_str())))
        else {
            return Ok(Dialer::Direct(tcp));
        };
        let (login, host) =
            authority.rsplit_once('@').map_or((None, authority), |(login, host)| (Some(login), host));
        let login = login
            .map(|login| login.split_once(':').unwrap_or((login, "")))
            .map(|(user, password)| (decode(user), decode(password)));
        let address: Uri = format!("http://{host}").parse().map_err(config_error)?;
        Ok(match (proxy.scheme_str(), login) {
            (Some("http"), None) => Dialer::Tunnel(Tunnel::new(address, tcp)),
            (Some("http"), Some((user, password))) => {
                let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
                Dialer::Tunnel(
                    Tunnel::new(address, tcp).with_auth(HeaderValue::try_from(basic).map_err(config_error)?),
                )
            }
            (_, None) => Dialer::Socks(SocksV5::new(address, tcp)),
            (_, Some((user, password))) => {
                Dialer::Socks(SocksV5::new(address, tcp).with_auth(user.into(), password.into()))
            }
        })
    }
}

/// A bare "connection refused" would send the user looking at the venue.
fn proxy_error(error: impl std::error::Error + 'static) -> String {
    format!("at the proxy: {}", root_cause(&error))
}

/// The message of the innermost error.
pub fn root_cause(mut error: &(dyn std::error::Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

fn decode(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}

impl Service<Uri> for Dialer {
    type Response = TokioIo<TcpStream>;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        let dialer = self.clone();
        Box::pin(async move {
            // Left to themselves, the proxies would assume port 443.
            let url = match (url.scheme_str(), url.host(), url.port()) {
                (Some("http"), Some(host), None) => format!("http://{host}:80").parse()?,
                _ => url,
            };
            Ok(match dialer {
                Dialer::Direct(mut tcp) => tcp.call(url).await?,
                Dialer::Tunnel(mut tunnel) => tunnel.call(url).await.map_err(proxy_error)?,
                Dialer::Socks(mut socks) => socks.call(url).await.map_err(proxy_error)?,
            })
        })
    }
}

impl std::fmt::Debug for Dialer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Dialer")
    }
}
