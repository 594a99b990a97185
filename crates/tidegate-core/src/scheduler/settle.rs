//! A call's grant, the ways in which the call can end, and what each ending does to the ledger.

use std::sync::Arc;

use super::notice::Notice;
use super::reply_effects::ReplyEffects;
use super::working_keys::WorkingKeys;
use super::{Notices, Ticket};
use crate::ledger::{CallId, Lease, Ledger, Moment, Owner, Pool, Receipt, Shape, VenueClock};
use crate::request::charge::{Charge, PerCharge};
use crate::request::quote::Quote;
use crate::request::share::SendTime;
use crate::response::stop::Stop;
use crate::response::{ParsedCharge, ParsedReply};
use crate::values::{ErrorKind, Health, Now, Span, Time, Units, Verdict};

const UNANSWERED_STEP: Span = Span::millis(250);
/// A call that is lost sooner than this has met a broken connection, and not a timeout.
const QUICK_FAILURE: Span = Span::millis(500);
/// The percentage of a failed call's cost that counts against exits too. It paces a bot whose calls keep failing.
const SURE_PERCENT: u64 = 25;

/// Permission to send one call. Its cost is held until the call ends.
#[derive(Clone, Debug)]
pub struct Grant {
    pub(super) ticket: Ticket,
    pub(super) quote: Arc<Quote>,
    /// When the call asked, and when it was admitted.
    pub(super) since: Time,
    pub(super) at: Time,
    /// How far the engine's clock had been shifted by then.
    pub(super) shifted: Span,
    pub(super) lease: Lease,
    pub(super) receipts: PerCharge<Receipt>,
    pub(super) clock: VenueClock,
    pub(crate) would: Option<ObservedDecision>,
    pub(super) payment: Payment,
}

/// When a call's cost is booked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Payment {
    /// The cost is held until the call ends.
    AtEnd,
    /// This copy of a grant books the cost while the call is still out.
    InAdvance,
    /// A copy has booked the cost, so the call's ending applies only the rest of the reply.
    Made,
}

/// The decision that a call would have had, if the engine had not been only observing.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ObservedDecision {
    Wait(Span),
    Refuse(ErrorKind),
}

impl Grant {
    /// The call that was admitted.
    pub fn quote(&self) -> &Arc<Quote> {
        &self.quote
    }

    /// The earliest time at which the call was sent, from which the age of its reply is measured.
    pub fn send_time(&self) -> SendTime {
        SendTime { at: self.at, clock: self.clock.clone() }
    }

    pub(crate) fn wait(&self) -> Span {
        self.at - self.since
    }

    pub(super) fn id(&self) -> CallId {
        CallId { owner: self.lease.owner, ticket: self.ticket }
    }

    /// The completion that books this call's cost now. The call must still be ended, and is then neither charged nor
    /// refunded, nor counted by the breakers.
    pub fn prepay(&mut self, cost: ParsedReply, at: Time) -> Option<Completion> {
        let copy = (self.payment == Payment::AtEnd).then(|| self.clone())?;
        self.payment = Payment::Made;
        Some(Grant { payment: Payment::InAdvance, ..copy }.ended(Ending::Replied(cost), at))
    }

    /// The completion that settles this call.
    pub fn ended(self, ending: Ending, at: Time) -> Completion {
        let (quote, at) = (Arc::clone(&self.quote), at.max(self.at));
        Completion { quote, grant: Some(self), ending, at, refusal: None }
    }
}

/// How a call ended. Where there was no reply, the [`Health`] says whether that was the venue's doing.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a box would cost every call an allocation")]
pub enum Ending {
    /// It settles at its final cost.
    Replied(ParsedReply),
    /// It is refunded.
    NotSent(Health),
    /// It stays held for as long as it could still arrive, then settles in full.
    MaybeSent(Health),
    /// It needed no permit, since it was given another call's reply after this wait.
    Shared(Span),
}

/// A call's ending, or a reply without a permit, that has yet to be applied to the ledger.
#[derive(Debug)]
pub struct Completion {
    pub(crate) quote: Arc<Quote>,
    pub(crate) grant: Option<Grant>,
    pub(crate) ending: Ending,
    /// Why a frontend refused the call after its admission. With no grant, why an observing frontend would have.
    pub(crate) refusal: Option<ErrorKind>,
    pub(crate) at: Time,
}

impl Completion {
    /// A reply to a call that had no permit.
    pub fn report(quote: Arc<Quote>, reply: ParsedReply, at: Time) -> Completion {
        Completion { quote, grant: None, ending: Ending::Replied(reply), at, refusal: None }
    }

    /// A call that was given another's reply.
    pub fn shared(quote: Arc<Quote>, wait: Span, at: Time) -> Completion {
        Completion { quote, grant: None, ending: Ending::Shared(wait), at, refusal: None }
    }

    /// A call that an observing frontend has let pass, and would have refused for a reason of its own.
    pub fn would_refuse(quote: Arc<Quote>, reason: ErrorKind, at: Time) -> Completion {
        Completion { quote, grant: None, ending: Ending::NotSent(Health::Unknown), at, refusal: Some(reason) }
    }

    /// Marks the call as refused by its frontend, although it had a permit.
    pub fn refused(self, reason: Option<ErrorKind>) -> Completion {
        Completion { refusal: reason, ..self }
    }

    /// What the call cost in the end, by pool. Its turn with a key is no budget, and is left out.
    pub(crate) fn costs(&self) -> impl Iterator<Item = (&str, Units)> {
        let budgets = self.quote.charges.iter().enumerate().filter(|(_, charge)| charge.is_budget());
        budgets.filter_map(|(at, charge)| {
            let cost = match &self.ending {
                Ending::Replied(reply) => self.final_cost(at, charge, reply.charges.get(at)?),
                Ending::MaybeSent(_) => self.receipt(at).map_or(charge.cost, |receipt| receipt.price.cost),
                Ending::NotSent(_) | Ending::Shared(_) => return None,
            };
            Some((charge.pool.name.as_str(), cost))
        })
    }

    pub(super) fn receipt(&self, at: usize) -> Option<&Receipt> {
        self.grant.as_ref()?.receipts.get(at)
    }

    pub(super) fn final_cost(&self, at: usize, charge: &Charge, found: &ParsedCharge) -> Units {
        let by_rule = match self.receipt(at) {
            Some(receipt) if found.cost == charge.cost => {
                receipt.price.cost - charge.discount_by(self.sent())
            }
            Some(_) => found.cost - charge.discount_by(self.sent()),
            None => Units::ZERO,
        };
        found.stated_cost.unwrap_or(by_rule)
    }

    fn was_lost_at_once(&self) -> bool {
        matches!(self.ending, Ending::MaybeSent(Health::Down)) && self.at - self.sent() < QUICK_FAILURE
    }

    /// Whether the reply may be a proxy's or a firewall's.
    fn may_be_an_error_page(&self) -> bool {
        matches!(&self.ending, Ending::Replied(reply)
            if reply.has_error_status
                && (reply.health == Health::Down || matches!(reply.stop, Some(Stop::Guess(..)))))
    }

    /// The part of a cost that the venue may never have counted, and that must not keep a bot from its exit.
    fn guessed_part(&self, charge: &Charge, cost: Units) -> Units {
        let (pool, is_page) = (&charge.pool, self.may_be_an_error_page());
        let is_guess = match pool.limits.shape {
            // In a bucket that bots share, a wrong guess would cost them all a refusal.
            Shape::Bucket => pool.is_private() && (is_page || self.was_lost_at_once()),
            // The next report corrects a wrong guess. A bot that gets no replies would see no report.
            Shape::Fixed | Shape::Anchored => is_page && pool.reports() && self.quote.serves_exit,
            // A sliding window frees these costs as evenly as they were spent.
            Shape::Sliding | Shape::Quota | Shape::Earned => false,
        };
        if is_guess { cost.scale_down(100 - SURE_PERCENT, 100) } else { Units::ZERO }
    }

    /// Books a cost that no usage report confirms.
    pub(super) fn book_unreported(
        &self,
        pool: &mut Pool,
        charge: &Charge,
        cost: Units,
        owner: Owner,
        moment: Moment,
    ) {
        let guessed = self.guessed_part(charge, cost);
        pool.book_guess(guessed);
        pool.book(owner, cost - guessed, self.at, moment);
    }

    pub(super) fn payment(&self) -> Payment {
        self.grant.as_ref().map_or(Payment::AtEnd, |grant| grant.payment)
    }

    pub(crate) fn sent(&self) -> Time {
        self.grant.as_ref().map_or(self.at, |grant| grant.at)
    }

    pub(super) fn apply(
        &self,
        owner: Owner,
        ledger: &mut Ledger,
        now: Now,
        working_keys: &mut WorkingKeys,
        notices: &mut Notices,
    ) {
        if let Some(grant) = self.grant.as_ref().filter(|grant| grant.payment != Payment::Made) {
            self.update_venue_state(grant, ledger, now.time, notices);
            self.release(grant, ledger, now);
        }
        if let Ending::Replied(reply) = &self.ending {
            ReplyEffects { completion: self, reply, owner, moment: ledger.moment(now.time) }.apply(
                ledger,
                working_keys,
                notices,
            );
        }
    }

    fn was_sent(&self) -> bool {
        !matches!(self.ending, Ending::NotSent(_))
    }

    /// Applies the call's ending to the venue's clock, bans and breakers.
    fn update_venue_state(&self, grant: &Grant, ledger: &mut Ledger, now: Time, notices: &mut Notices) {
        let (venue, call) = (&mut ledger.venue, grant.id());
        let health = match &self.ending {
            Ending::NotSent(health) | Ending::MaybeSent(health) => *health,
            Ending::Shared(_) => Health::Unknown,
            Ending::Replied(reply) => {
                venue.clock.record_round_trip(self.at - grant.at);
                if let Some(stamp) = reply.stamp {
                    venue.clock.sample(stamp, grant.at, self.at);
                }
                reply.health
            }
        };
        let guesses = venue.guesses.values_mut().map(|guess| &mut guess.gate);
        let gates = venue.bans.0.iter_mut().map(|ban| &mut ban.gate).chain(guesses);
        for gate in gates {
            gate.on_end(call, self.was_sent());
        }
        if let Some(breaker) = self.quote.breaker(call.owner)
            && venue.breakers.on_end(call, breaker, grant.at, health, now)
        {
            notices.fresh.push(Notice::breaker_opened(breaker));
        }
    }

    fn release(&self, grant: &Grant, ledger: &mut Ledger, now: Now) {
        let (quote, moment) = (&self.quote, ledger.moment(now.time));
        for (charge, receipt) in quote.charges.iter().zip(&grant.receipts) {
            let pool = ledger.open(charge, moment);
            pool.gate.on_end(grant.id(), self.was_sent());
            pool.release(grant.lease, receipt, self.at);
            if self.was_sent() {
                pool.book_guess(charge.guessed_cost);
                if !matches!(&self.ending, Ending::Replied(reply) if reply.got_through()) {
                    pool.on_failed();
                }
            }
            match self.ending {
                // That a lost call is still on its way is a guess, and must not hold up the next try at an exit.
                Ending::MaybeSent(Health::Down)
                    if (self.was_lost_at_once() && charge.pool.limits.shape == Shape::Bucket)
                        || (quote.serves_exit && (!quote.is_read() || charge.pool.is_private())) =>
                {
                    self.book_unreported(pool, charge, receipt.price.cost, grant.lease.owner, moment);
                }
                Ending::MaybeSent(_) => {
                    // The call may have been sent at any time until it was given up.
                    let until = (self.at + quote.arrival_bound()).round_up(UNANSWERED_STEP);
                    pool.holds.add(Lease { until, ..grant.lease }, receipt.price.cost);
                }
                _ => {}
            }
            if charge.pool.nonce.is_some() && self.used_its_nonce() {
                // A call that was signed after its wait most likely took the time in milliseconds, as ccxt does.
                let signed_at = (now.wall - now.time) + Span(grant.at.0);
                pool.last_nonce =
                    pool.last_nonce.max(quote.nonce.unwrap_or(signed_at.as_millis().saturating_sub(1)));
            }
        }
    }

    /// A forged or mistaken nonce must not lock out the key's real ones.
    fn used_its_nonce(&self) -> bool {
        match &self.ending {
            Ending::Replied(reply) => reply.verdict != Verdict::Auth,
            _ => self.was_sent(),
        }
    }
}
