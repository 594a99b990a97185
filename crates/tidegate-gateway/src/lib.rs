//! Internal to Tidegate, with no promise of stability: use the `tidegate` program.
//!
//! The gateway takes a bot's request at `/VENUE/<the venue's own path>`, waits for a permit, and passes the
//! request and its reply on byte for byte. It holds no API secret and sends no request of its own.
//!
//! | Module | Job |
//! |---|---|
//! | `server` | Accepts connections, checks who is calling, and routes each request |
//! | `proxy` | Prices an HTTP request, waits for budget, and sends it upstream |
//! | `https_proxy` | Takes calls from clients that keep their real URLs, and tunnels other hosts |
//! | `cache` | Answers identical public reads with one upstream call |
//! | `ws` | Relays WebSockets |
//! | `limits` | Bounds the gateway's own memory, sockets and threads |
//! | `admin` | The dashboard, `/status` and `/metrics` |

mod admin;
mod cache;
mod https_proxy;
mod limits;
mod proxy;
mod server;
mod ws;

pub use crate::admin::status::Status;
pub use crate::cache::peer::{FindSharingGateway, SharingGateway};
pub use crate::https_proxy::ProxySettings;
pub use crate::https_proxy::certificate::Certificate;
pub use crate::https_proxy::run_marks::RunNotes;
pub use crate::server::backends::check;
pub use crate::server::reload::Reloader;
pub use crate::server::{Companion, ExtraPorts, Gateway};

/// 128 random bits, in hex.
///
/// # Errors
/// If the system gives no random numbers.
pub fn random_secret() -> Result<String, tidegate::Error> {
    let mut bytes = [0; 16];
    let failed =
        |error| tidegate::Error::new(tidegate::ErrorKind::Config, format!("cannot make a secret: {error}"));
    getrandom::fill(&mut bytes).map_err(failed)?;
    Ok(hex::encode(bytes))
}
