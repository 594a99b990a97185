//! How long the gateway holds a call that waits for budget.

use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

/// The longest that a cancel waits. No venue's signature lasts longer, and one that never expires needs a bound too,
/// since a client id can be used again.
pub(crate) const LONGEST_CANCEL_WAIT: Duration = Duration::from_secs(60);
/// How long a call that serves an exit may still wait once the gateway has been told to stop.
pub(crate) const DRAIN_GRACE: Duration = Duration::from_secs(5);

/// The longest waits of one client's calls. An expiring signature shortens either.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WaitLimits {
    pub(crate) usual: Duration,
    /// A cancel that names its order is worth sending even after its client has timed out.
    pub(crate) for_named_cancel: Duration,
}

impl WaitLimits {
    /// A wait that the client has asked for holds for all of its calls.
    pub(crate) fn new(asked_for: Option<Duration>, max_wait: Duration) -> WaitLimits {
        WaitLimits {
            usual: asked_for.unwrap_or(max_wait),
            for_named_cancel: asked_for.unwrap_or(max_wait.max(LONGEST_CANCEL_WAIT)),
        }
    }
}

/// Resolves when a call must stop waiting because the gateway is stopping.
pub(crate) async fn stopped(draining: &CancellationToken, serves_exit: bool) {
    draining.cancelled().await;
    if serves_exit {
        // On the heap, so that a waiting call need not keep room for a timer.
        Box::pin(sleep(DRAIN_GRACE)).await;
    }
}
