//! Reads one entry of `streams.pongs`: a ping that the venue sends as a message, and the answer that it wants.

use serde_json::Value;

use super::messages::first_at;
use crate::spec::document::Node;
use crate::spec::expr::Condition;
use crate::values::Error;

#[derive(Debug)]
pub(crate) struct PongRule {
    condition: Condition,
    /// The condition as it was written. A ping that is not JSON, such as `Ping`, is compared with this.
    text: String,
    template: String,
}

impl PongRule {
    pub(super) fn read(node: &Node) -> Result<PongRule, Error> {
        node.only(&["on", "send"])?;
        let on = node.require("on", "\"op=ping\"")?;
        Ok(PongRule {
            condition: on.parsed()?,
            text: on.string()?,
            template: node.require("send", "\"Pong\"")?.string()?,
        })
    }

    /// The pong, if the message is this rule's ping. `json` is null for a message that is not JSON.
    pub(crate) fn answer(&self, text: &str, json: &Value) -> Option<String> {
        let is_ping = if json.is_object() { self.condition.holds(json) } else { self.text == text.trim() };
        let value_at = |path: &str| Some(first_at(json, &[path.to_owned()]).unwrap_or_default().to_string());
        is_ping.then(|| super::fill_placeholders(&self.template, value_at))
    }
}
