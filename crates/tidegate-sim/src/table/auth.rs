//! Checks and makes signatures. [`HmacAuth`] describes the usual kind.

use crate::Request;
use crate::common::{Signer, header, known_key, socket_key};
use crate::error::CallError;

pub(crate) trait Auth: Sync {
    /// Returns the API key that a request names, without checking anything.
    fn key_of(&self, request: &Request) -> Option<String>;

    /// Checks a request's key, time and signature, and returns the key.
    fn verify(&self, request: &Request, now_ms: u64) -> Result<String, CallError>;

    /// Signs a request as a client of the venue would.
    fn sign(&self, signer: Signer<'_>);
}

/// Where a request has one of the parts of its signature. A header's name is in lower case.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    Header(&'static str),
    Query(&'static str),
}

impl Place {
    pub(crate) fn read(self, request: &Request) -> Option<String> {
        match self {
            Self::Header(name) => header(request, name).map(str::to_owned),
            Self::Query(name) => {
                let mut pairs = form_urlencoded::parse(request.uri().query()?.as_bytes());
                pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
            }
        }
    }

    fn write(self, signer: &mut Signer<'_>, value: &str) {
        match self {
            Self::Header(name) => signer.header(name, value),
            Self::Query(name) => {
                signer.query(
                    &form_urlencoded::Serializer::new(String::new()).append_pair(name, value).finish(),
                );
            }
        }
    }
}

/// A signature over a request and its timestamp.
#[derive(Debug)]
pub(crate) struct HmacAuth {
    pub(crate) key: Place,
    pub(crate) stamp: Place,
    /// Reads a timestamp as milliseconds since the Unix epoch.
    pub(crate) parse_stamp: fn(&str) -> Option<u64>,
    pub(crate) format_stamp: fn(u64) -> String,
    /// How far a timestamp may be from the venue's time.
    pub(crate) life_ms: u64,
    /// Where a client can choose another life, and the milliseconds in one unit of that.
    pub(crate) window: Option<(Place, u64)>,
    pub(crate) signature: Place,
    /// Computes the signature of a request, given its key and its timestamp as they were sent.
    pub(crate) expected: fn(&Request, &str, &str) -> String,
}

impl HmacAuth {
    /// The usual form of a timestamp, for `parse_stamp`.
    pub(crate) fn parse_ms(stamp: &str) -> Option<u64> {
        stamp.parse().ok()
    }

    /// The usual form of a timestamp, for `format_stamp`.
    pub(crate) fn format_ms(stamp_ms: u64) -> String {
        stamp_ms.to_string()
    }
}

impl Auth for HmacAuth {
    fn key_of(&self, request: &Request) -> Option<String> {
        self.key.read(request)
    }

    fn verify(&self, request: &Request, now_ms: u64) -> Result<String, CallError> {
        if let Some(key) = socket_key(request) {
            return key.map(str::to_owned);
        }
        let key = known_key(self.key_of(request).as_deref())?.to_owned();
        let stamp = self.stamp.read(request).unwrap_or_default();
        let stamp_ms = (self.parse_stamp)(&stamp).ok_or(CallError::BadTimestamp)?;
        let chosen_ms =
            |(place, unit_ms): (Place, u64)| place.read(request)?.parse::<u64>().ok()?.checked_mul(unit_ms);
        if stamp_ms.abs_diff(now_ms) > self.window.and_then(chosen_ms).unwrap_or(self.life_ms) {
            return Err(CallError::Stale);
        }
        let is_signed = self.signature.read(request) == Some((self.expected)(request, &key, &stamp));
        if is_signed { Ok(key) } else { Err(CallError::BadSignature) }
    }

    fn sign(&self, mut signer: Signer<'_>) {
        let (key, stamp) = (signer.key, (self.format_stamp)(signer.stamp_ms(self.life_ms)));
        self.key.write(&mut signer, key);
        self.stamp.write(&mut signer, &stamp);
        let signature = (self.expected)(signer.request, key, &stamp);
        self.signature.write(&mut signer, &signature);
    }
}

pub(crate) fn path_and_query(request: &Request) -> &str {
    request.uri().path_and_query().map_or("", |target| target.as_str())
}

/// Returns the query's `name=value` pairs as they were sent, without the named one.
pub(crate) fn query_without<'a>(request: &'a Request, name: &str) -> Vec<&'a str> {
    let pairs = request.uri().query().unwrap_or_default().split('&');
    pairs.filter(|pair| !pair.is_empty() && pair.split('=').next() != Some(name)).collect()
}
