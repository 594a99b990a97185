//! Enforces a venue's rate limits and bans, and counts the calls that passed or were refused.

use std::collections::BTreeMap;
use std::time::Duration;

use http::HeaderValue;

use crate::error::{CallError, CallResult};
use crate::exchange::bot_name;
use crate::meter::{Limit, Meter};
use crate::stats::StatsRecorder;
use crate::time::millis;
use crate::{Request, Shape, Stats};

/// How the stats count a call.
#[derive(Debug, Default)]
pub(crate) enum Outcome {
    #[default]
    Accepted,
    /// The call was accepted by a venue with a main budget, and used this much of it.
    Weighed(u64),
    /// A limit refused the call, or some orders of its batch.
    Refused,
    DuringBan,
    /// The call began a ban, on a venue that does not count this as a refusal.
    CausedBan,
}

/// What has happened to the current call so far.
#[derive(Debug, Default)]
pub(crate) struct CallRecord {
    pub(crate) outcome: Outcome,
    pub(crate) cancelled: bool,
    reply_headers: Vec<(String, HeaderValue)>,
}

#[derive(Debug, Default)]
pub(crate) struct Enforcer {
    pub(crate) now_ms: u64,
    /// The shape of the windows whose shape the venue does not publish.
    pub(crate) shape: Shape,
    /// What a user has put in place of the size and the period of the venue's weight pool.
    pub(crate) weight_limit: Option<u32>,
    pub(crate) weight_period_ms: Option<u64>,
    pub(crate) banned_until_ms: u64,
    pub(crate) current: CallRecord,
    pub(crate) recorder: StatsRecorder,
    meters: BTreeMap<String, Meter>,
}

impl Enforcer {
    /// Adds the current call to the stats, and returns the headers that were reported for its reply.
    pub(crate) fn finish(&mut self, request: &Request, result: &CallResult) -> Vec<(String, HeaderValue)> {
        let (call, totals) = (std::mem::take(&mut self.current), &mut self.recorder.totals);
        totals.calls += 1;
        totals.cancels += u64::from(call.cancelled);
        match result {
            Err(CallError::Stale | CallError::Early) => totals.stale_signatures += 1,
            Err(CallError::LowNonce | CallError::RepeatedNonce) => totals.nonce_errors += 1,
            _ => {}
        }
        match call.outcome {
            Outcome::Accepted => self.recorder.accept(bot_name(request), 1),
            Outcome::Weighed(weight) => self.recorder.accept(bot_name(request), weight),
            Outcome::Refused => self.recorder.refuse(1),
            Outcome::DuringBan => totals.sent_into_ban += 1,
            Outcome::CausedBan => {}
        }
        call.reply_headers
    }

    /// Adds a header about usage to the reply to the current call.
    pub(crate) fn report(&mut self, name: impl Into<String>, value: impl Into<HeaderValue>) {
        self.current.reply_headers.push((name.into(), value.into()));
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
        self.current.outcome = Outcome::Refused;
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
        if self.now_ms >= self.banned_until_ms {
            return Ok(());
        }
        self.current.outcome = Outcome::DuringBan;
        Err(CallError::Banned)
    }

    /// Charges the call to a limit on the whole IP address, and starts a ban if the call does not fit.
    pub(crate) fn admit_ip(&mut self, limit: &Limit, ban: Duration) -> Result<(), CallError> {
        self.check_ban()?;
        self.take(limit, 1.0).map_err(|_| {
            self.ban(ban);
            CallError::Banned
        })
    }

    pub(crate) fn record_rejected_orders(&mut self, count: usize) {
        self.recorder.totals.rejected_orders += count as u64;
    }

    pub(crate) fn stats(&self) -> Stats {
        let limits = self.meters.iter().map(|(name, meter)| (name.clone(), meter.stats(self.now_ms)));
        Stats { limits: limits.collect(), ..self.recorder.stats() }
    }
}
