//! Finds the receivers that the settings name, and has a store's alerts sent to them.

#[cfg(feature = "alerts")]
mod http_receiver;

use tidegate_core::{Error, ErrorKind, ReceiverUrl, receivers_in};

#[cfg(feature = "alerts")]
pub use self::http_receiver::{HttpReceiver, host_name};
use crate::config::variable;
use crate::{Config, Store};

impl Config {
    /// Has this process send a store's alerts to the receivers that the `TIDEGATE_NOTIFY` variable names, or else to the
    /// config's `notify`. They replace any that it had. [`open_store`](Config::open_store) and [`Store::shared`] do this
    /// themselves, so it is for a store from [`Store::open`].
    ///
    /// Sending needs the `alerts` feature. Without it, a receiver gets nothing and there is a warning.
    ///
    /// # Errors
    /// [`ErrorKind::Config`] for a wrong URL in the variable. No error or warning holds more of a URL than its host.
    pub fn send_alerts(&self, store: &Store) -> Result<(), Error> {
        start_sending(self.receivers()?, store);
        Ok(())
    }

    /// The receivers that [`send_alerts`](Config::send_alerts) sends to.
    #[doc(hidden)]
    pub fn receivers(&self) -> Result<Vec<ReceiverUrl>, Error> {
        let named = receivers_in(&variable("TIDEGATE_NOTIFY").unwrap_or_default().to_string_lossy())
            .map_err(|error| Error::new(ErrorKind::Config, format!("TIDEGATE_NOTIFY: {error}")))?;
        Ok(if named.is_empty() { self.0.notify.clone() } else { named })
    }
}

#[cfg(feature = "alerts")]
fn start_sending(urls: Vec<ReceiverUrl>, store: &Store) {
    let receivers = urls.into_iter().map(|url| std::sync::Arc::new(HttpReceiver::new(url)) as _);
    store.history().send_alerts_to(receivers.collect());
}

#[cfg(not(feature = "alerts"))]
fn start_sending(urls: Vec<ReceiverUrl>, _: &Store) {
    for url in urls {
        crate::store::warn_loudly(format_args!(
            "this program sends no alerts to {url}; build it with tidegate's `alerts` feature"
        ));
    }
}
