//! Shared reads: one upstream call answers every bot that asks the same public question.

pub(crate) mod candle_cache;
pub(crate) mod peer;
mod recent_replies;
pub(crate) mod shared_read;
pub(crate) mod single_flight;
