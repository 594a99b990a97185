//! A route's `share`: whether identical unsigned reads may have one reply.

use crate::document::Node;
use crate::error::Error;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Share {}

impl Share {
    pub(super) fn read(node: &Node) -> Result<Share, Error> {
        node.only(&[])?;
        Ok(Share {})
    }
}
