//! Simulates binance_portfolio.

use super::Simulator;

pub(super) const SIMULATORS: &[Simulator] = &[];
