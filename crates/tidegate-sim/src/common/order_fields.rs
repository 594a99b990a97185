//! Parses an order from a request's parameters, given the venue's names for its fields.

use super::call::Call;
use crate::account::{OrderSpec, Side};
use crate::error::CallError;
use crate::market::{Instrument, Segment};
use crate::params::Params;

/// The allowed range of a price or quantity. Within it, every product and quotient of two amounts is finite.
const AMOUNTS: std::ops::RangeInclusive<f64> = 1e-8..=1e15;

impl Params {
    pub(crate) fn required(&self, name: &'static str) -> Result<&str, CallError> {
        self.get(name).ok_or(CallError::Parameter(name))
    }

    /// Parses an optional price or quantity, which must be positive.
    pub(crate) fn amount(&self, name: &'static str) -> Result<Option<f64>, CallError> {
        let checked = |text: &str| text.parse().ok().filter(|amount| AMOUNTS.contains(amount));
        self.get(name).map(|text| checked(text).ok_or(CallError::Parameter(name))).transpose()
    }

    pub(crate) fn required_amount(&self, name: &'static str) -> Result<f64, CallError> {
        self.amount(name)?.ok_or(CallError::Parameter(name))
    }

    /// Parses an optional price or quantity, in a parameter where zero means none.
    pub(crate) fn amount_unless_zero(&self, name: &'static str) -> Result<Option<f64>, CallError> {
        if self.parsed(name) == Some(0.0) { Ok(None) } else { self.amount(name) }
    }

    pub(crate) fn side(&self, name: &'static str) -> Result<Side, CallError> {
        match self.required(name)?.to_ascii_lowercase().as_str() {
            "buy" => Ok(Side::Buy),
            "sell" => Ok(Side::Sell),
            _ => Err(CallError::Parameter(name)),
        }
    }

    /// Returns how many rows the call asks for, from 1 to `max`.
    pub(crate) fn rows(&self, name: &str, default: u64, max: u64) -> u64 {
        self.parsed(name).unwrap_or(default).clamp(1, max)
    }
}

/// A venue's names for the parts of an order.
#[derive(Debug)]
pub(crate) struct OrderFields {
    pub(crate) side: &'static str,
    pub(crate) kind: &'static str,
    /// The venue's order types. The first is its market order, and the others need a limit price.
    pub(crate) kinds: &'static [&'static str],
    pub(crate) quantity: &'static str,
    pub(crate) price: &'static str,
    pub(crate) client_id: &'static str,
    pub(crate) is_client_id: fn(&str) -> bool,
    pub(crate) reduce_only: &'static str,
}

impl OrderFields {
    pub(crate) fn read(&self, params: &Params, instrument: Instrument) -> Result<OrderSpec, CallError> {
        self.read_sized(params, instrument, None)
    }

    /// Parses an order. If `quantity` is given, it replaces the one in the parameters.
    pub(crate) fn read_sized(
        &self,
        params: &Params,
        instrument: Instrument,
        quantity: Option<f64>,
    ) -> Result<OrderSpec, CallError> {
        let side = params.side(self.side)?;
        let named = params.required(self.kind)?;
        let kind = self.kinds.iter().find(|kind| kind.eq_ignore_ascii_case(named));
        let kind = kind.ok_or(CallError::Parameter(self.kind))?;
        let has_limit = self.kinds.first() != Some(kind);
        let client_id = params.get(self.client_id).unwrap_or_default();
        if !client_id.is_empty() && !(self.is_client_id)(client_id) {
            return Err(CallError::Parameter(self.client_id));
        }
        let reduces = params.get(self.reduce_only).map(str::to_ascii_lowercase);
        let quantity = quantity.map_or_else(|| params.required_amount(self.quantity), Ok)?;
        Ok(OrderSpec {
            client_id: client_id.to_owned(),
            limit: has_limit.then(|| params.required_amount(self.price)).transpose()?,
            reduce_only: instrument.segment != Segment::Spot
                && matches!(reduces.as_deref(), Some("true" | "yes")),
            ..OrderSpec::market(instrument, kind, side, quantity)
        })
    }
}

impl<T> Call<'_, T> {
    /// Converts the quantity of a spot market buy into coins at the last price, if the venue takes it as being
    /// `in_quote` currency. Several venues do so by default.
    pub(crate) fn sized_in_coins(&self, mut spec: OrderSpec, in_quote: bool) -> OrderSpec {
        let is_market_buy = spec.limit.is_none() && spec.side == Side::Buy;
        if in_quote && is_market_buy && spec.instrument.segment == Segment::Spot {
            spec.quantity /= self.last_price(spec.instrument.coin);
        }
        spec
    }
}

/// Whether `text` has at most `longest` characters, each an ASCII letter, a digit or one of `others`.
pub(crate) fn is_identifier(text: &str, longest: usize, others: &str) -> bool {
    text.len() <= longest && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}
