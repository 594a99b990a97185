//! Signs calls as each venue's documentation says, with none of the simulator's code.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::{Digest, Sha256, Sha512};
use tidegate_sim::{Request, SECRET, SECRET_BASE64, sign};

use crate::START_MS;

/// Builds a request from a method and target such as `GET /path?query`.
pub(crate) fn request(call: &str, headers: &[(&str, &str)], body: String) -> Request {
    let (method, target) = call.split_once(' ').unwrap();
    let head = http::Request::builder().method(method).uri(target);
    headers.iter().fold(head, |head, (name, value)| head.header(*name, *value)).body(body.into()).unwrap()
}

fn text(body: &Value) -> String {
    if body.is_null() { String::new() } else { body.to_string() }
}

fn sha256_base64(text: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes()).unwrap();
    BASE64_STANDARD.encode(mac.chain_update(text).finalize().into_bytes())
}

fn sha512_base64(bytes: &[u8]) -> String {
    let mac = Hmac::<Sha512>::new_from_slice(&BASE64_STANDARD.decode(SECRET_BASE64).unwrap()).unwrap();
    BASE64_STANDARD.encode(mac.chain_update(bytes).finalize().into_bytes())
}

pub(crate) fn public(call: &str) -> Request {
    request(call, &[], String::new())
}

pub(crate) fn okx(key: &str, ms: u64, call: &str, body: &Value) -> Request {
    let stamp = format!("2027-01-15T08:{:02}:{:02}.{:03}Z", ms / 60_000, ms / 1000 % 60, ms % 1000);
    let signature = sha256_base64(&format!("{stamp}{}{}", call.replace(' ', ""), text(body)));
    let headers = [
        ("ok-access-key", key),
        ("ok-access-passphrase", "any"),
        ("ok-access-timestamp", &stamp),
        ("ok-access-sign", &signature),
    ];
    request(call, &headers, text(body))
}

pub(crate) fn bybit(key: &str, ms: u64, call: &str, body: &Value) -> Request {
    let (stamp, query) = ((START_MS + ms).to_string(), call.split_once('?').map_or("", |(_, query)| query));
    let signature = sign(&format!("{stamp}{key}5000{query}{}", text(body)));
    let headers = [
        ("x-bapi-api-key", key),
        ("x-bapi-timestamp", &stamp),
        ("x-bapi-recv-window", "5000"),
        ("x-bapi-sign", &signature),
    ];
    request(call, &headers, text(body))
}

pub(crate) fn bitget(key: &str, ms: u64, call: &str, body: &Value) -> Request {
    let stamp = (START_MS + ms).to_string();
    let signature = sha256_base64(&format!("{stamp}{}{}", call.replace(' ', ""), text(body)));
    let headers = [
        ("access-key", key),
        ("access-passphrase", "any"),
        ("access-timestamp", &stamp),
        ("access-sign", &signature),
    ];
    request(call, &headers, text(body))
}

pub(crate) fn kraken(key: &str, nonce: u64, name: &str, mut body: Value) -> Request {
    body["nonce"] = nonce.into();
    let (path, body) = (format!("/0/private/{name}"), body.to_string());
    let signature = sha512_base64(&[path.as_bytes(), &Sha256::digest(format!("{nonce}{body}"))].concat());
    request(&format!("POST {path}"), &[("api-key", key), ("api-sign", &signature)], body)
}

pub(crate) fn kraken_futures(key: &str, nonce: &str, call: &str, form: &str) -> Request {
    let target = call.split_once(' ').unwrap().1.trim_start_matches("/derivatives");
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let signature = sha512_base64(&Sha256::digest(format!("{query}{form}{nonce}{path}")));
    request(call, &[("apikey", key), ("nonce", nonce), ("authent", &signature)], form.to_owned())
}
