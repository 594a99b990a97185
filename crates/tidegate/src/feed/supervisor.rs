//! The main loop of a feed's thread. It passes the connections' events to the core's [`FeedSupervisor`], which makes
//! the decisions, and carries out its actions: dialling, closing, heartbeats, and events for the reader.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tidegate_core::{FeedEvent, FeedRules, FeedSupervisor, GapCause, Link, SourceRole, Span, Step, Time};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::connection::{Connection, Line, News};
use super::mailbox::Mailbox;
use crate::embed::socket::unique;

const NEWS_IN_TRANSIT: usize = 64;
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

struct Supervisor {
    keeper: FeedSupervisor,
    primary: Arc<Line>,
    secondary: Option<Arc<Line>>,
    mailbox: Arc<Mailbox>,
    started: Instant,
    news: mpsc::Sender<(Link, News)>,
    /// For each connection, the channel that asks it for a heartbeat. Dropping the sender closes the connection.
    links: HashMap<Link, mpsc::Sender<()>>,
    tasks: JoinSet<()>,
}

/// Runs the feed until the sender of `stopped` is dropped, and then waits for its connections to close.
pub(super) async fn supervise(
    primary: Line,
    secondary: Option<Line>,
    rules: FeedRules,
    mailbox: Arc<Mailbox>,
    stopped: oneshot::Receiver<()>,
) {
    let heartbeats =
        (primary.heartbeat_every.into(), secondary.as_ref().map(|line| line.heartbeat_every.into()));
    let (news, heard) = mpsc::channel(NEWS_IN_TRANSIT);
    let mut supervisor = Supervisor {
        keeper: FeedSupervisor::new(rules, heartbeats, unique(), Time::default()),
        primary: Arc::new(primary),
        secondary: secondary.map(Arc::new),
        mailbox,
        started: Instant::now(),
        news,
        links: HashMap::new(),
        tasks: JoinSet::new(),
    };
    tokio::select! {
        _ = stopped => {}
        () = supervisor.run(heard) => {}
    }
    supervisor.links.clear();
    supervisor.tasks.join_all().await;
}

impl Supervisor {
    async fn run(&mut self, mut heard: mpsc::Receiver<(Link, News)>) {
        let mut alarm = std::pin::pin!(sleep_until(self.started));
        loop {
            let now = self.now();
            let wake = self.keeper.poll(now);
            if !self.act() {
                // Dialling again before the reader has caught up would only fill the mailbox once more.
                self.mailbox.caught_up().await;
                continue;
            }
            let wake = self.started + (wake.min(now + LONGEST_SLEEP.into()) - Time::default()).duration();
            // Each message postpones the deadline. Letting the timer fire early is cheaper than resetting it every
            // time.
            if alarm.is_elapsed() || wake < alarm.deadline() {
                alarm.as_mut().reset(wake);
            }
            tokio::select! {
                biased;
                Some((link, news)) = heard.recv() => self.take_in(link, news),
                () = &mut alarm => {}
            }
        }
    }

    fn take_in(&mut self, link: Link, news: News) {
        let now = self.now();
        match news {
            News::Opened => self.keeper.opened(link, now),
            News::Chatter => self.keeper.heard(link, now),
            News::Message(text) => self.keeper.message(link, text, now),
            News::Binary(bytes) => self.keeper.binary(link, bytes, now),
            News::Rejected(text) => self.keeper.rejected(link, text),
            News::Restored => self.keeper.restored(link, now),
            News::Lost(loss) => {
                self.keeper.lost(link, loss.cause, loss.why, loss.wait.unwrap_or_default().into(), now)
            }
        }
    }

    /// Carries out the pending actions. Returns false if the mailbox overflowed.
    fn act(&mut self) -> bool {
        let mut keeps_up = true;
        while let Some(step) = self.keeper.next_step() {
            match step {
                Step::Dial(link) => self.dial(link),
                Step::HangUp(link) => drop(self.links.remove(&link)),
                Step::Heartbeat(link) => drop(self.links.get(&link).map(|beat| beat.try_send(()))),
                Step::Tell(event) => {
                    self.log(&event);
                    if !self.mailbox.post(event) {
                        keeps_up = false;
                        self.keeper.lagged(self.now());
                    }
                }
            }
        }
        keeps_up
    }

    fn dial(&mut self, link: Link) {
        let (beat, beats) = mpsc::channel(1);
        let (line, mailbox) = (Arc::clone(self.line(link.source)), Arc::clone(&self.mailbox));
        self.links.insert(link, beat);
        while self.tasks.try_join_next().is_some() {}
        self.tasks.spawn(Connection { link, line, mailbox, news: self.news.clone() }.run(beats));
    }

    fn log(&self, event: &FeedEvent) {
        let (source, what) = match event {
            FeedEvent::Failed { source, reason, .. } => (*source, reason.as_str()),
            FeedEvent::Gap { source, cause: GapCause::Lagged, .. } => {
                (*source, "its reader has fallen behind")
            }
            _ => return,
        };
        tracing::warn!("{}: the feed's {source} has failed: {what}", self.line(source).name);
    }

    fn line(&self, source: SourceRole) -> &Arc<Line> {
        self.secondary.as_ref().filter(|_| source == SourceRole::Secondary).unwrap_or(&self.primary)
    }

    fn now(&self) -> Time {
        Time::default() + Span::from(self.started.elapsed())
    }
}
