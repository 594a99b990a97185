//! The rows of Bitvavo.

use super::Row;

pub(super) const ROWS: &[Row] = &[];
