//! A route's `share`: for how long the gateway may answer identical reads with one reply.

use super::document::{Node, Value};
use crate::values::names::same;
use crate::values::{Error, Span};

const LONGEST_KEEP: Span = Span::secs(3_600);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Share {
    /// How long a reply is kept. `None` if sharing is switched off.
    pub(crate) keep: Option<Span>,
    /// The parameter that gives a candle's length, and where the reply has the candles.
    pub(crate) candles: Option<(String, String)>,
}

impl Share {
    /// `false`, `"in_flight"`, a duration, or a table for candles.
    pub(crate) fn read(node: &Node) -> Result<Share, Error> {
        let keep = |node: &Node| {
            node.convert("false, \"in_flight\" or a duration of up to an hour, such as \"2s\"", |text| {
                match text {
                    _ if same(text, "false") => Some(None),
                    _ if same(text, "in_flight") => Some(Some(Span::ZERO)),
                    _ => Span::parse(text).filter(|keep| *keep <= LONGEST_KEEP).map(Some),
                }
            })
        };
        if let Value::Scalar(_) = node.value {
            // A user who only changes the duration must not lose the rule for candles.
            let candles =
                node.replaced.as_deref().map(Share::read).transpose()?.and_then(|share| share.candles);
            return Ok(Share { keep: keep(node)?, candles });
        }
        node.only(&["keep", "interval", "candles"])?;
        let interval = node.require("interval", "\"interval\"")?.string()?;
        let candles = node.read("candles", Node::string)?.unwrap_or_else(|| "body".to_owned());
        Ok(Share { keep: keep(node.require("keep", "\"2s\"")?)?, candles: Some((interval, candles)) })
    }
}
