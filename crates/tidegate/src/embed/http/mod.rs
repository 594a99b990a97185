//! Makes a connection to a venue: from a chosen address, through any proxy, with TLS.

mod connection;
mod count;
mod pool;

use std::borrow::Cow;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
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
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tidegate_core::{Access, Error, ErrorKind};
use tokio::net::TcpStream;
use tower_service::Service;

pub use self::connection::{Connection, Sent, TIMED_OUT, case_preserving_client, gather};
pub use self::count::{ConnectionCount, Counted};
pub use self::pool::{ConnectionPool, host_header};

/// The time for all of connecting: DNS, proxy and TLS.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The system's certificates, or Mozilla's where it has none, as in a bare container.
static USUAL_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() {
        roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    }
    Arc::new(roots)
});

/// A connection, with TLS or without.
pub type Connected = MaybeHttpsStream<TokioIo<TcpStream>>;

/// Connects to one host.
#[derive(Clone, Debug)]
pub struct Connector(HttpsConnector<Dialer>);

impl Connector {
    /// # Errors
    /// If the proxy or the file of certificates cannot be used.
    pub fn new(url: &Uri, access: &Access) -> Result<Connector, Error> {
        Ok(Connector((Dialer::new(access)?, tls(url, access)?).into()))
    }

    /// # Errors
    /// Why no connection could be made, in words that are safe to log.
    pub async fn connect(&self, url: &Uri) -> Result<Connected, String> {
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, self.0.clone().call(url.clone()));
        connecting.await.map_err(|_| "connecting timed out")?.map_err(|error| root_cause(&*error))
    }
}

fn tls(url: &Uri, access: &Access) -> Result<ClientConfig, Error> {
    let mut roots = if url.scheme_str() == Some("https") {
        Arc::clone(&USUAL_ROOTS)
    } else {
        Arc::new(RootCertStore::empty())
    };
    if let Some(path) = &access.ca_file {
        let unusable =
            |cause: String| config_error(format!("ca_file: cannot use {}: {cause}", path.display()));
        let certificates =
            CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let certificates = certificates.map_err(|error| unusable(error.to_string()))?;
        let (added, _) = Arc::make_mut(&mut roots).add_parsable_certificates(certificates);
        if added == 0 {
            return Err(unusable("it holds no PEM certificate".to_owned()));
        }
    }
    // Naming the provider keeps rustls from panicking in a build that has two.
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but spares every install a large C build"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let builder = ClientConfig::builder_with_provider(Arc::new(provider));
    let builder = builder.with_safe_default_protocol_versions().map_err(config_error)?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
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
