//! Tests of the order watch's rules in virtual time: which copies of an order are held and for how long, and how each
//! venue's placements are read.

use std::collections::BTreeMap;
use std::time::SystemTime;

use tidegate::{Call, ErrorKind, Limiter};
use tidegate_core::UnixTime;
use tidegate_core::journal::{Delivery, EarlierOrder, JournalTxn, OrderKind, Placement, Submission};

use crate::watch_rig::{Journal, START_MS, futures, lost, order_action, placement, spot, spot_call};

const STOP: &str = "type=STOP_LOSS&side=SELL&stopPrice=9";

#[test]
fn the_copy_of_an_entry_is_held_for_a_minute_by_its_contents_or_by_its_client_id() {
    let mut journal = Journal::lose(&spot("newClientOrderId=a"));
    let copies = [spot("newClientOrderId=b&quantity=1.000&price=99"), spot("newClientOrderId=a&quantity=2")];
    journal.seconds = 59;
    assert!(copies.iter().all(|copy| journal.holds(copy)));
    for other in ["quantity=2", "symbol=ETHUSDT", "type=LIMIT&price=5"] {
        assert!(!journal.holds(&spot(other)), "{other}");
    }
    journal.seconds = 60;
    assert!(!copies.iter().any(|copy| journal.holds(copy)));
}

type WithId<'a> = &'a dyn Fn(&str) -> Placement;

#[test]
fn the_kind_of_a_copy_decides_how_long_it_is_held_whatever_its_id() {
    let kraken = |id: &str| {
        let body = format!("pair=XBTUSD&type=sell&ordertype=limit&price=9&volume=1&cl_ord_id={id}");
        placement("kraken", Call::post("/0/private/AddOrder").body(body))
    };
    let on_futures =
        |fields: &'static str| move |id: &str| futures(&format!("{fields}&newClientOrderId={id}"));
    let on_spot = |fields: &'static str| move |id: &str| spot(&format!("{fields}&newClientOrderId={id}"));
    let cases: [(WithId<'_>, _, _); 10] = [
        (&on_futures("reduceOnly=true"), OrderKind::ReduceOnly, 0),
        (&on_futures("closePosition=true&type=STOP_MARKET"), OrderKind::ReduceOnly, 0),
        (&on_spot("side=SELL"), OrderKind::Exit, 2),
        (&on_spot(STOP), OrderKind::Exit, 2),
        (&on_futures("recvWindow=5000"), OrderKind::PossibleExit, 8),
        (&on_spot("side=SELL&type=LIMIT&price=9"), OrderKind::PossibleExit, 8),
        // A request with a long expiry, or none, causes no longer a hold than one that expires in ten seconds.
        (&on_futures("recvWindow=60000"), OrderKind::PossibleExit, 13),
        (&kraken, OrderKind::PossibleExit, 13),
        (&on_futures("positionSide=SHORT"), OrderKind::Entry, 60),
        (&on_spot("side=BUY"), OrderKind::Entry, 60),
    ];
    for (order, kind, seconds) in cases {
        for copy in [order("a"), order("b")] {
            let mut journal = Journal::lose(&order("a"));
            assert_eq!((copy.kind(), journal.seconds_held(&copy)), (kind, seconds), "{copy:?}");
            journal.seconds = seconds.cast_signed();
            assert!(!journal.holds(&copy), "{copy:?}");
        }
    }
}

#[test]
fn an_exit_that_differs_in_any_field_is_no_copy() {
    let mut journal = Journal::lose(&spot(&format!("{STOP}&signature=a")));
    assert!(journal.holds(&spot(&format!("{STOP}&signature=b&timestamp=1800000000999"))));
    assert!(!journal.holds(&spot("type=STOP_LOSS&side=SELL&stopPrice=8")));

    let trigger = |price: u32| {
        let order = r#""category":"linear","symbol":"BTCUSDT","side":"Sell","orderType":"Market","qty":"1""#;
        placement(
            "bybit",
            Call::post("/v5/order/create").body(format!(r#"{{{order},"triggerPrice":"{price}"}}"#)),
        )
    };
    let mut journal = Journal::lose(&trigger(110));
    assert_eq!([110, 90].map(|price| journal.holds(&trigger(price))), [true, false]);
}

#[test]
fn an_exit_that_keeps_failing_is_held_once_and_an_entry_each_time() {
    for (order, is_held_again) in [
        (spot("side=SELL"), false),
        (spot("side=SELL&newClientOrderId=a"), false),
        (futures(""), false),
        (spot("side=BUY"), true),
    ] {
        let mut journal = Journal::lose(&order);
        for delivery in [lost(), lost()] {
            journal.seconds += 20;
            journal.send(&order, &delivery);
            assert_eq!(journal.holds(&order), is_held_again, "{order:?}");
        }
        // Once a copy has been placed, the next lost reply causes a hold again.
        journal.send(&order, &Delivery::Placed);
        journal.seconds += 1;
        journal.send(&order, &lost());
        assert!(journal.holds(&order), "{order:?}");
    }
}

#[test]
fn an_exit_that_waits_learns_that_the_first_has_turned_up() {
    let (order, mut journal) = (spot("side=SELL"), Journal::default());
    for (delivery, earlier) in [(Delivery::NotPlaced, None), (Delivery::Placed, Some(EarlierOrder::Placed))] {
        let first = journal.send(&order, &lost());
        let waited = journal.hold(&order).unwrap();
        journal.learn(&first, &delivery);
        let hold = journal.hold_since(&order, journal.now(), Some(&waited));
        assert_eq!(hold.map(|hold| hold.earlier), earlier);
        // A bot that knows the outcome, and only then sends the same order, wants a second one.
        assert!(!journal.holds(&order));
    }
}

#[test]
fn a_batch_is_held_no_longer_than_its_most_urgent_order() {
    let batch = |orders: &[&str]| {
        let items: Vec<_> = orders.iter().map(|fields| format!(r#"{{"symbol":"A",{fields}}}"#)).collect();
        placement(
            "binance-usdm",
            Call::post("/fapi/v1/batchOrders").body(format!("batchOrders=[{}]", items.join(","))),
        )
    };
    let (entry, close) = (r#""side":"BUY","positionSide":"LONG""#, r#""side":"SELL""#);
    let (stop, reduce) = (r#""side":"SELL","type":"STOP_MARKET""#, r#""side":"SELL","reduceOnly":"true""#);
    let other_stop = r#""side":"SELL","type":"TAKE_PROFIT_MARKET""#;
    for (first, second, seconds) in [
        (&[entry][..], &[entry][..], 60),
        (&[entry], &[entry, close], 0),
        (&[entry], &[entry, stop], 0),
        (&[entry, close], &[entry, close], 13),
        (&[entry, stop], &[entry, stop], 2),
        (&[stop], &[stop, other_stop], 0),
        (&[entry, stop, reduce], &[entry, stop, reduce], 0),
    ] {
        assert_eq!(Journal::lose(&batch(first)).seconds_held(&batch(second)), seconds, "{second:?}");
    }
}

#[test]
fn only_the_bot_that_lost_the_reply_is_held() {
    let order =
        |bot: &str, key: &str| placement("binance", spot_call("newClientOrderId=a").bot(bot).api_key(key));
    let mut journal = Journal::lose(&order("ann", "one"));
    assert!(journal.holds(&order("ann", "one")));
    assert!(!journal.holds(&order("bob", "one")) && !journal.holds(&order("ann", "two")));

    let slice = |bot: &str| placement("binance", spot_call("").bot(bot));
    let mut journal = Journal::default();
    journal.enter(&slice("ann"));
    assert!(!journal.holds(&slice("bob")));
    journal.send(&slice("bob"), &Delivery::Placed);
    assert!(!journal.holds(&slice("bob")));
}

#[test]
fn a_slow_reply_holds_nothing_but_a_dead_sender_does() {
    let (order, mut journal) = (spot(""), Journal::default());
    journal.is_sender_here = true;
    let first = journal.enter(&order);
    journal.seconds = 1;
    assert!(!journal.holds(&order));

    // Another process of the same bot waits only until the sender next reports that it is alive.
    journal.is_sender_here = false;
    for _ in 0..30 {
        let asked = journal.now();
        assert_eq!(journal.hold(&order).unwrap().earlier, EarlierOrder::Unanswered);
        journal.seconds += 1;
        journal.learn(&first, &Delivery::Awaited);
        assert!(journal.hold_since(&order, asked, None).is_none());
    }
    journal.seconds += 2;
    assert_eq!(journal.hold(&order).unwrap().earlier, EarlierOrder::Lost);
}

#[test]
fn the_late_outcome_of_an_earlier_send_is_not_applied_to_a_later_one_with_its_id() {
    let (order, mut journal) = (spot("newClientOrderId=a"), Journal::default());
    let first = journal.send(&order, &lost());
    journal.seconds = 60;
    journal.send(&order, &lost());
    journal.learn(&first, &Delivery::NotPlaced);
    assert!(journal.holds(&order));
}

#[test]
fn a_refusal_says_first_that_the_order_was_not_sent_and_then_when_to_try_again() {
    let error = Journal::lose(&spot("newClientOrderId=a")).hold(&spot("")).unwrap().refusal();
    assert_eq!((error.kind(), error.retry_after()), (ErrorKind::InDoubt, Some(crate::secs(60))));
    let message = error.to_string();
    assert!(
        message.starts_with("this order was NOT sent.") && message.ends_with("show a); try again in 1m"),
        "{message}"
    );
    assert!(!["already", "duplicate", "placed"].iter().any(|word| message.contains(word)), "{message}");
}

#[test]
fn an_order_in_doubt_in_format_1_still_holds_its_copy() {
    let file = include_str!("../fixtures/format-1/journal.json");
    let file: serde_json::Value = serde_json::from_str(file).unwrap();
    let entries = file["entries"].as_object().unwrap();
    let records: BTreeMap<_, _> =
        entries.iter().map(|(key, entry)| (key.clone(), Some(entry["record"].to_string()))).collect();
    let (_, doubt) =
        entries.iter().find(|(key, _)| key.starts_with("watch/") && key.ends_with("/in_doubt")).unwrap();
    let now: UnixTime = serde_json::from_value(doubt["record"]["window"]["sent"].clone()).unwrap();
    for fields in ["newClientOrderId=in_doubt", "newClientOrderId=new&type=LIMIT&price=8"] {
        let placement = &placement("binance", spot_call(fields).api_key("key"));
        let txn = &mut JournalTxn::new(records.clone(), now, now);
        let hold =
            Submission { placement, at: now, token: 1, is_awaited: &|_| false }.hold(txn, None).unwrap();
        assert_eq!(hold.unwrap().earlier, EarlierOrder::Lost, "{fields}");
    }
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

    let body = r#"{"category":"linear","symbol":"BTCUSDT","side":"Buy","positionIdx":1,"orderLinkId":"a"}"#;
    let order = placement(
        "bybit",
        Call::post("/v5/order/create").body(body).header("X-BAPI-TIMESTAMP", START_MS.to_string()),
    );
    let mut journal = Journal::lose(&order);
    journal.seconds = 50;
    for (list, is_held) in [("history", true), ("realtime", true), ("history", false)] {
        journal.miss("bybit", Call::get(format!("/v5/order/{list}?category=linear&orderLinkId=a")));
        assert_eq!(journal.holds(&order), is_held, "{list}");
    }
}

#[test]
fn a_batch_is_read_order_by_order_and_only_its_ambiguous_ones_are_in_doubt() {
    let mixed =
        r#"json={"batchOrder":[{"order":"cancel","cliOrdId":"a"},{"order":"send","cliOrdId":"b","size":2}]}"#;
    let orders = placement("kraken-futures", Call::post("/derivatives/api/v3/batchorder").body(mixed)).orders;
    assert_eq!(orders.iter().map(|order| order.client_id.as_deref()).collect::<Vec<_>>(), [Some("b")]);
    assert!(order_action("binance", Call::post("/api/v3/order/test")).is_none());

    let call = Call::post("/fapi/v1/batchOrders")
        .body(r#"batchOrders=[{"newClientOrderId":"a"},{"newClientOrderId":"b"}]"#);
    let (headers, body) = (http::HeaderMap::new(), r#"[{"orderId":1},{"code":-1007,"msg":"Timeout"}]"#);
    let quote = Limiter::builder("binance-usdm").build().unwrap().quote(&call).unwrap();
    let (outcome, _) = quote.read(&tidegate::Reply::new(200, &headers, body), SystemTime::now().into());
    assert!(matches!(
        placement("binance-usdm", call).deliveries(&outcome, true)[..],
        [Delivery::Placed, Delivery::InDoubt(_)]
    ));
}

#[test]
fn a_wrong_condition_in_a_venues_file_is_named() {
    let error =
        tidegate::Config::parse("[venues.okx.orders]\nexits = [\"side is sell\"]").unwrap_err().to_string();
    assert!(error.contains("exits") && error.contains("side is sell"), "{error}");
}
