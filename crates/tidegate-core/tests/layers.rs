//! The core's layers import one way.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::{Path, PathBuf};

/// Lowest first.
const LAYERS: [&str; 13] = [
    "values",
    "ledger",
    "spec",
    "request",
    "response",
    "quirks",
    "stream",
    "scheduler",
    "journal",
    "report",
    "history",
    "notify",
    "config",
];

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[test]
fn no_layer_imports_from_a_higher_one() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut upward = Vec::new();
    for file in files(&source).into_iter().filter(|file| *file != source.join("lib.rs")) {
        let layer = LAYERS.iter().position(|layer| file.starts_with(source.join(layer)));
        let allowed = &LAYERS[..=layer.unwrap_or_else(|| panic!("{} is in no layer", file.display()))];
        let text = fs::read_to_string(&file).unwrap();
        for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
            // A path through the crate's root would hide its layer, so it counts as upward too.
            let is_allowed =
                |path: &str| path.split([':', ';', ')']).next().is_some_and(|top| allowed.contains(&top));
            if !line.split("crate::").skip(1).all(is_allowed) {
                upward.push(format!("{}: {}", file.display(), line.trim()));
            }
        }
    }
    assert_eq!(upward, [""; 0]);
}
