//! Checks Kraken's signatures and nonces, and locks out an IP address that fails too often.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use super::orders::MAX_DEADLINE_MS;
use crate::venues::prelude::*;

const LOCKOUT: Duration = Duration::from_secs(20 * 60);

// Kraken does not publish what causes a lockout. Each pair is the number of failures that causes one in the simulator,
// and the milliseconds within which they must occur.
const DEAD_KEYS: (usize, u64) = (5, 20 * 60_000);
const BAD_NONCES_OR_SIGNATURES: (usize, u64) = (20, 60_000);

fn signature(secret: &str, path: &str, nonce: &str, body: &[u8]) -> String {
    hmac_sha512_base64(secret, &[path.as_bytes(), &sha256(&[nonce.as_bytes(), body])])
}

/// Signs a request, with the time in milliseconds as its nonce.
pub(super) fn sign(mut signer: Signer<'_>) {
    let nonce = signer.now_ms.to_string();
    signer.params(&format!("nonce={nonce}"));
    if let Some(deadline_ms) = signer.deadline_ms {
        signer.params(&format!("deadline={}", iso(deadline_ms.min(signer.now_ms + MAX_DEADLINE_MS))));
    }
    signer.header("api-key", signer.key);
    signer.header("api-sign", signature(SECRET, signer.request.uri().path(), &nonce, signer.request.body()));
}

/// Checks a request's signature, and returns its API key.
pub(super) fn verify<'a>(request: &'a Request, params: &Params) -> Result<&'a str, CallError> {
    let key = live_key(request, "api-key")?;
    let nonce = params.get("nonce").unwrap_or_default();
    expect_signature(request, "api-sign", &signature(SECRET, request.uri().path(), nonce, request.body()))?;
    Ok(key)
}

#[derive(Debug, Default)]
pub(super) struct AuthState {
    last_nonces: HashMap<String, u64>,
    /// The times of the IP address's recent calls with a missing or invalid key.
    dead_keys: VecDeque<u64>,
    other_failures: VecDeque<u64>,
}

impl AuthState {
    pub(super) fn use_nonce(&mut self, key: &str, params: &Params) -> Result<(), CallError> {
        let last = self.last_nonces.entry(key.to_owned()).or_default();
        *last = params.parsed("nonce").filter(|nonce| *nonce > *last).ok_or(CallError::LowNonce)?;
        Ok(())
    }

    /// Counts a failure to authenticate, and locks the address out after too many.
    pub(super) fn record_failure(&mut self, error: &CallError, enforcer: &mut Enforcer) {
        let (failures, (max, memory_ms)) = match error {
            CallError::NoKey | CallError::DeadKey => (&mut self.dead_keys, DEAD_KEYS),
            _ => (&mut self.other_failures, BAD_NONCES_OR_SIGNATURES),
        };
        failures.retain(|at_ms| at_ms + memory_ms > enforcer.now_ms);
        failures.push_back(enforcer.now_ms);
        if failures.len() >= max {
            failures.clear();
            enforcer.ban(LOCKOUT);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_and_the_digest_of_nonce_and_body_are_signed() {
        let body =
            "nonce=1700000000000&pair=XBTUSD&type=buy&ordertype=limit&price=100&volume=1&cl_ord_id=demo-1";
        assert_eq!(
            signature("made-up-secret-for-tests", "/0/private/AddOrder", "1700000000000", body.as_bytes()),
            "r5BIl8w0/u/cA9kXsyReTH6aOUFH6zho5a8thrrdbtBkrWjg8xF6iG/84cSu1PBpwehQJWntN3YEzIH/rThhag=="
        );
    }
}
