//! Reads the orders out of a request that places them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::inquiry::{Inquiry, Lookup};
use super::quote::Quote;
use crate::spec::expr::Cases;
use crate::spec::fields::{Fields, Params, fields_of};
use crate::spec::orders::{OrderKind, OrderRules, PlacementRule};
use crate::values::names::printable;
use crate::values::{Call, Priority, Span, UnixTime};

/// How many orders of one batch are read. No venue accepts nearly so many.
const MOST_ORDERS: usize = 1_000;

/// What a call has to do with orders.
#[derive(Clone, Debug)]
pub enum OrderAction {
    /// The call places orders.
    Placement(Placement),
    /// The call looks an order up by its client id.
    Lookup(Lookup),
    /// The call is any other in an account that has orders in doubt.
    Inquiry(Inquiry),
}

/// A call that places orders. It holds nothing secret.
#[derive(Clone, Debug)]
pub struct Placement {
    /// The ledger's name.
    pub venue: String,
    pub(crate) account: String,
    /// The bot that makes the call.
    pub bot: String,
    /// The route's name.
    pub route: String,
    /// The orders, in the call's order.
    pub orders: Vec<OutgoingOrder>,
    /// When the call was signed, if it says so.
    pub(crate) signed: Option<UnixTime>,
    /// When the venue stops accepting the call, by the clock of the machine that signed it.
    pub expires: Option<UnixTime>,
    /// The look-up routes that must all miss one of these orders to prove it absent.
    pub look_ups: Vec<String>,
    /// Whether the order watch is on for the venue.
    pub is_watched: bool,
    pub(crate) lag: Span,
    pub(crate) remembers: Span,
    /// Whether the reply has one result for each order, in the same order.
    pub(crate) has_results_in_order: bool,
}

/// One order of a placement, with its values as the request has them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutgoingOrder {
    /// The id that the bot gave the order.
    pub client_id: Option<String>,
    pub(crate) instrument: Vec<String>,
    pub(crate) side: String,
    #[serde(rename = "type")]
    pub(crate) order_type: String,
    pub(crate) quantity: String,
    pub(crate) price: Option<String>,
    /// A hash of the order's fields, except those that differ from one send to the next.
    #[serde(default)]
    digest: u64,
    /// What the order does to a position.
    #[serde(default)]
    pub kind: OrderKind,
    /// How the client library that sent the order can search for it. The hook writes and reads this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search_hint: Option<String>,
}

impl Quote {
    /// The placement or the look-up that `call` makes. It must be the call that this quote was made from.
    pub fn order_action(&self, call: &Call) -> Option<OrderAction> {
        let (rules, route) = (&self.venue.orders, self.route_name());
        let params = self.params(call);
        if let Some(rule) = rules.placement(route) {
            let (mut orders, is_whole) = rule.orders(rules, &params);
            // On a route that takes only stops, no field of the order shows that it is an exit.
            if self.priority == Priority::Exit && orders.iter().all(|order| order.kind < OrderKind::Exit) {
                for order in &mut orders {
                    order.kind = OrderKind::Exit;
                }
            }
            let placement = Placement {
                venue: self.venue.ledger_name(),
                account: self.account().to_owned(),
                bot: self.bot().to_owned(),
                route: route.to_owned(),
                orders,
                signed: self.venue.signatures.iter().find_map(|rule| rule.signed_at(&params)),
                expires: self.expiry_in(&params),
                look_ups: rule.found_at.clone(),
                is_watched: rules.is_watched,
                lag: rules.lag,
                remembers: rule.remembers,
                has_results_in_order: is_whole && self.route.items.len() == 1,
            };
            return (!placement.orders.is_empty()).then_some(OrderAction::Placement(placement));
        }
        self.look_up(call).map(OrderAction::Lookup)
    }
}

impl PlacementRule {
    /// The call's orders, and whether every item of the call is an order.
    pub(super) fn orders(&self, rules: &OrderRules, params: &Params<'_>) -> (Vec<OutgoingOrder>, bool) {
        let mut items = Vec::new();
        match &self.each {
            Some(path) => params.visit(path, &mut |found| {
                let unpacked = found.as_str().and_then(|text| serde_json::from_str(text).ok());
                match unpacked.unwrap_or_else(|| found.clone()) {
                    Value::Array(list) => items.extend(list),
                    item => items.push(item),
                }
            }),
            None => items.push(Value::Null),
        }
        let is_bare_list = self.each.as_deref() == Some("body");
        // Fields that a batch's items share are outside the list. Finding one searches the whole body, so results are
        // cached.
        let searched = RefCell::new(HashMap::new());
        let common = |name: &str| {
            let search = || params.text(name).filter(|_| !is_bare_list).map(|text| printable(&text));
            searched.borrow_mut().entry(name.to_owned()).or_insert_with(search).clone()
        };
        let order = |item: &Value| {
            let field = |name: &str| item.text(name).or_else(|| common(name));
            let all = || if item.is_null() { params.all() } else { fields_of(item) };
            self.only.as_ref().is_none_or(|only| only.holds(&field)).then(|| self.order(rules, &field, all()))
        };
        let orders: Vec<_> = items.iter().take(MOST_ORDERS).filter_map(order).collect();
        let is_whole = orders.len() == items.len();
        (orders, is_whole)
    }

    fn order(
        &self,
        rules: &OrderRules,
        field: &dyn Fn(&str) -> Option<String>,
        all: Vec<(String, String)>,
    ) -> OutgoingOrder {
        let first = |names: &[String]| names.iter().find_map(|name| field(name)).map(|text| printable(&text));
        let word = |names| first(names).unwrap_or_default().to_lowercase();
        let figure =
            |text: String| text.parse::<Decimal>().map_or(text, |figure| figure.normalize().to_string());
        let order_type = word(&self.order_type);
        // Some clients send the current price with a market order, which would make each copy look like a new order.
        let is_priced = !rules.is_market_type(&order_type);
        let holds = |cases: &Option<Cases<bool>>| cases.as_ref().is_some_and(|cases| cases.choose(&field));
        let side = match (holds(&self.buys), holds(&self.sells)) {
            (true, _) => "buy".to_owned(),
            (_, true) => "sell".to_owned(),
            _ => word(&self.side),
        };
        let quantity = first(&self.quantity).map(figure).unwrap_or_default();
        // A minus sign that gives the side is no part of the quantity.
        let quantity = if side == "sell" { quantity.trim_start_matches('-').to_owned() } else { quantity };
        OutgoingOrder {
            client_id: first(&self.client_id),
            instrument: self.instrument(field),
            side,
            order_type,
            quantity,
            price: first(&self.price).filter(|_| is_priced).map(figure),
            digest: self.digest(rules, all, is_priced),
            kind: self.kinds.kind_of(&field),
            search_hint: None,
        }
    }

    fn digest(&self, rules: &OrderRules, mut fields: Vec<(String, String)>, is_priced: bool) -> u64 {
        fields.retain(|(name, _)| {
            let is_per_send = rules.is_per_send(name) || self.client_id.contains(name);
            !is_per_send && (is_priced || !self.price.contains(name))
        });
        fields.sort_unstable();
        let parts = fields.iter().flat_map(|(name, value)| [name, value]);
        parts.fold(0, |hash, part| xxh3_64_with_seed(part.as_bytes(), hash))
    }

    pub(super) fn instrument(&self, field: &dyn Fn(&str) -> Option<String>) -> Vec<String> {
        self.instrument
            .iter()
            .map(|name| printable(&field(name).unwrap_or_default()).to_uppercase())
            .collect()
    }
}

impl OutgoingOrder {
    /// The venue's name for the instrument, in upper case and without its category.
    pub fn symbol(&self) -> &str {
        self.instrument.last().map_or("", String::as_str)
    }

    /// A key that is equal for copies of one order. A stop and a take-profit can have the same description, so the key
    /// of an exit covers all its fields.
    pub(crate) fn likeness(&self) -> String {
        if self.kind >= OrderKind::Exit { format!("{self} {:016x}", self.digest) } else { self.to_string() }
    }

    pub(crate) fn is_like(&self, other: &OutgoingOrder) -> bool {
        self.likeness() == other.likeness()
    }
}

/// Describes the order, as in `buy 0.01 BTCUSDT limit at 50000`.
impl fmt::Display for OutgoingOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instrument = self.instrument.join(" ");
        // The request of an edit or a stop may have no side or no type.
        let parts = [&self.side, &self.quantity, instrument.trim(), &self.order_type];
        f.write_str(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" "))?;
        self.price.as_ref().map_or(Ok(()), |price| write!(f, " at {price}"))
    }
}

impl Placement {
    /// The kind of the placement's most urgent order.
    pub fn kind(&self) -> OrderKind {
        self.orders.iter().map(|order| order.kind).max().unwrap_or_default()
    }

    /// Attaches to each order how the hook can find it again. `hints` are in the order of the bot's arguments, which is
    /// that of the request unless the client has left some out.
    pub fn add_search_hints(&mut self, hints: Vec<String>) {
        if hints.len() == self.orders.len() {
            for (order, hint) in self.orders.iter_mut().zip(hints) {
                order.search_hint = Some(hint);
            }
        }
    }

    /// For how long after it was signed the venue accepts the call, if the call says so.
    pub(crate) fn lifetime(&self) -> Option<Span> {
        Some(self.expires? - self.signed?)
    }

    /// Whether this placement is the same bot's retry of `earlier`: its first order has the client id or the contents
    /// of one of the earlier orders.
    pub fn repeats(&self, earlier: &Placement) -> bool {
        let is_repeated = |order: &OutgoingOrder| {
            let has_its_id =
                |other: &OutgoingOrder| order.client_id.is_some() && order.client_id == other.client_id;
            earlier.orders.iter().any(|other| has_its_id(other) || order.is_like(other))
        };
        self.bot == earlier.bot && self.orders.first().is_some_and(is_repeated)
    }
}
