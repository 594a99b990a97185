//! Checks that every public future is `Send`, which the compiler only infers. `api/rust.txt` covers the named types.

use std::time::Duration;

use crate::adapter::{Adapter, Sighting};
use crate::{Call, Limiter, NoReply, OrderRequest, Orders, OrdersBuilder, Prepared, Retry};

fn sent(_: impl Future + Send) {}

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
    sent(std::future::ready(orders.clone()));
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
