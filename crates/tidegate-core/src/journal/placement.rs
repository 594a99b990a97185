//! What the reply to a placement or a look-up means for the journal, and what a venue's rules let an adapter promise.

use super::{Capabilities, Delivery, Presence};
use crate::request::orders::{Lookup, Placement};
use crate::response::headers;
use crate::response::look_up::shows_order;
use crate::spec::orders::OrderRules;
use crate::values::{Content, Outcome, Reply, UnixTime, Verdict};

impl Placement {
    /// What became of each order, given the reply's outcome and whether the reply reached the bot.
    pub fn deliveries(&self, outcome: &Outcome, has_reached_bot: bool) -> Vec<Delivery> {
        let is_by_item = self.has_results_in_order
            && outcome.items.len() == self.orders.len()
            && (outcome.verdict != Verdict::Ambiguous || outcome.items.contains(&Verdict::Ambiguous));
        let delivery = |at: usize| match if is_by_item { outcome.items[at] } else { outcome.verdict } {
            Verdict::Ambiguous => {
                Delivery::InDoubt("the venue's reply leaves its outcome unknown".to_owned())
            }
            Verdict::Ok if has_reached_bot => Delivery::Placed,
            Verdict::Ok => Delivery::PlacedUnacked,
            _ => Delivery::NotPlaced,
        };
        (0..self.orders.len()).map(delivery).collect()
    }
}

impl Lookup {
    /// Whether the reply shows the order, and the venue's time. `None` if the reply is unclear or the watch is off.
    pub fn answer(&self, reply: &Reply<'_>, verdict: Verdict) -> Option<(Presence, Option<UnixTime>)> {
        let Content::Http { headers, body, .. } = reply.content else { return None };
        let is_shown = self.is_watched.then(|| shows_order(verdict, headers, body, &self.client_id))??;
        Some((if is_shown { Presence::Found } else { Presence::Absent }, headers::date(headers)))
    }
}

impl OrderRules {
    /// What an adapter for the venue can promise. `venue` is the name under which its orders are journalled.
    pub fn capabilities(&self, venue: &str) -> Capabilities {
        let capabilities = Capabilities::new(venue).lag(self.lag.duration()).remembers(self.remembers());
        match self.lifetime() {
            Some(lifetime) => capabilities.expiry(lifetime),
            None => capabilities,
        }
    }
}
