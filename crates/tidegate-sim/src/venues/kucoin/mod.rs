//! Simulates kucoin.

use super::Simulator;

pub(super) const SIMULATORS: &[Simulator] = &[];
