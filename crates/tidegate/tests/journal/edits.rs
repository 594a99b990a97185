//! Stops and `Orders::edit`, one rule at a time.

use std::task::{Context, Waker};
use std::time::Duration;

use tidegate::OrderState::{Cancelled, Filled, NotPlaced, Open, Pending, Rejected};
use tidegate::adapter::{Adapter, Capabilities, Errand, Setback, Sighting};
use tidegate::{
    Decimal, ErrorKind, Order, OrderEdit, OrderRequest, OrderState, Orders, Side, Store, Verdict,
};
use tidegate_core::journal::Resolution;

use crate::market::{Fault, Market, bid, buy, stop};
use crate::{finish, secs};

const PART: Decimal = Decimal::from_parts(4, 0, 0, false, 3);

/// A market with an open bid at 100, whose next requests meet these faults.
fn quoting(amends: bool, faults: &[Fault]) -> Market {
    let mut market = Market::new(&[&[Fault::None], faults].concat());
    market.amends = amends;
    finish(market.start(secs(30)).place("bid", bid())).unwrap();
    market
}

/// Moves the bid, in an edit that is named after its price.
fn move_to(orders: &Orders<Market>, price: i64) -> Order {
    finish(orders.edit("bid", &price.to_string(), OrderEdit::new().with_price(price.into()))).unwrap()
}

fn standing(order: &Order) -> (OrderState, i64) {
    (order.state(), order.request().price().unwrap().try_into().unwrap())
}

/// The state and price of each order at the venue.
fn at_venue(market: &Market) -> Vec<(OrderState, i64)> {
    let book = market.book();
    book.orders
        .iter()
        .map(|order| (order.state, order.request.price().unwrap().try_into().unwrap()))
        .collect()
}

#[test]
fn an_edit_is_made_once_and_get_place_and_cancel_follow_the_order() {
    for amends in [true, false] {
        let market = quoting(amends, &[]);
        let first = finish(market.start(secs(30)).get("bid")).unwrap().unwrap();
        for price in [101, 102] {
            assert_eq!(standing(&move_to(&market.start(secs(30)), price)), (Open, price));
        }
        let orders = market.start(secs(30));
        let latest = move_to(&orders, 101);
        assert_eq!((standing(&latest), latest.reason(), market.book().sent), ((Open, 102), None, 3));
        assert_eq!(latest.client_id() == first.client_id(), amends);
        assert_eq!(finish(orders.place("bid", bid())).unwrap(), latest);
        assert_eq!(finish(orders.get("bid")).unwrap().unwrap(), latest);

        assert_eq!(standing(&finish(orders.cancel("bid")).unwrap()), (Cancelled, 102));
        assert_eq!(standing(&move_to(&orders, 103)), (Cancelled, 102));
        assert!(at_venue(&market).iter().all(|(state, _)| *state == Cancelled));
    }
}

#[test]
fn a_replacement_is_for_what_has_not_traded() {
    let market = quoting(false, &[]);
    let orders = market.start(secs(30));
    market.trade(0, PART);
    let moved = move_to(&orders, 101);
    assert_eq!((moved.filled(), moved.request().amount()), (PART, bid().amount()));
    assert_eq!(market.book().orders[1].request.amount(), bid().amount() - PART);
    market.trade(1, Decimal::ONE);
    let filled = finish(orders.look_up("bid")).unwrap().unwrap();
    assert_eq!((filled.state(), filled.filled()), (Filled, bid().amount()));
}

#[test]
fn an_amount_that_has_already_traded_ends_the_order() {
    let market = quoting(false, &[]);
    market.trade(0, PART);
    let order =
        finish(market.start(secs(30)).edit("bid", "less", OrderEdit::new().with_amount(PART))).unwrap();
    assert_eq!((order.state(), order.filled(), at_venue(&market)), (Cancelled, PART, vec![(Cancelled, 100)]));
}

#[test]
fn an_order_that_has_filled_or_was_cancelled_elsewhere_is_not_placed_anew() {
    for (amends, state) in [(true, Filled), (false, Filled), (true, Cancelled), (false, Cancelled)] {
        let market = quoting(amends, &[]);
        let orders = market.start(secs(30));
        market.book().orders[0].state = state;
        assert_eq!((standing(&move_to(&orders, 101)), at_venue(&market)), ((state, 100), vec![(state, 100)]));
    }
}

#[test]
fn a_lost_amendment_is_found_applied_or_proven_not_applied() {
    for (fault, price) in [(Fault::LostReply, 101), (Fault::Late(secs(9)), 101), (Fault::LostRequest, 100)] {
        let market = quoting(true, &[fault]);
        market.book().lag = secs(3);
        assert_eq!(standing(&move_to(&market.start(secs(1)), 101)), (Pending, 100));
        let orders = market.start(secs(120));
        assert_eq!((standing(&move_to(&orders, 101)), market.book().sent), ((Open, price), 2));
        assert_eq!(standing(&move_to(&orders, 101)), (Open, 101));
        assert_eq!(market.book().executed.len(), 2);
    }
}

#[test]
fn a_look_up_that_lags_does_not_confirm_a_move_back_to_an_earlier_price() {
    // A record keeps only so many former prices, and 40 moves are more than that.
    for (moves, fault) in [(1, Fault::LostRequest), (40, Fault::LostRequest), (1, Fault::LostReply)] {
        let market = quoting(true, &[]);
        market.book().lag = secs(3);
        let orders = market.start(secs(120));
        for price in 101..=100 + moves {
            assert_eq!(standing(&move_to(&orders, price)), (Open, price));
        }
        market.book().faults.push_back(fault);
        let expected = (Open, if fault == Fault::LostReply { 100 } else { 100 + moves });
        assert_eq!((standing(&move_to(&orders, 100)), at_venue(&market)), (expected, vec![expected]));
    }
}

#[test]
fn a_move_back_that_the_venue_has_acknowledged_is_confirmed_at_once() {
    let market = quoting(true, &[]);
    market.book().only_acknowledges = true;
    let orders = market.start(Duration::ZERO);
    for price in [101, 100] {
        assert_eq!(standing(&move_to(&orders, price)), (Open, price));
    }
}

#[test]
fn a_clock_that_steps_ahead_does_not_make_an_amendment_count_as_lost() {
    let market = quoting(true, &[Fault::Late(secs(5))]);
    let orders = market.start(Duration::ZERO);
    move_to(&orders, 101);
    market.step_the_bots_clock(secs(100));
    assert_eq!(standing(&finish(orders.look_up("bid")).unwrap().unwrap()), (Pending, 100));
}

#[test]
fn the_next_edit_does_not_wait_for_an_amendment_in_doubt_and_cannot_be_undone_by_it() {
    let market = quoting(true, &[Fault::Late(secs(5))]);
    let orders = market.start(Duration::ZERO);
    assert_eq!(standing(&move_to(&orders, 101)), (Pending, 100));
    assert_eq!(standing(&move_to(&orders, 102)), (Open, 102));
    market.clock.advance(secs(60));
    assert_eq!(standing(&move_to(&orders, 101)), (Open, 102));
    assert_eq!(at_venue(&market), [(Cancelled, 100), (Open, 102)]);
}

#[test]
fn a_refused_amendment_leaves_the_order_and_only_one_that_was_not_rejected_is_sent_again() {
    for (verdict, reason, price) in [
        (Verdict::RateLimited, "its edit was not applied", 101),
        (Verdict::Permanent, "its edit was rejected", 100),
    ] {
        let market = quoting(true, &[Fault::Refused(verdict)]);
        let orders = market.start(secs(30));
        let refused = move_to(&orders, 101);
        assert!(
            standing(&refused) == (Open, 100) && refused.reason().unwrap().starts_with(reason),
            "{refused:?}"
        );
        assert_eq!(standing(&move_to(&orders, 101)), (Open, price));
    }
}

#[test]
fn a_lost_cancel_is_settled_before_the_replacement_is_sent() {
    for fault in [Fault::LostReply, Fault::LostRequest, Fault::Late(secs(5))] {
        let market = quoting(false, &[]);
        market.book().cancel_faults.push_back(fault);
        assert_eq!(standing(&move_to(&market.start(secs(30)), 101)), (Open, 101));
        market.clock.advance(secs(60));
        assert_eq!(at_venue(&market), [(Cancelled, 100), (Open, 101)]);
    }
}

#[test]
fn a_replacement_that_is_not_placed_is_sent_by_any_repeat_unless_it_has_been_cancelled() {
    type Repeat = fn(&Orders<Market>) -> Order;
    let repeats: [(Repeat, _); 4] = [
        (|orders| move_to(orders, 101), (Open, 101)),
        (|orders| move_to(orders, 102), (Open, 102)),
        (|orders| finish(orders.place("bid", bid())).unwrap(), (Open, 101)),
        (|orders| finish(orders.cancel("bid")).map(|_| move_to(orders, 101)).unwrap(), (Cancelled, 101)),
    ];
    for (repeat, expected) in repeats {
        let market = quoting(false, &[Fault::Refused(Verdict::RateLimited)]);
        assert_eq!(standing(&move_to(&market.start(secs(30)), 101)), (NotPlaced, 101));
        assert_eq!(standing(&repeat(&market.start(secs(30)))), expected);
        assert_eq!(at_venue(&market).len(), if expected.0 == Open { 2 } else { 1 });
    }
}

#[test]
fn a_rejected_replacement_ends_the_order() {
    let market = quoting(false, &[Fault::Refused(Verdict::Permanent)]);
    assert_eq!(standing(&move_to(&market.start(secs(30)), 101)), (Rejected, 101));
}

#[test]
fn reconciling_neither_cancels_nor_places_for_an_edit_that_was_cut_short() {
    for (fault, expected) in [(Fault::LostRequest, (Open, 100)), (Fault::LostReply, (NotPlaced, 101))] {
        let market = quoting(false, &[]);
        market.book().cancel_faults.push_back(fault);
        market.book().are_look_ups_down = true;
        let orders = market.start(Duration::ZERO);
        assert_eq!(standing(&move_to(&orders, 101)), (Pending, 100));
        market.book().are_look_ups_down = false;
        market.clock.advance(secs(60));
        assert_eq!((standing(&finish(orders.reconcile()).unwrap()[0]), market.book().sent), (expected, 1));
    }
}

#[test]
fn a_cancel_at_any_step_of_another_processs_edit_leaves_no_order_open() {
    for (amends, polls) in
        [true, false].into_iter().flat_map(|amends| (0..8).map(move |polls| (amends, polls)))
    {
        let market = quoting(amends, &[]);
        let (editor, other) = (market.start(secs(30)), market.start(secs(30)));
        let mut edit = Box::pin(editor.edit("bid", "1", OrderEdit::new().with_price(101.into())));
        let has_ended =
            (0..polls).any(|_| edit.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready());
        finish(other.cancel("bid")).unwrap();
        if !has_ended {
            finish(edit).unwrap();
        }
        assert!(at_venue(&market).iter().all(|(state, _)| *state == Cancelled), "{amends} {polls}");
    }
}

#[test]
fn a_stream_event_about_a_replaced_order_does_not_end_its_replacement() {
    let market = quoting(false, &[]);
    let orders = market.start(secs(30));
    let old = finish(orders.get("bid")).unwrap().unwrap();
    let new = move_to(&orders, 101);
    assert_eq!(finish(orders.observe(old.client_id(), Sighting::cancelled())).unwrap(), None);
    assert_eq!(finish(orders.observe(new.client_id(), Sighting::filled())).unwrap().unwrap().state(), Filled);
}

#[test]
fn a_stream_event_that_lacks_the_last_fill_does_not_size_a_replacement() {
    let market = quoting(false, &[]);
    market.trade(0, PART);
    market.book().cancel_faults.push_back(Fault::LostReply);
    market.book().are_look_ups_down = true;
    let orders = market.start(Duration::ZERO);
    let old = move_to(&orders, 101);
    finish(orders.observe(old.client_id(), Sighting::cancelled().with_filled(Decimal::ZERO))).unwrap();
    market.book().are_look_ups_down = false;
    assert_eq!(standing(&move_to(&orders, 101)), (Open, 101));
    assert_eq!(market.book().orders[1].request.amount(), bid().amount() - PART);
}

fn trail(orders: &Orders<Market>) -> Order {
    finish(orders.edit("stop", "1", OrderEdit::new().with_trigger_price(95.into()))).unwrap()
}

#[test]
fn a_stop_is_replaced_within_a_second_of_a_look_up_that_lags() {
    for lag in (10..20).map(secs) {
        let market = Market::new(&[]);
        let orders = market.start(secs(30));
        finish(orders.place("stop", stop())).unwrap();
        market.book().only_acknowledges = true;
        market.book().lag = lag;
        let start = market.clock.now();
        assert_eq!(trail(&orders).state(), Open);
        assert!(market.clock.now() <= start + lag + secs(1), "{lag:?}");
    }
}

#[test]
fn a_stop_whose_replacement_is_not_placed_is_reported_until_somebody_deals_with_it() {
    let remedies: [fn(&Market); 3] = [
        |market| assert_eq!(trail(&market.start(secs(30))).state(), Open),
        |market| assert_eq!(finish(market.start(secs(30)).cancel("stop")).unwrap().state(), Cancelled),
        |market| {
            let item = market.store.journal_items().unwrap().remove(0);
            market.store.resolve(&item, Resolution::Cancelled, "closed by hand").unwrap();
        },
    ];
    for remedy in remedies {
        let market = Market::new(&[Fault::None, Fault::Refused(Verdict::RateLimited)]);
        finish(market.start(secs(30)).place("stop", stop())).unwrap();
        let missing = trail(&market.start(secs(30)));
        let look_ups = market.book().look_ups;
        let needs_attention =
            || market.store.journal_items().unwrap().iter().any(|item| item.needs_attention);
        assert_eq!((missing.state(), needs_attention()), (NotPlaced, true));
        assert_eq!(finish(market.start(secs(30)).reconcile()).unwrap(), [missing]);
        assert_eq!(market.book().look_ups, look_ups);
        remedy(&market);
        assert!(!needs_attention());
    }
}

#[test]
fn a_stop_is_placed_and_trailed_while_an_entry_on_its_position_is_in_doubt() {
    let market = Market::new(&[Fault::LostRequest]);
    let orders = market.start(Duration::ZERO);
    assert_eq!(finish(orders.place("entry", buy())).unwrap().state(), Pending);
    assert_eq!(finish(orders.place("stop", stop())).unwrap().state(), Open);
    let trailed = trail(&orders);
    assert_eq!((trailed.state(), trailed.request().trigger_price()), (Open, Some(95.into())));
}

#[test]
fn bad_stops_and_edits_are_refused_before_anything_is_sent() {
    let market = quoting(true, &[Fault::None, Fault::None, Fault::None, Fault::LostRequest]);
    let orders = market.start(Duration::ZERO);
    move_to(&orders, 101);
    for (operation, request) in [("market", buy()), ("stop", stop()), ("lost", bid())] {
        finish(orders.place(operation, request)).unwrap();
    }
    let (edit, one) = (OrderEdit::new, Decimal::ONE);
    let untriggered = OrderRequest::new("BTCUSDT", Side::Sell, "stop_loss", one);
    for (result, kind, cause) in [
        (finish(orders.place("x", untriggered)), ErrorKind::Invalid, "needs a trigger price"),
        (
            finish(orders.place("x", bid().with_trigger_price(one))),
            ErrorKind::Invalid,
            "takes no trigger price",
        ),
        (
            finish(orders.place("stop", stop().with_trigger_price(one))),
            ErrorKind::OrderConflict,
            "triggered at 90, not",
        ),
        (finish(orders.edit("none", "1", edit().with_price(one))), ErrorKind::Invalid, "no operation `none`"),
        (finish(orders.edit("bid", "", edit().with_price(one))), ErrorKind::Invalid, "edit's id is empty"),
        (finish(orders.edit("bid", "1", edit())), ErrorKind::Invalid, "an edit needs"),
        (finish(orders.edit("bid", "1", edit().with_price(-one))), ErrorKind::Invalid, "above zero"),
        (
            finish(orders.edit("bid", "1", edit().with_trigger_price(one))),
            ErrorKind::Invalid,
            "no trigger price",
        ),
        (finish(orders.edit("stop", "1", edit().with_price(one))), ErrorKind::Invalid, "no price"),
        (finish(orders.edit("market", "1", edit().with_amount(one))), ErrorKind::Invalid, "a market order"),
        (
            finish(orders.edit("bid", "101", edit().with_price(one))),
            ErrorKind::OrderConflict,
            "price 101, not price 1",
        ),
        (finish(orders.edit("lost", "1", edit().with_price(one))), ErrorKind::Unsettled, "until it settles"),
    ] {
        let error = result.unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(cause), "{error}");
    }
    assert_eq!(market.book().sent, 5);
}

/// An adapter with only the methods that every adapter must have.
struct Plain(Market);

impl Adapter for Plain {
    fn capabilities(&self) -> Capabilities {
        Capabilities::new("market")
    }

    async fn place(&self, errand: &Errand) -> Result<Sighting, Setback> {
        self.0.place(errand).await
    }

    async fn cancel(&self, errand: &Errand) -> Result<Sighting, Setback> {
        self.0.cancel(errand).await
    }

    async fn look_up(&self, errand: &Errand) -> Result<Sighting, Setback> {
        self.0.look_up(errand).await
    }
}

#[test]
fn an_adapter_refuses_the_stops_batches_and_edits_that_it_lacks() {
    let market = Market::new(&[]);
    let orders =
        finish(Orders::builder(Plain(market.clone()), Store::memory()).clock(&market.clock).start()).unwrap();
    finish(orders.place("bid", bid())).unwrap();
    for (error, cause) in [
        (finish(orders.place("stop", stop())).unwrap_err(), "no order type `stop_loss`"),
        (finish(orders.place_batch([("a", bid())])).unwrap_err(), "cannot place BTCUSDT orders in a batch"),
        (finish(orders.edit("bid", "1", OrderEdit::new().with_price(PART))).unwrap_err(), "cannot edit"),
    ] {
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(cause), "{error}");
    }
    assert_eq!((at_venue(&market), market.book().sent), (vec![(Open, 100)], 1));
}

/// Leaves a plain order, a stop, a replaced order, and an amendment and a replacement in doubt.
fn fill(market: &Market) {
    let builder =
        Orders::builder(market.clone(), market.store.clone()).keep_finished(secs(100 * 365 * 86_400));
    let orders = finish(builder.timeout(Duration::ZERO).clock(&market.clock).start()).unwrap();
    let batch =
        [("stop", stop()), ("replaced", stop()), ("replacing", stop()), ("bid", bid()), ("plain", bid())];
    finish(orders.place_batch(batch)).unwrap();
    let trail = |operation| {
        finish(orders.edit(operation, "1", OrderEdit::new().with_trigger_price(95.into()))).unwrap()
    };
    market.trade(1, PART);
    trail("replaced");
    market.book().are_look_ups_down = true;
    market.book().cancel_faults.push_back(Fault::LostReply);
    trail("replacing");
    market.book().faults.push_back(Fault::LostReply);
    move_to(&orders, 101);
    market.book().are_look_ups_down = false;
}

#[test]
fn this_build_goes_on_from_the_stored_stops_and_edits_and_leaves_plain_orders_in_format_1() {
    let folder = tempfile::tempdir().unwrap();
    let [written, stored] = ["written.json", "stored.json"].map(|name| folder.path().join(name));
    let mut market = Market::new(&[]);
    market.store = Store::open(&format!("json:{}", written.display())).unwrap();
    fill(&market);
    let journal: serde_json::Value = serde_json::from_slice(&std::fs::read(&written).unwrap()).unwrap();
    let format =
        |operation: &str| journal["entries"][format!("order/{operation}")]["record"]["format"].as_u64();
    assert_eq!(["plain", "stop", "bid"].map(format), [Some(1), Some(2), Some(2)]);

    std::fs::write(&stored, include_str!("../fixtures/stops-and-edits-2.json")).unwrap();
    market.store = Store::open(&format!("json:{}", stored.display())).unwrap();
    let (orders, sent) = (market.start(secs(30)), market.book().sent);
    assert_eq!(finish(orders.place("stop", stop())).unwrap().client_id(), market.book().orders[0].client_id);
    assert_eq!(standing(&move_to(&orders, 101)), (Open, 101));
    for (operation, filled) in [("replaced", PART), ("replacing", Decimal::ZERO)] {
        let order =
            finish(orders.edit(operation, "1", OrderEdit::new().with_trigger_price(95.into()))).unwrap();
        assert_eq!(
            (order.state(), order.request().trigger_price(), order.filled()),
            (Open, Some(95.into()), filled)
        );
    }
    assert_eq!(market.book().sent, sent + 1);
}
