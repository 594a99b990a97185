//! Simulates deribit.

use super::Simulator;

pub(super) const SIMULATORS: &[Simulator] = &[];
