//! The rows of Deribit.

use super::Row;

pub(super) const ROWS: &[Row] = &[];
