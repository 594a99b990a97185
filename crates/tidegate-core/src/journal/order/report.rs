//! What an exchange adapter or a stream reports to `Orders`: the order as the venue showed it ([`Sighting`]), or why a
//! call failed ([`Setback`]).

use rust_decimal::Decimal;

use super::record::OrderState;
use crate::journal::request::Amount;
use crate::journal::terms::Terms;
use crate::values::Verdict;

/// An order as the venue showed it, in a reply or on a stream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Sighting {
    pub(super) state: Option<OrderState>,
    pub(super) order_id: Option<String>,
    pub(super) filled: Option<Amount>,
    pub(super) terms: Terms,
    pub(super) venue_time: Option<std::time::SystemTime>,
}

impl Sighting {
    fn of(state: Option<OrderState>) -> Sighting {
        Sighting { state, order_id: None, filled: None, terms: Terms::default(), venue_time: None }
    }

    /// The venue has accepted the order, without saying how it stands.
    pub fn accepted() -> Sighting {
        Sighting::of(None)
    }

    /// It is on the book, perhaps partly filled.
    pub fn open() -> Sighting {
        Sighting::of(Some(OrderState::Open))
    }

    /// It has traded in full.
    pub fn filled() -> Sighting {
        Sighting::of(Some(OrderState::Filled))
    }

    /// It was cancelled or has expired, perhaps partly filled.
    pub fn cancelled() -> Sighting {
        Sighting::of(Some(OrderState::Cancelled))
    }

    /// The venue took it, and then turned it down.
    pub fn rejected() -> Sighting {
        Sighting::of(Some(OrderState::Rejected))
    }

    /// The venue's own id for it.
    pub fn with_order_id(mut self, id: impl ToString) -> Sighting {
        self.order_id = Some(id.to_string()).filter(|id| !id.is_empty());
        self
    }

    /// How much of it has traded.
    pub fn with_filled(mut self, amount: Decimal) -> Sighting {
        self.filled = Some(Amount(amount.normalize()));
        self
    }

    /// Its whole amount. An amendment counts as applied only when a sighting has the figures that it changed.
    pub fn with_amount(mut self, amount: Decimal) -> Sighting {
        self.terms.amount = Some(Amount(amount.normalize()));
        self
    }

    /// Its limit price.
    pub fn with_price(mut self, price: Decimal) -> Sighting {
        self.terms.price = Some(Amount(price.normalize()));
        self
    }

    /// The price at which it triggers.
    pub fn with_trigger_price(mut self, price: Decimal) -> Sighting {
        self.terms.trigger_price = Some(Amount(price.normalize()));
        self
    }

    /// The time on the venue's reply. With it, a wrong local clock cannot make an amendment count as lost too early.
    pub fn at_venue_time(mut self, time: std::time::SystemTime) -> Sighting {
        self.venue_time = Some(time);
        self
    }
}

/// Why an adapter's call did not work.
#[derive(Clone, Debug)]
#[must_use]
pub struct Setback {
    pub(super) verdict: Verdict,
    pub(super) cause: String,
    pub(super) venue_time: Option<std::time::SystemTime>,
}

impl Setback {
    /// In any doubt over whether a placement was executed, the verdict is [`Verdict::Ambiguous`]. A request that never
    /// left is [`Verdict::Transient`]. The cause is journalled, so it must hold no secret.
    pub fn new(verdict: Verdict, cause: impl ToString) -> Setback {
        Setback { verdict, cause: cause.to_string(), venue_time: None }
    }

    /// Every place where the order could be was searched, and it is in none.
    pub fn not_found() -> Setback {
        Setback::new(Verdict::NotFound, "the venue knows no such order")
    }

    /// The time on the venue's reply. With it, a wrong local clock cannot make "not found" count too early.
    pub fn at_venue_time(mut self, time: std::time::SystemTime) -> Setback {
        self.venue_time = Some(time);
        self
    }

    /// What the failure means for a retry.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }
}

impl std::fmt::Display for Setback {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.verdict, crate::values::names::printable(&self.cause))
    }
}

impl std::error::Error for Setback {}
