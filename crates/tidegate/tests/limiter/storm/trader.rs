//! Bots that want one order for each of a series of signals, through `Orders` or by simply retrying.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::{Duration, UNIX_EPOCH};

use tidegate::adapter::{Adapter, Capabilities, Errand, Setback, Sighting};
use tidegate::{Decimal, ManualClock, OrderRequest, OrderState, Orders, Side, Verdict};
use tidegate_sim::Response;

use super::scripts::TradingBot;
use crate::bench::secs;
use crate::world::{CallFault, Caller, Frontend};

/// Every trader asks for the order of the same `signal`, and now and then for an old one again.
pub(super) async fn trade(bot: TradingBot, caller: Caller, signal: Rc<Cell<u64>>) {
    let mut clock_sync = ClockSync { clock: ManualClock::new(), at: Duration::ZERO, caller: caller.clone() };
    let (adapter, rest) =
        (SimAdapter { bot: bot.clone(), caller: caller.clone() }, bot.trading.rest + secs(2));
    let orders = loop {
        let builder = Orders::builder(adapter.clone(), caller.store.clone()).clock(&clock_sync.clock);
        match clock_sync.run(builder.timeout(secs(90)).start()).await {
            Ok(orders) => break orders,
            Err(_) => caller.rest(secs(1)).await,
        }
    };
    loop {
        caller.rest(rest + caller.up_to(rest)).await;
        let number = signal.get().saturating_sub(caller.below(8).saturating_sub(4));
        let (operation, rests) = (format!("signal-{number}"), number.is_multiple_of(3));
        let request = match rests {
            true => OrderRequest::limit(bot.coin, Side::Buy, Decimal::ONE, Decimal::ONE),
            false => OrderRequest::market(bot.coin, Side::Buy, Decimal::ONE),
        };
        let placed = clock_sync.run(orders.place(&operation, request.with_position(&operation))).await;
        let state = match placed.map(|order| order.state()) {
            Err(_) | Ok(OrderState::NotPlaced) => continue,
            Ok(OrderState::Open) => {
                clock_sync.run(orders.cancel(&operation)).await.map(|order| order.state()).ok()
            }
            Ok(state) => Some(state),
        };
        if matches!(state, Some(OrderState::Filled | OrderState::Cancelled)) {
            caller.succeed();
        }
        signal.set(signal.get().max(number + 1));
    }
}

/// It even keeps its client id, and gives each request an expiry.
pub(super) async fn retry_blindly(bot: TradingBot, caller: Caller, signal: Rc<Cell<u64>>) {
    loop {
        let number = signal.replace(signal.get() + 1);
        let mut sim_call = bot.sim_call(bot.trading.buy, &format!("signal{number}"));
        loop {
            caller.rest(bot.trading.rest + secs(1)).await;
            sim_call.wire.deadline = Some(caller.wall().duration_since(UNIX_EPOCH).unwrap() + secs(30));
            if bot.send(&caller, &sim_call).await == Verdict::Ok {
                break caller.succeed();
            }
        }
    }
}

/// `Orders` moves a manual clock on instead of sleeping. So it has its own, and waits for the world to catch up.
struct ClockSync {
    clock: ManualClock,
    /// Where that clock stands, in the world's time.
    at: Duration,
    caller: Caller,
}

impl ClockSync {
    async fn run<T>(&mut self, flow: impl Future<Output = T>) -> T {
        let mut flow = pin!(flow);
        poll_fn(|context| {
            let (now, wall) = (self.caller.now(), self.caller.wall());
            if now < self.at {
                self.caller.wake_at(self.at);
                return Poll::Pending;
            }
            self.clock.advance(now - self.at);
            self.clock.set_wall_clock(wall);
            let polled = flow.as_mut().poll(context);
            self.at = now + self.clock.now().duration_since(wall).unwrap();
            polled
        })
        .await
    }
}

/// An adapter for any venue that has a workload.
#[derive(Clone)]
struct SimAdapter {
    bot: TradingBot,
    caller: Caller,
}

impl SimAdapter {
    async fn call(&self, line: &str, request: &Errand) -> Result<Response, Setback> {
        // Yielding lets `ClockSync` hold the call back until the world's time has caught up.
        self.caller.rest(Duration::ZERO).await;
        let deadline = request.deadline().map(|deadline| deadline.duration_since(UNIX_EPOCH).unwrap());
        let mut sim_call = self.bot.sim_call(line, request.order().client_id());
        sim_call.wire.deadline = deadline;
        let admission =
            self.caller.limiter.acquire(self.bot.with_pair(&sim_call).max_wait(request.max_wait()));
        let permit = self.caller.admit(Frontend::Orders, admission).await;
        let permit = permit.map_err(|error| Setback::new(Verdict::Transient, error))?;
        match self.caller.send(permit, &sim_call).await {
            Ok((Verdict::Ok, reply)) => Ok(reply),
            Ok((verdict, reply)) => {
                Err(dated(Setback::new(verdict, String::from_utf8_lossy(reply.body())), &reply))
            }
            Err(CallFault::NotSent) => Err(Setback::new(Verdict::Transient, "not sent")),
            Err(_) => Err(Setback::new(Verdict::Ambiguous, "no reply")),
        }
    }
}

fn dated(setback: Setback, reply: &Response) -> Setback {
    let date =
        reply.headers().get("date").map(|date| httpdate::parse_http_date(date.to_str().unwrap()).unwrap());
    date.into_iter().fold(setback, Setback::at_venue_time)
}

impl Adapter for SimAdapter {
    fn capabilities(&self) -> Capabilities {
        let venue = self.caller.limiter.venue();
        venue.orders.capabilities(&venue.name)
    }

    async fn place(&self, request: &Errand) -> Result<Sighting, Setback> {
        let trading = &self.bot.trading;
        let line = if request.order().request().price().is_some() { trading.bid } else { trading.buy };
        self.call(line, request).await.map(|_| Sighting::accepted())
    }

    async fn cancel(&self, request: &Errand) -> Result<Sighting, Setback> {
        self.call(self.bot.trading.cancel, request).await.map(|_| Sighting::cancelled())
    }

    /// In the simulators a market order fills at once, and any other rests until it is cancelled.
    async fn look_up(&self, request: &Errand) -> Result<Sighting, Setback> {
        let (order, mut miss) = (request.order(), Setback::not_found());
        let client_id = (self.bot.trading.client_id)(order.client_id());
        for line in self.bot.trading.look_ups {
            let reply = self.call(line, request).await?;
            let body = String::from_utf8_lossy(reply.body()).to_lowercase();
            // Only Kraken Futures' history shows other orders too, each in an event.
            match body.split("\"event\"").find(|part| part.contains(&client_id)) {
                Some(part) if part.contains(self.bot.trading.cancelled) => return Ok(Sighting::cancelled()),
                Some(_) if order.request().price().is_some() => return Ok(Sighting::open()),
                Some(_) => return Ok(Sighting::filled()),
                None => miss = dated(miss, &reply),
            }
        }
        Err(miss)
    }

    fn api_key(&self) -> Option<String> {
        Some(self.bot.key.to_owned())
    }
}
