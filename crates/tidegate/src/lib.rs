//! Keeps trading bots inside an exchange's API limits while they use nearly all of the budget.
//!
//! Ask a [`Limiter`] before each request, sign and send it, and show the [`Permit`] the reply:
//!
//! ```
//! use tidegate::{Call, Limiter, Reply, Verdict};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), tidegate::Error> {
//! let limiter = Limiter::builder("binance").build()?;
//!
//! let permit = limiter.acquire(Call::get("/api/v3/depth?symbol=BTCUSDT&limit=500")).await?;
//! // Sign and send here, after the wait.
//! # let (status, headers, body) = (200, http::HeaderMap::new(), "{}");
//! let outcome = permit.finish(Reply::new(status, &headers, &body));
//!
//! assert_eq!(outcome.verdict(), Verdict::Ok);
//! assert_eq!(limiter.snapshot()?.pool("weight").map(|pool| pool.used), Some(25.0));
//! # Ok(())
//! # }
//! ```
//!
//! An exchange counts a call when it arrives, and all that a client knows is that this happened between its
//! send and the reply. So a call's cost is held from admission until the reply, and only then starts to age.
//! That leaves no refusals at the edges of a window, and needs no safety margin.
//!
//! - To share budgets and bans with other processes, and keep them across restarts, give the builder a [`Store`].
//! - To place each order at most once, whatever is lost on the way, use [`Orders`].
//! - To retry other calls safely, use [`Retry`], or its journal on its own: a [`Guard`].
//! - To describe another API, give it a [`Pool`] and a [`Route`], or a [`Config`].
//! - To guard some other service, use a [`Breaker`] or a [`Backoff`] on its own.
//! - To test your own code without sleeping, give it a [`ManualClock`].
//!
//! The limiter works with any async runtime, or with none.
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `sqlite` | on | The SQLite store, bundled |
//! | `redis` | on | The Redis and Valkey store |
//! | `alerts` | off | [Sends alerts](Config::send_alerts) to the receivers that `notify` names |
//! | `feed` | off | `Feed`, which keeps a WebSocket stream alive |
//! | `binance` | off | `adapter::Binance`, for [`Orders`]. It needs Tokio |
//! | `tower-service-0-3` | off | `middleware::LimitLayer` |
//! | `reqwest-middleware-0-5` | off | `middleware::LimitMiddleware` |
//!
//! What these pages show keeps working in later versions, and the changelog lists the rare exceptions. Items that they
//! hide are for Tidegate's own crates.

pub mod adapter;
mod audit;
mod breaker;
mod config;
#[doc(hidden)]
pub mod embed;
#[cfg(feature = "feed")]
mod feed;
mod guard;
mod history;
mod journal;
mod limiter;
#[cfg(all(doctest, feature = "binance", feature = "feed"))]
mod manual;
#[cfg(any(feature = "tower-service-0-3", feature = "reqwest-middleware-0-5"))]
pub mod middleware;
mod notify;
mod orders;
mod os;
mod retry;
mod runtime;
#[expect(dead_code, reason = "it only has to compile")]
mod sendable;
mod store;

pub use tidegate_core::journal::{
    Decimal, Decision, Failure, Order, OrderEdit, OrderRequest, OrderState, Presence, RetryReason,
    RetryState, Side,
};
pub use tidegate_core::scheduler::Notice;
pub use tidegate_core::{
    Backoff, BanSnapshot, BotSnapshot, BreakerSnapshot, BreakerState, Call, CallCounts, ClockSnapshot, Error,
    ErrorKind, Outcome, Pool, PoolSnapshot, Priority, Problem, ProblemKind, QueueSnapshot, Reply, Route,
    Severity, Snapshot, UsageSnapshot, Verdict, WaitSnapshot,
};
#[cfg(feature = "feed")]
pub use tidegate_core::{FeedEvent, GapCause, SourceRole};

pub use crate::audit::Audit;
pub use crate::breaker::{Attempt, Breaker, BreakerBuilder};
pub use crate::config::Config;
#[cfg(feature = "feed")]
pub use crate::feed::{Feed, FeedBuilder, Source};
pub use crate::guard::{Guard, GuardBuilder};
pub use crate::limiter::Limiter;
pub use crate::limiter::builder::LimiterBuilder;
pub use crate::limiter::permit::Permit;
pub use crate::limiter::prepared::Prepared;
pub use crate::orders::{Orders, OrdersBuilder};
pub use crate::retry::{NoReply, Retried, Retry};
pub use crate::runtime::ManualClock;
pub use crate::store::Store;
