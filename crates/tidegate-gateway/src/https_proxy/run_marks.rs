//! What a companion knows of the calls that do not come through it, from the marks in its run's folder. It warns if the
//! bot is not protected.

use std::time::Duration;

use tidegate::embed::{Hosts, Mark};
use tokio::time::{Instant, sleep};

use super::Proxy;

const CHECK_EVERY: Duration = Duration::from_millis(250);
/// Long enough for a large bot to start on a slow machine.
const SILENCE: Duration = Duration::from_secs(30);

impl Proxy {
    /// Whether the bot charges its own calls to this venue.
    pub(super) fn leaves_to_bot(&self, venue: &str) -> bool {
        let is_left = self.settings.run.as_ref().is_some_and(|run| run.has(Mark::Limited, venue));
        if is_left {
            self.warn_once(&format!(
                "a Limiter of the bot's own is in use for {venue}. Any REST call to it in this run that asks no Limiter is \
                 UNPROTECTED, except those of ccxt in Python."
            ));
        }
        is_left
    }

    pub(super) fn note_protected(&self, bot: Option<&str>, venue: &str) {
        if self.bots.insert(bot.unwrap_or("default"))
            && let Some(run) = &self.settings.run
        {
            run.set(Mark::Protected, venue);
        }
    }

    /// Runs until the future is dropped.
    pub(crate) async fn watch_marks(&self, hosts: &Hosts) {
        let Some(run) = &self.settings.run else { return std::future::pending().await };
        let mut silence_ends = Some(Instant::now() + SILENCE);
        loop {
            sleep(CHECK_EVERY).await;
            self.warn_of_direct_calls(hosts);
            let is_due = silence_ends.take_if(|end| Instant::now() >= *end).is_some();
            if is_due && run.names(Mark::Protected).is_empty() && run.names(Mark::Limited).is_empty() {
                tracing::warn!(
                    "no call to a known venue has been seen in {} s. If the bot is trading, it is UNPROTECTED: its \
                     client may ignore HTTPS_PROXY, a launcher may have replaced that or PYTHONPATH or NODE_OPTIONS, or \
                     `tidegate venues` may not list its exchange.",
                    SILENCE.as_secs()
                );
            }
        }
    }

    pub(crate) fn warn_of_direct_calls(&self, hosts: &Hosts) {
        let Some(run) = &self.settings.run else { return };
        for host in run.names(Mark::Direct) {
            if hosts.venues_on(&host).any(|venue| !run.has(Mark::Limited, venue)) {
                self.warn_once(&format!(
                    "the bot connects to {host} past Tidegate, so those calls are UNPROTECTED. Its client ignores \
                     HTTPS_PROXY, pins a certificate, or has a proxy or a source address that Tidegate cannot take over."
                ));
            }
        }
    }
}
