//! Reads `[orders.reports]`: the fields in which a venue describes an order in its replies and stream events.
//!
//! Any JSON object that has one of the `order_id` fields is a report, however deep it lies. Each key gives a list of
//! fields, because one venue may name a thing differently in its lists, its fills and its streams. The first field that
//! the object has is taken, except that every `client_id` and every `quantity` is compared with the lost order's.

use crate::spec::document::Node;
use crate::spec::expr::Condition;
use crate::values::Error;

/// As an `order_id`, this stands for the name under which the object is listed in its parent.
pub(crate) const OWN_NAME: &str = "$key";

const KEYS: &[&str] = &[
    "order_id",
    "client_id",
    "instrument",
    "side",
    "buys",
    "sells",
    "type",
    "quantity",
    "price",
    "time",
    "filled",
    "cancelled",
    "fills",
    "fill_size",
    "events",
];

#[derive(Debug, Default)]
pub(crate) struct ReportRules {
    pub(crate) order_id: Vec<String>,
    pub(crate) client_id: Vec<String>,
    pub(crate) instrument: Vec<String>,
    pub(crate) side: Vec<String>,
    /// These give the side of a report that does not have it as `buy` or `sell`.
    pub(crate) buys: Vec<Condition>,
    pub(crate) sells: Vec<Condition>,
    pub(crate) order_type: Vec<String>,
    pub(crate) quantity: Vec<String>,
    pub(crate) price: Vec<String>,
    /// When the order was created, or when the fill was made.
    pub(crate) time: Vec<String>,
    /// How much of the order has traded.
    pub(crate) filled: Vec<String>,
    /// Any of these shows that the order was cancelled, has expired or was rejected.
    pub(crate) cancelled: Vec<Condition>,
    /// Any of these shows that the object is one fill of an order.
    pub(crate) fills: Vec<Condition>,
    pub(crate) fill_size: Vec<String>,
    /// A stream's message is parsed for reports only if it contains one of these texts.
    pub(crate) events: Vec<String>,
}

impl ReportRules {
    pub(super) fn read(node: &Node) -> Result<ReportRules, Error> {
        node.only(KEYS)?;
        node.require("order_id", "\"orderId\"")?;
        Ok(ReportRules {
            order_id: node.strings_of("order_id")?,
            client_id: node.strings_of("client_id")?,
            instrument: node.strings_of("instrument")?,
            side: node.strings_of("side")?,
            buys: node.read_items("buys", Node::parsed)?,
            sells: node.read_items("sells", Node::parsed)?,
            order_type: node.strings_of("type")?,
            quantity: node.strings_of("quantity")?,
            price: node.strings_of("price")?,
            time: node.strings_of("time")?,
            filled: node.strings_of("filled")?,
            cancelled: node.read_items("cancelled", Node::parsed)?,
            fills: node.read_items("fills", Node::parsed)?,
            fill_size: node.strings_of("fill_size")?,
            events: node.strings_of("events")?,
        })
    }
}
