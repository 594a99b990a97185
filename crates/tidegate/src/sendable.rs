//! Every handle and future can be used from any thread. The compiler infers that, so only this would notice a loss.

use std::time::Duration;

use crate::adapter::{Adapter, Sighting};
use crate::{
    Audit, Breaker, Call, Config, Error, Guard, Limiter, ManualClock, NoReply, OrderRequest, Orders,
    OrdersBuilder, Permit, Prepared, Retry, Store,
};

fn shared<T: Send + Sync + 'static>() {}

fn sent(_: impl Future + Send) {}

fn handles<A: Adapter + 'static>() {
    shared::<(Audit, Breaker, Config, Error, Guard, Limiter, ManualClock, Orders<A>, Permit, Prepared)>();
    shared::<(Retry, Store)>();
    #[cfg(feature = "feed")]
    shared::<crate::Feed>();
}

fn limiter(limiter: &Limiter, prepared: &Prepared, retry: &Retry) {
    let send = || async { Ok::<_, NoReply>(http::Response::new("")) };
    sent(limiter.acquire(Call::any()));
    sent(limiter.flush());
    sent(prepared.acquire());
    sent(retry.call(Call::any(), send));
    sent(retry.call_once("", Call::any(), send));
}

fn orders<A: Adapter>(builder: OrdersBuilder<A>, orders: &Orders<A>, request: OrderRequest) {
    sent(builder.start());
    sent(orders.place("", request));
    sent(orders.cancel(""));
    sent(orders.get(""));
    sent(orders.look_up(""));
    sent(orders.reconcile());
    sent(orders.keep_reconciled(Duration::ZERO));
    sent(orders.observe("", Sighting::open()));
}

#[cfg(feature = "feed")]
fn feed(feed: &mut crate::Feed) {
    sent(feed.recv());
}
