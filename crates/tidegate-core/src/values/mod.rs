//! The bottom layer: time, amounts, errors and other small types that every other layer uses.

mod backoff;
mod call;
mod circuit;
mod error;
pub(crate) mod names;
pub(crate) mod redact;
mod reply;
mod time;
pub(crate) mod timeline;
mod units;

pub use self::backoff::Backoff;
pub(crate) use self::call::{Account, OnSocket, Subject, split_target};
pub use self::call::{Call, Priority};
pub use self::circuit::{BreakerState, Circuit, CircuitRules, Health, outage};
pub use self::error::{Error, ErrorKind};
pub(crate) use self::reply::{Content, Figure};
pub use self::reply::{Outcome, Reply, Verdict};
pub use self::time::{Now, Span, Time, UnixTime};
pub(crate) use self::units::Units;
