//! Answers a CONNECT, and decides whether the connection is decrypted or tunnelled. A client that worked without the
//! proxy must work with it, so a venue's connection is tunnelled too wherever decrypting it would fail.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{Request, Uri};
use tidegate::Problem;
use tidegate::embed::Mark;
use tidegate::embed::http::Connector;
use tokio::time::timeout;

use super::decrypted::{self, End, Session};
use super::hello::{self, Hello, Opening};
use super::login::Login;
use super::parse::connect_origins;
use super::passthrough::{self, Remote};
use super::rejections::{ClientKey, Reaction};
use crate::proxy::refusal::Refusal;
use crate::server::State;
use crate::server::backends::Backend;
use crate::server::client::{Client, ClientIo};

const HELLO_TIMEOUT: Duration = Duration::from_secs(60);

/// A CONNECT that has been accepted.
pub(crate) enum Connect {
    Tunnel(Remote),
    /// What becomes of a connection to a venue depends on the client's first bytes.
    Venue(Box<Session>),
}

pub(crate) async fn accept<B>(
    request: Request<B>,
    client: &Client,
    state: &State,
) -> Result<Connect, Refusal> {
    let login = Login::check(request.headers(), client.address, state)?;
    let [secure, plain] = connect_origins(request.uri())
        .ok_or_else(|| Refusal::bad_request("a CONNECT names a host and a port"))?;
    // Some clients use CONNECT for plain HTTP too, and all do for a plain WebSocket.
    for url in [&secure, &plain] {
        if !state.backends.hosts().at(url).is_empty() {
            return Ok(Connect::Venue(Session::new(url.clone(), login).into()));
        }
    }
    Ok(Connect::Tunnel(Remote::connect(&plain, &login.access(&secure), client, state).await?))
}

impl Connect {
    /// Carries the connection until it ends. `received` is what the client sent right behind its CONNECT.
    pub(crate) async fn carry(
        self,
        io: ClientIo<'_>,
        received: Vec<u8>,
        client: &Client,
        state: &Arc<State>,
    ) {
        match self {
            Connect::Tunnel(remote) => remote.tunnel(io, &received, client, state).await,
            Connect::Venue(session) if session.url.scheme_str() == Some("http") => {
                decrypted::serve(&session, passthrough::rewound(io, received), client, state, || {}).await;
            }
            Connect::Venue(session) => decrypt_or_tunnel(&session, io, received, client, state).await,
        }
    }
}

async fn decrypt_or_tunnel(
    session: &Session,
    mut io: ClientIo<'_>,
    mut received: Vec<u8>,
    client: &Client,
    state: &Arc<State>,
) {
    let (Session { url, login, .. }, began) = (session, Instant::now());
    let opening = timeout(HELLO_TIMEOUT, hello::read(&mut io, &mut received));
    let hello = match client.socket.evicted().run_until_cancelled(opening).await {
        Some(Ok(Opening::Tls(hello))) => Some(hello),
        Some(Ok(Opening::NotTls)) => None,
        _ => return,
    };
    let key = ClientKey {
        bot: login.bot.clone(),
        host: url.host().unwrap_or_default().to_ascii_lowercase(),
        kind: hello.as_ref().map_or(0, |hello| hello.client_kind),
        is_checked: login.is_from_shim(),
    };
    let Some(used) = state.backends.hosts().at(url).first() else { return };
    let backend = state.backend_for(used, login.egress(url)).await;
    let obstacle = match &backend {
        // Its calls are meant for a simulator or a relay, and a tunnel would take them to the venue itself.
        Ok(backend) if backend.stands_in_for(url) => None,
        Ok(backend) => obstacle(session, hello.as_ref(), &key, backend, state).await,
        Err(error) => Some(Obstacle::Unprotected(error.to_string(), "Mend the venue's settings.")),
    };
    if let Some(obstacle) = obstacle {
        match obstacle {
            Obstacle::Known => {}
            Obstacle::Unprotected(why, cure) => warn_of_tunnel(session, &why, cure, state),
            // The client's handshake then fails, so it knows that nothing was sent.
            Obstacle::Unreachable(cause) => {
                return login.proxy.warn_once(&format!("{} cannot be reached ({cause})", key.host));
            }
        }
        let access = backend.map_or_else(|_| login.access(url), |backend| backend.venue.access.clone());
        if let Ok(remote) = Remote::connect(&without_tls(url), &access, client, state).await {
            remote.tunnel(io, &received, client, state).await;
        }
        return;
    }
    // A client that gave up while the venue was being verified has not seen the certificate.
    let Some(tls) = login.proxy.tls.as_ref().filter(|_| !client.has_gone()) else { return };
    let note = |reaction| {
        if login.proxy.rejections.note(&key, reaction) {
            warn_of_tunnel(session, REJECTS, TRUST_IT, state);
        }
    };
    let io = passthrough::rewound(io, received);
    match decrypted::serve_tls(session, tls, io, client, state, || note(Reaction::Accepted)).await {
        End::Served => {}
        End::Refused => note(Reaction::Refused),
        // A pin that a shim cannot see is checked after the handshake, so this call was merely cancelled.
        End::HungUpInHandshake if key.is_checked => {}
        End::HungUpInHandshake | End::HungUp => note(Reaction::HungUp(began)),
    }
}

const REJECTS: &str =
    "a client does not accept Tidegate's certificate. It may pin the venue's own, or trust a file of its own";
const TRUST_IT: &str = "Remove the pin, or have the client trust the file that SSL_CERT_FILE names.";

/// Why a connection to a venue is not decrypted.
enum Obstacle {
    /// The user has been told already, or has nothing to fear.
    Known,
    /// The cause and its cure.
    Unprotected(String, &'static str),
    Unreachable(String),
}

async fn obstacle(
    Session { url, login, .. }: &Session,
    hello: Option<&Hello>,
    key: &ClientKey,
    backend: &Backend,
    state: &State,
) -> Option<Obstacle> {
    let (proxy, unprotected) =
        (&login.proxy, |why: &str, cure| Some(Obstacle::Unprotected(why.to_owned(), cure)));
    let Some(certificate) = &proxy.settings.certificate else { return Some(Obstacle::Known) };
    let uses = state.backends.hosts().at(url);
    let has_calls = uses.iter().any(|used| used.base_path.is_some());
    if has_calls && uses.iter().all(|used| proxy.leaves_to_bot(&used.venue, state)) {
        return Some(Obstacle::Known);
    }
    if !certificate.covers(&key.host) {
        return unprotected(
            "the proxy's certificate is older than this host",
            "Run `tidegate setup proxy --renew`.",
        );
    }
    if !hello.is_some_and(|hello| hello.speaks_http_1) {
        return unprotected(
            "a client does not speak HTTP/1.1 over TLS",
            "Let the client fall back on HTTP/1.1.",
        );
    }
    let is_pinned = proxy.settings.run.as_ref().is_some_and(|run| run.has(Mark::Tunnel, &key.host));
    if is_pinned || proxy.rejections.rejects(key) {
        return unprotected(REJECTS, TRUST_IT);
    }
    let verified = format!("{url} {:?}", backend.venue.ip_label());
    if proxy.verified.contains(&verified) {
        return None;
    }
    // The client may trust an authority that the proxy does not know of, and must then be left to judge for itself.
    let connected = if has_calls {
        let pool = &backend.upstream.connections;
        pool.connect().await.map(|connection| pool.keep(connection))
    } else {
        Connector::new(url, &backend.venue.access).ok()?.connect(url).await.map(drop)
    };
    match connected {
        Ok(()) => _ = proxy.verified.insert(&verified),
        Err(error) if error.is_tls => {
            let cure = "If a private authority signs it, name that in `ca_file`.";
            return unprotected(
                &format!("Tidegate cannot verify the venue's certificate ({})", error.cause),
                cure,
            );
        }
        Err(error) => return Some(Obstacle::Unreachable(error.cause)),
    }
    None
}

fn warn_of_tunnel(Session { url, login, .. }: &Session, why: &str, cure: &str, state: &State) {
    let text =
        format!("calls to {} pass through a tunnel, UNPROTECTED: {why}.", url.host().unwrap_or_default());
    let venue = state.backends.hosts().at(url).first().map(|used| &*used.venue);
    login.proxy.warn_of(Problem::unprotected(login.bot.as_deref(), &text, cure), venue, state);
}

fn without_tls(url: &Uri) -> Uri {
    let mut parts = url.clone().into_parts();
    parts.scheme = Some(http::uri::Scheme::HTTP);
    Uri::from_parts(parts).unwrap_or_default()
}
