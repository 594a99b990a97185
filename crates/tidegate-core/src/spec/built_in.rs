//! The venues that ship with Tidegate: one for each folder in `venues/`, as `build.rs` finds them.

use std::sync::OnceLock;

use super::document::{BUILT_IN, Node};
use crate::values::Error;

/// A folder's path under `venues/`, and the name and text of each of its files.
type Folder = (&'static str, &'static [(&'static str, &'static str)]);

const FOLDERS: &[Folder] = include!(concat!(env!("OUT_DIR"), "/venues.rs"));

/// The names of the built-in venues. The folders under `_shared` are parts for venues to extend.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    FOLDERS.iter().map(|(name, _)| *name).filter(|name| !name.starts_with("_shared/"))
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
