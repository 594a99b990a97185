//! What a Python bot tells the other Tidegate processes on its machine, and asks about them.

use pyo3::prelude::*;
use tidegate::embed::Sharing;

use crate::call::Call;
use crate::convert::duration;
use crate::define::Config;
use crate::limiter::{Limiter, Store};
use crate::prepared::Prepared;
use crate::process::detached;

type Headers = Vec<(&'static str, String)>;

/// A default name for this process's bot, which is reserved for as long as this object lives.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct BotName(tidegate_cli::BotName);

#[pymethods]
impl BotName {
    #[new]
    fn new(py: Python<'_>, command: Vec<std::ffi::OsString>, store: &Store) -> PyResult<BotName> {
        let store = store.0.get()?;
        Ok(BotName(detached(py, || tidegate_cli::BotName::choose(&command, store))))
    }

    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }
}

/// Puts this process on the machine's roster of bots, from its first call on. `ccxt` is the version that a hook runs on.
#[pyfunction]
pub(crate) fn join_roster(store: &Store, config: &Config, ccxt: Option<String>) -> PyResult<()> {
    let store = store.0.get()?;
    // A limiter in memory is most often a test's, but a hooked exchange makes real calls on any store.
    if ccxt.is_some() || !store.is_memory() {
        tidegate_cli::Introduction::new(None, &config.0).using_ccxt(ccxt).join_roster(store);
    }
    Ok(())
}

/// Logs that some of a bot's calls are unprotected, and records an event that lasts for `seconds`.
#[pyfunction]
pub(crate) fn warn_of_unprotected(
    store: &Store,
    bot: &str,
    text: &str,
    advice: &str,
    seconds: f64,
) -> PyResult<()> {
    let problem =
        tidegate::Problem::unprotected(Some(bot), text, advice).lasting(duration("seconds", seconds)?);
    store.0.get()?.history().warn_of(problem);
    Ok(())
}

/// The gateways on a store. It is empty if the config turns sharing off.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Registry(Option<tidegate_cli::Registry>);

#[pymethods]
impl Registry {
    #[new]
    fn new(store: &Store, config: &Config) -> PyResult<Registry> {
        let (store, wants_sharing) = (store.0.get()?, config.0.settings().gateway.share);
        Ok(Registry(wants_sharing.then(|| tidegate_cli::Registry::of(store, &config.0)).flatten()))
    }

    /// Whether a gateway could answer this call with the reply to another.
    #[staticmethod]
    fn can_share(call: &Call, priced: &Prepared) -> PyResult<bool> {
        Ok(sharing(call, priced)?.is_some())
    }

    /// Whether this read should ask a gateway again if that has no budget for it.
    #[staticmethod]
    fn is_worth_asking_again(call: &Call, priced: &Prepared) -> PyResult<bool> {
        Ok(sharing(call, priced)?.is_some_and(|sharing| sharing.is_worth_asking_again()))
    }

    /// The URL of the gateway that would share this read, and the headers that make it call `upstream`.
    fn gateway_for(
        &self,
        call: &Call,
        priced: &Prepared,
        limiter: &Limiter,
        upstream: &str,
    ) -> PyResult<Option<(String, Headers)>> {
        let (quote, venue) = (priced.0.get()?.first_quote(), limiter.0.get()?.venue());
        let is_for_peer = Registry::can_share(call, priced)? && quote.may_rely_on_others();
        let gateway = self
            .0
            .as_ref()
            .filter(|_| is_for_peer)
            .and_then(|registry| registry.sharing_gateway(venue.ip_label()));
        Ok(gateway.map(|gateway| (gateway.url.clone(), gateway.headers(upstream, venue.ip_label()))))
    }
}

fn sharing(call: &Call, priced: &Prepared) -> PyResult<Option<Sharing>> {
    Ok(priced.0.get()?.first_quote().sharing(&call.0, &http::HeaderMap::new()))
}
