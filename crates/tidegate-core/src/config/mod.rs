//! Reads `tidegate.toml`: the program's settings, and the user's changes and additions to the venues.

mod audit;
mod check;
mod gateway;
mod hosts;
mod notify;
mod summary;
mod venues;

use std::path::{Path, PathBuf};

pub use self::audit::AuditSettings;
pub use self::gateway::GatewaySettings;
pub use self::hosts::{HostUse, Hosts};
pub use self::notify::receivers_in;
use crate::notify::ReceiverUrl;
use crate::spec;
use crate::spec::document::Node;
use crate::values::Error;
use crate::values::names::same;

/// The keys at the top of a config file, besides those that every venue inherits.
const KEYS: &[&str] = &[
    "store",
    "listen",
    "max_wait",
    "upstream_timeout",
    "token",
    "allow",
    "allow_hosts",
    "share",
    "observe",
    "audit",
    "notify",
    "venue_files",
    "venues",
];
const MOST_VENUES: usize = 100;

/// Reads a file that the config refers to. The caller supplies this, because the core does no I/O.
type ReadFile<'a> = &'a dyn Fn(&Path) -> std::io::Result<Vec<u8>>;

/// Checked settings. The default has the built-in venues and nothing else.
#[derive(Clone, Default)]
pub struct Config {
    /// The config files that it was read from, lowest first.
    pub files: Vec<PathBuf>,
    /// The store's URL, and the file that sets it. A relative path in the URL starts from that file's folder.
    pub store: Option<(String, PathBuf)>,
    /// The gateway's own settings.
    pub gateway: GatewaySettings,
    /// Where the audit log goes.
    pub audit: AuditSettings,
    /// Where alerts go.
    pub notify: Vec<ReceiverUrl>,
    /// Settings that every venue inherits.
    shared: Vec<Node>,
    /// The user's settings for each venue, under the venue's canonical name.
    venues: Vec<Node>,
}

impl Config {
    /// Reads a config file, or a single venue's file, and checks every venue that it touches.
    ///
    /// # Errors
    /// With the file, line and key at fault, and the likely fix.
    pub fn parse(file: &str, bytes: &[u8], read_file: ReadFile<'_>) -> Result<Config, Error> {
        Config::parse_layers(&[(file, bytes)], read_file)
    }

    /// Like [`parse`](Config::parse), for several files, each with its name. A later file overrides an earlier one: its
    /// tables are merged key by key, and its values and lists replace the earlier ones.
    ///
    /// # Errors
    /// With the file, line and key at fault, and the likely fix.
    pub fn parse_layers(layers: &[(&str, &[u8])], read_file: ReadFile<'_>) -> Result<Config, Error> {
        let mut config = Config::default();
        for (file, bytes) in layers {
            let root = Node::parse(file, bytes)?;
            notify::check_placement(&root)?;
            if root.get("venues").is_none()
                && ["name", "pools", "routes", "extends"].iter().any(|key| root.get(key).is_some())
            {
                config.add_venue_file(root)?;
            } else {
                config.add_settings(file, &root, read_file)?;
            }
            config.files.push(file.into());
        }
        config.check()?;
        Ok(config)
    }

    fn add_settings(&mut self, file: &str, root: &Node, read_file: ReadFile<'_>) -> Result<(), Error> {
        root.only(&[KEYS, spec::SHARED_KEYS].concat())
            .map_err(|error| self.misplaced_venue(root).unwrap_or(error))?;
        if let Some(url) = root.read("store", store_url)? {
            self.store = Some((url, file.into()));
        }
        self.gateway = self.gateway.overridden_by(root)?;
        if let Some(node) = root.get("audit") {
            self.audit = self.audit.overridden_by(node)?;
        }
        if let Some(node) = root.get("notify") {
            self.notify = notify::read(node)?;
        }
        for setting in spec::SHARED_KEYS.iter().filter_map(|key| root.get(key)) {
            self.shared.retain(|earlier| !same(&earlier.name, &setting.name));
            self.shared.push(setting.clone());
        }
        let (files, venues) = (root.items_of("venue_files"), root.entries_of("venues")?);
        if let Some(excess) = files.iter().chain(venues).nth(MOST_VENUES) {
            return Err(
                excess.error(format!("a config may have {MOST_VENUES} venues and venue files at most"))
            );
        }
        for item in files {
            let path = item.path()?;
            let file = path.display().to_string();
            let bytes =
                read_file(&path).map_err(|error| item.error(format!("cannot read {file}: {error}")))?;
            self.add_venue_file(Node::parse(&file, &bytes)?)?;
        }
        venues.iter().try_for_each(|venue| self.add_venue(&venue.name, venue.clone()))
    }

    fn add_venue_file(&mut self, root: Node) -> Result<(), Error> {
        spec::check_keys(&root)?;
        self.add_venue(&root.require("name", "\"my-exchange\"")?.string()?, root)
    }

    /// A helpful error for a user who wrote `[NAME.pools.weight]` instead of `[venues.NAME.pools.weight]`.
    fn misplaced_venue(&self, root: &Node) -> Option<Error> {
        let unknown = root.entries().ok()?.iter().find(|entry| self.resolve(&entry.name).is_ok())?;
        Some(unknown.error(format!("a venue's settings go under `[venues.{}]`", unknown.name)))
    }
}

/// Checks only the URL's scheme. The error does not quote the URL, which may hold a password.
fn store_url(node: &Node) -> Result<String, Error> {
    let url = node.literal()?;
    match url.split(':').next().map(str::to_ascii_lowercase).as_deref() {
        Some("memory" | "sqlite" | "redis" | "rediss") => Ok(url),
        _ => Err(node.error("expected \"memory\", \"sqlite:FOLDER\" or \"redis://HOST\"")),
    }
}

/// Debug output omits the settings, which may hold a token or a password.
impl std::fmt::Debug for Config {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Config").field("venues", &self.venue_names()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOWER: &str = "store = 'sqlite:all'\ntoken = '0123456789abcdef'\nallow = ['10.0.0.1']\nallow_hosts = 'a'\n\
        observe = true\nip = 'east'\naudit = 'audit.jsonl'\nnotify = 'https://lower.test/x'";

    fn layered(upper: &str) -> Result<Config, Error> {
        let layers = [("user/lower.toml", LOWER.as_bytes()), ("bot/upper.toml", upper.as_bytes())];
        Config::parse_layers(&layers, &|_| unreachable!())
    }

    #[test]
    fn what_the_upper_file_leaves_out_stays_with_paths_from_its_own_folder() {
        let config = layered("audit.keep_files = 2").unwrap();
        assert_eq!(config.store, Some(("sqlite:all".into(), "user/lower.toml".into())));
        assert_eq!(
            (config.audit.file.as_deref(), config.audit.keep),
            (Some(Path::new("user/audit.jsonl")), 2)
        );
        let gateway = &config.gateway;
        assert!(
            gateway.observe && gateway.token.is_some() && gateway.allow.len() == 1 && gateway.hosts == ["a"]
        );
        assert_eq!((config.shared_ip_label(), config.notify.len()), (Some("east"), 1));
    }

    #[test]
    fn the_upper_files_values_and_lists_replace_the_lower_ones() {
        let config = layered(
            "store = 'memory'\nallow = []\nallow_hosts = 'b'\nobserve = false\nIP = 'west'\nnotify = []",
        )
        .unwrap();
        assert_eq!(config.store, Some(("memory".into(), "bot/upper.toml".into())));
        assert!(!config.gateway.observe && config.gateway.allow.is_empty() && config.gateway.hosts == ["b"]);
        assert_eq!((config.shared_ip_label(), config.notify.len()), (Some("west"), 0));
        assert!(layered("\ntarget = 7").unwrap_err().to_string().starts_with("bot/upper.toml:2: target: "));
    }
}
