//! Internal to Tidegate, with no promise of stability: use the `tidegate` program.
//!
//! The gateway takes a bot's request at `/VENUE/<the venue's own path>`, waits for a permit, and passes the
//! request and its reply on byte for byte. It holds no secret and makes no call of its own.

mod address;
mod answer;
mod client;
mod conversation;
mod crowd;
mod forward;
mod headers;
mod pages;
mod request_body;
mod server;
mod stream;
mod upstream;
mod venues;
mod visitor;

pub use crate::pages::status_json;
pub use crate::server::Gateway;
pub use crate::venues::check;
