//! Lists the TOML files under `venues/` for `src/spec/built_in.rs`, so that adding a folder adds a venue.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=venues");
    let mut folders = Vec::new();
    collect(Path::new("venues"), "", &mut folders)?;
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(out_dir.join("venues.rs"), format!("&[{}]", folders.join(",\n")))
}

/// Adds a Rust expression `(name, &[(file, text)])` for each folder that has TOML files, in alphabetical order.
fn collect(folder: &Path, name: &str, folders: &mut Vec<String>) -> io::Result<()> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    let mut files = Vec::new();
    for entry in entries.iter().filter(|entry| !entry.starts_with('.')) {
        let path = format!("{name}/{entry}");
        if folder.join(entry).is_dir() {
            collect(&folder.join(entry), &path, folders)?;
        } else if entry.ends_with(".toml") {
            let text = format!(r#"include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/venues", {path:?}))"#);
            files.push(format!("({entry:?}, {text})"));
        }
    }
    if !files.is_empty() {
        folders.push(format!("({:?}, &[{}])", name.trim_start_matches('/'), files.join(", ")));
    }
    Ok(())
}
