//! Lists the reasons why a call can fail. Each venue's `errors` module turns them into its own codes.

use serde_json::Value;

/// The data that a venue puts in its reply's envelope, or the reason why the call failed.
pub(crate) type CallResult = Result<Value, CallError>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum CallError {
    NoRoute,
    /// The named parameter is missing or wrong.
    Parameter(&'static str),
    UnknownInstrument,

    RateLimited,
    /// A limit on orders was reached, as opposed to a limit on calls.
    OrderRateLimited,
    Banned,
    /// A ban whose reply states its end, in milliseconds since the Unix epoch.
    BlockedUntil(u64),

    NoKey,
    DeadKey,
    NoPassphrase,
    BadSignature,
    BadTimestamp,
    Stale,
    /// The timestamp is ahead of the venue's time, on a venue that tells this apart from a stale one.
    Early,
    LowNonce,
    RepeatedNonce,
    /// The account is not of the kind that the route serves.
    WrongAccountKind,

    /// The deadline that the client gave in the request has passed.
    Expired,
    UnknownOrder,
    DuplicateId,
    InsufficientFunds,
    NothingToReduce,
    TooManyOpenOrders,

    /// An error that only one venue has, with that venue's HTTP status, code and message.
    Native(u16, i32, String),
    /// The same for an error whose body has further fields. It holds the HTTP status and the whole body.
    NativeBody(u16, Value),
}
