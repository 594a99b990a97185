//! The answer that a `Guard` gives when it is asked whether an operation may be tried.

use std::time::SystemTime;

use crate::values::UnixTime;
use crate::values::names::named;

/// The state of an operation in a guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RetryState {
    /// Nothing is known of it.
    New,
    /// It may not be tried before [`Decision::until`].
    Wait,
    /// Its wait has passed. That is not yet permission to send: reconcile it, then claim it.
    Ready,
    /// It may not be tried, for [`Decision::reason`]. Time does not change that.
    Blocked,
    /// It has taken effect.
    Done,
}

named!(pub RetryState, "state", { New => "new", Wait => "wait", Ready => "ready", Blocked => "blocked", Done => "done" });

/// Why an operation waits or is blocked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RetryReason {
    /// It is backing off after a failure that changed nothing.
    Transient,
    /// It was refused for rate.
    RateLimited,
    /// Someone has claimed it, and their result is not in yet.
    Claimed,
    /// It may have taken effect. Check with the exchange, then reconcile it.
    Ambiguous,
    /// Its key or permission is wrong.
    Auth,
    /// It was rejected for good.
    Permanent,
    /// It has failed too often.
    MaxAttempts,
    /// An operator has given it up.
    Abandoned,
}

named!(pub RetryReason, "reason", {
    Transient => "transient",
    RateLimited => "rate_limited",
    Claimed => "claimed",
    Ambiguous => "ambiguous",
    Auth => "auth",
    Permanent => "permanent",
    MaxAttempts => "max_attempts",
    Abandoned => "abandoned",
});

/// A guard's answer on one operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub(super) state: RetryState,
    pub(super) until: Option<UnixTime>,
    pub(super) attempts: u32,
    pub(super) reason: Option<RetryReason>,
}

impl Decision {
    /// The operation's state.
    pub fn state(&self) -> RetryState {
        self.state
    }

    /// When the wait ends, if it is waiting.
    pub fn until(&self) -> Option<SystemTime> {
        self.until.map(SystemTime::from)
    }

    /// How many tries have failed.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Why, if it is waiting or blocked.
    pub fn reason(&self) -> Option<RetryReason> {
        self.reason
    }
}
