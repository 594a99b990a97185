//! The rows of Hyperliquid.

use super::Row;

pub(super) const ROWS: &[Row] = &[];
