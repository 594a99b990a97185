//! Why a call fails. Each venue has its own words for these.

use serde_json::Value;

use crate::account::Rejection;

/// What a venue puts in its envelope, or why it cannot.
pub(crate) type CallResult = Result<Value, CallError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallError {
    NoRoute,
    /// The named parameter is missing or wrong.
    Parameter(&'static str),
    UnknownInstrument,

    RateLimited,
    /// A limit on orders, as opposed to one on calls.
    OrderRateLimited,
    Banned,

    NoKey,
    DeadKey,
    NoPassphrase,
    BadSignature,
    BadTimestamp,
    Stale,
    LowNonce,
    RepeatedNonce,
    /// The account is not of the kind that the route serves.
    WrongAccountKind,

    /// The deadline that the call set itself has passed.
    Expired,
    UnknownOrder,
    Rejected(Rejection),
}

impl From<Rejection> for CallError {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection)
    }
}
