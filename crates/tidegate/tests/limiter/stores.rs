//! What processes share through a store, and how they go on when it fails.

pub(crate) mod failing;
mod machine;
mod proxy;
pub(crate) mod servers;

mod budgets;
mod distance;
mod formats;
mod history;
mod journal;
mod journal_outages;
mod many_lanes;
mod opening;
mod outages;
mod replacing;
mod sqlite;
mod starting;
