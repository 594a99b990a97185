//! Calls and replies, from Python's keyword arguments.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tidegate::Verdict;

use crate::convert::{OrRaise, amounts, body_bytes, duration, entries, optional_duration, text};

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Call(pub(crate) tidegate::Call);

#[pymethods]
impl Call {
    #[new]
    #[pyo3(signature = (
        route=None, target=None, *, body=None, params=None, headers=None, account=None, api_key=None, bot=None,
        priority=None, cost=None, timeout=None, signed=false
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn new(
        py: Python<'_>,
        route: Option<&str>,
        target: Option<&str>,
        body: Option<Bound<'_, PyAny>>,
        params: Option<Bound<'_, PyAny>>,
        headers: Option<Bound<'_, PyAny>>,
        account: Option<&str>,
        api_key: Option<&str>,
        bot: Option<&str>,
        priority: Option<&str>,
        cost: Option<Bound<'_, PyAny>>,
        timeout: Option<f64>,
        signed: bool,
    ) -> PyResult<Call> {
        let mut call = match (route, target) {
            (Some(method), Some(target)) => tidegate::Call::new(method, target),
            (Some(name), None) => tidegate::Call::named(name),
            (None, None) => tidegate::Call::any(),
            (None, Some(_)) => return Err(PyValueError::new_err("a target needs a method before it")),
        };
        call = match (account, api_key) {
            (Some(_), Some(_)) => return Err(PyValueError::new_err("give account or api_key, not both")),
            (Some(name), None) => call.account(name),
            (None, Some(key)) => call.api_key(key),
            (None, None) => call,
        };
        for (name, value) in entries("params", params)? {
            call = call.param(name, text(&value)?);
        }
        for (name, value) in entries("headers", headers)? {
            call = call.header(name, text(&value)?);
        }
        for (pool, cost) in amounts("cost", cost)? {
            call = call.cost(pool, cost);
        }
        if let Some(bot) = bot {
            call = call.bot(bot);
        }
        if let Some(priority) = priority {
            call = call.priority(priority.parse().or_raise(py)?);
        }
        if let Some(seconds) = timeout {
            call = call.max_wait(duration("timeout", seconds)?);
        }
        Ok(Call(if signed { call.signed() } else { call }.body(body_bytes(body)?)))
    }
}

/// Owns what a [`tidegate::Reply`] borrows.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Reply {
    content: Content,
    retry_after: Option<Duration>,
    used: Vec<(String, f64)>,
    remaining: Vec<(String, f64)>,
    cost: Vec<(String, f64)>,
}

enum Content {
    Http { status: u16, headers: HeaderMap, body: Vec<u8> },
    Classed(Verdict),
}

#[pymethods]
impl Reply {
    #[new]
    #[pyo3(signature = (
        status=None, headers=None, body=None, *, verdict=None, retry_after=None, used=None, remaining=None,
        cost=None
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn new(
        py: Python<'_>,
        status: Option<i64>,
        headers: Option<Bound<'_, PyAny>>,
        body: Option<Bound<'_, PyAny>>,
        verdict: Option<&str>,
        retry_after: Option<f64>,
        used: Option<Bound<'_, PyAny>>,
        remaining: Option<Bound<'_, PyAny>>,
        cost: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Reply> {
        let content = match (status, verdict) {
            (Some(_), Some(_)) => return Err(PyValueError::new_err("give a status or a verdict, not both")),
            (Some(status @ 100..=999), None) => Content::Http {
                status: status as u16,
                headers: header_map(headers)?,
                body: body_bytes(body)?,
            },
            (Some(status), None) => return Err(PyValueError::new_err(format!("{status} is no HTTP status"))),
            (None, _) if headers.is_some() || body.is_some() => {
                return Err(PyValueError::new_err("headers and a body can be read only with a status"));
            }
            (None, verdict) => Content::Classed(verdict.map_or(Ok(Verdict::Ok), str::parse).or_raise(py)?),
        };
        Ok(Reply {
            content,
            retry_after: optional_duration("retry_after", retry_after)?,
            used: amounts("used", used)?,
            remaining: amounts("remaining", remaining)?,
            cost: amounts("cost", cost)?,
        })
    }
}

impl Reply {
    pub(crate) fn borrowed(&self) -> tidegate::Reply<'_> {
        let reply = match &self.content {
            Content::Http { status, headers, body } => tidegate::Reply::new(*status, headers, body),
            Content::Classed(verdict) => tidegate::Reply::of(*verdict),
        };
        let reply = self.retry_after.into_iter().fold(reply, tidegate::Reply::retry_after);
        let reply = self.used.iter().fold(reply, |reply, (pool, amount)| reply.used(pool, *amount));
        let reply = self.remaining.iter().fold(reply, |reply, (pool, amount)| reply.remaining(pool, *amount));
        self.cost.iter().fold(reply, |reply, (pool, amount)| reply.cost(pool, *amount))
    }
}

/// A malformed header is the venue's fault, not the caller's, and must not hide the rest of the reply.
fn header_map(headers: Option<Bound<'_, PyAny>>) -> PyResult<HeaderMap> {
    let mut map = HeaderMap::new();
    for (name, value) in entries("headers", headers)? {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(text(&value)?)) {
            map.try_append(name, value).map_err(|_| PyValueError::new_err("there are too many headers"))?;
        }
    }
    Ok(map)
}
