//! A venue as its own rules, and the judge and traders that every one has.

use std::time::Duration;

use super::judge::Judge;
use super::signing::Signing;
use super::trader::Traders;
use crate::account::set_price;
use crate::exchange::{hidden_from_ms, millis};
use crate::{Dialect, Exchange, Request, Response, Stats, Trading};

/// What sets one venue apart from the others.
pub(crate) trait Rules: Send + Sized {
    const DIALECT: &'static Dialect;
    const HAS_BANS: bool;

    /// Answers a call whose case the judge has opened, and closes the case.
    fn reply(venue: &mut Venue<Self>, request: &Request) -> Response;

    fn sign(signing: Signing<'_>);
}

/// An exchange, as seen from one IP address.
#[derive(Debug, Default)]
pub struct Venue<R> {
    pub(crate) rules: R,
    pub(crate) judge: Judge,
    pub(crate) traders: Traders,
}

impl<R: Default> Venue<R> {
    /// The lowest tier, with sliding windows.
    pub fn new() -> Self {
        Self::default()
    }
}

impl<R: Rules> Exchange for Venue<R> {
    fn handle(&mut self, now: Duration, request: &Request) -> Response {
        self.judge.begin(now);
        self.traders.hidden_from_ms = hidden_from_ms(request, self.judge.now_ms());
        R::reply(self, request)
    }

    fn sign(&self, request: &mut Request, key: &str, now: Duration, deadline: Option<Duration>) {
        R::sign(Signing { request, key, now_ms: millis(now), deadline_ms: deadline.map(millis) });
    }

    fn dialect(&self) -> Option<&'static Dialect> {
        Some(R::DIALECT)
    }

    fn stats(&self) -> Stats {
        Stats { duplicate_orders: self.traders.duplicate_orders(), ..self.judge.stats() }
    }

    fn advance(&mut self, now: Duration) {
        self.judge.advance(now);
    }

    fn trading(&mut self, now: Duration) -> Trading {
        self.judge.advance(now);
        self.traders
            .accounts_mut()
            .for_each(|account| account.catch_up(&self.judge.market, self.judge.now_ms()));
        Trading::of(self.traders.accounts())
    }

    fn set_price(&mut self, now: Duration, coin: &str, price: Option<f64>) -> bool {
        self.judge.advance(now);
        let now_ms = self.judge.now_ms();
        set_price(&mut self.judge.market, self.traders.accounts_mut(), now_ms, coin, price)
    }

    fn ban(&mut self, now: Duration, length: Duration) -> bool {
        if R::HAS_BANS {
            self.judge.advance(now);
            self.judge.ban(length);
        }
        R::HAS_BANS
    }
}
