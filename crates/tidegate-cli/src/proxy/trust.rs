//! Writes the bundles that make clients trust the proxy. Most trust variables replace a client's list rather than add to
//! it, so each bundle also has all that its clients trusted before.

use std::path::{Path, PathBuf};
use std::{fs, io};

use pem::{EncodeConfig, LineEnding, Pem};
use tidegate::embed::TRUST_VARIABLES;
use tidegate::embed::http::mozilla_authorities;
use xxhash_rust::xxh3::xxh3_64;

use super::environment::Environment;
use crate::local::user_folder;

const OPENSSL: &str = TRUST_VARIABLES[0];
const CURL: &str = TRUST_VARIABLES[1];
const REQUESTS: &str = TRUST_VARIABLES[2];
const NODE: &str = TRUST_VARIABLES[3];

/// What a variable's clients trusted before.
#[derive(Clone, PartialEq)]
enum Source {
    File(PathBuf),
    /// Python's certifi has this list. It also stands in where the system has none, as in a bare container.
    Mozilla,
    Nothing,
}

/// Returns each variable with the name of its bundle. A variable that names no readable file is left out, and so keeps
/// its meaning.
pub(super) fn write_bundles(
    folder: &Path,
    authority: &str,
    user: &Environment,
) -> io::Result<Vec<(&'static str, String)>> {
    let source = |names: &[&str], usual| {
        names.iter().find_map(|name| user.get(name)).map_or(usual, |file| Source::File(file.into()))
    };
    let system = openssl_probe::probe().cert_file.map_or(Source::Mozilla, Source::File);
    let sources = [
        (OPENSSL, source(&[OPENSSL], system.clone())),
        (CURL, source(&[CURL, OPENSSL], system)),
        (REQUESTS, source(&[REQUESTS, CURL], Source::Mozilla)),
        (NODE, source(&[NODE], Source::Nothing)),
    ];
    let mut written: Vec<(&str, Source, String)> = Vec::new();
    // CURL_CA_BUNDLE would overrule an SSL_CERT_FILE that a launcher sets. Older curls need it beside SSL_CERT_DIR.
    let is_needed = |name: &str| name != CURL || user.get(CURL).or(user.get("SSL_CERT_DIR")).is_some();
    for (name, source) in sources.into_iter().filter(|(name, _)| is_needed(name)) {
        let file = match written.iter().find(|(_, earlier, _)| *earlier == source) {
            Some((.., file)) => file.clone(),
            None => {
                let Some(before) = read(&source) else { continue };
                let bundle = [&before[..], b"\n", authority.as_bytes()].concat();
                // The bots of one `tidegate serve` share the folder, and may each trust other authorities.
                let file = format!("bundle-{:016x}.pem", xxh3_64(&before));
                user_folder::write(&folder.join(&file), bundle)?;
                file
            }
        };
        written.push((name, source, file));
    }
    Ok(written.into_iter().map(|(name, _, file)| (name, file)).collect())
}

fn read(source: &Source) -> Option<Vec<u8>> {
    let certificates = match source {
        Source::File(file) => return file.is_file().then(|| fs::read(file).ok())?,
        Source::Mozilla => mozilla_authorities(),
        Source::Nothing => &[],
    };
    let blocks: Vec<Pem> = certificates.iter().map(|der| Pem::new("CERTIFICATE", der.to_vec())).collect();
    Some(pem::encode_many_config(&blocks, EncodeConfig::new().set_line_ending(LineEnding::LF)).into_bytes())
}
