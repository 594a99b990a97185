//! The error type of all Tidegate's crates, and the kinds of error that a caller can branch on.

use std::fmt;
use std::time::Duration;

use super::names::{named, stored_by_name};
use super::time::Span;

/// Why a call got no permit, why the journal refused an entry, or why a setting or a store could not be used.
///
/// A call that ends in this error was not admitted and has cost nothing.
/// Branch on [`kind`](Error::kind); the message is for people and may change.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    pool: Option<String>,
    retry_after: Option<Duration>,
}

/// What went wrong, by what the caller should do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no budget for the call before its deadline. Come back later.
    Budget,
    /// The venue refused a call, and a pool that this one needs is paused past its deadline.
    Paused,
    /// The venue has banned this IP or account past the call's deadline.
    Banned,
    /// The venue seems to be down, and its circuit breaker is open.
    Outage,
    /// The venue keeps rejecting this call or its key, so repeats are slowed.
    Slowed,
    /// The call was signed with a nonce, and a later one has gone first. Sign it again.
    Overtaken,
    /// Too many calls are waiting, or too many pools are in use.
    Overloaded,
    /// The call costs more than a pool can ever hold. Waiting will not help.
    NeverFits,
    /// The call would have placed an order, and its cancel came while it was still queued.
    Withdrawn,
    /// The order watch has not sent this order, because an earlier one with the same contents or client id got no clear
    /// reply.
    InDoubt,
    /// Another operation on the same position is not settled yet.
    Unsettled,
    /// The operation is in the journal with other contents.
    OrderConflict,
    /// The event is in the journal with other contents.
    EventConflict,
    /// The event is older than the newest one of its operation.
    StaleEvent,
    /// The call, or another argument, is not valid.
    Invalid,
    /// A setting, a venue file or a definition is wrong.
    Config,
    /// The store cannot be opened or read, or the journal cannot be written.
    Store,
}

named!(pub ErrorKind, "kind of error", {
    Budget => "budget",
    Paused => "paused",
    Banned => "banned",
    Outage => "outage",
    Slowed => "slowed",
    Overtaken => "overtaken",
    Overloaded => "overloaded",
    NeverFits => "never_fits",
    Withdrawn => "withdrawn",
    InDoubt => "in_doubt",
    Unsettled => "unsettled",
    OrderConflict => "order_conflict",
    EventConflict => "event_conflict",
    StaleEvent => "stale_event",
    Invalid => "invalid",
    Config => "config",
    Store => "store",
});
stored_by_name!(ErrorKind);

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// When the same call is likely to pass, if waiting will help.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// The pool that blocked the call, if one did.
    pub fn pool(&self) -> Option<&str> {
        self.0.pool.as_deref()
    }

    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error(Box::new(Details { kind, message: message.into(), pool: None, retry_after: None }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn config(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Config, message)
    }

    pub(crate) fn in_pool(mut self, pool: Option<&str>) -> Error {
        self.0.pool = pool.map(str::to_owned);
        self
    }

    pub(crate) fn retry_in(mut self, wait: Option<Span>) -> Error {
        self.0.retry_after = wait.map(Span::duration);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        match self.0.retry_after {
            Some(wait) => write!(f, "; try again in {}", Span::from(wait)),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}
