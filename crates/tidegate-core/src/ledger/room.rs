//! When a pool has room for a call.

use super::Moment;
use super::claims::Claim;
use super::meter::{Context, Meter, Reserve};
use super::pool::{Ask, Pool};
use crate::values::call::Priority;
use crate::values::time::{Span, Time};
use crate::values::units::Units;

/// In a sliding window of at least this length, reads that spent it all at once would stop every other read for long.
const LONG_WINDOW: Span = Span::secs(5);
/// The percentage of such a window that reads may spend at once. They get the rest evenly over its period.
const BURST_PERCENT: u64 = 70;
/// Account reads may spend this much more, so that a download does not keep them waiting.
const ACCOUNT_LEAD_PERCENT: u64 = 5;
/// What is left of the burst however busy the traders are.
const LEAST_BURST_PERCENT: u64 = 20;
/// A window that holds fewer calls than this loses budget by spreading them, so it does that only beside traders.
const FEWEST_SPREAD: u64 = 50;

/// A pool's answer to an [`Ask`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    /// When the call fits if everything held and claimed is spent.
    pub(crate) likely: Time,
    /// When it fits if all of that is refunded.
    pub(crate) earliest: Time,
    /// Another process could free the budget sooner, without waking us.
    pub(crate) held_elsewhere: bool,
    /// The call may go ahead of higher reads.
    pub(crate) favoured: bool,
}

impl Pool {
    /// When the call fits, if `queued` more goes before it.
    pub(crate) fn room(&self, ask: &Ask, queued: Units, moment: Moment) -> Room {
        let (now, context) = (moment.now, moment.context(&self.terms));
        if ask.cost.is_zero() {
            return Room { likely: now, earliest: now, held_elsewhere: false, favoured: false };
        }
        let starved = self.claims.favoured(now, &self.terms);
        let favoured = starved == Some(ask.call);
        // What other processes and outsiders may spend, and what higher priorities may want, are guesses.
        let may_leave_a_position = ask.serves_exit && ask.priority.trades();
        let with_peers = |own| if may_leave_a_position { own } else { own + self.for_peers(own) };
        let reserve = |favoured| {
            let usual = self.reserve(ask.priority, favoured, &context);
            Reserve { outsiders: usual.outsiders && !may_leave_a_position, ..usual }
        };
        let mut expected = reserve(favoured);
        if !may_leave_a_position {
            expected.kept += self.demand.expected(ask.priority, now, &self.terms);
        }

        let own_held = self.holds.of(ask.call.owner);
        let mut held_elsewhere = self.holds.total() > own_held;
        let mut before = self.holds.total() - own_held + with_peers(own_held) + queued;
        for claim in self.claims.binding(ask.call, ask.priority, starved, now) {
            if !self.meter.closed_to(claim.cost, self.reserve(claim.priority, false, &context), &context) {
                before += claim.cost;
                held_elsewhere |= claim.call.owner != ask.call.owner;
            }
        }
        // A guess fades only as the bucket empties, which calls that pass over it could put off for ever.
        let outlasts_a_guess = |claim: &Claim| claim.ripe_at() + self.terms.horizon() <= now;
        if let Some(worst_case) = &self.worst_case
            && !ask.serves_exit
            && !self.claims.of(ask.call).is_some_and(outlasts_a_guess)
        {
            before += worst_case.level - self.meter.usage().0;
        }
        let cost = with_peers(ask.cost);
        let fits = self.meter.ready_at(before, cost, expected, &context);
        let likely =
            self.spread_until(ask, before + cost, expected, &context).map_or(fits, |at| at.max(fits));

        // While higher reads are drawing on the pool, the call may yet be favoured, which frees it of its share.
        let may_be_favoured =
            queued.is_zero() && self.claims.may_favour(ask.priority, ask.cost, now, &self.terms);
        let earliest = if likely <= now {
            now
        } else {
            self.meter.ready_at(queued, cost, reserve(may_be_favoured), &context)
        };
        let allowed = self.allowance.filter(|allowance| allowance.left == 0).map_or(now, |spent| spent.until);
        Room { likely: likely.max(allowed), earliest: earliest.max(allowed), held_elsewhere, favoured }
    }

    /// Whether lighter calls can pass this one without making it wait longer.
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

    /// A starved read that is `favoured` leaves nothing to other reads, but still leaves room for trading.
    fn reserve(&self, priority: Priority, favoured: bool, context: &Context<'_>) -> Reserve {
        let floor = if priority == Priority::Cancel { Units::ZERO } else { self.terms.floor };
        let outranked = self.traffic.outranks(priority) || !floor.is_zero();
        let lends = self.meter.window_end(context).is_some();
        let ranks_as = if favoured { priority.min(Priority::Account) } else { priority };
        Reserve {
            kept: floor + self.traffic.headroom(ranks_as, &self.terms, lends),
            share: if outranked { ranks_as.share() } else { 0 },
            // A forecast must not hold up orders while reads can give way instead.
            outsiders: !priority.trades() || (priority == Priority::Order && !self.traffic.has_reads()),
        }
    }

    /// When a read may go, in a long sliding window that it shares with more urgent calls.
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
            // Headroom comes back only as fast as the window empties, so busy traders need it filled more evenly.
            let burst = (percent(BURST_PERCENT) - self.demand.total()).max(percent(LEAST_BURST_PERCENT));
            let lead = percent(if ask.priority == Priority::Account { ACCOUNT_LEAD_PERCENT } else { 0 });
            // A costly read goes as soon as a cheap one could, or it might never fit. Later reads make up for it.
            log.spread_until(need - (ask.cost - step), burst + lead, ceiling, context.now, self.terms.period)
        })
    }
}
