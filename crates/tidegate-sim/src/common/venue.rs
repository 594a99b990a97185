//! Implements [`Exchange`] once for every venue that describes itself through [`VenueRules`].

use std::time::Duration;

use super::call::Call;
use super::enforcer::Enforcer;
use super::signer::Signer;
use super::trader::Traders;
use crate::error::{CallError, CallResult};
use crate::exchange::{hidden_from_ms, set_header};
use crate::market::Market;
use crate::params::Params;
use crate::time::millis;
use crate::{EventCursor, Exchange, OrderEvent, Request, Response, Shape, Stats, StreamProtocol, Trading};

/// What one venue does differently from the others. The implementing type holds any state of its own.
pub(crate) trait VenueRules: Send {
    /// The limits that depend on an account's tier.
    type Tier: Copy + 'static;
    /// The tiers by name, with the default first.
    const TIERS: &[(&str, Self::Tier)] = &[];
    const HAS_BANS: bool = false;
    /// Whether `Enforcer::weight_limit` and `Enforcer::weight_period_ms` change one of its limits.
    const HAS_WEIGHT: bool = false;
    const STREAM_PROTOCOL: Option<&StreamProtocol>;
    /// Puts the result of a request into the venue's envelope, at a time in milliseconds.
    const REPLY: fn(&Request, u64, CallResult) -> Response;
    /// Signs a request as a client of the venue would.
    const SIGN: fn(Signer<'_>);

    /// Authenticates a request, charges it to its limits and runs its route.
    fn serve(&mut self, venue: &mut VenueState, request: &Request) -> CallResult;

    fn tier(venue: &VenueState) -> Self::Tier {
        Self::TIERS[venue.tier_index].1
    }

    fn stream_protocol(&self) -> Option<&'static StreamProtocol> {
        Self::STREAM_PROTOCOL
    }

    /// Brings `Stats::windows` up to the enforcer's time. A venue with no main budget counts its calls by the second.
    fn advance(&mut self, enforcer: &mut Enforcer) {
        enforcer.recorder.roll(enforcer.now_ms, 1_000, 0);
    }
}

/// The state that every venue has.
#[derive(Debug, Default)]
pub(crate) struct VenueState {
    pub(crate) enforcer: Enforcer,
    pub(crate) traders: Traders,
    market: Market,
    tier_index: usize,
}

impl VenueState {
    /// Begins a call by the owner of a verified `key`, or with `None` a public call.
    pub(crate) fn call<'a, T>(
        &'a mut self,
        request: &'a Request,
        params: &'a Params,
        key: Option<&str>,
        context: T,
    ) -> Result<Call<'a, T>, CallError> {
        let Self { enforcer, traders, market, .. } = self;
        let (now_ms, path, trader) = (enforcer.now_ms, request.uri().path(), traders.of(key)?);
        for account in &mut trader.accounts {
            account.hidden_from_ms = hidden_from_ms(request, now_ms);
            account.catch_up(market, now_ms);
        }
        Ok(Call { now_ms, market, path, params, items: Vec::new(), enforcer, trader, context })
    }
}

/// A simulated exchange that follows the rules `R`. All of its callers count as one IP address.
#[derive(Debug, Default)]
pub struct Venue<R> {
    pub(crate) rules: R,
    pub(crate) state: VenueState,
}

impl<R: Default> Venue<R> {
    /// Creates the venue with its default tier and sliding windows.
    pub fn new() -> Self {
        Self::default()
    }
}

#[expect(private_bounds, reason = "only this crate defines venues")]
impl<R: VenueRules> Venue<R> {
    /// Sets the shape of the windows whose shape the venue does not publish.
    #[must_use]
    pub fn shape(mut self, shape: Shape) -> Self {
        self.state.enforcer.shape = shape;
        self
    }

    /// Sets every account's tier. The error for an unknown tier lists them all.
    ///
    /// # Errors
    ///
    /// If the venue has no tier of that name.
    pub fn tier(self, name: &str) -> Result<Self, String> {
        let names: Vec<&str> = R::TIERS.iter().map(|(name, _)| *name).collect();
        match names.iter().position(|tier| tier.eq_ignore_ascii_case(name)) {
            Some(tier_index) => Ok(Self { state: VenueState { tier_index, ..self.state }, ..self }),
            None if names.is_empty() => Err(format!("this venue has no tiers; leave out --tier {name}")),
            None => Err(format!("there is no tier {name}; choose from {}", names.join(", "))),
        }
    }
}

impl<R: VenueRules> Exchange for Venue<R> {
    fn handle(&mut self, now: Duration, request: &Request) -> Response {
        self.advance(now);
        let result = self.rules.serve(&mut self.state, request);
        let enforcer = &mut self.state.enforcer;
        let headers = enforcer.finish(request, &result);
        let mut reply = R::REPLY(request, enforcer.now_ms, result);
        for (name, value) in headers {
            set_header(&mut reply, &name, value);
        }
        reply
    }

    fn sign(&self, request: &mut Request, key: &str, now: Duration, deadline: Option<Duration>) {
        R::SIGN(Signer { request, key, now_ms: millis(now), deadline_ms: deadline.map(millis) });
    }

    fn stream_protocol(&self) -> Option<&'static StreamProtocol> {
        self.rules.stream_protocol()
    }

    fn stats(&self) -> Stats {
        let accounts = self.state.traders.accounts();
        let duplicate_orders = accounts.map(|(_, account)| account.duplicate_orders).sum();
        Stats { duplicate_orders, ..self.state.enforcer.stats() }
    }

    fn advance(&mut self, now: Duration) {
        let enforcer = &mut self.state.enforcer;
        enforcer.now_ms = enforcer.now_ms.max(millis(now));
        self.rules.advance(enforcer);
    }

    fn trading(&mut self, now: Duration) -> Trading {
        self.advance(now);
        let VenueState { enforcer, traders, market, .. } = &mut self.state;
        for account in traders.accounts_mut() {
            account.catch_up(market, enforcer.now_ms);
        }
        Trading::of(traders.accounts())
    }

    fn order_events(&mut self, now: Duration, cursor: &mut EventCursor) -> Vec<OrderEvent> {
        self.advance(now);
        let VenueState { enforcer, traders, market, .. } = &mut self.state;
        let Ok(trader) = traders.of(Some(&cursor.key)) else { return Vec::new() };
        let mut events = Vec::new();
        for (account, seen) in trader.accounts.iter_mut().zip(&mut cursor.seen) {
            account.catch_up(market, enforcer.now_ms);
            events.extend(account.events.read(seen));
        }
        events
    }

    fn set_price(&mut self, now: Duration, coin: &str, price: Option<f64>) -> bool {
        self.advance(now);
        let VenueState { enforcer, traders, market, .. } = &mut self.state;
        let before = market.clone();
        let is_set = market.set(enforcer.now_ms, coin, price);
        for account in traders.accounts_mut().filter(|_| is_set) {
            account.catch_up(&before, enforcer.now_ms);
            account.match_all(market, enforcer.now_ms);
        }
        is_set
    }

    fn ban(&mut self, now: Duration, length: Duration) -> bool {
        if R::HAS_BANS {
            self.advance(now);
            self.state.enforcer.ban(length);
        }
        R::HAS_BANS
    }
}
