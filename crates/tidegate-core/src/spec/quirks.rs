//! The trait for venue behaviour that a venue file cannot describe. The `quirks` module has the implementations.

use std::fmt::Debug;

use http::HeaderMap;
use serde_json::Value;

use super::aliases::{Alias, Aliases};
use super::fields::Params;
use crate::values::{Call, Span, UnixTime};

/// Every method has a default that changes nothing, so a venue overrides only what it needs.
pub(crate) trait Quirks: Debug + Sync {
    /// The one name under which the venue counts an instrument that has several. `name` is in upper case.
    fn canonical_instrument(&self, name: String) -> String {
        name
    }

    /// Whether even a long reply from this route must be parsed, because it defines aliases.
    fn lists_aliases(&self, _route: &str) -> bool {
        false
    }

    /// The aliases that a reply defines. `key` is the fingerprint of the API key that made the call.
    fn aliases_in(&self, _route: &str, _key: &str, _reply: &Value) -> Vec<Alias> {
        Vec::new()
    }

    /// Rewrites the body of a socket message to the field names of its REST route.
    fn translate_request(&self, _body: &mut Value, _aliases: &Aliases) {}

    /// Adds the REST headers that a socket's answer stands for. Returns the REST body too, if that differs.
    fn translate_reply(&self, _answer: &Value, _headers: &mut HeaderMap) -> Option<Value> {
        None
    }

    /// What a call does to orders, at a venue that charges by an order's age. `route_key` is in lower case.
    fn order_effect(&self, _route_key: &str, _call: &Call, _params: &Params<'_>) -> Option<OrderEffect> {
        None
    }

    /// The open orders that a successful reply to such a call shows.
    fn orders_in(&self, _effect: &OrderEffect, _reply: &Value) -> Vec<SeenOrder> {
        Vec::new()
    }
}

/// What a call does to orders whose ages are tracked.
#[derive(Clone, Debug)]
pub(crate) struct OrderEffect {
    pub(crate) action: Action,
    /// The order ids and client ids that the call names.
    pub(crate) ids: Vec<String>,
    pub(crate) instrument: Option<String>,
    pub(crate) penalty: Option<AgePenalty>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    /// Placing or changing an order resets its age.
    PlaceOrChange,
    Cancel,
    List,
}

/// A cost that falls as an order ages. It is charged to the counter of the order's instrument.
#[derive(Clone, Debug)]
pub(crate) struct AgePenalty {
    pub(crate) pool: &'static str,
    /// The penalty for a new order, and then the penalty from each of the `ages` on.
    pub(crate) amounts: &'static [u64],
    pub(crate) ages: &'static [Span],
    /// Whether each id is another order. If not, all the ids name one order.
    pub(crate) is_batch: bool,
    /// Whether the venue accepts the call even if the penalty takes the counter past its limit.
    pub(crate) overshoots: bool,
}

/// An open order that a reply showed.
#[derive(Debug)]
pub(crate) struct SeenOrder {
    pub(crate) ids: Vec<String>,
    pub(crate) instrument: Option<String>,
    /// `None` if the order has just been placed or changed.
    pub(crate) opened: Option<UnixTime>,
}
