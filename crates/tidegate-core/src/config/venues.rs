//! Layers each venue: what it extends, its built-in file, the shared settings, and the user's own words.

use super::Config;
use crate::document::Node;
use crate::error::Error;
use crate::names::{nearest, printable, same, suggest};
use crate::venue::{self, Venue, built_in};

/// The gateway's own pages, which no venue can be named after.
const RESERVED: &[&str] = &["healthz", "status", "metrics"];
const DEEPEST_EXTENDS: usize = 8;

impl Config {
    /// The proper names of all venues, built-in ones first.
    pub fn venue_names(&self) -> Vec<String> {
        let added = self
            .venues
            .iter()
            .map(|venue| venue.name.as_str())
            .filter(|name| built_in::names().all(|b| b != *name));
        built_in::names().map(str::to_owned).chain(added.map(str::to_owned)).collect()
    }

    /// The venues that the user has changed or added.
    pub fn configured_venues(&self) -> impl Iterator<Item = &str> {
        self.venues.iter().map(|venue| venue.name.as_str())
    }

    /// A venue's proper name, from any spelling or alias.
    ///
    /// # Errors
    /// If there is no such venue.
    pub fn resolve(&self, given: &str) -> Result<String, Error> {
        let names = self.venue_names();
        if let Some(name) = names.iter().find(|name| same(name, given)) {
            return Ok(name.clone());
        }
        for name in &names {
            for layer in built_in::file(name)?.into_iter().chain(self.own(name)) {
                if layer.strings_of("aliases")?.iter().any(|alias| same(alias, given)) {
                    return Ok(name.clone());
                }
            }
        }
        let hint = suggest(given, names.iter().map(String::as_str));
        Err(Error::config(format!("there is no venue `{}`; {hint}", printable(given))))
    }

    /// Reads a venue with all that overrides it.
    ///
    /// # Errors
    /// If there is no such venue, or a setting is wrong.
    pub fn venue(&self, name: &str) -> Result<Venue, Error> {
        let name = self.resolve(name)?;
        let mut node = self.layered(&name, 0)?;
        node.take("name");
        node.set(Node::scalar("name", &name));
        let budget = |node: &Node, name: &str| {
            node.get("budget").and_then(|b| b.string().ok()).unwrap_or(name.to_owned())
        };
        // Venues that share a budget must agree on its pools, so a change to one is a change to all.
        for other in self.venues.iter().filter(|other| other.name != name) {
            if let Some(pools) = other.get("pools")
                && same(&budget(&self.layered(&other.name, 0)?, &other.name), &budget(&node, &name))
            {
                node.set(pools.clone());
                node.overlay(Node::table("", self.own(&name).and_then(|own| own.get("pools")).cloned()));
            }
        }
        for setting in &self.shared {
            if self.own(&name).is_none_or(|own| own.get(&setting.name).is_none()) {
                node.set(setting.clone());
            }
        }
        Venue::read(node)
    }

    /// Sets one of a venue's keys, as a flag or a builder does.
    ///
    /// # Errors
    /// If there is no such venue.
    pub fn set(&mut self, venue: &str, key: &str, value: &str) -> Result<(), Error> {
        let name = self.resolve(venue)?;
        self.add_venue(&name, Node::table(&name, [Node::scalar(key, value)]).rooted())
    }

    /// Sets a key that every venue inherits, as a variable does.
    pub fn set_shared(&mut self, key: &str, value: &str) {
        self.shared.push(Node::scalar(key, value));
    }

    /// Adds a venue that has no pools or routes yet, unless there is one of that name.
    ///
    /// # Errors
    /// If the name cannot be a venue's.
    pub fn declare(&mut self, name: &str) -> Result<(), Error> {
        self.add_venue(name, Node::table(name, []))
    }

    pub(super) fn add_venue(&mut self, given: &str, mut node: Node) -> Result<(), Error> {
        node.only(venue::KEYS)?;
        let plain = || venue::plain_name(&Node::scalar("", given)).map_err(|error| node.error(error));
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

    pub(super) fn check(&self) -> Result<(), Error> {
        for own in &self.venues {
            self.check_for_slips(own)?;
            if self.venue(&own.name)?.pools.is_empty() {
                return Err(own.error("a new venue needs at least one pool, such as `pools.calls = { limit = 10, period = \"1s\" }`"));
            }
        }
        let first_built_in = built_in::names().take(usize::from(!self.shared.is_empty()));
        first_built_in.into_iter().try_for_each(|name| self.venue(name).map(drop))
    }

    /// A mistyped name must not pass for a new venue or pool, or the override would be lost in silence.
    fn check_for_slips(&self, own: &Node) -> Result<(), Error> {
        let stands_alone = ["routes", "hosts", "extends"].iter().any(|key| own.get(key).is_some());
        if let Some(meant) =
            nearest(&own.name, built_in::names()).filter(|meant| *meant != own.name && !stands_alone)
        {
            return Err(own.error(format!("no venue has this name; did you mean `{meant}`?")));
        }
        let whole = self.layered(&own.name, 0)?;
        let routes = whole.entries_of("routes")?;
        let is_charged = |pool: &Node| {
            routes.iter().any(|route| route.get("cost").is_some_and(|cost| cost.get(&pool.name).is_some()))
        };
        let charged =
            whole.entries_of("pools")?.iter().filter(|pool| is_charged(pool)).map(|pool| pool.name.as_str());
        for pool in own.entries_of("pools")?.iter().filter(|pool| !is_charged(pool)) {
            if let Some(meant) = nearest(&pool.name, charged.clone()) {
                return Err(pool.error(format!("no route names this pool; did you mean `{meant}`?")));
            }
        }
        Ok(())
    }

    fn own(&self, name: &str) -> Option<&Node> {
        self.venues.iter().find(|venue| venue.name == name)
    }

    fn layered(&self, name: &str, depth: usize) -> Result<Node, Error> {
        let mut node = Node::table(name, []);
        for layer in built_in::file(name)?.into_iter().chain(self.own(name)) {
            for extends in layer.items_of("extends") {
                let base = extends.text()?;
                if depth >= DEEPEST_EXTENDS {
                    return Err(extends.error("venues extend one another in a circle"));
                }
                let base = match built_in::file(base)? {
                    Some(_) => base.to_owned(),
                    None => self.resolve(base).map_err(|error| extends.error(error))?,
                };
                let mut inherited = self.layered(&base, depth + 1)?;
                // These say which venue it is, not how it behaves.
                ["aliases", "title", "upstream"].iter().for_each(|key| drop(inherited.take(key)));
                node.overlay(inherited);
            }
            node.overlay(layer.clone());
        }
        Ok(node)
    }
}
