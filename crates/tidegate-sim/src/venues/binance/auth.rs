//! Checks the API key, signature and timestamp of a Binance request, and signs requests for tests.

use super::errors::bad_request;
use crate::venues::prelude::*;

const DEFAULT_RECV_WINDOW_MS: f64 = 5_000.0;
const MAX_RECV_WINDOW_MS: f64 = 60_000.0;
const MAX_LEAD_MS: u64 = 1_000;
/// A timestamp this large is in microseconds: in milliseconds it would be past the year 30,000.
const MICROSECOND_STAMPS: u64 = 1_000_000_000_000_000;

/// Returns Binance's hex signature of `payload` under [`SECRET`]. The payload is the query followed directly by the
/// body.
pub fn sign(payload: &str) -> String {
    hmac_sha256_hex(SECRET, &[payload.as_bytes()])
}

pub(super) fn sign_call(mut signer: Signer<'_>) {
    let stamp_ms = signer.stamp_ms(DEFAULT_RECV_WINDOW_MS as u64);
    signer.header("x-mbx-apikey", signer.key);
    signer.params(&format!("timestamp={stamp_ms}"));
    signer.params(&format!("signature={}", hmac_sha256_hex(SECRET, &[&signed_bytes(signer.request)])));
}

/// Returns the bytes that a signature covers: the query and then the body, each without its `signature` parameter.
fn signed_bytes(request: &Request) -> Vec<u8> {
    let unsigned = |form: &[u8]| {
        let pairs = form.split(|&byte| byte == b'&').filter(|pair| !pair.starts_with(b"signature="));
        pairs.collect::<Vec<_>>().join(&b'&')
    };
    [unsigned(request.uri().query().unwrap_or_default().as_bytes()), unsigned(request.body())].concat()
}

/// Checks a request's timestamp and signature, and returns its API key.
pub(super) fn verify<'a>(
    request: &'a Request,
    params: &Params,
    now_ms: u64,
    is_spot: bool,
) -> Result<&'a str, CallError> {
    let is_valid = |key: &&str| key.len() <= MAX_KEY_BYTES;
    if let Some(key) = crate::streams::socket_identity(request) {
        check_age(params, now_ms, is_spot)?;
        return key.filter(is_valid).ok_or(CallError::BadSignature);
    }
    let key = known_key(header(request, "x-mbx-apikey").filter(is_valid))?;
    check_age(params, now_ms, is_spot)?;
    let expected = hmac_sha256_hex(SECRET, &[&signed_bytes(request)]);
    params
        .required("signature")?
        .eq_ignore_ascii_case(&expected)
        .then_some(key)
        .ok_or(CallError::BadSignature)
}

fn check_age(params: &Params, now_ms: u64, is_spot: bool) -> Result<(), CallError> {
    let stamp: u64 = params.parsed("timestamp").ok_or(CallError::Parameter("timestamp"))?;
    let stamp_ms = if is_spot && stamp >= MICROSECOND_STAMPS { stamp / 1000 } else { stamp };
    let window_ms = params.amount("recvWindow")?.unwrap_or(DEFAULT_RECV_WINDOW_MS);
    if window_ms > MAX_RECV_WINDOW_MS {
        Err(bad_request(-1131, "recvWindow must be less than 60000."))
    } else if stamp_ms >= now_ms + MAX_LEAD_MS {
        Err(CallError::Early)
    } else if now_ms.saturating_sub(stamp_ms) as f64 > window_ms {
        Err(CallError::Stale)
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn query_and_body_are_signed_with_nothing_between_them() {
        let body = "quantity=0.01&newClientOrderId=demo-0001&timestamp=1800000000000&signature=ignored";
        let request = http::Request::post("/api/v3/order?symbol=BTCUSDT&side=BUY&type=MARKET");
        assert_eq!(
            hmac_sha256_hex("example-secret", &[&signed_bytes(&request.body(body.into()).unwrap())]),
            "208e378b1e5036921d115ef292758c920346eaaec8c633ff68517aa82ab0f99c"
        );
    }
}
