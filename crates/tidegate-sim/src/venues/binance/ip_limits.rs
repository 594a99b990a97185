//! Enforces the limits that Binance puts on an IP address, and bans an address that ignores them.

use std::collections::HashMap;
use std::time::Duration;

use super::routes::{Budget, Effect, Route, UsageHeader};
use super::window::FixedWindow;
use super::{Product, errors};
use crate::stats::MAX_WINDOWS;
use crate::venues::prelude::*;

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
    /// How many bans there had been when the run began. Any further ban ends the run.
    bans: u64,
}

#[derive(Debug)]
pub(super) struct IpLimits {
    pub(super) weight: FixedWindow,
    pub(super) outsider_weight: u64,
    product: Product,
    /// The time up to which the outsider's traffic has been charged.
    replayed_ms: Option<u64>,
    raw_requests: FixedWindow,
    funding: FixedWindow,
    futures_data: FixedWindow,
    endpoints: HashMap<String, FixedWindow>,
    refusal_run: RefusalRun,
    next_ban_ms: u64,
}

impl IpLimits {
    pub(super) fn new(product: Product) -> Self {
        Self {
            weight: FixedWindow::new(product.weight_per_minute(), MINUTE_MS),
            outsider_weight: 0,
            product,
            replayed_ms: None,
            raw_requests: FixedWindow::new(raw_request_limit(product, Effect::None), 5 * MINUTE_MS),
            funding: FixedWindow::new(500, 5 * MINUTE_MS),
            futures_data: FixedWindow::new(1_000, 5 * MINUTE_MS),
            endpoints: HashMap::new(),
            refusal_run: RefusalRun::default(),
            next_ban_ms: FIRST_BAN_MS,
        }
    }

    /// Charges the outsider's traffic up to the enforcer's time, one window at a time.
    pub(super) fn advance(&mut self, enforcer: &mut Enforcer) {
        let (now_ms, period_ms) = (enforcer.now_ms, self.weight.period_ms);
        let sent_by = |ms: u64| u128::from(ms) * u128::from(self.outsider_weight) / u128::from(period_ms);
        let start_ms = self.weight.start_of(now_ms);
        let remembered_ms = start_ms.saturating_sub(period_ms.saturating_mul(MAX_WINDOWS));
        let mut from_ms = self.replayed_ms.replace(now_ms).unwrap_or(start_ms).max(remembered_ms);
        while from_ms < now_ms {
            let to_ms = self.weight.end_of(from_ms).min(now_ms);
            let calls = sent_by(to_ms).saturating_sub(sent_by(from_ms.max(enforcer.banned_until_ms))) as u64;
            let accepted = calls.min(self.weight.room(from_ms));
            self.weight.charge(from_ms, calls);
            enforcer.recorder.roll(from_ms, period_ms, self.weight.limit);
            enforcer.recorder.outsider(accepted, calls - accepted);
            from_ms = to_ms;
        }
        enforcer.recorder.roll(now_ms, period_ms, self.weight.limit);
    }

    /// Charges a call to every budget of the address that it draws on, even if one of them refuses it.
    pub(super) fn admit(
        &mut self,
        enforcer: &mut Enforcer,
        route: &Route,
        path: &str,
    ) -> Result<(), CallError> {
        enforcer.check_ban().map_err(|_| errors::banned(enforcer, self.product))?;
        let now_ms = enforcer.now_ms;
        self.raw_requests.limit = raw_request_limit(self.product, route.effect);
        let (by_weight, by_call) = match route.budget {
            Budget::Weight if self.product.is_derivatives() => (&mut self.weight, None),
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
        let longest = breached.max_by_key(|window| window.end_of(now_ms));
        longest.map_or(Ok(()), |window| Err(self.refuse(enforcer, &window)))
    }

    fn refuse(&mut self, enforcer: &mut Enforcer, breached: &FixedWindow) -> CallError {
        let (now_ms, bans, run) = (enforcer.now_ms, enforcer.recorder.totals.bans, &mut self.refusal_run);
        if now_ms >= run.until_ms || bans != run.bans {
            *run = RefusalRun { since_ms: now_ms, until_ms: breached.end_of(now_ms), refusals: 0, bans };
        }
        let ignored = now_ms - run.since_ms > IN_FLIGHT_GRACE_MS;
        let far_over = breached.count(now_ms) - breached.limit >= breached.limit / 5;
        if run.refusals >= REFUSALS_BEFORE_BAN && (ignored || far_over) {
            enforcer.ban(Duration::from_millis(self.next_ban_ms));
            enforcer.current.outcome = Outcome::CausedBan;
            self.next_ban_ms = (self.next_ban_ms * 2).min(MAX_BAN_MS);
            return errors::banned(enforcer, self.product);
        }
        run.refusals += 1;
        errors::too_much_weight(enforcer, self.product, breached)
    }

    /// Adds the address's usage to the reply to the current call.
    pub(super) fn report(&self, enforcer: &mut Enforcer, route: &Route, path: &str) {
        let (name, used) = (self.weight.header("x-mbx-used-weight"), self.weight.count(enforcer.now_ms));
        match route.usage_header {
            UsageHeader::Weight => enforcer.report(name, used),
            UsageHeader::MinusOne => enforcer.report(name, -1),
            UsageHeader::Wrong => enforcer.report(name, route.weight),
            UsageHeader::Endpoint => {
                let used = self.endpoints.get(path).map_or(0, |window| window.count(enforcer.now_ms));
                enforcer.report("x-sapi-used-ip-weight-1m", used);
            }
            UsageHeader::Nothing => {}
        }
        if route.usage_header == UsageHeader::Weight && !self.product.is_derivatives() {
            enforcer.report("x-mbx-used-weight", used);
        }
    }
}

/// Returns how many calls are allowed in five minutes. Binance.US allows orders and cancels after it has stopped reads.
pub(super) fn raw_request_limit(product: Product, effect: Effect) -> u64 {
    if product == Product::Us && effect == Effect::None { 61_000 } else { 300_000 }
}
