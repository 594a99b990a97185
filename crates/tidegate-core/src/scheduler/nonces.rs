//! Keeps the calls that were signed before they were queued in the order of their nonces.
//!
//! The venue takes a key's nonces only rising, so a call that is passed can never be sent. Calls therefore go in
//! nonce order, with three exceptions: a cancel or an exit passes any read; a call passes one of lower priority that is
//! waiting for budget; and a call that serves an exit passes those that do not, while they are stuck behind an overdue
//! call. Those that are passed are refused as overtaken.

use std::collections::BTreeMap;

use super::Ticket;
use super::assess::Assessment;
use crate::ledger::Key;
use crate::request::quote::Quote;
use crate::values::Priority;

#[derive(Debug, Default)]
pub(super) struct Nonces(BTreeMap<(Key, u64, Ticket), Entry>);

#[derive(Debug)]
struct Entry {
    priority: Priority,
    serves_exit: bool,
    needs_budget: bool,
}

fn position(quote: &Quote, ticket: Ticket) -> Option<(Key, u64, Ticket)> {
    Some((quote.turn_key()?, quote.nonce?, ticket))
}

impl Nonces {
    pub(super) fn insert(&mut self, quote: &Quote, ticket: Ticket) {
        let entry = Entry { priority: quote.priority, serves_exit: quote.serves_exit, needs_budget: false };
        self.0.extend(position(quote, ticket).map(|position| (position, entry)));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn remove(&mut self, quote: &Quote, ticket: Ticket) {
        position(quote, ticket).and_then(|position| self.0.remove(&position));
    }

    /// Returns whether the call must let one with an earlier nonce go first. It also records whether the call is
    /// waiting for budget, which lets others pass it.
    pub(super) fn holds_back(&mut self, quote: &Quote, ticket: Ticket, found: &Assessment) -> bool {
        let Some(position @ (key, ..)) = position(quote, ticket) else { return false };
        self.0.entry(position).and_modify(|entry| entry.needs_budget = found.needs_budget);
        let may_pass = |earlier: &Entry| {
            (quote.priority.is_urgent() && !earlier.priority.trades())
                || (earlier.needs_budget && quote.priority.outranks(earlier.priority))
                || (found.takes_the_turn && !earlier.serves_exit)
        };
        self.0.range((key, 0, 0)..position).any(|(_, earlier)| !may_pass(earlier))
    }
}
