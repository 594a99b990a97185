//! A venue that loses, delays and forgets on request. Like the real ones, it lets a client id trade again after a fill.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use parking_lot::{Mutex, MutexGuard};
use tidegate::adapter::{Adapter, Capabilities, Errand, Setback, Sighting};
use tidegate::{Decimal, ManualClock, OrderEdit, OrderRequest, OrderState, Orders, Side, Store, Verdict};

use crate::{finish, secs};

pub(crate) const LAG: Duration = secs(20);
pub(crate) const REMEMBERS: Duration = secs(600);
pub(crate) const PER_REQUEST: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    None,
    LostRequest,
    LostReply,
    /// It arrives this much later, when its sender has long given up.
    Late(Duration),
    /// It is not executed, and the sender is told so.
    Refused(Verdict),
}

#[derive(Clone, Debug)]
pub(crate) struct Placed {
    /// No real venue knows this. It lets a test tell which orders were meant to be one.
    pub(crate) operation: String,
    pub(crate) client_id: String,
    pub(crate) state: OrderState,
    pub(crate) request: OrderRequest,
    pub(crate) filled: Decimal,
    key: String,
    at: SystemTime,
    shown_from: SystemTime,
    /// What look-ups still show after a change, and until when.
    stale: Option<(Sighting, SystemTime)>,
}

/// What a request does when it arrives.
#[derive(Clone, Debug)]
pub(crate) enum Action {
    Place { operation: String, client_id: String, request: OrderRequest },
    Amend { client_id: String, request: OrderRequest },
    Cancel { client_id: String },
}

#[derive(Debug)]
struct Request {
    action: Action,
    key: String,
    at: SystemTime,
    lag: Duration,
    deadline: Option<SystemTime>,
}

#[derive(Debug, Default)]
pub(crate) struct Book {
    pub(crate) orders: Vec<Placed>,
    /// The operation and the new figures of every placement and amendment that was executed.
    pub(crate) executed: Vec<(String, OrderRequest)>,
    /// How many orders were placed while another of their operation was open, or after one had filled.
    pub(crate) second_orders: usize,
    on_the_way: Vec<Request>,
    /// What happens to the next placements and amendments. After them, `dice` decides if there are any.
    pub(crate) faults: VecDeque<Fault>,
    /// The same for cancels.
    pub(crate) cancel_faults: VecDeque<Fault>,
    /// What happens to the next orders inside batches: each is refused with this verdict, or else executed.
    pub(crate) item_refusals: VecDeque<Option<Verdict>>,
    pub(crate) dice: Option<fastrand::Rng>,
    /// How long look-ups miss a new order, or a change to one.
    pub(crate) lag: Duration,
    pub(crate) are_look_ups_down: bool,
    /// How the next cancels fail.
    pub(crate) failing_cancels: VecDeque<Verdict>,
    pub(crate) look_ups: usize,
    /// How long each look-up takes.
    pub(crate) look_up_time: Duration,
    /// How far the bots' clock has been set ahead of the venue's.
    pub(crate) clock_error: Duration,
    pub(crate) ignores_deadlines: bool,
    /// Whether amendments and cancels are only acknowledged, so that a look-up must show what they did.
    pub(crate) only_acknowledges: bool,
    /// How many requests have placed or amended orders.
    pub(crate) sent: usize,
    /// How many batches were executed only in part.
    pub(crate) partial_batches: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Market {
    pub(crate) clock: ManualClock,
    pub(crate) store: Store,
    pub(crate) key: String,
    pub(crate) has_expiry: bool,
    /// Whether limit orders are amended in place. Stops never are.
    pub(crate) amends: bool,
    book: Arc<Mutex<Book>>,
}

pub(crate) fn buy() -> OrderRequest {
    OrderRequest::market("BTCUSDT", Side::Buy, Decimal::new(1, 2))
}

pub(crate) fn bid() -> OrderRequest {
    OrderRequest::limit("BTCUSDT", Side::Buy, Decimal::new(1, 2), Decimal::new(100, 0))
}

pub(crate) fn stop() -> OrderRequest {
    OrderRequest::stop_loss("BTCUSDT", Side::Sell, Decimal::new(1, 2), Decimal::new(90, 0)).reduce_only()
}

impl Market {
    pub(crate) fn new(faults: &[Fault]) -> Market {
        let book = Arc::new(Mutex::new(Book { faults: faults.iter().copied().collect(), ..Book::default() }));
        let (clock, store) = (ManualClock::new(), Store::memory());
        Market { clock, store, key: "key".to_owned(), has_expiry: true, amends: true, book }
    }

    /// A process that has just started, and waits this long for an order's outcome.
    pub(crate) fn start(&self, timeout: Duration) -> Orders<Market> {
        finish(Orders::builder(self.clone(), self.store.clone()).clock(&self.clock).timeout(timeout).start())
            .unwrap()
    }

    /// With every request executed that has arrived by now.
    pub(crate) fn book(&self) -> MutexGuard<'_, Book> {
        let mut book = self.book.lock();
        let now = self.clock.now() - book.clock_error;
        let mut arrived: Vec<_> = book.on_the_way.extract_if(.., |request| request.at <= now).collect();
        arrived.sort_by_key(|request| request.at);
        for request in arrived {
            drop(book.execute(request));
        }
        book
    }

    pub(crate) fn step_the_bots_clock(&self, ahead: Duration) {
        self.book().clock_error += ahead;
        self.clock.set_wall_clock(self.clock.now() + ahead);
    }

    /// Fills up to `amount` of the order at this place in the book, if it is open. A stop triggers to do so.
    pub(crate) fn trade(&self, at: usize, amount: Decimal) {
        let mut book = self.book();
        let (now, lag) = (self.clock.now() - book.clock_error, book.draw_lag());
        if let Some(order) = book.orders.get_mut(at).filter(|order| order.state == OrderState::Open) {
            order.hide_changes(now, lag);
            order.filled = (order.filled + amount).min(order.request.amount());
            if order.filled == order.request.amount() {
                order.state = OrderState::Filled;
            }
        }
    }

    /// Sends one request. One fault befalls the whole of it, and the venue may refuse any order in a batch.
    pub(crate) fn send(
        &self,
        actions: Vec<Action>,
        deadline: Option<SystemTime>,
    ) -> Vec<Result<Sighting, Setback>> {
        let mut book = self.book();
        let is_cancel = matches!(actions[..], [Action::Cancel { .. }]);
        let (now, fault) = (self.clock.now() - book.clock_error, book.draw_fault(is_cancel));
        let at = now + if let Fault::Late(delay) = fault { delay } else { Duration::ZERO };
        let refusals: Vec<_> = actions.iter().map(|_| book.draw_refusal(actions.len())).collect();
        book.sent += usize::from(!is_cancel);
        let is_executed = matches!(fault, Fault::None | Fault::LostReply);
        book.partial_batches +=
            usize::from(is_executed && refusals.contains(&None) && refusals.iter().any(Option::is_some));
        let deliver = |(action, refusal): (Action, Option<Verdict>)| {
            let request = Request { action, key: self.key.clone(), at, lag: book.draw_lag(), deadline };
            match (fault, refusal) {
                (Fault::Refused(verdict), _) | (Fault::None, Some(verdict)) => {
                    return Err(Setback::new(verdict, "refused"));
                }
                (Fault::None, None) => return book.execute(request),
                (Fault::LostRequest, _) | (_, Some(_)) => {}
                (Fault::LostReply, None) => drop(book.execute(request)),
                (Fault::Late(_), None) => book.on_the_way.push(request),
            }
            Err(Setback::new(Verdict::Ambiguous, "timed out"))
        };
        actions.into_iter().zip(refusals).map(deliver).collect()
    }

    pub(crate) fn send_one(&self, action: Action, deadline: Option<SystemTime>) -> Result<Sighting, Setback> {
        self.send(vec![action], deadline).remove(0)
    }

    fn find(&self, errand: &Errand) -> Result<Sighting, Setback> {
        let time_taken = self.book().look_up_time;
        self.clock.advance(time_taken);
        let mut book = self.book();
        let now = self.clock.now() - book.clock_error;
        book.look_ups += 1;
        if book.dice.as_mut().is_some_and(|dice| dice.u8(..10) == 0) || book.are_look_ups_down {
            return Err(Setback::new(Verdict::Transient, "down"));
        }
        let order = book.shown(errand.order().client_id(), &self.key, now)?;
        let stale = order.stale.clone().filter(|(_, until)| now < *until);
        Ok(stale.map_or_else(|| order.sighting(), |(sighting, _)| sighting).at_venue_time(now))
    }
}

impl Book {
    fn draw_fault(&mut self, is_cancel: bool) -> Fault {
        let scripted = if is_cancel { &mut self.cancel_faults } else { &mut self.faults };
        match (scripted.pop_front(), &mut self.dice) {
            (None, Some(dice)) => {
                let late = Fault::Late(Duration::from_millis(dice.u64(..90_000)));
                let faults =
                    [Fault::LostRequest, Fault::LostReply, late, Fault::Refused(Verdict::RateLimited)];
                faults.get(dice.usize(..10)).copied().unwrap_or(Fault::None)
            }
            (fault, _) => fault.unwrap_or(Fault::None),
        }
    }

    fn draw_refusal(&mut self, batch_size: usize) -> Option<Verdict> {
        match &mut self.dice {
            _ if batch_size == 1 => None,
            Some(dice) => (dice.u8(..5) == 0).then_some(Verdict::RateLimited),
            None => self.item_refusals.pop_front().flatten(),
        }
    }

    fn draw_lag(&mut self) -> Duration {
        self.dice.as_mut().map_or(self.lag, |dice| LAG.mul_f32(dice.f32().powi(3)))
    }

    fn shown(&mut self, client_id: &str, key: &str, now: SystemTime) -> Result<&mut Placed, Setback> {
        let is_shown = |order: &Placed| {
            order.shown_from <= now && (order.state == OrderState::Open || now <= order.at + REMEMBERS)
        };
        let order = self
            .orders
            .iter_mut()
            .rfind(|order| order.client_id == client_id && order.key == key && is_shown(order));
        order.ok_or_else(|| Setback::not_found().at_venue_time(now))
    }

    fn execute(&mut self, Request { action, key, at, lag, deadline }: Request) -> Result<Sighting, Setback> {
        if deadline.is_some_and(|deadline| deadline < at && !self.ignores_deadlines) {
            return Err(Setback::new(Verdict::ClockSkew, "expired"));
        }
        let (client_id, amended) = match action {
            Action::Place { operation, client_id, request } => {
                let is_market = request.order_type() == "market";
                let (state, filled) = if is_market {
                    (OrderState::Filled, request.amount())
                } else {
                    (OrderState::Open, Decimal::ZERO)
                };
                let (shown_from, stale) = (at + lag, None);
                return self.add(Placed {
                    operation,
                    client_id,
                    state,
                    request,
                    filled,
                    key,
                    at,
                    shown_from,
                    stale,
                });
            }
            Action::Amend { client_id, request } => (client_id, Some(request)),
            Action::Cancel { client_id } => (client_id, None),
        };
        let order = self.shown(&client_id, &key, at)?;
        if order.state != OrderState::Open {
            return Err(Setback::not_found().at_venue_time(at));
        }
        order.hide_changes(at, lag);
        match amended.clone() {
            Some(request) if request.amount() <= order.filled => {
                return Err(Setback::new(Verdict::Permanent, "too small"));
            }
            Some(request) => order.request = request,
            None => order.state = OrderState::Cancelled,
        }
        let (operation, sighting) = (order.operation.clone(), order.sighting());
        self.executed.extend(amended.map(|request| (operation, request)));
        Ok(if self.only_acknowledges { Sighting::accepted() } else { sighting })
    }

    fn add(&mut self, order: Placed) -> Result<Sighting, Setback> {
        if self
            .orders
            .iter()
            .any(|known| known.client_id == order.client_id && known.state == OrderState::Open)
        {
            return Err(Setback::new(Verdict::Duplicate, "duplicate"));
        }
        let is_its_first =
            |known: &Placed| known.operation == order.operation && known.state != OrderState::Cancelled;
        self.second_orders += usize::from(self.orders.iter().any(is_its_first));
        self.executed.push((order.operation.clone(), order.request.clone()));
        self.orders.push(order.clone());
        Ok(order.sighting().with_order_id(self.orders.len()))
    }
}

impl Placed {
    fn sighting(&self) -> Sighting {
        let sighting = match self.state {
            OrderState::Open => Sighting::open(),
            OrderState::Filled => Sighting::filled(),
            _ => Sighting::cancelled(),
        };
        let sighting = sighting.with_filled(self.filled).with_amount(self.request.amount());
        sighting.with_price(self.request.price().unwrap_or_default())
    }

    /// Keeps look-ups showing the order as it is now, unless they are behind already.
    fn hide_changes(&mut self, now: SystemTime, lag: Duration) {
        if self.stale.as_ref().is_none_or(|(_, until)| *until <= now) {
            self.stale = Some((self.sighting(), now + lag));
        }
    }
}

/// Does `work` between two points at which the process can stall or crash.
async fn over_the_wire<T>(work: impl FnOnce() -> T) -> T {
    let pause = || {
        let mut has_paused = false;
        std::future::poll_fn(move |_| {
            if std::mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending }
        })
    };
    pause().await;
    let result = work();
    pause().await;
    result
}

fn placement(errand: &Errand) -> Action {
    let order = errand.order();
    let (operation, client_id) = (order.operation().to_owned(), order.client_id().to_owned());
    Action::Place { operation, client_id, request: order.request().clone() }
}

impl Adapter for Market {
    fn capabilities(&self) -> Capabilities {
        let capabilities = Capabilities::new("market").lag(LAG).remembers(REMEMBERS);
        let capabilities = capabilities.order_types(["market", "limit", "stop_loss", "take_profit"]).edits();
        if self.has_expiry { capabilities.expiry(secs(5)) } else { capabilities }
    }

    async fn place(&self, errand: &Errand) -> Result<Sighting, Setback> {
        over_the_wire(|| self.send_one(placement(errand), errand.deadline())).await
    }

    async fn cancel(&self, errand: &Errand) -> Result<Sighting, Setback> {
        over_the_wire(|| {
            let failure = self.book().failing_cancels.pop_front();
            match failure {
                Some(verdict) => Err(Setback::new(verdict, "failed")),
                None => {
                    self.send_one(Action::Cancel { client_id: errand.order().client_id().to_owned() }, None)
                }
            }
        })
        .await
    }

    async fn look_up(&self, errand: &Errand) -> Result<Sighting, Setback> {
        over_the_wire(|| self.find(errand)).await
    }

    fn batch_size(&self, request: &OrderRequest) -> usize {
        if request.trigger_price().is_some() { 1 } else { PER_REQUEST }
    }

    async fn place_batch(&self, errands: &[Errand]) -> Vec<Result<Sighting, Setback>> {
        over_the_wire(|| self.send(errands.iter().map(placement).collect(), errands[0].deadline())).await
    }

    fn can_amend(&self, request: &OrderRequest, _: &OrderEdit) -> bool {
        self.amends && request.trigger_price().is_none()
    }

    async fn amend(&self, errand: &Errand) -> Result<Sighting, Setback> {
        let (client_id, request) = (errand.order().client_id().to_owned(), errand.order().request().clone());
        over_the_wire(|| self.send_one(Action::Amend { client_id, request }, errand.deadline())).await
    }

    fn api_key(&self) -> Option<String> {
        Some(self.key.clone())
    }
}
