//! Internal to Tidegate, with no promise of stability: use the `tidegate` crate.
//!
//! These are the rules. State, input and time go in, and decisions come out; nothing here does I/O, reads a
//! clock, takes a lock or draws a random number. A call's path:
//!
//! 1. [`Venue::quote`] prices a [`Call`].
//! 2. An [`Engine`] queues it, and admits it against a [`Ledger`], which a store keeps.
//! 3. [`Quote::read`] reads the [`Reply`], and the engine settles it in the ledger.

mod audit;
mod backoff;
mod call;
mod circuit;
mod config;
mod document;
mod engine;
mod error;
mod feed;
pub mod journal;
mod ledger;
mod names;
mod redact;
mod reply;
mod snapshot;
mod time;
mod timeline;
mod units;
mod usage;
mod venue;

// The `tidegate` crate exports these as they are, so their public methods are part of its API.
pub use crate::backoff::Backoff;
pub use crate::call::{Call, Priority};
pub use crate::circuit::BreakerState;
pub use crate::error::{Error, ErrorKind};
pub use crate::feed::event::{FeedEvent, GapCause, SourceRole};
pub use crate::reply::{Outcome, Reply, Verdict};
pub use crate::snapshot::{BanSnapshot, BotSnapshot, BreakerSnapshot, Notice, PoolSnapshot, Snapshot};
pub use crate::usage::{CallCounts, QueueSnapshot, UsageSnapshot, WaitSnapshot};
pub use crate::venue::define::{Pool, Route};

pub use crate::audit::AuditEntry;
pub use crate::circuit::{Circuit, CircuitRules, Health, outage};
pub use crate::config::{AuditSettings, Config, GatewaySettings};
pub use crate::engine::{Advance, Cancel, Checkpoint, Credit, Ending, Engine, Event, Grant, Ticket};
pub use crate::feed::{FeedRules, Keeper, Link, Step};
pub use crate::ledger::{Key, Ledger, Owner, Record, VENUE_KEY};
pub use crate::names::printable;
pub use crate::time::{Now, Span, Time, UnixTime};
pub use crate::timeline::{Anchor, Bearing, Readings};
pub use crate::venue::Venue;
pub use crate::venue::access::{Access, Answer, Answers};
pub use crate::venue::caller::{checked_name, proxy_label};
pub use crate::venue::define::Definition;
pub use crate::venue::orders::OrderKind;
pub use crate::venue::outline::Outline;
pub use crate::venue::price::{Cost, Price};
pub use crate::venue::quirks::kraken::KnownOrders;
pub use crate::venue::quote::{Defaults, Quote};
pub use crate::venue::read::Reading;
pub use crate::venue::share::{Departure, Sharing};
pub use crate::venue::streams::{Aliases, Errand, Heard, Outgoing, Place, Session, Translation};
