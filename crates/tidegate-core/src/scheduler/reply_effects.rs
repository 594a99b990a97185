//! Applies a reply to the ledger: final costs, reported usage and limits, and pauses and bans.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::notice::Notice;
use super::settle::Payment;
use super::working_keys::WorkingKeys;
use super::{Completion, Notices, stops};
use crate::ledger::{Allowance, Ledger, Moment, Owner, PauseBasis, Refusal, Report, Violation};
use crate::response::ParsedReply;
use crate::response::stop::Stop;
use crate::values::{Health, Priority, Span, Units, Verdict};

const MOST_JITTER: Span = Span::millis(500);
/// How far a venue may round up the wait that it states.
const WAIT_ROUNDING: Span = Span::secs(1);

pub(super) struct ReplyEffects<'a> {
    pub(super) completion: &'a Completion,
    pub(super) reply: &'a ParsedReply,
    pub(super) owner: Owner,
    pub(super) moment: Moment,
}

impl ReplyEffects<'_> {
    pub(super) fn apply(&self, ledger: &mut Ledger, working_keys: &mut WorkingKeys, notices: &mut Notices) {
        for at in 0..self.completion.quote.charges.len() {
            if let Some(notice) = self.settle_charge(at, ledger) {
                notices.push_once(notice);
            }
        }
        if self.completion.payment() == Payment::InAdvance {
            return;
        }
        notices
            .fresh
            .extend(self.reply.stop.as_ref().and_then(|stop| self.apply_stop(stop, ledger, working_keys)));
        if let Some(notice) = self.lower_limit(ledger) {
            notices.push_once(notice);
        }
        if self.completion.grant.is_some() && self.reply.got_through() {
            self.end_guesses(ledger);
            working_keys.add(&self.completion.quote);
        }
        if let Some(notice) = self.watch_for_loops(ledger) {
            notices.push_once(notice);
        }
    }

    /// Settles one of the call's charges. Returns a notice if its quota runs low, or its route's cost is learned.
    fn settle_charge(&self, at: usize, ledger: &mut Ledger) -> Option<Notice> {
        let ReplyEffects { completion, owner, moment, .. } = *self;
        let (charge, found) = (completion.quote.charges.get(at)?, self.reply.charges.get(at)?);
        let receipt = completion.receipt(at);
        let cost = if completion.payment() == Payment::Made {
            Units::ZERO
        } else {
            completion.final_cost(at, charge, found)
        };
        let pool = ledger.open(charge, moment);
        if let Some(size) = found.size {
            pool.adopt(size);
        }
        if let Some((left, reset)) = found.allowance {
            pool.allow(Allowance { left, until: completion.at + reset }, receipt);
        }
        if !completion.quote.serves_exit || completion.quote.is_read() {
            pool.book_for_peers(owner, cost, completion.at, moment);
        }
        let mut learned = None;
        match found.usage {
            Some((used, surplus)) => {
                let report = Report {
                    used,
                    surplus,
                    time_left: found.time_left,
                    sent: completion.sent(),
                    received: completion.at,
                    stamp: self
                        .reply
                        .stamp
                        .filter(|_| receipt.is_some_and(|receipt| receipt.price.is_unverified))
                        .map(|(time, _)| time),
                    baseline: receipt.map(|receipt| receipt.baseline),
                    held: pool.holds.total(),
                    alone: pool.was_alone(receipt),
                    may_fall: charge.pool.falls,
                };
                let window = pool.book_reported(owner, cost, &report, moment);
                if receipt.is_some() && self.reply.got_through() && charge.pool.report.is_some() {
                    // A rejected call, or one with a penalty, may have cost something else than usual.
                    let is_usual = self.reply.verdict == Verdict::Ok
                        && found.cost == charge.cost
                        && found.stated_cost.is_none();
                    let call =
                        charge.case.filter(|_| is_usual).map(|case| (case, completion.quote.route_name()));
                    learned = pool
                        .learn_from(&report, window, call, moment.now)
                        .map(|cost| Notice::learned_cost(&charge.pool.name, &cost));
                }
            }
            None => completion.book_unreported(pool, charge, cost, owner, moment),
        }
        let drew_on_it = receipt.is_some() && !charge.is_report_only;
        if drew_on_it && self.reply.stop.is_none() && self.reply.health == Health::Up {
            pool.on_accepted(cost, completion.sent(), charge.pool.adaptive, moment.now);
            if self.reply.verdict == Verdict::Ok && completion.quote.priority != Priority::Cancel {
                pool.on_carried_out(completion.sent(), moment.now);
            }
        }
        learned.or_else(|| Notice::low_quota(pool))
    }

    /// Lowers a pool's limit if the venue itself has refused the call, and no other limit is likely to be the cause.
    fn lower_limit(&self, ledger: &mut Ledger) -> Option<Notice> {
        let (completion, moment, quote) = (self.completion, self.moment, &self.completion.quote);
        let Some(Stop::Pause { charges, wait, evident, basis }) = &self.reply.stop else { return None };
        let &[at] = &charges[..] else { return None };
        let (charge, found, receipt) =
            (quote.charges.get(at)?, self.reply.charges.get(at)?, completion.receipt(at)?);
        let is_evidence = *basis != PauseBasis::Guess && *evident > Span::ZERO;
        // An unlisted route may have a limit of its own, and a wait that outlasts the window is that of another limit.
        let is_of_this_pool = quote.unlisted.is_none() && *wait <= charge.pool.limits.period + WAIT_ROUNDING;
        if !(is_evidence && is_of_this_pool && charge.pool.may_be_lowered()) || receipt.price.cost.is_zero() {
            return None;
        }
        let budgets = quote.charges.iter().filter(|other| other.is_budget());
        let fullest = budgets.map(|other| ledger.open(other, moment).fullness()).max()?;
        let pool = ledger.open(charge, moment);
        if pool.fullness() < fullest {
            return None;
        }
        let reported = found.usage.map(|(used, _)| used);
        pool.lower_limit(Refusal { sent: completion.sent(), cost: receipt.price.cost, reported }, moment.now);
        Notice::lowered_limit(pool)
    }

    /// Pauses what a refusal concerns. Returns a notice unless the pause was known already.
    fn apply_stop(&self, stop: &Stop, ledger: &mut Ledger, working_keys: &WorkingKeys) -> Option<Notice> {
        let ReplyEffects { completion, owner, moment, .. } = *self;
        // Hosts that were refused together should not come back together.
        let seed = xxh3_64_with_seed(&completion.at.0.to_le_bytes(), owner);
        let jitter = |wait: Span| wait.part(10).min(MOST_JITTER).random_part(seed);
        match stop {
            Stop::Pause { charges, wait, evident, basis } => {
                let mut notice = None;
                for charge in charges.iter().filter_map(|at| completion.quote.charges.get(*at)) {
                    let pool = ledger.open(charge, moment);
                    if pool.mark_spent(completion.sent(), completion.quote.serves_exit, moment.now) {
                        continue;
                    }
                    let wait =
                        pool.on_refused(completion.sent(), *wait, *basis, charge.pool.adaptive, moment.now);
                    if pool.gate.paused_until(moment.now).is_none() {
                        notice = notice.or(Some(Notice::paused(&pool.name, wait)));
                    }
                    pool.gate.pause(completion.at + wait + jitter(wait));
                    if *evident > Span::ZERO {
                        pool.gate.pause_all(completion.at + *evident + jitter(*evident));
                    }
                }
                if notice.is_some() {
                    ledger.venue.paused_by = Some(completion.quote.bot().to_owned());
                }
                notice
            }
            Stop::Ban(scope, duration) => {
                let scope = completion.quote.caller.label(*scope);
                let from = completion.at + jitter(duration.stated.unwrap_or(duration.default));
                let length = ledger.venue.bans.impose(
                    scope,
                    completion.quote.bot(),
                    *duration,
                    completion.sent(),
                    from,
                )?;
                Some(Notice::banned(scope, completion.quote.bot(), length))
            }
            Stop::Guess(scope, suspected) => {
                let quote = &completion.quote;
                let (sender, scope) = (quote.sender(owner), quote.caller.label(*scope));
                let guess =
                    ledger.venue.guesses.touch(&xxh3_64_with_seed(scope.as_bytes(), sender), moment.now);
                (guess.sender, guess.bot, guess.scope) = (sender, quote.bot().to_owned(), scope.to_owned());
                guess
                    .on_failure(quote.endpoint_id, *suspected, completion.sent(), completion.at)
                    .then(|| Notice::guess(guess))
            }
            Stop::Violation { scope, tolerated, within } => {
                let caller = &completion.quote.caller;
                let (ip, scope) = (caller.ip.clone(), caller.label(*scope).to_owned());
                let notice = Notice::violation(&scope);
                let forgiven = match working_keys.includes(&completion.quote) {
                    true => ledger.venue.violations.of_others(&ip, &scope, moment.now),
                    false => 0,
                };
                let violation = Violation {
                    ip,
                    scope,
                    at: completion.at,
                    until: completion.at + *within,
                    tolerated: tolerated + forgiven,
                };
                ledger.venue.violations.add(violation);
                Some(notice)
            }
        }
    }

    /// Ends the guesses about a bot and its key, because one of its calls has got through.
    fn end_guesses(&self, ledger: &mut Ledger) {
        let (quote, sent, venue) = (&self.completion.quote, self.completion.sent(), &mut ledger.venue);
        venue
            .guesses
            .retain(|guess, _| !(stops::concerns(guess, quote, self.owner) && guess.is_refuted_by(sent)));
        venue.violations.0.retain(|violation| quote.caller.scope_named(&violation.scope).is_none());
    }

    /// Slows a call that keeps being rejected. A cancel is never slowed, and a read only for a bad key.
    fn watch_for_loops(&self, ledger: &mut Ledger) -> Option<Notice> {
        let (quote, loops) = (&self.completion.quote, &mut ledger.venue.loops);
        let content = match self.reply.verdict {
            _ if quote.priority == Priority::Cancel || self.completion.grant.is_none() => return None,
            Verdict::Auth => None,
            Verdict::Permanent | Verdict::Duplicate if quote.priority.places() => Some(quote.content),
            Verdict::Ok => {
                loops.remove(&quote.likeness);
                return None;
            }
            _ => return None,
        };
        let who = || format!("bot `{}` on {}", quote.bot(), quote.route_name());
        loops.on_rejection(quote.likeness, content, who, self.moment.now).map(Notice::looping)
    }
}
