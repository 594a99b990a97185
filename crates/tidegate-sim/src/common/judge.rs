//! A venue's limits and bans, and the record of how calls fared against them.

use std::collections::BTreeMap;
use std::time::Duration;

use super::meter::{Limit, Meter};
use super::problem::{Answer, Problem};
use crate::exchange::{bot_name, millis};
use crate::market::Market;
use crate::stats::Tally;
use crate::{Request, Stats};

/// These venues have no one main budget, so `Stats::windows` counts calls by the second.
const TALLY_PERIOD_MS: u64 = 1_000;

/// What has happened to the call in hand.
#[derive(Debug, Default)]
struct Marks {
    refused: bool,
    met_ban: bool,
    cancelled: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Judge {
    now_ms: u64,
    pub(crate) market: Market,
    meters: BTreeMap<String, Meter>,
    banned_until_ms: u64,
    marks: Marks,
    tally: Tally,
}

impl Judge {
    pub(crate) fn now_ms(&self) -> u64 {
        self.now_ms
    }

    pub(crate) fn advance(&mut self, now: Duration) {
        self.now_ms = self.now_ms.max(millis(now));
        self.tally.roll(self.now_ms, TALLY_PERIOD_MS, 0);
    }

    /// Opens the case of a call that arrives at `now`.
    pub(crate) fn begin(&mut self, now: Duration) {
        self.advance(now);
        self.tally.totals.calls += 1;
        self.marks = Marks::default();
    }

    /// Records the call. One that a limit cut short counts as refused.
    pub(crate) fn finish(&mut self, request: &Request, answer: &Answer) {
        let totals = &mut self.tally.totals;
        totals.stale_signatures += u64::from(answer == &Err(Problem::Stale));
        totals.nonce_errors += u64::from(matches!(answer, Err(Problem::LowNonce | Problem::RepeatedNonce)));
        totals.cancels += u64::from(self.marks.cancelled);
        if self.marks.met_ban {
            totals.sent_into_ban += 1;
        } else if self.marks.refused {
            self.tally.refuse(1);
        } else {
            self.tally.accept(bot_name(request), 1);
        }
    }

    pub(crate) fn meter(&mut self, limit: &Limit) -> &mut Meter {
        let meter = self.meters.entry(limit.name.clone()).or_insert_with(|| Meter::new(limit));
        meter.advance(self.now_ms);
        meter
    }

    /// Refuses the call in hand unless `cost` fits. Charges nothing.
    pub(crate) fn check(&mut self, limit: &Limit, cost: f64) -> Result<(), Problem> {
        let meter = self.meter(limit);
        if meter.fits(cost) {
            return Ok(());
        }
        meter.refused += 1;
        self.marks.refused = true;
        Err(Problem::RateLimited)
    }

    /// Charges `cost`, or refuses the call in hand and charges nothing.
    pub(crate) fn take(&mut self, limit: &Limit, cost: f64) -> Result<(), Problem> {
        self.check(limit, cost)?;
        self.meter(limit).charge(cost);
        Ok(())
    }

    pub(crate) fn ban(&mut self, length: Duration) {
        self.banned_until_ms = self.banned_until_ms.max(self.now_ms + millis(length));
        self.tally.totals.bans += 1;
    }

    pub(crate) fn check_ban(&mut self) -> Result<(), Problem> {
        self.marks.met_ban = self.now_ms < self.banned_until_ms;
        if self.marks.met_ban { Err(Problem::Banned) } else { Ok(()) }
    }

    /// Counts the call against a limit of the whole address, whose breach brings a ban.
    pub(crate) fn admit_address(&mut self, limit: &Limit, ban: Duration) -> Result<(), Problem> {
        self.check_ban()?;
        self.take(limit, 1.0).map_err(|_| {
            self.ban(ban);
            Problem::Banned
        })
    }

    pub(crate) fn note_cancel(&mut self) {
        self.marks.cancelled = true;
    }

    pub(crate) fn note_rejected_order(&mut self) {
        self.tally.totals.rejected_orders += 1;
    }

    pub(crate) fn stats(&self) -> Stats {
        let limits = self.meters.iter().map(|(name, meter)| (name.clone(), meter.stats(self.now_ms)));
        Stats { limits: limits.collect(), ..self.tally.stats() }
    }
}
