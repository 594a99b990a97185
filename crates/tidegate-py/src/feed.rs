//! The native half of Python's `Feed`. The feed's thread never calls into Python: it queues events and requests for
//! logins, and Python takes them from the queue.

use std::sync::Mutex;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use tidegate::embed::FeedItem;
use tidegate::{FeedEvent, Source};

use crate::breaker::Backoff;
use crate::convert::{OrRaise, duration};
use crate::limiter::Limiter;
use crate::pending::Pending;
use crate::process::{ProcessLocal, lock};

/// A source as Python passes it: the limiter, the URL, the subscriptions, and whether there is a login.
type SourceParts<'py> = (PyRef<'py, Limiter>, String, Vec<String>, bool);

/// It holds `None` once the feed is closed.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Feed(ProcessLocal<Mutex<Option<tidegate::Feed>>>);

fn source((limiter, url, subscriptions, logs_in): SourceParts<'_>) -> PyResult<Source> {
    let source = subscriptions.into_iter().fold(Source::new(limiter.0.get()?, url), Source::subscribe);
    // This function only marks the source as needing a login. `Feed::take` asks Python for the real message.
    Ok(if logs_in { source.login(String::new) } else { source })
}

#[pymethods]
impl Feed {
    #[new]
    #[pyo3(signature = (primary, secondary, *, silence, stale_after, return_after, backoff, backlog))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn new(
        py: Python<'_>,
        primary: SourceParts<'_>,
        secondary: Option<SourceParts<'_>>,
        silence: Option<f64>,
        stale_after: Option<f64>,
        return_after: Option<f64>,
        backoff: Option<&Backoff>,
        backlog: Option<i64>,
    ) -> PyResult<Feed> {
        let mut builder = tidegate::Feed::builder(source(primary)?);
        if let Some(secondary) = secondary {
            builder = builder.secondary(source(secondary)?);
        }
        if let Some(seconds) = silence {
            builder = builder.silence(duration("silence", seconds)?);
        }
        if let Some(seconds) = stale_after {
            builder = builder.stale_after(duration("stale_after", seconds)?);
        }
        if let Some(seconds) = return_after {
            builder = builder.return_after(duration("return_after", seconds)?);
        }
        if let Some(backoff) = backoff {
            builder = builder.backoff(backoff.0.clone());
        }
        if let Some(count) = backlog {
            builder = builder.backlog(count.try_into().unwrap_or(0));
        }
        Ok(Feed(ProcessLocal::new(Some(py.detach(|| builder.start()).or_raise(py)?).into())))
    }

    /// The fields of the next event, if one is waiting. `login` is called with a source's role when that needs a login.
    fn take<'py>(&self, login: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyDict>>> {
        loop {
            let item = lock(self.0.get()?).as_ref().and_then(tidegate::Feed::take);
            match item {
                None => return Ok(None),
                Some(FeedItem::Event(event)) => return fields(login.py(), event).map(Some),
                Some(FeedItem::LoginWanted(source, answer)) => {
                    drop(answer.send(login.call1((source.as_str(),))?.extract()?));
                }
            }
        }
    }

    /// A wait that ends once there is something to take, or the feed is closed.
    fn ready(&self) -> PyResult<Pending> {
        let ready = lock(self.0.get()?).as_ref().map(tidegate::Feed::ready);
        Ok(Pending::infallible(async move {
            if let Some(ready) = ready {
                ready.await;
            }
        }))
    }

    fn live(&self) -> PyResult<Option<&'static str>> {
        Ok(lock(self.0.get()?).as_ref().and_then(tidegate::Feed::live).map(|source| source.as_str()))
    }

    fn close(&self) {
        drop(self.0.here().and_then(|feed| lock(feed).take()));
    }
}

fn fields(py: Python<'_>, event: FeedEvent) -> PyResult<Bound<'_, PyDict>> {
    let fields = PyDict::new(py);
    match &event {
        FeedEvent::Message { text, .. } | FeedEvent::Rejected { text, .. } => {
            fields.set_item("data", text)?
        }
        FeedEvent::Binary { bytes, .. } => fields.set_item("data", PyBytes::new(py, bytes))?,
        FeedEvent::Failed { reason, .. } => fields.set_item("data", reason)?,
        FeedEvent::Gap { cause, .. } => fields.set_item("cause", cause.as_str())?,
        FeedEvent::Live { gap, .. } => fields.set_item("gap", gap.map(|gap| gap.as_secs_f64()))?,
        _ => {}
    }
    let (kind, source) = match event {
        FeedEvent::Message { source, .. } | FeedEvent::Binary { source, .. } => ("message", source),
        FeedEvent::Rejected { source, .. } => ("rejected", source),
        FeedEvent::Failed { source, .. } => ("failed", source),
        FeedEvent::Gap { source, .. } => ("gap", source),
        FeedEvent::Live { source, .. } => ("live", source),
        FeedEvent::Switch { to, .. } => ("switch", to),
        FeedEvent::Restored { source, .. } => ("restored", source),
        _ => return Err(PyValueError::new_err("the feed has an event that this package does not know")),
    };
    fields.set_item("kind", kind)?;
    fields.set_item("source", source.as_str())?;
    Ok(fields)
}
