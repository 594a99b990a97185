//! Configures a [`Feed`]: its sources and timeouts. `start` validates them, and starts the feed's thread.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tidegate_core::{Backoff, Error, ErrorKind, FeedRules, SourceRole};
use tokio::sync::oneshot;

use super::Feed;
use super::connection::Target;
use super::mailbox::Mailbox;
use super::supervisor::supervise;
use crate::Limiter;
use crate::embed::http::Connector;
use crate::embed::socket::Socket;

/// With a shorter timeout, heartbeats alone would use up a connection's message budget.
const SHORTEST_SILENCE: Duration = Duration::from_millis(500);

pub(super) type Login = Arc<dyn Fn() -> String + Send + Sync>;

/// Where a [`Feed`] connects, and the login and subscriptions that it sends there.
#[derive(Clone)]
#[must_use]
pub struct Source {
    limiter: Limiter,
    url: String,
    login: Option<Login>,
    subscriptions: Vec<String>,
}

impl Source {
    /// A stream of the limiter's venue, whose budgets it spends. `url` is a path such as `/ws`, on the stream host
    /// that goes with the limiter's upstream, or a whole `wss://` URL.
    pub fn new(limiter: &Limiter, url: impl Into<String>) -> Source {
        Source { limiter: limiter.clone(), url: url.into(), login: None, subscriptions: Vec::new() }
    }

    /// Adds a message to send on each new connection. They go in order, at the pace that the venue allows.
    pub fn subscribe(mut self, message: impl Into<String>) -> Source {
        self.subscriptions.push(message.into());
        self
    }

    /// Sets a function that makes a freshly signed login, which is sent first on each connection. The subscriptions
    /// wait for its answer. The function runs on the reader's thread, from within [`Feed::recv`].
    pub fn login(mut self, message: impl Fn() -> String + Send + Sync + 'static) -> Source {
        self.login = Some(Arc::new(message));
        self
    }

    /// Validates the URL and the subscriptions now, since a mistake in them would fail on every connection.
    fn checked(self) -> Result<Target, Error> {
        let venue = self.limiter.venue();
        let endpoint = venue.stream_endpoint(&self.url)?;
        let dry_run = Socket::new(&self.limiter, &endpoint, None, None)?;
        for message in &self.subscriptions {
            dry_run.on_outbound(message.as_bytes()).call.map(drop)?;
        }
        let (heartbeat, heartbeat_every) = dry_run.heartbeat();
        Ok(Target {
            name: format!("{} {}", venue.name, endpoint.name()),
            connector: Connector::new(endpoint.url(), &venue.access)?,
            limiter: self.limiter,
            endpoint,
            logs_in: self.login.is_some(),
            subscriptions: self.subscriptions,
            heartbeat,
            heartbeat_every,
        })
    }
}

/// Leaves out the URL and the messages, which may hold a listen key or a token.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("limiter", &self.limiter).finish_non_exhaustive()
    }
}

/// Made by [`Feed::builder`].
#[derive(Debug)]
#[must_use]
pub struct FeedBuilder {
    primary: Source,
    secondary: Option<Source>,
    rules: FeedRules,
    backlog: usize,
}

impl FeedBuilder {
    pub(super) fn new(primary: Source) -> FeedBuilder {
        let rules = FeedRules {
            silence: Duration::from_secs(10).into(),
            stale_after: None,
            return_after: Duration::from_secs(30).into(),
            backoff: Backoff::new(Duration::from_millis(250), Duration::from_secs(30)),
        };
        FeedBuilder { primary, secondary: None, rules, backlog: 100_000 }
    }

    /// The source to fall back on. It may be another host, or another venue.
    pub fn secondary(mut self, source: Source) -> FeedBuilder {
        self.secondary = Some(source);
        self
    }

    /// The heartbeat timeout: how long a connection may receive nothing at all. The default is 10 seconds.
    pub fn silence(mut self, longest: Duration) -> FeedBuilder {
        self.rules.silence = longest.into();
        self
    }

    /// How long a connection may receive no data, even if its heartbeats are answered. By default there is no limit,
    /// which suits a stream of an account's orders. Set this for a stream that is never quiet.
    pub fn stale_after(mut self, longest: Duration) -> FeedBuilder {
        self.rules.stale_after = Some(longest.into());
        self
    }

    /// How long the primary must work before it takes over again. The default is 30 seconds.
    /// That doubles each time that it fails soon after its return, up to 32 times.
    pub fn return_after(mut self, trial: Duration) -> FeedBuilder {
        self.rules.return_after = trial.into();
        self
    }

    /// The waits between dials to a source that keeps failing. The default is from 250 ms to 30 seconds.
    pub fn backoff(mut self, backoff: Backoff) -> FeedBuilder {
        self.rules.backoff = backoff;
        self
    }

    /// How many events may wait for the reader. The default is 100,000. Past that, or past 64 MiB, the unread messages
    /// are discarded and the reader gets a gap.
    pub fn backlog(mut self, events: usize) -> FeedBuilder {
        self.backlog = events;
        self
    }

    /// Checks everything, and starts to connect.
    ///
    /// # Errors
    /// If a URL or a setting is wrong, or the subscriptions are more than one connection may have.
    pub fn start(self) -> Result<Feed, Error> {
        self.check()?;
        let sources =
            [(SourceRole::Primary, Some(&self.primary)), (SourceRole::Secondary, self.secondary.as_ref())];
        let logins =
            sources.into_iter().filter_map(|(role, source)| Some((role, source?.login.clone()?))).collect();
        let (primary, secondary) =
            (self.primary.checked()?, self.secondary.map(Source::checked).transpose()?);
        let (mailbox, (stop, stopped)) = (Arc::new(Mailbox::new(self.backlog)), oneshot::channel());
        let supervising = supervise(primary, secondary, self.rules, Arc::clone(&mailbox), stopped);
        let unstarted = |error| Error::new(ErrorKind::Overloaded, format!("cannot start a feed: {error}"));
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(unstarted)?;
        let thread = std::thread::Builder::new().name("tidegate-feed".to_owned());
        thread.spawn(move || runtime.block_on(supervising)).map_err(unstarted)?;
        Ok(Feed { mailbox, logins, _stop: stop })
    }

    fn check(&self) -> Result<(), Error> {
        let is_short = |span: tidegate_core::Span| span.duration() < SHORTEST_SILENCE;
        let problem = match &self.rules {
            rules if is_short(rules.silence) => "silence must be half a second or more",
            rules if rules.stale_after.is_some_and(is_short) => "stale_after must be half a second or more",
            rules if rules.backoff.delay(u32::MAX, "").is_zero() => "the backoff's waits must be above zero",
            _ if self.backlog == 0 => "backlog must be above zero",
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Invalid, problem))
    }
}
