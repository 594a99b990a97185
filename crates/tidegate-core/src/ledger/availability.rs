//! Works out when a call fits in a pool.
//!
//! A call fits when its cost, with what is used, held by calls in flight and claimed by earlier waiters, is within its
//! *ceiling*: the pool's usable limit, less what is reserved for higher priorities and for outside traffic. In a long
//! sliding window, reads are also *spread*: only a part of the ceiling may be spent in one burst. A cheap
//! read by a bot that has rested is *light*: it passes the reads that are waiting, and costly reads leave room for it.
//! In a fixed window only a price that an exit needs is light, and it may use a part of what market reads must leave.

use super::Moment;
use super::claims::Claim;
use super::limits::Shape;
use super::meter::{Context, Meter, Reserve};
use super::pool::{CostRequest, Pool};
use crate::values::{Priority, Span, Time, Units};

/// Reads are spread in sliding windows of at least this length, where one burst would block all other reads for long.
pub(super) const LONG_WINDOW: Span = Span::secs(5);
/// The percentage of their ceiling that spread reads may spend at once. They get the rest evenly over the period.
const BURST_PERCENT: u64 = 70;
/// Account reads may burst by this much more, so that a download does not keep them waiting.
const ACCOUNT_LEAD_PERCENT: u64 = 5;
/// The same for a light read that costs over 1% of the pool. It is bounded, because many bots that rest briefly could
/// otherwise fill the window early and leave no room for orders. A cheaper one is not spread at all.
const LIGHT_LEAD_PERCENT: u64 = 12;
/// The percentage of a fixed window that a light read leaves at its start. It is between those of market and account
/// reads, so that candles leave room for prices, and prices for balances and orders.
const LIGHT_SHARE: u64 = 10;
/// Trading shrinks the burst, but never below this percentage.
const LEAST_BURST_PERCENT: u64 = 20;
/// Spreading wastes budget in a window that fits fewer calls than this, so there it is done only during trading.
const FEWEST_SPREAD: u64 = 50;
/// The percentage of a long window that downloads must still be able to use.
const FILLED_PERCENT: u64 = 90;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Availability {
    /// When the call fits if everything that is held or claimed gets spent.
    pub(crate) likely: Time,
    /// When the call fits at best, if all of that is refunded.
    pub(crate) earliest: Time,
    /// Another process has a hold or a claim. It may free that without waking us, so the caller should poll.
    pub(crate) held_elsewhere: bool,
    /// The call has been overtaken for long enough that it may go ahead of higher-priority reads.
    pub(crate) promoted: bool,
    /// The call is a light read, which goes ahead of the reads that are waiting.
    pub(crate) is_light: bool,
}

impl Availability {
    /// For a call whose wait depends on no other call.
    fn at(likely: Time, earliest: Time) -> Availability {
        Availability { likely, earliest, held_elsewhere: false, promoted: false, is_light: false }
    }
}

impl Pool {
    /// When the call fits, if calls that cost `queued` in all are admitted before it.
    pub(crate) fn availability(&self, request: &CostRequest, queued: Units, moment: Moment) -> Availability {
        // What unseen processes, outside traffic and higher priorities will spend is only an estimate, as is a limit
        // that refusals have lowered. An estimate must not delay a cancel or an order that may close a position.
        let may_exit = request.serves_exit && request.priority.trades();
        let unlowered = (may_exit && self.lowered_limit().is_some()).then(|| self.unlowered_limits());
        let (now, context) = (moment.now, moment.context(unlowered.as_ref().unwrap_or(&self.limits)));
        if request.cost.is_zero() {
            return Availability::at(now, now);
        }
        if let Meter::Earned(earned) = &self.meter {
            // A report can end the wait at any moment.
            let likely = if request.serves_exit { now } else { earned.ready_at(&context) };
            return Availability::at(likely, now);
        }
        let promoted_call = self.claims.promoted(now, &self.limits);
        let promoted = promoted_call == Some(request.call);
        let with_peers = |own| if may_exit { own } else { own + self.for_peers(own) };
        let is_light = self.is_light(request);
        let reserve = |leads| {
            let usual = self.reserve(request.priority, leads, &context);
            let share = if is_light && !promoted && usual.share > 0 { LIGHT_SHARE } else { usual.share };
            Reserve { share, for_outside_traffic: usual.for_outside_traffic && !may_exit, ..usual }
        };
        let mut expected = reserve(promoted || is_light);
        if !may_exit {
            expected.kept += self.demand.expected(request.priority, now, &self.limits);
        }
        let (is_long, most_light) = (self.is_long_window_for(request.priority), self.most_for_light_read());
        let is_cheap = request.cost <= most_light.scale_down(1, 2);
        // Costly reads expire in large steps, between which a full window would have no room at all.
        let is_costly = !is_cheap && self.traffic.has_read_below(request.cost);
        if is_long && is_costly && !is_light {
            // A light read may use the headroom of other reads, so only the rest is added.
            let headroom = reserve(promoted).kept - reserve(true).kept;
            // Room for a light read that may yet come is kept only if calls of this size can still fill the window.
            let (calls, _) = (expected.ceiling(&self.limits) - (most_light - headroom) + Units::LEAST)
                .rounds_of(request.cost);
            let fills = request.cost.scale_down(calls.unsigned_abs(), 1)
                >= self.limits.usable.scale_down(FILLED_PERCENT, 100);
            expected.kept += if fills { most_light } else { self.demand.costliest_light_read() } - headroom;
        }
        // No read is passed for longer than a period, so light reads cannot starve it.
        let is_passed = |claim: &Claim| {
            is_light
                && !claim.priority.trades()
                && (claim.cost > most_light || !claim.priority.outranks(request.priority))
                && now < claim.in_force_at() + self.limits.period
        };

        let own_held = self.holds.total_of(request.call.owner);
        let mut held_elsewhere = self.holds.total() > own_held;
        let mut before = self.holds.total() - own_held + with_peers(own_held) + queued;
        for claim in self.claims.binding(request.call, request.priority, promoted_call, now) {
            if !is_passed(claim) && !self.waits_for_next_window(claim.priority, claim.cost, moment) {
                before += claim.cost;
                held_elsewhere |= claim.call.owner != request.call.owner;
            }
        }
        // The worst case counts costs that the venue may not have charged. It goes away only when its bucket empties,
        // and exits, which ignore it, could prevent that for ever. So a call that has waited for a whole drain ignores
        // it too.
        let has_waited_a_drain = |claim: &Claim| claim.in_force_at() + self.limits.horizon() <= now;
        if let Some(worst_case) = &self.worst_case
            && !request.serves_exit
            && !self.claims.of(request.call).is_some_and(has_waited_a_drain)
        {
            before += worst_case.level - self.meter.usage().0;
        }
        let cost = with_peers(request.cost);
        let fits = self.meter.ready_at(before, cost, expected, &context);
        let is_spread = is_long && !(is_light && is_cheap);
        let spread = is_spread.then(|| self.spread_until(request, before + cost, expected, &context));
        let likely = spread.flatten().map_or(fits, |at| at.max(fits));

        // While higher-priority reads draw on the pool, this call may yet be promoted, and then leaves them no reserve.
        let may_be_promoted =
            queued.is_zero() && self.claims.may_promote(request.priority, request.cost, now, &self.limits);
        let earliest = if likely <= now {
            now
        } else {
            self.meter.ready_at(queued, cost, reserve(may_be_promoted || is_light), &context)
        };
        let allowed = self.allowance.filter(|allowance| allowance.left == 0).map_or(now, |spent| spent.until);
        Availability {
            likely: likely.max(allowed),
            earliest: earliest.max(allowed),
            held_elsewhere,
            promoted,
            is_light,
        }
    }

    /// Whether the call must wait for the next fixed window anyway, so that cheaper calls can pass without delaying it.
    pub(crate) fn waits_for_next_window(&self, priority: Priority, cost: Units, moment: Moment) -> bool {
        let context = moment.context(&self.limits);
        let ceiling = || self.reserve(priority, false, &context).ceiling(&self.limits);
        match &self.meter {
            Meter::Fixed(fixed) => fixed.waits_for_next_window(cost, ceiling(), &context),
            Meter::Anchored(anchored) => anchored.end().is_some() && anchored.usage().0 + cost > ceiling(),
            // The call waits for its turn and not for room, so it keeps nothing from an exit that waits behind it.
            Meter::Earned(_) => true,
            _ => false,
        }
    }

    /// How far calls of a priority may fill the pool at this moment.
    pub(crate) fn ceiling(&self, priority: Priority, moment: Moment) -> Units {
        let context = moment.context(&self.limits);
        if let Meter::Earned(_) = self.meter {
            return self.limits.limit - if priority.is_urgent() { Units::ZERO } else { self.limits.floor };
        }
        let mut reserve = self.reserve(priority, false, &context);
        if !priority.is_urgent() {
            reserve.kept += self.demand.expected(priority, moment.now, &self.limits);
        }
        self.meter.ceiling(reserve, &context)
    }

    /// What a call must leave free. A `promoted` read leaves nothing for other reads, but still does for trading.
    fn reserve(&self, priority: Priority, promoted: bool, context: &Context<'_>) -> Reserve {
        let floor = if priority == Priority::Cancel { Units::ZERO } else { self.limits.floor };
        let outranked = self.traffic.outranks(priority) || !floor.is_zero();
        let has_shares = self.meter.window_end(context).is_some();
        let ranks_as = if promoted { priority.min(Priority::Account) } else { priority };
        Reserve {
            kept: floor + self.traffic.headroom(ranks_as, &self.limits, has_shares),
            share: if outranked { ranks_as.share() } else { 0 },
            // Reads leave room for forecast outside traffic. Orders do so only in a pool with no reads to give way.
            for_outside_traffic: !priority.trades()
                || (priority == Priority::Order && !self.traffic.has_reads()),
        }
    }

    pub(super) fn is_light(&self, request: &CostRequest) -> bool {
        let may_wait_long = match self.limits.shape {
            Shape::Fixed | Shape::Anchored => request.priority.is_price(request.serves_exit),
            _ => self.is_long_window_for(request.priority),
        };
        request.is_light && may_wait_long && request.cost <= self.most_for_light_read()
    }

    fn most_for_light_read(&self) -> Units {
        self.limits.usable.scale_down(1, FEWEST_SPREAD)
    }

    /// Whether calls of this priority are reads that share a long sliding window with higher priorities.
    fn is_long_window_for(&self, priority: Priority) -> bool {
        matches!(self.meter, Meter::Sliding(_))
            && !priority.trades()
            && self.limits.period >= LONG_WINDOW
            && self.traffic.competes_with(priority)
    }

    /// When a read may go without exceeding its burst. `None` if the read is not spread.
    fn spread_until(
        &self,
        request: &CostRequest,
        need: Units,
        reserve: Reserve,
        context: &Context<'_>,
    ) -> Option<Time> {
        let Meter::Sliding(log) = &self.meter else { return None };
        let ceiling = reserve.ceiling(&self.limits);
        let step = ceiling.scale_down(1, FEWEST_SPREAD);
        let is_spread = request.cost <= step || !self.demand.total().is_zero();
        is_spread.then(|| {
            let percent = |percent| ceiling.scale_down(percent, 100);
            // Spent headroom returns only as old costs expire, so the more trading there is, the more evenly reads must
            // fill the window.
            let burst = (percent(BURST_PERCENT) - self.demand.total()).max(percent(LEAST_BURST_PERCENT));
            let lead = percent(match request.priority {
                _ if self.is_light(request) => LIGHT_LEAD_PERCENT,
                Priority::Account => ACCOUNT_LEAD_PERCENT,
                _ => 0,
            });
            // A costly read counts as a cheap one here, or it might never fit in the burst. Later reads wait longer for
            // it.
            let need = need - (request.cost - step);
            log.spread_until(need, burst + lead, ceiling, context.now, self.limits.period)
        })
    }
}
