//! The retry journal, and the decisions of the retry helper. Times are microseconds since 1970.

use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use tidegate::embed::{self, Next};
use tidegate::{Failure, GuardBuilder, Presence, Verdict};

use crate::breaker::Backoff;
use crate::call::Call;
use crate::convert::{OrRaise, duration, optional_duration};
use crate::define::ManualClock;
use crate::limiter::{Limiter, Store};
use crate::process::{ProcessLocal, detached, lock};

type Decision = (&'static str, Option<u128>, u32, Option<&'static str>);

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Guard(ProcessLocal<tidegate::Guard>);

#[pymethods]
impl Guard {
    #[new]
    #[pyo3(signature = (store, *, max_attempts, backoff, min_pause, lease, keep_finished, clock))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn new(
        py: Python<'_>,
        store: &Store,
        max_attempts: i128,
        backoff: Option<&Backoff>,
        min_pause: Option<f64>,
        lease: Option<f64>,
        keep_finished: Option<f64>,
        clock: Option<&ManualClock>,
    ) -> PyResult<Guard> {
        // A count that does not fit becomes zero, for which the builder gives a clear error.
        let mut builder = tidegate::Guard::builder().max_attempts(u32::try_from(max_attempts).unwrap_or(0));
        builder = backoff.map(|backoff| backoff.0.clone()).into_iter().fold(builder, GuardBuilder::backoff);
        builder =
            optional_duration("min_pause", min_pause)?.into_iter().fold(builder, GuardBuilder::min_pause);
        builder = optional_duration("lease", lease)?.into_iter().fold(builder, GuardBuilder::lease);
        builder = optional_duration("keep_finished", keep_finished)?
            .into_iter()
            .fold(builder, GuardBuilder::keep_finished);
        builder = clock.map(|clock| &clock.0).into_iter().fold(builder, GuardBuilder::clock);
        builder = builder.store(store.0.get()?.clone());
        Ok(Guard(ProcessLocal::new(detached(py, || builder.build()).or_raise(py)?)))
    }

    fn decide(&self, py: Python<'_>, operation: &str, at: Option<u64>) -> PyResult<Decision> {
        self.decision(py, |guard| match at {
            Some(at) => guard.decide_at(operation, time(at)),
            None => guard.decide(operation),
        })
    }

    fn record_failure(
        &self,
        py: Python<'_>,
        operation: &str,
        event: &str,
        kind: &str,
        at: Option<u64>,
        retry_after: Option<f64>,
    ) -> PyResult<Decision> {
        let wait = optional_duration("retry_after", retry_after)?;
        let failure =
            at.map(time).into_iter().fold(Failure::new(event, kind.parse().or_raise(py)?), Failure::at);
        let failure = wait.into_iter().fold(failure, Failure::retry_after);
        self.decision(py, |guard| guard.record_failure(operation, failure))
    }

    fn record_success(&self, py: Python<'_>, operation: &str) -> PyResult<Decision> {
        self.decision(py, |guard| guard.record_success(operation))
    }

    fn reconcile(&self, py: Python<'_>, operation: &str, found: bool, at: Option<u64>) -> PyResult<Decision> {
        let presence = if found { Presence::Found } else { Presence::Absent };
        self.decision(py, |guard| match at {
            Some(at) => guard.reconcile_at(operation, presence, time(at)),
            None => guard.reconcile(operation, presence),
        })
    }

    fn claim(&self, py: Python<'_>, operation: &str, at: Option<u64>) -> PyResult<bool> {
        let guard = self.0.get()?;
        detached(py, || at.map_or_else(|| guard.claim(operation), |at| guard.claim_at(operation, time(at))))
            .or_raise(py)
    }
}

impl Guard {
    fn decision(
        &self,
        py: Python<'_>,
        ask: impl FnOnce(&tidegate::Guard) -> Result<tidegate::Decision, tidegate::Error> + Send,
    ) -> PyResult<Decision> {
        let guard = self.0.get()?;
        detached(py, || ask(guard)).map(|decision| parts(&decision)).or_raise(py)
    }
}

fn time(micros: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_micros(micros)
}

fn parts(decision: &tidegate::Decision) -> Decision {
    let until =
        decision.until().map(|until| until.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros());
    (decision.state().as_str(), until, decision.attempts(), decision.reason().map(|reason| reason.as_str()))
}

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Retry(ProcessLocal<tidegate::Retry>);

#[pymethods]
impl Retry {
    #[new]
    fn new(
        py: Python<'_>,
        limiter: &Limiter,
        guard: &Guard,
        timeout: f64,
        share: f64,
        burst: u32,
    ) -> PyResult<Retry> {
        let retry = tidegate::Retry::new(limiter.0.get()?.clone(), guard.0.get()?.clone());
        Ok(Retry(ProcessLocal::new(
            retry.timeout(duration("timeout", timeout)?).budget(share, burst).or_raise(py)?,
        )))
    }

    fn run(&self, py: Python<'_>, operation: Option<&str>, call: &Call) -> PyResult<Run> {
        let retry = self.0.get()?;
        let run = detached(py, || embed::Run::new(retry, operation, &call.0)).or_raise(py)?;
        Ok(Run(ProcessLocal::new(Mutex::new(run))))
    }
}

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Run(ProcessLocal<Mutex<embed::Run>>);

#[pymethods]
impl Run {
    /// `None` to try now, seconds to sleep, or the final decision.
    fn advance(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let run = self.0.get()?;
        match detached(py, || lock(run).advance()).or_raise(py)? {
            Next::Try => Ok(py.None()),
            Next::Sleep(length) => lock(run).pass_time(length).as_secs_f64().into_py_any(py),
            Next::Stop(decision) => parts(&decision).into_py_any(py),
        }
    }

    fn call(&self, py: Python<'_>) -> PyResult<Call> {
        lock(self.0.get()?).call().map(Call).or_raise(py)
    }

    fn claim(&self, py: Python<'_>) -> PyResult<bool> {
        let run = self.0.get()?;
        detached(py, || lock(run).claim()).or_raise(py)
    }

    /// With no verdict, the call may have left but got no reply.
    fn record(&self, py: Python<'_>, verdict: Option<&str>, retry_after: Option<f64>) -> PyResult<()> {
        let verdict: Option<Verdict> = verdict.map(str::parse).transpose().or_raise(py)?;
        let (run, wait) = (self.0.get()?, optional_duration("retry_after", retry_after)?);
        detached(py, || {
            let mut run = lock(run);
            let verdict = verdict.unwrap_or_else(|| run.verdict_if_lost());
            run.record(verdict, wait);
        });
        Ok(())
    }
}
