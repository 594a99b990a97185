//! Keeps replies for the reads that were made before their calls left, but reach the gateway only later.
//!
//! When budget is short, a bot that asks for many markets at once holds most of those reads in a queue of its own. Each
//! bot has them in another order, so identical reads seldom wait at the gateway together.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tidegate::embed::Sharing;
use tokio::time::Instant;

use super::single_flight::FlightResult;

/// The memory for one venue's replies. The oldest are dropped first.
const RECENT_BYTES: usize = 64 << 20;

/// The latest successful reply to each read that had to wait.
#[derive(Debug, Default)]
pub(crate) struct RecentReplies(Mutex<HashMap<[u8; 32], Arc<FlightResult>>>);

impl RecentReplies {
    /// A reply that the venue gave after the read was `made`, and that no close of a candle has outdated.
    pub(super) fn since(&self, made: Instant, sharing: &Sharing) -> Option<Arc<FlightResult>> {
        let result = Arc::clone(self.0.lock().get(&sharing.identity)?);
        let is_usable = made <= result.sent_at
            && sharing.may_answer_earlier_read(&result.send_time, result.sent_at.elapsed().into());
        is_usable.then_some(result)
    }

    pub(super) fn offer(&self, sharing: &Sharing, result: &Arc<FlightResult>) {
        if !sharing.may_answer_earlier_read(&result.send_time, result.took) {
            return;
        }
        let mut replies = self.0.lock();
        replies.retain(|_, old| old.sent_at.elapsed() < Sharing::LONGEST_FOR_EARLIER_READS.duration());
        replies.insert(sharing.identity, Arc::clone(result));
        while replies.values().map(|reply| reply.size()).sum::<usize>() > RECENT_BYTES
            && let Some((&oldest, _)) = replies.iter().min_by_key(|(_, reply)| reply.sent_at)
        {
            replies.remove(&oldest);
        }
    }
}
