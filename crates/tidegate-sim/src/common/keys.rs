//! Checks API keys, and provides the hashes from which each venue builds its signatures.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256, Sha512};

use crate::Request;
use crate::error::CallError;

/// The secret of every API key.
pub const SECRET: &str = "sim-secret";

/// [`SECRET`] in base64, the form in which some venues issue a secret.
pub const SECRET_BASE64: &str = "c2ltLXNlY3JldA==";

pub(crate) const MAX_KEY_BYTES: usize = 256;
/// How far a timestamp may be from the venue's time, on the venues that take a passphrase.
pub(crate) const SIGNATURE_LIFE_MS: u64 = 30_000;

/// Returns a request header. An empty value counts as absent.
pub(crate) fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok().filter(|value| !value.is_empty())
}

/// Returns the API key in the named header, and fails if it is missing or invalid.
pub(crate) fn live_key<'a>(request: &'a Request, name: &str) -> Result<&'a str, CallError> {
    known_key(header(request, name))
}

/// Returns `None` for a REST call. For a call that came over a WebSocket, returns the key that the socket authenticated
/// with, and fails if it is missing or invalid.
pub(crate) fn socket_key(request: &Request) -> Option<Result<&str, CallError>> {
    crate::streams::socket_identity(request).map(known_key)
}

/// Fails if a key is missing or invalid.
pub(crate) fn known_key(key: Option<&str>) -> Result<&str, CallError> {
    let key = key.ok_or(CallError::NoKey)?;
    if key.starts_with("dead") || key.len() > MAX_KEY_BYTES { Err(CallError::DeadKey) } else { Ok(key) }
}

/// Returns the account that a key belongs to. `NAME.1` and `NAME.2` are keys of the account `NAME`.
pub(crate) fn account_of(key: &str) -> &str {
    let numbered = key.rsplit_once('.').filter(|(_, number)| number.parse::<u32>().is_ok());
    numbered.map_or(key, |(account, _)| account)
}

/// Returns the WebSocket token for a key. The key is not visible in it, but [`key_of`] can recover it.
pub(crate) fn token_of(key: &str) -> String {
    let hidden: String = key.bytes().map(|byte| format!("{:02x}", !byte)).collect();
    format!("{}{hidden}", &hmac_sha256_hex(SECRET, &[key.as_bytes()])[..16])
}

pub(crate) fn key_of(token: &str) -> Option<String> {
    let byte = |at: usize| Some(!u8::from_str_radix(token.get(at..at + 2)?, 16).ok()?);
    let key = String::from_utf8((16..token.len()).step_by(2).map(byte).collect::<Option<_>>()?).ok()?;
    (token_of(&key) == token).then_some(key)
}

pub(crate) fn expect_signature(request: &Request, name: &str, expected: &str) -> Result<(), CallError> {
    if header(request, name) == Some(expected) { Ok(()) } else { Err(CallError::BadSignature) }
}

/// Checks a request that has a passphrase and a timestamp, as several venues' do, and returns its API key. The names of
/// the four headers start with `prefix`.
pub(crate) fn verify_with_passphrase<'a>(
    request: &'a Request,
    prefix: &str,
    now_ms: u64,
    parse_stamp: fn(&str) -> Option<u64>,
    signature: fn(&Request, &str) -> String,
) -> Result<&'a str, CallError> {
    if let Some(key) = socket_key(request) {
        return key;
    }
    let key = live_key(request, &format!("{prefix}-key"))?;
    header(request, &format!("{prefix}-passphrase")).ok_or(CallError::NoPassphrase)?;
    let stamp = header(request, &format!("{prefix}-timestamp")).unwrap_or_default();
    if parse_stamp(stamp).ok_or(CallError::BadTimestamp)?.abs_diff(now_ms) > SIGNATURE_LIFE_MS {
        return Err(CallError::Stale);
    }
    expect_signature(request, &format!("{prefix}-sign"), &signature(request, stamp))?;
    Ok(key)
}

pub(crate) fn hmac<M: Mac + KeyInit>(secret: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    let mac = M::new_from_slice(secret).expect("HMAC takes a key of any length");
    parts.iter().fold(mac, Mac::chain_update).finalize().into_bytes().to_vec()
}

pub(crate) fn hmac_sha256_hex(secret: &str, parts: &[&[u8]]) -> String {
    hex(&hmac::<Hmac<Sha256>>(secret.as_bytes(), parts))
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

pub(crate) fn hmac_sha256_base64(parts: &[&[u8]]) -> String {
    BASE64_STANDARD.encode(hmac::<Hmac<Sha256>>(SECRET.as_bytes(), parts))
}

pub(crate) fn hmac_sha512_base64(secret: &str, parts: &[&[u8]]) -> String {
    BASE64_STANDARD.encode(hmac::<Hmac<Sha512>>(secret.as_bytes(), parts))
}

pub(crate) fn sha256(parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().fold(Sha256::new(), Digest::chain_update).finalize().to_vec()
}
