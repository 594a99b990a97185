//! Simulates Binance, following its documentation. `docs/simulator.md` lists what is assumed where that is silent.

mod auth;
mod call;
mod errors;
mod ip_limits;
mod listings;
mod market_data;
mod order_views;
mod orders;
mod routes;
mod sockets;
mod wallet;
mod window;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

pub use self::auth::sign;
use self::call::{ApiResult, Call};
use self::errors::ApiError;
use self::ip_limits::{IpLimits, header_suffix};
use self::routes::{Effect, Handler, Route, UsageHeader};
use self::window::FixedWindow;
use super::{BuildResult, VenueOptions};
use crate::account::{Account, set_price};
use crate::common::Signer;
use crate::exchange::{bot_name, hidden_from_ms, json_reply, set_header};
use crate::market::{Market, Segment};
use crate::params::Params;
use crate::time::millis;
use crate::{Exchange, Request, Response, Stats, StreamProtocol, Trading};

/// How many API keys the venue accepts. Any further key is refused as invalid.
const MAX_USERS: usize = 10_000;

/// Which of Binance's hosts to simulate. Each has budgets of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    /// Spot, at `/api` and `/sapi`.
    Spot,
    /// USD-M and COIN-M on shared budgets: `/fapi`, `/dapi` and `/futures/data`.
    Futures,
    /// Binance.US, which is like spot except that orders and cancels cost their weight even when they succeed.
    Us,
}

impl Product {
    /// Returns the published weight limit for one minute.
    pub fn weight_per_minute(self) -> u64 {
        if self == Self::Futures { 2_400 } else { 6_000 }
    }

    fn order_limits(self) -> [FixedWindow; 2] {
        match self {
            Self::Futures => [FixedWindow::new(300, 10_000), FixedWindow::new(1_200, 60_000)],
            Self::Spot | Self::Us => [FixedWindow::new(100, 10_000), FixedWindow::new(200_000, 86_400_000)],
        }
    }
}

/// Creates the exchange for `tidegate sim`.
pub(super) fn build(product: Product, options: &VenueOptions) -> BuildResult {
    if let Some(name) = &options.tier {
        return Err(format!("this venue has no tiers; leave out --tier {name}"));
    }
    let limit = options.weight_limit.unwrap_or(product.weight_per_minute());
    let window = options.weight_window.unwrap_or(Duration::from_secs(60));
    let outsider = limit.saturating_mul(options.outsider_percent) / 100;
    Ok(Box::new(Binance::new(product).weight_limit(limit, window).outsider(outsider)))
}

/// The order counts, budgets and accounts of one API key.
#[derive(Debug)]
struct User {
    order_counts: [FixedWindow; 2],
    /// The account's own budget on each `/sapi` endpoint that has one.
    endpoint_weights: HashMap<String, FixedWindow>,
    accounts: BTreeMap<Segment, Account>,
}

/// Binance, as seen from one IP address. Any API key is an account, and its secret is [`SECRET`](crate::SECRET).
#[derive(Debug)]
pub struct Binance {
    product: Product,
    ip_limits: IpLimits,
    market: Market,
    users: HashMap<String, User>,
    changed_weights: HashMap<String, u64>,
}

impl Binance {
    /// Creates a venue with the published limits.
    pub fn new(product: Product) -> Self {
        Self {
            product,
            ip_limits: IpLimits::new(product),
            market: Market::default(),
            users: HashMap::new(),
            changed_weights: HashMap::new(),
        }
    }

    /// Replaces the main weight budget. The usage header is named after the window, so 10 s gives
    /// `x-mbx-used-weight-10s`.
    #[must_use]
    pub fn weight_limit(mut self, limit: u64, window: Duration) -> Self {
        self.ip_limits.weight = FixedWindow::new(limit, millis(window));
        self
    }

    /// Adds an outsider: someone else on the same IP address, who makes calls of weight 1 evenly through every window.
    /// An outsider's call that does not fit is counted as refused, but never causes a ban.
    #[must_use]
    pub fn outsider(mut self, weight_per_window: u64) -> Self {
        self.ip_limits.outsider_weight = weight_per_window;
        self
    }

    /// Makes every later call to `path` weigh `weight`, whatever its parameters.
    pub fn set_weight(&mut self, path: &str, weight: u64) {
        self.changed_weights.insert(path.to_owned(), weight);
    }

    /// Returns the number of open orders in all accounts.
    pub fn open_orders(&self) -> usize {
        self.accounts().map(Account::open_count).sum()
    }

    fn accounts(&self) -> impl Iterator<Item = &Account> {
        self.users.values().flat_map(|user| user.accounts.values())
    }

    /// Handles a call that has passed the IP address's limits: authenticates it, applies the account's limits and runs
    /// its route.
    fn serve(&mut self, route: &Route, call: &Call, request: &Request, usage: &mut Usage) -> ApiResult {
        let handler = match route.handler {
            Handler::Public(handler) => return handler(call),
            Handler::Signed(handler) => handler,
        };
        let key = auth::verify(request, call)?;
        if self.users.len() >= MAX_USERS && !self.users.contains_key(key) {
            return Err(ApiError::invalid_key());
        }
        let user = self.users.entry(key.to_owned()).or_insert_with(|| User {
            order_counts: self.product.order_limits(),
            endpoint_weights: HashMap::new(),
            accounts: BTreeMap::new(),
        });
        if let Some(weight) = route.account_weight {
            let budget = user.endpoint_weights.entry(request.uri().path().to_owned());
            let budget = budget.or_insert_with(|| FixedWindow::new(180_000, 60_000));
            let fits = budget.charge(call.now_ms, weight);
            usage.push(("x-sapi-used-uid-weight-1m".to_owned(), budget.count(call.now_ms)));
            if !fits {
                return Err(ApiError::too_much_weight(self.product, budget, call.now_ms));
            }
        }
        let account = user.accounts.entry(call.segment).or_insert_with(|| Account::new(call.segment));
        account.catch_up(&call.market, call.now_ms);
        account.hidden_from_ms = hidden_from_ms(request, call.now_ms);
        let Effect::Places(counts) = route.effect else { return handler(call, account) };

        let is_futures = self.product == Product::Futures;
        let open_before = account.open_count();
        let result = count_orders(self.product, &mut user.order_counts, counts, call.now_ms)
            .and_then(|()| handler(call, account));
        let filled = result.is_ok() && account.open_count() == open_before;
        for window in &mut user.order_counts {
            // Spot counts only unfilled orders, and reports the count only on success.
            if filled && !is_futures {
                window.refund(1);
            }
            if result.is_ok() || is_futures {
                usage.push((
                    format!("x-mbx-order-count-{}", header_suffix(window)),
                    window.count(call.now_ms),
                ));
            }
        }
        result
    }

    fn record(&mut self, route: &Route, request: &Request, result: &ApiResult) {
        match result {
            Err(error) if error.status == 418 => {}
            Err(error) if error.status == 429 => self.ip_limits.recorder.refuse(1),
            _ => {
                let free = result.is_ok() && self.product == Product::Spot && route.effect != Effect::None;
                self.ip_limits.accept(route, bot_name(request), free);
                let totals = &mut self.ip_limits.recorder.totals;
                totals.cancels += u64::from(result.is_ok() && route.effect == Effect::Cancels);
                let is_placement = matches!(route.effect, Effect::Places(_));
                totals.rejected_orders += u64::from(is_placement && result.is_err());
                totals.stale_signatures += u64::from(result.as_ref().is_err_and(ApiError::is_stale));
            }
        }
    }

    fn report_weight(&self, route: &Route, path: &str, reply: &mut Response) {
        let used = self.ip_limits.weight_used();
        let name = format!("x-mbx-used-weight-{}", header_suffix(&self.ip_limits.weight));
        match route.usage_header {
            UsageHeader::Weight => set_header(reply, &name, used),
            UsageHeader::MinusOne => set_header(reply, &name, -1),
            UsageHeader::Wrong => set_header(reply, &name, route.weight),
            UsageHeader::Endpoint => {
                set_header(reply, "x-sapi-used-ip-weight-1m", self.ip_limits.endpoint_used(path))
            }
            UsageHeader::Nothing => {}
        }
        if route.usage_header == UsageHeader::Weight && self.product != Product::Futures {
            set_header(reply, "x-mbx-used-weight", used);
        }
    }
}

fn accounts_mut(users: &mut HashMap<String, User>) -> impl Iterator<Item = &mut Account> {
    users.values_mut().flat_map(|user| user.accounts.values_mut())
}

/// The names and values of the reply headers that report an account's usage.
type Usage = Vec<(String, u64)>;

/// Charges a placement to the short and long order counts, or refuses it. Futures charges a refused order too, and spot
/// does not.
fn count_orders(
    product: Product,
    windows: &mut [FixedWindow; 2],
    counts: [u64; 2],
    now_ms: u64,
) -> Result<(), ApiError> {
    let full = windows.iter().zip(counts).find(|(window, count)| window.room(now_ms) < *count);
    let refusal = full.map(|(window, _)| ApiError::too_many_orders(product, window));
    if refusal.is_none() || product == Product::Futures {
        for (window, count) in windows.iter_mut().zip(counts) {
            window.charge(now_ms, count);
        }
    }
    refusal.map_or(Ok(()), Err)
}

impl Exchange for Binance {
    fn handle(&mut self, now: Duration, request: &Request) -> Response {
        let now_ms = self.ip_limits.advance(millis(now));
        let path = request.uri().path();
        let params = Params::of(request);
        let (segment, mut route) = routes::find(self.product, request.method().as_str(), path, &params);
        route.weight = self.changed_weights.get(path).copied().unwrap_or(route.weight);
        let (product, market, weight_limit) =
            (self.product, self.market.clone(), self.ip_limits.weight.clone());
        let is_algo = path.contains("algo") || path.contains("Algo");
        let call = Call { product, segment, is_algo, now_ms, market, params, weight_limit };

        let mut usage = Usage::new();
        let result =
            self.ip_limits.admit(&route, path).and_then(|()| self.serve(&route, &call, request, &mut usage));
        self.record(&route, request, &result);
        let mut reply = match result {
            Ok(body) => json_reply(now_ms, 200, body),
            Err(error) => error.reply(now_ms),
        };
        self.report_weight(&route, path, &mut reply);
        for (name, count) in usage {
            set_header(&mut reply, &name, count);
        }
        reply
    }

    fn sign(&self, request: &mut Request, key: &str, now: Duration, deadline: Option<Duration>) {
        auth::sign_call(Signer { request, key, now_ms: millis(now), deadline_ms: deadline.map(millis) });
    }

    fn stream_protocol(&self) -> Option<&'static StreamProtocol> {
        Some(if self.product == Product::Futures { &sockets::FUTURES } else { &sockets::SPOT })
    }

    fn stats(&self) -> Stats {
        let duplicate_orders = self.accounts().map(|account| account.duplicate_orders).sum();
        Stats { duplicate_orders, ..self.ip_limits.recorder.stats() }
    }

    fn advance(&mut self, now: Duration) {
        self.ip_limits.advance(millis(now));
    }

    fn trading(&mut self, now: Duration) -> Trading {
        let now_ms = self.ip_limits.advance(millis(now));
        for account in accounts_mut(&mut self.users) {
            account.catch_up(&self.market, now_ms);
        }
        let users = self.users.iter();
        Trading::of(users.flat_map(|(key, user)| user.accounts.values().map(|account| (&**key, account))))
    }

    fn set_price(&mut self, now: Duration, coin: &str, price: Option<f64>) -> bool {
        let now_ms = self.ip_limits.advance(millis(now));
        set_price(&mut self.market, accounts_mut(&mut self.users), now_ms, coin, price)
    }

    fn ban(&mut self, now: Duration, length: Duration) -> bool {
        self.advance(now);
        self.ip_limits.ban(millis(length));
        true
    }
}
