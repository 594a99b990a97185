//! Simulates hyperliquid.

use super::Simulator;

pub(super) const SIMULATORS: &[Simulator] = &[];
