//! The rows of BingX.

use super::Row;

pub(super) const ROWS: &[Row] = &[];
