//! The order watch's rules, in virtual time, and what each venue's file makes of its placements.

use std::collections::BTreeMap;
use std::time::SystemTime;

use tidegate::{Call, ErrorKind, Limiter};
use tidegate_core::journal::{Arrival, Concern, Fate, Miss, Pages, Placing};
use tidegate_core::{Error, Span, UnixTime};

const START_MS: i64 = 1_800_000_000_000;

#[derive(Default)]
struct Journal {
    records: BTreeMap<String, Option<String>>,
    seconds: i64,
    is_sender_alive: bool,
}

fn concern(venue: &str, call: Call) -> Option<Concern> {
    Limiter::builder(venue).build().unwrap().quote(&call).unwrap().concern(&call)
}

fn placing(venue: &str, call: Call) -> Placing {
    let Some(Concern::Placing(placing)) = concern(venue, call) else { panic!("it places nothing") };
    placing
}

fn spot(fields: &str) -> Placing {
    placing(
        "binance",
        Call::post(format!(
            "/api/v3/order?{fields}&symbol=BTCUSDT&side=BUY&type=MARKET&quantity=1&timestamp={START_MS}"
        )),
    )
}

impl Journal {
    fn now(&self) -> UnixTime {
        UnixTime(START_MS * 1_000) + Span(self.seconds * 1_000_000)
    }

    fn run<T>(&mut self, step: impl Fn(&mut Pages) -> Result<T, Error>) -> Result<T, Error> {
        loop {
            let mut pages = Pages::new(self.records.clone(), self.now(), self.now());
            let result = step(&mut pages);
            if pages.missing.is_empty() {
                let writes = if result.is_ok() { pages.take_writes() } else { Vec::new() };
                self.records.extend(writes.into_iter().map(|write| (write.key, Some(write.json))));
                return result;
            }
            self.records.extend(pages.missing.into_iter().map(|key| (key, None)));
        }
    }

    fn pass(&mut self, placing: &Placing) -> Result<Option<Vec<String>>, ErrorKind> {
        let (at, token, is_alive) = (self.now(), self.records.len() as u64, self.is_sender_alive);
        self.run(|pages| Arrival { placing, at, token, is_awaited: &|_| is_alive }.pass(pages))
            .map_err(|error| error.kind())
    }

    fn send(&mut self, placing: &Placing, fate: &Fate) {
        for key in self.pass(placing).unwrap().unwrap() {
            self.run(|pages| fate.record(pages, &key)).unwrap();
        }
    }

    fn lose(placing: &Placing) -> Journal {
        let mut journal = Journal::default();
        journal.send(placing, &Fate::Untold("lost".to_owned()));
        journal
    }

    fn holds(&mut self, placing: &Placing) -> bool {
        self.pass(placing) == Err(ErrorKind::InDoubt)
    }

    fn miss(&mut self, venue: &str, call: Call) {
        let Some(Concern::Asking(asking)) = concern(venue, call) else { panic!("it asks nothing") };
        self.run(|pages| asking.record(pages, Some(Miss { began: pages.now, venue_time: None }))).unwrap();
    }
}

#[test]
fn a_look_alike_is_held_for_a_minute_and_the_client_id_until_it_is_settled() {
    let mut journal = Journal::lose(&spot("newClientOrderId=a"));
    journal.seconds = 59;
    assert!(journal.holds(&spot("newClientOrderId=b&quantity=1.000&price=99")));
    for other in ["quantity=2", "symbol=ETHUSDT", "type=LIMIT&price=5"] {
        assert!(!journal.holds(&spot(other)), "{other}");
    }
    journal.seconds = 60;
    assert!(!journal.holds(&spot("newClientOrderId=b")));
    journal.seconds = 1_000_000;
    assert!(journal.holds(&spot("newClientOrderId=a&quantity=2")));
}

#[test]
fn another_account_and_an_answered_order_hold_nothing() {
    let order =
        |key| placing("binance", Call::post("/api/v3/order?side=BUY&newClientOrderId=a").api_key(key));
    assert!(!Journal::lose(&order("one")).holds(&order("two")));
    let mut journal = Journal::default();
    (0..3).for_each(|_| journal.send(&order("one"), &Fate::Told));
}

#[test]
fn identical_orders_go_side_by_side_unless_their_sender_may_be_dead() {
    let mut journal = Journal { is_sender_alive: true, ..Journal::default() };
    assert!([1, 2].iter().all(|_| journal.pass(&spot("")).unwrap().is_some()));
    journal.is_sender_alive = false;
    assert_eq!(journal.pass(&spot("")), Ok(None));
    journal.seconds = 2;
    assert!(journal.holds(&spot("")));
    journal.is_sender_alive = true;
    assert!(!journal.holds(&spot("")));
}

#[test]
fn not_found_counts_after_the_expiry_and_the_lag_at_the_right_instrument_and_in_every_list() {
    let order = spot("newClientOrderId=a");
    let look_up = |symbol: &str| Call::get(format!("/api/v3/order?symbol={symbol}&origClientOrderId=a"));
    let mut journal = Journal::lose(&order);
    for (seconds, symbol, is_held) in [(44, "BTCUSDT", true), (45, "ETHUSDT", true), (45, "BTCUSDT", false)] {
        journal.seconds = seconds;
        journal.miss("binance", look_up(symbol));
        assert_eq!(journal.holds(&order), is_held, "{seconds} {symbol}");
    }

    let body = r#"{"category":"linear","symbol":"BTCUSDT","side":"Buy","orderLinkId":"a"}"#;
    let order = placing(
        "bybit",
        Call::post("/v5/order/create").body(body).header("X-BAPI-TIMESTAMP", START_MS.to_string()),
    );
    let mut journal = Journal::lose(&order);
    journal.seconds = 100;
    for (list, is_held) in [("history", true), ("realtime", true), ("history", false)] {
        journal.miss("bybit", Call::get(format!("/v5/order/{list}?category=linear&orderLinkId=a")));
        assert_eq!(journal.holds(&order), is_held, "{list}");
    }
}

#[test]
fn whatever_may_be_an_exit_is_never_held_as_a_look_alike() {
    let futures = "/fapi/v1/order?symbol=BTCUSDT&quantity=1&";
    let bitget = "/api/v2/mix/order/place-order";
    for (venue, target, body, is_exit) in [
        ("binance", "/api/v3/order?side=SELL", "", true),
        ("binance", "/api/v3/order?side=BUY&type=STOP_LOSS_LIMIT", "", true),
        ("binance-usdm", &format!("{futures}side=SELL"), "", false),
        ("binance-usdm", &format!("{futures}side=SELL&reduceOnly=false"), "", false),
        ("binance-usdm", &format!("{futures}side=BUY&reduceOnly=true"), "", true),
        ("binance-usdm", &format!("{futures}side=SELL&positionSide=LONG"), "", true),
        ("binance-usdm", &format!("{futures}side=SELL&positionSide=SHORT"), "", false),
        ("binance-coinm", "/dapi/v1/algoOrder?type=TRAILING_STOP_MARKET", "", true),
        ("okx", "/api/v5/trade/batch-orders", r#"[{"instId":"BTC-USDT","side":"sell"}]"#, true),
        ("okx", "/api/v5/trade/order", r#"{"instId":"BTC-USDT-SWAP","side":"sell"}"#, false),
        ("okx", "/api/v5/trade/order", r#"{"instId":"BTC-USDT-SWAP","side":"sell","reduceOnly":true}"#, true),
        ("bybit", "/v5/order/create-batch", r#"{"category":"spot","request":[{"side":"Sell"}]}"#, true),
        ("bybit", "/v5/order/create", r#"{"category":"linear","side":"Sell"}"#, false),
        ("bybit", "/v5/order/create", r#"{"category":"linear","side":"Buy","triggerPrice":"9"}"#, true),
        ("bitget", "/api/v2/spot/trade/place-order", r#"{"side":"sell"}"#, true),
        ("bitget", bitget, r#"{"side":"sell","reduceOnly":"NO"}"#, false),
        ("bitget", bitget, r#"{"side":"buy","tradeSide":"Close"}"#, true),
        ("kraken", "/0/private/AddOrder", "type=sell&ordertype=market", true),
        ("kraken", "/0/private/AddOrder", "type=buy&ordertype=market", false),
        ("kraken-futures", "/derivatives/api/v3/sendorder?orderType=stp", "", true),
        ("kraken-futures", "/derivatives/api/v3/sendorder?orderType=mkt&side=sell", "", false),
    ] {
        let order = placing(venue, Call::post(target).body(body));
        assert_eq!(Journal::lose(&order).holds(&order), !is_exit, "{venue} {target} {body}");
    }
}

#[test]
fn a_batch_is_read_order_by_order_and_only_its_ambiguous_ones_are_in_doubt() {
    let mixed =
        r#"json={"batchOrder":[{"order":"cancel","cliOrdId":"a"},{"order":"send","cliOrdId":"b","size":2}]}"#;
    let orders = placing("kraken-futures", Call::post("/derivatives/api/v3/batchorder").body(mixed)).orders;
    assert_eq!(orders.iter().map(|order| order.client_id.as_deref()).collect::<Vec<_>>(), [Some("b")]);
    assert!(concern("binance", Call::post("/api/v3/order/test")).is_none());

    let call = Call::post("/fapi/v1/batchOrders")
        .body(r#"batchOrders=[{"newClientOrderId":"a"},{"newClientOrderId":"b"}]"#);
    let (headers, body) = (http::HeaderMap::new(), r#"[{"orderId":1},{"code":-1007,"msg":"Timeout"}]"#);
    let quote = Limiter::builder("binance-usdm").build().unwrap().quote(&call).unwrap();
    let (outcome, _) = quote.read(&tidegate::Reply::new(200, &headers, body), SystemTime::now().into());
    assert!(matches!(placing("binance-usdm", call).fates(&outcome, true)[..], [Fate::Told, Fate::Untold(_)]));
}

#[test]
fn a_wrong_condition_in_a_venues_file_is_named() {
    let error =
        tidegate::Config::parse("[venues.okx.orders]\nexits = [\"side is sell\"]").unwrap_err().to_string();
    assert!(error.contains("exits") && error.contains("side is sell"), "{error}");
}
