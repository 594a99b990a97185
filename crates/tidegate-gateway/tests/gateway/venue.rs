//! A venue that records what reaches it, and answers from a script.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tempfile::NamedTempFile;
use tidegate::embed::http::crypto_provider;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;

use crate::wire::{Message, eventually, reply};

/// What to do about one request. With none left, the venue answers `200 {}`.
enum Act {
    Say(Vec<u8>),
    SayAndHangUp(Vec<u8>),
    Hold(oneshot::Receiver<Vec<u8>>),
}

#[derive(Clone)]
pub(crate) struct Arrival {
    pub(crate) request: Message,
    pub(crate) from: IpAddr,
    pub(crate) at: Instant,
}

#[derive(Clone)]
pub(crate) struct Venue {
    pub(crate) address: SocketAddr,
    script: Arc<Mutex<VecDeque<Act>>>,
    arrivals: Arc<Mutex<Vec<Arrival>>>,
}

impl Venue {
    pub(crate) async fn start(tls: Option<TlsAcceptor>) -> Venue {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let venue = Venue {
            address: listener.local_addr().unwrap(),
            script: Arc::default(),
            arrivals: Arc::default(),
        };
        let serving = venue.clone();
        tokio::spawn(async move {
            while let Ok((stream, peer)) = listener.accept().await {
                let (venue, tls) = (serving.clone(), tls.clone());
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => venue.converse(tls.accept(stream).await.ok()?, peer.ip()).await,
                        None => venue.converse(stream, peer.ip()).await,
                    }
                });
            }
        });
        venue
    }

    /// A venue whose certificate is for `name`, and the file of the authority that signed it.
    pub(crate) async fn with_tls(name: &str) -> (Venue, NamedTempFile) {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "Test authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate =
            CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let server =
            ServerConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions();
        let server = server.unwrap().with_no_client_auth();
        let server = server.with_single_cert(vec![certificate.der().clone()], key).unwrap();

        let ca_file = NamedTempFile::new().unwrap();
        std::fs::write(&ca_file, authority.pem()).unwrap();
        (Venue::start(Some(TlsAcceptor::from(Arc::new(server)))).await, ca_file)
    }

    async fn converse(&self, stream: impl AsyncRead + AsyncWrite + Unpin, from: IpAddr) -> Option<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let request = Message::read(&mut stream).await?;
            self.arrivals.lock().push(Arrival { request, from, at: Instant::now() });
            let act = self.script.lock().pop_front();
            let bytes = match act {
                None => reply("200 OK", &[], "{}"),
                Some(Act::Say(bytes)) => bytes,
                Some(Act::Hold(bytes)) => bytes.await.ok()?,
                Some(Act::SayAndHangUp(bytes)) => return stream.write_all(&bytes).await.ok(),
            };
            stream.write_all(&bytes).await.ok()?;
        }
    }

    pub(crate) fn will_say(&self, bytes: impl Into<Vec<u8>>) {
        self.script.lock().push_back(Act::Say(bytes.into()));
    }

    pub(crate) fn will_say_and_hang_up(&self, bytes: impl Into<Vec<u8>>) {
        self.script.lock().push_back(Act::SayAndHangUp(bytes.into()));
    }

    /// The venue stays silent until the test sends it a reply.
    pub(crate) fn will_hold(&self) -> oneshot::Sender<Vec<u8>> {
        let (release, held) = oneshot::channel();
        self.script.lock().push_back(Act::Hold(held));
        release
    }

    pub(crate) fn arrivals(&self) -> Vec<Arrival> {
        self.arrivals.lock().clone()
    }

    pub(crate) fn calls(&self) -> usize {
        self.arrivals.lock().len()
    }

    pub(crate) fn last(&self) -> Message {
        self.arrivals.lock().last().unwrap().request.clone()
    }

    pub(crate) async fn until_calls(&self, count: usize) {
        eventually(|| self.calls() >= count).await;
    }
}
