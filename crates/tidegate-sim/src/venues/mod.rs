//! One module for each simulated venue.

pub(crate) mod binance;
pub(crate) mod bitget;
pub(crate) mod bybit;
pub(crate) mod kraken;
pub(crate) mod kraken_futures;
pub(crate) mod okx;
