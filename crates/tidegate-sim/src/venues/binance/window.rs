//! Counts use in a fixed window that is aligned to the clock, as all of Binance's limits are.

use crate::venues::prelude::*;

#[derive(Clone, Debug)]
pub(super) struct FixedWindow {
    pub(super) limit: u64,
    pub(super) period_ms: u64,
    start_ms: u64,
    count: u64,
}

impl FixedWindow {
    pub(super) fn new(limit: u64, period_ms: u64) -> Self {
        Self { limit, period_ms: period_ms.max(1), start_ms: 0, count: 0 }
    }

    pub(super) fn start_of(&self, now_ms: u64) -> u64 {
        now_ms - now_ms % self.period_ms
    }

    pub(super) fn end_of(&self, now_ms: u64) -> u64 {
        self.start_of(now_ms).saturating_add(self.period_ms)
    }

    pub(super) fn count(&self, now_ms: u64) -> u64 {
        if self.start_of(now_ms) == self.start_ms { self.count } else { 0 }
    }

    pub(super) fn room(&self, now_ms: u64) -> u64 {
        self.limit.saturating_sub(self.count(now_ms))
    }

    /// Charges `cost` even if it does not fit, and returns whether it did fit.
    pub(super) fn charge(&mut self, now_ms: u64, cost: u64) -> bool {
        self.count = self.count(now_ms).saturating_add(cost);
        self.start_ms = self.start_of(now_ms);
        self.count <= self.limit
    }

    /// Shows an accepted cost in the stats' `limits`, under `name`.
    pub(super) fn record(&self, enforcer: &mut Enforcer, name: String, cost: u64) {
        let size = self.limit.try_into().unwrap_or(u32::MAX);
        enforcer.meter(&Limit::window(name, size, self.period_ms, Shape::Fixed)).charge(cost as f64);
    }

    pub(super) fn refund(&mut self, cost: u64) {
        self.count = self.count.saturating_sub(cost);
    }

    /// Returns the window's length as Binance writes it, such as `(10, "SECOND")`.
    pub(super) fn interval(&self) -> (u64, &'static str) {
        let units = [(DAY_MS, "DAY"), (HOUR_MS, "HOUR"), (MINUTE_MS, "MINUTE")];
        let whole = units.into_iter().find(|(unit_ms, _)| self.period_ms.is_multiple_of(*unit_ms));
        let (unit_ms, unit) = whole.unwrap_or((1000, "SECOND"));
        (self.period_ms.div_ceil(unit_ms), unit)
    }

    /// Returns the name of the header that reports this window, which is `prefix` and a length such as `-10s`.
    pub(super) fn header(&self, prefix: &str) -> String {
        let (count, unit) = self.interval();
        format!("{prefix}-{count}{}", unit[..1].to_lowercase())
    }
}
