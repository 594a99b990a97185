//! The rows of Binance's Portfolio Margin and Options.

use super::Row;

pub(super) const ROWS: &[Row] = &[];
