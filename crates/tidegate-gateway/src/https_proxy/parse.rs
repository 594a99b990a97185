//! Parses what a client sends to the proxy: its login, and the target of a request. Nothing here does I/O or reads the
//! gateway's state, so the fuzzer compiles this file as it is.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::PROXY_AUTHORIZATION;
use http::{HeaderMap, Uri};
use percent_encoding::{percent_decode_str, percent_encode_byte};
use tidegate::embed::http::RawQuery;
use tidegate::embed::{Access, HostUse};

/// The characters that clients send raw in a query, and that hyper refuses there.
const REFUSED_IN_QUERY: &[u8] = b"\"<>";

/// A `Proxy-Authorization` header that has not been checked yet.
pub(super) struct Credentials {
    pub(super) bot: String,
    pub(super) secret: String,
    /// `None` if it names a proxy that cannot be used.
    pub(super) way_out: Option<WayOut>,
}

/// How the client would have reached the venue without Tidegate. An API key may be tied to the address that gives.
#[derive(Clone)]
pub(super) enum WayOut {
    /// By the user's proxy variables. The password is the secret alone.
    ByVariables,
    /// With no proxy. The secret is followed by `.direct`.
    Direct,
    /// Through a proxy that the bot's code sets. The secret is followed by a dot, and that proxy's URL in hex.
    Through(Uri),
}

pub(super) fn credentials(headers: &HeaderMap) -> Option<Credentials> {
    let (scheme, login) = headers.get(PROXY_AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let login = BASE64_STANDARD.decode(login.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let login = String::from_utf8_lossy(&login);
    let (bot, password) = login.rsplit_once(':')?;
    let (secret, suffix) = password.split_once('.').unwrap_or((password, ""));
    Some(Credentials {
        bot: percent_decode_str(bot).decode_utf8_lossy().into_owned(),
        secret: secret.to_owned(),
        way_out: way_out(suffix),
    })
}

fn way_out(suffix: &str) -> Option<WayOut> {
    match suffix {
        "" => Some(WayOut::ByVariables),
        "direct" => Some(WayOut::Direct),
        url => Access::parse_proxy(std::str::from_utf8(&hex::decode(url).ok()?).ok()?).map(WayOut::Through),
    }
}

/// The origin that a CONNECT names, as an `https` URL and as an `http` one.
pub(super) fn connect_origins(target: &Uri) -> Option<[Uri; 2]> {
    let authority = target.authority().filter(|it| it.port().is_some() && !it.as_str().contains('@'))?;
    let at = |scheme| format!("{scheme}://{authority}").parse().ok();
    Some([at("https")?, at("http")?])
}

/// The whole URL of a request inside a CONNECT to `origin`.
pub(super) fn whole_url(origin: &Uri, target: &Uri) -> Uri {
    let mut url = origin.clone().into_parts();
    url.path_and_query = target.path_and_query().cloned().or(url.path_and_query);
    Uri::from_parts(url).unwrap_or_default()
}

pub(super) fn target_of(url: &Uri) -> &str {
    url.path_and_query().map_or("/", |target| target.as_str())
}

/// The request's target as the venue's routes spell it. `None` if it is not for the venue's REST API.
pub(super) fn below_base_path<'a>(url: &'a Uri, used: &HostUse) -> Option<&'a str> {
    target_of(url).strip_prefix(used.base_path.as_deref()?).filter(|rest| rest.starts_with('/'))
}

/// Escapes what hyper would refuse in the query of the request that `bytes` begins. Returns the query as it is and as
/// it was, if that has changed it.
pub(super) fn escape_query(bytes: &mut Vec<u8>) -> Option<(Vec<u8>, RawQuery)> {
    let line = bytes.split(|byte| byte.is_ascii_control()).next()?;
    let start = line.iter().position(|byte| *byte == b'?')? + 1;
    let end = start + line[start..].iter().position(|byte| *byte == b' ')?;
    let query = line[start..end]
        .iter()
        .any(|byte| REFUSED_IN_QUERY.contains(byte))
        .then(|| line[start..end].to_vec())?;
    let mut escaped = Vec::new();
    for byte in &query {
        if REFUSED_IN_QUERY.contains(byte) {
            escaped.extend(percent_encode_byte(*byte).bytes());
        } else {
            escaped.push(*byte);
        }
    }
    bytes.splice(start..end, escaped.iter().copied());
    Some((escaped, RawQuery(query)))
}
