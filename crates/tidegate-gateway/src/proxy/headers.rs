//! The headers that are meant for the gateway, and so are not passed on.

use std::time::Duration;

use http::header::{CONNECTION, CONTENT_LENGTH, HeaderName, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderMap, HeaderValue};
use tidegate::Priority;

use super::refusal::Refusal;

/// The most that `Tidegate-Max-Wait` can ask for, and that `Tidegate-Waited` counts for.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// What `Tidegate-Bot`, `Tidegate-Priority`, `Tidegate-Max-Wait` and `Tidegate-Waited` say.
pub(crate) struct ControlHeaders<'a> {
    pub(crate) bot: Option<&'a str>,
    pub(crate) priority: Option<Priority>,
    pub(crate) max_wait: Option<Duration>,
    pub(crate) waited: Option<Duration>,
}

impl ControlHeaders<'_> {
    pub(crate) fn read(headers: &HeaderMap) -> Result<ControlHeaders<'_>, Refusal> {
        let header = |name: &str| {
            // A request has few headers, so a scan is quicker than parsing the name for a look-up.
            let found = headers.iter().find(|(given, _)| given.as_str().eq_ignore_ascii_case(name));
            let text = found.map(|(_, value)| std::str::from_utf8(value.as_bytes()));
            text.transpose().map_err(|_| Refusal::bad_request(format!("{name} is not UTF-8 text")))
        };
        let priority = |name: &str| {
            name.parse().map_err(|error| Refusal::bad_request(format!("Tidegate-Priority: {error}")))
        };
        let wait = |name: &str| {
            let Some(seconds) = header(name)? else { return Ok(None) };
            let wait =
                seconds.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            wait.map(|wait| Some(wait.min(LONGEST_WAIT))).ok_or_else(|| {
                Refusal::bad_request(format!("{name} must be a number of seconds, such as 2.5"))
            })
        };
        Ok(ControlHeaders {
            bot: header("Tidegate-Bot")?,
            priority: header("Tidegate-Priority")?.map(priority).transpose()?,
            max_wait: wait("Tidegate-Max-Wait")?,
            waited: wait("Tidegate-Waited")?,
        })
    }
}

/// Removes the headers that concern only the client's connection to the gateway.
pub(crate) fn strip_request(headers: &mut HeaderMap, body_length: usize) {
    // A chunked body is sent on in one piece. hyper would state no length for an empty one, which some servers refuse.
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.insert(CONTENT_LENGTH, body_length.into());
    }
    strip(headers, |name| name.starts_with("tidegate-") || matches!(name, "host" | "expect"));
}

pub(crate) fn strip_hop_by_hop(headers: &mut HeaderMap) {
    strip(headers, |_| false);
}

pub(crate) fn ask_to_upgrade(headers: &mut HeaderMap, protocol: HeaderValue) {
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, protocol);
}

fn strip(headers: &mut HeaderMap, is_ours: impl Fn(&str) -> bool) {
    let lists = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<&str> =
        lists.flat_map(|list| list.split(',')).map(str::trim).filter(|name| !is_hop_by_hop(name)).collect();
    let is_stripped = |name: &&HeaderName| {
        let name = name.as_str();
        is_hop_by_hop(name) || is_ours(name) || listed.iter().any(|listed| listed.eq_ignore_ascii_case(name))
    };
    for name in headers.keys().filter(is_stripped).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}

fn is_hop_by_hop(name: &str) -> bool {
    matches!(
        name,
        "connection"
            | "keep-alive"
            | "proxy-authenticate"
            | "proxy-authorization"
            | "proxy-connection"
            | "te"
            | "trailer"
            | "transfer-encoding"
            | "upgrade"
    )
}
