//! [`Feed`]: a WebSocket stream that reconnects and fails over by itself. This file is the reader's handle. The feed's
//! thread runs `supervisor`, with a `connection` task for each socket, and passes events through the `mailbox`.

mod builder;
mod connection;
mod mailbox;
mod supervisor;

use std::fmt;
use std::sync::Arc;

use tidegate_core::{FeedEvent, SourceRole};
use tokio::sync::oneshot;

use self::builder::Login;
pub use self::builder::{FeedBuilder, Source};
pub use self::mailbox::FeedItem;
use self::mailbox::Mailbox;

/// Keeps one stream alive, over a primary and an optional secondary [`Source`].
///
/// It sends the venue's heartbeat, notices silence, dials again within the budget, restores the subscriptions at the
/// allowed pace, and fails over and back. Every break is reported, so a stale book is never taken for a live one:
///
/// ```no_run
/// use tidegate::{Feed, FeedEvent, Limiter, Source};
///
/// # async fn run() -> Result<(), tidegate::Error> {
/// let limiter = Limiter::builder("binance").build()?;
/// let trades = r#"{"method":"SUBSCRIBE","params":["btcusdt@trade"],"id":1}"#;
/// let mut feed = Feed::builder(Source::new(&limiter, "/ws").subscribe(trades))
///     .secondary(Source::new(&limiter, "wss://data-stream.binance.vision/ws").subscribe(trades))
///     .start()?;
/// loop {
///     match feed.recv().await {
///         FeedEvent::Message { text, .. } => println!("{text}"),
///         FeedEvent::Gap { cause, .. } => println!("stop trading on this data: {cause}"),
///         _ => {}
///     }
/// }
/// # }
/// ```
///
/// A feed has a thread of its own, so it works with any async runtime or with none, and a busy reader misses no
/// heartbeat. Dropping it closes its connections.
pub struct Feed {
    mailbox: Arc<Mailbox>,
    logins: Vec<(SourceRole, Login)>,
    /// Dropping this stops the feed's thread.
    _stop: oneshot::Sender<()>,
}

impl Feed {
    /// Starts to make a feed.
    pub fn builder(primary: Source) -> FeedBuilder {
        FeedBuilder::new(primary)
    }

    /// Waits for the next event. A feed never gives up, so there always is one in the end.
    /// Dropping the future loses nothing.
    pub async fn recv(&mut self) -> FeedEvent {
        loop {
            match self.try_recv() {
                Some(event) => return event,
                None => self.ready().await,
            }
        }
    }

    /// The same as [`recv`](Feed::recv), for code that is not async.
    pub fn recv_blocking(&mut self) -> FeedEvent {
        loop {
            match self.try_recv() {
                Some(event) => return event,
                None => self.mailbox.block(),
            }
        }
    }

    /// The next event, if one is waiting.
    pub fn try_recv(&mut self) -> Option<FeedEvent> {
        loop {
            match self.take()? {
                FeedItem::Event(event) => return Some(event),
                FeedItem::LoginWanted(source, answer) => {
                    let login = self.logins.iter().find(|(role, _)| *role == source);
                    let _ = login.map(|(_, login)| answer.send(login()));
                }
            }
        }
    }

    /// The source that is live at this moment, whatever events are still to be read. `None` during a gap.
    pub fn live(&self) -> Option<SourceRole> {
        self.mailbox.live()
    }

    /// The next event or request for a login. It is for a binding that makes the logins itself, as Python's does.
    #[doc(hidden)]
    pub fn take(&self) -> Option<FeedItem> {
        self.mailbox.take()
    }

    /// Resolves once there is something to take, or the feed has been dropped.
    #[doc(hidden)]
    pub fn ready(&self) -> impl Future<Output = ()> + Send + use<> {
        let mailbox = Arc::clone(&self.mailbox);
        async move { mailbox.ready().await }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.mailbox.close();
    }
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Feed").field("live", &self.live()).finish_non_exhaustive()
    }
}
