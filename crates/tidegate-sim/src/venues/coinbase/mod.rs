//! Simulates coinbase.

use super::Simulator;

pub(super) const SIMULATORS: &[Simulator] = &[];
