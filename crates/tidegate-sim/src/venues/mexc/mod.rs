//! Simulates mexc.

use super::Simulator;

pub(super) const SIMULATORS: &[Simulator] = &[];
