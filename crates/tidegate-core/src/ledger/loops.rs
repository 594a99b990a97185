//! Calls that a bot repeats although the venue keeps rejecting them. Each repeat spends the account's allowance.

use serde::{Deserialize, Serialize};

use super::CallId;
use super::gate::{FIRST_CONTACT, Gate};
use super::roster::Recent;
use crate::call::Priority;
use crate::time::{Span, Time};

/// So many rejections in a row can be bad luck, as with post-only orders in a fast market.
const TOLERATED: u32 = 5;
const FIRST_DELAY: Span = Span::millis(250);
/// Short enough that a call which has become valid is not kept back for long.
const LONGEST_DELAY: Span = Span::secs(5);
const FORGOTTEN_AFTER: Span = Span::secs(30);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Loop {
    /// The bot and the route, for people.
    pub(crate) who: String,
    pub(crate) gate: Gate,
    rejections: u32,
}

impl Loop {
    pub(crate) fn is_slowed(&self) -> bool {
        self.rejections >= TOLERATED
    }
}

/// By a hash of the bot, the key, the route and the kind of order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Loops(pub(crate) Recent<u64, Loop>);

impl Loops {
    pub(crate) fn age(&mut self, now: Time) {
        self.0.forget_before(now - FORGOTTEN_AFTER);
    }

    pub(crate) fn gate(&mut self, likeness: u64) -> Option<&mut Gate> {
        self.0.get_mut(&likeness).map(|found| &mut found.gate)
    }

    pub(crate) fn on_admit(&mut self, likeness: u64, call: CallId, priority: Priority, now: Time) {
        if let Some(gate) = self.gate(likeness) {
            gate.on_admit(call, priority, FIRST_CONTACT, now);
        }
    }

    pub(crate) fn on_success(&mut self, likeness: u64) {
        self.0.remove(&likeness);
    }

    /// Returns the loop once it is slowed.
    pub(crate) fn on_rejection(
        &mut self,
        likeness: u64,
        who: impl FnOnce() -> String,
        now: Time,
    ) -> Option<&Loop> {
        let found = self.0.touch(&likeness, now);
        found.rejections = found.rejections.saturating_add(1);
        let doublings = found.rejections.checked_sub(TOLERATED)?;
        found.who = who();
        found.gate.pause(now + FIRST_DELAY.doubled(doublings, LONGEST_DELAY));
        Some(found)
    }
}
