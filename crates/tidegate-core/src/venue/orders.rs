//! The `[orders]` of a venue's file.

use crate::document::Node;
use crate::error::Error;

/// How a venue's orders are named and looked up.
#[derive(Debug, Default)]
pub struct OrderRules {}

impl OrderRules {
    pub(super) fn read(node: &Node) -> Result<OrderRules, Error> {
        node.only(&[])?;
        Ok(OrderRules {})
    }
}
