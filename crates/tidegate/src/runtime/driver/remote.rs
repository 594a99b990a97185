//! Running the engine against a store across a network.
//!
//! No lock is held while the store is asked, so whoever has news can do the work: a caller, the timer, or the
//! thread that has the store's answer.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use tidegate_core::scheduler::{Engine, UrgentCall};
use tidegate_core::{Key, Span, Time};

use super::{Driver, Input, Outbox, Token};
use crate::runtime::oneshot::Oneshot;
use crate::store::remote::Remote;

/// How long an ending waits for a call to share its round trip with.
pub(super) const ENDING_LINGERS: Span = Span(1_000);
/// How long a cancel waits for the store, with room for a busy machine to decide within 50 ms.
const CANCEL_PATIENCE: Duration = Duration::from_millis(20);
/// How often a caller that waits for the store looks at the time, in case no thread does.
const RECHECK: Duration = Duration::from_millis(5);

/// What is waiting for the store's answer.
#[derive(Debug, Default)]
pub(super) struct Backlog {
    /// The engine cannot take these in the middle of a step.
    inputs: Vec<Input>,
    cancels: Vec<Urgent>,
    flushes: Vec<Arc<Oneshot<()>>>,
}

/// A cancel that the store has yet to decide on.
#[derive(Debug)]
struct Urgent {
    cancel: UrgentCall,
    token: Token,
    /// When it has waited long enough.
    due: Time,
    is_offered: bool,
}

impl Driver {
    /// Waits until the store has seen everything so far, and these records have been read.
    pub(super) fn await_store(self: &Arc<Self>, keys: Vec<Key>) {
        let done = Arc::new(Oneshot::new());
        self.inbox.lock().inputs.extend([Input::Ask(keys), Input::Flush(Arc::clone(&done))]);
        self.work();
        while done.wait(RECHECK).is_none() {
            self.work();
        }
    }

    /// Does what can be done without waiting. Returns when to look again.
    pub(super) fn work_remote(
        self: &Arc<Self>,
        engine: &mut Engine<Token>,
        remote: &mut Remote,
        backlog: &mut Backlog,
        outbox: &mut Outbox,
    ) -> Option<Time> {
        if remote.land(engine, self.clock.time()) {
            backlog.cancels.retain(|urgent| !urgent.is_offered);
            outbox.commit(engine, &mut backlog.flushes);
        }
        if let Some(by) = remote.follow_clock(&self.clock) {
            self.shift_clock(by).into_iter().for_each(|input| backlog.take(input, engine, remote));
            // Their times are on the old clock. The store has just answered, so it can decide on them.
            backlog.cancels.clear();
            engine.shift(by);
        }
        let was_waiting = remote.is_waiting();
        let mut inputs = if was_waiting { Vec::new() } else { std::mem::take(&mut backlog.inputs) };
        inputs.append(&mut self.inbox.lock().inputs);
        inputs.into_iter().for_each(|input| backlog.take(input, engine, remote));

        if remote.proceed(engine, &self.clock, &Waker::from(Arc::clone(self))) {
            backlog.cancels.clear();
            outbox.commit(engine, &mut backlog.flushes);
        }
        if !was_waiting {
            backlog.cancels.iter_mut().for_each(|urgent| urgent.is_offered = true);
        }
        let cancel_due = self.advance_cancels(engine, remote, backlog, outbox);
        remote.wake_at(&self.clock).into_iter().chain(cancel_due).min()
    }

    /// Decides the cancels that can wait no longer. Returns when the next is due.
    fn advance_cancels(
        &self,
        engine: &mut Engine<Token>,
        remote: &mut Remote,
        Backlog { inputs, cancels, .. }: &mut Backlog,
        outbox: &mut Outbox,
    ) -> Option<Time> {
        let now = self.clock.now();
        let ended = || inputs.iter().filter_map(Input::ending);
        cancels.retain(|Urgent { cancel, token, due, .. }| {
            let decision =
                (*due <= now.time).then(|| remote.decide_locally(engine, cancel, ended(), now)).flatten();
            decision.map(|decision| outbox.decisions.push((Arc::clone(token), decision))).is_none()
        });
        cancels.iter().map(|urgent| urgent.due).filter(|due| now.time < *due).min()
    }
}

impl Backlog {
    fn take(&mut self, input: Input, engine: &mut Engine<Token>, remote: &mut Remote) {
        match input {
            Input::Submit(ticket, quote, at, token) => {
                // Waiting is of no use if the answer is known to take longer.
                let patience = Some(CANCEL_PATIENCE).filter(|patience| remote.round_trip() < *patience);
                let due = at + patience.unwrap_or_default().into();
                let urgent = |cancel| Urgent { cancel, token: Arc::clone(&token), due, is_offered: false };
                self.cancels.extend(UrgentCall::of(ticket, &quote, at).map(urgent));
                if quote.serves_exit() {
                    remote.hurry();
                }
                engine.submit(ticket, quote, at, token);
                remote.stir();
            }
            Input::Sent(ticket, at) => {
                engine.sent(ticket, at);
                remote.stir();
            }
            Input::Hurry => remote.hurry(),
            input if remote.is_waiting() => self.inputs.push(input),
            Input::Withdraw(ticket, quote) => {
                engine.withdraw(ticket, &quote);
                remote.stir();
            }
            Input::End(event) => {
                engine.end(event);
                remote.stir();
            }
            Input::Adjust(change) => {
                change(engine);
                remote.stir();
            }
            Input::Ask(keys) => remote.ask(keys),
            Input::Flush(done) => self.flushes.push(done),
        }
    }
}

impl Wake for Driver {
    fn wake(self: Arc<Self>) {
        self.work();
    }
}
