//! A [`Limiter`] in front of an HTTP client.
//!
//! | Feature | For | Start from |
//! |---|---|---|
//! | `tower-service-0-3` | tower 0.4 and 0.5, over `http` 1 | `LimitLayer` |
//! | `reqwest-middleware-0-5` | reqwest 0.13 | `LimitMiddleware` |
//!
//! Both price a request, wait for its permit, hand it inwards, and show the permit the reply. The response
//! comes back whole, with an [`Outcome`](crate::Outcome) in its extensions.
//!
//! **Order matters.** Put retries outside, so that each attempt is counted. Put signing inside, so that the
//! timestamp is taken after the wait. The account is told by the API key's header, so set that header outside,
//! or name the account with [`AdjustCall`]; otherwise it is `default`.
//!
//! | What happened | The cost |
//! |---|---|
//! | The future was dropped while it waited, or no connection could be made | None |
//! | The reply's head came, even if its body then failed | Settles, and a ban in the head is stored before you see the result |
//! | Any other failure or drop | Counts as maybe sent |
//!
//! A venue may state a refusal in the body, so up to 16 MiB of it is read before the response is returned; the
//! rest then streams. That does not suit a reply that never ends.

#[cfg(feature = "tower-service-0-3")]
mod layer;
mod reply;
#[cfg(feature = "reqwest-middleware-0-5")]
mod reqwest;

use std::fmt;
use std::sync::Arc;

use http::{HeaderMap, Method};

#[cfg(feature = "tower-service-0-3")]
pub use self::layer::{LimitLayer, LimitService};
#[cfg(feature = "tower-service-0-3")]
pub use self::reply::ReplyBody;
#[cfg(feature = "reqwest-middleware-0-5")]
pub use self::reqwest::LimitMiddleware;
use crate::{Call, Limiter};

/// The cause of a failed call. The client's own error may hold a signed URL.
const NO_RESPONSE: &str = "the client gave no response";

/// A request extension that changes the [`Call`] made for it: its bot, priority, account, cost or longest wait.
///
/// ```
/// use tidegate::Priority;
/// use tidegate::middleware::AdjustCall;
///
/// let request = http::Request::get("/api/v3/klines?symbol=BTCUSDT&interval=1h")
///     .extension(AdjustCall::new(|call| call.bot("backfill").priority(Priority::History)))
///     .body("")?;
/// # Ok::<(), http::Error>(())
/// ```
#[derive(Clone)]
pub struct AdjustCall(Arc<dyn Fn(Call) -> Call + Send + Sync>);

impl AdjustCall {
    /// `adjust` is given the call as read from the request, before it is priced.
    pub fn new(adjust: impl Fn(Call) -> Call + Send + Sync + 'static) -> AdjustCall {
        AdjustCall(Arc::new(adjust))
    }
}

impl fmt::Debug for AdjustCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("AdjustCall")
    }
}

fn describe(
    limiter: &Limiter,
    (method, target, headers, body): (&Method, &str, &HeaderMap, &[u8]),
    adjust: Option<&AdjustCall>,
) -> Call {
    let mut call = Call::new(method.as_str(), target).body(body);
    for name in limiter.venue().request_headers() {
        if let Some(value) = headers.get(name) {
            call = call.header(name, String::from_utf8_lossy(value.as_bytes()));
        }
    }
    match adjust {
        Some(AdjustCall(adjust)) => adjust(call),
        None => call,
    }
}
