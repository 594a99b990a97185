//! The bottom layer: time, amounts, errors and other small types that every other layer uses.

pub(crate) mod backoff;
pub(crate) mod call;
pub(crate) mod circuit;
pub(crate) mod error;
pub(crate) mod names;
pub(crate) mod redact;
pub(crate) mod reply;
pub(crate) mod time;
pub(crate) mod timeline;
pub(crate) mod units;
