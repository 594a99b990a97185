//! A channel for one value, whose receiver may be an async task or a blocked thread.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

#[derive(Debug)]
pub(crate) struct Oneshot<T> {
    state: Mutex<SlotState<T>>,
    filled: Condvar,
}

#[derive(Debug)]
pub(crate) enum SlotState<T> {
    Waiting(Option<Waker>),
    Filled(T),
    Closed,
}

impl<T> Oneshot<T> {
    pub(crate) fn new() -> Arc<Oneshot<T>> {
        Arc::new(Oneshot { state: Mutex::new(SlotState::Waiting(None)), filled: Condvar::new() })
    }

    /// Gives the value back if the receiver has gone.
    pub(crate) fn fill(&self, value: T) -> Option<T> {
        let mut state = self.state.lock();
        let SlotState::Waiting(waker) = &mut *state else { return Some(value) };
        let waker = waker.take();
        *state = SlotState::Filled(value);
        drop(state);
        self.filled.notify_one();
        if let Some(waker) = waker {
            waker.wake();
        }
        None
    }

    pub(crate) fn poll(&self, context: &Context<'_>) -> Poll<T> {
        let mut state = self.state.lock();
        match std::mem::replace(&mut *state, SlotState::Closed) {
            SlotState::Filled(value) => return Poll::Ready(value),
            SlotState::Waiting(_) => *state = SlotState::Waiting(Some(context.waker().clone())),
            SlotState::Closed => {}
        }
        Poll::Pending
    }

    pub(crate) async fn recv(&self) -> T {
        std::future::poll_fn(|context| self.poll(context)).await
    }

    pub(crate) fn block(&self) -> T {
        self.filled.wait_while(&mut self.state.lock(), |state| !matches!(state, SlotState::Filled(_)));
        let SlotState::Filled(value) = self.close() else {
            unreachable!("only the receiver takes the value")
        };
        value
    }

    /// Returns whether the value came within `timeout`, and leaves it in place.
    pub(crate) fn wait_until_filled(&self, timeout: Duration) -> bool {
        let mut state = self.state.lock();
        if !timeout.is_zero() {
            self.filled.wait_while_for(&mut state, |state| matches!(state, SlotState::Waiting(_)), timeout);
        }
        matches!(*state, SlotState::Filled(_))
    }

    /// Stops waiting, and returns the state that the slot was in.
    pub(crate) fn close(&self) -> SlotState<T> {
        std::mem::replace(&mut *self.state.lock(), SlotState::Closed)
    }
}
