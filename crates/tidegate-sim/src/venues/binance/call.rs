//! Defines [`Call`], from which a Binance route's handler reads its parameters and instruments.

use serde_json::Value;

use super::Product;
use super::errors::ApiError;
use super::window::FixedWindow;
pub(super) use crate::json::{decimal, merged};
use crate::market::{Coin, Instrument, Market, Segment};
use crate::params::Params;

/// A JSON body, or an error.
pub(super) type ApiResult = Result<String, ApiError>;

#[derive(Debug)]
pub(super) struct Call {
    pub(super) product: Product,
    pub(super) segment: Segment,
    /// Whether the route is one of those for conditional futures orders, which Binance calls algo orders.
    pub(super) is_algo: bool,
    pub(super) now_ms: u64,
    pub(super) market: Market,
    pub(super) params: Params,
    pub(super) weight_limit: FixedWindow,
}

impl Call {
    /// Returns a copy of this call with other parameters, for one item of a batch.
    pub(super) fn with_params(&self, params: Params) -> Self {
        Self { params, market: self.market.clone(), weight_limit: self.weight_limit.clone(), ..*self }
    }

    pub(super) fn is_spot(&self) -> bool {
        self.segment == Segment::Spot
    }

    pub(super) fn text(&self, name: &str) -> Result<&str, ApiError> {
        self.params.get(name).ok_or_else(|| ApiError::missing(name))
    }

    pub(super) fn amount(&self, name: &'static str) -> Result<Option<f64>, ApiError> {
        self.params.amount(name).map_err(|_| ApiError::missing(name))
    }

    pub(super) fn required_amount(&self, name: &'static str) -> Result<f64, ApiError> {
        self.amount(name)?.ok_or_else(|| ApiError::missing(name))
    }

    pub(super) fn last_price(&self, coin: &Coin) -> f64 {
        coin.price(&self.market, self.now_ms)
    }

    /// Returns how many rows the call's `limit` asks for, from 1 to `max`.
    pub(super) fn limit(&self, default: u64, max: u64) -> u64 {
        self.params.rows("limit", default, max)
    }

    pub(super) fn instrument(&self) -> Result<Instrument, ApiError> {
        // A request for index candles has `pair` in place of `symbol`.
        self.instrument_named(self.text("symbol").or_else(|missing| self.params.get("pair").ok_or(missing))?)
    }

    fn instrument_named(&self, name: &str) -> Result<Instrument, ApiError> {
        let coin = match self.segment {
            Segment::Inverse => name.strip_suffix("USD_PERP").or_else(|| name.strip_suffix("USD")),
            Segment::Spot | Segment::Linear => name.strip_suffix("USDT"),
        };
        let found = Instrument::all(self.segment).find(|instrument| Some(instrument.coin.name) == coin);
        found.ok_or_else(|| ApiError::new(-1121, "Invalid symbol."))
    }

    /// Returns the instruments that `symbol` or `symbols` names, or all of them if the call has neither.
    pub(super) fn instruments(&self) -> Result<Vec<Instrument>, ApiError> {
        if self.params.get("symbol").is_some() {
            return Ok(vec![self.instrument()?]);
        }
        match self.params.json_list("symbols") {
            Some(names) => {
                names.iter().map(|name| self.instrument_named(name.as_str().unwrap_or(""))).collect()
            }
            None => Ok(Instrument::all(self.segment).collect()),
        }
    }

    /// Replies with one object if the call names one symbol, and otherwise with a list. COIN-M always gives a list.
    pub(super) fn per_instrument(&self, describe: impl Fn(Instrument) -> Value) -> ApiResult {
        if self.params.get("symbol").is_some() && self.segment != Segment::Inverse {
            return Ok(describe(self.instrument()?).to_string());
        }
        list(self.instruments()?.into_iter().map(describe))
    }
}

pub(super) fn list(items: impl IntoIterator<Item = Value>) -> ApiResult {
    Ok(Value::from_iter(items).to_string())
}

pub(super) fn symbol(instrument: Instrument) -> String {
    let suffix = if instrument.segment == Segment::Inverse { "USD_PERP" } else { "USDT" };
    format!("{}{suffix}", instrument.coin.name)
}
