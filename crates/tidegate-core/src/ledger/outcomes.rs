//! How one bot's latest calls to one route have ended, so that a health summary can say what is failing now.
//!
//! The counts cover the last 30 to 60 seconds. For a bot that calls seldom they reach further back, to its last few
//! calls.

use std::mem::discriminant;

use serde::{Deserialize, Serialize};

use crate::values::{ErrorKind, Span, Verdict};

/// The counts move on by one step each time that this has passed.
pub(super) const TICK: Span = Span::secs(30);
/// After this many ticks nothing is left of any count.
pub(super) const MOST_TICKS: u8 = 10;
/// A step lasts until it has this many calls.
const FEWEST_IN_A_STEP: u32 = 3;
/// A fault on the venue's side is over once this many calls in a row have not met it.
const CALLS_TO_RECOVER: u32 = 5;

/// What went wrong with a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Fault {
    /// Tidegate did not send it.
    Refused { reason: ErrorKind, pool: Option<String> },
    /// The venue answered with an error. Its message is not kept, since that can quote a key.
    Rejected { verdict: Verdict, status: Option<u16>, code: Option<String> },
    /// There was no reply, or one which shows that the venue is failing.
    Outage,
    /// The reply showed that the bot's clock is this far ahead of the venue's.
    WrongClock(Span),
    /// An exit waited this long for its permit, or with `None`, got none.
    HeldExit(Option<Span>),
}

impl Fault {
    /// Whether the two are counted together. Refusals are counted by their reason, since a ban explains some of them.
    fn is_like(&self, other: &Fault) -> bool {
        match (self, other) {
            (Fault::Refused { reason, .. }, Fault::Refused { reason: other, .. }) => reason == other,
            _ => discriminant(self) == discriminant(other),
        }
    }

    /// Whether the call was never sent.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self, Fault::Refused { .. } | Fault::HeldExit(None))
    }
}

/// A count in the previous step and in the current one.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Steps(u32, u32);

impl Steps {
    fn add(&mut self, more: u32) {
        self.1 = self.1.saturating_add(more);
    }

    fn total(self) -> u32 {
        self.0.saturating_add(self.1)
    }

    fn roll(&mut self) {
        *self = Steps(self.1, 0);
    }
}

/// The calls that have met one kind of fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Run {
    latest: Fault,
    count: Steps,
    /// How many calls have been sent since the latest.
    sent_since: u32,
    ticks_since: u8,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Outcomes {
    sent: Steps,
    refused: Steps,
    runs: Vec<Run>,
}

impl Outcomes {
    /// Counts calls that were sent, or were answered with another call's reply. Their faults are added afterwards.
    pub(crate) fn count_sent(&mut self, calls: u32) {
        self.sent.add(calls);
        for run in &mut self.runs {
            run.sent_since = run.sent_since.saturating_add(calls);
        }
    }

    pub(crate) fn count_fault(&mut self, fault: Fault) {
        self.refused.add(fault.is_refusal().into());
        self.add_run(Run { latest: fault, count: Steps(0, 1), sent_since: 0, ticks_since: 0 });
    }

    /// Adds the outcomes of calls that ended after all of these.
    pub(super) fn merge(&mut self, later: &Outcomes) {
        self.count_sent(later.sent.total());
        self.refused.add(later.refused.total());
        for run in &later.runs {
            self.add_run(run.clone());
        }
    }

    fn add_run(&mut self, later: Run) {
        match self.runs.iter_mut().find(|run| run.latest.is_like(&later.latest)) {
            Some(run) => {
                run.count.add(later.count.total());
                *run = Run { count: run.count, ..later };
            }
            None => self.runs.push(later),
        }
    }

    pub(super) fn tick(&mut self) {
        if self.sent.1.saturating_add(self.refused.1) >= FEWEST_IN_A_STEP {
            self.sent.roll();
            self.refused.roll();
            for run in &mut self.runs {
                run.count.roll();
            }
        }
        // A bot that called often and has now stopped is not waited for as long as one that calls seldom.
        let is_frequent = self.sent() + self.refused() >= u64::from(3 * FEWEST_IN_A_STEP);
        self.runs.retain_mut(|run| {
            run.ticks_since = run.ticks_since.saturating_add(1);
            let is_brief = is_frequent || matches!(run.latest, Fault::HeldExit(_));
            run.count.total() > 0 && run.ticks_since < if is_brief { 3 } else { MOST_TICKS }
        });
    }

    /// Forgets the counts of a row that has been idle for long, which would hide the failure of its next few calls.
    pub(super) fn forget_calls(&mut self) {
        if self.runs.is_empty() {
            *self = Outcomes::default();
        }
    }

    pub(crate) fn sent(&self) -> u64 {
        self.sent.total().into()
    }

    pub(crate) fn refused(&self) -> u64 {
        self.refused.total().into()
    }

    /// The latest fault of each kind that is not over, with how many calls have met that kind.
    pub(crate) fn faults(&self) -> impl Iterator<Item = (&Fault, u64)> {
        // Refusals come in bursts, at the end of each window, so calls that pass in between do not end them.
        let lasts = |run: &&Run| {
            matches!(run.latest, Fault::Refused { .. } | Fault::HeldExit(_))
                || run.sent_since < CALLS_TO_RECOVER
        };
        self.runs.iter().filter(lasts).map(|run| (&run.latest, run.count.total().into()))
    }
}
