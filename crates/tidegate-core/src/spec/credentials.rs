//! Splits a credential into its named parts, so that a field can name one, as `header:Authorization.exp` does.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde_json::{Map, Value};

/// The claims of a JWT, the `user` of a Basic login, or the parameters of a header such as `hmac id=KEY,ts=1`.
pub(super) fn parts_of(credential: &str) -> Option<Value> {
    let credential = credential.trim();
    let (scheme, rest) = credential.split_once(' ').unwrap_or(("", credential));
    if scheme.eq_ignore_ascii_case("basic") {
        // The password is left out, so that no field can bring it into a log or the journal.
        let login = String::from_utf8(BASE64_STANDARD.decode(rest.trim()).ok()?).ok()?;
        return Some(Value::from_iter([("user", login.split_once(':')?.0)]));
    }
    jwt_claims(credential).or_else(|| {
        let pairs = credential.split(',').filter_map(|pair| {
            let (name, value) = pair.split_once('=')?;
            Some((name.split_whitespace().next_back()?, value.trim().trim_matches('"')))
        });
        Some(pairs.collect())
    })
}

/// The claims of a JWT, which may follow a scheme such as `Bearer`. Those of its payload win over those of its header.
/// The signature is not checked.
pub(super) fn jwt_claims(text: &str) -> Option<Value> {
    let (header, rest) = text.trim().rsplit(' ').next()?.split_once('.')?;
    let (payload, _signature) = rest.split_once('.')?;
    let decode = |part: &str| {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(part.trim_end_matches('=')).ok()?;
        serde_json::from_slice::<Map<String, Value>>(&bytes).ok()
    };
    let mut claims = decode(header)?;
    claims.extend(decode(payload)?);
    Some(claims.into())
}
