//! What the reply to a placement means for the journal, and what a venue's rules let an adapter promise.

use super::{Capabilities, Delivery};
use crate::request::orders::Placement;
use crate::spec::orders::OrderRules;
use crate::values::{Outcome, Verdict};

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
