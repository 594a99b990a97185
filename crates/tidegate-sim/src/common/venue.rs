//! A venue as its own rules, and the judge and traders that every one has.

use std::time::Duration;

use super::enforcer::Enforcer;
use super::signer::Signer;
use super::trader::Traders;
use crate::account::set_price;
use crate::exchange::{hidden_from_ms, millis};
use crate::{Exchange, Request, Response, Stats, StreamProtocol, Trading};

/// What sets one venue apart from the others.
pub(crate) trait VenueRules: Send + Sized {
    const STREAM_PROTOCOL: &'static StreamProtocol;
    const HAS_BANS: bool;

    /// Answers a call whose case the judge has opened, and closes the case.
    fn reply(venue: &mut Venue<Self>, request: &Request) -> Response;

    fn sign(signer: Signer<'_>);
}

/// An exchange, as seen from one IP address.
#[derive(Debug, Default)]
pub struct Venue<R> {
    pub(crate) rules: R,
    pub(crate) enforcer: Enforcer,
    pub(crate) traders: Traders,
}

impl<R: Default> Venue<R> {
    /// The lowest tier, with sliding windows.
    pub fn new() -> Self {
        Self::default()
    }
}

impl<R: VenueRules> Exchange for Venue<R> {
    fn handle(&mut self, now: Duration, request: &Request) -> Response {
        self.enforcer.begin(now);
        self.traders.hidden_from_ms = hidden_from_ms(request, self.enforcer.now_ms());
        R::reply(self, request)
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
        self.traders
            .accounts_mut()
            .for_each(|account| account.catch_up(&self.enforcer.market, self.enforcer.now_ms()));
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
