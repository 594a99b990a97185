//! The Python classes from which a limiter is configured. They are public, so their comments here are their docstrings.

use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{OrRaise, duration, entries, optional_duration, wrong_type};
use crate::process::detached;

/// The contents of a `tidegate.toml`, or of one venue's file. `Config()` changes nothing.
#[pyclass(frozen, module = "tidegate")]
pub(crate) struct Config(pub(crate) tidegate::Config);

#[pymethods]
impl Config {
    #[new]
    fn new() -> Config {
        Config(tidegate::Config::default())
    }

    /// Reads and checks a file.
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Config> {
        detached(py, || tidegate::Config::load(path)).map(Config).or_raise(py)
    }

    /// Reads and checks TOML text.
    #[staticmethod]
    fn parse(py: Python<'_>, text: &str) -> PyResult<Config> {
        tidegate::Config::parse(text).map(Config).or_raise(py)
    }

    /// Reads `~/.config/tidegate/tidegate.toml`, and over it the file that `TIDEGATE_CONFIG` names, or else
    /// `tidegate.toml` in the working directory. Neither has to exist.
    #[staticmethod]
    fn discover(py: Python<'_>) -> PyResult<Config> {
        detached(py, tidegate::Config::discover).map(Config).or_raise(py)
    }

    #[getter]
    fn _observes(&self) -> bool {
        self.0.settings().gateway.observe
    }
}

/// A budget of `limit` in each `period` of seconds. Unless told otherwise it is counted once for the whole IP.
///
/// `shape` is "sliding", "fixed", "bucket" (of which `refill` comes back in each period) or "quota" (which has
/// no period). `adaptive` is `(min, max, step)`. The other keywords mean what they do in a venue file.
#[pyclass(frozen, module = "tidegate")]
pub(crate) struct Pool(pub(crate) tidegate::Pool);

#[pymethods]
impl Pool {
    #[new]
    #[pyo3(signature = (
        limit, period=None, *, shape="sliding", refill=None, per_account=false, per_endpoint=false,
        per_field=Vec::new(), floor=None, used_header=None, remaining_header=None, cooldown=None,
        adaptive=None, generic_headers=false
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn new(
        limit: f64,
        period: Option<f64>,
        shape: &str,
        refill: Option<f64>,
        per_account: bool,
        per_endpoint: bool,
        per_field: Vec<String>,
        floor: Option<f64>,
        used_header: Option<&str>,
        remaining_header: Option<&str>,
        cooldown: Option<f64>,
        adaptive: Option<(f64, f64, f64)>,
        generic_headers: bool,
    ) -> PyResult<Pool> {
        let wrong = |message: &str| Err(PyValueError::new_err(format!("shape {shape:?} {message}")));
        let mut pool = match (shape, optional_duration("period", period)?, refill) {
            ("sliding", Some(period), None) => tidegate::Pool::sliding(limit, period),
            ("fixed", Some(period), None) => tidegate::Pool::fixed(limit, period),
            ("bucket", Some(period), refill) => {
                tidegate::Pool::bucket(limit, refill.unwrap_or(limit), period)
            }
            ("quota", None, None) => tidegate::Pool::quota(limit),
            ("sliding" | "fixed" | "bucket", None, _) => return wrong("needs a period"),
            ("sliding" | "fixed", ..) => return wrong("takes no refill"),
            ("quota", ..) => return wrong("takes no period and no refill"),
            _ => return wrong("is none of sliding, fixed, bucket and quota"),
        };
        if per_account {
            pool = pool.per_account();
        }
        if per_endpoint {
            pool = pool.per_endpoint();
        }
        if generic_headers {
            pool = pool.generic_headers();
        }
        if let Some((min, max, step)) = adaptive {
            pool = pool.adaptive(min, max, step);
        }
        for field in per_field {
            pool = pool.per_field(field);
        }
        if let Some(floor) = floor {
            pool = pool.floor(floor);
        }
        if let Some(name) = used_header {
            pool = pool.used_header(name);
        }
        if let Some(name) = remaining_header {
            pool = pool.remaining_header(name);
        }
        if let Some(seconds) = cooldown {
            pool = pool.cooldown(duration("cooldown", seconds)?);
        }
        Ok(Pool(pool))
    }
}

/// What calls to one path or name cost. With no `cost`, they cost 1 in every pool.
///
/// A pool's cost is a number, or cases as in a venue file: `["limit <= 100 => 5", "25"]`. `mutating` says whether
/// the call changes anything; by default any method but GET does, as does a named route that places or cancels.
/// `on_success` gives final costs, whose cases read the reply. `group` names the route's circuit breaker.
#[pyclass(frozen, module = "tidegate")]
pub(crate) struct Route(pub(crate) tidegate::Route);

#[pymethods]
impl Route {
    #[new]
    #[pyo3(signature = (priority, cost=None, *, mutating=None, on_success=None, group=None))]
    fn new(
        py: Python<'_>,
        priority: &str,
        cost: Option<Bound<'_, PyAny>>,
        mutating: Option<bool>,
        on_success: Option<Bound<'_, PyAny>>,
        group: Option<&str>,
    ) -> PyResult<Route> {
        let mut route = tidegate::Route::new(priority.parse().or_raise(py)?);
        for (pool, cases) in cost_cases("cost", cost)? {
            route = route.cost_cases(&pool, cases);
        }
        for (pool, cases) in cost_cases("on_success", on_success)? {
            route = route.on_success(&pool, cases);
        }
        if let Some(group) = group {
            route = route.group(group);
        }
        Ok(Route(match mutating {
            Some(true) => route.mutating(),
            Some(false) => route.read_only(),
            None => route,
        }))
    }
}

/// Reads a mapping from pools to numbers or to lists of cases. A number becomes a list of one case.
fn cost_cases(name: &str, mapping: Option<Bound<'_, PyAny>>) -> PyResult<Vec<(String, Vec<String>)>> {
    let cases = |(pool, cost): (String, Bound<'_, PyAny>)| match (cost.extract::<f64>(), cost.extract()) {
        (Ok(amount), _) => Ok((pool, vec![amount.to_string()])),
        (_, Ok(cases)) => Ok((pool, cases)),
        _ => Err(wrong_type(&format!("{name}[{pool:?}]"), "a number or a list of str", &cost)),
    };
    entries(name, mapping)?.into_iter().map(cases).collect()
}

/// A clock that moves only when told to, for tests that must not sleep. It starts at a whole hour.
#[pyclass(frozen, module = "tidegate")]
pub(crate) struct ManualClock(pub(crate) tidegate::ManualClock);

#[pymethods]
impl ManualClock {
    #[new]
    fn new() -> ManualClock {
        ManualClock(tidegate::ManualClock::new())
    }

    /// What the wall clock says, in the form of `time.time()`.
    fn now(&self) -> f64 {
        self.0.now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
    }

    /// Steps the wall clock, as NTP or a person might. No time passes.
    fn set_wall_clock(&self, timestamp: f64) -> PyResult<()> {
        self.0.set_wall_clock(UNIX_EPOCH + duration("timestamp", timestamp)?);
        Ok(())
    }

    /// Lets time pass. Each waiter is admitted or refused at its own moment on the way.
    fn advance(&self, py: Python<'_>, seconds: f64) -> PyResult<()> {
        let by = duration("seconds", seconds)?;
        detached(py, || self.0.advance(by));
        Ok(())
    }

    /// The seconds until a limiter on this clock next looks at its waiters. None if nobody waits.
    fn next_wake(&self) -> Option<f64> {
        self.0.next_wake().map(|wait| wait.as_secs_f64())
    }
}
