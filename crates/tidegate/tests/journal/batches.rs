//! `Orders::place_batch`, one rule at a time.

use std::time::Duration;

use tidegate::OrderState::{Filled, NotPlaced, Open, Pending, Rejected};
use tidegate::{Decimal, ErrorKind, Order, OrderRequest, OrderState, Orders, Side, Verdict};

use crate::market::{Fault, Market, PER_REQUEST, bid, buy, stop};
use crate::{finish, secs};

fn ladder(size: usize) -> Vec<(String, OrderRequest)> {
    (0..size).map(|level| (format!("bid-{level}"), bid())).collect()
}

fn states<S: Into<String>>(
    orders: &Orders<Market>,
    batch: impl IntoIterator<Item = (S, OrderRequest)>,
) -> Vec<OrderState> {
    finish(orders.place_batch(batch)).unwrap().iter().map(Order::state).collect()
}

#[test]
fn a_ladder_on_one_position_goes_in_as_few_requests_as_the_venue_allows() {
    let market = Market::new(&[]);
    let orders = market.start(secs(30));
    let placed = finish(orders.place_batch(ladder(PER_REQUEST + 2))).unwrap();
    assert!(placed.iter().map(Order::operation).eq(["bid-0", "bid-1", "bid-2", "bid-3", "bid-4"]));
    assert_eq!((market.book().sent, placed[4].state()), (2, Open));
    assert_eq!(market.book().look_ups, 0);
    assert_eq!(finish(orders.place("bid-1", bid())).unwrap(), placed[1]);
    assert_eq!(states(&orders, ladder(0)), []);
}

#[test]
fn each_order_has_its_own_result_and_a_repeat_sends_only_what_is_new_or_not_placed() {
    let market = Market::new(&[]);
    market.book().item_refusals.extend([None, Some(Verdict::RateLimited), Some(Verdict::Permanent)]);
    let orders = market.start(secs(30));
    assert_eq!(states(&orders, ladder(3)), [Open, NotPlaced, Rejected]);
    assert_eq!(states(&orders, ladder(4)), [Open, Open, Rejected, Open]);
    assert_eq!(market.book().sent, 2);
    assert_eq!(market.book().orders.len(), 3);
}

#[test]
fn a_partly_executed_batch_whose_reply_is_lost_is_settled_order_by_order() {
    let market = Market::new(&[Fault::LostReply]);
    market.book().item_refusals.extend([Some(Verdict::RateLimited), None]);
    let (orders, batch) = (market.start(secs(120)), [("a", buy()), ("b", buy())]);
    assert_eq!(states(&orders, batch.clone()), [NotPlaced, Filled]);
    assert_eq!(states(&orders, batch), [Filled, Filled]);
    assert_eq!(market.book().orders.len(), 2);
}

#[test]
fn an_exit_neither_waits_for_the_entries_in_its_batch_nor_is_reported_late() {
    let market = Market::new(&[Fault::LostRequest]);
    assert_eq!(finish(market.start(Duration::ZERO).place("earlier", buy())).unwrap().state(), Pending);
    let orders =
        finish(Orders::builder(market.clone(), market.store.clone()).clock(&market.clock).start()).unwrap();
    let start = market.clock.now();
    let placed = finish(orders.place_batch([("entry", bid()), ("stop", stop())])).unwrap();

    assert_eq!((placed[0].state(), placed[1].state()), (NotPlaced, Open));
    assert_eq!(placed[0].reason(), Some("operation `earlier` on this position is pending"));
    assert!(market.clock.now() <= start + secs(1));
    assert_eq!(states(&market.start(secs(120)), [("entry", bid()), ("stop", stop())]), [Open, Open]);
}

#[test]
fn slow_look_ups_do_not_keep_a_lost_batch_past_its_timeout() {
    let market = Market::new(&[Fault::LostReply; 10]);
    market.book().look_up_time = secs(5);
    let (orders, start) = (market.start(secs(30)), market.clock.now());
    assert_eq!(states(&orders, ladder(30)), [vec![Open; 6], vec![Pending; 24]].concat());
    assert_eq!(market.clock.now(), start + secs(30));
}

#[test]
fn exits_leave_first_and_in_requests_of_their_own() {
    let market = Market::new(&[]);
    let ask = OrderRequest::limit("BTCUSDT", Side::Sell, Decimal::ONE, Decimal::ONE_THOUSAND).exit();
    assert_eq!(states(&market.start(secs(30)), [("bid", bid()), ("ask", ask)]), [Open, Open]);
    let book = market.book();
    assert_eq!((book.sent, book.orders[0].operation.as_str()), (2, "ask"));
}

#[test]
fn one_wrong_order_stops_the_whole_batch_before_anything_is_stored_or_sent() {
    let mut market = Market::new(&[]);
    finish(market.start(secs(30)).place("known", buy())).unwrap();
    let nothing = OrderRequest::market("BTCUSDT", Side::Buy, Decimal::ZERO);
    let too_many = (0..200).map(|number| (number.to_string(), bid())).collect();
    let one = |operation: &str, request| vec![(operation.to_owned(), request)];
    for (key, rest, kind, cause) in [
        ("key", one("zero", nothing), ErrorKind::Invalid, "above zero"),
        ("key", one("bid-0", bid()), ErrorKind::Invalid, "in the batch twice"),
        ("key", too_many, ErrorKind::Invalid, "200 orders at most"),
        ("key", one("known", bid()), ErrorKind::OrderConflict, "type market, not limit"),
        ("another", one("known", buy()), ErrorKind::OrderConflict, "another API key"),
    ] {
        market.key = key.to_owned();
        let orders = market.start(secs(30));
        let error = finish(orders.place_batch([ladder(1), rest].concat())).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(cause), "{error}");
        assert_eq!((finish(orders.get("bid-0")).unwrap(), market.book().sent), (None, 1));
    }
}

#[test]
fn an_entry_that_was_found_absent_is_not_sent_again_while_it_cannot_be_looked_up() {
    let market = Market::new(&[Fault::LostRequest, Fault::LostRequest]);
    let (orders, batch) = (market.start(secs(120)), [("entry", bid()), ("stop", stop())]);
    assert_eq!(states(&orders, batch.clone()), [NotPlaced, NotPlaced]);
    market.book().are_look_ups_down = true;
    assert_eq!(states(&orders, batch), [NotPlaced, Open]);
}
