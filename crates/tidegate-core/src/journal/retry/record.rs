//! The journal record of one guarded operation: its failures, its backoff, and its claim, which is one caller's sole
//! right to send the next try. The field names are part of the stored format.

use serde::{Deserialize, Serialize};

use super::decision::{Decision, RetryReason, RetryState};
use super::{Failure, MOST_ATTEMPTS, RetryRules};
use crate::journal::history::History;
use crate::journal::item::{JournalItem, JournalItemKind, Resolution};
use crate::values::names::{printable, stored_by_name};
use crate::values::{Error, ErrorKind, Span, UnixTime, Verdict};

stored_by_name!(Verdict, RetryReason);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::journal) struct RetryRecord {
    is_done: bool,
    /// How many tries have failed, counting claims that expired.
    attempts: u32,
    wait: Option<Wait>,
    /// Some try may have taken effect.
    is_in_doubt: bool,
    /// Why the operation is blocked until an operator resolves it.
    block: Option<RetryReason>,
    /// The exchange has been checked since the last try.
    is_reconciled: bool,
    claim: Option<Claim>,
    /// The latest claim that expired with no result.
    lapsed: Option<Claim>,
    /// The failures, oldest first. They are kept to recognise one that is reported twice.
    events: Vec<Event>,
    /// How long the record is kept once it is finished, by the settings of its last writer.
    pub(super) keep_us: Span,
    history: History,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Wait {
    until: UnixTime,
    reason: RetryReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Claim {
    until: UnixTime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Event {
    id: String,
    kind: Verdict,
    at: UnixTime,
    retry_after_us: Option<Span>,
}

impl Event {
    /// The first field in which a repeated report of this event differs. A field that it leaves out does not differ.
    fn changed_field(&self, replay: &Failure) -> Option<&'static str> {
        match () {
            () if reason_of(replay.kind) != reason_of(self.kind) => Some("kind"),
            () if replay.at.is_some_and(|at| UnixTime::from(at) != self.at) => Some("time"),
            () if replay.retry_after.is_some_and(|wait| Some(wait.into()) != self.retry_after_us) => {
                Some("retry_after")
            }
            () => None,
        }
    }
}

fn reason_of(kind: Verdict) -> RetryReason {
    match kind {
        Verdict::RateLimited | Verdict::Banned => RetryReason::RateLimited,
        Verdict::Transient | Verdict::ClockSkew => RetryReason::Transient,
        Verdict::Ambiguous | Verdict::Duplicate | Verdict::Ok => RetryReason::Ambiguous,
        Verdict::Auth => RetryReason::Auth,
        Verdict::Permanent | Verdict::NotFound => RetryReason::Permanent,
    }
}

impl RetryRecord {
    pub(in crate::journal) fn decision(&self, at: UnixTime) -> Decision {
        let claimed = self.claim.map(|claim| Wait { until: claim.until, reason: RetryReason::Claimed });
        let wait = claimed.or(self.wait).filter(|wait| at < wait.until);
        let (state, reason) = match (self.block, wait) {
            _ if self.is_done => (RetryState::Done, None),
            _ if self.is_in_doubt => (RetryState::Blocked, Some(RetryReason::Ambiguous)),
            (Some(reason), _) => (RetryState::Blocked, Some(reason)),
            (None, Some(wait)) => (RetryState::Wait, Some(wait.reason)),
            (None, None) if self.is_new() => (RetryState::New, None),
            (None, None) => (RetryState::Ready, None),
        };
        let until = wait.filter(|_| state == RetryState::Wait).map(|wait| wait.until);
        Decision { state, until, attempts: self.attempts, reason }
    }

    fn is_new(&self) -> bool {
        self.history.0.is_empty()
    }

    pub(super) fn is_finished(&self) -> bool {
        self.is_done || self.block == Some(RetryReason::Abandoned)
    }

    /// Whether the operation is blocked or may become so. A claim counts, since it expires into a block without a
    /// write.
    pub(super) fn may_need_attention(&self) -> bool {
        self.is_in_doubt || self.block.is_some() || self.claim.is_some()
    }

    /// Expires a claim that has had no result in time. Its try may have taken effect, so the operation is in doubt.
    pub(in crate::journal) fn expire_claim(&mut self, at: UnixTime) {
        if let Some(claim) = self.claim.take_if(|claim| claim.until <= at) {
            self.attempts = self.attempts.saturating_add(1);
            (self.is_in_doubt, self.lapsed) = (true, Some(claim));
            self.history.note(claim.until, "the claim ended with no result");
        }
    }

    pub(super) fn fail(
        &mut self,
        operation: &str,
        failure: &Failure,
        at: UnixTime,
        rules: &RetryRules,
    ) -> Result<(), Error> {
        let name = format!("event `{}`", printable(&failure.event));
        if let Some(known) = self.events.iter().find(|known| known.id == failure.event) {
            return known.changed_field(failure).map_or(Ok(()), |field| {
                let message =
                    format!("{name} of `{}` is recorded with another {field}", printable(operation));
                Err(Error::new(ErrorKind::EventConflict, message))
            });
        }
        self.check_order(operation, &name, at)?;
        if self.is_finished() {
            return Ok(());
        }
        // A blocked operation gets no more tries, so the list fills only if a caller keeps reporting failures anyway.
        if self.events.len() >= MOST_ATTEMPTS as usize {
            self.events.remove(0);
        }
        let retry_after_us = failure.retry_after.map(Span::from);
        self.events.push(Event { id: failure.event.clone(), kind: failure.kind, at, retry_after_us });
        self.history.note(at, format!("{name}: {}", failure.kind));
        (self.attempts, self.is_reconciled) = (self.attempts.saturating_add(1), false);
        // A failure from before the last claim expired is that claim's late result, and must not end the current claim.
        if self.lapsed.is_none_or(|lapsed| lapsed.until <= at) {
            self.claim = None;
        }

        let reason = reason_of(failure.kind);
        let backoff =
            Span::from(rules.backoff.delay(self.attempts, &format!("{operation}\n{}", failure.event)));
        let pause = match reason {
            RetryReason::Transient => backoff,
            RetryReason::RateLimited => backoff.max(rules.min_pause),
            _ => Span::ZERO,
        };
        let until = at + pause.max(retry_after_us.unwrap_or_default());
        if self.wait.map_or(at, |wait| wait.until) < until {
            self.wait = Some(Wait { until: until.storable(), reason });
        }
        match reason {
            RetryReason::Ambiguous => self.is_in_doubt = true,
            RetryReason::Auth | RetryReason::Permanent => _ = self.block.get_or_insert(reason),
            _ => {}
        }
        self.limit_attempts(rules.max_attempts);
        Ok(())
    }

    fn limit_attempts(&mut self, most: u32) {
        if self.attempts >= most {
            self.block.get_or_insert(RetryReason::MaxAttempts);
        }
    }

    pub(super) fn check_order(&self, operation: &str, what: &str, at: UnixTime) -> Result<(), Error> {
        match self.events.last().filter(|newest| at < newest.at) {
            Some(Event { id, at: newest, .. }) => {
                let (id, operation) = (printable(id), printable(operation));
                let message =
                    format!("{what}, at {at}, is older than event `{id}` of `{operation}`, at {newest}");
                Err(Error::new(ErrorKind::StaleEvent, message))
            }
            None => Ok(()),
        }
    }

    pub(super) fn finish(&mut self, at: UnixTime, how: &str) {
        if !self.is_done {
            (self.is_done, self.is_in_doubt, self.claim) = (true, false, None);
            self.history.note(at, how);
        }
    }

    /// Records that the exchange does not have the operation. That is ignored during a claim, whose try may still
    /// arrive.
    pub(super) fn mark_absent(&mut self, at: UnixTime, max_attempts: u32) {
        if !self.is_finished() && !self.is_new() && self.claim.is_none() && !self.is_reconciled {
            (self.is_in_doubt, self.is_reconciled) = (false, true);
            self.history.note(at, "absent from the exchange");
            // Expired claims count as attempts too, so that a crash loop comes to an end.
            self.limit_attempts(max_attempts);
        }
    }

    pub(super) fn claim(&mut self, at: UnixTime, lease: Span, needs_reconciling: bool) -> bool {
        let is_granted = match self.decision(at).state {
            RetryState::New => true,
            RetryState::Ready => self.is_reconciled || !needs_reconciling,
            _ => false,
        };
        if is_granted {
            (self.claim, self.is_reconciled) = (Some(Claim { until: (at + lease).storable() }), false);
            self.history.note(at, "claimed");
        }
        is_granted
    }

    pub(in crate::journal) fn into_item(mut self, key: &str, operation: &str, now: UnixTime) -> JournalItem {
        self.expire_claim(now);
        let Decision { state, reason, attempts, .. } = self.decision(now);
        let why = match reason {
            Some(RetryReason::Ambiguous) => "a try may have taken effect".to_owned(),
            Some(RetryReason::MaxAttempts) => format!("it has failed {attempts} times"),
            Some(RetryReason::Auth) => "its key or permission was refused".to_owned(),
            Some(RetryReason::Permanent) => "it was rejected for good".to_owned(),
            other => other.map(|reason| reason.to_string()).unwrap_or_default(),
        };
        let choices = [Resolution::Done, Resolution::Retry, Resolution::Abandoned];
        JournalItem {
            needs_attention: state == RetryState::Blocked && !self.is_finished(),
            choices: if self.is_done { Vec::new() } else { choices.to_vec() },
            state: state.as_str(),
            reason: why,
            ..JournalItem::new(key, JournalItemKind::Retry, operation, self.history)
        }
    }

    pub(in crate::journal) fn resolve(
        &mut self,
        resolution: Resolution,
        note: &str,
        now: UnixTime,
    ) -> Result<(), Error> {
        self.expire_claim(now);
        if let Some(claim) = self.claim.filter(|_| resolution != Resolution::Done) {
            return Err(Error::invalid(format!("a try is still out; wait until {}", claim.until)));
        }
        match resolution {
            Resolution::Done => self.is_done = true,
            Resolution::Retry => (self.block, self.attempts, self.is_reconciled) = (None, 0, true),
            _ => self.block = Some(RetryReason::Abandoned),
        }
        (self.is_in_doubt, self.claim) = (false, None);
        self.history.note(now, note);
        Ok(())
    }
}
