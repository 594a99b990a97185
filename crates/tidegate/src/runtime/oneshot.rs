//! One value, handed once to a waiter that may be a task or a thread.

use std::task::{Context, Poll, Waker};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

#[derive(Debug)]
pub(crate) struct Oneshot<T> {
    state: Mutex<State<T>>,
    filled: Condvar,
}

#[derive(Debug)]
pub(crate) enum State<T> {
    Waiting(Option<Waker>),
    Filled(T),
    Closed,
}

impl<T> Oneshot<T> {
    pub(crate) fn new() -> Oneshot<T> {
        Oneshot { state: Mutex::new(State::Waiting(None)), filled: Condvar::new() }
    }

    /// Gives the value back if the waiter has gone.
    pub(crate) fn fill(&self, value: T) -> Option<T> {
        let mut state = self.state.lock();
        let State::Waiting(waker) = &mut *state else { return Some(value) };
        let waker = waker.take();
        *state = State::Filled(value);
        drop(state);
        self.filled.notify_one();
        waker.into_iter().for_each(Waker::wake);
        None
    }

    pub(crate) fn poll(&self, context: &Context<'_>) -> Poll<T> {
        let mut state = self.state.lock();
        match std::mem::replace(&mut *state, State::Closed) {
            State::Filled(value) => return Poll::Ready(value),
            State::Waiting(_) => *state = State::Waiting(Some(context.waker().clone())),
            State::Closed => {}
        }
        Poll::Pending
    }

    pub(crate) fn block(&self) -> T {
        let mut state = self.state.lock();
        loop {
            match std::mem::replace(&mut *state, State::Closed) {
                State::Filled(value) => return value,
                unfilled => *state = unfilled,
            }
            self.filled.wait(&mut state);
        }
    }

    /// Blocks for a while at most.
    pub(crate) fn wait(&self, patience: Duration) -> Option<T> {
        let mut state = self.state.lock();
        self.filled.wait_while_for(&mut state, |state| matches!(state, State::Waiting(_)), patience);
        match std::mem::replace(&mut *state, State::Closed) {
            State::Filled(value) => return Some(value),
            unfilled => *state = unfilled,
        }
        None
    }

    /// Stops waiting, and says how things stood.
    pub(crate) fn close(&self) -> State<T> {
        std::mem::replace(&mut *self.state.lock(), State::Closed)
    }
}
