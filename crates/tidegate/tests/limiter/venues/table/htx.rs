//! The rows of HTX.

use super::Row;

pub(super) const ROWS: &[Row] = &[];
