//! Simulates exchanges, to test bots and Tidegate itself against. This crate is internal to Tidegate.
//!
//! The simulators are the judge of whether the limiter keeps to a venue's limits. If they shared its arithmetic or its
//! venue files they would share its mistakes, so this crate imports neither. An [`Exchange`] has no clock and no
//! socket: a test hands it the time and a request, and a [`Server`] does the same for real clients. [`simulators`]
//! lists the venues.
//!
//! ```
//! use std::time::Duration;
//! use tidegate_sim::{Binance, Exchange, Product};
//!
//! let mut venue = Binance::new(Product::Spot);
//! let request = http::Request::get("/api/v3/depth?symbol=BTCUSDT&limit=500").body(Vec::new())?;
//! let reply = venue.handle(Duration::from_secs(1_800_000_000), &request);
//! assert_eq!(reply.headers()["x-mbx-used-weight-1m"], "25");
//! # Ok::<(), http::Error>(())
//! ```

mod account;
mod common;
mod error;
mod exchange;
mod json;
mod market;
mod meter;
mod network;
mod params;
mod plain;
mod server;
mod stats;
mod streams;
mod table;
mod time;
mod trading;
mod venues;

pub use account::{EventCursor, OrderEvent};
pub use common::keys::{SECRET, SECRET_BASE64};
pub use exchange::{Exchange, Outage, Request, Response, is_silence};
pub use meter::Shape;
pub use network::Network;
pub use plain::{Hint, Limit, Plain};
pub use server::{Fault, Server, ServerOptions, StreamFault};
pub use stats::{LimitStats, Stats, WindowStats};
pub use streams::{Frame, SocketId, StreamProtocol, StreamStats, Streams};
pub use trading::Trading;
pub use venues::*;
