//! Checks Coinbase's two kinds of key. A JWT's claims are checked, but not its signature, since the simulator has no public keys.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::venues::prelude::*;

const TOKEN_LIFE_MS: u64 = 2 * MINUTE_MS;
const HOST: &str = "api.coinbase.com";

/// The older kind of key. Its signature covers the query only under `/v2`.
const HMAC: HmacAuth = HmacAuth {
    key: Place::Header("cb-access-key"),
    stamp: Place::Header("cb-access-timestamp"),
    parse_stamp: |stamp| stamp.parse::<u64>().ok()?.checked_mul(1_000),
    format_stamp: |stamp_ms| (stamp_ms / 1_000).to_string(),
    life_ms: 30_000,
    window: None,
    signature: Place::Header("cb-access-sign"),
    expected: |request, _, stamp| {
        let path = request.uri().path();
        let target = if path.starts_with("/v2/") { path_and_query(request) } else { path };
        hmac_sha256_hex(SECRET, &[format!("{stamp}{}{target}", request.method()).as_bytes(), request.body()])
    },
};

fn claims_of(token: &str) -> Option<Value> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()
}

fn token_in(request: &Request) -> Option<&str> {
    header(request, "authorization")?.strip_prefix("Bearer ")
}

/// Returns the key that a token names, if it is known and the token has not expired.
pub(super) fn key_in(token: &str, now_ms: u64) -> Result<String, CallError> {
    let claims = claims_of(token).ok_or(CallError::BadSignature)?;
    let key = known_key(claims["sub"].as_str())?;
    let expiry_ms = claims["exp"].as_u64().ok_or(CallError::BadTimestamp)?.saturating_mul(1_000);
    if now_ms < expiry_ms { Ok(key.to_owned()) } else { Err(CallError::Stale) }
}

/// Whether a token's `uri` has this request's method and path, at Coinbase's host or at a loopback address.
fn is_for(request: &Request, claims: &Value) -> bool {
    let uri = text(claims.get("uri").unwrap_or(&claims["uris"][0]));
    let url = uri.strip_prefix(&format!("{} ", request.method()));
    let host = url.and_then(|url| url.trim_start_matches("http://").strip_suffix(request.uri().path()));
    let is_loopback =
        |host: &str| host.strip_prefix("127.0.0.1:").is_some_and(|port| port.parse::<u16>().is_ok());
    host.is_some_and(|host| host == HOST || Some(host) == header(request, "host") || is_loopback(host))
}

#[derive(Debug)]
pub(super) struct JwtOrHmac;

impl Auth for JwtOrHmac {
    fn key_of(&self, request: &Request) -> Option<String> {
        match token_in(request) {
            Some(token) => claims_of(token)?["sub"].as_str().map(str::to_owned),
            None => HMAC.key_of(request),
        }
    }

    fn verify(&self, request: &Request, now_ms: u64) -> Result<String, CallError> {
        let Some(token) = token_in(request) else { return HMAC.verify(request, now_ms) };
        let key = key_in(token, now_ms)?;
        claims_of(token).filter(|claims| is_for(request, claims)).map(|_| key).ok_or(CallError::BadSignature)
    }

    fn sign(&self, mut signer: Signer<'_>) {
        let uri = format!("{} {HOST}{}", signer.request.method(), signer.request.uri().path());
        let expiry = (signer.stamp_ms(TOKEN_LIFE_MS) + TOKEN_LIFE_MS) / 1_000;
        let parts = [json!({ "alg": "ES256" }), json!({ "sub": signer.key, "exp": expiry, "uri": uri })];
        let [head, claims] = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
        signer.header("authorization", format!("Bearer {head}.{claims}.unsigned"));
    }
}
