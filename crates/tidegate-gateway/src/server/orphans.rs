//! Keeps the order watch aware of the journal's orders in doubt, and logs each orphan among them once.

use std::time::Duration;

use tidegate::embed::Watch;

const REFRESH_EVERY: Duration = Duration::from_secs(1);

/// Runs until the future is dropped.
pub(super) async fn report(watch: &Watch) {
    loop {
        let watch = watch.clone();
        let refresh = move || {
            // The status page says so if the journal cannot be read.
            for doubt in watch.refresh().unwrap_or_default() {
                if let Some(notice) = watch.take_orphan_notice(&doubt) {
                    tracing::error!("{notice}");
                }
            }
        };
        let _ = tokio::task::spawn_blocking(refresh).await;
        tokio::time::sleep(REFRESH_EVERY).await;
    }
}
