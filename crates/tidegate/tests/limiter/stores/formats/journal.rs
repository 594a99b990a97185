//! A journal with an entry of every kind, in every state. Each is named after its state.

use std::time::Duration;

use tidegate::adapter::{Adapter, Capabilities, Errand, Setback, Sighting};
use tidegate::embed::{Listener, Watch, WatchedOrder};
use tidegate::{
    Call, Decimal, ErrorKind, Failure, Guard, Limiter, ManualClock, OrderRequest, Orders, Presence, Side,
    Store, Verdict,
};
use tidegate_core::journal::{OrderAction, Placement, Resolution, Submission};

use crate::bench::secs;
use crate::stores::servers::eventually;

/// Pruning goes by the real calendar.
const KEEP: Duration = secs(100 * 365 * 86_400);
/// Long enough for an order that no look-up settles to become unknown.
const FILLING: Duration = secs(300);
const ORDERS: [&str; 7] = ["unknown", "pending", "open", "filled", "cancelled", "rejected", "not_placed"];
/// An operation, how it has failed and how often, and its state and reason after that.
const RETRIES: [(&str, Verdict, u32, &str); 9] = [
    ("transient", Verdict::Transient, 1, "wait transient"),
    ("clock_skew", Verdict::ClockSkew, 2, "blocked max_attempts"),
    ("rate_limited", Verdict::RateLimited, 1, "wait rate_limited"),
    ("banned", Verdict::Banned, 1, "wait rate_limited"),
    ("ambiguous", Verdict::Ambiguous, 1, "blocked ambiguous"),
    ("duplicate", Verdict::Duplicate, 1, "blocked ambiguous"),
    ("auth", Verdict::Auth, 1, "blocked auth"),
    ("permanent", Verdict::Permanent, 1, "blocked permanent"),
    ("not_found", Verdict::NotFound, 1, "blocked permanent"),
];

/// Gives each order the outcome that it is named after. No look-up or cancel gets through.
struct Venue;

impl Adapter for Venue {
    fn capabilities(&self) -> Capabilities {
        Capabilities::new("api").expiry(secs(10))
    }

    async fn place(&self, errand: &Errand) -> Result<Sighting, Setback> {
        match errand.order().operation() {
            "open" => Ok(Sighting::open().with_order_id(7).with_filled(Decimal::new(5, 3))),
            "filled" => Ok(Sighting::filled()),
            "cancelled" => Ok(Sighting::cancelled()),
            "rejected" => Err(Setback::new(Verdict::Permanent, "too poor")),
            "not_placed" => Err(Setback::new(Verdict::RateLimited, "too fast")),
            _ => Err(Setback::new(Verdict::Ambiguous, "timed out")),
        }
    }

    async fn cancel(&self, errand: &Errand) -> Result<Sighting, Setback> {
        self.look_up(errand).await
    }

    async fn look_up(&self, _: &Errand) -> Result<Sighting, Setback> {
        Err(Setback::new(Verdict::Transient, "down"))
    }

    fn api_key(&self) -> Option<String> {
        Some("key".to_owned())
    }
}

fn request(operation: &str) -> OrderRequest {
    let amount = Decimal::new(1, 2);
    let request = match operation {
        "open" => {
            OrderRequest::limit("BTC", Side::Buy, amount, Decimal::new(1_005, 1)).with_param("tif", "GTC")
        }
        "filled" => OrderRequest::market("BTC", Side::Sell, amount).reduce_only(),
        _ => OrderRequest::market("BTC", Side::Buy, amount),
    };
    request.with_position(operation)
}

async fn orders(store: &Store, clock: &ManualClock) -> Orders<Venue> {
    let builder = Orders::builder(Venue, store.clone()).account("main").keep_finished(KEEP);
    builder.timeout(Duration::ZERO).clock(clock).start().await.unwrap()
}

fn guard(store: &Store, clock: &ManualClock) -> Guard {
    Guard::builder().store(store.clone()).max_attempts(2).keep_finished(KEEP).clock(clock).build().unwrap()
}

fn failure(number: u32, kind: Verdict) -> Failure {
    Failure::new(format!("e-{number}"), kind).retry_after(secs(30))
}

fn placement(client_id: &str) -> Placement {
    let query = format!("symbol=BTCUSDT&side=BUY&type=LIMIT&quantity=1&price={}", client_id.len());
    let call =
        Call::post(format!("/api/v3/order?{query}&newClientOrderId={client_id}&timestamp=1800000000000"));
    let call = call.api_key("key");
    match Limiter::builder("binance").build().unwrap().quote(&call).unwrap().order_action(&call) {
        Some(OrderAction::Placement(placement)) => placement,
        _ => panic!("it places nothing"),
    }
}

/// Gives a watched order that is still out.
pub(super) async fn fill(store: &Store) -> WatchedOrder {
    let clock = ManualClock::new();
    let (orders, guard) = (orders(store, &clock).await, guard(store, &clock));
    orders.place("unknown", request("unknown")).await.unwrap();
    clock.advance(FILLING);
    orders.reconcile().await.unwrap();
    for operation in &ORDERS[1..] {
        orders.place(operation, request(operation)).await.unwrap();
    }
    orders.cancel("pending").await.unwrap();

    for (operation, kind, times, _) in RETRIES {
        for number in 0..times {
            guard.record_failure(operation, failure(number, kind)).unwrap();
        }
    }
    for operation in ["ready", "abandoned"] {
        guard.record_failure(operation, Failure::new("e", Verdict::Ambiguous)).unwrap();
    }
    guard.reconcile("ready", Presence::Absent).unwrap();
    store.resolve(&store.journal_item("abandoned").unwrap(), Resolution::Abandoned, "by hand").unwrap();
    assert!(guard.claim("claimed").unwrap());
    guard.record_success("done").unwrap();

    watched(store, "in_doubt").await.lost("timed out");
    watched(store, "settled").await.lost("timed out");
    let is_lost = |id: &&str| store.journal_item(id).unwrap().reason == "timed out";
    eventually("both are in doubt", || ["in_doubt", "settled"].iter().all(is_lost));
    store.resolve(&store.journal_item("settled").unwrap(), Resolution::Placed, "by hand").unwrap();
    watched(store, "out").await
}

/// The watch does not wait long for a busy disk, but its entry still arrives.
async fn watched(store: &Store, client_id: &str) -> WatchedOrder {
    let order = Watch::new(store.clone())
        .pass(placement(client_id), Listener::default(), Duration::ZERO)
        .await
        .unwrap();
    eventually("it is journalled", || store.journal_item(client_id).is_ok());
    order
}

/// Each entry stands as it did, and holds back what it did.
pub(super) async fn check(store: &Store) {
    let clock = ManualClock::new();
    clock.advance(FILLING);
    // A watched order's resolution is kept for 30 real days, so it is read before any write can prune it.
    let guard = guard(store, &clock);
    let others = [
        ("ready", "ready"),
        ("abandoned", "blocked abandoned"),
        ("claimed", "wait claimed"),
        ("done", "done"),
    ];
    for (operation, state) in
        RETRIES.map(|(operation, .., state)| (operation, state)).into_iter().chain(others)
    {
        let decision = guard.decide(operation).unwrap();
        let reason = decision.reason().map(|reason| format!(" {reason}")).unwrap_or_default();
        assert_eq!(format!("{}{reason}", decision.state()), state, "{operation}");
    }
    let in_doubt = store.journal_item("in_doubt").unwrap();
    assert_eq!(store.journal_item(&in_doubt.key.replace("in_doubt", "settled")).unwrap().state, "settled");
    assert_eq!(store.journal_item("out").unwrap().order.unwrap(), "buy 1 BTCUSDT limit at 3");
    let (placement, at) = (&placement("in_doubt"), clock.now().into());
    let copy = Submission { placement, at, token: 0, is_awaited: &|_| false };
    let keys: Vec<_> = copy.orders().map(|(_, key)| key).collect();
    assert_eq!(keys, [in_doubt.key.as_str()], "a copy must look where the first is");
    store.resolve(&in_doubt, Resolution::Placed, "").unwrap();

    for (operation, kind, times, _) in RETRIES {
        assert_eq!(guard.record_failure(operation, failure(0, kind)).unwrap().attempts(), times, "a replay");
    }
    assert!(guard.claim("ready").unwrap());

    let (orders, afresh) = (orders(store, &clock).await, orders(&Store::memory(), &clock).await);
    for operation in ORDERS {
        let order = orders.get(operation).await.unwrap().unwrap();
        assert_eq!((order.state().as_str(), order.request()), (operation, &request(operation)));
        // An order that is sent again must have the id under which it was looked for.
        assert_eq!(order.client_id(), afresh.place(operation, request(operation)).await.unwrap().client_id());
    }
    let open = orders.place("open", request("open")).await.unwrap();
    assert_eq!((open.order_id(), open.filled()), (Some("7"), Decimal::new(5, 3)));
    let streamed = orders.observe(open.client_id(), Sighting::filled()).await.unwrap();
    assert_eq!(streamed.unwrap().state().as_str(), "filled");
    assert_eq!(orders.place("next", request("pending")).await.unwrap_err().kind(), ErrorKind::Unsettled);
}
