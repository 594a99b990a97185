//! What the simulators of OKX, Bybit, Bitget and Kraken have in common, in no venue's words.

pub(crate) mod calendar;
pub(crate) mod call;
pub(crate) mod judge;
pub(crate) mod keys;
pub(crate) mod meter;
pub(crate) mod problem;
pub(crate) mod quotes;
pub(crate) mod signing;
pub(crate) mod ticket;
pub(crate) mod tier;
pub(crate) mod trader;
pub(crate) mod venue;
