//! Internal to Tidegate, with no promise of stability: use the `tidegate` program.
//!
//! The gateway takes a bot's request at `/VENUE/<the venue's own path>`, waits for a permit, and passes the
//! request and its reply on byte for byte. It holds no secret and makes no call of its own.
//!
//! | Module | Job |
//! |---|---|
//! | `server` | Accepts connections, checks who is calling, and routes each request |
//! | `proxy` | Prices an HTTP request, waits for budget, and sends it upstream |
//! | `cache` | Answers identical public reads with one upstream call |
//! | `ws` | Relays WebSockets |
//! | `limits` | Bounds the gateway's own memory, sockets and threads |
//! | `admin` | The dashboard, `/status` and `/metrics` |

mod admin;
mod cache;
mod limits;
mod proxy;
mod server;
mod ws;

pub use crate::admin::status::Status;
pub use crate::server::Gateway;
pub use crate::server::backends::check;
pub use crate::server::reload::Reloader;
