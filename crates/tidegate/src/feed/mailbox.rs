//! The bounded queue between a feed's thread and its reader, which may be blocking or async. It carries events, and
//! requests for the reader to make a login.

use std::collections::VecDeque;

use parking_lot::{Condvar, Mutex};
use tidegate_core::{FeedEvent, SourceRole};
use tokio::sync::{Notify, oneshot};

const MOST_BYTES: usize = 64 << 20;

/// What a feed's reader takes from the queue.
#[derive(Debug)]
pub enum FeedItem {
    /// An event to pass on to the user.
    Event(FeedEvent),
    /// A connection needs a login message. The user's code makes that, so it must run on the reader's thread.
    LoginWanted(SourceRole, oneshot::Sender<String>),
}

#[derive(Debug)]
pub(super) struct Mailbox {
    most_events: usize,
    state: Mutex<State>,
    /// Wakes a blocking reader and an async one, respectively.
    filled: (Condvar, Notify),
    /// Wakes the feed's thread when the reader has taken the last event.
    emptied: Notify,
}

#[derive(Debug, Default)]
struct State {
    events: VecDeque<FeedEvent>,
    bytes: usize,
    logins: Vec<(SourceRole, oneshot::Sender<String>)>,
    live: Option<SourceRole>,
    is_closed: bool,
}

impl State {
    fn is_ready(&self) -> bool {
        self.is_closed || !self.events.is_empty() || !self.logins.is_empty()
    }
}

/// The size of an event that may be discarded. `None` for a change in the feed's state, which never is.
fn size_of(event: &FeedEvent) -> Option<usize> {
    match event {
        FeedEvent::Message { text, .. }
        | FeedEvent::Rejected { text, .. }
        | FeedEvent::Failed { reason: text, .. } => Some(text.len()),
        FeedEvent::Binary { bytes, .. } => Some(bytes.len()),
        _ => None,
    }
}

impl Mailbox {
    pub(super) fn new(most_events: usize) -> Mailbox {
        Mailbox { most_events, state: Mutex::default(), filled: Default::default(), emptied: Notify::new() }
    }

    /// Queues an event. If the queue is full, discards that event and all unread messages, and returns false.
    pub(super) fn post(&self, event: FeedEvent) -> bool {
        let mut state = self.state.lock();
        match event {
            FeedEvent::Live { source, .. } => state.live = Some(source),
            FeedEvent::Gap { .. } => state.live = None,
            _ => {}
        }
        let size = size_of(&event);
        if size.is_some_and(|size| state.events.len() >= self.most_events || state.bytes + size > MOST_BYTES)
        {
            state.events.retain(|event| size_of(event).is_none());
            state.bytes = 0;
            return false;
        }
        state.bytes += size.unwrap_or(0);
        state.events.push_back(event);
        drop(state);
        self.wake_reader();
        true
    }

    /// Asks the reader for a login, in place of any earlier request for the same source.
    pub(super) fn ask_for_login(&self, source: SourceRole) -> oneshot::Receiver<String> {
        let (answer, answered) = oneshot::channel();
        let mut state = self.state.lock();
        state.logins.retain(|(earlier, _)| *earlier != source);
        state.logins.push((source, answer));
        drop(state);
        self.wake_reader();
        answered
    }

    pub(super) fn take(&self) -> Option<FeedItem> {
        let mut state = self.state.lock();
        if let Some((source, answer)) = state.logins.pop() {
            return Some(FeedItem::LoginWanted(source, answer));
        }
        let event = state.events.pop_front()?;
        state.bytes -= size_of(&event).unwrap_or(0);
        if state.events.is_empty() {
            self.emptied.notify_waiters();
        }
        Some(FeedItem::Event(event))
    }

    pub(super) fn live(&self) -> Option<SourceRole> {
        self.state.lock().live
    }

    pub(super) fn close(&self) {
        self.state.lock().is_closed = true;
        self.wake_reader();
    }

    pub(super) async fn ready(&self) {
        self.until(&self.filled.1, State::is_ready).await;
    }

    pub(super) fn block(&self) {
        self.filled.0.wait_while(&mut self.state.lock(), |state| !state.is_ready());
    }

    pub(super) async fn caught_up(&self) {
        self.until(&self.emptied, |state| state.events.is_empty()).await;
    }

    async fn until(&self, changed: &Notify, holds: fn(&State) -> bool) {
        loop {
            let change = changed.notified();
            if holds(&self.state.lock()) {
                return;
            }
            change.await;
        }
    }

    fn wake_reader(&self) {
        self.filled.0.notify_one();
        self.filled.1.notify_waiters();
    }
}
