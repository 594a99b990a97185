//! Slows down a bot that keeps repeating a call which the venue rejects. Each repeat spends the account's rate limit.

use serde::{Deserialize, Serialize};

use super::peers::Recent;
use crate::values::{Span, Time};

/// Repeats are delayed from this many rejections in a row. Fewer can be bad luck, as with post-only orders in a fast
/// market.
const TOLERATED: u32 = 5;
const FIRST_DELAY: Span = Span::millis(100);
/// A bot with one thread can send no exit while it waits, so the delay stays under a second.
const LONGEST_DELAY: Span = Span::millis(800);
const FORGOTTEN_AFTER: Span = Span::secs(30);

/// A run of rejections of one bot's calls to one route.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Loop {
    /// The bot and the route, for messages.
    pub(crate) who: String,
    pub(super) slowed_until: Time,
    pub(super) rejections: u32,
    /// A hash of the orders that were rejected. `None` if the API key was rejected, so that any content is a repeat.
    pub(super) content: Option<u64>,
}

impl Loop {
    pub(crate) fn is_slowed(&self) -> bool {
        self.rejections >= TOLERATED
    }
}

/// A venue's loops, keyed by a hash of the bot, the API key, the route and the kind of order.
pub(crate) type Loops = Recent<u64, Loop>;

impl Loops {
    pub(crate) fn age(&mut self, now: Time) {
        self.forget_before(now - FORGOTTEN_AFTER);
    }

    /// Until when a call must wait, if it repeats one that keeps being rejected.
    pub(crate) fn slowed_until(&self, key: u64, content: u64, now: Time) -> Option<Time> {
        let found = self.get(&key).filter(|found| found.content.is_none_or(|known| known == content))?;
        Some(found.slowed_until).filter(|until| now < *until)
    }

    /// Counts a rejection. Returns the loop if its repeats are now delayed.
    pub(crate) fn on_rejection(
        &mut self,
        key: u64,
        content: Option<u64>,
        who: impl FnOnce() -> String,
        now: Time,
    ) -> Option<&Loop> {
        let found = self.touch(&key, now);
        if found.content != content {
            *found = Loop { content, ..Loop::default() };
        }
        found.rejections = found.rejections.saturating_add(1);
        let doublings = found.rejections.checked_sub(TOLERATED)?;
        found.who = who();
        found.slowed_until = now + FIRST_DELAY.doubled(doublings, LONGEST_DELAY);
        Some(found)
    }
}
