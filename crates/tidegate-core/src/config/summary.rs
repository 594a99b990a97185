//! Finds venues by their names, hosts and clients without reading their routes.
//!
//! Every bot has to know which venue a call is for, but it calls few of them. A built-in folder's summary is therefore
//! parsed from only the tables that identify the venue, which are a small part of its text.

use std::sync::OnceLock;

use super::Config;
use crate::spec::access::Access;
use crate::spec::built_in;
use crate::spec::document::Node;
use crate::values::Error;

/// The starts of the headers of the tables that a summary has. It also has the keys before a file's first table.
const HEADERS: &[&str] =
    &["[hosts]", "[streams]", "[streams.hosts]", "[streams.sockets", "[clients]", "[clients.ccxt]"];

/// A built-in folder's summary, without what it extends.
pub(super) fn folder(name: &str) -> Result<Option<&'static Node>, Error> {
    static PARSED: OnceLock<Vec<(&str, Result<Node, Error>)>> = OnceLock::new();
    let all =
        PARSED.get_or_init(|| built_in::folders().map(|(name, files)| (name, parse(name, files))).collect());
    let found = all.iter().find(|(known, _)| *known == name);
    found.map(|(_, summary)| summary.as_ref().map_err(Error::clone)).transpose()
}

fn parse(folder: &str, files: &[(&str, &str)]) -> Result<Node, Error> {
    let texts: Vec<_> = files.iter().map(|(file, text)| (*file, identifying_tables(text))).collect();
    built_in::parse((folder, &Vec::from_iter(texts.iter().map(|(file, text)| (*file, text.as_str())))))
}

/// The other tables' lines are left empty, so that an error still gives the right line number.
fn identifying_tables(text: &str) -> String {
    let (mut kept, mut is_wanted) = (String::new(), true);
    for line in text.lines() {
        if line.starts_with('[') {
            is_wanted = HEADERS.iter().any(|header| line.starts_with(header));
        }
        if is_wanted {
            kept.push_str(line);
        }
        kept.push('\n');
    }
    kept
}

impl Config {
    /// The first venue whose file names this ccxt class.
    pub fn venue_of_ccxt_class(&self, class: &str) -> Result<Option<String>, Error> {
        for name in self.venue_names() {
            let summary = self.summary(&name)?;
            let ccxt = summary.table_or_empty("clients").table_or_empty("ccxt");
            if ccxt.read("class", Node::string)?.as_deref() == Some(class) {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    /// The venues that are in one of these families of `[clients]`.
    pub fn venues_in_families(&self, families: &[&str]) -> Result<Vec<String>, Error> {
        let mut members = Vec::new();
        for name in self.venue_names() {
            let family =
                self.summary(&name)?.table_or_empty("clients").read("family", crate::spec::plain_name)?;
            if families.contains(&family.as_deref().unwrap_or(&name)) {
                members.push(name);
            }
        }
        Ok(members)
    }

    /// How a venue is reached.
    pub fn access(&self, name: &str) -> Result<Access, Error> {
        let name = self.resolve(name)?;
        Access::read(&self.with_shared_settings(&name, self.summary(&name)?))
    }

    /// What [`Venue::ledger_name`](crate::Venue::ledger_name) gives for this venue.
    pub fn ledger_name(&self, name: &str) -> Result<String, Error> {
        Ok(self.access(name)?.ledger_name(&self.budget_of(name)?))
    }

    pub(super) fn budget_of(&self, name: &str) -> Result<String, Error> {
        Ok(self.summary(name)?.read("budget", Node::string)?.unwrap_or_else(|| name.to_owned()))
    }

    /// A venue's identifying tables, with the user's own settings for it. `name` is its canonical name.
    pub(super) fn summary(&self, name: &str) -> Result<Node, Error> {
        self.layered(name, folder, &mut 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Hosts;

    #[test]
    fn each_built_in_venues_summary_agrees_with_its_whole_files() {
        let (config, mut hosts) = (Config::default(), Hosts::default());
        let venues = config.all_venues().unwrap();
        for venue in &venues {
            let (name, whole) = (&venue.name, config.merged(&venue.name).unwrap());
            hosts.add(name, &whole).unwrap();
            assert_eq!(config.ledger_name(name).unwrap(), venue.ledger_name());
            let summary = config.summary(name).unwrap();
            for key in ["aliases", "budget"] {
                assert_eq!(summary.strings_of(key).unwrap(), whole.strings_of(key).unwrap(), "{name} {key}");
            }
            assert!(summary.get("routes").is_none(), "{name} has routes before its first table");
            assert!(config.venues_in_families(&[&venue.clients.family]).unwrap().contains(name));
            if let Some(class) = &venue.clients.ccxt.class {
                let first = venues.iter().find(|venue| venue.clients.ccxt.class.as_ref() == Some(class));
                assert_eq!(
                    config.venue_of_ccxt_class(class).unwrap().as_ref(),
                    first.map(|venue| &venue.name)
                );
            }
        }
        assert_eq!(format!("{:?}", config.hosts().unwrap()), format!("{hosts:?}"));
    }
}
