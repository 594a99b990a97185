//! The list of a user's running gateways, by which a hook or a companion finds the one that makes a store's shared reads,
//! and `tidegate run` finds the dashboard.
//!
//! Each gateway keeps one file locked, and touches it every second to show that it is not suspended. The files' names
//! sort by store and then by precedence: `tidegate serve` first, and then the oldest companion.

use std::fs::{self, File};
use std::io::Read;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tidegate::embed::host_name;
use tidegate::{Config, Store};
use tidegate_gateway::{Gateway, SharingGateway};
use xxhash_rust::xxh3::xxh3_64;

use super::presence::Introduction;
use super::user_folder::{self, Readers};
use super::{age_of, is_locked, lock_soon};
use crate::os::files::{hold, is_held};
use crate::os::process::{is_stopped, network_namespace};
use crate::settings::variable;

pub(crate) const HEARTBEAT: Duration = Duration::from_secs(1);
const SUSPENDED_AFTER: Duration = Duration::from_secs(3);

/// The gateways on one store.
#[derive(Clone, Debug)]
pub struct Registry {
    folder: PathBuf,
    /// The start of each of their files' names.
    prefix: String,
    /// The audit log of the process that is asking.
    audit: Option<PathBuf>,
}

/// The order of precedence.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Server,
    Companion,
    /// A gateway of either kind that only observes, or has sharing turned off.
    NotSharing,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    kind: Kind,
    url: String,
    secret: String,
    audit: Option<PathBuf>,
    /// The label of the address that its calls leave from. Another label stands for another address.
    ip_label: Option<String>,
    process: u32,
    /// Where it shows the dashboard, if that address is one that will outlast its bot.
    dashboard: Option<SocketAddr>,
}

/// A gateway's own entry. Dropping it takes the gateway off the list.
pub(crate) struct Registration {
    path: PathBuf,
    entry: Entry,
    file: Option<File>,
}

impl Registry {
    /// `None` if the user has no folder that can be written.
    pub fn of(store: &Store, config: &Config) -> Option<Registry> {
        // A home folder can be shared by machines and containers, each with a loopback of its own.
        let machine = format!("{:?} {:?}", host_name(), network_namespace());
        let folder = user_folder::in_first_usable(|user| {
            let folder = user.join("gateways");
            user_folder::make_folder(&folder, Readers::Owner).map(|()| folder)
        });
        let group =
            format!("{machine} {} {:?}", store.secret_url(), store.is_memory().then(std::process::id));
        let audit = config.audit_file().and_then(|file| std::path::absolute(file).ok());
        Some(Registry { folder: folder.ok()?, prefix: format!("{:016x}-", xxh3_64(group.as_bytes())), audit })
    }

    /// The gateway that makes the shared reads. It is looked for anew each time, so that no read goes to a port which
    /// another program has taken over.
    pub fn sharing_gateway(&self, ip_label: Option<&str>) -> Option<SharingGateway> {
        // A bot's calls belong in its own audit log, and in no other bot's.
        let logs_alike =
            |entry: &Entry| entry.audit == self.audit || (self.audit.is_none() && entry.kind == Kind::Server);
        let entry = self.entries(&self.prefix).find(|entry| {
            entry.kind != Kind::NotSharing && entry.ip_label.as_deref() == ip_label && logs_alike(entry)
        })?;
        Some(SharingGateway { url: entry.url, secret: entry.secret })
    }

    pub(crate) fn dashboard(&self) -> Option<String> {
        self.entries(&self.prefix).find_map(|entry| entry.dashboard).map(url_of)
    }

    pub(crate) fn is_first(&self, registration: &Registration) -> bool {
        self.entries(&self.prefix).next().is_some_and(|first| first.secret == registration.entry.secret)
    }

    /// Also puts the gateway on the roster of bots: a server under its own name, and a companion under its bot's.
    pub(crate) fn register(&self, gateway: &Gateway, kind: Kind, config: &Config) -> Registration {
        let of_run = Introduction::of_run().filter(|_| kind == Kind::Companion);
        let own_name = (kind == Kind::Server).then_some("tidegate serve");
        of_run.unwrap_or_else(|| Introduction::new(own_name, config)).join_roster(gateway.store());

        let settings = &config.settings().gateway;
        let dashboard = (kind == Kind::Server).then(|| gateway.address());
        let kind = if settings.share && !settings.observe { kind } else { Kind::NotSharing };
        let (url, secret) = (url_of(gateway.address()), gateway.peer_secret().to_owned());
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let path =
            self.folder.join(format!("{}{}-{now:020}-{}", self.prefix, kind as u8, std::process::id()));
        let audit = config.settings().audit.file.as_ref().and_then(|file| std::path::absolute(file).ok());
        let ip_label =
            variable("TIDEGATE_IP").or_else(|| config.settings().shared_ip_label().map(str::to_owned));
        let ip_label = ip_label.map(|label| label.trim().to_lowercase());
        let mut registration = Registration {
            path,
            entry: Entry { kind, url, secret, audit, ip_label, process: std::process::id(), dashboard },
            file: None,
        };
        registration.publish();
        // Reading every store's entries removes those of gateways that were killed.
        self.entries("").for_each(drop);
        registration
    }

    /// Tells companions to leave a port to `tidegate serve`, for as long as the file is open. Also returns whether a
    /// companion has the port now.
    pub(crate) fn claim_port(&self, port: u16) -> (Option<File>, bool) {
        let claim = self.port_file(port).filter(lock_soon);
        let has_it = |entry: Entry| entry.dashboard.is_some_and(|address| address.port() == port);
        let is_held = claim.is_some() && self.entries("").any(has_it);
        (claim, is_held)
    }

    /// `None` if `tidegate serve` has claimed the port. Otherwise it cannot do so while the result is kept.
    pub(crate) fn unless_claimed(&self, port: u16) -> Option<File> {
        self.port_file(port).filter(|file| !is_locked(file))
    }

    fn port_file(&self, port: u16) -> Option<File> {
        File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(self.folder.join(format!(".port-{port}")))
            .ok()
    }

    /// The gateways that are alive, in order of precedence.
    fn entries(&self, prefix: &str) -> impl Iterator<Item = Entry> {
        let names = fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .filter_map(|file| file.ok()?.file_name().into_string().ok());
        let mut names: Vec<String> =
            names.filter(|name| name.starts_with(prefix) && !name.starts_with('.')).collect();
        names.sort();
        names.into_iter().filter_map(|name| {
            let path = self.folder.join(name);
            let mut file = File::open(&path).ok()?;
            if !is_held(&path, &file) {
                // A gateway that has just replaced this file will find that it is gone, and write it again.
                let _ = fs::remove_file(&path);
                return None;
            }
            if age_of(&file) > SUSPENDED_AFTER {
                return None;
            }
            let mut text = String::new();
            file.read_to_string(&mut text).ok()?;
            serde_json::from_str(&text).ok().filter(|entry: &Entry| !is_stopped(entry.process))
        })
    }
}

impl Registration {
    /// Must be called every [`HEARTBEAT`].
    pub(crate) fn heartbeat(&mut self) {
        match &self.file {
            Some(file) if self.path.exists() => _ = file.set_modified(SystemTime::now()),
            _ => self.publish(),
        }
    }

    pub(crate) fn set_dashboard(&mut self, address: Option<SocketAddr>) {
        self.entry.dashboard = address;
        self.publish();
    }

    /// A gateway that cannot be listed still serves. Others then make their reads themselves.
    fn publish(&mut self) {
        let contents = serde_json::to_vec(&self.entry).unwrap_or_default();
        let _ = self.path.parent().map(|folder| user_folder::make_folder(folder, Readers::Owner));
        self.file = user_folder::publish(&self.path, &contents, Readers::Owner, hold).ok();
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// The URL by which this machine reaches a gateway. A client cannot connect to the wildcard address.
pub(crate) fn url_of(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    format!("http://{address}")
}
