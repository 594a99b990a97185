//! `Orders`, one rule at a time.

use std::task::{Context, Waker};

use tidegate::adapter::{Adapter, Capabilities, Errand, IdFormat, Setback, Sighting};
use tidegate::{Decimal, ErrorKind, OrderRequest, OrderState, Orders, Side, Store, Verdict};
use tidegate_core::journal::Resolution;

use crate::market::{Fault, LAG, Market, REMEMBERS, bid, buy};
use crate::{finish, secs};

fn place(orders: &Orders<Market>, operation: &str, request: OrderRequest) -> OrderState {
    finish(orders.place(operation, request)).unwrap().state()
}

fn refusal(orders: &Orders<Market>, operation: &str, request: OrderRequest) -> (ErrorKind, String) {
    let error = finish(orders.place(operation, request)).unwrap_err();
    (error.kind(), error.to_string())
}

#[test]
fn an_operation_asked_for_again_is_not_sent_again() {
    let market = Market::new(&[]);
    let first = finish(market.start(secs(30)).place("op", buy())).unwrap();
    let same = OrderRequest::market("BTCUSDT", Side::Buy, "0.0100".parse().unwrap());
    let again = finish(market.start(secs(30)).place("op", same)).unwrap();

    assert_eq!(
        (first.state(), first.filled(), first.order_id()),
        (OrderState::Filled, Decimal::new(1, 2), Some("1"))
    );
    assert_eq!((again, market.book().sent), (first, 1));
}

#[test]
fn the_same_operation_with_other_contents_is_a_conflict() {
    let market = Market::new(&[]);
    let orders = market.start(secs(30));
    place(&orders, "op", buy());
    let (kind, message) = refusal(&orders, "op", OrderRequest::market("BTCUSDT", Side::Buy, Decimal::TWO));
    assert_eq!(kind, ErrorKind::OrderConflict);
    assert!(message.contains("amount 0.01, not 2"), "{message}");
    assert_eq!(refusal(&orders, "op", buy().with_param("timeInForce", "IOC")).0, ErrorKind::OrderConflict);
    assert_eq!(market.book().sent, 1);
}

#[test]
fn a_senseless_order_is_refused_before_anything_is_stored_or_sent() {
    let market = Market::new(&[]);
    let orders = market.start(secs(30));
    for (operation, request, cause) in [
        (" ", buy(), "id is empty"),
        ("op", OrderRequest::new("BTCUSDT", Side::Buy, "trailing", Decimal::ONE), "no order type `trailing`"),
        ("op", OrderRequest::new("BTCUSDT", Side::Buy, "limit", Decimal::ONE), "needs a price"),
        ("op", OrderRequest::market("BTCUSDT", Side::Buy, Decimal::ZERO), "above zero"),
        ("op", bid().with_price(Decimal::NEGATIVE_ONE), "above zero"),
        ("op", OrderRequest::market("", Side::Buy, Decimal::ONE), "symbol is empty"),
    ] {
        let (kind, message) = refusal(&orders, operation, request);
        assert!(kind == ErrorKind::Invalid && message.contains(cause), "{message}");
    }
    assert_eq!((market.book().sent, finish(orders.get("op")).unwrap()), (0, None));
}

#[test]
fn an_early_not_found_settles_nothing() {
    let market = Market::new(&[Fault::LostReply]);
    market.book().lag = secs(3);
    assert_eq!(place(&market.start(secs(2)), "op", buy()), OrderState::Pending);
    assert_eq!(place(&market.start(secs(30)), "op", buy()), OrderState::Filled);
    assert_eq!(market.book().sent, 1);
}

#[test]
fn a_lost_request_is_not_placed_once_it_has_expired_and_only_the_caller_sends_it_again() {
    let market = Market::new(&[Fault::LostRequest]);
    let (orders, start) = (market.start(secs(120)), market.clock.now());
    assert_eq!(place(&orders, "op", buy()), OrderState::NotPlaced);
    assert_eq!(market.clock.now().duration_since(start).unwrap(), secs(10 + 5) + LAG);
    finish(orders.reconcile()).unwrap();
    assert_eq!(market.book().sent, 1);
    assert_eq!(place(&orders, "op", buy()), OrderState::Filled);
}

#[test]
fn an_order_that_turns_up_after_it_was_found_absent_is_not_sent_again() {
    for is_streamed in [false, true] {
        let market = Market::new(&[Fault::LostReply]);
        market.book().lag = LAG * 3;
        let orders = market.start(secs(120));
        let order = finish(orders.place("op", buy())).unwrap();
        assert_eq!(order.state(), OrderState::NotPlaced);
        match is_streamed {
            true => drop(finish(orders.observe(order.client_id(), Sighting::filled())).unwrap()),
            false => market.clock.advance(LAG * 2),
        }
        assert_eq!((place(&orders, "op", buy()), market.book().sent), (OrderState::Filled, 1));
    }
}

#[test]
fn an_order_that_was_found_absent_is_not_sent_again_while_it_cannot_be_looked_up() {
    let market = Market::new(&[Fault::LostRequest]);
    let orders = market.start(secs(120));
    assert_eq!(place(&orders, "op", buy()), OrderState::NotPlaced);
    market.book().are_look_ups_down = true;
    let (kind, message) = refusal(&orders, "op", buy());
    assert!(kind == ErrorKind::Unsettled && message.ends_with("down"), "{message}");
    market.book().are_look_ups_down = false;
    assert_eq!((place(&orders, "op", buy()), market.book().sent), (OrderState::Filled, 2));
}

#[test]
fn a_stream_reaches_an_absent_or_rejected_order_in_any_process() {
    let refused = Fault::Refused;
    for (faults, state) in [
        (&[Fault::LostRequest][..], OrderState::NotPlaced),
        (&[Fault::LostRequest, refused(Verdict::RateLimited)], OrderState::NotPlaced),
        (&[refused(Verdict::Permanent)], OrderState::Rejected),
    ] {
        let market = Market::new(faults);
        let sender = market.start(secs(120));
        let order =
            faults.iter().map(|_| finish(sender.place("op", buy())).unwrap()).reduce(|_, last| last).unwrap();
        assert_eq!(order.state(), state);
        let other = market.start(secs(0));
        let observe = |id| finish(other.observe(id, Sighting::filled())).unwrap().map(|order| order.state());
        assert_eq!(["", "\0", "someone else's"].map(observe), [None; 3]);
        assert_eq!([order.client_id(); 2].map(observe), [Some(OrderState::Filled), None]);
        assert_eq!(place(&sender, "op", buy()), OrderState::Filled);
    }
}

#[test]
fn a_second_key_of_the_account_waits_for_an_order_that_is_just_out() {
    let market = Market::new(&[Fault::Refused(Verdict::RateLimited)]);
    let mut rotated = market.clone();
    rotated.key = "another key".to_owned();
    let (first, second) = (market.start(secs(30)), rotated.start(secs(30)));
    let mut placement = Box::pin(first.place("op", buy()));
    let mut replaying = Box::pin(second.place("op", buy()));
    let context = &mut Context::from_waker(Waker::noop());
    assert!(placement.as_mut().poll(context).is_pending());
    assert!((0..10).all(|_| replaying.as_mut().poll(context).is_pending()));
    assert_eq!(
        [finish(placement), finish(replaying)].map(|order| order.unwrap().state()),
        [OrderState::NotPlaced; 2]
    );
}

#[test]
fn a_cancel_that_overtakes_its_order_is_sent_again_when_the_reply_comes() {
    let market = Market::new(&[]);
    let orders = market.start(secs(0));
    let mut placement = Box::pin(orders.place("op", bid()));
    assert!(placement.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    assert_eq!(finish(orders.cancel("op")).unwrap().state(), OrderState::Pending);
    assert_eq!(finish(placement).unwrap().state(), OrderState::Cancelled);
}

#[test]
fn a_cancel_that_fails_is_sent_again_without_waiting_for_a_look_up() {
    let market = Market::new(&[]);
    let orders = market.start(secs(30));
    place(&orders, "op", bid());
    market.book().failing_cancels = [Verdict::Ambiguous, Verdict::Transient].into();
    assert_eq!(
        (finish(orders.cancel("op")).unwrap().state(), market.book().look_ups),
        (OrderState::Cancelled, 0)
    );
}

#[test]
fn a_cancel_that_stays_unclear_is_settled_by_a_look_up() {
    let market = Market::new(&[]);
    let orders = market.start(secs(30));
    place(&orders, "op", bid());
    market.book().orders[0].state = OrderState::Filled;
    market.book().failing_cancels = [Verdict::Ambiguous; 100].into();
    assert_eq!(finish(orders.cancel("op")).unwrap().state(), OrderState::Filled);
}

#[test]
fn not_found_proves_nothing_once_a_cancel_may_have_met_the_order() {
    for (cancel, state) in
        [(Verdict::Ambiguous, OrderState::Unknown), (Verdict::NotFound, OrderState::NotPlaced)]
    {
        let market = Market::new(&[Fault::LostRequest]);
        place(&market.start(secs(0)), "op", bid());
        market.book().failing_cancels = [cancel].into();
        assert_eq!(finish(market.start(secs(300)).cancel("op")).unwrap().state(), state);
    }
}

#[test]
fn a_clock_that_jumps_ahead_does_not_make_not_found_count() {
    let market = Market::new(&[Fault::Late(secs(10))]);
    let orders = market.start(secs(1));
    place(&orders, "op", bid());
    market.step_the_bots_clock(secs(45));
    assert_eq!(finish(orders.look_up("op")).unwrap().unwrap().state(), OrderState::Pending);
}

#[test]
fn not_found_proves_nothing_with_no_expiry_or_once_the_venue_has_forgotten() {
    let mut market = Market::new(&[Fault::LostRequest]);
    market.has_expiry = false;
    assert_eq!(place(&market.start(secs(120)), "op", buy()), OrderState::Unknown);

    let market = Market::new(&[Fault::LostReply]);
    market.book().are_look_ups_down = true;
    place(&market.start(secs(0)), "op", buy());
    market.clock.advance(REMEMBERS * 2);
    market.book().are_look_ups_down = false;
    let order = finish(market.start(secs(30)).place("op", buy())).unwrap();
    assert_eq!(order.state(), OrderState::Unknown);
    assert!(order.reason().unwrap().contains("no longer remembers"), "{order:?}");
    assert_eq!(market.book().sent, 1);
}

#[test]
fn a_sure_failure_is_never_in_doubt() {
    for (verdict, state) in [
        (Verdict::Permanent, OrderState::Rejected),
        (Verdict::RateLimited, OrderState::NotPlaced),
        (Verdict::Auth, OrderState::NotPlaced),
        (Verdict::ClockSkew, OrderState::NotPlaced),
    ] {
        let market = Market::new(&[Fault::Refused(verdict)]);
        let orders = market.start(secs(30));
        assert_eq!(place(&orders, "op", buy()), state);
        let again = if state == OrderState::Rejected { state } else { OrderState::Filled };
        assert_eq!(place(&orders, "op", buy()), again);
    }
}

#[test]
fn a_duplicate_id_is_never_called_not_placed() {
    let market = Market::new(&[Fault::Refused(Verdict::Duplicate)]);
    assert_eq!(place(&market.start(secs(300)), "op", buy()), OrderState::Unknown);
}

#[test]
fn an_unsettled_operation_holds_up_its_position_in_every_process_but_no_exit() {
    let market = Market::new(&[Fault::LostRequest]);
    place(&market.start(secs(1)), "first", buy());
    let other = market.start(secs(1));

    let (kind, message) = refusal(&other, "second", buy());
    assert!(kind == ErrorKind::Unsettled && message.contains("`first`"), "{message}");
    assert_eq!(place(&other, "exit", buy().reduce_only()), OrderState::Filled);
    assert_eq!(place(&other, "elsewhere", buy().with_position("hedge")), OrderState::Filled);
    // With the time to wait, it settles the first and goes.
    assert_eq!(place(&market.start(secs(120)), "second", buy()), OrderState::Filled);
}

#[test]
fn an_unsettled_operation_holds_a_possible_exit_only_briefly_even_if_it_never_settles() {
    let market = Market::new(&[Fault::LostRequest]);
    market.book().are_look_ups_down = true;
    let began = market.clock.now();
    place(&market.start(secs(1)), "first", buy());
    assert_eq!(refusal(&market.start(secs(1)), "close", buy().possible_exit()).0, ErrorKind::Unsettled);
    assert_eq!(place(&market.start(secs(30)), "close", buy().possible_exit()), OrderState::Filled);
    assert_eq!(market.clock.now().duration_since(began).unwrap(), secs(13));
}

#[test]
fn the_search_for_a_lost_exit_takes_a_second_unless_the_caller_sets_a_timeout() {
    let market = Market::new(&[Fault::LostRequest, Fault::LostRequest]);
    let usual =
        finish(Orders::builder(market.clone(), market.store.clone()).clock(&market.clock).start()).unwrap();
    for (orders, operation, seconds) in [(usual, "usual", 1), (market.start(secs(9)), "patient", 9)] {
        let began = market.clock.now();
        assert_eq!(place(&orders, operation, buy().reduce_only()), OrderState::Pending);
        assert_eq!(market.clock.now().duration_since(began).unwrap(), secs(seconds));
    }
}

#[test]
fn an_exit_that_was_proven_absent_is_sent_again_though_look_ups_fail() {
    let market = Market::new(&[Fault::LostRequest]);
    assert_eq!(place(&market.start(secs(120)), "exit", buy().exit()), OrderState::NotPlaced);
    market.book().are_look_ups_down = true;
    assert_eq!(place(&market.start(secs(1)), "exit", buy().exit()), OrderState::Filled);
}

#[test]
fn open_orders_do_not_hold_up_their_position() {
    let orders = Market::new(&[]).start(secs(0));
    assert_eq!(["a", "b"].map(|operation| place(&orders, operation, bid())), [OrderState::Open; 2]);
}

#[test]
fn an_order_in_doubt_is_cancelled_when_it_turns_up_even_after_a_restart() {
    let market = Market::new(&[Fault::Late(secs(5))]);
    let orders = market.start(secs(1));
    place(&orders, "op", bid());
    assert_eq!(finish(orders.cancel("op")).unwrap().state(), OrderState::Pending);

    market.clock.advance(secs(5));
    let order = finish(market.start(secs(1)).get("op")).unwrap().unwrap();
    assert_eq!(
        (order.state(), market.book().orders[0].state),
        (OrderState::Cancelled, OrderState::Cancelled)
    );
}

#[test]
fn stream_events_settle_an_order_and_never_take_it_back() {
    let market = Market::new(&[Fault::LostReply]);
    market.book().are_look_ups_down = true;
    let id = finish(market.start(secs(0)).place("op", bid())).unwrap().client_id().to_owned();
    let orders = market.start(secs(0));
    let observe = |sighting| {
        finish(orders.observe(&id, sighting)).unwrap().map(|order| (order.state(), order.filled()))
    };

    let some = Decimal::new(4, 3);
    assert_eq!(observe(Sighting::open().with_filled(some)), Some((OrderState::Open, some)));
    assert_eq!(observe(Sighting::open().with_filled(Decimal::ZERO)), Some((OrderState::Open, some)));
    assert_eq!(observe(Sighting::filled()), Some((OrderState::Filled, Decimal::new(1, 2))));
    assert_eq!(observe(Sighting::open()), None);
    assert_eq!(finish(orders.get("op")).unwrap().unwrap().state(), OrderState::Filled);
}

#[test]
fn periodic_rounds_come_to_every_open_order() {
    let market = Market::new(&[]);
    let orders = market.start(secs(0));
    (0..14).for_each(|number| _ = place(&orders, &number.to_string(), bid()));
    market.book().orders.iter_mut().for_each(|order| order.state = OrderState::Filled);

    let (start, mut rounds) = (market.clock.now(), Box::pin(orders.keep_reconciled(secs(30))));
    while market.clock.now() < start + secs(4 * 30) {
        let _ = rounds.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    }
    assert_eq!(market.store.journal_items().unwrap().len(), 0);
}

#[test]
fn another_accounts_not_found_settles_nothing_and_its_order_is_not_ours() {
    let market = Market::new(&[Fault::LostReply]);
    market.book().are_look_ups_down = true;
    let ours = market.start(secs(0));
    place(&ours, "op", buy());
    market.book().are_look_ups_down = false;
    market.clock.advance(secs(50));

    let mut theirs = market.clone();
    theirs.key = "another account".to_owned();
    assert_eq!(refusal(&theirs.start(secs(30)), "op", buy()).0, ErrorKind::OrderConflict);
    assert_eq!((place(&ours, "op", buy()), market.book().sent), (OrderState::Filled, 1));
}

#[test]
fn an_operator_settles_an_unknown_order_but_not_while_it_may_still_land() {
    let market = Market::new(&[Fault::LostRequest]);
    // The operator's clock is the real one, so the order has to be from the past.
    market.clock.set_wall_clock(std::time::SystemTime::now() - secs(3_600));
    market.book().are_look_ups_down = true;
    let orders = market.start(secs(300));
    assert_eq!(place(&orders, "op", buy()), OrderState::Unknown);
    let resolve = |how| market.store.resolve(&market.store.journal_item("op").unwrap(), how, "by me");

    assert!(
        resolve(Resolution::Retry).unwrap_err().to_string().contains("open, filled, cancelled, not_placed")
    );
    resolve(Resolution::NotPlaced).unwrap();
    assert!(
        market
            .store
            .journal_item("op")
            .unwrap()
            .history
            .last()
            .unwrap()
            .text
            .contains("resolved as not_placed by me")
    );

    market.clock.set_wall_clock(std::time::SystemTime::now() + secs(60));
    market.book().faults.push_back(Fault::LostRequest);
    place(&market.start(secs(0)), "op", buy());
    assert!(resolve(Resolution::NotPlaced).unwrap_err().to_string().contains("can still be executed"));
}

#[test]
fn client_ids_are_stable_and_have_the_form_that_the_adapter_declares() {
    struct Declares(IdFormat);
    impl Adapter for Declares {
        fn capabilities(&self) -> Capabilities {
            Capabilities::new("venue").id_format(self.0)
        }
        async fn place(&self, _: &Errand) -> Result<Sighting, Setback> {
            Ok(Sighting::filled())
        }
        async fn cancel(&self, errand: &Errand) -> Result<Sighting, Setback> {
            self.place(errand).await
        }
        async fn look_up(&self, errand: &Errand) -> Result<Sighting, Setback> {
            self.place(errand).await
        }
    }
    let clock = tidegate::ManualClock::new();
    let start = |format| finish(Orders::builder(Declares(format), Store::memory()).clock(&clock).start());
    let id =
        |format| finish(start(format).unwrap().place("signal-42", buy())).unwrap().client_id().to_owned();

    // A later version must find the orders of an earlier one.
    let ids = ["tg7qerq71z26t3st3b", "7356277316221363", "77e8771f-26a3-49a3-8b2b-3ffc71686124"];
    assert_eq!([IdFormat::Text(36), IdFormat::Digits(16), IdFormat::Uuid].map(id), ids);
    assert_eq!(start(IdFormat::Text(8)).map(drop).unwrap_err().kind(), ErrorKind::Config);
}
