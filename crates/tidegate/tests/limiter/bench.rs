//! A limiter on a manual clock, with ways to queue calls and answer them by hand.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use http::{HeaderMap, HeaderName};
use tidegate::{
    Call, Error, Limiter, LimiterBuilder, ManualClock, Outcome, Permit, Pool, PoolSnapshot, Reply, Verdict,
};

pub(crate) const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub(crate) const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub(crate) fn headers(pairs: &[(&str, &str)]) -> HeaderMap {
    pairs.iter().map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.parse().unwrap())).collect()
}

pub(crate) fn ok(permit: Permit) {
    permit.finish(Reply::of(Verdict::Ok));
}

pub(crate) fn any() -> Call {
    Call::get("/")
}

pub(crate) fn candles() -> Call {
    Call::get("/api/v3/klines?symbol=BTCUSDT&interval=1m")
}

pub(crate) fn order(id: &str) -> Call {
    Call::post("/api/v3/order").body(format!("symbol=BTCUSDT&side=BUY&newClientOrderId={id}"))
}

pub(crate) fn cancel(id: &str) -> Call {
    Call::delete(format!("/api/v3/order?symbol=BTCUSDT&origClientOrderId={id}"))
}

pub(crate) struct Bench {
    pub(crate) clock: ManualClock,
    pub(crate) limiter: Limiter,
}

impl Bench {
    pub(crate) fn new(builder: LimiterBuilder) -> Bench {
        Bench::on(&ManualClock::new(), builder)
    }

    pub(crate) fn on(clock: &ManualClock, builder: LimiterBuilder) -> Bench {
        Bench { limiter: builder.clock(clock).build().unwrap(), clock: clock.clone() }
    }

    /// A made-up API with one pool, named `calls`.
    pub(crate) fn with(pool: Pool) -> Bench {
        Bench::new(Limiter::builder("api").pool("calls", pool))
    }

    /// Binance spot, one second into a minute, with its clock known and 3 of its weight spent.
    pub(crate) fn binance() -> Bench {
        Bench::new(Limiter::builder("binance")).warmed_up()
    }

    pub(crate) fn warmed_up(self) -> Bench {
        self.clock.advance(secs(1));
        for used in ["1", "2", "3"] {
            let now = self.clock.now().duration_since(std::time::UNIX_EPOCH).unwrap().as_millis();
            let body = format!(r#"{{"serverTime":{now}}}"#);
            self.answer(Call::get("/api/v3/time"), 200, &[("x-mbx-used-weight-1m", used)], &body);
        }
        self
    }

    pub(crate) fn take(&self, call: Call) -> Permit {
        self.limiter.try_acquire(call).unwrap()
    }

    pub(crate) fn refusal(&self, call: Call) -> Error {
        self.limiter.try_acquire(call).unwrap_err()
    }

    /// Sends a call and answers it at once, with a true `Date`.
    pub(crate) fn answer(&self, call: Call, status: u16, extra: &[(&str, &str)], body: &str) -> Outcome {
        self.finish(self.take(call), status, extra, body)
    }

    pub(crate) fn finish(&self, permit: Permit, status: u16, extra: &[(&str, &str)], body: &str) -> Outcome {
        let mut all = headers(&[("date", &httpdate::fmt_http_date(self.clock.now()))]);
        all.extend(headers(extra));
        permit.finish(Reply::new(status, &all, body))
    }

    /// Sends calls until one has to wait. Returns how many went.
    pub(crate) fn exhaust(&self, call: impl Fn() -> Call) -> usize {
        (0..1_000_000).map_while(|_| self.limiter.try_acquire(call()).ok().map(ok)).count()
    }

    pub(crate) fn queue(&self, call: Call) -> Queued {
        let limiter = self.limiter.clone();
        let mut queued =
            Queued { future: Some(Box::pin(async move { limiter.acquire(call).await })), result: None };
        queued.is_decided();
        queued
    }

    pub(crate) fn pool(&self, name: &str) -> PoolSnapshot {
        self.limiter.snapshot().unwrap().pool(name).unwrap().clone()
    }

    pub(crate) fn wait_time(&self, call: Call) -> Duration {
        self.limiter.wait_time(&call).unwrap().unwrap()
    }
}

pub(crate) type Acquiring = Pin<Box<dyn Future<Output = Result<Permit, Error>>>>;

pub(crate) struct Queued {
    future: Option<Acquiring>,
    result: Option<Result<Permit, Error>>,
}

impl Queued {
    pub(crate) fn is_decided(&mut self) -> bool {
        if let Some(Poll::Ready(result)) =
            self.future.as_mut().map(|f| f.as_mut().poll(&mut Context::from_waker(Waker::noop())))
        {
            (self.future, self.result) = (None, Some(result));
        }
        self.future.is_none()
    }

    /// The permit, if it has been given and not yet taken.
    pub(crate) fn permit(&mut self) -> Option<Permit> {
        self.is_decided();
        self.result.take_if(|result| result.is_ok()).and_then(Result::ok)
    }

    pub(crate) fn error(&mut self) -> Option<&Error> {
        self.is_decided();
        self.result.as_ref()?.as_ref().err()
    }
}
