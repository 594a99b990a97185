//! Lists the reasons why a call can fail. Each venue's `errors` module turns them into its own codes.

use serde_json::Value;

use crate::account::Rejection;

/// The data that a venue puts in its reply's envelope, or the reason why the call failed.
pub(crate) type CallResult = Result<Value, CallError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallError {
    NoRoute,
    /// The named parameter is missing or wrong.
    Parameter(&'static str),
    UnknownInstrument,

    RateLimited,
    /// A limit on orders was reached, as opposed to a limit on calls.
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

    /// The deadline that the client gave in the request has passed.
    Expired,
    UnknownOrder,
    Rejected(Rejection),
}

impl From<Rejection> for CallError {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection)
    }
}
