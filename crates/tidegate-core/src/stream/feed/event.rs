//! The events that a feed delivers to its reader: messages, and changes in whether messages are flowing.

use std::time::Duration;

use crate::values::names::named;

/// One of a feed's two sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SourceRole {
    /// The one that the feed prefers.
    Primary,
    /// The one that it falls back on.
    Secondary,
}

named!(pub SourceRole, "source", { Primary => "primary", Secondary => "secondary" });

/// Why a feed's messages have stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GapCause {
    /// The connection was closed, or broke.
    Closed,
    /// Nothing at all came, not even the answer to a heartbeat.
    Silent,
    /// The connection was alive, but no data came.
    Stale,
    /// The login failed, or a subscription was refused for rate.
    Refused,
    /// The reader fell too far behind, and what it had not read was thrown away.
    Lagged,
    /// The primary is back, and takes over at once.
    Returning,
}

named!(pub GapCause, "cause of a gap", {
    Closed => "closed",
    Silent => "silent",
    Stale => "stale",
    Refused => "refused",
    Lagged => "lagged",
    Returning => "returning",
});

/// What happens on a feed.
///
/// Messages come only between a `Live` and the next `Gap`. They all come from one connection, from its start, so any
/// snapshot that the venue sends on subscribing is among them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FeedEvent {
    /// A text message. Acknowledgements and heartbeats are left out.
    #[non_exhaustive]
    Message {
        /// Where it came from.
        source: SourceRole,
        /// The message, unchanged.
        text: String,
    },
    /// A binary message.
    #[non_exhaustive]
    Binary {
        /// Where it came from.
        source: SourceRole,
        /// The message, unchanged.
        bytes: Vec<u8>,
    },
    /// Messages have stopped, and some may be missed. Whatever was built from them is stale from now on.
    #[non_exhaustive]
    Gap {
        /// The source that was live.
        source: SourceRole,
        /// Why.
        cause: GapCause,
    },
    /// The next `Live` is from a different source than the last one was, or is from the secondary at the start.
    #[non_exhaustive]
    Switch {
        /// The source that is left.
        from: SourceRole,
        /// The source that takes over.
        to: SourceRole,
    },
    /// Messages flow, from a new connection. Paced subscriptions may still be going out.
    #[non_exhaustive]
    Live {
        /// Where they come from.
        source: SourceRole,
        /// How long ago the previous live connection last received anything. `None` the first time.
        gap: Option<Duration>,
    },
    /// The live connection has been sent all of its subscriptions.
    #[non_exhaustive]
    Restored {
        /// The live source.
        source: SourceRole,
    },
    /// The venue has rejected a login or a subscription. A misspelt topic will never have data.
    #[non_exhaustive]
    Rejected {
        /// The source that rejected it.
        source: SourceRole,
        /// The venue's message.
        text: String,
    },
    /// A dial or a connection has failed, and will be tried again. If it was live, a `Gap` came first.
    #[non_exhaustive]
    Failed {
        /// The source that failed.
        source: SourceRole,
        /// Why, for people. It holds no URL and no message.
        reason: String,
    },
}
