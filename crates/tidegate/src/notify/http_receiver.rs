//! Posts alerts to a receiver's URL.
//!
//! Alerts are rare, so each gets a connection and a runtime of its own. Nothing is then left between two alerts for a
//! forked child to inherit.

use std::fmt;
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use http::Uri;
use http_body_util::Full;
use tidegate_core::history::{Alert, ReceiverId};
use tidegate_core::{Access, Message, ReceiverUrl, SendFailure};
use tokio::time::{Instant, timeout_at};

use crate::embed::http::{ConnectionCount, ConnectionPool, OwnProxy, Sent, TIMED_OUT};
use crate::embed::user_variables;
use crate::history::Receiver;
use crate::runtime::fork::Work;

/// The time for all of one try, from the look-up of the host to the end of the reply.
const TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_REPLY: usize = 64 << 10;

/// A webhook or a chat service. It is displayed as its service and its host.
#[derive(Debug)]
pub struct HttpReceiver {
    url: ReceiverUrl,
    /// `None` if the user's proxy is of a kind that cannot be used.
    own_proxy: Option<OwnProxy>,
}

impl HttpReceiver {
    /// It is reached through the user's own proxy, and never through that of `tidegate run`, which may be the very thing
    /// that has failed.
    pub fn new(url: ReceiverUrl) -> HttpReceiver {
        let own_proxy = if is_loopback(url.origin()) {
            Some(OwnProxy::default())
        } else {
            OwnProxy::named_by(&user_variables())
        };
        HttpReceiver { url, own_proxy }
    }

    /// Sends an alert of the kind `test`, once, and waits up to 10 s for the reply. It works inside a runtime too.
    ///
    /// # Errors
    /// If the receiver may not have it.
    pub fn send_test(&self) -> Result<(), SendFailure> {
        let send = || self.post(&Message::test(&host_name(), SystemTime::now().into()));
        std::thread::scope(|scope| {
            let thread =
                std::thread::Builder::new().spawn_scoped(scope, send).map_err(SendFailure::transient)?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn post(&self, message: &Message) -> Result<(), SendFailure> {
        let pool = self.connection_pool()?;
        let request = self.url.request(message).map(|body| Full::new(body.into()));
        let exchange = async {
            let deadline = Instant::now() + TIMEOUT;
            let connected = timeout_at(deadline, pool.connect()).await.map_err(|_| TIMED_OUT.to_owned())?;
            let connection = connected.map_err(|error| error.cause)?;
            let make_room = |size| if size <= LARGEST_REPLY { Ok(()) } else { Err(String::new()) };
            match pool.send(connection, request, deadline, make_room).await {
                // The status says whether the alert was taken, even if the body is cut off.
                Sent::Answered(head, body) => Ok((head, body.unwrap_or_default())),
                Sent::Never(cause) | Sent::Maybe(cause) => Err(cause),
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(SendFailure::transient)?;
        let reply = runtime.block_on(exchange);
        // Dropping the runtime would wait for a look-up of the host that has hung.
        runtime.shutdown_background();
        let (head, body) = reply.map_err(SendFailure::transient)?;
        self.url.read_reply(head.status, &head.headers, &body, SystemTime::now().into())
    }

    fn connection_pool(&self) -> Result<ConnectionPool, SendFailure> {
        let unusable =
            || SendFailure::transient("the proxy in HTTPS_PROXY or ALL_PROXY is not http:// or socks5://");
        let mut access = Access::default();
        access.proxy = self.own_proxy.as_ref().ok_or_else(unusable)?.for_url(self.url.origin()).cloned();
        // The system's certificates are loaded once. A child that was forked meanwhile would wait for them for ever.
        let _no_fork = Work::begin_after_forks();
        ConnectionPool::new(self.url.origin(), &access, ConnectionCount::default())
            .map_err(SendFailure::transient)
    }
}

impl Receiver for HttpReceiver {
    fn id(&self) -> ReceiverId {
        self.url.id()
    }

    fn send(&self, alert: &Alert) -> Result<(), SendFailure> {
        // Naming a venue fills a table once, which a fork must not interrupt.
        let message = {
            let _no_fork = Work::begin_after_forks();
            Message::of(alert, &host_name())
        };
        self.post(&message)
    }
}

impl fmt::Display for HttpReceiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

/// A proxy would take such a host for its own machine.
fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// This machine's host name.
pub fn host_name() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}
