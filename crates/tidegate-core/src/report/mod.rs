//! Output for people and for monitoring: snapshots of a ledger, its problems, usage figures and audit entries.

pub(crate) mod audit;
pub(crate) mod comparison;
mod failures;
mod health;
pub(crate) mod json;
pub(crate) mod price;
pub(crate) mod problem;
pub(crate) mod snapshot;
pub(crate) mod usage;
