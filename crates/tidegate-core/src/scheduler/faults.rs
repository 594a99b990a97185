//! Tells what went wrong with a call, if anything did, for the health summary.

use super::{Completion, Ending, Grant};
use crate::ledger::{Fault, Outcomes};
use crate::request::quote::Quote;
use crate::response::ParsedReply;
use crate::values::{ErrorKind, Health, Now, Priority, Span, Verdict};

/// An exit that waits this long for its permit counts as held.
const LONG_WAIT_FOR_AN_EXIT: Span = Span::secs(1);
/// A clock that is further off than this is wrong, whether or not the venue minds. The strictest venues allow a second.
pub(crate) const CLOCK_TOLERANCE: Span = Span::secs(1);
/// A timestamp that the venue has rejected is blamed on a clock that is at least this far off.
const LEAST_BLAMED: Span = Span::millis(100);

pub(super) fn of_refusal(quote: &Quote, reason: ErrorKind, pool: Option<&str>) -> Option<Fault> {
    match reason {
        // The bot's own cancel has asked for this.
        ErrorKind::Withdrawn => None,
        _ if quote.priority == Priority::Exit => Some(Fault::HeldExit(None)),
        _ => Some(Fault::Refused { reason, pool: pool.map(str::to_owned) }),
    }
}

/// Counts a call that had a permit, unless its own frontend kept it back.
pub(super) fn count(completion: &Completion, outcomes: &mut Outcomes) {
    let Some(grant) = &completion.grant else { return };
    let (failure, clock_error) = match &completion.ending {
        Ending::Replied(reply) => (of_reply(reply), clock_error(completion, grant, reply)),
        Ending::NotSent(Health::Down) | Ending::MaybeSent(Health::Down) => (Some(Fault::Outage), None),
        Ending::MaybeSent(_) => (None, None),
        Ending::NotSent(_) | Ending::Shared(_) => return,
    };
    outcomes.count_sent(1);
    if let Some(failure) = failure {
        outcomes.count_fault(failure);
    }
    if let Some(ahead) = clock_error {
        outcomes.count_fault(Fault::WrongClock(ahead));
    }
    if completion.quote.priority == Priority::Exit && grant.wait() >= LONG_WAIT_FOR_AN_EXIT {
        outcomes.count_fault(Fault::HeldExit(Some(grant.wait())));
    }
}

fn of_reply(reply: &ParsedReply) -> Option<Fault> {
    let (status, code) = reply.error.as_ref()?;
    match reply.verdict {
        _ if reply.health == Health::Down => Some(Fault::Outage),
        // These are everyday answers, as to the cancel of an order that has just filled.
        Verdict::NotFound | Verdict::Duplicate => None,
        // A ban and a pause are each reported as what they are.
        _ if reply.stop.is_some() => None,
        verdict => Some(Fault::Rejected { verdict, status: *status, code: code.clone() }),
    }
}

/// How far our clock is ahead of the venue's, if the reply leaves no doubt that it is wrong.
fn clock_error(completion: &Completion, grant: &Grant, reply: &ParsedReply) -> Option<Span> {
    let mut clock = grant.clock.clone();
    clock.sample(reply.stamp?, grant.at, completion.at);
    let (least, most) = clock.wall_ahead(Now { time: completion.at, wall: reply.wall })?;
    let tolerance = if reply.verdict == Verdict::ClockSkew { LEAST_BLAMED } else { CLOCK_TOLERANCE };
    (least > tolerance || Span::ZERO - most > tolerance).then(|| least + (most - least).part(2))
}
