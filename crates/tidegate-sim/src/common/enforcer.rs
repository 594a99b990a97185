//! Enforces a venue's rate limits and bans, and counts the calls that passed or were refused.

use std::collections::BTreeMap;
use std::time::Duration;

use super::error::{CallError, CallResult};
use crate::exchange::bot_name;
use crate::market::Market;
use crate::meter::{Limit, Meter};
use crate::stats::StatsRecorder;
use crate::time::millis;
use crate::{Request, Stats};

/// A venue that uses an [`Enforcer`] has no single main budget, so `Stats::windows` counts its calls by the second.
const STATS_PERIOD_MS: u64 = 1_000;

/// What has happened to the current call so far.
#[derive(Debug, Default)]
struct CallFlags {
    refused: bool,
    during_ban: bool,
    cancelled: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Enforcer {
    now_ms: u64,
    pub(crate) market: Market,
    meters: BTreeMap<String, Meter>,
    banned_until_ms: u64,
    flags: CallFlags,
    recorder: StatsRecorder,
}

impl Enforcer {
    pub(crate) fn now_ms(&self) -> u64 {
        self.now_ms
    }

    pub(crate) fn advance(&mut self, now: Duration) {
        self.now_ms = self.now_ms.max(millis(now));
        self.recorder.roll(self.now_ms, STATS_PERIOD_MS, 0);
    }

    /// Starts handling a call that arrives at `now`.
    pub(crate) fn begin(&mut self, now: Duration) {
        self.advance(now);
        self.recorder.totals.calls += 1;
        self.flags = CallFlags::default();
    }

    /// Adds the current call to the stats. A batch that a limit cut short counts as refused.
    pub(crate) fn finish(&mut self, request: &Request, result: &CallResult) {
        let totals = &mut self.recorder.totals;
        totals.stale_signatures += u64::from(result == &Err(CallError::Stale));
        totals.nonce_errors +=
            u64::from(matches!(result, Err(CallError::LowNonce | CallError::RepeatedNonce)));
        totals.cancels += u64::from(self.flags.cancelled);
        if self.flags.during_ban {
            totals.sent_into_ban += 1;
        } else if self.flags.refused {
            self.recorder.refuse(1);
        } else {
            self.recorder.accept(bot_name(request), 1);
        }
    }

    pub(crate) fn meter(&mut self, limit: &Limit) -> &mut Meter {
        let meter = self.meters.entry(limit.name.clone()).or_insert_with(|| Meter::new(limit));
        meter.advance(self.now_ms);
        meter
    }

    /// Refuses the current call unless `cost` fits within `limit`. Nothing is charged either way.
    pub(crate) fn check(&mut self, limit: &Limit, cost: f64) -> Result<(), CallError> {
        let meter = self.meter(limit);
        if meter.fits(cost) {
            return Ok(());
        }
        meter.refused += 1;
        self.flags.refused = true;
        Err(CallError::RateLimited)
    }

    /// Charges `cost` to `limit`, or refuses the current call and charges nothing.
    pub(crate) fn take(&mut self, limit: &Limit, cost: f64) -> Result<(), CallError> {
        self.check(limit, cost)?;
        self.meter(limit).charge(cost);
        Ok(())
    }

    pub(crate) fn ban(&mut self, length: Duration) {
        self.banned_until_ms = self.banned_until_ms.max(self.now_ms + millis(length));
        self.recorder.totals.bans += 1;
    }

    pub(crate) fn check_ban(&mut self) -> Result<(), CallError> {
        self.flags.during_ban = self.now_ms < self.banned_until_ms;
        if self.flags.during_ban { Err(CallError::Banned) } else { Ok(()) }
    }

    /// Charges the call to a limit on the whole IP address, and starts a ban if the call does not fit.
    pub(crate) fn admit_ip(&mut self, limit: &Limit, ban: Duration) -> Result<(), CallError> {
        self.check_ban()?;
        self.take(limit, 1.0).map_err(|_| {
            self.ban(ban);
            CallError::Banned
        })
    }

    pub(crate) fn record_cancel(&mut self) {
        self.flags.cancelled = true;
    }

    pub(crate) fn record_rejected_orders(&mut self, count: usize) {
        self.recorder.totals.rejected_orders += count as u64;
    }

    pub(crate) fn stats(&self) -> Stats {
        let limits = self.meters.iter().map(|(name, meter)| (name.clone(), meter.stats(self.now_ms)));
        Stats { limits: limits.collect(), ..self.recorder.stats() }
    }
}
