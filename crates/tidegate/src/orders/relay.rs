//! Runs the flows for a caller that does the I/O itself, one request at a time. The Python package is that caller.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use tidegate_core::journal::{
    BatchMember, Capabilities, EditRequest, Order, OrderRequest, Setback, Sighting,
};
use tidegate_core::{Error, Verdict};

use super::flows::{Flows, Scope};
use super::repository::OrderRepository;
pub use super::repository::Settings;
use crate::Store;
use crate::adapter::{Adapter, Errand};

type IoResult = Result<Sighting, Setback>;

/// What a job needs before it can go on.
#[derive(Debug)]
#[expect(missing_docs, reason = "they are the adapter's methods")]
pub enum IoRequest {
    Place(Errand),
    PlaceBatch(Vec<Errand>),
    Amend(Errand),
    Cancel(Errand),
    LookUp(Errand),
    Sleep(Duration),
    /// The job has finished, with this result.
    Done(Vec<Order>),
}

/// A method of `Orders`, with its arguments.
#[derive(Debug)]
#[expect(missing_docs, reason = "they are the methods of `Orders`")]
pub enum Method {
    Place(String, OrderRequest),
    PlaceBatch(Vec<BatchMember>),
    Edit(EditRequest),
    /// The order that an edit is for, without waiting for the journal if this process has seen it.
    Known(String),
    Cancel(String),
    Get(String),
    LookUp(String),
    Reconcile,
    /// One round of periodic reconciliation.
    Round,
    Observe(String, Sighting),
}

/// `Orders` without an adapter.
#[derive(Debug)]
pub struct Relayed(Arc<OrderRepository>, Capabilities);

impl Relayed {
    /// Opens the journal.
    pub fn open(store: &Store, capabilities: Capabilities, settings: Settings) -> Result<Relayed, Error> {
        Ok(Relayed(Arc::new(OrderRepository::open(store, capabilities.clone(), settings)?), capabilities))
    }

    /// Refuses an order that makes no sense, without touching the journal.
    pub fn check(&self, operation: &str, request: &OrderRequest) -> Result<(), Error> {
        self.0.machine.check(operation, request)
    }

    /// Nothing happens until the job is resumed.
    pub fn job(&self, method: Method, timeout: Option<Duration>) -> Job {
        let relay = Arc::new(Relay {
            capabilities: self.1.clone(),
            api_key: Mutex::default(),
            host: Mutex::default(),
            mailbox: Mutex::default(),
        });
        let (repository, inner) = (Arc::clone(&self.0), Arc::clone(&relay));
        let future = async move {
            let flows = Flows::new(&repository, &*inner, Some(&inner), timeout.or(repository.timeout));
            Ok(match method {
                Method::Place(operation, request) => vec![flows.place(&operation, request).await?],
                Method::PlaceBatch(batch) => flows.place_batch(batch).await?,
                Method::Edit(edit) => vec![flows.edit(edit).await?],
                Method::Known(operation) => vec![flows.known(&operation).await?],
                Method::Cancel(operation) => vec![flows.cancel(&operation).await?],
                Method::Get(operation) => Vec::from_iter(flows.get(&operation).await?),
                Method::LookUp(operation) => Vec::from_iter(flows.look_up(&operation).await?),
                Method::Reconcile => flows.reconcile(Scope::All).await?,
                Method::Round => flows.reconcile(Scope::Round).await?,
                Method::Observe(client_id, sighting) => {
                    Vec::from_iter(flows.observe(&client_id, sighting).await?)
                }
            })
        };
        Job { future: Box::pin(future), relay }
    }
}

/// One call in progress. Dropping it is as safe as a crash.
pub struct Job {
    future: Pin<Box<dyn Future<Output = Result<Vec<Order>, Error>> + Send>>,
    relay: Arc<Relay>,
}

impl Job {
    /// Runs the job until it needs I/O. It takes the last request's result for each order, the API key now in use and any changed
    /// host. It waits for the journal, and must not be called again after [`IoRequest::Done`] or an error.
    pub fn resume(
        &mut self,
        results: Vec<IoResult>,
        api_key: Option<String>,
        host: Option<String>,
    ) -> Result<IoRequest, Error> {
        *self.relay.api_key.lock() = api_key;
        *self.relay.host.lock() = host;
        self.relay.mailbox.lock().1 = results;
        loop {
            if let Poll::Ready(orders) = self.future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                return orders.map(IoRequest::Done);
            }
            if let Some(request) = self.relay.mailbox.lock().0.take() {
                return Ok(request);
            }
        }
    }
}

impl std::fmt::Debug for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Job")
    }
}

pub(super) struct Relay {
    capabilities: Capabilities,
    api_key: Mutex<Option<String>>,
    host: Mutex<Option<String>>,
    mailbox: Mutex<(Option<IoRequest>, Vec<IoResult>)>,
}

impl Relay {
    pub(super) fn host(&self) -> Option<String> {
        self.host.lock().clone()
    }

    pub(super) async fn sleep(&self, length: Duration) {
        if !length.is_zero() {
            let _ = self.request_io(IoRequest::Sleep(length)).await;
        }
    }

    async fn request_io(&self, request: IoRequest) -> IoResult {
        let missing = || Err(Setback::new(Verdict::Ambiguous, "the adapter gave no answer"));
        self.request_each(request).await.pop().unwrap_or_else(missing)
    }

    async fn request_each(&self, request: IoRequest) -> Vec<IoResult> {
        let mut request = Some(request);
        std::future::poll_fn(|_| match (request.take(), &mut *self.mailbox.lock()) {
            (None, (_, results)) => Poll::Ready(std::mem::take(results)),
            (request, (posted, _)) => {
                *posted = request;
                Poll::Pending
            }
        })
        .await
    }
}

impl Adapter for Relay {
    fn capabilities(&self) -> Capabilities {
        self.capabilities.clone()
    }

    async fn place(&self, call: &Errand) -> IoResult {
        self.request_io(IoRequest::Place(call.clone())).await
    }

    async fn place_batch(&self, calls: &[Errand]) -> Vec<IoResult> {
        self.request_each(IoRequest::PlaceBatch(calls.to_vec())).await
    }

    async fn amend(&self, call: &Errand) -> IoResult {
        self.request_io(IoRequest::Amend(call.clone())).await
    }

    async fn cancel(&self, call: &Errand) -> IoResult {
        self.request_io(IoRequest::Cancel(call.clone())).await
    }

    async fn look_up(&self, call: &Errand) -> IoResult {
        self.request_io(IoRequest::LookUp(call.clone())).await
    }

    fn api_key(&self) -> Option<String> {
        self.api_key.lock().clone()
    }
}
