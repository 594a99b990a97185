//! The three endings of a call, and what a reply teaches.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Notices, Ticket};
use crate::ledger::holds::Lease;
use crate::ledger::meter::Report;
use crate::ledger::pool::Receipt;
use crate::ledger::{CallId, Ledger, Owner};
use crate::snapshot::Notice;
use crate::time::{Span, Time};
use crate::units::Units;
use crate::venue::quote::Quote;
use crate::venue::read::{Reading, Stop};

const MOST_JITTER: Span = Span::millis(500);
const UNANSWERED_STEP: Span = Span::millis(250);

/// Leave to send one call. Its cost is held until it ends.
#[derive(Debug)]
pub struct Grant {
    pub(super) ticket: Ticket,
    pub(super) quote: Arc<Quote>,
    pub(super) at: Time,
    pub(super) lease: Lease,
    pub(super) receipts: Vec<Receipt>,
}

impl Grant {
    /// The call that was admitted.
    pub fn quote(&self) -> &Quote {
        &self.quote
    }

    /// The event that settles this call.
    pub fn ended(self, ending: Ending, at: Time) -> Event {
        Event { quote: Arc::clone(&self.quote), at: at.max(self.at), grant: Some(self), ending }
    }
}

/// How a call ended.
#[derive(Debug)]
pub enum Ending {
    /// It settles at its final cost.
    Replied(Reading),
    /// It is refunded.
    NotSent,
    /// It stays held for as long as it could still arrive, then settles in full.
    MaybeSent,
}

/// Something that the ledger has yet to hear of.
#[derive(Debug)]
pub struct Event {
    pub(super) quote: Arc<Quote>,
    pub(super) grant: Option<Grant>,
    ending: Ending,
    at: Time,
}

impl Event {
    /// A reply to a call that had no permit.
    pub fn report(quote: Arc<Quote>, reading: Reading, at: Time) -> Event {
        Event { quote, grant: None, ending: Ending::Replied(reading), at }
    }

    fn sent(&self) -> Time {
        self.grant.as_ref().map_or(self.at, |grant| grant.at)
    }
}

pub(super) fn apply(event: &Event, owner: Owner, ledger: &mut Ledger, now: Time, notices: &mut Notices) {
    if let Some(grant) = &event.grant {
        release(grant, event, ledger, now);
    }
    if let Ending::Replied(reading) = &event.ending {
        book(event, reading, owner, ledger, now, notices);
        if let Some(stop) = &reading.stop {
            notices.fresh.extend(obey(event, stop, owner, ledger, now));
        }
    }
}

fn release(grant: &Grant, event: &Event, ledger: &mut Ledger, now: Time) {
    let (quote, owner) = (&event.quote, grant.lease.owner);
    let (call, was_sent) = (CallId { owner, ticket: grant.ticket }, !matches!(event.ending, Ending::NotSent));
    if let Ending::Replied(reading) = &event.ending {
        ledger.venue.clock.time_round_trip(event.at - grant.at);
        if let Some(stamp) = reading.stamp {
            ledger.venue.clock.sample(stamp, grant.at, event.at);
        }
    }
    for ban in &mut ledger.venue.bans.0 {
        ban.gate.on_end(call, was_sent);
    }
    let moment = ledger.moment(now);
    for charge in &quote.charges {
        let pool = ledger.open(charge, moment);
        pool.gate.on_end(call, was_sent);
        pool.holds.release(grant.lease, charge.cost);
        if let Ending::MaybeSent = event.ending {
            // It may have left at any time until it was given up.
            let until = (event.at + quote.venue.arrival_bound).round_up(UNANSWERED_STEP);
            pool.holds.add(Lease { until, owner }, charge.cost);
        }
    }
}

fn book(
    event: &Event,
    reading: &Reading,
    owner: Owner,
    ledger: &mut Ledger,
    now: Time,
    notices: &mut Notices,
) {
    let (quote, moment) = (&event.quote, ledger.moment(now));
    for (at, (charge, found)) in quote.charges.iter().zip(&reading.charges).enumerate() {
        let receipt = event.grant.as_ref().and_then(|grant| grant.receipts.get(at));
        let cost = found.stated_cost.unwrap_or(if receipt.is_some() { found.cost } else { Units::ZERO });
        let pool = ledger.open(charge, moment);
        let Some((used, surplus)) = found.usage else {
            pool.book(owner, cost, event.at, moment);
            continue;
        };
        let (mark, held, alone) = pool.situate(receipt);
        let may_fall = charge.pool.falls;
        let report =
            Report { used, surplus, sent: event.sent(), received: event.at, mark, held, alone, may_fall };
        let charged =
            pool.book_reported(owner, cost, &report, moment).filter(|_| receipt.is_some() && !may_fall);
        if let Some(charged) = charged
            && let Some(finding) = ledger.venue.roster.weigh(quote.route_name(), cost, charged, now)
        {
            notices.tell_once(Notice::overcharge(quote.route_name(), &finding));
        }
    }
}

/// Pauses what a refusal concerns. Returns a notice unless the pause was known already.
fn obey(event: &Event, stop: &Stop, owner: Owner, ledger: &mut Ledger, now: Time) -> Option<Notice> {
    // Hosts that were refused together should not come back together.
    let jitter = |wait: Span| {
        let range = wait.part(10).min(MOST_JITTER).0.unsigned_abs();
        Span((xxh3_64_with_seed(&event.at.0.to_le_bytes(), owner) % range) as i64)
    };
    match stop {
        Stop::Pause { charges, wait } => {
            let (moment, mut notice) = (ledger.moment(now), None);
            for charge in charges.iter().filter_map(|at| event.quote.charges.get(*at)) {
                let pool = ledger.open(charge, moment);
                if pool.gate.paused_until(now).is_none() {
                    notice = notice.or(Some(Notice::paused(&pool.name, *wait)));
                }
                pool.gate.pause(event.at + *wait + jitter(*wait));
            }
            notice
        }
        Stop::Ban(sentence) => {
            let scope = if sentence.whole_ip { &event.quote.ip_scope } else { &event.quote.account_scope };
            let from = event.at + jitter(sentence.stated.unwrap_or(sentence.default));
            ledger
                .venue
                .bans
                .impose(scope, *sentence, event.sent(), from)
                .map(|length| Notice::banned(scope, length))
        }
    }
}
