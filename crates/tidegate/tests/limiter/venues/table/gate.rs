//! The rows of Gate.

use super::Row;

pub(super) const ROWS: &[Row] = &[];
