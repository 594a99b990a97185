//! The send protocol, for `Permit`, `Retry` and the ccxt hook.

use std::sync::{Arc, Mutex};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tidegate::embed::journal::{self, OrderAction};
use tidegate::embed::{self, End, WaitMode};
use tidegate::{Error, Permit};

use crate::call::Reply;
use crate::convert::OrRaise;
use crate::outcome::Outcome;
use crate::pending::{Pending, block_on};
use crate::prepared::Prepared;
use crate::process::{ProcessLocal, detached, lock};
use crate::search::Placement;
use crate::watch::{Hold, SignedCall, Watch};

/// One request, from its wait for budget until its result is stored.
///
/// A method that may have to wait returns a `Pending`, or `None` if it is done already.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Dispatch(ProcessLocal<Arc<Mutex<State>>>);

#[derive(Default)]
struct State {
    /// A step that waits takes this out, and puts it back when it is done. So cancelling the step ends the request.
    dispatch: Option<embed::Dispatch>,
    hold: Option<journal::Hold>,
}

impl State {
    fn admit(&mut self, permit: Permit) {
        self.dispatch = Some(embed::Dispatch::new(permit));
    }
}

#[pymethods]
impl Dispatch {
    #[new]
    fn new() -> Dispatch {
        Dispatch(ProcessLocal::new(Arc::default()))
    }

    fn begin(&self, py: Python<'_>, call: &Prepared) -> PyResult<Option<Pending>> {
        let (state, call) = (self.0.get()?, call.0.get()?);
        if let Some(permit) = call.at_once() {
            lock(state).admit(permit);
            return Ok(None);
        }
        let (state, call) = (Arc::clone(state), call.clone());
        Pending::start(py, async move {
            call.acquire_as(WaitMode::EventLoop).await.map(|permit| lock(&state).admit(permit))
        })
    }

    /// Waits without the GIL. A signal handler that raises ends the wait, at no cost.
    fn begin_blocking(&self, py: Python<'_>, call: &Prepared) -> PyResult<()> {
        let (state, call) = (self.0.get()?, call.0.get()?);
        let permit = match call.at_once() {
            Some(permit) => permit,
            None => block_on(py, call.acquire_as(WaitMode::Blocking))?.or_raise(py)?,
        };
        lock(state).admit(permit);
        Ok(())
    }

    fn try_begin(&self, py: Python<'_>, call: &Prepared) -> PyResult<()> {
        let (state, call) = (self.0.get()?, call.0.get()?);
        detached(py, || call.try_acquire()).map(|permit| lock(state).admit(permit)).or_raise(py)
    }

    /// Puts the call under the order watch. If the order is to wait, it is refunded and has a `hold`. An exit that has
    /// `waited` once is not held again.
    #[pyo3(signature = (watch, call, *, hints, waited, is_retry))]
    fn journal(
        &self,
        py: Python<'_>,
        watch: &Watch,
        call: &SignedCall,
        hints: Vec<String>,
        waited: Option<&Hold>,
        is_retry: bool,
    ) -> PyResult<Option<Pending>> {
        let (mut action, watch) = (call.order_action.clone(), watch.0.get()?.clone());
        if let OrderAction::Placement(placement) = &mut action {
            placement.add_search_hints(hints);
        }
        let (state, waited) = (Arc::clone(self.0.get()?), waited.map(|hold| hold.0.clone()));
        self.step(py, |mut dispatch| async move {
            let hold = dispatch.try_journal(&watch, action, is_retry, waited).await;
            (dispatch, hold.map(|hold| lock(&state).hold = hold))
        })
    }

    /// The call's orders, if the watch has let it through.
    fn placement(&self) -> Option<Placement> {
        self.with(|dispatch| dispatch.placement().cloned()).flatten().map(Placement::watched)
    }

    #[getter]
    fn hold(&self) -> PyResult<Option<Hold>> {
        Ok(lock(self.0.get()?).hold.clone().map(Hold))
    }

    fn commit(&self, py: Python<'_>) -> PyResult<Option<Pending>> {
        self.step(py, |mut dispatch| async move {
            let committed = dispatch.commit().await;
            (dispatch, committed)
        })
    }

    fn commit_unchecked(&self) -> PyResult<()> {
        let committed = self.take()?.commit_unchecked();
        lock(self.0.get()?).dispatch = Some(committed);
        Ok(())
    }

    /// Raises if the try has ended already, or if `reply` has a senseless figure. The library would only log that.
    fn check(&self, py: Python<'_>, reply: Option<&Reply>) -> PyResult<()> {
        let state = lock(self.0.get()?);
        let dispatch =
            state.dispatch.as_ref().filter(|dispatch| !dispatch.has_ended()).ok_or_else(has_ended)?;
        let checked = reply.map_or(Ok(()), |reply| dispatch.quote().check_figures(&reply.borrowed()));
        drop(state);
        checked.or_raise(py)
    }

    fn prepay(&self, cost: &Reply) {
        self.with(|dispatch| dispatch.prepay(cost.borrowed()));
    }

    fn settle_reply(&self, reply: &Reply) -> PyResult<Outcome> {
        self.with(|dispatch| Outcome(dispatch.settle_reply(reply.borrowed()))).ok_or_else(has_ended)
    }

    /// Ends a try that got no reply.
    fn settle(&self, end: &str, cause: &str) -> PyResult<()> {
        let end = match end {
            "not_sent" => End::NotSent,
            "unreachable" => End::Unreachable,
            "lost" => End::Lost(cause),
            "abandoned" => End::Abandoned(cause),
            other => return Err(PyValueError::new_err(format!("a try cannot end as {other:?}"))),
        };
        self.with(|dispatch| dispatch.settle(end));
        Ok(())
    }

    fn retry_with(&self, next: &Dispatch) -> PyResult<()> {
        let next = next.take()?;
        self.with(|dispatch| dispatch.retry_with(next)).ok_or_else(has_ended)
    }

    #[getter]
    fn is_in_doubt(&self) -> bool {
        self.with(|dispatch| dispatch.is_in_doubt()) == Some(true)
    }

    #[getter]
    fn is_watched(&self) -> bool {
        self.with(|dispatch| dispatch.is_watched()) == Some(true)
    }

    fn caller_left(&self, cause: &str) {
        self.with(|dispatch| dispatch.caller_left(cause));
    }

    fn close(&self) {
        self.with(embed::Dispatch::close);
    }

    /// It does nothing in a forked child, or after a cancelled step.
    fn flush(&self, py: Python<'_>) -> PyResult<Option<Pending>> {
        if self.with(|_| ()).is_none() {
            return Ok(None);
        }
        self.step(py, |mut dispatch| async move {
            dispatch.flush().await;
            (dispatch, Ok(()))
        })
    }

    fn flush_order(&self, py: Python<'_>) -> PyResult<Option<Pending>> {
        self.step(py, |dispatch| async move {
            dispatch.flush_order().await;
            (dispatch, Ok(()))
        })
    }
}

impl Dispatch {
    fn with<T>(&self, work: impl FnOnce(&mut embed::Dispatch) -> T) -> Option<T> {
        lock(self.0.here()?).dispatch.as_mut().map(work)
    }

    fn take(&self) -> PyResult<embed::Dispatch> {
        lock(self.0.get()?).dispatch.take().ok_or_else(has_ended)
    }

    fn step<F>(&self, py: Python<'_>, step: impl FnOnce(embed::Dispatch) -> F) -> PyResult<Option<Pending>>
    where
        F: Future<Output = (embed::Dispatch, Result<(), Error>)> + Send + 'static,
    {
        let (state, step) = (Arc::clone(self.0.get()?), step(self.take()?));
        Pending::start(py, async move {
            let (dispatch, result) = step.await;
            lock(&state).dispatch = Some(dispatch);
            result
        })
    }
}

fn has_ended() -> PyErr {
    PyValueError::new_err("this permit has ended already")
}
