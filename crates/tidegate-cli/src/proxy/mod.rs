//! Prepares the files and variables that lead a program to the HTTPS proxy, for `tidegate run` and `tidegate setup proxy`.

pub(crate) mod environment;
pub(crate) mod saved;
pub(crate) mod shims;
mod trust;

use std::io;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use tidegate::embed::http::OwnProxy;
use tidegate::embed::{Hosts, RunFolder, URL_VARIABLE};

use self::environment::{Environment, Variables};
use crate::local::user_folder;

pub(crate) const ESCAPED_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// What a program must know of a proxy.
pub(crate) struct ProxyInfo<'a> {
    pub(crate) url: String,
    pub(crate) authority: &'a str,
    pub(crate) hosts: &'a Hosts,
    /// The command by which a shim starts a run's proxy again. There is none for `tidegate serve`.
    pub(crate) revive: Option<Vec<String>>,
}

/// The proxy's URL with a bot's login. Clients decode a login once and can then send only ASCII, so the name is encoded
/// a second time for the proxy.
pub(crate) fn url_with_login(address: &str, bot: &str, secret: &str) -> String {
    let encoded = |text: &str| utf8_percent_encode(text, ESCAPED_IN_NAMES).to_string();
    format!("http://{}:{secret}@{address}", encoded(&encoded(bot)))
}

/// A path in `folder` as the bot must spell it. A bot in a container needs a slash even if this machine runs Windows.
pub(crate) fn inside(folder: &Path, name: impl AsRef<Path>) -> PathBuf {
    match folder.to_str().filter(|folder| folder.starts_with('/')) {
        Some(folder) => format!("{}/{}", folder.trim_end_matches('/'), name.as_ref().display()).into(),
        None => folder.join(name),
    }
}

impl ProxyInfo<'_> {
    /// Writes the files into `folder`, and returns the variables for a program that sees that folder as `seen_as`.
    pub(crate) fn write(&self, folder: &Path, seen_as: &Path, user: &Environment) -> io::Result<Variables> {
        let origins: Vec<&str> = self.hosts.origins().collect();
        let for_shims = json!({ "origins": origins, "hook": self.revive.is_some(), "revive": self.revive });
        user_folder::write(&folder.join("proxy.json"), for_shims.to_string())?;
        user_folder::write(&folder.join("authority.pem"), self.authority)?;

        let mut variables = Variables::new();
        for (name, file) in trust::write_bundles(folder, self.authority, user)? {
            variables.insert(name, inside(seen_as, file).into());
        }
        // The lowercase name would overrule an HTTPS_PROXY that a launcher sets. It would also catch wget, which reads
        // no trust variable, and so would fail.
        let mut proxied = vec!["HTTPS_PROXY"];
        proxied.extend(user.get("https_proxy").map(|_| "https_proxy"));
        if origins.iter().any(|origin| origin.starts_with("http:")) {
            proxied.extend(["HTTP_PROXY", "http_proxy"]);
        }
        // The bot's calls must go on leaving through its own proxy, even where this one cannot pass them there.
        if user.own_proxy().is_some() {
            variables.extend(proxied.into_iter().map(|name| (name, self.url.clone().into())));
            variables.extend(["NO_PROXY", "no_proxy"].into_iter().filter_map(|name| {
                let list = user.text(name)?;
                let kept =
                    Vec::from_iter(list.split(',').filter(|entry| !exempts_any(entry, &origins))).join(",");
                (kept != list).then(|| (name, kept.into()))
            }));
        }
        variables.extend([(URL_VARIABLE, self.url.clone().into()), (RunFolder::VARIABLE, seen_as.into())]);
        Ok(variables)
    }
}

fn exempts_any(entry: &str, origins: &[&str]) -> bool {
    origins.iter().filter_map(|origin| origin.parse().ok()).any(|url| OwnProxy::is_exempt(entry, &url))
}
