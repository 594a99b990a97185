//! A gateway's life: what it holds, and how it starts and drains.

pub(crate) mod auth;
pub(crate) mod backends;
pub(crate) mod client;
pub(crate) mod connection;
pub(crate) mod listener;
pub(crate) mod reload;

use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::RwLock;
use tidegate::embed::Watch;
use tidegate::embed::venue::{AuditSettings, GatewaySettings};
use tidegate::{Audit, Config, Error, ErrorKind, Store};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::backends::Backends;
use self::listener::{accept, listen, relieve};
use self::reload::Reloader;
use crate::admin::history::{self, History};
use crate::cache::shared_read::Shelf;
use crate::limits::blocking_pool::Aside;
use crate::limits::fd_budget::Sockets;
use crate::limits::memory::Memory;
use crate::limits::read_slots::Crowd;
use crate::proxy::wait_limits::LAST_CHANCE;

/// A gateway that has its address, and is ready to serve.
#[derive(Debug)]
pub struct Gateway {
    listener: TcpListener,
    address: SocketAddr,
    /// As it was at the start.
    state: Arc<State>,
    reloader: Reloader,
}

/// A reload makes a new one, with other settings and venues. The rest is shared with the old.
#[derive(Clone, Debug)]
pub(crate) struct State {
    pub(crate) settings: GatewaySettings,
    pub(crate) venues: Arc<Backends>,
    pub(crate) store: Store,
    pub(crate) audit: Option<Audit>,
    pub(crate) watch: Watch,
    pub(crate) crowd: Arc<Crowd>,
    pub(crate) sockets: Arc<Sockets>,
    pub(crate) requests: Arc<Memory>,
    pub(crate) replies: Arc<Memory>,
    /// Kept apart, so that downloads cannot cost an exit its list of positions.
    pub(crate) replies_for_exits: Arc<Memory>,
    /// For large bodies, and for pages that read the store.
    pub(crate) parsing: Arc<Aside>,
    pub(crate) paging: Arc<Aside>,
    pub(crate) shelf: Arc<Shelf>,
    pub(crate) history: Arc<History>,
    pub(crate) draining: CancellationToken,
    /// Connections, shared reads and writes to the journal.
    pub(crate) tasks: TaskTracker,
    pub(crate) current: Weak<RwLock<Arc<State>>>,
}

impl State {
    /// The state since the last reload.
    pub(crate) fn latest(self: &Arc<State>) -> Arc<State> {
        self.current.upgrade().map_or_else(|| Arc::clone(self), |current| Arc::clone(&current.read()))
    }

    /// An observer changes nothing that a client could notice.
    pub(crate) fn shares_reads(&self) -> bool {
        self.settings.share && !self.settings.observe
    }
}

impl Gateway {
    /// Checks the settings, prepares every venue and takes the address. Must be called within a Tokio runtime.
    ///
    /// # Errors
    /// If a setting is wrong, the store is unusable or the address is taken.
    pub fn bind(config: &Config, store: Store) -> Result<Gateway, Error> {
        let settings = config.settings().gateway.clone();
        settings.check_exposure()?;
        let AuditSettings { file, bytes, keep } = &config.settings().audit;
        let audit = file.as_ref().map(|file| Audit::rotating(file, *bytes, *keep)).transpose()?;
        let sockets = Arc::<Sockets>::default();
        let venues = Arc::new(Backends::new(config, &store, audit.as_ref(), &sockets.count, None)?);
        let unavailable = |error| {
            let message = format!(
                "cannot listen on {}: {error}; choose another address with --listen",
                settings.listen
            );
            Error::new(ErrorKind::Config, message)
        };
        let listener = listen(settings.listen).map_err(unavailable)?;
        let address = listener.local_addr().map_err(unavailable)?;
        let (crowd, parsing, paging, shelf, history, draining, tasks) = Default::default();
        let watch = Watch::new(store.clone());
        let current = Arc::new_cyclic(|current| {
            let current = Weak::clone(current);
            let state = State {
                settings,
                venues,
                store,
                audit,
                watch,
                crowd,
                sockets,
                requests: Arc::new(Memory::for_requests()),
                replies: Arc::new(Memory::for_replies()),
                replies_for_exits: Arc::new(Memory::for_replies()),
                parsing,
                paging,
                shelf,
                history,
                draining,
                tasks,
                current,
            };
            RwLock::new(Arc::new(state))
        });
        let state = Arc::clone(&current.read());
        Ok(Gateway { listener, address, state, reloader: Reloader(current) })
    }

    /// A handle by which to change the settings later.
    pub fn reloader(&self) -> Reloader {
        self.reloader.clone()
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Each venue's name, and the URL that its calls go to.
    pub fn upstreams(&self) -> impl Iterator<Item = (&str, &str)> {
        self.state.venues.iter().map(|backend| (backend.venue.name.as_str(), backend.upstream.base()))
    }

    /// Serves until `stop` resolves. Then calls that wait are refused as not sent, after a last chance for those
    /// that serve an exit. Calls that are out get their replies, and the store and the audit log are brought up to date.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let Gateway { listener, state, reloader: _current, .. } = self;
        tokio::select! {
            () = stop => {}
            () = accept(&listener, &state) => {}
            () = relieve(&state) => {}
            () = history::sample(&state) => {}
        }
        drop(listener);
        state.draining.cancel();
        state.tasks.close();
        let state = state.latest();
        let patience = LAST_CHANCE + state.settings.upstream_timeout + Duration::from_secs(1);
        if tokio::time::timeout(patience, state.tasks.wait()).await.is_err() {
            tracing::warn!("stopping with {} connections still open", state.tasks.len());
        }
        state.watch.flush(Duration::from_secs(2)).await;
        let flush = move || {
            state.venues.iter().for_each(|backend| backend.limiter.flush_blocking());
            state.audit.iter().for_each(Audit::flush);
        };
        let _ = tokio::task::spawn_blocking(flush).await;
    }
}
