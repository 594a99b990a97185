//! Describes a call that places no order, but whose reply may show one: a look-up, a list of orders or fills, or a
//! cancel.

use std::sync::Arc;

use super::quote::Quote;
use crate::spec::Venue;
use crate::spec::fields::Fields;
use crate::values::names::printable;
use crate::values::{Call, Priority};

/// How many of the ids in one call are read. No venue accepts nearly so many.
const MOST_IDS: usize = 1_000;

/// A call whose reply may show orders. It holds nothing secret.
#[derive(Clone, Debug)]
pub struct Inquiry {
    pub(crate) venue: Arc<Venue>,
    pub(crate) account: String,
    pub(crate) bot: String,
    /// The order ids and client ids that the call names.
    pub(crate) ids: Vec<String>,
    pub(crate) is_cancel: bool,
}

/// A call that looks an order up by its client id.
#[derive(Clone, Debug)]
pub struct Lookup {
    pub(crate) inquiry: Inquiry,
    pub(crate) route: String,
    pub(crate) client_id: String,
    /// The values of the venue's `instrument` fields. A field that the call omits is empty.
    pub(crate) instrument: Vec<String>,
}

impl Quote {
    /// `call` as an inquiry. It must be the call that this quote was made from.
    pub fn inquiry(&self, call: &Call) -> Inquiry {
        let (rules, params) = (&self.venue.orders, self.params(call));
        let cancelled = self.route.cancels.iter().filter(|field| !self.venue.names_an_instrument(field));
        let fields = cancelled
            .chain(&rules.cancel_ids)
            .chain(rules.look_ups.iter().map(|rule| &rule.client_id))
            .chain(&rules.reports.order_id);
        let lists: Vec<String> = fields.flat_map(|field| params.texts(field)).collect();
        let mut ids: Vec<_> =
            lists.iter().flat_map(|list| list.split(',')).take(MOST_IDS).map(printable).collect();
        ids.sort_unstable();
        ids.dedup();
        Inquiry {
            venue: Arc::clone(&self.venue),
            account: self.account().to_owned(),
            bot: self.bot().to_owned(),
            ids,
            is_cancel: self.priority == Priority::Cancel,
        }
    }

    pub(super) fn look_up(&self, call: &Call) -> Option<Lookup> {
        let (rules, params) = (&self.venue.orders, self.params(call));
        let rule = rules.look_up(self.route_name())?;
        let placement = rules.placements.iter().find(|placement| placement.found_at.contains(&rule.route));
        Some(Lookup {
            client_id: printable(&params.text(&rule.client_id)?),
            inquiry: self.inquiry(call),
            route: rule.route.clone(),
            instrument: placement.map(|rule| rule.instrument(&|name| params.text(name))).unwrap_or_default(),
        })
    }

    /// The account's name, or its key's fingerprint, as the journal has it.
    pub(crate) fn account(&self) -> &str {
        self.caller.account.trim_start_matches("account=")
    }
}

impl Venue {
    /// The name under which the journal has the orders that are sent with this API key.
    pub fn account_of(&self, api_key: &str) -> Option<String> {
        crate::spec::identity::fingerprint(api_key).map(|key| self.accounts.of_key(&key).to_owned())
    }
}
