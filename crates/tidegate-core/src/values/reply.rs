//! A venue's reply as the caller hands it over ([`Reply`]), and what Tidegate concludes from it ([`Outcome`]).

use std::fmt;
use std::time::Duration;

use http::HeaderMap;

use super::names::named;

/// What a reply means, by what the caller should do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// It worked.
    Ok,
    /// Refused for rate. The pools concerned are paused.
    RateLimited,
    /// The IP or account is banned. Everything in that scope is paused.
    Banned,
    /// It failed and surely changed nothing, so it can be sent again.
    Transient,
    /// It may have been executed. Check before sending it again.
    Ambiguous,
    /// The key, signature or permission is wrong.
    Auth,
    /// The timestamp was too old or too new. Sign it again.
    ClockSkew,
    /// The client order id is in use.
    Duplicate,
    /// The venue knows no such order.
    NotFound,
    /// Rejected for a reason that waiting will not change.
    Permanent,
}

named!(pub Verdict, "verdict", {
    Ok => "ok",
    RateLimited => "rate_limited",
    Banned => "banned",
    Transient => "transient",
    Ambiguous => "ambiguous",
    Auth => "auth",
    ClockSkew => "clock_skew",
    Duplicate => "duplicate",
    NotFound => "not_found",
    Permanent => "permanent",
});

/// The venue's answer to a call.
#[derive(Clone)]
#[must_use]
pub struct Reply<'a> {
    pub(crate) content: Content<'a>,
    pub(crate) retry_after: Option<Duration>,
    /// Amounts that the caller has stated, each with its pool's name.
    pub(crate) figures: Vec<(&'a str, Figure, f64)>,
}

/// A raw HTTP reply, or the verdict of a caller that has classified the reply itself.
#[derive(Clone, Copy)]
pub(crate) enum Content<'a> {
    Http { status: u16, headers: &'a HeaderMap, body: &'a [u8] },
    Classed(Verdict),
}

/// What an amount that the caller has stated measures.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Figure {
    Used,
    Remaining,
    Cost,
}

impl<'a> Reply<'a> {
    /// An HTTP reply, to be read by the venue's rules. The body may still be compressed.
    pub fn new(status: u16, headers: &'a HeaderMap, body: &'a (impl AsRef<[u8]> + ?Sized)) -> Reply<'a> {
        Reply::with(Content::Http { status, headers, body: body.as_ref() })
    }

    /// A reply that the caller has classified itself, for APIs that are not HTTP.
    pub fn of(verdict: Verdict) -> Reply<'a> {
        Reply::with(Content::Classed(verdict))
    }

    fn with(content: Content<'a>) -> Reply<'a> {
        Reply { content, retry_after: None, figures: Vec::new() }
    }

    /// The wait that came with a refusal or a ban.
    pub fn retry_after(mut self, wait: Duration) -> Reply<'a> {
        self.retry_after = Some(wait);
        self
    }

    /// How much of a pool the venue says is used.
    pub fn used(self, pool: &'a str, amount: impl Into<f64>) -> Reply<'a> {
        self.figure(pool, Figure::Used, amount.into())
    }

    /// How much of a pool the venue says is left.
    pub fn remaining(self, pool: &'a str, amount: impl Into<f64>) -> Reply<'a> {
        self.figure(pool, Figure::Remaining, amount.into())
    }

    /// What the call turned out to cost in a pool.
    pub fn cost(self, pool: &'a str, amount: impl Into<f64>) -> Reply<'a> {
        self.figure(pool, Figure::Cost, amount.into())
    }

    fn figure(mut self, pool: &'a str, figure: Figure, amount: f64) -> Reply<'a> {
        self.figures.push((pool, figure, amount));
        self
    }
}

/// Leaves out the headers and the body, which may hold secrets.
impl fmt::Debug for Reply<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.content {
            Content::Http { status, .. } => write!(f, "Reply({status})"),
            Content::Classed(verdict) => write!(f, "Reply({verdict})"),
        }
    }
}

/// What a reply meant, by the venue's rules.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub(crate) verdict: Verdict,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) states_a_limit: bool,
    pub(crate) items: Vec<Verdict>,
}

impl Outcome {
    /// The verdict on the call as a whole. A batch is ambiguous if any item is, and otherwise ok if any item is.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The least time to wait, after a refusal or a ban.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// Whether the venue itself stated a limit or a ban. A firewall's page does not count, as the next call may pass.
    #[doc(hidden)]
    pub fn states_a_limit(&self) -> bool {
        self.states_a_limit
    }

    /// A verdict for each item of a batch, or for each leg of a cancel-and-replace. Otherwise empty.
    pub fn items(&self) -> &[Verdict] {
        &self.items
    }
}
