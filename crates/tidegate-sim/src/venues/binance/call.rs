//! Extends the shared [`Call`] with Binance's names for instruments, and with the account that a path is for.

use super::window::FixedWindow;
use super::{Product, options};
use crate::venues::prelude::*;

#[derive(Debug)]
pub(super) struct Context {
    pub(super) product: Product,
    pub(super) segment: Segment,
    pub(super) weight_limit: FixedWindow,
    /// The API key of a call that needs no signature, if it has one.
    pub(super) unsigned_key: Option<String>,
}

pub(super) type Call<'a> = crate::common::Call<'a, Context>;

impl Call<'_> {
    pub(super) fn is_spot(&self) -> bool {
        self.context.segment == Segment::Spot
    }

    pub(super) fn is_options(&self) -> bool {
        self.context.product == Product::Options
    }

    pub(super) fn account(&self) -> &Account {
        self.trader.account(self.context.segment)
    }

    pub(super) fn account_mut(&mut self) -> &mut Account {
        self.trader.account_mut(self.context.segment)
    }

    pub(super) fn instrument(&self) -> Result<Instrument, CallError> {
        self.instrument_in(self.params)
    }

    pub(super) fn instrument_in(&self, item: &Params) -> Result<Instrument, CallError> {
        // A request for index candles has `pair` in place of `symbol`.
        self.instrument_named(item.required("symbol").or_else(|missing| item.get("pair").ok_or(missing))?)
    }

    fn instrument_named(&self, name: &str) -> Result<Instrument, CallError> {
        let coin = match self.context.segment {
            _ if self.is_options() => name.strip_suffix(options::SUFFIX),
            Segment::Inverse => name.strip_suffix("USD_PERP").or_else(|| name.strip_suffix("USD")),
            Segment::Spot | Segment::Linear => name.strip_suffix("USDT"),
        };
        let found =
            Instrument::all(self.context.segment).find(|instrument| Some(instrument.coin.name) == coin);
        found.ok_or(CallError::UnknownInstrument)
    }

    /// Returns the instruments that `symbol` or `symbols` names, or all of them if the call has neither.
    pub(super) fn instruments(&self) -> Result<Vec<Instrument>, CallError> {
        if self.params.get("symbol").is_some() {
            return Ok(vec![self.instrument()?]);
        }
        match self.params.json_list("symbols") {
            Some(names) => names.iter().map(|name| self.instrument_named(text(name))).collect(),
            None => Ok(Instrument::all(self.context.segment).collect()),
        }
    }

    /// Replies with a row for each of the call's [`instruments`](Self::instruments).
    pub(super) fn list_instruments(&self, row: impl Fn(Instrument) -> Value) -> CallResult {
        Ok(self.instruments()?.into_iter().map(row).collect())
    }

    /// Replies with one object if the call names one symbol, and otherwise with a list. COIN-M and Options
    /// always give a list.
    pub(super) fn per_instrument(&self, row: impl Fn(Instrument) -> Value) -> CallResult {
        if self.params.get("symbol").is_some()
            && self.context.segment != Segment::Inverse
            && !self.is_options()
        {
            return Ok(row(self.instrument()?));
        }
        self.list_instruments(row)
    }
}

pub(super) fn symbol(instrument: Instrument) -> String {
    let suffix = if instrument.segment == Segment::Inverse { "USD_PERP" } else { "USDT" };
    format!("{}{suffix}", instrument.coin.name)
}
