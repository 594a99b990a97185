//! Checks Kraken Futures' signatures and its optional nonces.

use std::collections::VecDeque;

use crate::venues::prelude::*;

/// How long a nonce may arrive out of order. Kraken says only that the time is brief.
const REORDER_TOLERANCE_MS: u64 = 1_000;

fn signature(secret: &str, params: &[u8], nonce: &str, path: &str) -> String {
    let path = path.strip_prefix("/derivatives").unwrap_or(path);
    hmac_sha512_base64(secret, &[&sha256(&[params, nonce.as_bytes(), path.as_bytes()])])
}

fn expected(request: &Request) -> String {
    let params = [request.uri().query().unwrap_or_default().as_bytes(), request.body()].concat();
    signature(SECRET, &params, header(request, "nonce").unwrap_or_default(), request.uri().path())
}

pub(super) fn sign(mut signer: Signer<'_>) {
    if let Some(deadline_ms) = signer.deadline_ms {
        signer.params(&format!("processBefore={}", iso(deadline_ms)));
    }
    signer.header("apikey", signer.key);
    signer.header("authent", expected(signer.request));
}

/// Checks a request's signature, and returns its API key.
pub(super) fn verify(request: &Request) -> Result<&str, CallError> {
    let key = live_key(request, "apikey")?;
    expect_signature(request, "authent", &expected(request))?;
    Ok(key)
}

#[derive(Debug, Default)]
pub(super) struct NonceHistory {
    /// The highest nonce that is older than the tolerance. A new nonce must be above it.
    threshold: u64,
    /// The arrival time and value of each nonce that is still within the tolerance.
    recent: VecDeque<(u64, u64)>,
}

impl NonceHistory {
    pub(super) fn spend(&mut self, nonce: &str, now_ms: u64) -> Result<(), CallError> {
        while let Some((_, old)) =
            self.recent.pop_front_if(|(at_ms, _)| *at_ms + REORDER_TOLERANCE_MS <= now_ms)
        {
            self.threshold = self.threshold.max(old);
        }
        let nonce = nonce.parse().ok().filter(|nonce| *nonce > self.threshold).ok_or(CallError::LowNonce)?;
        if self.recent.iter().any(|(_, recent)| *recent == nonce) {
            return Err(CallError::RepeatedNonce);
        }
        self.recent.push_back((now_ms, nonce));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_is_signed_without_its_first_part() {
        let params = b"orderType=lmt&symbol=PF_XBTUSD&side=buy&size=1&limitPrice=100&cliOrdId=demo-1";
        assert_eq!(
            signature("made-up-secret-for-tests", params, "1700000000000", "/derivatives/api/v3/sendorder"),
            "eLr9qbnyn9pajem7+iZtAGKhMSvHU03XlhAtR8I5AbdvXXxtlxFdZOEm6/1Gb0w/JAOYeROTVzXmxEm4kdCQfA=="
        );
    }
}
