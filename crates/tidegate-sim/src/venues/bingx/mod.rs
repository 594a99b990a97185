//! Simulates bingx.

use super::Simulator;

pub(super) const SIMULATORS: &[Simulator] = &[];
