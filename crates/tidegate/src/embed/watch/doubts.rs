//! The watch's work on orders in doubt, whichever process sent them: it shows them every reply and stream event of
//! their account, and hands them to a frontend that can search for them or report them.
//!
//! A copy of the journal's unsettled orders is kept in memory, so a reply costs nothing while there are none.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use tidegate_core::journal::{Doubt, OrderAction, OrderReports};
use tidegate_core::{Call, Error, Quote, UnixTime};

use super::Watch;
use super::job::Job;
use crate::embed::shell_word;
use crate::journal::backend::Outlives;
use crate::runtime::lock;

/// Replies are compared with only this many of the latest unsettled orders, which bounds the work for each.
const MOST_COMPARED: usize = 500;
const MOST_CONFIRMED: usize = 4_000;

#[derive(Debug, Default)]
pub(super) struct Doubts {
    /// The unsettled orders at the last refresh.
    stored: Arc<[Doubt]>,
    /// The latest orders whose replies have reached their bots, newest first.
    confirmed: VecDeque<u64>,
    /// The keys of the orphans that this process has reported.
    reported: HashSet<String>,
}

impl Watch {
    /// Reads the journal's unsettled orders, except those whose replies this process is still waiting for. A frontend
    /// calls this every few seconds, so that replies can settle the doubts of other processes too. It blocks.
    ///
    /// # Errors
    /// If the journal cannot be read.
    pub fn refresh(&self) -> Result<Vec<Doubt>, Error> {
        let store = &self.recorder().store;
        if !store.journal().exists() {
            return Ok(Vec::new());
        }
        let (listed, now) = store.open_journal()?.listed(Doubt::PREFIX)?;
        let mut all = Doubt::among(&listed, now);
        all.retain(|doubt| !self.recorder().is_awaited(doubt.token()));
        let keys: HashSet<_> = all.iter().map(Doubt::key).collect();
        let mut doubts = lock(&self.0.doubts);
        doubts.stored = all[all.len().saturating_sub(MOST_COMPARED)..].into();
        doubts.reported.retain(|key| keys.contains(key.as_str()));
        drop(doubts);
        Ok(all)
    }

    /// What to log about an orphan. Each process gets it once.
    pub fn take_orphan_notice(&self, doubt: &Doubt) -> Option<String> {
        let notice = doubt.orphan_notice()?;
        let is_new = lock(&self.0.doubts).reported.insert(doubt.key().to_owned());
        is_new.then(|| format!("{notice} {}", self.how_to_acknowledge(doubt)))
    }

    /// The command names the order by its key, since a client id can be another account's too, or look like a flag.
    fn how_to_acknowledge(&self, doubt: &Doubt) -> String {
        let store = &self.recorder().store;
        if store.is_memory() {
            return "This store is in memory, so `tidegate guard` cannot show or acknowledge the order."
                .to_owned();
        }
        let command = format!("tidegate guard resolve {} --as placed", shell_word(doubt.key()));
        format!("Then run: {}", store.history().command_here(&command))
    }

    /// Whether this process is to make the order's next background search now. It blocks.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn claim_search(&self, doubt: &Doubt, is_costly: bool) -> Result<bool, Error> {
        if !doubt.is_search_due(is_costly) {
            return Ok(false);
        }
        let journal = self.recorder().store.open_journal()?;
        journal.update(Outlives::Process, |txn| doubt.claim_search(txn, is_costly))
    }

    /// Records that a search which began at `began` has missed the order everywhere that it could be.
    pub fn search_missed(&self, doubt: Doubt, began: Instant, venue_time: Option<UnixTime>) {
        self.recorder().submit(Job::SearchMissed(Box::new(doubt), venue_time, began));
    }

    /// What the call has to do with orders. In an account that has an order in doubt, any reply may show that order.
    pub fn order_action(&self, quote: &Quote, call: &Call) -> Option<OrderAction> {
        quote
            .order_action(call)
            .or_else(|| self.has_doubts(quote).then(|| OrderAction::Inquiry(quote.inquiry(call))))
    }

    fn has_doubts(&self, quote: &Quote) -> bool {
        let is_in_account = |doubts: &[Doubt]| doubts.iter().any(|doubt| doubt.is_in_account_of(quote));
        is_in_account(&self.stored())
            || self.recorder().recent_losses().iter().any(|lost| is_in_account(lost.doubts()))
    }

    /// Whether any order is in doubt or on its way, so that a stream's events are worth parsing.
    pub(crate) fn has_unsettled(&self) -> bool {
        !(self.stored().is_empty()
            && self.recorder().recent_losses().is_empty()
            && self.recorder().in_flight().is_empty())
    }

    /// Takes in the orders that a reply or a stream has shown. `looked_up` is the key of an order that was asked for by
    /// its client id, which this process may not know to be in doubt.
    pub(crate) fn shown(&self, mut reports: OrderReports, looked_up: Option<String>) {
        let (stored, losses) = (self.stored(), self.recorder().recent_losses());
        let is_confirmed = |order| lock(&self.0.doubts).confirmed.contains(&order);
        let in_account = |reports: &OrderReports, doubt: &Doubt| reports.is_for_account_of(doubt);
        let lost = losses.iter().flat_map(|lost| lost.doubts());
        let doubts: Vec<_> = stored.iter().chain(lost).filter(|doubt| in_account(&reports, doubt)).collect();
        let mut keys: Vec<_> = doubts.iter().map(|doubt| doubt.key().to_owned()).collect();

        let relevant = if let Some(key) = looked_up {
            keys.push(key);
            reports.without_confirmed(&is_confirmed)
        } else {
            // A stream's event often comes before the order's own reply. It matters only if that reply is then lost.
            for tracked in self.recorder().in_flight() {
                let own: Vec<_> =
                    tracked.doubts().iter().filter(|doubt| in_account(&reports, doubt)).collect();
                if let Some(early) = reports.take_about(&own) {
                    tracked.keep_early_reports(early);
                }
            }
            reports.take_about(&doubts).and_then(|reports| reports.without_confirmed(&is_confirmed))
        };
        if let Some(reports) = relevant {
            keys.sort_unstable();
            keys.dedup();
            self.recorder().submit(Job::Reports(Box::new(reports), keys));
        }
    }

    /// Takes in the orders of a reply that has reached its bot.
    pub(crate) fn confirmed(&self, orders: Vec<u64>) {
        let confirmed = &mut lock(&self.0.doubts).confirmed;
        for order in orders {
            confirmed.push_front(order);
        }
        confirmed.truncate(MOST_CONFIRMED);
    }

    fn stored(&self) -> Arc<[Doubt]> {
        Arc::clone(&lock(&self.0.doubts).stored)
    }
}
