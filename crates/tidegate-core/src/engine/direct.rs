//! The short way for a call that meets nobody. It is judged and settled by the same rules, but never joins the
//! queue, and so allocates nothing. There is no undoing it, so it is only for a ledger in memory.

use std::sync::Arc;

use super::assess::{Bars, assess};
use super::bulletin::{count_admitted, count_ending};
use super::{Engine, Event, Grant, Ticket};
use crate::ledger::Ledger;
use crate::time::{Now, Time};
use crate::units::Units;
use crate::venue::quote::Quote;

impl<T> Engine<T> {
    /// Whether no call of this engine has to be thought of before the next is decided.
    pub fn is_idle(&self) -> bool {
        !self.has_work() && self.intake.is_empty()
    }

    /// Holds the cost of `calls` like calls, if all of them may go now. `before` is the cost of all but the last.
    pub(super) fn hold_directly(
        &mut self,
        ticket: Ticket,
        quote: &Arc<Quote>,
        (calls, before): (u32, &[Units]),
        ledger: &mut Ledger,
        now: Time,
    ) -> Option<Grant> {
        ledger.sweep(now);
        let moment = ledger.moment(now);
        let found = assess(quote, self.call(ticket), before, &Bars::default(), ledger, moment).ok()?;
        *ledger.venue.roster.processes.touch(&self.owner, now) = 0;
        found.obstacle.or(found.pacing).is_none().then(|| self.grant(ticket, quote, calls, ledger, moment))
    }

    pub(super) fn settle_directly(&mut self, event: &Event, ledger: &mut Ledger, now: Now) {
        event.apply(self.owner, ledger, now, &mut self.notices);
        ledger.activity.age(now.time);
        count_ending(event, &mut ledger.activity);
    }
}

/// Counts calls that did not wait.
pub(super) fn count_directly(grant: &Grant, calls: u32, ledger: &mut Ledger, now: Time) {
    ledger.venue.roster.count(grant.quote.bot(), calls, 0, now);
    ledger.activity.age(now);
    count_admitted(grant, calls, false, &mut ledger.activity);
}
