//! Internal to Tidegate, with no promise of stability: use the `tidegate` crate.
//!
//! This crate has the rules. State, input and time go in, and decisions come out; nothing here does I/O, reads a clock,
//! takes a lock or draws a random number. A call takes this path:
//!
//! 1. [`Venue::quote`] prices a [`Call`].
//! 2. An [`Engine`](scheduler::Engine) queues it, and admits it against a [`Ledger`], which a store keeps.
//! 3. [`Quote::read`] reads the [`Reply`], and the engine settles it in the ledger.
//!
//! Each module is a layer, and imports only from those before it: `values`, `ledger`, `spec`, `request`, `response`,
//! `quirks`, `stream`, `scheduler`, `journal`, `report`, `history`, `notify`, `config`. `tests/layers.rs` checks that.

mod config;
pub mod history;
pub mod journal;
mod ledger;
mod notify;
mod quirks;
mod report;
mod request;
mod response;
pub mod scheduler;
mod spec;
mod stream;
mod values;

// The `tidegate` crate exports some of these as they are, and their public methods are then part of its API.
pub use crate::config::{AuditSettings, Config, GatewaySettings, HostUse, Hosts, receivers_in};
pub use crate::ledger::{Key, Ledger, Owner, Record, VENUE_KEY};
pub use crate::notify::{Message, ReceiverUrl, SendFailure};
pub use crate::quirks::order_ages::QuirkState;
pub use crate::report::audit::AuditEntry;
pub use crate::report::comparison::{Comparison, ObservedCost, StatedLimit};
pub use crate::report::price::{Cost, Price};
pub use crate::report::problem::{Problem, ProblemKind, Severity};
pub use crate::report::snapshot::{
    BanSnapshot, BotSnapshot, BreakerSnapshot, ClockSnapshot, PoolSnapshot, Snapshot,
};
pub use crate::report::usage::{CallCounts, QueueSnapshot, UsageSnapshot, WaitSnapshot};
pub use crate::request::quote::{Defaults, Quote};
pub use crate::request::share::{SendTime, Series, Sharing};
pub use crate::response::ParsedReply;
pub use crate::response::look_up::{is_same_id, shows_order};
pub use crate::response::share::closed_candles::{KeptCandles, Tail};
pub use crate::spec::Venue;
pub use crate::spec::access::{Access, Answer, Answers};
pub use crate::spec::aliases::Aliases;
pub use crate::spec::built_in::title_of;
pub use crate::spec::clients::Clients;
pub use crate::spec::define::{Definition, Pool, Route};
pub use crate::spec::identity::{checked_name, proxy_label};
pub use crate::spec::orders::OrderKind;
pub use crate::spec::outline::Outline;
pub use crate::spec::probes::Probe;
pub use crate::stream::endpoint::StreamEndpoint;
pub use crate::stream::feed::event::{FeedEvent, GapCause, SourceRole};
pub use crate::stream::feed::{ConnectionId, FeedAction, FeedRules, FeedSupervisor};
pub use crate::stream::inbound::{InboundMessage, TranslatedReply};
pub use crate::stream::outbound::{MessageKind, OutboundMessage};
pub use crate::stream::session::Session;
pub use crate::values::names::{is_layout_control, printable, shell_word};
pub use crate::values::timeline::{Anchor, ClockOffset, Readings};
pub use crate::values::{
    Backoff, BreakerState, Call, Circuit, CircuitRules, Error, ErrorKind, Health, Now, Outcome, Priority,
    Reply, Span, Time, UnixTime, Verdict, outage,
};
