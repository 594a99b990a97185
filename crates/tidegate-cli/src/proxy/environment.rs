//! The user's own proxy and trust variables. Inside another run they are not those of this process, and a call that went
//! through both runs' proxies would be charged twice.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use tidegate::embed::{Access, RunFolder};
use tidegate_gateway::OwnProxy;

use super::trust;
use crate::settings::variable;

/// The proxy's URL, for the shims.
pub(crate) const URL_VARIABLE: &str = "TIDEGATE_PROXY_URL";
/// A JSON object with the value that each proxy or trust variable had before it was replaced.
const REPLACED_VARIABLE: &str = "TIDEGATE_REPLACED";

pub(crate) type Variables = BTreeMap<&'static str, OsString>;

/// An environment as it would be without Tidegate. The default is an empty one.
#[derive(Default)]
pub(crate) struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    pub(crate) fn of_user() -> Environment {
        let mut user: BTreeMap<OsString, OsString> = std::env::vars_os().collect();
        let originals = variable(REPLACED_VARIABLE).and_then(|json| serde_json::from_str(&json).ok());
        let originals: BTreeMap<String, Option<String>> = originals.unwrap_or_default();
        let [url, folder, _] =
            [URL_VARIABLE, RunFolder::VARIABLE, REPLACED_VARIABLE].map(|name| user.remove(OsStr::new(name)));
        let is_ours = |name: &str, value: &OsString| match &folder {
            Some(folder) if trust::VARIABLES.contains(&name) => Path::new(value).starts_with(folder),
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
        Environment(user)
    }

    /// An empty variable counts as not set.
    pub(crate) fn get(&self, name: &str) -> Option<&OsString> {
        self.0.get(OsStr::new(name)).filter(|value| !value.is_empty())
    }

    pub(crate) fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(|value| value.to_string_lossy().into_owned())
    }

    /// A command that will run in this environment.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.0);
        command
    }

    /// Adds the variable by which a shim or an inner run can undo the others.
    pub(crate) fn note_replaced(&self, variables: &mut Variables) {
        let replaced = variables.keys().filter(|name| !name.starts_with("TIDEGATE_"));
        let originals: BTreeMap<_, _> = replaced.map(|name| (*name, self.text(name))).collect();
        variables.insert(REPLACED_VARIABLE, serde_json::to_string(&originals).unwrap_or_default().into());
    }

    /// `None` if the user's proxy is of a kind that Tidegate cannot pass calls to.
    pub(crate) fn own_proxy(&self) -> Option<OwnProxy> {
        let either_case = |name: &str| self.text(name).or_else(|| self.text(&name.to_uppercase()));
        let proxy = |name| match either_case(name).or_else(|| either_case("all_proxy")) {
            Some(url) => parse_proxy(url.trim()).map(Some),
            None => Some(None),
        };
        let no_proxy = either_case("no_proxy").unwrap_or_default();
        Some(OwnProxy { https: proxy("https_proxy")?, http: proxy("http_proxy").flatten(), no_proxy })
    }

    /// The files that the user has told clients to trust, as absolute paths.
    pub(crate) fn ca_files(&self) -> Vec<PathBuf> {
        let files = trust::VARIABLES.iter().filter_map(|name| std::path::absolute(self.get(name)?).ok());
        let mut files: Vec<PathBuf> = files.filter(|file| file.is_file()).collect();
        files.sort();
        files.dedup();
        files
    }
}

/// Clients take a proxy with no scheme for an HTTP one, and one with no port to be on its scheme's usual port.
fn parse_proxy(text: &str) -> Option<http::Uri> {
    let url = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    let usual_port = if url.starts_with("socks") { 1080 } else { 80 };
    Access::parse_proxy(&url)
        .or_else(|| Access::parse_proxy(&format!("{}:{usual_port}", url.trim_end_matches('/'))))
}
