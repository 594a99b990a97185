//! The rules for WebSockets: what each message costs and means, and when a feed reconnects.

pub(crate) mod endpoint;
pub(crate) mod feed;
mod gzip;
pub(crate) mod inbound;
pub(crate) mod outbound;
pub(crate) mod session;
pub(crate) mod topics;
