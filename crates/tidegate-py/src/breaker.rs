//! The circuit breaker and the backoff, on their own. These classes are public, so their comments are docstrings.

use std::sync::Mutex;

use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use tidegate::BreakerBuilder;

use crate::convert::{OrRaise, duration, optional_duration};
use crate::define::ManualClock;
use crate::process::lock;

/// Stops calls to a service that is down, and finds out with a few paced probes when it is back.
///
/// `failures` in a row (5) open it for `open_for` seconds (5), doubled by each failed probe up to `longest` (30).
/// Then `probes` calls at once (1) may go, `probe_interval` apart (0.25), and `successes` in a row (2) close it.
#[pyclass(frozen, module = "tidegate")]
pub(crate) struct Breaker(tidegate::Breaker);

#[pymethods]
impl Breaker {
    #[new]
    #[pyo3(signature = (
        *, failures=None, successes=None, probes=None, probe_interval=None, open_for=None, longest=None, clock=None
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn new(
        py: Python<'_>,
        failures: Option<i64>,
        successes: Option<i64>,
        probes: Option<i64>,
        probe_interval: Option<f64>,
        open_for: Option<f64>,
        longest: Option<f64>,
        clock: Option<&ManualClock>,
    ) -> PyResult<Breaker> {
        // A count that does not fit becomes zero, for which the builder gives a clear error.
        let count = |count: Option<i64>| count.map(|count| u32::try_from(count).unwrap_or(0));
        let mut builder = tidegate::Breaker::builder();
        builder = count(failures).into_iter().fold(builder, BreakerBuilder::failures);
        builder = count(successes).into_iter().fold(builder, BreakerBuilder::successes);
        builder = count(probes).into_iter().fold(builder, BreakerBuilder::probes);
        builder = optional_duration("probe_interval", probe_interval)?
            .into_iter()
            .fold(builder, BreakerBuilder::probe_interval);
        builder =
            optional_duration("open_for", open_for)?.into_iter().fold(builder, BreakerBuilder::open_for);
        builder = optional_duration("longest", longest)?.into_iter().fold(builder, BreakerBuilder::longest);
        builder = clock.map(|clock| &clock.0).into_iter().fold(builder, BreakerBuilder::clock);
        builder.build().map(Breaker).or_raise(py)
    }

    /// Allows one call, or raises an `Error` of kind "outage" that says when to come back.
    fn try_acquire(&self, py: Python<'_>) -> PyResult<Attempt> {
        self.0.try_acquire().map(|attempt| Attempt(Mutex::new(Some(attempt)))).or_raise(py)
    }

    /// "closed", "open" or "half_open".
    #[getter]
    fn state(&self) -> &'static str {
        self.0.state().as_str()
    }
}

/// One call through a `Breaker`.
///
/// Unless it has been told otherwise, a `with` block is a success if it ends well and a failure if it raises.
/// Cancellation and Ctrl-C are neither.
#[pyclass(frozen, module = "tidegate")]
pub(crate) struct Attempt(Mutex<Option<tidegate::Attempt>>);

impl Attempt {
    fn take(&self) -> PyResult<tidegate::Attempt> {
        lock(&self.0).take().ok_or_else(|| PyValueError::new_err("this attempt has ended already"))
    }
}

#[pymethods]
impl Attempt {
    /// The service answered, if only to refuse or to reject the call.
    fn success(&self) -> PyResult<()> {
        self.take().map(tidegate::Attempt::success)
    }

    /// The service could not be reached, did not answer, or said that it is broken.
    fn failure(&self) -> PyResult<()> {
        self.take().map(tidegate::Attempt::failure)
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __exit__(&self, _kind: &Bound<'_, PyAny>, error: &Bound<'_, PyAny>, _traceback: &Bound<'_, PyAny>) {
        match self.take() {
            Ok(attempt) if error.is_none() => attempt.success(),
            Ok(attempt) if error.is_instance_of::<PyException>() => attempt.failure(),
            _ => {}
        }
    }
}

/// Waits of `first` seconds, twice that, and so on up to `longest`. Jitter takes up to half off each.
#[pyclass(frozen, module = "tidegate")]
pub(crate) struct Backoff(pub(crate) tidegate::Backoff);

#[pymethods]
impl Backoff {
    #[new]
    #[pyo3(signature = (first, longest, *, jitter=true))]
    fn new(first: f64, longest: f64, jitter: bool) -> PyResult<Backoff> {
        let backoff = tidegate::Backoff::new(duration("first", first)?, duration("longest", longest)?);
        Ok(Backoff(if jitter { backoff } else { backoff.without_jitter() }))
    }

    /// The seconds to wait after so many failures. The jitter derives from `key`, such as an operation's id.
    fn delay(&self, failures: i64, key: &str) -> PyResult<f64> {
        if failures < 0 {
            return Err(PyValueError::new_err(format!("failures must be zero or more, not {failures}")));
        }
        Ok(self.0.delay(u32::try_from(failures).unwrap_or(u32::MAX), key).as_secs_f64())
    }
}
