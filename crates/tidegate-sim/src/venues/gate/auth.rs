//! Checks Gate's signatures, and the deadline that an order call may have.

use hmac::Hmac;
use sha2::{Digest, Sha512};

use crate::venues::prelude::*;

pub(super) fn signature_of(text: &str) -> String {
    hex(&hmac::<Hmac<Sha512>>(SECRET.as_bytes(), &[text.as_bytes()]))
}

const SIGNATURE: HmacAuth = HmacAuth {
    key: Place::Header("key"),
    stamp: Place::Header("timestamp"),
    parse_stamp: |stamp| stamp.parse::<u64>().ok()?.checked_mul(1_000),
    format_stamp: |stamp_ms| (stamp_ms / 1_000).to_string(),
    life_ms: MINUTE_MS,
    window: None,
    signature: Place::Header("sign"),
    expected: |request, _, stamp| {
        let pairs = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        let query = Vec::from_iter(pairs.map(|(name, value)| format!("{name}={value}"))).join("&");
        let body = hex(&Sha512::digest(request.body()));
        signature_of(&[request.method().as_str(), request.uri().path(), &query, &body, stamp].join("\n"))
    },
};

pub(super) struct SignatureAndDeadline;

impl Auth for SignatureAndDeadline {
    fn key_of(&self, request: &Request) -> Option<String> {
        SIGNATURE.key_of(request)
    }

    /// Gate documents no deadline for stops, so theirs is ignored.
    fn verify(&self, request: &Request, now_ms: u64) -> Result<String, CallError> {
        let key = SIGNATURE.verify(request, now_ms)?;
        let deadline_ms = header(request, "x-gate-exptime").and_then(|text| text.parse::<u64>().ok());
        let is_late = deadline_ms.is_some_and(|deadline_ms| deadline_ms < now_ms);
        if is_late && !request.uri().path().contains("price_orders") {
            Err(CallError::Expired)
        } else {
            Ok(key)
        }
    }

    fn sign(&self, signer: Signer<'_>) {
        SIGNATURE.sign(signer);
    }
}
