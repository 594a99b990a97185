//! The Rust examples of the docs, as doctests. The pages lie outside the package, so no other build reads this.

#[doc = include_str!("../../../docs/orders.md")]
mod orders {}

#[doc = include_str!("../../../docs/rust.md")]
mod rust {}

#[doc = include_str!("../../../docs/streams.md")]
mod streams {}
