//! Bounds on the gateway's own resources: memory, sockets and threads.

pub(crate) mod blocking_pool;
pub(crate) mod fd_budget;
pub(crate) mod memory;
pub(crate) mod read_slots;
