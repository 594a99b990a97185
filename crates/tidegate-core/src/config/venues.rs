//! Builds each venue from its layers: what it extends, its built-in folder, the shared settings, and the user's own.

use super::{Config, summary};
use crate::quirks;
use crate::spec::document::Node;
use crate::spec::{self, Venue, built_in};
use crate::values::Error;
use crate::values::names::{printable, same, suggest};

/// A venue cannot have one of these names, because the gateway serves its own pages at them.
const RESERVED: &[&str] = &["healthz", "status", "metrics"];
/// How many `extends` one venue may follow in all. A built-in venue needs two.
const MOST_BASES: usize = 40;

/// Gives a built-in folder's tree: the whole of it, or its summary.
type ReadFolder = fn(&str) -> Result<Option<&'static Node>, Error>;

impl Config {
    /// The canonical names of all venues, with the built-in ones first.
    pub fn venue_names(&self) -> Vec<String> {
        let added = self.configured_venues().filter(|name| built_in::names().all(|known| known != *name));
        built_in::names().map(str::to_owned).chain(added.map(str::to_owned)).collect()
    }

    /// The venues that the user has changed or added.
    pub fn configured_venues(&self) -> impl Iterator<Item = &str> {
        self.venues.iter().map(|venue| venue.name.as_str())
    }

    /// A venue's canonical name, from any spelling or alias.
    pub fn resolve(&self, given: &str) -> Result<String, Error> {
        let names = self.venue_names();
        if let Some(name) = names.iter().find(|name| same(name, given)) {
            return Ok(name.clone());
        }
        for name in &names {
            for layer in summary::folder(name)?.into_iter().chain(self.own(name)) {
                if layer.strings_of("aliases")?.iter().any(|alias| same(alias, given)) {
                    return Ok(name.clone());
                }
            }
        }
        let hint = suggest(given, names.iter().map(String::as_str));
        Err(Error::config(format!("there is no venue `{}`; {hint}", printable(given))))
    }

    /// Reads a venue, with all of the user's overrides.
    pub fn venue(&self, name: &str) -> Result<Venue, Error> {
        let node = self.merged(name)?;
        let quirks = quirks::of(&node)?;
        Venue::read(node, quirks)
    }

    /// A venue's tree, with all of the user's overrides.
    pub(super) fn merged(&self, name: &str) -> Result<Node, Error> {
        let name = self.resolve(name)?;
        let mut node = self.layered(&name, built_in::folder, &mut 0)?;
        node.take("name");
        node.set(Node::scalar("name", &name));
        // Venues that share a budget must agree on its pools, so a change to one is a change to all.
        for other in self.venues.iter().filter(|other| other.name != name) {
            if let Some(pools) = other.get("pools")
                && same(&self.budget_of(&other.name)?, &self.budget_of(&name)?)
            {
                node.set(pools.clone());
                node.overlay(Node::table("", self.own(&name).and_then(|own| own.get("pools")).cloned()));
            }
        }
        Ok(self.with_shared_settings(&name, node))
    }

    pub(super) fn with_shared_settings(&self, name: &str, mut node: Node) -> Node {
        for setting in &self.shared {
            if self.own(name).is_none_or(|own| own.get(&setting.name).is_none()) {
                node.set(setting.clone());
            }
        }
        node
    }

    /// Whether the user has defined this venue, or has changed more of it than its `upstream`.
    pub fn is_customised(&self, name: &str) -> bool {
        self.own(name)
            .and_then(|own| own.entries().ok())
            .is_some_and(|keys| keys.iter().any(|key| key.name != "upstream"))
    }

    /// Reads every venue, in the order of [`venue_names`](Config::venue_names).
    pub fn all_venues(&self) -> Result<Vec<Venue>, Error> {
        self.venue_names().iter().map(|name| self.venue(name)).collect()
    }

    /// Sets one of a venue's keys, as a flag or a builder does.
    pub fn set(&mut self, venue: &str, key: &str, value: &str) -> Result<(), Error> {
        let name = self.resolve(venue)?;
        self.add_venue(&name, Node::table(&name, [Node::scalar(key, value)]).rooted())
    }

    /// Sets a key that every venue inherits, as an environment variable does.
    pub fn set_shared(&mut self, key: &str, value: &str) {
        self.shared.push(Node::scalar(key, value));
    }

    /// The `ip` label at the top of the file.
    pub fn shared_ip_label(&self) -> Option<&str> {
        self.shared.iter().find(|node| same(&node.name, "ip"))?.text().ok()
    }

    /// The `proxy` at the top of the file.
    pub fn shared_proxy(&self) -> Option<http::Uri> {
        spec::access::Access::parse_proxy(
            self.shared.iter().find(|node| same(&node.name, "proxy"))?.text().ok()?,
        )
    }

    /// Adds a venue that has no pools or routes yet, unless there is one of that name.
    pub fn declare(&mut self, name: &str) -> Result<(), Error> {
        self.add_venue(name, Node::table(name, []))
    }

    pub(super) fn add_venue(&mut self, given: &str, mut node: Node) -> Result<(), Error> {
        spec::check_keys(&node)?;
        let plain = || spec::plain_name(&Node::scalar("", given)).map_err(|error| node.error(error));
        node.name = self.resolve(given).or_else(|_| plain())?;
        if RESERVED.contains(&node.name.as_str()) {
            return Err(node.error("the gateway has a page of this name; choose another"));
        }
        match self.venues.iter_mut().find(|known| known.name == node.name) {
            Some(known) => known.overlay(node),
            None => self.venues.push(node),
        }
        Ok(())
    }

    fn own(&self, name: &str) -> Option<&Node> {
        self.venues.iter().find(|venue| venue.name == name)
    }

    /// `bases` counts the `extends` followed so far. A limit on depth alone would let that count grow exponentially.
    pub(super) fn layered(&self, name: &str, folder: ReadFolder, bases: &mut usize) -> Result<Node, Error> {
        let mut node = Node::table(name, []);
        for layer in folder(name)?.into_iter().chain(self.own(name)) {
            for extends in layer.items_of("extends") {
                *bases += 1;
                if *bases > MOST_BASES {
                    return Err(extends.error("venues extend one another in a circle, or too many times"));
                }
                // Only a built-in file may extend a shared part, so that the parts can change between releases.
                let base = match extends.is_built_in() {
                    true => extends.string()?,
                    false => self.resolve(extends.text()?).map_err(|error| extends.error(error))?,
                };
                let mut inherited = self.layered(&base, folder, bases)?;
                // These keys identify a venue, so another venue must not inherit them.
                for key in ["aliases", "title", "upstream"] {
                    inherited.take(key);
                }
                // A client library's class calls the venue that it was written for, not a user's copy of it.
                if !extends.is_built_in() {
                    inherited.take("clients");
                }
                node.overlay(inherited);
            }
            node.overlay(layer.clone());
        }
        Ok(node)
    }
}
