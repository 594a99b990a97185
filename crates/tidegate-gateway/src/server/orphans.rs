//! Keeps the order watch aware of the journal's orders in doubt, and logs each orphan among them once.

use std::sync::Arc;
use std::time::Duration;

use super::State;

const REFRESH_EVERY: Duration = Duration::from_secs(1);

/// Runs until the future is dropped.
pub(super) async fn report(state: &Arc<State>) {
    loop {
        let state = Arc::clone(state);
        let refresh = move || {
            // The status page says so if the journal cannot be read.
            for doubt in state.watch.refresh().unwrap_or_default() {
                // A companion writes to its own bot's log, and a hooked bot logs its orphans itself.
                let is_ours = state.role.companion().is_none_or(|proxy| proxy.bots.contains(doubt.bot()));
                if is_ours && let Some(notice) = state.watch.take_orphan_notice(&doubt) {
                    tracing::error!("{notice}");
                }
            }
        };
        let _ = tokio::task::spawn_blocking(refresh).await;
        tokio::time::sleep(REFRESH_EVERY).await;
    }
}
