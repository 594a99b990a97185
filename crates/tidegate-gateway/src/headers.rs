//! The headers that are meant for the gateway, and so are not passed on.

use std::time::Duration;

use http::HeaderMap;
use http::header::{CONNECTION, CONTENT_LENGTH, HeaderName, TRANSFER_ENCODING};
use tidegate::Call;

use crate::answer::Refusal;

/// The most that `Tidegate-Max-Wait` can ask for.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// Applies `Tidegate-Bot`, `Tidegate-Priority` and `Tidegate-Max-Wait`.
pub(crate) fn apply_wishes(mut call: Call, headers: &HeaderMap) -> Result<Call, Refusal> {
    let wish = |name: &str| {
        let text = headers.get(name).map(|value| std::str::from_utf8(value.as_bytes()));
        text.transpose().map_err(|_| Refusal::bad_request(format!("{name} is not UTF-8 text")))
    };
    if let Some(bot) = wish("Tidegate-Bot")? {
        call = call.bot(bot);
    }
    if let Some(priority) = wish("Tidegate-Priority")? {
        call = call.priority(
            priority.parse().map_err(|error| Refusal::bad_request(format!("Tidegate-Priority: {error}")))?,
        );
    }
    if let Some(seconds) = wish("Tidegate-Max-Wait")? {
        let wait = seconds.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let wait = wait.ok_or_else(|| {
            Refusal::bad_request("Tidegate-Max-Wait must be a number of seconds, such as 2.5")
        })?;
        call = call.max_wait(wait.min(LONGEST_WAIT));
    }
    Ok(call)
}

/// Removes what concerns only the client's connection to us.
pub(crate) fn strip_request(headers: &mut HeaderMap, body_length: usize) {
    // Chunks go on in one piece. hyper would state no length for an empty one, which some servers refuse.
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.insert(CONTENT_LENGTH, body_length.into());
    }
    strip_hop_by_hop(headers);
    let is_ours = |name: &&HeaderName| {
        name.as_str().starts_with("tidegate-") || matches!(name.as_str(), "host" | "expect")
    };
    for name in headers.keys().filter(is_ours).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}

pub(crate) fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers
        .get_all(CONNECTION)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|list| list.split(','));
    let listed: Vec<String> = listed.map(|name| name.trim().to_owned()).collect();
    for name in listed.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}
