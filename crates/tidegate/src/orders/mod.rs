//! [`Orders`], which places each operation's order at most once.

mod builder;
mod flows;
pub(crate) mod relay;
mod repository;

use std::sync::Arc;
use std::time::Duration;

use tidegate_core::journal::{BatchMember, EditRequest, Order, OrderEdit, OrderRequest, Sighting};
use tidegate_core::{Error, ErrorKind};

pub use self::builder::OrdersBuilder;
use self::flows::{Flows, Scope};
use self::repository::OrderRepository;
use crate::Store;
use crate::adapter::Adapter;

/// Makes each operation into at most one order, whatever is lost on the way and however often it is asked for.
///
/// An operation's id is yours to choose. It must be unique in its store, and the same after a restart: derive it from
/// the signal, not from the clock. Clones share everything. No method blocks its thread.
///
/// ```no_run
/// # async fn run(adapter: impl tidegate::adapter::Adapter) -> Result<(), Box<dyn std::error::Error>> {
/// use tidegate::{OrderRequest, OrderState, Orders, Side, Store};
///
/// let orders = Orders::builder(adapter, Store::shared()?).start().await?;
/// let order = orders.place("signal-42", OrderRequest::market("BTCUSDT", Side::Buy, "0.01".parse()?)).await?;
/// match order.state() {
///     OrderState::NotPlaced => { /* It is safe to place it again, if it is still wanted. */ }
///     OrderState::Pending | OrderState::Unknown => { /* It may have traded. Do not place another. */ }
///     _ => {}
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Orders<A> {
    adapter: Arc<A>,
    repository: Arc<OrderRepository>,
}

impl<A> Clone for Orders<A> {
    fn clone(&self) -> Orders<A> {
        Orders { adapter: Arc::clone(&self.adapter), repository: Arc::clone(&self.repository) }
    }
}

impl<A: Adapter> Orders<A> {
    /// Starts to make one. The store holds the journal.
    pub fn builder(adapter: A, store: Store) -> OrdersBuilder<A> {
        OrdersBuilder::new(adapter, store)
    }

    /// Journals the order and sends it, unless this operation has been sent before and is not `not_placed`. It returns
    /// once the order's outcome is known, or as `pending` when the timeout has passed.
    ///
    /// If the future is dropped, the order may be out. It is then settled by the next reconciliation.
    ///
    /// # Errors
    /// Nothing has been sent by this call. The order makes no sense ([`Invalid`](ErrorKind::Invalid)); the operation
    /// is journalled with other contents ([`OrderConflict`](ErrorKind::OrderConflict)); another one on the position
    /// has not settled in time, or this one was found absent and cannot be looked up once more
    /// ([`Unsettled`](ErrorKind::Unsettled)); or the journal cannot be written ([`Store`](ErrorKind::Store)).
    pub async fn place(&self, operation: &str, request: OrderRequest) -> Result<Order, Error> {
        self.flows().place(operation, self.prepare(request)?).await
    }

    /// Places several operations, each at most once, in as few requests as the venue allows. It gives each one's order,
    /// in the same sequence. Calling it again sends only those that are new or `not_placed`.
    ///
    /// The orders do not wait for each other. One that another operation on its position holds up for the whole timeout
    /// comes back `not_placed`. Exits are sent first, and the default timeout of a batch with an exit is an exit's.
    ///
    /// If the future is dropped, any of the orders may be out. They are then settled by the next reconciliation.
    ///
    /// # Errors
    /// Nothing has been sent by this call. The adapter has no batches for a symbol, or one of the orders makes no sense
    /// ([`Invalid`](ErrorKind::Invalid)); one is journalled with other contents
    /// ([`OrderConflict`](ErrorKind::OrderConflict)); or the journal cannot be written ([`Store`](ErrorKind::Store)).
    pub async fn place_batch<S: Into<String>>(
        &self,
        orders: impl IntoIterator<Item = (S, OrderRequest)>,
    ) -> Result<Vec<Order>, Error> {
        let member = |(operation, request): (S, OrderRequest)| {
            let request = self.prepare(request)?;
            let per_request = self.adapter.batch_size(&request);
            Ok(BatchMember::new(operation.into(), request, per_request))
        };
        let batch = orders.into_iter().map(member).collect::<Result<_, Error>>()?;
        self.flows().place_batch(batch).await
    }

    /// Changes the operation's open order, at most once for each `edit_id`, and gives the order as it then stands. The
    /// id must be unique among that order's edits, and the same after a restart.
    ///
    /// The order is amended in place if the adapter can do that. Otherwise it is cancelled, and then replaced for the
    /// amount that has not traded. Its [`request`](Order::request) has the new figures once the edit is applied, and it
    /// is `pending` while that is not known. If it is `not_placed`, the old order is gone and the replacement is not at
    /// the venue, so repeat the edit. An order that has ended is returned as it is.
    ///
    /// If the future is dropped, the old order may be cancelled with no replacement, until the edit is repeated.
    ///
    /// # Errors
    /// Nothing has been sent by this call. There is no such operation, the adapter has no edits, or the edit makes no
    /// sense ([`Invalid`](ErrorKind::Invalid)); the id is journalled with other figures
    /// ([`OrderConflict`](ErrorKind::OrderConflict)); the order's placement has not settled in time
    /// ([`Unsettled`](ErrorKind::Unsettled)); or the journal cannot be written ([`Store`](ErrorKind::Store)).
    pub async fn edit(&self, operation: &str, edit_id: &str, change: OrderEdit) -> Result<Order, Error> {
        let flows = self.flows();
        let order = flows.known(operation).await?;
        let edited = self.prepare(self.repository.machine.check_edit(&order, edit_id, &change)?)?;
        let can_amend = self.adapter.can_amend(&edited, &change);
        flows
            .edit(EditRequest { operation: operation.to_owned(), id: edit_id.to_owned(), change, can_amend })
            .await
    }

    /// Cancels the operation's order, and returns once it has ended or the timeout has passed. An order that is in
    /// doubt is cancelled whenever it turns up.
    ///
    /// The cancel goes even if the journal has failed, provided that this process has seen the order.
    ///
    /// # Errors
    /// If there is no such operation, or only a failed journal knows it.
    pub async fn cancel(&self, operation: &str) -> Result<Order, Error> {
        self.flows().cancel(operation).await
    }

    /// The operation's order, as the journal has it. The venue is not asked.
    ///
    /// # Errors
    /// If the journal cannot be read, or the operation is another venue's or account's.
    pub async fn get(&self, operation: &str) -> Result<Option<Order>, Error> {
        self.flows().get(operation).await
    }

    /// The same, after asking the venue about an order that is open or unsettled, or that could yet turn up.
    ///
    /// # Errors
    /// As for [`get`](Orders::get).
    pub async fn look_up(&self, operation: &str) -> Result<Option<Order>, Error> {
        self.flows().look_up(operation).await
    }

    /// Looks up every order that is open or unsettled, and gives them as they then stand. A stop that an edit has
    /// cancelled and not replaced is among them, as `not_placed`.
    ///
    /// # Errors
    /// If the journal cannot be used.
    pub async fn reconcile(&self) -> Result<Vec<Order>, Error> {
        self.flows().reconcile(Scope::All).await
    }

    /// Reconciles at each `interval` until it is dropped, so spawn it. Each round takes all the unsettled orders,
    /// and the next five open ones.
    pub async fn keep_reconciled(&self, interval: Duration) -> std::convert::Infallible {
        loop {
            crate::runtime::sleep(&self.repository.journal.clock, interval).await;
            if let Err(error) = self.flows().reconcile(Scope::Round).await {
                tracing::warn!("orders were not reconciled: {error}");
            }
        }
    }

    /// Records an event from the venue's stream. Events may be late, repeated or out of order. It gives `None` if the
    /// client id is not this journal's, or if its order is known to have ended. An event about a stop only prompts a
    /// look-up, since a stream may call a stop ended when it triggers.
    ///
    /// # Errors
    /// If the journal cannot be used.
    pub async fn observe(&self, client_id: &str, sighting: Sighting) -> Result<Option<Order>, Error> {
        self.flows().observe(client_id, sighting).await
    }

    fn prepare(&self, request: OrderRequest) -> Result<OrderRequest, Error> {
        self.adapter.prepare(request).map_err(|cause| Error::new(ErrorKind::Invalid, cause))
    }

    fn flows(&self) -> Flows<'_, A> {
        Flows::new(&self.repository, &*self.adapter, None, self.repository.timeout)
    }
}
