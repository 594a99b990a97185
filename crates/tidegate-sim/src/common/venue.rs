//! Implements [`Exchange`] once for every venue that describes itself through [`VenueRules`].

use std::time::Duration;

use super::enforcer::Enforcer;
use super::error::CallResult;
use super::signer::Signer;
use super::trader::Traders;
use crate::account::set_price;
use crate::exchange::{hidden_from_ms, set_header};
use crate::time::millis;
use crate::{Exchange, Request, Response, Shape, Stats, StreamProtocol, Trading};

/// What one venue does differently from the others. The implementing type holds any state of its own.
pub(crate) trait VenueRules: Default + Send {
    /// The limits that depend on an account's tier.
    type Tier: Copy + 'static;
    /// The tiers by name, with the default first. Empty if the venue has none.
    const TIERS: &[(&str, Self::Tier)];
    const STREAM_PROTOCOL: &StreamProtocol;
    const HAS_BANS: bool;

    /// Authenticates a request, charges it to its limits and runs its route.
    fn serve(venue: &mut Venue<Self>, request: &Request) -> CallResult;

    /// Puts a result into the venue's envelope.
    fn reply(request: &Request, now_ms: u64, result: CallResult) -> Response;

    /// Signs a request as a client of the venue would.
    fn sign(signer: Signer<'_>);
}

/// A simulated exchange that follows the rules `R`. All of its callers count as one IP address.
#[derive(Debug, Default)]
pub struct Venue<R> {
    pub(crate) rules: R,
    pub(crate) shape: Shape,
    pub(crate) enforcer: Enforcer,
    pub(crate) traders: Traders,
    /// The usage headers that [`VenueRules::serve`] wants on the reply to the current call.
    pub(crate) reply_headers: Vec<(&'static str, u64)>,
    tier_index: usize,
}

#[expect(private_bounds, reason = "only this crate defines venues")]
impl<R: VenueRules> Venue<R> {
    /// Creates the venue with its default tier and sliding windows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the shape of the windows whose shape the venue does not publish.
    #[must_use]
    pub fn shape(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    /// Sets every account's tier. `docs/simulator.md` lists each venue's tiers.
    ///
    /// # Errors
    ///
    /// If the venue has no tier of that name.
    pub fn tier(self, name: &str) -> Result<Self, String> {
        let names: Vec<&str> = R::TIERS.iter().map(|(name, _)| *name).collect();
        match names.iter().position(|tier| tier.eq_ignore_ascii_case(name)) {
            Some(tier_index) => Ok(Self { tier_index, ..self }),
            None if names.is_empty() => Err(format!("this venue has no tiers; leave out --tier {name}")),
            None => Err(format!("there is no tier {name}; choose from {}", names.join(", "))),
        }
    }

    pub(crate) fn tier_limits(&self) -> R::Tier {
        R::TIERS[self.tier_index].1
    }
}

impl<R: VenueRules> Exchange for Venue<R> {
    fn handle(&mut self, now: Duration, request: &Request) -> Response {
        self.enforcer.begin(now);
        let now_ms = self.enforcer.now_ms();
        self.traders.hidden_from_ms = hidden_from_ms(request, now_ms);
        let result = R::serve(self, request);
        self.enforcer.finish(request, &result);
        let mut reply = R::reply(request, now_ms, result);
        for (name, value) in self.reply_headers.drain(..) {
            set_header(&mut reply, name, value);
        }
        reply
    }

    fn sign(&self, request: &mut Request, key: &str, now: Duration, deadline: Option<Duration>) {
        R::sign(Signer { request, key, now_ms: millis(now), deadline_ms: deadline.map(millis) });
    }

    fn stream_protocol(&self) -> Option<&'static StreamProtocol> {
        Some(R::STREAM_PROTOCOL)
    }

    fn stats(&self) -> Stats {
        Stats { duplicate_orders: self.traders.duplicate_orders(), ..self.enforcer.stats() }
    }

    fn advance(&mut self, now: Duration) {
        self.enforcer.advance(now);
    }

    fn trading(&mut self, now: Duration) -> Trading {
        self.enforcer.advance(now);
        for account in self.traders.accounts_mut() {
            account.catch_up(&self.enforcer.market, self.enforcer.now_ms());
        }
        Trading::of(self.traders.accounts())
    }

    fn set_price(&mut self, now: Duration, coin: &str, price: Option<f64>) -> bool {
        self.enforcer.advance(now);
        let now_ms = self.enforcer.now_ms();
        set_price(&mut self.enforcer.market, self.traders.accounts_mut(), now_ms, coin, price)
    }

    fn ban(&mut self, now: Duration, length: Duration) -> bool {
        if R::HAS_BANS {
            self.enforcer.advance(now);
            self.enforcer.ban(length);
        }
        R::HAS_BANS
    }
}
