//! Settles orders in doubt by what a venue says in any reply or stream event.
//!
//! An order that is shown to be at the venue is an orphan, unless its own bot asked for it by id or it has ended
//! without trading. Only a look-up by client id can show that an order is not there.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::doubt::Doubt;
use super::key;
use super::matching::Match;
use super::record::{Found, State, WatchRecord};
use crate::journal::evidence::Miss;
use crate::journal::txn::JournalTxn;
use crate::request::caller::UNNAMED;
use crate::request::inquiry::{Inquiry, Lookup};
use crate::request::quote::Quote;
use crate::response::headers;
use crate::response::look_up::shows_order;
use crate::response::order_report::OrderReport;
use crate::spec::quirks::Quirks;
use crate::stream::session::Session;
use crate::values::{Content, Error, Outcome, Reply, UnixTime, Verdict};

/// The orders that one reply or one stream message shows.
#[derive(Clone, Debug)]
pub struct OrderReports {
    venue: String,
    /// `None` for a stream whose account Tidegate does not know, as with a listen key at the gateway.
    account: Option<String>,
    bot: String,
    /// The ids that the request named. `None` for a stream's message, which the bot did not ask for.
    asked: Option<Vec<String>>,
    reports: Vec<OrderReport>,
    quirks: &'static dyn Quirks,
}

/// What the reply to a look-up shows.
#[derive(Clone, Debug)]
pub enum LookupResult {
    /// An order has that client id.
    Found(OrderReports),
    /// No order has it. This is the time that the venue stated in its reply.
    Missed(Option<UnixTime>),
}

impl Inquiry {
    /// The orders that the reply shows. `None` if the call failed, or the watch is off.
    pub fn reports(&self, reply: &Reply<'_>, outcome: &Outcome) -> Option<OrderReports> {
        if outcome.verdict != Verdict::Ok || !self.venue.orders.is_watched {
            return None;
        }
        let mut reports = self.venue.orders.reports.in_reply(reply);
        // The reply to a cancel may not describe its orders, or may repeat the ids of those that it did not find.
        if self.is_cancel && outcome.items.iter().any(|item| *item != Verdict::Ok) {
            reports.retain(|report| report.is_void);
        } else if self.is_cancel {
            reports.extend(self.ids.iter().map(|id| OrderReport {
                order_id: Some(id.clone()),
                // A venue may call a batch a success though it knew only some of the client ids.
                client_ids: if self.ids.len() == 1 { self.ids.clone() } else { Vec::new() },
                ..OrderReport::default()
            }));
        }
        Some(OrderReports {
            venue: self.venue.ledger_name(),
            account: Some(self.account.clone()),
            bot: self.bot.clone(),
            asked: Some(self.ids.clone()),
            quirks: self.venue.quirks,
            reports,
        })
    }
}

impl Lookup {
    /// What the reply shows. `None` if it is unclear, or the watch is off.
    pub fn result(&self, reply: &Reply<'_>, outcome: &Outcome) -> Option<LookupResult> {
        let Content::Http { headers, body, .. } = reply.content else { return None };
        if !shows_order(outcome.verdict, headers, body, &self.client_id)? {
            return self
                .inquiry
                .venue
                .orders
                .is_watched
                .then(|| LookupResult::Missed(headers::date(headers)));
        }
        let mut shown = self.inquiry.reports(reply, outcome)?;
        // A venue's file need not describe its reports.
        if !shown.reports.iter().any(|report| report.client_ids.contains(&self.client_id)) {
            shown
                .reports
                .push(OrderReport { client_ids: vec![self.client_id.clone()], ..OrderReport::default() });
        }
        Some(LookupResult::Found(shown))
    }

    /// The journal's key of the order that is looked up.
    pub fn key(&self) -> String {
        key(&self.inquiry.venue.ledger_name(), &self.inquiry.account, &self.client_id)
    }

    /// Records that the look-up has missed the order.
    pub fn record_miss(&self, txn: &mut JournalTxn, miss: Miss) -> Result<(), Error> {
        let key = self.key();
        let Some(mut watched) = WatchRecord::unsettled(txn, &key)? else { return Ok(()) };
        let is_next = watched.look_ups.get(watched.missed) == Some(&self.route);
        let mut instrument = self.instrument.iter().zip(&watched.order.instrument);
        let is_right_place = instrument.all(|(asked, placed)| asked.is_empty() || asked == placed);
        if is_next && is_right_place && watched.count_misses(1, miss, txn.now) {
            watched.save(txn, &key)?;
        }
        Ok(())
    }
}

impl<T> Session<T> {
    /// Whether a message may be an event of an order. This is quick, as it is asked of all market data.
    pub fn may_report_orders(&self, text: &str) -> bool {
        self.venue.orders.is_watched && self.venue.orders.reports.may_be_event(text)
    }

    /// The orders that a message from the venue shows.
    pub fn order_reports(&self, text: &str) -> Option<OrderReports> {
        Some(OrderReports {
            reports: self.venue.orders.reports.in_json(&serde_json::from_str(text).ok()?),
            venue: self.venue.ledger_name(),
            account: self.key.as_ref().map(|key| self.venue.accounts.of_key(key).to_owned()),
            bot: self.bot.as_deref().unwrap_or(UNNAMED).to_owned(),
            asked: None,
            quirks: self.venue.quirks,
        })
    }
}

impl Quote {
    /// Hashes of the venue's id of each order in the reply to this placement. Its bot knows these orders, so none of them
    /// may be taken for a lost one that has the same contents or client id.
    pub fn confirmed_orders(&self, reply: &Reply<'_>) -> Vec<u64> {
        let (venue, reports) = (self.venue.ledger_name(), self.venue.orders.reports.in_reply(reply));
        // A stream may be known only by its bot.
        let hashes = |report| [self.account(), self.bot()].map(|owner| order_hash(&venue, owner, report));
        reports.iter().flat_map(hashes).flatten().collect()
    }
}

impl OrderReports {
    /// Whether the doubt is about an order of the account that these reports are for.
    pub fn is_for_account_of(&self, doubt: &Doubt) -> bool {
        let record = &doubt.record;
        self.venue == record.venue
            && self.account.as_ref().map_or(self.bot == record.bot, |account| *account == record.account)
    }

    /// Takes out the reports that may be about one of `doubts`.
    pub fn take_about(&mut self, doubts: &[&Doubt]) -> Option<OrderReports> {
        let is_wanted = |report: &mut OrderReport| {
            // The journal may have learnt an order's id since the doubt was read from it.
            let is_asked = self.asked.as_ref().is_some_and(|asked| names(asked, report));
            doubts.iter().any(|doubt| {
                doubt.record.recognises(report, self.quirks).is_some() || (is_asked && doubt.lacks_order_id())
            })
        };
        let reports: Vec<_> = self.reports.extract_if(.., is_wanted).collect();
        (!reports.is_empty()).then(|| OrderReports {
            venue: self.venue.clone(),
            account: self.account.clone(),
            bot: self.bot.clone(),
            asked: self.asked.clone(),
            quirks: self.quirks,
            reports,
        })
    }

    /// Leaves out the reports of [confirmed](Quote::confirmed_orders) orders. `None` if no other is left.
    pub fn without_confirmed(mut self, is_confirmed: &dyn Fn(u64) -> bool) -> Option<OrderReports> {
        let owner = self.account.as_ref().unwrap_or(&self.bot);
        self.reports.retain(|report| !order_hash(&self.venue, owner, report).is_some_and(is_confirmed));
        (!self.reports.is_empty()).then_some(self)
    }

    /// Applies the reports to the orders that have these keys. One reported order settles at most one of them.
    pub fn record(&self, txn: &mut JournalTxn, keys: &[String]) -> Result<(), Error> {
        let mut orders = Vec::new();
        for key in keys {
            orders.extend(WatchRecord::unsettled(txn, key)?.map(|watched| (key, watched)));
        }
        for report in &self.reports {
            let rank = |watched: &WatchRecord| {
                let is_known = watched.found.as_ref().is_some_and(|found| found.order_id == report.order_id);
                watched.recognises(report, self.quirks).map(|how| (how, is_known))
            };
            let ranked =
                orders.iter().enumerate().filter_map(|(at, (_, watched))| Some((rank(watched)?, at)));
            let Some(((how, _), at)) = ranked.max() else { continue };
            let (key, watched) = &mut orders[at];
            if self.apply(watched, report, how, txn.now) {
                watched.save(txn, key)?;
            }
        }
        Ok(())
    }

    /// Returns whether the record has changed.
    fn apply(&self, watched: &mut WatchRecord, report: &OrderReport, how: Match, now: UnixTime) -> bool {
        // An event may have the time of a cancel and not of the order, so this could be an older identical order.
        let is_unsure_ending =
            report.is_void && how == Match::ByContents && self.asked.is_none() && watched.found.is_none();
        if watched.state == State::Settled || is_unsure_ending {
            return false;
        }
        // A call that names no bot may be any bot's.
        let asked = self.asked.as_ref().filter(|_| self.bot == watched.bot || self.bot == UNNAMED);
        let earlier = watched.found.take();
        let sure = earlier.as_ref().filter(|found| !found.is_by_contents);
        // An id that a cancel names can be of either kind.
        let reported = report.order_id.clone().filter(|id| watched.order.client_id.as_ref() != Some(id));
        let found = Found {
            at: earlier.as_ref().map_or(now, |earlier| earlier.at),
            order_id: sure.and_then(|found| found.order_id.clone()).or(reported),
            is_by_contents: how == Match::ByContents && sure.is_none(),
            is_listed_to_bot: asked.is_some() || earlier.as_ref().is_some_and(|found| found.is_listed_to_bot),
        };
        let has_changed = earlier.as_ref() != Some(&found);
        if earlier.is_none() {
            let source = if self.asked.is_some() { "a reply" } else { "a stream" };
            watched.history.note(now, format!("{source} to {} shows it", self.bot));
        }
        watched.found = Some(found);
        if report.is_void {
            watched.found = None;
            watched.settle(now, "it has ended without trading");
        } else if asked.is_some_and(|asked| names(asked, report)) {
            watched.settle(now, "its bot has asked for it by its id");
        } else {
            return has_changed;
        }
        true
    }
}

impl WatchRecord {
    /// Counts that many of the look-up routes as having missed the order, if the miss proves anything. Returns whether
    /// it does.
    pub(super) fn count_misses(&mut self, routes: usize, miss: Miss, now: UnixTime) -> bool {
        // A venue can forget an order, or rename it as it is cancelled. That does not undo the proof that it was there.
        let is_proof = self.may_be_absent() && self.window.proves_absence(miss, now);
        if is_proof {
            self.missed += routes;
            if self.missed >= self.look_ups.len() {
                self.found = None;
                self.settle(now, "not found after the request had expired");
            }
        }
        is_proof
    }

    pub(super) fn may_be_absent(&self) -> bool {
        self.found.as_ref().is_none_or(|found| found.is_by_contents)
    }
}

fn names(asked: &[String], report: &OrderReport) -> bool {
    report.order_id.iter().chain(&report.client_ids).any(|id| asked.contains(id))
}

/// A venue may number each account's orders separately.
fn order_hash(venue: &str, owner: &str, report: &OrderReport) -> Option<u64> {
    let parts = [venue, owner, report.order_id.as_ref()?];
    Some(parts.iter().fold(0, |hash, part| xxh3_64_with_seed(part.as_bytes(), hash)))
}
