//! The native half of Python's `Orders`. Each job asks Python to make one request, or to sleep, at a time.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tidegate::adapter::{Capabilities, IdFormat, Setback, Sighting};
use tidegate::embed::journal::{BatchMember, EditRequest};
use tidegate::embed::{self, IoRequest, Method, Relayed, Settings};
use tidegate::{Decimal, OrderEdit, OrderRequest};

use crate::convert::{OrRaise, duration, optional_duration};
use crate::define::ManualClock;
use crate::limiter::Store;
use crate::process::{ProcessLocal, detached, lock};
use crate::venues::Venues;

type Step<'py> = (&'static str, Vec<Bound<'py, PyDict>>, Option<f64>, f64);

/// An adapter's result for one order. The Python class of this name describes the fields.
#[derive(FromPyObject)]
struct Answer {
    word: String,
    text: Option<String>,
    filled: Option<String>,
    venue_time: Option<f64>,
    terms: Terms,
}

/// An order's amount, price and trigger price, or those of them that are known or are to change.
type Terms = (Option<String>, Option<String>, Option<String>);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Request {
    symbol: String,
    side: String,
    order_type: String,
    amount: String,
    price: Option<String>,
    trigger_price: Option<String>,
    params: BTreeMap<String, String>,
    position: Option<String>,
    reduce_only: bool,
    is_exit: bool,
    is_possible_exit: bool,
}

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Orders(ProcessLocal<Relayed>);

#[pymethods]
impl Orders {
    /// `rules` has the names of the venues that the exchange can call, with its own first, and the lifetime of its
    /// signatures.
    #[new]
    #[pyo3(signature = (store, venue, rules, *, id_format, id_prefix, account, timeout, keep_finished, clock))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn new(
        py: Python<'_>,
        store: &Store,
        venue: &str,
        rules: Option<(PyRef<'_, Venues>, Vec<String>, f64)>,
        id_format: &str,
        id_prefix: &str,
        account: Option<String>,
        timeout: Option<f64>,
        keep_finished: Option<f64>,
        clock: Option<&ManualClock>,
    ) -> PyResult<Orders> {
        let capabilities = match rules {
            Some((venues, names, window)) => {
                capabilities(venue, &venues, &names, duration("recvWindow", window)?)
            }
            None => Capabilities::new(venue),
        };
        // Which markets have stops and edits is known only in Python, which refuses the rest.
        let types = ["market", "limit", "stop_loss", "take_profit", "trigger"];
        let capabilities =
            capabilities.order_types(types).edits().id_prefix(id_prefix).id_format(match id_format {
                "text" => IdFormat::Text(18),
                // ccxt reads a numeric id as a float, which would round a longer one.
                "digits" => IdFormat::Digits(15),
                "uuid" => IdFormat::Uuid,
                "hex" => IdFormat::Hex,
                other => {
                    return Err(PyValueError::new_err(format!(
                        "id_format must be text, digits, uuid or hex, not {other:?}"
                    )));
                }
            });
        let settings = Settings {
            account,
            timeout: optional_duration("timeout", timeout)?,
            keep_finished: optional_duration("keep_finished", keep_finished)?,
            clock: clock.map(|clock| clock.0.clone()),
        };
        let store = store.0.get()?;
        Ok(Orders(ProcessLocal::new(
            detached(py, || Relayed::open(store, capabilities, settings)).or_raise(py)?,
        )))
    }

    fn check(&self, py: Python<'_>, operation: &str, request: Request) -> PyResult<()> {
        self.0.get()?.check(operation, &request.build(py)?).or_raise(py)
    }

    fn place(
        &self,
        py: Python<'_>,
        operation: String,
        request: Request,
        timeout: Option<f64>,
    ) -> PyResult<Job> {
        self.start(Method::Place(operation, request.build(py)?), timeout)
    }

    /// Each member is an operation, its order, and how many such orders one request can take.
    fn place_batch(
        &self,
        py: Python<'_>,
        batch: Vec<(String, Request, usize)>,
        timeout: Option<f64>,
    ) -> PyResult<Job> {
        let member = |(operation, request, per_request): (String, Request, usize)| {
            Ok(BatchMember::new(operation, request.build(py)?, per_request))
        };
        self.start(Method::PlaceBatch(batch.into_iter().map(member).collect::<PyResult<_>>()?), timeout)
    }

    fn edit(
        &self,
        operation: String,
        id: String,
        terms: Terms,
        can_amend: bool,
        timeout: Option<f64>,
    ) -> PyResult<Job> {
        let ((amount, price, trigger_price), mut change) = (terms, OrderEdit::new());
        if let Some(amount) = amount {
            change = change.with_amount(decimal("amount", &amount)?);
        }
        if let Some(price) = price {
            change = change.with_price(decimal("price", &price)?);
        }
        if let Some(price) = trigger_price {
            change = change.with_trigger_price(decimal("trigger_price", &price)?);
        }
        self.start(Method::Edit(EditRequest { operation, id, change, can_amend }), timeout)
    }

    fn observe(&self, py: Python<'_>, client_id: String, answer: Answer) -> PyResult<Job> {
        let sighting =
            parse_answer(py, answer)?.map_err(|setback| PyValueError::new_err(setback.to_string()))?;
        self.start(Method::Observe(client_id, sighting), None)
    }

    fn job(&self, method: &str, operation: String, timeout: Option<f64>) -> PyResult<Job> {
        let method = match method {
            "cancel" => Method::Cancel(operation),
            "known" => Method::Known(operation),
            "get" => Method::Get(operation),
            "look_up" => Method::LookUp(operation),
            "reconcile" => Method::Reconcile,
            "round" => Method::Round,
            other => return Err(PyValueError::new_err(format!("there is no job {other:?}"))),
        };
        self.start(method, timeout)
    }
}

/// One exchange object can reach several venues, so a look-up is trusted only for as long as all of them remember.
fn capabilities(
    journal_name: &str,
    venues: &Venues,
    names: &[String],
    signature_window: Duration,
) -> Capabilities {
    let mut all = names.iter().filter_map(|name| venues.named(name));
    let Some(own) = all.next().filter(|own| own.ccxt_requests_expire()) else {
        return Capabilities::new(journal_name);
    };
    let remembers = all.map(|venue| venue.orders.remembers()).fold(own.orders.remembers(), Duration::min);
    let mut capabilities = own.orders.capabilities(journal_name).remembers(remembers);
    if let Some(lifetime) = own.clients.ccxt.stop_lifetime {
        capabilities = capabilities.stop_expiry(lifetime);
    }
    match own.orders.lifetime() {
        Some(lifetime) => capabilities.expiry(lifetime.max(signature_window)),
        None => capabilities,
    }
}

impl Orders {
    fn start(&self, method: Method, timeout: Option<f64>) -> PyResult<Job> {
        let timeout = optional_duration("timeout", timeout)?;
        Ok(Job(ProcessLocal::new(Mutex::new(Some(self.0.get()?.job(method, timeout))))))
    }
}

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Job(ProcessLocal<Mutex<Option<embed::Job>>>);

#[pymethods]
impl Job {
    /// Runs the job until it needs I/O. Returns the action to take, the orders concerned, a placement's deadline or a
    /// look-up's time limit, and the seconds to sleep or to wait at most.
    fn resume<'py>(
        &self,
        py: Python<'py>,
        answers: Vec<Answer>,
        api_key: Option<String>,
        host: Option<String>,
    ) -> PyResult<Step<'py>> {
        let answers = answers.into_iter().map(|answer| parse_answer(py, answer)).collect::<PyResult<_>>()?;
        let slot = self.0.get()?;
        let mut job = lock(slot).take().ok_or_else(|| PyValueError::new_err("this job is over"))?;
        let next_step = detached(py, || job.resume(answers, api_key, host)).or_raise(py)?;
        *lock(slot) = Some(job).filter(|_| !matches!(next_step, IoRequest::Done(_)));
        let describe = |order| describe(py, order);
        let (action, calls) = match &next_step {
            IoRequest::Place(details) => ("place", std::slice::from_ref(details)),
            IoRequest::PlaceBatch(calls) => ("place_batch", &calls[..]),
            IoRequest::Amend(details) => ("amend", std::slice::from_ref(details)),
            IoRequest::Cancel(details) if details.is_for_replacement() => {
                ("cancel_to_replace", std::slice::from_ref(details))
            }
            IoRequest::Cancel(details) => ("cancel", std::slice::from_ref(details)),
            IoRequest::LookUp(details) => ("look_up", std::slice::from_ref(details)),
            IoRequest::Sleep(length) => return Ok(("sleep", Vec::new(), None, length.as_secs_f64())),
            IoRequest::Done(orders) => {
                return Ok(("done", orders.iter().map(describe).collect::<PyResult<_>>()?, None, 0.0));
            }
        };
        let details = calls.first().ok_or_else(|| PyValueError::new_err("a request has no order"))?;
        let orders = calls.iter().map(|call| describe(call.order())).collect::<PyResult<_>>()?;
        let limit = details.deadline().map(seconds).or(details.time_limit().map(|limit| limit.as_secs_f64()));
        Ok((action, orders, limit, details.max_wait().as_secs_f64()))
    }
}

impl Request {
    fn build(self, py: Python<'_>) -> PyResult<OrderRequest> {
        let amount = decimal("amount", &self.amount)?;
        let mut request =
            OrderRequest::new(self.symbol, self.side.parse().or_raise(py)?, &self.order_type, amount);
        if let Some(price) = self.price {
            request = request.with_price(decimal("price", &price)?);
        }
        if let Some(price) = self.trigger_price {
            request = request.with_trigger_price(decimal("trigger_price", &price)?);
        }
        if let Some(position) = self.position {
            request = request.with_position(position);
        }
        for (name, value) in self.params {
            request = request.with_param(name, value);
        }
        request = if self.reduce_only { request.reduce_only() } else { request };
        request = if self.is_possible_exit { request.possible_exit() } else { request };
        Ok(if self.is_exit { request.exit() } else { request })
    }
}

fn decimal(name: &str, text: &str) -> PyResult<Decimal> {
    Decimal::from_str_exact(text)
        .map_err(|_| PyValueError::new_err(format!("{name} must have at most 28 digits, not be {text}")))
}

fn parse_answer(py: Python<'_>, answer: Answer) -> PyResult<Result<Sighting, Setback>> {
    let Answer { word, text, filled, venue_time, terms: (amount, price, trigger_price) } = answer;
    let venue_time = venue_time.and_then(|time| duration("a date", time).ok()).map(|time| UNIX_EPOCH + time);
    let mut sighting = match word.as_str() {
        "accepted" => Sighting::accepted(),
        "open" => Sighting::open(),
        "filled" => Sighting::filled(),
        "cancelled" => Sighting::cancelled(),
        "rejected" => Sighting::rejected(),
        verdict => {
            let setback = Setback::new(verdict.parse().or_raise(py)?, text.unwrap_or_default());
            return Ok(Err(match venue_time {
                Some(time) => setback.at_venue_time(time),
                None => setback,
            }));
        }
    };
    if let Some(order_id) = text {
        sighting = sighting.with_order_id(order_id);
    }
    if let Some(time) = venue_time {
        sighting = sighting.at_venue_time(time);
    }
    let setters =
        [Sighting::with_filled, Sighting::with_amount, Sighting::with_price, Sighting::with_trigger_price];
    for (set, figure) in setters.into_iter().zip([filled, amount, price, trigger_price]) {
        if let Some(figure) = figure.and_then(|figure| figure.parse().ok()) {
            sighting = set(sighting, figure);
        }
    }
    Ok(Ok(sighting))
}

fn describe<'py>(py: Python<'py>, order: &tidegate::Order) -> PyResult<Bound<'py, PyDict>> {
    let (fields, request) = (PyDict::new(py), order.request());
    fields.set_item("operation", order.operation())?;
    fields.set_item("state", order.state().as_str())?;
    fields.set_item("reason", order.reason())?;
    fields.set_item("client_id", order.client_id())?;
    fields.set_item("order_id", order.order_id())?;
    fields.set_item("filled", order.filled().normalize().to_string())?;
    fields.set_item("sent_at", seconds(order.sent_at()))?;
    fields.set_item("symbol", request.symbol())?;
    fields.set_item("side", request.side().as_str())?;
    fields.set_item("order_type", request.order_type())?;
    fields.set_item("amount", request.amount().to_string())?;
    fields.set_item("price", request.price().map(|price| price.to_string()))?;
    fields.set_item("trigger_price", request.trigger_price().map(|price| price.to_string()))?;
    fields.set_item("reduce_only", request.is_reduce_only())?;
    fields.set_item("params", BTreeMap::from_iter(request.params()))?;
    Ok(fields)
}

pub(crate) fn seconds(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}
