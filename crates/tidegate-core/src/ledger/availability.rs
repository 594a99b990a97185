//! Works out when a call fits in a pool.
//!
//! A call fits when its cost, with what is used, held by calls in flight and claimed by earlier waiters, is within its
//! *ceiling*: the pool's usable limit, less what is reserved for higher priorities and for outside traffic. In a long
//! sliding window, reads are also *spread*: only a part of the ceiling may be spent in one burst.

use super::Moment;
use super::claims::Claim;
use super::meter::{Context, Meter, Reserve};
use super::pool::{Ask, Pool};
use crate::values::call::Priority;
use crate::values::time::{Span, Time};
use crate::values::units::Units;

/// Reads are spread in sliding windows of at least this length, where one burst would block all other reads for long.
const LONG_WINDOW: Span = Span::secs(5);
/// The percentage of their ceiling that spread reads may spend at once. They get the rest evenly over the period.
const BURST_PERCENT: u64 = 70;
/// Account reads may burst by this much more, so that a download does not keep them waiting.
const ACCOUNT_LEAD_PERCENT: u64 = 5;
/// Trading shrinks the burst, but never below this percentage.
const LEAST_BURST_PERCENT: u64 = 20;
/// Spreading wastes budget in a window that fits fewer calls than this, so there it is done only during trading.
const FEWEST_SPREAD: u64 = 50;

/// When a pool can admit a call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    /// When the call fits if everything that is held or claimed gets spent.
    pub(crate) likely: Time,
    /// When the call fits at best, if all of that is refunded.
    pub(crate) earliest: Time,
    /// Another process has a hold or a claim. It may free that without waking us, so the caller should poll.
    pub(crate) held_elsewhere: bool,
    /// The call has been overtaken for long enough that it may go ahead of higher-priority reads.
    pub(crate) favoured: bool,
}

impl Pool {
    /// When the call fits, if calls that cost `queued` in all are admitted before it.
    pub(crate) fn room(&self, ask: &Ask, queued: Units, moment: Moment) -> Room {
        let (now, context) = (moment.now, moment.context(&self.terms));
        if ask.cost.is_zero() {
            return Room { likely: now, earliest: now, held_elsewhere: false, favoured: false };
        }
        let promoted_call = self.claims.favoured(now, &self.terms);
        let favoured = promoted_call == Some(ask.call);
        // What unseen processes, outside traffic and higher priorities will spend is only an estimate, and an estimate
        // must not delay a cancel or an order that may close a position.
        let may_exit = ask.serves_exit && ask.priority.trades();
        let with_peers = |own| if may_exit { own } else { own + self.for_peers(own) };
        let reserve = |favoured| {
            let usual = self.reserve(ask.priority, favoured, &context);
            Reserve { for_outside_traffic: usual.for_outside_traffic && !may_exit, ..usual }
        };
        let mut expected = reserve(favoured);
        if !may_exit {
            expected.kept += self.demand.expected(ask.priority, now, &self.terms);
        }

        let own_held = self.holds.of(ask.call.owner);
        let mut held_elsewhere = self.holds.total() > own_held;
        let mut before = self.holds.total() - own_held + with_peers(own_held) + queued;
        for claim in self.claims.binding(ask.call, ask.priority, promoted_call, now) {
            if !self.meter.closed_to(claim.cost, self.reserve(claim.priority, false, &context), &context) {
                before += claim.cost;
                held_elsewhere |= claim.call.owner != ask.call.owner;
            }
        }
        // The worst case counts costs that the venue may not have charged. It goes away only when its bucket empties,
        // and exits, which ignore it, could prevent that for ever. So a call that has waited for a whole drain ignores
        // it too.
        let has_waited_a_drain = |claim: &Claim| claim.ripe_at() + self.terms.horizon() <= now;
        if let Some(worst_case) = &self.worst_case
            && !ask.serves_exit
            && !self.claims.of(ask.call).is_some_and(has_waited_a_drain)
        {
            before += worst_case.level - self.meter.usage().0;
        }
        let cost = with_peers(ask.cost);
        let fits = self.meter.ready_at(before, cost, expected, &context);
        let likely =
            self.spread_until(ask, before + cost, expected, &context).map_or(fits, |at| at.max(fits));

        // While higher-priority reads draw on the pool, this call may yet be promoted, and then leaves them no reserve.
        let may_be_promoted =
            queued.is_zero() && self.claims.may_promote(ask.priority, ask.cost, now, &self.terms);
        let earliest = if likely <= now {
            now
        } else {
            self.meter.ready_at(queued, cost, reserve(may_be_promoted), &context)
        };
        let allowed = self.allowance.filter(|allowance| allowance.left == 0).map_or(now, |spent| spent.until);
        Room { likely: likely.max(allowed), earliest: earliest.max(allowed), held_elsewhere, favoured }
    }

    /// Whether the call must wait for the next fixed window anyway, so that cheaper calls can pass without delaying it.
    pub(crate) fn closed_to(&self, ask: &Ask, moment: Moment) -> bool {
        let context = moment.context(&self.terms);
        self.meter.closed_to(ask.cost, self.reserve(ask.priority, false, &context), &context)
    }

    /// How far calls of a priority may fill the pool at this moment.
    pub(crate) fn ceiling(&self, priority: Priority, moment: Moment) -> Units {
        let context = moment.context(&self.terms);
        let mut reserve = self.reserve(priority, false, &context);
        if !priority.is_urgent() {
            reserve.kept += self.demand.expected(priority, moment.now, &self.terms);
        }
        self.meter.ceiling(reserve, &context)
    }

    /// What a call must leave free. A `promoted` read leaves nothing for other reads, but still does for trading.
    fn reserve(&self, priority: Priority, favoured: bool, context: &Context<'_>) -> Reserve {
        let floor = if priority == Priority::Cancel { Units::ZERO } else { self.terms.floor };
        let outranked = self.traffic.outranks(priority) || !floor.is_zero();
        let has_shares = self.meter.window_end(context).is_some();
        let ranks_as = if favoured { priority.min(Priority::Account) } else { priority };
        Reserve {
            kept: floor + self.traffic.headroom(ranks_as, &self.terms, has_shares),
            share: if outranked { ranks_as.share() } else { 0 },
            // Reads leave room for forecast outside traffic. Orders do so only in a pool with no reads to give way.
            for_outside_traffic: !priority.trades()
                || (priority == Priority::Order && !self.traffic.has_reads()),
        }
    }

    /// When a read may go without exceeding its burst. `None` if the read is not spread.
    fn spread_until(&self, ask: &Ask, need: Units, reserve: Reserve, context: &Context<'_>) -> Option<Time> {
        let Meter::Sliding(log) = &self.meter else { return None };
        let ceiling = reserve.ceiling(&self.terms);
        let step = ceiling.scale_down(1, FEWEST_SPREAD);
        let is_spread = !ask.priority.trades()
            && self.terms.period >= LONG_WINDOW
            && self.traffic.competes_with(ask.priority)
            && (ask.cost <= step || !self.demand.total().is_zero());
        is_spread.then(|| {
            let percent = |percent| ceiling.scale_down(percent, 100);
            // Spent headroom returns only as old costs expire, so the more trading there is, the more evenly reads must
            // fill the window.
            let burst = (percent(BURST_PERCENT) - self.demand.total()).max(percent(LEAST_BURST_PERCENT));
            let lead = percent(if ask.priority == Priority::Account { ACCOUNT_LEAD_PERCENT } else { 0 });
            // A costly read counts as a cheap one here, or it might never fit in the burst. Later reads wait longer for
            // it.
            log.spread_until(need - (ask.cost - step), burst + lead, ceiling, context.now, self.terms.period)
        })
    }
}
