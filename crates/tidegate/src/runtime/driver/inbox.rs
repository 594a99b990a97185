//! The inputs that wait for the driver's next run, and the alarm that brings that run about.

use std::sync::Arc;

use tidegate_core::scheduler::{Completion, Engine, Ticket};
use tidegate_core::{Key, Quote, Time};

use crate::runtime::clock::{Alarm, Schedule};
use crate::runtime::oneshot::Oneshot;
use crate::store::ledger::DecisionSlot;

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a box would cost every call an allocation")]
pub(super) enum Input {
    Submit(Ticket, Arc<Quote>, Time, DecisionSlot),
    Withdraw(Ticket, Arc<Quote>),
    Sent(Ticket, Time),
    End(Completion),
    Adjust(fn(&mut Engine<DecisionSlot>)),
    /// An exit depends on the store's next reply.
    ServesExit,
    Barrier(Barrier),
}

impl Input {
    pub(super) fn ending(&self) -> Option<&Completion> {
        if let Input::End(completion) = self { Some(completion) } else { None }
    }
}

/// A caller that waits until all earlier inputs have been stepped.
#[derive(Debug)]
pub(super) struct Barrier {
    /// The records that the caller wants read afresh.
    pub(super) keys: Vec<Key>,
    /// Whether to wait for a locked store even if it has failed before.
    pub(super) must_reach_store: bool,
    pub(super) done: Arc<Oneshot<()>>,
}

#[derive(Debug)]
pub(super) struct Inbox {
    inputs: Vec<Input>,
    /// When the background must process the inputs, if no caller has done so by then.
    inputs_due: Time,
    /// What the last run asked for.
    schedule: Schedule,
    alarm: Box<dyn Alarm>,
}

impl Inbox {
    pub(super) fn new(alarm: Box<dyn Alarm>) -> Inbox {
        Inbox { inputs: Vec::new(), inputs_due: Time::NEVER, schedule: Schedule::IDLE, alarm }
    }

    pub(super) fn push(&mut self, input: Input) {
        self.inputs.push(input);
    }

    pub(super) fn take(&mut self) -> Vec<Input> {
        self.inputs_due = Time::NEVER;
        std::mem::take(&mut self.inputs)
    }

    /// Returns false if there are inputs, and no background to process them.
    pub(super) fn process_by(&mut self, due: Time) -> bool {
        if self.inputs.is_empty() {
            return true;
        }
        self.inputs_due = self.inputs_due.min(due);
        self.reschedule(self.schedule)
    }

    /// Returns whether the background will keep to the schedule.
    pub(super) fn reschedule(&mut self, schedule: Schedule) -> bool {
        self.schedule = schedule;
        self.alarm.set(Schedule { due: schedule.due.min(self.inputs_due), ..schedule })
    }
}
