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
//! | `feed` | off | `Feed`, which keeps a WebSocket stream alive |
//! | `binance` | off | `adapter::Binance`, for [`Orders`]. It needs Tokio |
//! | `tower-service-0-3` | off | `middleware::LimitLayer` |
//! | `reqwest-middleware-0-5` | off | `middleware::LimitMiddleware` |
//!
//! What these pages show keeps working in every later version. Items that they hide are for Tidegate's own crates.

pub mod adapter;
mod asking;
mod audit;
mod breaker;
mod builder;
mod clock;
mod config;
#[cfg(any(feature = "binance", feature = "feed"))]
#[doc(hidden)]
pub mod connect;
mod driver;
#[cfg(feature = "feed")]
mod feed;
#[doc(hidden)]
pub mod fork;
mod guard;
mod journal;
mod limiter;
#[cfg(all(doctest, feature = "binance", feature = "feed"))]
mod manual;
#[cfg(any(feature = "tower-service-0-3", feature = "reqwest-middleware-0-5"))]
pub mod middleware;
mod orders;
mod pace;
mod permit;
mod prepared;
mod retry;
#[expect(dead_code, reason = "it only has to compile")]
mod sendable;
mod slot;
#[doc(hidden)]
pub mod socket;
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;
mod watch;

pub use tidegate_core::journal::{
    Decimal, Decision, Failure, Order, OrderRequest, OrderState, Presence, RetryReason, RetryState, Side,
};
pub use tidegate_core::{
    Backoff, BanSnapshot, BotSnapshot, BreakerSnapshot, BreakerState, Call, CallCounts, Error, ErrorKind,
    Notice, Outcome, Pool, PoolSnapshot, Priority, QueueSnapshot, Reply, Route, Snapshot, UsageSnapshot,
    Verdict, WaitSnapshot,
};
#[cfg(feature = "feed")]
pub use tidegate_core::{FeedEvent, GapCause, SourceRole};

pub use crate::audit::Audit;
pub use crate::breaker::{Attempt, Breaker, BreakerBuilder};
pub use crate::builder::LimiterBuilder;
pub use crate::clock::ManualClock;
pub use crate::config::Config;
#[cfg(feature = "feed")]
#[doc(hidden)]
pub use crate::feed::Delivery;
#[cfg(feature = "feed")]
pub use crate::feed::{Feed, FeedBuilder, Source};
pub use crate::guard::{Guard, GuardBuilder};
pub use crate::limiter::Limiter;
pub use crate::orders::{Orders, OrdersBuilder};
pub use crate::permit::Permit;
pub use crate::prepared::Prepared;
pub use crate::retry::{NoReply, Retried, Retry};
pub use crate::store::Store;

/// For the gateway, the program and the Python package. It has no promise of stability.
#[doc(hidden)]
pub mod doors {
    pub use crate::orders::relay::{Job, Method, Relayed, Settings, Wish};
    pub use crate::retry::run::{Next, Run};
    pub use crate::watch::{Listener, Ticket, Watch};
}
