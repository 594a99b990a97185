//! Decides a cancel or an exit without the store, when the reply to a request in flight takes too long.
//!
//! The decision rests on the records as last seen, the step being written and the calls that have ended since. The
//! call's hold goes to the store with the next step.

use std::time::Duration;

use tidegate_core::scheduler::{Completion, Engine, UnwrittenHold, UrgentCall};
use tidegate_core::{Now, Time};

use super::{Decision, DecisionSlot, LedgerHandle};
use crate::store::backend::{Wanted, sorted};

/// How long a cancel or an exit waits for the store. It leaves a busy machine room to decide within 50 ms.
const BYPASS_AFTER: Duration = Duration::from_millis(20);

/// A cancel or an exit that no finished step has tried yet.
#[derive(Debug)]
pub(super) struct UrgentWaiter {
    call: UrgentCall,
    slot: DecisionSlot,
    bypass_at: Time,
    /// Whether the call arrived before the latest step began.
    pub(super) is_in_step: bool,
}

impl LedgerHandle {
    /// Lets a call that arrived at `at` bypass the store, should the store be slow.
    pub(crate) fn allow_bypass(&mut self, call: UrgentCall, slot: DecisionSlot, at: Time) {
        // Waiting is of no use if the reply is known to take longer.
        let bypass_at =
            if self.transport.round_trip() < BYPASS_AFTER { at + BYPASS_AFTER.into() } else { at };
        self.urgent_waiters.push(UrgentWaiter { call, slot, bypass_at, is_in_step: false });
    }

    /// For a shift of the clock, which makes the calls' times wrong. The store has just answered, so it can decide.
    pub(crate) fn disallow_bypasses(&mut self) {
        self.urgent_waiters.clear();
    }

    pub(super) fn next_bypass_at(&self, now: Time) -> Time {
        let times = self.urgent_waiters.iter().map(|waiter| waiter.bypass_at);
        times.filter(|at| now < *at).min().unwrap_or(Time::NEVER)
    }

    /// Decides the calls that have waited long enough, unless they have more than the store to wait for.
    pub(crate) fn bypass<'a>(
        &mut self,
        engine: &mut Engine<DecisionSlot>,
        ended: impl Iterator<Item = &'a Completion> + Clone,
        now: Now,
        decisions: &mut Vec<(DecisionSlot, Decision)>,
    ) {
        self.urgent_waiters.retain(|waiter| {
            if now.time < waiter.bypass_at {
                return true;
            }
            let mut scratch = self.transport.copy(Wanted::Only(&sorted(waiter.call.keys())));
            for hold in &self.unwritten_holds {
                hold.apply(&mut scratch, now.time);
            }
            for completion in ended.clone() {
                engine.apply_speculatively(completion, &mut scratch, now);
            }
            let Some(local) = engine.decide_locally(&waiter.call, &mut scratch, now) else { return true };
            let holds = match &mut self.step {
                Some(step) if local.is_in_step => &mut step.holds,
                _ => &mut self.unwritten_holds,
            };
            holds.extend(local.decision.as_ref().map(UnwrittenHold::of));
            decisions.push((waiter.slot.clone(), local.decision));
            false
        });
    }
}
