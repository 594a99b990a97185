//! The rows of KuCoin.

use super::Row;

pub(super) const ROWS: &[Row] = &[];
