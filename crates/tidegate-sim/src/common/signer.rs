//! Helps a venue sign a request for a test in virtual time. In tests on sockets, real clients do the signing.

use std::fmt::Display;

use http::HeaderValue;

use crate::Request;

#[derive(Debug)]
pub(crate) struct Signer<'a> {
    pub(crate) request: &'a mut Request,
    pub(crate) key: &'a str,
    pub(crate) now_ms: u64,
    /// The time after which the venue must not execute the request.
    pub(crate) deadline_ms: Option<u64>,
}

impl Signer<'_> {
    /// Returns the timestamp for a signature that is valid for `life_ms`. It is backdated if the signature would
    /// otherwise outlive the deadline.
    pub(crate) fn stamp_ms(&self, life_ms: u64) -> u64 {
        self.deadline_ms
            .map_or(self.now_ms, |deadline_ms| deadline_ms.saturating_sub(life_ms).min(self.now_ms))
    }

    pub(crate) fn header(&mut self, name: &'static str, value: impl Display) {
        if let Ok(value) = HeaderValue::try_from(value.to_string()) {
            self.request.headers_mut().insert(name, value);
        }
    }

    /// Adds `name=value` pairs to the query.
    pub(crate) fn query(&mut self, pairs: &str) {
        let uri = self.request.uri();
        let mark = if uri.query().is_some() { '&' } else { '?' };
        if let Ok(longer) = format!("{uri}{mark}{pairs}").try_into() {
            *self.request.uri_mut() = longer;
        }
    }

    /// Adds `name=value` pairs to the query of a GET, and otherwise to the form in the body.
    pub(crate) fn params(&mut self, pairs: &str) {
        if self.request.method() == http::Method::GET {
            self.query(pairs);
        } else {
            let form = self.request.body_mut();
            form.extend((!form.is_empty()).then_some(b'&'));
            form.extend(pairs.as_bytes());
        }
    }
}
