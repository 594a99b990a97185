//! The events that wait for a feed's reader.

use std::collections::VecDeque;

use parking_lot::{Condvar, Mutex};
use tidegate_core::{FeedEvent, SourceRole};
use tokio::sync::{Notify, oneshot};

const MOST_BYTES: usize = 64 << 20;

/// Something for the reader.
#[derive(Debug)]
pub enum FeedItem {
    /// To be passed on.
    Event(FeedEvent),
    /// A connection needs its login. The user's code makes that, so it runs on the user's thread.
    LoginWanted(SourceRole, oneshot::Sender<String>),
}

#[derive(Debug)]
pub(super) struct Mailbox {
    most_events: usize,
    state: Mutex<State>,
    /// The first is for a thread and the second for a task.
    filled: (Condvar, Notify),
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

/// `None` for an event that says how the feed stands, and so is never thrown away.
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

    /// Returns false if there was no room, and the unread messages have been thrown away.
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
        self.ring();
        true
    }

    pub(super) fn ask_for_login(&self, source: SourceRole) -> oneshot::Receiver<String> {
        let (answer, answered) = oneshot::channel();
        let mut state = self.state.lock();
        state.logins.retain(|(earlier, _)| *earlier != source);
        state.logins.push((source, answer));
        drop(state);
        self.ring();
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
        self.ring();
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

    fn ring(&self) {
        self.filled.0.notify_one();
        self.filled.1.notify_waiters();
    }
}
