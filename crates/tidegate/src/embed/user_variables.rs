//! The environment variables as the user has set them. `tidegate run` replaces those for proxies and trust, so inside a
//! run they are not the variables of this process.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::RunFolder;
use crate::config::variable;

/// The URL of Tidegate's proxy, for the shims.
pub const URL_VARIABLE: &str = "TIDEGATE_PROXY_URL";
/// A JSON object with the value that each proxy or trust variable had before it was replaced.
pub const REPLACED_VARIABLE: &str = "TIDEGATE_REPLACED";
/// The variables that name the certificates which OpenSSL, curl, Python's requests and Node trust.
pub const TRUST_VARIABLES: [&str; 4] =
    ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];

/// This process's variables, as they would be without Tidegate's proxy.
pub fn user_variables() -> BTreeMap<OsString, OsString> {
    let mut user: BTreeMap<OsString, OsString> = std::env::vars_os().collect();
    let originals =
        variable(REPLACED_VARIABLE).and_then(|json| serde_json::from_slice(json.as_encoded_bytes()).ok());
    let originals: BTreeMap<String, Option<String>> = originals.unwrap_or_default();
    let [url, folder, _] =
        [URL_VARIABLE, RunFolder::VARIABLE, REPLACED_VARIABLE].map(|name| user.remove(OsStr::new(name)));
    let is_ours = |name: &str, value: &OsString| match &folder {
        Some(folder) if TRUST_VARIABLES.contains(&name) => Path::new(value).starts_with(folder),
        _ => {
            Some(value) == url.as_ref()
                || (name.eq_ignore_ascii_case("no_proxy") && originals.contains_key(name))
        }
    };
    // A launcher may have given a variable a value of its own since, and that one stays.
    let replaced = user.extract_if(.., |name, value| is_ours(&name.to_string_lossy(), value));
    for name in Vec::from_iter(replaced.map(|(name, _)| name)) {
        if let Some(Some(original)) = originals.get(&*name.to_string_lossy()) {
            user.insert(name, original.into());
        }
    }
    user
}
