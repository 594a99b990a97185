//! The durable record of retries and orders.

pub(crate) mod backend;
