//! Enforces the limits that Binance puts on an IP address, and bans an address that ignores them.

use std::collections::HashMap;

use super::Product;
use super::errors::ApiError;
use super::routes::{Budget, Effect, Route};
use super::window::FixedWindow;
use crate::stats::{MAX_WINDOWS, StatsRecorder};
use crate::time::{DAY_MS, MINUTE_MS};

const FIRST_BAN_MS: u64 = 2 * MINUTE_MS;
const MAX_BAN_MS: u64 = 3 * DAY_MS;

// Binance does not publish what causes a ban. The simulator bans after this many refusals within one `Retry-After`, if
// one of two things also holds. Either calls still arrive after those in flight have had time to land, or the count is
// a fifth over the limit, as it was in one recorded ban.
const REFUSALS_BEFORE_BAN: u64 = 10;
const IN_FLIGHT_GRACE_MS: u64 = 1_000;

/// The 429s sent since the current `Retry-After` began.
#[derive(Debug, Default)]
struct RefusalRun {
    since_ms: u64,
    until_ms: u64,
    refusals: u64,
}

#[derive(Debug)]
pub(super) struct IpLimits {
    pub(super) weight: FixedWindow,
    pub(super) outsider_weight: u64,
    pub(super) recorder: StatsRecorder,
    product: Product,
    now_ms: Option<u64>,
    raw_requests: FixedWindow,
    funding: FixedWindow,
    futures_data: FixedWindow,
    endpoints: HashMap<String, FixedWindow>,
    refusal_run: RefusalRun,
    banned_until_ms: u64,
    next_ban_ms: u64,
}

impl IpLimits {
    pub(super) fn new(product: Product) -> Self {
        Self {
            weight: FixedWindow::new(product.weight_per_minute(), MINUTE_MS),
            outsider_weight: 0,
            recorder: StatsRecorder::default(),
            product,
            now_ms: None,
            raw_requests: FixedWindow::new(raw_request_limit(product, Effect::None), 5 * MINUTE_MS),
            funding: FixedWindow::new(500, 5 * MINUTE_MS),
            futures_data: FixedWindow::new(1_000, 5 * MINUTE_MS),
            endpoints: HashMap::new(),
            refusal_run: RefusalRun::default(),
            banned_until_ms: 0,
            next_ban_ms: FIRST_BAN_MS,
        }
    }

    fn now_ms(&self) -> u64 {
        self.now_ms.unwrap_or_default()
    }

    /// Moves the clock to `now_ms`, charging the outsider's traffic one window at a time. Returns the venue's time.
    pub(super) fn advance(&mut self, now_ms: u64) -> u64 {
        let now_ms = now_ms.max(self.now_ms());
        let (period_ms, start_ms) = (self.weight.period_ms, self.weight.start_of(now_ms));
        let remembered_ms = start_ms.saturating_sub(period_ms.saturating_mul(MAX_WINDOWS));
        let mut from_ms = self.now_ms.unwrap_or(start_ms).max(remembered_ms);
        while from_ms < now_ms {
            let to_ms = self.weight.end_of(from_ms).min(now_ms);
            self.recorder.roll(from_ms, period_ms, self.weight.limit);
            self.replay_outsider(from_ms.max(self.banned_until_ms), to_ms);
            from_ms = to_ms;
        }
        self.recorder.roll(now_ms, period_ms, self.weight.limit);
        self.now_ms = Some(now_ms);
        now_ms
    }

    fn replay_outsider(&mut self, from_ms: u64, to_ms: u64) {
        if from_ms >= to_ms {
            return;
        }
        let sent_by =
            |ms: u64| u128::from(ms) * u128::from(self.outsider_weight) / u128::from(self.weight.period_ms);
        let calls = (sent_by(to_ms) - sent_by(from_ms)) as u64;
        let accepted = calls.min(self.weight.room(from_ms));
        self.weight.charge(from_ms, calls);
        self.recorder.outsider(accepted, calls - accepted);
    }

    /// Charges a call to every budget of the address that it draws on, even if one of them refuses it.
    pub(super) fn admit(&mut self, route: &Route, path: &str) -> Result<(), ApiError> {
        let now_ms = self.now_ms();
        self.recorder.totals.calls += 1;
        if now_ms < self.banned_until_ms {
            self.recorder.totals.sent_into_ban += 1;
            return Err(ApiError::banned(self.product, self.banned_until_ms));
        }
        self.raw_requests.limit = raw_request_limit(self.product, route.effect);
        let (by_weight, by_call) = match route.budget {
            Budget::Weight if self.product == Product::Futures => (&mut self.weight, None),
            Budget::Weight => (&mut self.weight, Some(&mut self.raw_requests)),
            Budget::Funding => (&mut self.weight, Some(&mut self.funding)),
            Budget::FuturesData => (&mut self.weight, Some(&mut self.futures_data)),
            Budget::Endpoint => {
                let endpoint = self.endpoints.entry(path.to_owned());
                (endpoint.or_insert_with(|| FixedWindow::new(12_000, MINUTE_MS)), None)
            }
        };
        let charges = [(by_weight, route.weight)].into_iter().chain(by_call.map(|window| (window, 1)));
        let breached =
            charges.filter_map(|(window, cost)| (!window.charge(now_ms, cost)).then(|| window.clone()));
        match breached.max_by_key(|window| window.end_of(now_ms)) {
            Some(window) => Err(self.refuse(&window)),
            None => Ok(()),
        }
    }

    fn refuse(&mut self, breached: &FixedWindow) -> ApiError {
        let now_ms = self.now_ms();
        if now_ms >= self.refusal_run.until_ms {
            self.refusal_run =
                RefusalRun { since_ms: now_ms, until_ms: breached.end_of(now_ms), refusals: 0 };
        }
        let ignored = now_ms - self.refusal_run.since_ms > IN_FLIGHT_GRACE_MS;
        let far_over = breached.count(now_ms) - breached.limit >= breached.limit / 5;
        if self.refusal_run.refusals >= REFUSALS_BEFORE_BAN && (ignored || far_over) {
            self.ban(self.next_ban_ms);
            self.next_ban_ms = (self.next_ban_ms * 2).min(MAX_BAN_MS);
            return ApiError::banned(self.product, self.banned_until_ms);
        }
        self.refusal_run.refusals += 1;
        ApiError::too_much_weight(self.product, breached, now_ms)
    }

    pub(super) fn ban(&mut self, length_ms: u64) {
        self.banned_until_ms = self.banned_until_ms.max(self.now_ms() + length_ms);
        self.refusal_run = RefusalRun::default();
        self.recorder.totals.bans += 1;
    }

    /// Records an admitted call in the stats. If the call turned out to be `free`, its weight is refunded.
    pub(super) fn accept(&mut self, route: &Route, bot: &str, free: bool) {
        if free {
            self.weight.refund(route.weight);
        }
        self.recorder.accept(bot, if free || route.budget == Budget::Endpoint { 0 } else { route.weight });
    }

    pub(super) fn weight_used(&self) -> u64 {
        self.weight.count(self.now_ms())
    }

    pub(super) fn endpoint_used(&self, path: &str) -> u64 {
        self.endpoints.get(path).map_or(0, |window| window.count(self.now_ms()))
    }
}

/// Returns how many calls are allowed in five minutes. Binance.US allows orders and cancels after it has stopped reads.
pub(super) fn raw_request_limit(product: Product, effect: Effect) -> u64 {
    if product == Product::Us && effect == Effect::None { 61_000 } else { 300_000 }
}

/// Returns a window's length as Binance writes it, such as `(10, "SECOND")`.
pub(super) fn interval(window: &FixedWindow) -> (u64, &'static str) {
    [(DAY_MS, "DAY"), (60 * MINUTE_MS, "HOUR"), (MINUTE_MS, "MINUTE")]
        .into_iter()
        .find(|(unit_ms, _)| window.period_ms.is_multiple_of(*unit_ms))
        .map_or((window.period_ms.div_ceil(1000), "SECOND"), |(unit_ms, unit)| {
            (window.period_ms / unit_ms, unit)
        })
}

/// Returns a window's length as it appears at the end of a usage header's name, such as `10s`.
pub(super) fn header_suffix(window: &FixedWindow) -> String {
    let (count, unit) = interval(window);
    format!("{count}{}", unit[..1].to_lowercase())
}
