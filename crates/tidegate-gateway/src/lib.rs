//! Internal to Tidegate, with no promise of stability: use the `tidegate` program.
//!
//! The gateway takes a bot's request at `/VENUE/<the venue's own path>`, waits for a permit, and passes the
//! request and its reply on byte for byte. It holds no secret and makes no call of its own.

mod address;
mod answer;
mod aside;
mod client;
mod conversation;
mod crowd;
mod exchange;
mod flights;
mod forward;
mod headers;
mod history;
mod listener;
mod memory;
mod metrics;
mod pages;
mod patience;
mod reload;
mod request_body;
mod server;
mod shared_read;
mod sockets;
mod status;
mod stream;
mod upstream;
mod venues;
mod visitor;
mod watched;

pub use crate::reload::Reloader;
pub use crate::server::Gateway;
pub use crate::status::Status;
pub use crate::venues::check;
