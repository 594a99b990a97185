//! The gateway as an HTTPS proxy, for clients that keep their real URLs. It decrypts the traffic of known venues and
//! treats each request as any other call. Every other host is tunnelled.

pub(crate) mod certificate;
pub(crate) mod connect;
mod decrypted;
mod hello;
pub(crate) mod login;
mod parse;
pub(crate) mod passthrough;
mod rejections;
pub(crate) mod request;
pub(crate) mod run_marks;

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use rustls::ServerConfig;
use tidegate::Error;
use tidegate::embed::RunFolder;
use tidegate::embed::http::OwnProxy;
use tokio_util::task::TaskTracker;

use self::certificate::Certificate;
pub(crate) use self::decrypted::Session;
use self::rejections::Rejections;

/// The most entries in a [`BoundedSet`].
const MOST_REMEMBERED: usize = 1_024;

/// What a gateway needs to be a proxy. Its `Debug` output shows nothing, since it holds secrets.
#[derive(Clone, Default)]
pub struct ProxySettings {
    /// The password in the proxy's URL.
    pub secret: String,
    /// Without one, every connection is tunnelled.
    pub certificate: Option<Certificate>,
    /// The proxy that the bot was told to use before it was told to use this one.
    pub own_proxy: OwnProxy,
    /// The files of certificates that the bot was told to trust.
    pub ca_files: Vec<PathBuf>,
    /// The folder of the run that this proxy is the companion of.
    pub run: Option<RunFolder>,
}

/// A proxy's settings, and what it has learned of its clients and of the venues.
pub(crate) struct Proxy {
    settings: ProxySettings,
    tls: Option<Arc<ServerConfig>>,
    rejections: Rejections,
    /// The origins whose own certificate has been verified, each with the way that it was reached.
    verified: BoundedSet,
    warned: BoundedSet,
    /// `tidegate run` writes them once this companion has answered.
    notes: OnceLock<run_marks::RunNotes>,
    /// The bots whose calls have come through.
    pub(crate) bots: BoundedSet,
    /// The connections to venues that are open.
    sessions: TaskTracker,
}

impl Proxy {
    pub(crate) fn new(settings: ProxySettings) -> Result<Proxy, Error> {
        Ok(Proxy {
            tls: settings.certificate.as_ref().map(Certificate::server_config).transpose()?,
            settings,
            rejections: Rejections::default(),
            verified: BoundedSet::default(),
            warned: BoundedSet::default(),
            notes: OnceLock::new(),
            bots: BoundedSet::default(),
            sessions: TaskTracker::new(),
        })
    }

    pub(crate) fn ca_files(&self) -> &[PathBuf] {
        &self.settings.ca_files
    }

    /// Waits briefly for the connections of a bot that has ended, which may hold calls that have not been read yet.
    pub(crate) async fn finish_sessions(&self) {
        self.sessions.close();
        let _ = tokio::time::timeout(Duration::from_secs(2), self.sessions.wait()).await;
    }

    pub(crate) fn forget_rejections(&self) {
        self.rejections.clear();
    }

    fn warn_once(&self, text: &str) {
        if self.warned.insert(text) {
            tracing::warn!("{text}");
        }
    }
}

/// Names that clients can make up without end. When it is full it starts again, which costs only a repeated check or
/// warning.
#[derive(Default)]
pub(crate) struct BoundedSet(Mutex<HashSet<String>>);

impl BoundedSet {
    pub(crate) fn contains(&self, name: &str) -> bool {
        self.0.lock().contains(name)
    }

    /// Returns whether the name is new.
    fn insert(&self, name: &str) -> bool {
        let mut names = self.0.lock();
        if names.contains(name) {
            return false;
        }
        if names.len() >= MOST_REMEMBERED {
            names.clear();
        }
        names.insert(name.to_owned())
    }
}

impl fmt::Debug for ProxySettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ProxySettings")
    }
}
