//! Output for people and for monitoring: snapshots of a ledger, usage figures and audit entries.

pub(crate) mod audit;
pub(crate) mod json;
pub(crate) mod price;
pub(crate) mod snapshot;
pub(crate) mod usage;
