//! The `[streams.reply]` of a venue file: how to read the messages that the venue sends on a socket.

use http::HeaderName;

use crate::spec::document::Node;
use crate::spec::expr::Condition;
use crate::values::Error;

const KEYS: &[&str] =
    &["status", "body", "headers", "omits_zero", "interim", "chatter", "failure", "too_fast_close"];

#[derive(Debug)]
pub(crate) struct InboundRules {
    /// Where an answer has the status, the body and the headers that a REST reply would have.
    pub(crate) status: Option<String>,
    pub(crate) body: Vec<String>,
    pub(crate) headers: Vec<String>,
    /// Headers that an answer has under other names, each with the paths that may hold it.
    pub(crate) renamed_headers: Vec<(HeaderName, Vec<String>)>,
    /// One of the renamed headers, which the venue leaves out when its value is 0.
    pub(crate) omits_zero: Option<HeaderName>,
    /// Conditions for an answer that only acknowledges a call, and is followed by the result.
    pub(crate) interim: Vec<Condition>,
    /// Conditions for control messages, such as acknowledgements and heartbeats, which are not data.
    pub(crate) control: Vec<Condition>,
    /// The same conditions as they were written. A message that is not JSON, such as `pong`, is compared with these.
    pub(crate) control_texts: Vec<String>,
    pub(crate) failure: Vec<Condition>,
    pub(crate) too_fast_close: Option<u16>,
}

impl InboundRules {
    pub(super) fn read(node: &Node) -> Result<InboundRules, Error> {
        node.only(KEYS)?;
        let renamed = |entry: &Node| {
            let name = entry.name.parse().map_err(|_| entry.error("this is not a header's name"))?;
            Ok((name, entry.items().iter().map(Node::string).collect::<Result<_, _>>()?))
        };
        let (headers, renamed_headers): (_, Vec<(HeaderName, _)>) = match node.entries_of("headers") {
            Ok(_) => (Vec::new(), node.read_entries("headers", renamed)?),
            Err(_) => (node.strings_of("headers")?, Vec::new()),
        };
        let omits_zero = node.read("omits_zero", |name| {
            name.convert("a header that `headers` names", |text| {
                text.parse().ok().filter(|name| renamed_headers.iter().any(|(known, _)| known == name))
            })
        })?;
        let close_code = |code: &Node| code.convert("a close code, such as 1008", |text| text.parse().ok());
        Ok(InboundRules {
            status: node.read("status", Node::string)?,
            body: node.strings_of("body")?,
            headers,
            renamed_headers,
            omits_zero,
            interim: node.read_items("interim", Node::parsed)?,
            control: node.read_items("chatter", Node::parsed)?,
            control_texts: node.strings_of("chatter")?,
            failure: node.read_items("failure", Node::parsed)?,
            too_fast_close: node.read("too_fast_close", close_code)?,
        })
    }
}
