//! Simulates Binance, following its documentation. `docs/venues/binance.md` lists what is assumed where that is silent.

mod auth;
mod call;
mod errors;
mod ip_limits;
mod listings;
mod market_data;
mod options;
mod order_events;
mod order_views;
mod orders;
mod portfolio;
mod routes;
mod sockets;
mod wallet;
mod window;

use std::collections::HashMap;
use std::time::Duration;

pub use self::auth::sign;
use self::call::{Call, Context};
use self::ip_limits::IpLimits;
use self::routes::{Budget, Effect, Route};
use self::window::FixedWindow;
use super::{BuildResult, VenueOptions, with_tier};
use crate::time::millis;
use crate::venues::prelude::*;

/// Which of Binance's hosts to simulate. Each has budgets of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    /// Spot, at `/api` and `/sapi`.
    Spot,
    /// USD-M and COIN-M on shared budgets: `/fapi`, `/dapi` and `/futures/data`.
    Futures,
    /// Binance.US, which is like spot except that orders and cancels cost their weight even when they succeed.
    Us,
    /// Portfolio Margin, at `/papi`.
    Portfolio,
    /// Options, at `/eapi`.
    Options,
}

impl Product {
    /// Returns the published weight limit for one minute.
    pub fn weight_per_minute(self) -> u64 {
        match self {
            Self::Spot | Self::Us | Self::Portfolio => 6_000,
            Self::Futures => 2_400,
            Self::Options => 400,
        }
    }

    /// Whether it counts calls and words its refusals as futures does, and not as spot does.
    fn is_derivatives(self) -> bool {
        !matches!(self, Self::Spot | Self::Us)
    }

    /// Whether the stats have its use under `limits`, besides the weight under `windows`.
    fn lists_limits(self) -> bool {
        matches!(self, Self::Portfolio | Self::Options)
    }

    fn order_limits(self) -> Vec<FixedWindow> {
        match self {
            Self::Futures => vec![FixedWindow::new(300, 10_000), FixedWindow::new(1_200, 60_000)],
            Self::Spot | Self::Us => {
                vec![FixedWindow::new(100, 10_000), FixedWindow::new(200_000, 86_400_000)]
            }
            Self::Portfolio => vec![FixedWindow::new(1_200, 60_000)],
            Self::Options => vec![FixedWindow::new(30, 10_000), FixedWindow::new(100, 60_000)],
        }
    }
}

/// Creates the exchange for `tidegate sim`.
pub(super) fn build(product: Product, options: &VenueOptions) -> BuildResult {
    let limit = options.weight_limit.unwrap_or(product.weight_per_minute());
    let window = options.weight_window.unwrap_or(Duration::from_secs(60));
    let outsider = limit.saturating_mul(options.outsider_percent) / 100;
    with_tier(Binance::new(product).weight_limit(limit, window).outsider(outsider), options)
}

/// Binance, as seen from one IP address. Any API key is an account, and its secret is [`SECRET`].
pub type Binance = Venue<BinanceRules>;

#[derive(Debug)]
pub struct BinanceRules {
    product: Product,
    ip_limits: IpLimits,
    order_counts: HashMap<String, Vec<FixedWindow>>,
    /// Each account's own budget on each `/sapi` endpoint that has one.
    endpoint_weights: HashMap<String, FixedWindow>,
    changed_weights: HashMap<String, u64>,
}

impl Binance {
    /// Creates a venue with the published limits.
    pub fn new(product: Product) -> Self {
        let (order_counts, endpoint_weights, changed_weights) = Default::default();
        let ip_limits = IpLimits::new(product);
        let rules = BinanceRules { product, ip_limits, order_counts, endpoint_weights, changed_weights };
        let mut state = VenueState::default();
        state.traders.has_lone_keys = true;
        Self { rules, state }
    }

    /// Replaces the main weight budget. The usage header is named after the window, so 10 s gives
    /// `x-mbx-used-weight-10s`.
    #[must_use]
    pub fn weight_limit(mut self, limit: u64, window: Duration) -> Self {
        self.rules.ip_limits.weight = FixedWindow::new(limit, millis(window));
        self
    }

    /// Adds an outsider: someone else on the same IP address, who makes calls of weight 1 evenly through every window.
    /// An outsider's call that does not fit is counted as refused, but never causes a ban.
    #[must_use]
    pub fn outsider(mut self, weight_per_window: u64) -> Self {
        self.rules.ip_limits.outsider_weight = weight_per_window;
        self
    }

    /// Makes every later call to `path` weigh `weight`, whatever its parameters.
    pub fn set_weight(&mut self, path: &str, weight: u64) {
        self.rules.changed_weights.insert(path.to_owned(), weight);
    }

    /// Returns the number of open orders in all accounts.
    pub fn open_orders(&self) -> usize {
        self.state.traders.accounts().map(|(_, account)| account.open_count()).sum()
    }
}

/// The names and values of the reply headers that report an account's usage. They follow the IP address's.
type Usage = Vec<(String, u64)>;

impl VenueRules for BinanceRules {
    type Tier = ();
    const HAS_BANS: bool = true;
    const STREAM_PROTOCOL: Option<&StreamProtocol> = Some(&sockets::SPOT);
    const REPLY: fn(&Request, u64, CallResult) -> Response = errors::reply;
    const SIGN: fn(Signer<'_>) = auth::sign_call;

    fn serve(&mut self, venue: &mut VenueState, request: &Request) -> CallResult {
        let (path, params) = (request.uri().path(), Params::of(request));
        let (segment, mut route) = routes::find(self.product, request.method().as_str(), path, &params);
        route.weight = self.changed_weights.get(path).copied().unwrap_or(route.weight);

        let mut usage = Usage::new();
        let result = self.ip_limits.admit(&mut venue.enforcer, &route, path).and_then(|()| {
            let verify = || auth::verify(request, &params, venue.enforcer.now_ms, segment == Segment::Spot);
            let key = route.is_signed.then(verify).transpose()?;
            let unsigned_key = header(request, "x-mbx-apikey").filter(|_| key.is_none()).map(str::to_owned);
            let weight_limit = self.ip_limits.weight.clone();
            let context = Context { product: self.product, segment, weight_limit, unsigned_key };
            self.run(&mut venue.call(request, &params, key, context)?, &route, &mut usage)
        });
        self.record(&mut venue.enforcer, &route, &result);
        self.ip_limits.report(&mut venue.enforcer, &route, path);
        for (name, count) in usage {
            venue.enforcer.report(name, count);
        }
        if self.product == Product::Options { options::translate(result) } else { result }
    }

    fn stream_protocol(&self) -> Option<&'static StreamProtocol> {
        match self.product {
            Product::Spot | Product::Us => Self::STREAM_PROTOCOL,
            Product::Futures => Some(&sockets::FUTURES),
            Product::Portfolio | Product::Options => None,
        }
    }

    fn advance(&mut self, enforcer: &mut Enforcer) {
        self.ip_limits.advance(enforcer);
    }
}

impl BinanceRules {
    /// Applies the account's limits to a call that has passed the IP address's, and runs its route.
    fn run(&mut self, call: &mut Call<'_>, route: &Route, usage: &mut Usage) -> CallResult {
        let (now_ms, is_derivatives) = (call.now_ms, self.product.is_derivatives());
        if let Some(weight) = route.account_weight {
            let budget = self.endpoint_weights.entry(call.trader.limit_name(call.path));
            let budget = budget.or_insert_with(|| FixedWindow::new(180_000, 60_000));
            let fits = budget.charge(now_ms, weight);
            usage.push((budget.header("x-sapi-used-uid-weight"), budget.count(now_ms)));
            if !fits {
                return Err(errors::too_much_weight(call.enforcer, self.product, budget));
            }
        }
        let Effect::Places(counts) = route.effect else { return (route.handler)(call) };

        let windows = self.order_counts.entry(call.trader.limit_name("orders"));
        let windows = windows.or_insert_with(|| self.product.order_limits());
        let full = windows.iter().zip(counts).find(|(window, count)| window.room(now_ms) < *count);
        let refusal = full.map(|(window, _)| errors::too_many_orders(self.product, window));
        // Futures charges a refused order too, and spot does not.
        let (is_accepted, is_charged) = (refusal.is_none(), refusal.is_none() || is_derivatives);
        let result = refusal.map_or_else(|| (route.handler)(call), Err);
        // Spot counts only unfilled orders, and reports the count only on success.
        let has_filled =
            call.account().all_orders().next_back().is_some_and(|order| order.status == Status::Filled);
        let is_free = !is_derivatives && result.is_ok() && has_filled;
        for (window, count) in windows.iter_mut().zip(counts) {
            window.charge(now_ms, if is_charged && !is_free { count } else { 0 });
            if is_accepted && self.product.lists_limits() {
                window.record(call.enforcer, call.trader.limit_name(&window.header("orders")), count);
            }
            if result.is_ok() || is_derivatives {
                usage.push((window.header("x-mbx-order-count"), window.count(now_ms)));
            }
        }
        result
    }

    /// Decides how the stats count a call, and refunds the weight of one that turned out to be free.
    fn record(&mut self, enforcer: &mut Enforcer, route: &Route, result: &CallResult) {
        match result {
            Err(CallError::Native(418, ..)) => {}
            Err(CallError::Native(429, ..)) => enforcer.current.outcome = Outcome::Refused,
            _ => {
                let is_free = result.is_ok() && self.product == Product::Spot && route.effect != Effect::None;
                if is_free {
                    self.ip_limits.weight.refund(route.weight);
                }
                let weight = if is_free || route.budget == Budget::Endpoint { 0 } else { route.weight };
                enforcer.current.outcome = Outcome::Weighed(weight);
                if self.product.lists_limits() {
                    self.ip_limits.weight.record(enforcer, "weight".to_owned(), weight);
                }
                enforcer.current.cancelled = result.is_ok() && route.effect == Effect::Cancels;
                let is_rejected = result.is_err() && matches!(route.effect, Effect::Places(_));
                enforcer.record_rejected_orders(is_rejected.into());
            }
        }
    }
}
