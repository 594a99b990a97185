//! The gateway as a whole: the state that its connections share, and how it starts and shuts down.

pub(crate) mod auth;
pub(crate) mod backends;
pub(crate) mod client;
pub(crate) mod connection;
pub(crate) mod listener;
mod orphans;
pub(crate) mod reload;
pub(crate) mod role;

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::RwLock;
use tidegate::embed::{AuditSettings, GatewaySettings, Hosts, Watch};
use tidegate::{Audit, Config, Error, ErrorKind, Store};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use self::backends::{Backends, Resources};
use self::listener::{accept, evict_on_shortage, listen};
use self::reload::Reloader;
use self::role::Role;
use crate::admin::live_charts::{self, LiveCharts};
use crate::cache::peer::{FindSharingGateway, Peers};
use crate::cache::shared_read::CACHE_BYTES;
use crate::https_proxy::{Proxy, ProxySettings};
use crate::limits::blocking_pool::BlockingPool;
use crate::limits::fd_budget::FdBudget;
use crate::limits::memory::MemoryBudget;
use crate::limits::read_slots::ReadSlots;
use crate::proxy::wait_limits::DRAIN_GRACE;

/// A gateway that has its address, and is ready to serve.
#[derive(Debug)]
pub struct Gateway {
    listener: TcpListener,
    address: SocketAddr,
    /// The state before any reload.
    state: Arc<State>,
    reloader: Reloader,
}

/// What the companion of a bot is started with.
pub struct Companion {
    /// The socket that the bot has been told is its proxy.
    pub listener: std::net::TcpListener,
    /// The venues' hosts.
    pub hosts: Hosts,
    /// The proxy's secret and certificate.
    pub proxy: ProxySettings,
    /// Finds the gateway that makes the store's shared reads, unless that is this one.
    pub find_sharing_gateway: FindSharingGateway,
}

/// Lets a gateway that is serving listen on further addresses.
#[derive(Clone, Debug)]
pub struct ExtraPorts(Arc<State>);

impl ExtraPorts {
    /// Listens until the guard is dropped. The connections that came in there are then closed too.
    ///
    /// # Errors
    /// If the address is taken.
    pub fn listen(&self, address: SocketAddr) -> std::io::Result<DropGuard> {
        let (listener, state, closing) =
            (listen(address)?, Arc::clone(&self.0), self.0.draining.child_token());
        state.live_charts.expect_viewers();
        let guard = closing.clone().drop_guard();
        tokio::spawn(async move { closing.run_until_cancelled(accept(&listener, &closing, &state)).await });
        Ok(guard)
    }
}

/// What all connections share. A reload makes a new state with other settings and backends, and keeps the other fields.
#[derive(Clone)]
pub(crate) struct State {
    pub(crate) settings: GatewaySettings,
    pub(crate) role: Arc<Role>,
    /// What a hook or a companion must show to have a read made here.
    pub(crate) peer_secret: Arc<str>,
    pub(crate) backends: Arc<Backends>,
    pub(crate) store: Store,
    pub(crate) audit: Option<Audit>,
    pub(crate) watch: Watch,
    pub(crate) read_slots: Arc<ReadSlots>,
    pub(crate) fd_budget: Arc<FdBudget>,
    pub(crate) requests: Arc<MemoryBudget>,
    pub(crate) replies: Arc<MemoryBudget>,
    /// Replies that an exit needs have a budget of their own, so that downloads cannot cost a bot its list of
    /// positions.
    pub(crate) replies_for_exits: Arc<MemoryBudget>,
    /// `parsing` runs the parsing of large bodies, and `pages` builds the pages that read the store.
    pub(crate) parsing: Arc<BlockingPool>,
    pub(crate) pages: Arc<BlockingPool>,
    /// Held while a long range is read, so that such reads leave a thread of `pages` to `/status` and `/metrics`.
    pub(crate) reading_history: Arc<tokio::sync::Mutex<()>>,
    pub(crate) cache_budget: Arc<Semaphore>,
    pub(crate) live_charts: Arc<LiveCharts>,
    pub(crate) draining: CancellationToken,
    /// The tasks that a shutdown waits for: connections, shared reads and writes to the journal.
    pub(crate) tasks: TaskTracker,
    pub(crate) current: Weak<RwLock<Arc<State>>>,
}

impl State {
    /// The state since the last reload.
    pub(crate) fn latest(self: &Arc<State>) -> Arc<State> {
        self.current.upgrade().map_or_else(|| Arc::clone(self), |current| Arc::clone(&current.read()))
    }

    /// Whether identical reads are shared. They are not while observing, since clients must then notice no change.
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
        Gateway::bind_with_proxy(config, store, || None)
    }

    /// The same, for a gateway that is also an HTTPS proxy once `load_proxy` finds its settings.
    ///
    /// # Errors
    /// As for [`bind`](Gateway::bind).
    pub fn bind_with_proxy(
        config: &Config,
        store: Store,
        load_proxy: impl Fn() -> Option<ProxySettings> + Send + Sync + 'static,
    ) -> Result<Gateway, Error> {
        let settings = &config.settings().gateway;
        settings.check_exposure()?;
        let role = Role::Server { load_proxy: Box::new(load_proxy), proxy: OnceLock::new() };
        let backends = |resources| Backends::configured(config, resources, None);
        Gateway::new(config, store, role, backends, || listen(settings.listen))
    }

    /// A gateway for one bot under `tidegate run`. Must be called within a Tokio runtime.
    ///
    /// # Errors
    /// If the certificate or the audit log is unusable.
    pub fn companion(config: &Config, store: Store, companion: Companion) -> Result<Gateway, Error> {
        let Companion { listener, hosts, proxy, find_sharing_gateway } = companion;
        let role =
            Role::Companion { proxy: Arc::new(Proxy::new(proxy)?), peers: Peers::new(find_sharing_gateway) };
        let backends = |resources| Ok(Backends::on_demand_only(config, resources, hosts.into()));
        Gateway::new(config, store, role, backends, || {
            listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener))
        })
    }

    fn new(
        config: &Config,
        store: Store,
        role: Role,
        backends: impl FnOnce(Resources) -> Result<Backends, Error>,
        listen: impl FnOnce() -> std::io::Result<TcpListener>,
    ) -> Result<Gateway, Error> {
        let settings = config.settings().gateway.clone();
        let AuditSettings { file, bytes, keep } = &config.settings().audit;
        let audit = file.as_ref().map(|file| Audit::rotating(file, *bytes, *keep)).transpose()?;
        let fd_budget = Arc::<FdBudget>::default();
        let resources =
            Resources { store: store.clone(), audit: audit.clone(), sockets: fd_budget.count.clone() };
        let (backends, peer_secret) = (Arc::new(backends(resources)?), crate::random_secret()?.into());
        let unavailable = |error| {
            let message = format!(
                "cannot listen on {}: {error}; choose another address with --listen. If another user's `tidegate run` has \
                 it, move that with TIDEGATE_LISTEN",
                settings.listen
            );
            Error::new(ErrorKind::Config, message)
        };
        let listener = listen().map_err(unavailable)?;
        let address = listener.local_addr().map_err(unavailable)?;
        let watch = Watch::new(store.clone());
        let current = Arc::new_cyclic(|current| {
            let state = State {
                settings,
                role: Arc::new(role),
                peer_secret,
                backends,
                store,
                audit,
                watch,
                read_slots: Arc::default(),
                fd_budget,
                requests: Arc::new(MemoryBudget::for_requests()),
                replies: Arc::new(MemoryBudget::for_replies()),
                replies_for_exits: Arc::new(MemoryBudget::for_replies()),
                parsing: Arc::default(),
                pages: Arc::default(),
                reading_history: Arc::default(),
                cache_budget: Arc::new(Semaphore::new(CACHE_BYTES)),
                live_charts: Arc::default(),
                draining: CancellationToken::new(),
                tasks: TaskTracker::new(),
                current: Weak::clone(current),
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

    /// A handle by which to listen on another address too.
    pub fn extra_ports(&self) -> ExtraPorts {
        ExtraPorts(Arc::clone(&self.state))
    }

    /// What a hook or a companion must show to have a read made here.
    pub fn peer_secret(&self) -> &str {
        &self.state.peer_secret
    }

    /// The store that it charges.
    pub fn store(&self) -> &Store {
        &self.state.store
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Each venue's name, and the URL that its calls go to.
    pub fn upstreams(&self) -> impl Iterator<Item = (&str, &str)> {
        self.state.backends.served.iter().map(|served| (&*served.venue, &*served.upstream))
    }

    /// Serves until `stop` resolves. Then calls that wait are refused as not sent, after a last chance for those
    /// that serve an exit. Calls that are out get their replies, and the store, its history and the audit log are brought up to date.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let Gateway { listener, state, reloader: _current, .. } = self;
        state.store.history().keep();
        let watching_marks = async {
            match state.role.companion() {
                Some(proxy) => proxy.watch_marks(&state).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = stop => {}
            () = accept(&listener, &state.draining, &state) => {}
            () = evict_on_shortage(&state) => {}
            () = live_charts::sample(&state) => {}
            () = orphans::report(&state) => {}
            () = watching_marks => {}
        }
        if let Some(proxy) = state.role.companion() {
            proxy.report_gaps(&state);
            proxy.finish_sessions().await;
        }
        drop(listener);
        state.draining.cancel();
        state.tasks.close();
        let state = state.latest();
        let limit = DRAIN_GRACE + state.settings.upstream_timeout + Duration::from_secs(1);
        if tokio::time::timeout(limit, state.tasks.wait()).await.is_err() {
            tracing::warn!("stopping with {} connections still open", state.tasks.len());
        }
        state.watch.flush(Duration::from_secs(2)).await;
        let flush = move || {
            state.backends.all().iter().for_each(|backend| backend.limiter.flush_blocking());
            state.audit.iter().for_each(Audit::flush);
            state.store.history().finish();
        };
        let _ = tokio::task::spawn_blocking(flush).await;
    }
}

/// Debug output omits the secrets.
impl std::fmt::Debug for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("State").field("role", &self.role).field("store", &self.store).finish_non_exhaustive()
    }
}

impl std::fmt::Debug for Companion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Companion").field("listener", &self.listener).finish_non_exhaustive()
    }
}
