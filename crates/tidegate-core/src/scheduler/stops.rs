//! Checks a call against everything other than budget. A ban may hold any call. Everything else here is a guess, and
//! never refuses a call that serves an exit.

use super::assess::Assessment;
use super::wait_reason::{Cause, WaitReason};
use crate::ledger::{Block, Guess, LockoutWait, Owner, VenueState};
use crate::request::quote::Quote;
use crate::spec::reply_rule::BanScope;
use crate::values::{Error, Span, Time, outage};

/// A call that would wait longer for a probe is refused instead, since a bot with one thread can send no exit meanwhile.
const LONGEST_WAIT_FOR_A_PROBE: Span = Span::millis(500);

/// An error means that the call should not wait.
pub(super) fn assess(
    quote: &Quote,
    owner: Owner,
    venue: &VenueState,
    now: Time,
) -> Result<Assessment, Error> {
    let mut found = Assessment::default();
    for ban in &venue.bans.0 {
        if let Some(scope) = quote.caller.scope_named(&ban.scope) {
            found.add_gate(&ban.gate, Cause::Ban(scope), None, quote, now);
        }
    }
    if found.wait_reason.is_some_and(|wait_reason| wait_reason.is_a_stop()) {
        return Ok(found);
    }

    let is_own = |scope: &str| quote.caller.scope_named(scope).is_some();
    match venue.violations.wait_for(&quote.caller.ip, is_own, (quote.priority, quote.serves_exit), now) {
        Some(LockoutWait::Exhausted(end)) => {
            found.add(WaitReason::until(Cause::Ban(BanScope::Key), None, end))
        }
        Some(LockoutWait::Backoff(end)) => found.add_guess(WaitReason::until(Cause::Loop, None, end), quote),
        None => {}
    }
    if let Some(until) = venue.loops.slowed_until(quote.likeness, quote.content, now) {
        found.add_guess(WaitReason::until(Cause::Loop, None, until), quote);
    }

    for (_, guess, _) in venue.guesses.iter().filter(|(_, guess, _)| concerns(guess, quote, owner)) {
        add_guess(&mut found, guess, quote, now)?;
    }
    if venue.breakers.iter().next().is_some()
        && let Some(breaker) = quote.breaker(owner)
    {
        let until = match venue.breakers.block(breaker, now) {
            _ if quote.serves_exit => venue.breakers.paces_until(breaker, now),
            Some(Block::Open(until)) => {
                return Err(outage(&format!("{}'s {}", quote.venue.name, breaker.subject()), until, now));
            }
            Some(Block::Probing(until)) => Some(until),
            None => None,
        };
        if let Some(until) = until {
            found.add_guess(WaitReason::passing(Cause::Probing, None, until, now), quote);
        }
    }
    Ok(found)
}

/// Whether a guess is this bot's own, and about a scope that the call is in.
pub(super) fn concerns(guess: &Guess, quote: &Quote, owner: Owner) -> bool {
    guess.sender == quote.sender(owner) && quote.caller.scope_named(&guess.scope).is_some()
}

fn add_guess(found: &mut Assessment, guess: &Guess, quote: &Quote, now: Time) -> Result<(), Error> {
    let cause = Cause::Guess { is_for_rate: guess.is_for_rate };
    if quote.serves_exit {
        if let Some(until) = guess.paces_until(quote.endpoint_id, now) {
            found.add_guess(WaitReason::until(cause, None, until), quote);
        }
    } else if guess.covers(quote.endpoint_id) {
        if guess.gate.pause_end() - now > LONGEST_WAIT_FOR_A_PROBE {
            return Err(WaitReason::until(cause, None, guess.gate.pause_end()).refusal(quote, now));
        }
        found.add_gate(&guess.gate, cause, None, quote, now);
    }
    Ok(())
}
