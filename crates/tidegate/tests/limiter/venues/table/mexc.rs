//! The rows of MEXC.

use super::Row;

pub(super) const ROWS: &[Row] = &[];
