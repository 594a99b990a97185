//! The figures of an order that can change after it is placed, and [`OrderEdit`], the caller's request to change them.

use std::fmt;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::request::Amount;

/// A change to an open order. A figure that is not given stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct OrderEdit(pub(super) Terms);

impl OrderEdit {
    /// An edit that changes nothing yet.
    pub fn new() -> OrderEdit {
        OrderEdit::default()
    }

    /// Changes the order's whole amount, which includes what has already traded.
    pub fn with_amount(mut self, amount: Decimal) -> OrderEdit {
        self.0.amount = Some(Amount(amount.normalize()));
        self
    }

    /// Changes its limit price.
    pub fn with_price(mut self, price: Decimal) -> OrderEdit {
        self.0.price = Some(Amount(price.normalize()));
        self
    }

    /// Changes the price at which a stop triggers.
    pub fn with_trigger_price(mut self, price: Decimal) -> OrderEdit {
        self.0.trigger_price = Some(Amount(price.normalize()));
        self
    }

    /// The new amount, if that changes.
    pub fn amount(&self) -> Option<Decimal> {
        self.0.amount.map(|amount| amount.0)
    }

    /// The new limit price, if that changes.
    pub fn price(&self) -> Option<Decimal> {
        self.0.price.map(|price| price.0)
    }

    /// The new trigger price, if that changes.
    pub fn trigger_price(&self) -> Option<Decimal> {
        self.0.trigger_price.map(|price| price.0)
    }
}

/// Some or all of an order's figures. The field names are part of the stored format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Terms {
    pub(super) amount: Option<Amount>,
    pub(super) price: Option<Amount>,
    pub(super) trigger_price: Option<Amount>,
}

impl Terms {
    /// These terms, with every figure that `change` has in place of their own.
    pub(super) fn with(self, change: Terms) -> Terms {
        Terms {
            amount: change.amount.or(self.amount),
            price: change.price.or(self.price),
            trigger_price: change.trigger_price.or(self.trigger_price),
        }
    }

    pub(super) fn figures(self) -> [(&'static str, Option<Amount>); 3] {
        [("amount", self.amount), ("price", self.price), ("trigger price", self.trigger_price)]
    }

    /// Whether these terms, as a venue showed them, have every figure that differs between `old` and `new` at its new
    /// value. It is `None` if the venue left out a figure that would decide it.
    pub(super) fn show_change(self, old: Terms, new: Terms) -> Option<bool> {
        let mut answer = Some(true);
        for (((_, shown), (_, old)), (_, new)) in
            self.figures().into_iter().zip(old.figures()).zip(new.figures())
        {
            match shown {
                _ if old == new || shown == new => {}
                Some(_) => return Some(false),
                None => answer = None,
            }
        }
        answer
    }
}

/// As in `amount 2, price 50000`.
impl fmt::Display for Terms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let given =
            self.figures().into_iter().filter_map(|(noun, figure)| Some(format!("{noun} {}", figure?)));
        f.write_str(&given.collect::<Vec<_>>().join(", "))
    }
}
