//! The fast path for a call that has nobody to wait behind. It is assessed, granted and settled by the same rules as
//! a queued call, but allocates nothing. It cannot be undone, so it is only for a ledger in memory.

use std::sync::Arc;

use super::assess::{BlockedPools, assess};
use super::stats::{count_admitted, count_ending};
use super::{Completion, Engine, Grant, Ticket};
use crate::ledger::Ledger;
use crate::request::quote::Quote;
use crate::values::{Now, Time};

impl<T> Engine<T> {
    /// Admits a call if the engine is idle and nothing stands in its way. Otherwise the call must be submitted.
    pub fn try_admit(
        &mut self,
        ticket: Ticket,
        quote: &Arc<Quote>,
        ledger: &mut Ledger,
        now: Time,
    ) -> Option<Grant> {
        if !self.is_idle() || quote.is_send_deferred {
            return None;
        }
        ledger.sweep(now);
        let moment = ledger.moment(now);
        let is_light = self.light_bots.includes(quote, now);
        let found =
            assess(quote, self.call(ticket), is_light, &[], &BlockedPools::default(), ledger, moment).ok()?;
        *ledger.venue.peers.processes.touch(&self.owner, now) = 0;
        if found.wait_reason.or(found.pacing).is_some() {
            return None;
        }
        let grant = self.grant(ticket, quote, is_light, ledger, moment);
        self.light_bots.on_decision(quote, now, true, now);
        ledger.venue.peers.count(quote.bot(), 1, 0, now);
        ledger.activity.age(now);
        count_admitted(&grant, false, &mut ledger.activity);
        Some(grant)
    }

    /// Settles a call if the engine is idle, and returns whether it was. Otherwise the completion must go to
    /// [`end`](Engine::end).
    pub fn try_settle(&mut self, completion: &Completion, ledger: &mut Ledger, now: Now) -> bool {
        let is_idle = self.is_idle();
        if is_idle {
            completion.apply(self.owner, ledger, now, &mut self.working_keys, &mut self.notices);
            ledger.activity.age(now.time);
            count_ending(completion, &mut ledger.activity);
        }
        is_idle
    }

    fn is_idle(&self) -> bool {
        !self.has_work() && self.arrivals.is_empty()
    }
}
