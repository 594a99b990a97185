//! The main loop of a feed's thread. It passes the connections' events to the core's [`FeedSupervisor`], which makes
//! the decisions, and carries out its actions: dialling, closing, heartbeats, and events for the reader.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tidegate_core::{
    ConnectionId, FeedAction, FeedEvent, FeedRules, FeedSupervisor, GapCause, SourceRole, Span, Time,
};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::connection::{Connection, ConnectionEvent, Disconnect, Target};
use super::mailbox::Mailbox;
use crate::runtime::unique_number;

const EVENT_CHANNEL_SIZE: usize = 64;
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

struct Supervisor {
    machine: FeedSupervisor,
    primary: Arc<Target>,
    secondary: Option<Arc<Target>>,
    mailbox: Arc<Mailbox>,
    started: Instant,
    events: mpsc::Sender<(ConnectionId, ConnectionEvent)>,
    /// For each connection, the channel that asks it for a heartbeat. Dropping the sender closes the connection.
    connections: HashMap<ConnectionId, mpsc::Sender<()>>,
    tasks: JoinSet<()>,
}

/// Runs the feed until the sender of `stopped` is dropped, and then waits for its connections to close.
pub(super) async fn supervise(
    primary: Target,
    secondary: Option<Target>,
    rules: FeedRules,
    mailbox: Arc<Mailbox>,
    stopped: oneshot::Receiver<()>,
) {
    let heartbeats =
        (primary.heartbeat_every.into(), secondary.as_ref().map(|target| target.heartbeat_every.into()));
    let (events, received) = mpsc::channel(EVENT_CHANNEL_SIZE);
    let mut supervisor = Supervisor {
        machine: FeedSupervisor::new(rules, heartbeats, unique_number(), Time::default()),
        primary: Arc::new(primary),
        secondary: secondary.map(Arc::new),
        mailbox,
        started: Instant::now(),
        events,
        connections: HashMap::new(),
        tasks: JoinSet::new(),
    };
    tokio::select! {
        _ = stopped => {}
        () = supervisor.run(received) => {}
    }
    supervisor.connections.clear();
    supervisor.tasks.join_all().await;
}

impl Supervisor {
    async fn run(&mut self, mut received: mpsc::Receiver<(ConnectionId, ConnectionEvent)>) {
        let mut timer = std::pin::pin!(sleep_until(self.started));
        loop {
            let now = self.now();
            let wake = self.machine.poll(now);
            if !self.run_actions() {
                // Dialling again before the reader has caught up would only fill the mailbox once more.
                self.mailbox.caught_up().await;
                continue;
            }
            let wake = self.started + (wake.min(now + LONGEST_SLEEP.into()) - Time::default()).duration();
            // Each message postpones the deadline. Letting the timer fire early is cheaper than resetting it every
            // time.
            if timer.is_elapsed() || wake < timer.deadline() {
                timer.as_mut().reset(wake);
            }
            tokio::select! {
                biased;
                Some((id, event)) = received.recv() => self.on_event(id, event),
                () = &mut timer => {}
            }
        }
    }

    fn on_event(&mut self, id: ConnectionId, event: ConnectionEvent) {
        let now = self.now();
        match event {
            ConnectionEvent::Opened => self.machine.opened(id, now),
            ConnectionEvent::Control => self.machine.received(id, now),
            ConnectionEvent::Message(text) => self.machine.message(id, text, now),
            ConnectionEvent::Binary(bytes) => self.machine.binary(id, bytes, now),
            ConnectionEvent::Rejected(text) => self.machine.rejected(id, text),
            ConnectionEvent::Restored => self.machine.restored(id, now),
            ConnectionEvent::Lost(Disconnect { cause, why, wait, .. }) => {
                self.machine.lost(id, cause, why, wait.unwrap_or_default().into(), now);
            }
        }
    }

    /// Carries out the pending actions. Returns false if the mailbox overflowed.
    fn run_actions(&mut self) -> bool {
        let mut keeps_up = true;
        while let Some(action) = self.machine.next_action() {
            match action {
                FeedAction::Dial(id) => self.dial(id),
                FeedAction::Close(id) => drop(self.connections.remove(&id)),
                FeedAction::Heartbeat(id) => {
                    if let Some(sender) = self.connections.get(&id) {
                        let _ = sender.try_send(());
                    }
                }
                FeedAction::Emit(event) => {
                    self.log(&event);
                    if !self.mailbox.post(event) {
                        keeps_up = false;
                        self.machine.lagged(self.now());
                    }
                }
            }
        }
        keeps_up
    }

    fn dial(&mut self, id: ConnectionId) {
        let (sender, heartbeats) = mpsc::channel(1);
        let (target, mailbox) = (Arc::clone(self.target(id.source)), Arc::clone(&self.mailbox));
        self.connections.insert(id, sender);
        while self.tasks.try_join_next().is_some() {}
        self.tasks.spawn(Connection { id, target, mailbox, events: self.events.clone() }.run(heartbeats));
    }

    fn log(&self, event: &FeedEvent) {
        let (source, what) = match event {
            FeedEvent::Failed { source, reason, .. } => (*source, reason.as_str()),
            FeedEvent::Gap { source, cause: GapCause::Lagged, .. } => {
                (*source, "its reader has fallen behind")
            }
            _ => return,
        };
        tracing::warn!("{}: the feed's {source} has failed: {what}", self.target(source).name);
    }

    fn target(&self, source: SourceRole) -> &Arc<Target> {
        self.secondary.as_ref().filter(|_| source == SourceRole::Secondary).unwrap_or(&self.primary)
    }

    fn now(&self) -> Time {
        Time::default() + Span::from(self.started.elapsed())
    }
}
