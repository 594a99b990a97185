//! The store and the limiter of one process.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use tidegate::LimiterBuilder;
use tidegate::embed::Answer;

use crate::call::{Call, Reply};
use crate::convert::{OrRaise, duration, optional_duration};
use crate::define::{Config, ManualClock, Pool, Route};
use crate::outcome::Outcome;
use crate::pending::Pending;
use crate::prepared::Prepared;
use crate::process::{ProcessLocal, detached, lock};

/// How many routes' prices are kept. A caller can make up any number of names.
const MOST_NAMES: usize = 1_024;

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Store(pub(crate) ProcessLocal<tidegate::Store>);

#[pymethods]
impl Store {
    #[new]
    fn new(py: Python<'_>, url: Option<&str>, config: &Config) -> PyResult<Store> {
        crate::warnings::listen();
        let store = detached(py, || match url {
            Some(url) => {
                tidegate::Store::open(url).and_then(|store| config.0.send_alerts(&store).map(|()| store))
            }
            None => config.0.open_store(),
        });
        Ok(Store(ProcessLocal::new(store.or_raise(py)?)))
    }

    /// A URL that opens it from any working directory.
    fn secret_url(&self) -> PyResult<&str> {
        Ok(self.0.get()?.secret_url())
    }
}

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Limiter(pub(crate) ProcessLocal<tidegate::Limiter>, Mutex<HashMap<String, Py<Prepared>>>);

#[pymethods]
impl Limiter {
    #[new]
    #[pyo3(signature = (
        venue, store, config, pools, routes, *, upstream, ip, target, bot, max_wait, max_waiters, clock, audit,
        is_for_hook
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn new(
        py: Python<'_>,
        venue: &str,
        store: &Store,
        config: &Config,
        pools: Vec<(String, PyRef<'_, Pool>)>,
        routes: Vec<(String, PyRef<'_, Route>)>,
        upstream: Option<&str>,
        ip: Option<&str>,
        target: Option<f64>,
        bot: Option<&str>,
        max_wait: Option<f64>,
        max_waiters: Option<i64>,
        clock: Option<&ManualClock>,
        audit: Option<PathBuf>,
        is_for_hook: bool,
    ) -> PyResult<Limiter> {
        let max_wait = optional_duration("max_wait", max_wait)?;
        let negative = |_| PyValueError::new_err("max_waiters must be zero or more");
        let max_waiters = max_waiters.map(usize::try_from).transpose().map_err(negative)?;

        let mut builder = tidegate::Limiter::builder(venue).config(&config.0).store(store.0.get()?.clone());
        builder = pools.iter().fold(builder, |builder, (name, pool)| builder.pool(name, pool.0.clone()));
        builder = routes.iter().fold(builder, |builder, (name, route)| builder.route(name, route.0.clone()));
        builder = upstream.into_iter().fold(builder, LimiterBuilder::upstream);
        builder = ip.into_iter().fold(builder, LimiterBuilder::ip);
        builder = target.into_iter().fold(builder, LimiterBuilder::target);
        builder = bot.into_iter().fold(builder, LimiterBuilder::bot);
        builder = max_wait.into_iter().fold(builder, LimiterBuilder::max_wait);
        builder = max_waiters.into_iter().fold(builder, LimiterBuilder::max_waiters);
        builder = clock.map(|clock| &clock.0).into_iter().fold(builder, LimiterBuilder::clock);
        builder = if is_for_hook { builder.for_hook() } else { builder };
        let audit = detached(py, || config.0.open_audit_at(audit)).or_raise(py)?;
        builder = audit.iter().fold(builder, LimiterBuilder::audit);
        Ok(Limiter(ProcessLocal::new(detached(py, || builder.build()).or_raise(py)?), Mutex::default()))
    }

    fn prepare(&self, py: Python<'_>, call: &Call) -> PyResult<Prepared> {
        Ok(Prepared(ProcessLocal::new(self.0.get()?.prepare(&call.0).or_raise(py)?)))
    }

    /// Prices a call of the hook, which may be sent some time after its permit.
    #[pyo3(signature = (call, *, serves_exit, client_timeout))]
    fn prepare_deferred(
        &self,
        py: Python<'_>,
        call: &Call,
        serves_exit: bool,
        client_timeout: Option<f64>,
    ) -> PyResult<Prepared> {
        let mut call = call.0.clone().deferred_send();
        if serves_exit {
            call = call.serving_exit();
        }
        if let Some(seconds) = client_timeout {
            call = call.client_timeout(duration("timeout", seconds)?);
        }
        self.prepare(py, &Call(call))
    }

    /// A call that has no more to it than its route's name. It is priced once.
    fn named(&self, py: Python<'_>, route: &str) -> PyResult<Py<Prepared>> {
        let limiter = self.0.get()?;
        let is_current = |known: &&Py<Prepared>| known.get().0.here().is_some_and(|call| call.is_current());
        if let Some(known) = lock(&self.1).get(route).filter(is_current) {
            return Ok(known.clone_ref(py));
        }
        let call = limiter.prepare(&tidegate::Call::named(route)).or_raise(py)?;
        let fresh = Py::new(py, Prepared(ProcessLocal::new(call)))?;
        let mut by_name = lock(&self.1);
        if by_name.len() >= MOST_NAMES {
            by_name.clear();
        }
        by_name.insert(route.to_owned(), fresh.clone_ref(py));
        Ok(fresh)
    }

    fn wait_time(&self, py: Python<'_>, call: &Call) -> PyResult<Option<f64>> {
        let limiter = self.0.get()?;
        Ok(detached(py, || limiter.wait_time(&call.0)).or_raise(py)?.map(|wait| wait.as_secs_f64()))
    }

    /// The route to call now, because a pool of this call wants a fresh figure from the venue. It reads the store.
    fn wanted_report(&self, py: Python<'_>, call: &Call) -> PyResult<Option<String>> {
        let limiter = self.0.get()?;
        detached(py, || limiter.wanted_report(&call.0)).or_raise(py)
    }

    fn report(&self, py: Python<'_>, call: &Call, reply: &Reply) -> PyResult<Outcome> {
        self.0.get()?.report(&call.0, reply.borrowed()).map(Outcome).or_raise(py)
    }

    fn snapshot_json(&self, py: Python<'_>) -> PyResult<String> {
        let limiter = self.0.get()?;
        let snapshot = detached(py, || limiter.snapshot()).or_raise(py)?;
        serde_json::to_string(&snapshot).map_err(|error| PyRuntimeError::new_err(error.to_string()))
    }

    fn resume(&self, py: Python<'_>) -> PyResult<usize> {
        let limiter = self.0.get()?;
        detached(py, || limiter.resume()).or_raise(py)
    }

    fn flush(&self, py: Python<'_>) {
        if let Some(limiter) = self.0.here() {
            detached(py, || limiter.flush_blocking());
        }
        if let Some(audit) = self.0.here().and_then(tidegate::Limiter::audit) {
            py.detach(|| audit.flush());
        }
    }

    fn flushing(&self) -> PyResult<Pending> {
        let limiter = self.0.get()?.clone();
        Ok(Pending::infallible(async move { limiter.flush().await }))
    }

    fn define_pool(&self, py: Python<'_>, name: &str, pool: &Pool) -> PyResult<()> {
        self.0.get()?.define_pool(name, pool.0.clone()).or_raise(py)
    }

    fn define_route(&self, py: Python<'_>, name: &str, route: &Route) -> PyResult<()> {
        self.0.get()?.define_route(name, route.0.clone()).or_raise(py)
    }

    fn is_degraded(&self) -> PyResult<bool> {
        Ok(self.0.get()?.is_degraded())
    }

    fn ledger(&self) -> PyResult<String> {
        Ok(self.0.get()?.venue().ledger_name())
    }

    fn ip_label(&self) -> PyResult<Option<String>> {
        Ok(self.0.get()?.venue().ip_label().map(str::to_owned))
    }

    /// How the venue itself would word a refusal for rate.
    fn refusal_body(&self, message: &str) -> PyResult<String> {
        Ok(self.0.get()?.venue().answers.body(Answer::RateLimited, message))
    }
}
