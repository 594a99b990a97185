//! What differs between the gateway of `tidegate serve` and the companion of a bot under `tidegate run`.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::cache::peer::Peers;
use crate::https_proxy::{Proxy, ProxySettings};

pub(crate) enum Role {
    /// Its proxy may be set up after it has started, so the settings are looked for until they are found.
    Server { load_proxy: Box<dyn Fn() -> Option<ProxySettings> + Send + Sync>, proxy: OnceLock<Arc<Proxy>> },
    /// It carries its own bot's calls and its peers' shared reads, and no others.
    Companion { proxy: Arc<Proxy>, peers: Peers },
}

impl Role {
    pub(crate) fn proxy(&self) -> Option<Arc<Proxy>> {
        match self {
            Role::Companion { proxy, .. } => Some(Arc::clone(proxy)),
            Role::Server { load_proxy, proxy } => proxy.get().cloned().or_else(|| {
                let loaded =
                    Proxy::new(load_proxy()?).inspect_err(|error| tracing::error!("{error}")).ok()?;
                Some(Arc::clone(proxy.get_or_init(|| Arc::new(loaded))))
            }),
        }
    }

    /// The proxy, if this is a companion.
    pub(crate) fn companion(&self) -> Option<&Proxy> {
        match self {
            Role::Companion { proxy, .. } => Some(proxy),
            Role::Server { .. } => None,
        }
    }
}

impl fmt::Debug for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.companion().is_some() { "Companion" } else { "Server" })
    }
}
