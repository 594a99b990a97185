//! The rows of Coinbase.

use super::Row;

pub(super) const ROWS: &[Row] = &[];
