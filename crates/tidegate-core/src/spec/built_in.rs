//! The venues that ship with Tidegate: one for each folder in `venues/`, as `build.rs` finds them.

use std::sync::{LazyLock, OnceLock};

use super::document::{BUILT_IN, Node};
use crate::values::Error;

/// A folder's path under `venues/`, and the name and text of each of its files.
type Folder = (&'static str, &'static [(&'static str, &'static str)]);

const FOLDERS: &[Folder] = include!(concat!(env!("OUT_DIR"), "/venues.rs"));

/// The names of the built-in venues. The folders under `_shared` are parts for venues to extend.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    FOLDERS.iter().map(|(name, _)| *name).filter(|name| !name.starts_with("_shared/"))
}

/// A ledger's name for people. Where venues share a budget that is named after none of them, it lists those venues, as
/// in `one/other@testnet`.
pub fn title_of(ledger: &str) -> String {
    static PARENTS: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
        let parent = |(name, files): Folder| {
            let own = files.iter().find(|(file, _)| *file == "venue.toml")?;
            Some((name, parse((name, &[*own])).ok()?.get("extends")?.string().ok()?))
        };
        folders().filter_map(parent).collect()
    });
    let (budget, host) = ledger.split_at(ledger.find('@').unwrap_or(ledger.len()));
    let part = format!("_shared/{budget}");
    if names().any(|name| name == budget) || folders().all(|(name, _)| name != part) {
        return ledger.to_owned();
    }
    let sharers: Vec<_> =
        PARENTS.iter().filter(|(_, parent)| *parent == part).map(|(name, _)| *name).collect();
    format!("{}{host}", sharers.join("/"))
}

/// A folder's files merged into one tree, without what it extends. Each folder is parsed once, when first needed.
pub(crate) fn folder(name: &str) -> Result<Option<&'static Node>, Error> {
    static PARSED: [OnceLock<Result<Node, Error>>; FOLDERS.len()] =
        [const { OnceLock::new() }; FOLDERS.len()];
    let Some(at) = FOLDERS.iter().position(|(known, _)| *known == name) else { return Ok(None) };
    PARSED[at].get_or_init(|| parse(FOLDERS[at])).as_ref().map(Some).map_err(Error::clone)
}

/// `venue.toml` is merged last, so that its reply rules are tried before those of the other files.
pub(crate) fn parse((folder, files): (&str, &[(&str, &str)])) -> Result<Node, Error> {
    let mut files = files.to_vec();
    files.sort_by_key(|(file, _)| *file == "venue.toml");
    let mut merged = Node::table("", []);
    for (file, text) in files {
        merged.overlay(Node::parse(&format!("{BUILT_IN}{folder}/{file}"), text.as_bytes())?);
    }
    Ok(merged)
}

/// Every folder, shared parts included, unparsed.
pub(crate) fn folders() -> impl Iterator<Item = Folder> {
    FOLDERS.iter().copied()
}
