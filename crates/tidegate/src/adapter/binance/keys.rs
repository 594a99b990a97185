//! API keys, read anew for each call.

use std::fmt;

use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

/// An API key and its HMAC secret. The secret is wiped from memory when this is dropped.
pub struct Keys {
    pub(super) api_key: String,
    secret: SecretString,
}

impl Keys {
    /// Spaces and line breaks around either are left out.
    pub fn new(api_key: impl AsRef<str>, secret: impl Into<String>) -> Keys {
        Keys { api_key: api_key.as_ref().trim().to_owned(), secret: secret.into().into() }
    }

    pub(super) fn from_environment() -> Result<Keys, String> {
        let variable = |name| {
            let value = std::env::var(name).ok().filter(|value| !value.trim().is_empty());
            value.ok_or_else(|| format!("{name} is not set"))
        };
        Ok(Keys::new(variable("BINANCE_API_KEY")?, variable("BINANCE_API_SECRET")?))
    }

    /// The query with its signature.
    pub(super) fn sign(&self, query: &str) -> Result<String, String> {
        let mut mac = Hmac::<Sha256>::new_from_slice(self.secret.expose_secret().trim().as_bytes())
            .map_err(|error| error.to_string())?;
        mac.update(query.as_bytes());
        let hex: String = mac.finalize().into_bytes().iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(format!("{query}&signature={hex}"))
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Keys(..)")
    }
}
