//! Simulates gate.

use super::Simulator;

pub(super) const SIMULATORS: &[Simulator] = &[];
