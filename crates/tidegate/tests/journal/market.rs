//! A venue that loses, delays and forgets on request. Like the real ones, it lets a client id trade again after a fill.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use parking_lot::{Mutex, MutexGuard};
use tidegate::adapter::{Adapter, Capabilities, Errand, Setback, Sighting};
use tidegate::{Decimal, ManualClock, OrderRequest, OrderState, Orders, Side, Store, Verdict};

use crate::{finish, secs};

pub(crate) const LAG: Duration = secs(20);
pub(crate) const REMEMBERS: Duration = secs(600);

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
    pub(crate) client_id: String,
    pub(crate) state: OrderState,
    key: String,
    at: SystemTime,
    shown_from: SystemTime,
}

#[derive(Debug, Default)]
pub(crate) struct Book {
    pub(crate) orders: Vec<Placed>,
    on_the_way: Vec<(Placed, Option<SystemTime>)>,
    /// What happens to the next placements. After them, `dice` decides if there are any.
    pub(crate) faults: VecDeque<Fault>,
    pub(crate) dice: Option<fastrand::Rng>,
    /// How long a new order is missing from look-ups.
    pub(crate) lag: Duration,
    pub(crate) are_look_ups_down: bool,
    /// How the next cancels fail.
    pub(crate) failing_cancels: VecDeque<Verdict>,
    pub(crate) look_ups: usize,
    /// How far the bots' clock has been set ahead of the venue's.
    pub(crate) clock_error: Duration,
    pub(crate) ignores_deadlines: bool,
    pub(crate) sent: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Market {
    pub(crate) clock: ManualClock,
    pub(crate) store: Store,
    pub(crate) key: String,
    pub(crate) has_expiry: bool,
    book: Arc<Mutex<Book>>,
}

pub(crate) fn buy() -> OrderRequest {
    OrderRequest::market("BTCUSDT", Side::Buy, Decimal::new(1, 2))
}

pub(crate) fn bid() -> OrderRequest {
    OrderRequest::limit("BTCUSDT", Side::Buy, Decimal::new(1, 2), Decimal::new(100, 0))
}

impl Market {
    pub(crate) fn new(faults: &[Fault]) -> Market {
        let book = Book { faults: faults.iter().copied().collect(), ..Book::default() };
        let (clock, store) = (ManualClock::new(), Store::memory());
        Market { clock, store, key: "key".to_owned(), has_expiry: true, book: Arc::new(Mutex::new(book)) }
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
        let arrived: Vec<_> = book.on_the_way.extract_if(.., |(order, _)| order.at <= now).collect();
        arrived.into_iter().for_each(|(order, deadline)| drop(book.execute(order, deadline)));
        book
    }

    pub(crate) fn step_the_bots_clock(&self, ahead: Duration) {
        self.book().clock_error += ahead;
        self.clock.set_wall_clock(self.clock.now() + ahead);
    }

    pub(crate) fn send(
        &self,
        client_id: &str,
        rests: bool,
        deadline: Option<SystemTime>,
    ) -> Result<Sighting, Setback> {
        let mut book = self.book();
        let (now, (fault, lag)) = (self.clock.now() - book.clock_error, book.draw());
        let state = if rests { OrderState::Open } else { OrderState::Filled };
        let at = now + if let Fault::Late(delay) = fault { delay } else { Duration::ZERO };
        let order = Placed {
            client_id: client_id.to_owned(),
            state,
            key: self.key.clone(),
            at,
            shown_from: at + lag,
        };
        book.sent += 1;
        match fault {
            Fault::None => return book.execute(order, deadline),
            Fault::Refused(verdict) => return Err(Setback::new(verdict, "refused")),
            Fault::LostRequest => {}
            Fault::LostReply => drop(book.execute(order, deadline)),
            Fault::Late(_) => book.on_the_way.push((order, deadline)),
        }
        Err(Setback::new(Verdict::Ambiguous, "timed out"))
    }

    fn find(&self, errand: &Errand, cancels: bool) -> Result<Sighting, Setback> {
        let mut book = self.book();
        let now = self.clock.now() - book.clock_error;
        book.look_ups += usize::from(!cancels);
        if cancels && let Some(verdict) = book.failing_cancels.pop_front() {
            return Err(Setback::new(verdict, "failed"));
        }
        if book.dice.as_mut().is_some_and(|dice| dice.u8(..10) == 0) || (book.are_look_ups_down && !cancels) {
            return Err(Setback::new(Verdict::Transient, "down"));
        }
        let is_shown = |order: &Placed| {
            order.shown_from <= now && (order.state == OrderState::Open || now <= order.at + REMEMBERS)
        };
        let is_it = |order: &Placed| order.client_id == errand.order().client_id() && order.key == self.key;
        let order = book.orders.iter_mut().rfind(|order| is_it(order) && is_shown(order));
        let order = order.ok_or_else(|| Setback::not_found().at_venue_time(now))?;
        if cancels && order.state == OrderState::Open {
            order.state = OrderState::Cancelled;
        }
        Ok(sighting(order.state))
    }
}

impl Book {
    fn draw(&mut self) -> (Fault, Duration) {
        match (self.faults.pop_front(), &mut self.dice) {
            (None, Some(dice)) => {
                let late = Fault::Late(Duration::from_millis(dice.u64(..90_000)));
                let faults =
                    [Fault::LostRequest, Fault::LostReply, late, Fault::Refused(Verdict::RateLimited)];
                let fault = faults.get(dice.usize(..10)).copied().unwrap_or(Fault::None);
                (fault, LAG.mul_f32(dice.f32().powi(3)))
            }
            (fault, _) => (fault.unwrap_or(Fault::None), self.lag),
        }
    }

    fn execute(&mut self, order: Placed, deadline: Option<SystemTime>) -> Result<Sighting, Setback> {
        if deadline.is_some_and(|deadline| deadline < order.at && !self.ignores_deadlines) {
            return Err(Setback::new(Verdict::ClockSkew, "expired"));
        }
        if self
            .orders
            .iter()
            .any(|known| known.client_id == order.client_id && known.state == OrderState::Open)
        {
            return Err(Setback::new(Verdict::Duplicate, "duplicate"));
        }
        self.orders.push(order.clone());
        Ok(sighting(order.state).with_order_id(self.orders.len()))
    }
}

fn sighting(state: OrderState) -> Sighting {
    match state {
        OrderState::Open => Sighting::open(),
        OrderState::Filled => Sighting::filled(),
        _ => Sighting::cancelled(),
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

impl Adapter for Market {
    fn capabilities(&self) -> Capabilities {
        let capabilities = Capabilities::new("market").lag(LAG).remembers(REMEMBERS);
        if self.has_expiry { capabilities.expiry(secs(5)) } else { capabilities }
    }

    async fn place(&self, errand: &Errand) -> Result<Sighting, Setback> {
        let order = errand.order();
        over_the_wire(|| self.send(order.client_id(), order.request().price().is_some(), errand.deadline()))
            .await
    }

    async fn cancel(&self, errand: &Errand) -> Result<Sighting, Setback> {
        over_the_wire(|| self.find(errand, true)).await
    }

    async fn look_up(&self, errand: &Errand) -> Result<Sighting, Setback> {
        over_the_wire(|| self.find(errand, false)).await
    }

    fn api_key(&self) -> Option<String> {
        Some(self.key.clone())
    }
}
