//! When the hook searches for a lost order: within the bot's call, and in the background.

use tidegate::Call;
use tidegate_core::Span;
use tidegate_core::journal::{Miss, OrderKind, Placement, SearchPlan};

use crate::watch_rig::{Journal, futures, placement, spot};

/// When each round begins, in milliseconds after the send, if look-ups take no time.
fn rounds(mut plan: SearchPlan, is_answered: bool) -> Vec<i64> {
    let (mut began, mut elapsed) = (Vec::new(), Span(0));
    while let Some(round) = plan.next_round(elapsed, is_answered) {
        elapsed = elapsed + round.pause;
        began.push(elapsed.0 / 1_000);
    }
    began
}

fn kraken() -> Placement {
    let body = "pair=XBTUSD&type=buy&ordertype=market&volume=1&cl_ord_id=a";
    placement("kraken", Call::post("/0/private/AddOrder").body(body))
}

#[test]
fn an_entry_is_searched_for_until_just_after_its_request_has_expired() {
    for (window, if_missed, if_unanswered) in
        [(5_000, 10_000, 10_000), (30_000, 15_000, 35_000), (600_000, 15_000, 35_000)]
    {
        let plan = || SearchPlan::until_expiry(&spot(&format!("recvWindow={window}")), false);
        assert_eq!(rounds(plan(), true)[..3], [0, 500, 1_500]);
        assert_eq!(
            [true, false].map(|is_answered| rounds(plan(), is_answered).pop()),
            [Some(if_missed), Some(if_unanswered)]
        );
    }
    for is_answered in [true, false] {
        assert_eq!(rounds(SearchPlan::until_expiry(&kraken(), true), is_answered), [0, 15_000]);
    }
}

#[test]
fn any_other_order_is_searched_for_within_a_second_and_less_while_tries_keep_failing() {
    for (kind, at_first, later) in [
        (OrderKind::PossibleExit, &[0, 500][..], &[0][..]),
        (OrderKind::Exit, &[0, 500], &[0]),
        (OrderKind::ReduceOnly, &[0], &[]),
    ] {
        let plan = |has_just_failed| SearchPlan::brief(kind, Span(0), false, has_just_failed);
        assert_eq!([rounds(plan(false), false), rounds(plan(true), false)], [at_first, later], "{kind:?}");
    }
    let plan =
        |has_just_failed| SearchPlan::until_hold_ends(&futures("recvWindow=60000"), Span(0), has_just_failed);
    assert_eq!([false, true].map(|again| rounds(plan(again), false).pop()), [Some(12_500), Some(0)]);
}

/// The seconds at which a process that asks every second gets to search, if each search misses.
fn background(order: &Placement, is_costly: bool) -> Vec<i64> {
    let (mut journal, mut searches) = (Journal::lose(order), Vec::new());
    while let [doubt] = &journal.doubts()[..] {
        if journal.run(|txn| doubt.claim_search(txn, is_costly)) {
            assert!(!journal.run(|txn| doubt.claim_search(txn, is_costly)), "a second process got it too");
            journal.run(|txn| doubt.record_miss(txn, Miss { began: txn.now, venue_time: None }));
            searches.push(journal.seconds);
        }
        journal.seconds += 1;
        assert!(journal.seconds < 1_000);
    }
    searches
}

#[test]
fn the_background_search_slows_down_and_ends_as_soon_as_a_miss_is_proof() {
    assert_eq!(
        background(&spot("newClientOrderId=a"), false),
        [2, 3, 4, 5, 7, 9, 12, 15, 19, 24, 30, 38, 45]
    );
    // Kraken's requests have no expiry.
    assert_eq!(background(&kraken(), true), [30, 150]);
}

#[test]
fn the_first_background_search_after_a_day_is_the_last_and_the_order_stays_in_doubt() {
    let mut journal = Journal::lose(&kraken());
    let searched = [23, 60, 61].map(|hours| {
        journal.seconds = hours * 3_600;
        let doubt = journal.doubts().remove(0);
        journal.run(|txn| doubt.claim_search(txn, false))
    });
    assert_eq!(searched, [true, true, false]);
}
