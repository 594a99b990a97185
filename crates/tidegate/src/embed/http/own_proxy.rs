//! The proxy that the user's own variables name, such as `HTTPS_PROXY`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use tidegate_core::Access;

/// The user's proxy variables. Its `Debug` output shows nothing, since they may hold a password.
#[derive(Clone, Default)]
pub struct OwnProxy {
    /// The proxy for `https` URLs.
    pub https: Option<Uri>,
    /// The proxy for `http` URLs.
    pub http: Option<Uri>,
    /// The hosts that need none, as `NO_PROXY` lists them.
    pub no_proxy: String,
}

impl OwnProxy {
    /// `None` if the user's proxy is of a kind that Tidegate cannot pass calls to.
    pub fn named_by(variables: &BTreeMap<OsString, OsString>) -> Option<OwnProxy> {
        let text = |name: &str| {
            let value = variables.get(OsStr::new(name)).filter(|value| !value.is_empty())?;
            Some(value.to_string_lossy().into_owned())
        };
        let either_case = |name: &str| text(name).or_else(|| text(&name.to_uppercase()));
        let proxy = |name| match either_case(name).or_else(|| either_case("all_proxy")) {
            Some(url) => parse_proxy(url.trim()).map(Some),
            None => Some(None),
        };
        let no_proxy = either_case("no_proxy").unwrap_or_default();
        Some(OwnProxy { https: proxy("https_proxy")?, http: proxy("http_proxy").flatten(), no_proxy })
    }

    /// Whether a list in the form of `NO_PROXY` has this URL's host.
    pub fn is_exempt(list: &str, url: &Uri) -> bool {
        // hyper-util's `*` leaves out IP addresses, and its empty entry matches every name that ends in a dot.
        list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).any(|entry| {
            entry == "*" || Matcher::builder().all("http://proxy").no(entry).build().intercept(url).is_none()
        })
    }

    /// The proxy through which a URL is reached, if it needs one.
    pub fn for_url(&self, url: &Uri) -> Option<&Uri> {
        let proxy = if url.scheme_str() == Some("https") { &self.https } else { &self.http };
        proxy.as_ref().filter(|_| !OwnProxy::is_exempt(&self.no_proxy, url))
    }
}

/// Clients take a proxy with no scheme for an HTTP one, and one with no port to be on its scheme's usual port.
fn parse_proxy(text: &str) -> Option<Uri> {
    let url = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    let usual_port = if url.starts_with("socks") { 1080 } else { 80 };
    Access::parse_proxy(&url)
        .or_else(|| Access::parse_proxy(&format!("{}:{usual_port}", url.trim_end_matches('/'))))
}

impl fmt::Debug for OwnProxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OwnProxy")
    }
}
