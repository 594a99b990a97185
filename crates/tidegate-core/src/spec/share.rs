//! A route's `share`: for how long the gateway may answer identical reads with one reply.

use super::document::{Node, Value};
use crate::values::names::same;
use crate::values::{Error, Span};

const LONGEST_KEEP: Span = Span::secs(3_600);
const MOST_CANDLES: u32 = 100_000;
const CANDLE_KEYS: [&str; 4] = ["interval", "candles", "range", "newest"];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Share {
    /// How long a reply is kept. `None` if sharing is switched off.
    pub(crate) keep: Option<Span>,
    /// Parameters that cannot affect the reply, such as a timestamp that a client adds to every call.
    pub(crate) ignore: Vec<String>,
    /// Parameters that make a read private to an account.
    pub(crate) unless: Vec<String>,
    pub(crate) candles: Option<CandleRule>,
}

/// Where a route's requests and replies have the facts about their candles.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CandleRule {
    /// The parameter that gives a candle's length.
    pub(crate) interval: String,
    /// Where the reply has the candles, or their opening times.
    pub(crate) rows: String,
    /// The parameters that give the start and the end of the range.
    pub(crate) range: Option<[String; 2]>,
    /// The venue returns the newest candles of a range, up to this many. Closed candles are kept only if it is given.
    pub(crate) newest: Option<usize>,
}

impl Share {
    /// Whether the route's replies are kept for a while, and are not candles.
    pub(crate) fn keeps_lists(&self) -> bool {
        self.candles.is_none() && self.keep > Some(Span::ZERO)
    }

    /// `false`, `"in_flight"`, a duration, or a table.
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
            // A user who only changes the duration must not lose the other rules.
            let replaced = node.replaced.as_deref().map(Share::read).transpose()?;
            return Ok(Share { keep: keep(node)?, ..replaced.unwrap_or_default() });
        }
        node.only(&[&["keep", "ignore", "unless"][..], &CANDLE_KEYS].concat())?;
        let has_candles = CANDLE_KEYS.iter().any(|key| node.get(key).is_some());
        Ok(Share {
            candles: has_candles.then(|| CandleRule::read(node)).transpose()?,
            keep: keep(node.require("keep", "\"2s\"")?)?,
            ignore: node.strings_of("ignore")?,
            unless: node.strings_of("unless")?,
        })
    }
}

impl CandleRule {
    fn read(node: &Node) -> Result<CandleRule, Error> {
        const RANGE: &str = "[\"start\", \"end\"]";
        let range = |range: &Node| {
            <[String; 2]>::try_from(node.strings_of("range")?)
                .map_err(|_| range.error(format!("expected the names of two parameters, such as {RANGE}")))
        };
        let newest = |newest: &Node| {
            node.require("range", RANGE)?;
            Ok(newest.count_up_to(MOST_CANDLES)? as usize)
        };
        Ok(CandleRule {
            interval: node.require("interval", "\"interval\"")?.string()?,
            rows: node.read("candles", Node::string)?.unwrap_or_else(|| "body".to_owned()),
            range: node.read("range", range)?,
            newest: node.read("newest", newest)?,
        })
    }
}
