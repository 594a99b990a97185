//! Simulates htx.

use super::Simulator;

pub(super) const SIMULATORS: &[Simulator] = &[];
