//! Listens, and drains.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tidegate::doors::Watch;
use tidegate::{Config, Error, ErrorKind, Store};
use tidegate_core::GatewaySettings;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::client::Client;
use crate::conversation::converse;
use crate::crowd::Crowd;
use crate::request_body::Bodies;
use crate::venues::Venues;

const BACKLOG: u32 = 4_096;

/// A gateway that has its address, and is ready to serve.
#[derive(Debug)]
pub struct Gateway {
    listener: TcpListener,
    address: SocketAddr,
    state: Arc<State>,
}

#[derive(Debug)]
pub(crate) struct State {
    pub(crate) settings: GatewaySettings,
    pub(crate) store: Store,
    pub(crate) watch: Watch,
    pub(crate) venues: Venues,
    pub(crate) crowd: Crowd,
    pub(crate) bodies: Bodies,
    pub(crate) draining: CancellationToken,
    /// Connections, and calls that outlive theirs.
    pub(crate) tasks: TaskTracker,
}

impl Gateway {
    /// Checks the settings, prepares every venue and takes the address. Must be called within a Tokio runtime.
    ///
    /// # Errors
    /// If a setting is wrong, the store is unusable or the address is taken.
    pub fn bind(config: &Config, store: Store) -> Result<Gateway, Error> {
        let settings = config.settings().gateway.clone();
        settings.check_exposure()?;
        let venues = Venues::new(config, &store)?;
        let unavailable = |error| {
            let message = format!(
                "cannot listen on {}: {error}; choose another address with --listen",
                settings.listen
            );
            Error::new(ErrorKind::Config, message)
        };
        let listener = listen(settings.listen).map_err(unavailable)?;
        let address = listener.local_addr().map_err(unavailable)?;
        let (crowd, bodies, draining, tasks) = Default::default();
        let state = Arc::new(State {
            settings,
            watch: Watch::new(store.clone()),
            store,
            venues,
            crowd,
            bodies,
            draining,
            tasks,
        });
        Ok(Gateway { listener, address, state })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Each venue's name, and the URL that its calls go to.
    pub fn upstreams(&self) -> impl Iterator<Item = (&str, &str)> {
        self.state.venues.iter().map(|door| (door.venue.name.as_str(), door.upstream.base()))
    }

    /// Serves until `stop` resolves. Then calls that wait are refused as not sent, calls that are out get
    /// their replies, and the store is brought up to date.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let Gateway { listener, state, .. } = self;
        tokio::select! {
            () = stop => {}
            () = accept(&listener, &state) => {}
        }
        drop(listener);
        state.draining.cancel();
        state.tasks.close();
        let patience = state.settings.upstream_timeout + Duration::from_secs(1);
        if tokio::time::timeout(patience, state.tasks.wait()).await.is_err() {
            tracing::warn!("stopping with {} connections still open", state.tasks.len());
        }
        for door in state.venues.iter() {
            door.limiter.flush().await;
        }
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this option would let another program take the port over.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn accept(listener: &TcpListener, state: &Arc<State>) {
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => {
                drop(state.tasks.spawn(converse(Client::new(stream, peer.ip()), Arc::clone(state))))
            }
            Err(error) => {
                // Most likely there are no file descriptors left, and some will come free.
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
