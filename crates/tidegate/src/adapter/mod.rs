//! What [`Orders`](crate::Orders) needs of a venue, and the adapters that come with Tidegate.

#[cfg(feature = "binance")]
mod binance;

use std::time::{Duration, SystemTime};

pub use tidegate_core::journal::{Capabilities, IdFormat, Setback, Sighting};
use tidegate_core::journal::{Order, OrderEdit, OrderMachine, OrderRequest};
use tidegate_core::{UnixTime, Verdict};

#[cfg(feature = "binance")]
pub use self::binance::{Binance, Keys};

/// Places, cancels and looks up orders at one venue, by client id.
///
/// Each method sends at most one request that changes anything, never repeats it, and ends in a bounded time.
pub trait Adapter: Send + Sync {
    /// What it can do. This is asked once.
    fn capabilities(&self) -> Capabilities;

    /// Sends the order under its client id.
    ///
    /// If the errand has a [`deadline`](Errand::deadline), the request must carry an expiry no later than that,
    /// however long this process has stalled since. Otherwise it must not be sent.
    fn place(&self, errand: &Errand) -> impl Future<Output = Result<Sighting, Setback>> + Send;

    /// Takes the order off the book.
    fn cancel(&self, errand: &Errand) -> impl Future<Output = Result<Sighting, Setback>> + Send;

    /// Finds the order, whatever its state. [`Setback::not_found`] must mean that every place has been searched:
    /// a list of open orders says nothing of one that has filled.
    fn look_up(&self, errand: &Errand) -> impl Future<Output = Result<Sighting, Setback>> + Send;

    /// How many orders like this one [`place_batch`](Adapter::place_batch) can send in one request. With 1, the order
    /// goes by [`place`](Adapter::place). With 0, which is the default, a batch that has it is refused.
    fn batch_size(&self, request: &OrderRequest) -> usize {
        let _ = request;
        0
    }

    /// Sends two or more orders in one request, and gives their results in the same sequence. They have the same
    /// symbol, params and deadline, and the rule for the deadline is that of [`place`](Adapter::place).
    fn place_batch(&self, errands: &[Errand]) -> impl Future<Output = Vec<Result<Sighting, Setback>>> + Send {
        std::future::ready(vec![
            Err(Setback::new(Verdict::Transient, "the adapter has no batches"));
            errands.len()
        ])
    }

    /// Whether [`amend`](Adapter::amend) can make this change to this order. If not, which is the default, an edit
    /// cancels and replaces the order. It does so too if the adapter has no [`expiry`](Capabilities::expiry).
    fn can_amend(&self, request: &OrderRequest, change: &OrderEdit) -> bool {
        let _ = (request, change);
        false
    }

    /// Gives an open order the figures in the errand's request, and keeps its ids. The amount includes what has traded.
    /// The rule for the deadline is that of [`place`](Adapter::place).
    ///
    /// The amendment counts as applied once this or a look-up gives a sighting with those figures, such as by
    /// [`Sighting::with_price`].
    fn amend(&self, errand: &Errand) -> impl Future<Output = Result<Sighting, Setback>> + Send {
        let _ = errand;
        std::future::ready(Err(Setback::new(Verdict::Transient, "the adapter cannot amend")))
    }

    /// Refuses an order that it could not place or find again, before anything is stored. It may also mark the
    /// order as an [`exit`](OrderRequest::exit).
    ///
    /// # Errors
    /// The cause, for people.
    fn prepare(&self, request: OrderRequest) -> Result<OrderRequest, String> {
        Ok(request)
    }

    /// The API key in use now. Only its hash is kept, so that one account's "not found" cannot settle another's order.
    fn api_key(&self) -> Option<String> {
        None
    }
}

/// One request that an [`Adapter`] is asked to make.
#[derive(Clone, Debug)]
pub struct Errand {
    pub(crate) order: Order,
    pub(crate) deadline: Option<SystemTime>,
    pub(crate) max_wait: Duration,
    pub(crate) time_limit: Option<Duration>,
    pub(crate) is_for_replacement: bool,
}

impl Errand {
    pub(crate) fn new(order: Order, deadline: Option<UnixTime>, max_wait: Duration) -> Errand {
        let deadline = deadline.map(Into::into);
        Errand { order, deadline, max_wait, time_limit: None, is_for_replacement: false }
    }

    pub(crate) fn placement(order: Order, deadline: Option<UnixTime>, max_wait: Duration) -> Errand {
        Errand::new(OrderMachine::at_venue(order), deadline, max_wait)
    }

    /// The order concerned, with its client id and what the venue is asked for. The amount of a replacement leaves out
    /// what the orders before it traded.
    pub fn order(&self) -> &Order {
        &self.order
    }

    /// When a placement or an amendment must expire, if the adapter has promised an [`expiry`](Capabilities::expiry).
    pub fn deadline(&self) -> Option<SystemTime> {
        self.deadline
    }

    /// How long the request may wait for budget.
    pub fn max_wait(&self) -> Duration {
        self.max_wait
    }

    /// How long a look-up may take in all, where a cancel or an exit is waiting for it.
    #[doc(hidden)]
    pub fn time_limit(&self) -> Option<Duration> {
        self.time_limit
    }

    /// Whether a cancel is the first step of an edit. It must then spare a stop that has triggered, whose limit order
    /// is closing the position and could not be placed again as a stop.
    pub fn is_for_replacement(&self) -> bool {
        self.is_for_replacement
    }
}
