//! A running gateway whose every venue leads to one loopback address.

use std::net::SocketAddr;
use std::time::Duration;

use tidegate::{Call, Config, Limiter, Reply, Snapshot, Store, Verdict};
use tidegate_gateway::{Gateway, ProxySettings, Reloader};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::venue::Venue;
use crate::wire::{Message, eventually, in_time, request};

pub(crate) const PING: &str = "GET /binance/api/v3/ping";
pub(crate) const ORDER: &str = "POST /binance/api/v3/order";
pub(crate) const ENTRY: &str = "POST /binance/api/v3/order?symbol=BTCUSDT&side=BUY&type=MARKET";
pub(crate) const EXIT: &str = "POST /binance/api/v3/order?symbol=BTCUSDT&side=SELL&type=MARKET";
/// Longer than any pause in these tests, so that the call is held instead of refused.
pub(crate) const PATIENT: &str = "Tidegate-Max-Wait: 300";

pub(crate) struct Rig {
    pub(crate) venue: Venue,
    pub(crate) address: SocketAddr,
    /// Binance's limiter, on the gateway's store.
    pub(crate) limiter: Limiter,
    pub(crate) stop: CancellationToken,
    pub(crate) serving: JoinHandle<()>,
    pub(crate) reloader: Reloader,
    pub(crate) peer_secret: String,
}

pub(crate) fn config(toml: &str, upstream: &str) -> Config {
    let mut config = Config::parse(toml).unwrap();
    for name in config.settings().venue_names() {
        config.settings_mut().set(&name, "upstream", upstream).unwrap();
    }
    config.settings_mut().gateway.listen.set_port(0);
    config
}

impl Rig {
    pub(crate) async fn start(toml: &str) -> Rig {
        let venue = Venue::start(None).await;
        Rig::with(&config(toml, &format!("http://{}", venue.address)), venue)
    }

    /// A rig whose `limiter` is this venue's instead of Binance's.
    pub(crate) async fn for_venue(name: &str) -> Rig {
        let venue = Venue::start(None).await;
        Rig::with_proxy(name, &config("", &format!("http://{}", venue.address)), venue, None)
    }

    pub(crate) fn with(config: &Config, venue: Venue) -> Rig {
        Rig::with_proxy("binance", config, venue, None)
    }

    /// `name` is the venue that `limiter` is for.
    pub(crate) fn with_proxy(name: &str, config: &Config, venue: Venue, proxy: Option<ProxySettings>) -> Rig {
        let (store, stop) = (Store::memory(), CancellationToken::new());
        let gateway = Gateway::bind_with_proxy(config, store.clone(), move || proxy.clone()).unwrap();
        let limiter = Limiter::builder(name).config(config).store(store).build().unwrap();
        let (address, reloader) = (gateway.address(), gateway.reloader());
        let peer_secret = gateway.peer_secret().to_owned();
        let serving = tokio::spawn(gateway.serve(stop.clone().cancelled_owned()));
        Rig { venue, address, limiter, stop, serving, reloader, peer_secret }
    }

    /// Writes to a new connection, and leaves the reply to be read.
    pub(crate) async fn send(&self, bytes: impl AsRef<[u8]>) -> Client {
        let mut client = Client(BufReader::new(TcpStream::connect(self.address).await.unwrap()));
        client.0.write_all(bytes.as_ref()).await.unwrap();
        client
    }

    pub(crate) async fn exchange(&self, bytes: impl AsRef<[u8]>) -> Message {
        self.send(bytes).await.reply().await
    }

    pub(crate) async fn ask(&self, call: &str, headers: &[&str]) -> Message {
        self.exchange(request(call, headers, "")).await
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        self.limiter.snapshot().unwrap()
    }

    /// What is used or held of one of Binance's pools. `raw` counts calls.
    pub(crate) fn charged(&self, pool: &str) -> f64 {
        self.snapshot().pool(pool).map(|pool| pool.used + pool.held).unwrap()
    }

    /// Keeps every call back, as a 429 seen by another process would.
    pub(crate) fn pause(&self, seconds: u64) {
        let refusal = Reply::of(Verdict::RateLimited).retry_after(Duration::from_secs(seconds));
        self.limiter.report(&Call::any(), refusal).unwrap();
    }

    pub(crate) async fn until_waiting(&self, count: u64) {
        eventually(|| self.snapshot().waiting == count).await;
    }
}

/// Dropping it hangs up.
pub(crate) struct Client(pub(crate) BufReader<TcpStream>);

impl Client {
    pub(crate) async fn reply(&mut self) -> Message {
        self.reply_or_end().await.expect("the gateway hung up")
    }

    pub(crate) async fn reply_or_end(&mut self) -> Option<Message> {
        in_time(Message::read(&mut self.0)).await
    }
}
