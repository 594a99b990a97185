//! The `[streams.reply]` of a venue file: how to read the messages that the venue sends on a socket.

use crate::spec::document::Node;
use crate::spec::expr::Condition;
use crate::values::Error;

#[derive(Debug)]
pub(crate) struct InboundRules {
    /// Where an answer has the status, the body and the headers that a REST reply would have.
    pub(crate) status: Option<String>,
    pub(crate) body: Vec<String>,
    pub(crate) headers: Vec<String>,
    /// Conditions for control messages, such as acknowledgements and heartbeats, which are not data.
    pub(crate) control: Vec<Condition>,
    /// The same conditions as they were written. A message that is not JSON, such as `pong`, is compared with these.
    pub(crate) control_texts: Vec<String>,
    pub(crate) failure: Vec<Condition>,
    pub(crate) too_fast_close: Option<u16>,
}

impl InboundRules {
    pub(super) fn read(node: &Node) -> Result<InboundRules, Error> {
        node.only(&["status", "body", "headers", "chatter", "failure", "too_fast_close"])?;
        let close_code = |code: &Node| code.convert("a close code, such as 1008", |text| text.parse().ok());
        Ok(InboundRules {
            status: node.read("status", Node::string)?,
            body: node.strings_of("body")?,
            headers: node.strings_of("headers")?,
            control: node.read_items("chatter", Node::parsed)?,
            control_texts: node.strings_of("chatter")?,
            failure: node.read_items("failure", Node::parsed)?,
            too_fast_close: node.read("too_fast_close", close_code)?,
        })
    }
}
