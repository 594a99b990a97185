//! Checks and makes Deribit's signatures, all of whose parts are in the `Authorization` header.

use crate::venues::prelude::*;

pub(super) const LIFE_MS: u64 = 60_000;

pub(super) struct Signature;

fn part<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    let parts = header(request, "authorization")?.strip_prefix("deri-hmac-sha256 ")?;
    parts.split(',').find_map(|part| part.trim().strip_prefix(name)?.strip_prefix('='))
}

fn expected(request: &Request, stamp_ms: u64, nonce: &str) -> String {
    let head = format!("{stamp_ms}\n{nonce}\n{}\n{}\n", request.method(), path_and_query(request));
    hmac_sha256_hex(SECRET, &[head.as_bytes(), request.body(), b"\n"])
}

impl Auth for Signature {
    fn key_of(&self, request: &Request) -> Option<String> {
        part(request, "id").map(str::to_owned)
    }

    fn verify(&self, request: &Request, now_ms: u64) -> Result<String, CallError> {
        if let Some(key) = socket_key(request) {
            return key.map(str::to_owned);
        }
        let key = known_key(part(request, "id"))?;
        let stamp_ms = part(request, "ts").and_then(HmacAuth::parse_ms).ok_or(CallError::BadTimestamp)?;
        if stamp_ms.abs_diff(now_ms) > LIFE_MS {
            return Err(CallError::Stale);
        }
        let expected = expected(request, stamp_ms, part(request, "nonce").unwrap_or_default());
        if part(request, "sig") == Some(&expected) {
            Ok(key.to_owned())
        } else {
            Err(CallError::BadSignature)
        }
    }

    fn sign(&self, mut signer: Signer<'_>) {
        let (key, stamp_ms) = (signer.key, signer.stamp_ms(LIFE_MS));
        let signature = expected(signer.request, stamp_ms, "1");
        signer.header(
            "authorization",
            format!("deri-hmac-sha256 id={key},ts={stamp_ms},sig={signature},nonce=1"),
        );
    }
}
