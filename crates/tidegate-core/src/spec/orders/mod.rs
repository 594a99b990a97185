//! Reads the `[orders]` of a venue file: which calls place orders, where their fields are, and where they are looked
//! up.

mod kind;
pub(crate) mod reports;

use self::kind::KindRules;
pub use self::kind::OrderKind;
use self::reports::ReportRules;
use super::document::Node;
use super::expr::parse::flag_rule;
use super::expr::{Cases, Condition};
use super::route_table::RouteTable;
use super::signature::SignatureRule;
use crate::values::names::same;
use crate::values::{Error, Span};

/// The order types of `Orders` that wait for a trigger price.
pub(crate) const STOP_TYPES: [&str; 3] = ["stop_loss", "take_profit", "trigger"];

const KEYS: &[&str] = &[
    "watch",
    "lifetime",
    "lag",
    "cancel_ids",
    "market_types",
    "trigger",
    "placements",
    "look_ups",
    "reports",
];
/// The keys that a placement inherits from `[orders]` unless it has its own.
const SHARED_KEYS: &[&str] = &[
    "client_id",
    "instrument",
    "side",
    "buys",
    "sells",
    "type",
    "quantity",
    "price",
    "reduce_only",
    "exits",
    "entries",
    "found_at",
    "remembers",
];

const USUALLY_REMEMBERS: Span = Span::secs(3_600);

/// Common names of fields that change each time a request is signed. A venue's `signature` adds to them.
const PER_SEND_FIELDS: &[&str] = &["signature", "timestamp", "nonce", "otp", "token", "deadline"];

/// How a venue's orders are described and looked up.
#[derive(Debug, Default)]
pub struct OrderRules {
    pub(crate) is_watched: bool,
    lifetime: Option<Span>,
    /// How long a new order may take to show in look-ups.
    pub(crate) lag: Span,
    /// The fields in which a cancel names single orders, besides those in its route's `cancels`.
    pub(crate) cancel_ids: Vec<String>,
    pub(crate) placements: Vec<PlacementRule>,
    pub(crate) look_ups: Vec<LookUpRule>,
    pub(crate) reports: ReportRules,
    /// The instrument, side and type fields, by which repeats of a rejected order are grouped.
    pub(crate) rejection_key_fields: Vec<String>,
    pub(crate) type_fields: Vec<String>,
    /// The values of the `type` field that mean a market order, besides `market`.
    market_types: Vec<String>,
    /// The fields that turn a market order into a stop, which rests in the book.
    pub(crate) trigger_fields: Vec<String>,
    signature_fields: Vec<String>,
    /// The fields that hold an order's client id.
    pub client_id_fields: Vec<String>,
    /// The fields that hold an order's symbol, side, type, quantity and price.
    pub term_fields: Vec<String>,
}

/// A route that places orders. Each list of fields but `instrument` gives alternatives, of which the first that the
/// request has is used.
#[derive(Debug)]
pub(crate) struct PlacementRule {
    pub(crate) route: String,
    /// Where a batch has its orders.
    pub(crate) each: Option<String>,
    /// Which of a batch's items are placements.
    pub(crate) only: Option<Condition>,
    pub(crate) client_id: Vec<String>,
    /// The fields that together name the instrument.
    pub(crate) instrument: Vec<String>,
    pub(crate) side: Vec<String>,
    /// These give the side of an order that does not have it as `buy` or `sell`.
    pub(crate) buys: Option<Cases<bool>>,
    pub(crate) sells: Option<Cases<bool>>,
    pub(crate) order_type: Vec<String>,
    pub(crate) quantity: Vec<String>,
    pub(crate) price: Vec<String>,
    pub(crate) kinds: KindRules,
    /// The look-up routes that must all miss an order to prove it absent, in the order in which to ask them.
    pub(crate) found_at: Vec<String>,
    /// For how long those routes surely find an order. If it is zero, a miss never proves anything.
    pub(crate) remembers: Span,
}

#[derive(Debug)]
pub(crate) struct LookUpRule {
    pub(crate) route: String,
    pub(crate) client_id: String,
}

impl OrderRules {
    pub(super) fn read(
        node: &Node,
        routes: &RouteTable,
        signatures: &[SignatureRule],
    ) -> Result<OrderRules, Error> {
        node.only(&[KEYS, SHARED_KEYS].concat())?;
        let look_up = |entry: &Node| {
            Ok(LookUpRule { route: routes.listed_name(&entry.name, entry)?, client_id: entry.string()? })
        };
        let kind = [node.strings_of("instrument")?, node.strings_of("side")?, node.strings_of("type")?];
        // The symbol is the last of the fields that name an instrument. Those before it are its category.
        let mut term_fields = Vec::from_iter(node.strings_of("instrument")?.pop());
        for key in ["side", "type", "quantity", "price"] {
            term_fields.extend(node.strings_of(key)?);
        }
        // Each placement reads these again. A bad value is an error even in a file that has no placements.
        node.read("remembers", Node::duration)?;
        for key in ["buys", "sells"] {
            node.read(key, flag_rule)?;
        }
        Ok(OrderRules {
            is_watched: node.read("watch", Node::flag)?.unwrap_or(true),
            cancel_ids: node.strings_of("cancel_ids")?,
            lifetime: node.read("lifetime", Node::positive_duration)?,
            lag: node.read("lag", Node::duration)?.unwrap_or(Span::secs(30)),
            placements: node.read_entries("placements", |entry| PlacementRule::read(entry, node, routes))?,
            look_ups: node.read_entries("look_ups", look_up)?,
            reports: node.read("reports", ReportRules::read)?.unwrap_or_default(),
            rejection_key_fields: kind.concat(),
            type_fields: node.strings_of("type")?,
            market_types: node.strings_of("market_types")?,
            trigger_fields: node.strings_of("trigger")?,
            signature_fields: signatures.iter().flat_map(SignatureRule::fields).cloned().collect(),
            client_id_fields: node.strings_of("client_id")?,
            term_fields,
        })
    }

    pub(crate) fn placement(&self, route: &str) -> Option<&PlacementRule> {
        self.placements.iter().find(|rule| rule.route == route)
    }

    pub(super) fn can_exit_at(&self, route: &str) -> bool {
        self.placement(route).is_some_and(|rule| rule.kinds.can_find_exits())
    }

    pub(crate) fn look_up(&self, route: &str) -> Option<&LookUpRule> {
        self.look_ups.iter().find(|rule| same(&rule.route, route))
    }

    pub(crate) fn is_market_type(&self, order_type: &str) -> bool {
        let mut words = self.market_types.iter().map(String::as_str).chain(["market"]);
        words.any(|word| word.eq_ignore_ascii_case(order_type))
    }

    /// Whether a field differs between two sends of the same order.
    pub(crate) fn is_per_send(&self, field: &str) -> bool {
        PER_SEND_FIELDS.contains(&field) || self.signature_fields.iter().any(|known| known == field)
    }

    /// For each placement that can be looked up, the routes that must all miss an order to show that it is absent.
    pub fn found_at(&self) -> impl Iterator<Item = &[String]> {
        self.placements.iter().map(|rule| &rule.found_at[..]).filter(|routes| !routes.is_empty())
    }

    /// Whether copies of a lost order are held back at this venue.
    pub fn is_watched(&self) -> bool {
        self.is_watched
    }

    /// For how long a look-up surely finds an order, whichever route placed it.
    pub fn remembers(&self) -> std::time::Duration {
        let findable = self.placements.iter().filter(|rule| !rule.found_at.is_empty());
        findable.map(|rule| rule.remembers).min().unwrap_or(USUALLY_REMEMBERS).duration()
    }

    /// How long a placement that `Orders` makes stays valid, if the venue lets it expire.
    pub fn lifetime(&self) -> Option<std::time::Duration> {
        self.lifetime.map(Span::duration)
    }

    /// Each route that finds an order by its client id, with the field that takes the id.
    pub fn look_ups(&self) -> impl Iterator<Item = (&str, &str)> {
        self.look_ups.iter().map(|rule| (rule.route.as_str(), rule.client_id.as_str()))
    }
}

impl PlacementRule {
    fn read(node: &Node, parent: &Node, routes: &RouteTable) -> Result<PlacementRule, Error> {
        node.only(&[&["each", "only"], SHARED_KEYS].concat())?;
        let table_with = |key| if node.get(key).is_some() { node } else { parent };
        let fields = |key| table_with(key).strings_of(key);
        Ok(PlacementRule {
            route: routes.listed_name(&node.name, node)?,
            each: node.read("each", Node::string)?,
            only: node.read("only", Node::parsed)?.map(Condition::ignoring_zeros),
            client_id: fields("client_id")?,
            instrument: fields("instrument")?,
            side: fields("side")?,
            buys: table_with("buys").read("buys", flag_rule)?,
            sells: table_with("sells").read("sells", flag_rule)?,
            remembers: table_with("remembers")
                .read("remembers", Node::duration)?
                .unwrap_or(USUALLY_REMEMBERS),
            order_type: fields("type")?,
            quantity: fields("quantity")?,
            price: fields("price")?,
            kinds: KindRules::read(node, parent)?,
            found_at: table_with("found_at")
                .read_items("found_at", |name| routes.listed_name(name.text()?, name))?,
        })
    }
}

/// The fingerprint by which the journal records the API key that sent an order.
pub fn signer_of(api_key: &str) -> String {
    super::identity::hashed(api_key.trim())
}
