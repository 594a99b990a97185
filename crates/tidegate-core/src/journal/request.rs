//! [`OrderRequest`]: the order that a caller asks `Orders` to place, with its validation and its stored form.

use std::collections::BTreeMap;
use std::fmt;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::checked_id;
use super::terms::Terms;
use crate::spec::orders::STOP_TYPES;
use crate::values::Error;
use crate::values::names::{named, printable, stored_by_name};

const MOST_PARAM_BYTES: usize = 8 << 10;

/// Which way an order trades.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// Buys the base asset, or goes long.
    Buy,
    /// Sells the base asset, or goes short.
    Sell,
}

named!(pub Side, "side", { Buy => "buy", Sell => "sell" });
stored_by_name!(Side);

/// An order to place.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct OrderRequest(pub(super) Contents);

/// The fields of an [`OrderRequest`], as the journal stores them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Contents {
    pub(super) symbol: String,
    side: Side,
    #[serde(rename = "type")]
    order_type: String,
    pub(super) amount: Amount,
    price: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) trigger_price: Option<Amount>,
    reduce_only: bool,
    params: BTreeMap<String, String>,
    pub(super) position: Option<String>,
    pub(super) is_exit: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_possible_exit: bool,
}

/// A decimal that is stored as text, without trailing zeros, so that 0.010 is the same amount as 0.01.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Amount(pub(super) Decimal);

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.normalize().fmt(f)
    }
}

impl std::str::FromStr for Amount {
    type Err = rust_decimal::Error;

    fn from_str(text: &str) -> Result<Amount, Self::Err> {
        Decimal::from_str_exact(text).map(Amount)
    }
}

stored_by_name!(Amount);

impl OrderRequest {
    /// An order of any type that the adapter has. `symbol` is as the adapter names it.
    pub fn new(symbol: impl Into<String>, side: Side, order_type: &str, amount: Decimal) -> OrderRequest {
        OrderRequest(Contents {
            symbol: symbol.into(),
            side,
            order_type: order_type.to_ascii_lowercase(),
            amount: Amount(amount.normalize()),
            price: None,
            trigger_price: None,
            reduce_only: false,
            params: BTreeMap::new(),
            position: None,
            is_exit: false,
            is_possible_exit: false,
        })
    }

    /// An order that trades at once, at the market's price.
    pub fn market(symbol: impl Into<String>, side: Side, amount: Decimal) -> OrderRequest {
        OrderRequest::new(symbol, side, "market", amount)
    }

    /// An order that trades at `price` or better.
    pub fn limit(symbol: impl Into<String>, side: Side, amount: Decimal, price: Decimal) -> OrderRequest {
        OrderRequest::new(symbol, side, "limit", amount).with_price(price)
    }

    /// An order that waits until the market moves against a position: a sell until the price falls to `trigger_price`,
    /// and a buy until it rises to it. It is then a market order, or a limit order if it has a
    /// [price](Self::with_price).
    pub fn stop_loss(
        symbol: impl Into<String>,
        side: Side,
        amount: Decimal,
        trigger_price: Decimal,
    ) -> OrderRequest {
        OrderRequest::new(symbol, side, "stop_loss", amount).with_trigger_price(trigger_price)
    }

    /// The same for a move in the position's favour: a sell waits for a rise, and a buy for a fall.
    pub fn take_profit(
        symbol: impl Into<String>,
        side: Side,
        amount: Decimal,
        trigger_price: Decimal,
    ) -> OrderRequest {
        OrderRequest::new(symbol, side, "take_profit", amount).with_trigger_price(trigger_price)
    }

    /// Gives a stop the price at which it triggers.
    pub fn with_trigger_price(mut self, price: Decimal) -> OrderRequest {
        self.0.trigger_price = Some(Amount(price.normalize()));
        self
    }

    /// Gives the order a price.
    pub fn with_price(mut self, price: Decimal) -> OrderRequest {
        self.0.price = Some(Amount(price.normalize()));
        self
    }

    /// Adds a parameter that the adapter passes on, such as `timeInForce`. It is journalled, so it must not be a
    /// secret.
    pub fn with_param(mut self, name: impl Into<String>, value: impl ToString) -> OrderRequest {
        self.0.params.insert(name.into(), value.to_string());
        self
    }

    /// Names the position that the order belongs to. The default is its symbol.
    pub fn with_position(mut self, name: impl Into<String>) -> OrderRequest {
        self.0.position = Some(name.into());
        self
    }

    /// Lets the order only make a position smaller. It is then an [`exit`](Self::exit) too.
    pub fn reduce_only(mut self) -> OrderRequest {
        self.0.reduce_only = true;
        self.exit()
    }

    /// Marks the order as one that reduces or closes its position, so that no unsettled operation delays it.
    pub fn exit(mut self) -> OrderRequest {
        self.0.is_exit = true;
        self
    }

    /// Marks the order as one that may either close its position or add to it. An unsettled operation delays it only
    /// briefly.
    #[doc(hidden)]
    pub fn possible_exit(mut self) -> OrderRequest {
        self.0.is_possible_exit = true;
        self
    }

    /// Whether the order is known to reduce or close its position.
    #[doc(hidden)]
    pub fn is_exit(&self) -> bool {
        self.0.is_exit
    }

    /// Whether it is an exit, or may be one.
    #[doc(hidden)]
    pub fn may_exit(&self) -> bool {
        self.0.is_exit || self.0.is_possible_exit
    }

    /// The instrument.
    pub fn symbol(&self) -> &str {
        &self.0.symbol
    }

    /// Which way it trades.
    pub fn side(&self) -> Side {
        self.0.side
    }

    /// Such as `market` or `limit`, in lower case.
    pub fn order_type(&self) -> &str {
        &self.0.order_type
    }

    /// How much it trades.
    pub fn amount(&self) -> Decimal {
        self.0.amount.0
    }

    /// Its price, if it has one.
    pub fn price(&self) -> Option<Decimal> {
        self.0.price.map(|price| price.0)
    }

    /// The price at which it triggers, if it is a stop.
    pub fn trigger_price(&self) -> Option<Decimal> {
        self.0.trigger_price.map(|price| price.0)
    }

    /// Whether it may only make a position smaller.
    pub fn is_reduce_only(&self) -> bool {
        self.0.reduce_only
    }

    /// Its further parameters, sorted by name.
    pub fn params(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.params.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

impl Contents {
    pub(super) fn check(&self, order_types: &[String]) -> Result<(), Error> {
        checked_id("symbol", &self.symbol)?;
        self.position.as_deref().map(|name| checked_id("position's name", name)).transpose()?;
        if !order_types.contains(&self.order_type) {
            let (given, known) = (printable(&self.order_type), order_types.join(", "));
            return Err(Error::invalid(format!("the adapter has no order type `{given}`; it has {known}")));
        }
        for (noun, figure) in self.terms().figures() {
            if let Some(figure) = figure.filter(|figure| figure.0 <= Decimal::ZERO) {
                return Err(Error::invalid(format!("the {noun} must be above zero, not {figure}")));
            }
        }
        if self.order_type == "limit" && self.price.is_none() {
            return Err(Error::invalid("a limit order needs a price"));
        }
        // An adapter of the user's own may have a type of the same name, whose trigger price is among its params.
        match (STOP_TYPES.contains(&self.order_type.as_str()), self.trigger_price) {
            (true, None) if self.params.is_empty() => {
                return Err(Error::invalid(format!("a {} order needs a trigger price", self.order_type)));
            }
            (false, Some(_)) => {
                return Err(Error::invalid(format!("a {} order takes no trigger price", self.order_type)));
            }
            _ => {}
        }
        if self.params.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MOST_PARAM_BYTES
        {
            return Err(Error::invalid("the order's params are longer than 8 KiB"));
        }
        Ok(())
    }

    pub(super) fn terms(&self) -> Terms {
        Terms { amount: Some(self.amount), price: self.price, trigger_price: self.trigger_price }
    }

    /// These contents, with every figure that `change` has in place of their own.
    pub(super) fn with(self, change: Terms) -> Contents {
        let Terms { amount, price, trigger_price } = self.terms().with(change);
        Contents { amount: amount.unwrap_or(self.amount), price, trigger_price, ..self }
    }

    /// The named fields that make two orders the same. The position and the exit flags are left out, as the venue never
    /// sees them. Client ids are derived from this list, so it must never change for an order that can be stored.
    pub(super) fn identity_fields(&self) -> [(&'static str, String); 7] {
        let trigger = self.trigger_price.map(|price| format!(" triggered at {price}")).unwrap_or_default();
        [
            ("symbol", self.symbol.clone()),
            ("side", self.side.to_string()),
            ("type", format!("{}{trigger}", self.order_type)),
            ("amount", self.amount.to_string()),
            ("price", self.price.map_or_else(|| "none".to_owned(), |price| price.to_string())),
            ("reduce_only", self.reduce_only.to_string()),
            ("params", serde_json::to_string(&self.params).unwrap_or_default()),
        ]
    }
}

/// As in `buy 0.01 BTC/USDT limit at 50000` or `sell 0.01 BTC/USDT stop_loss at 48900, triggered at 49000`.
impl fmt::Display for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {} {}", self.side, self.amount, self.symbol, self.order_type)?;
        self.price.map_or(Ok(()), |price| write!(f, " at {price}"))?;
        self.trigger_price.map_or(Ok(()), |price| write!(f, ", triggered at {price}"))
    }
}
