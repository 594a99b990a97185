//! Applies a new config to a running gateway without dropping a call.
//!
//! An open WebSocket keeps its upstream, and is not asked for a new token. A raised limit waits up to two minutes,
//! because the old figure counts as another process's and the stricter one holds.

use std::sync::Arc;

use parking_lot::RwLock;
use tidegate::{Config, Error};

use super::State;
use super::backends::Backends;

/// Changes the settings of a gateway that is serving.
#[derive(Clone, Debug)]
pub struct Reloader(pub(crate) Arc<RwLock<Arc<State>>>);

impl Reloader {
    /// Applies the config to every request from now on. Calls that wait or are out go on as they began.
    /// Gives the keys that have changed but need a restart. It may wait for the store.
    ///
    /// # Errors
    /// If the gateway would not start with these settings. Nothing changes then.
    pub fn reload(&self, config: &Config) -> Result<Vec<&'static str>, Error> {
        let mut current = self.0.upgradable_read();
        let (mut config, running) = (config.clone(), current.backends.config.settings());
        let wanted = config.settings_mut();
        let changes = [
            ("listen", restore(&mut wanted.gateway.listen, &running.gateway.listen)),
            ("observe", restore(&mut wanted.gateway.observe, &running.gateway.observe)),
            ("audit", restore(&mut wanted.audit, &running.audit)),
            ("store", restore(&mut wanted.store, &running.store)),
        ];
        let settings = wanted.gateway.clone();
        settings.check_exposure()?;
        let backends =
            Backends::configured(&config, current.backends.resources.clone(), Some(&current.backends))?;
        // A client that rejected the proxy's certificate may have been mended.
        current.role.proxy().inspect(|proxy| proxy.forget_rejections());
        let next = Arc::new(State { settings, backends: Arc::new(backends), ..State::clone(&current) });
        // The old state is dropped after the lock is released. It may hold the last handle to a limiter, and dropping
        // that waits for the store.
        let _old = current.with_upgraded(|current| std::mem::replace(current, next));
        Ok(changes.into_iter().filter(|(_, has_changed)| *has_changed).map(|(key, _)| key).collect())
    }
}

/// Puts back a setting that cannot change without a restart. Returns whether the new config had changed it.
fn restore<T: Clone + PartialEq>(wanted: &mut T, running: &T) -> bool {
    std::mem::replace(wanted, running.clone()) != *running
}
