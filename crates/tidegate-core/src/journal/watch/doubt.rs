//! An unsettled order as the processes that follow it see it: when to search for it again in the background, and when
//! to report it as an orphan.

use super::record::WatchRecord;
use crate::journal::evidence::Miss;
use crate::journal::txn::{JournalTxn, parse};
use crate::request::orders::OutgoingOrder;
use crate::request::quote::Quote;
use crate::values::{Error, Span, UnixTime};

/// The gap between two background searches is this part of the order's age, within the bounds below.
const GAPS_PER_AGE: i64 = 4;
const SHORTEST_GAP: Span = Span::secs(1);
/// A costly search takes a good part of a budget that the bot needs for its own reads, so it comes later and less often.
const FIRST_COSTLY_GAP: Span = Span::secs(30);
const SHORTEST_COSTLY_GAP: Span = Span::secs(120);
const LONGEST_GAP: Span = Span::secs(600);
/// The first search that is made at this age is the last. The order stays in doubt, and any reply can still settle it.
const LAST_SEARCH_AGE: Span = Span::secs(86_400);
/// A bot that has found an order in a list gets this long to cancel it or look it up, before the order is reported.
const TIME_TO_ACT: Span = Span::secs(3);

/// A watched order that was not settled when it was read.
#[derive(Clone, Debug)]
pub struct Doubt {
    pub(super) key: String,
    pub(super) record: WatchRecord,
    pub(super) now: UnixTime,
}

impl Doubt {
    /// The prefix of the keys under which a store lists these orders.
    pub const PREFIX: &str = super::PREFIX;

    /// Parses the records that a store has listed, oldest first. `tidegate guard list` reports any that is damaged.
    pub fn among(listed: &[(String, String)], now: UnixTime) -> Vec<Doubt> {
        let read = |(key, json): &(String, String)| {
            Some(Doubt { key: key.clone(), record: parse(key, json).ok()?, now })
        };
        let mut doubts: Vec<_> = listed.iter().filter_map(read).collect();
        doubts.sort_by_key(|doubt| doubt.record.window.sent);
        doubts
    }

    /// Its key in the journal.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The token of the submission that sent it.
    pub fn token(&self) -> u64 {
        self.record.token
    }

    /// The name of the ledger of the venue and host that it was sent to.
    pub fn ledger(&self) -> &str {
        &self.record.venue
    }

    /// The account's name, or its key's fingerprint.
    pub fn account(&self) -> &str {
        &self.record.account
    }

    /// The route that placed it, unless its record is in format 1.
    pub fn route(&self) -> Option<&str> {
        self.record.route.as_deref()
    }

    /// The order, as its request had it.
    pub fn order(&self) -> &OutgoingOrder {
        &self.record.order
    }

    /// When it was sent.
    pub fn sent(&self) -> UnixTime {
        self.record.window.sent
    }

    /// Whether the call is made in the order's account, so that its reply may show the order.
    pub fn is_in_account_of(&self, quote: &Quote) -> bool {
        self.record.account == quote.account() && self.record.venue == quote.venue.ledger_name()
    }

    pub(super) fn lacks_order_id(&self) -> bool {
        self.record.found.as_ref().is_none_or(|found| found.order_id.is_none())
    }

    /// Whether it can be searched for, and has not surely been found.
    fn needs_search(&self) -> bool {
        self.record.order.client_id.is_some() && self.record.may_be_absent()
    }

    /// Whether the time for its next background search has come.
    pub fn is_search_due(&self, is_costly: bool) -> bool {
        let (record, now) = (&self.record, self.now);
        let shortest = match (is_costly, record.searched_at) {
            (false, _) => SHORTEST_GAP,
            (true, None) => FIRST_COSTLY_GAP,
            (true, Some(_)) => SHORTEST_COSTLY_GAP,
        };
        // The call that sent it has made a costly search already.
        let last = record.searched_at.or(record.awaited_at.max(record.in_doubt_since).filter(|_| is_costly));
        let is_due = last.is_none_or(|last| {
            let gap = (last - record.window.sent).part(GAPS_PER_AGE).clamp(shortest, LONGEST_GAP);
            last + gap <= now || record.window.opens().is_some_and(|opens| last < opens && opens <= now)
        });
        let has_ended = record.searched_at.is_some_and(|at| at - record.window.sent >= LAST_SEARCH_AGE);
        is_due && !has_ended && self.needs_search() && !record.may_be_awaited(now)
    }

    /// Claims the next background search, so that only one of the account's processes makes it. Returns whether the
    /// caller has it.
    pub fn claim_search(&self, txn: &mut JournalTxn, is_costly: bool) -> Result<bool, Error> {
        let current = self.read_again(txn)?.filter(|doubt| doubt.is_search_due(is_costly));
        let Some(Doubt { mut record, .. }) = current else { return Ok(false) };
        record.searched_at = Some(txn.now);
        record.save(txn, &self.key).map(|()| true)
    }

    /// Records that a search has missed the order at all of its look-up routes.
    pub fn record_miss(&self, txn: &mut JournalTxn, miss: Miss) -> Result<(), Error> {
        let Some(Doubt { mut record, now, .. }) = self.read_again(txn)? else { return Ok(()) };
        if record.count_misses(record.look_ups.len(), miss, now) {
            record.save(txn, &self.key)?;
        }
        Ok(())
    }

    /// The bot that sent the order.
    pub fn bot(&self) -> &str {
        &self.record.bot
    }

    /// What to tell the user, if the order is an orphan that neither its call nor its bot is about to deal with.
    pub fn orphan_notice(&self) -> Option<String> {
        let (record, now) = (&self.record, self.now);
        let found = record.found.as_ref().filter(|_| record.is_orphan(now) && !record.may_be_awaited(now))?;
        if found.is_listed_to_bot && now < found.at + TIME_TO_ACT {
            return None;
        }
        let ids = [("client id", &record.order.client_id), ("order id", &found.order_id)];
        let ids = ids.into_iter().filter_map(|(noun, id)| Some(format!(", {noun} {}", id.as_ref()?)));
        let what = if found.is_by_contents { "an order just like it" } else { "it" };
        Some(format!(
            "ORPHAN: bot {} saw an order fail, but {what} reached {}: {}{}. The bot may not know, and may have placed \
             another. Check the account, and cancel the order or close its position if it is not wanted.",
            record.bot,
            record.venue,
            record.order,
            ids.collect::<String>(),
        ))
    }

    fn read_again(&self, txn: &mut JournalTxn) -> Result<Option<Doubt>, Error> {
        let record =
            WatchRecord::unsettled(txn, &self.key)?.filter(|record| record.token == self.record.token);
        Ok(record.map(|record| Doubt { key: self.key.clone(), record, now: txn.now }))
    }
}
