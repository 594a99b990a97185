//! The `[clients.ccxt.spot]` and `[clients.ccxt.futures]` of a venue file: which stops, batches and edits Python's
//! `Orders` can send through ccxt in that kind of market.

use super::document::Node;
use super::orders::STOP_TYPES;
use crate::values::Error;

const KEYS: &[&str] = &["stops", "batch_size", "edits", "amends", "amend_trigger", "amend_params"];
const LARGEST_BATCH: u32 = 1_000;

/// What one kind of market has besides plain orders. docs/venue-files.md describes each key.
#[derive(Debug)]
pub struct Abilities {
    /// Each type of stop, with the ccxt param that takes its trigger price.
    pub stops: Vec<(String, String)>,
    /// How many orders `create_orders` can send in one request. Zero if there are no batches.
    pub batch_size: u32,
    /// Whether an order can be edited. That needs look-ups that say how much of it has traded.
    pub edits: bool,
    /// Which of `amount` and `price` ccxt's `edit_order` changes in place.
    pub amends: Vec<String>,
    /// The param in which `edit_order` takes a stop's trigger price, if it can amend a stop.
    pub amend_trigger: Option<String>,
    /// The params of a placement that its amendments must repeat.
    pub amend_params: Vec<String>,
}

impl Abilities {
    pub(super) fn read(node: &Node) -> Result<Abilities, Error> {
        node.only(KEYS)?;
        node.table_or_empty("stops").only(&STOP_TYPES)?;
        let figure = |item: &Node| {
            item.convert("\"amount\" or \"price\"", |text| {
                matches!(text, "amount" | "price").then(|| text.to_owned())
            })
        };
        let amends = node.read_items("amends", figure)?;
        Ok(Abilities {
            stops: node.read_entries("stops", |entry| Ok((entry.name.clone(), entry.string()?)))?,
            batch_size: node.read("batch_size", |size| size.count_up_to(LARGEST_BATCH))?.unwrap_or(0),
            edits: node.read("edits", Node::flag)?.unwrap_or(!amends.is_empty()),
            amends,
            amend_trigger: node.read("amend_trigger", Node::string)?,
            amend_params: node.strings_of("amend_params")?,
        })
    }
}
