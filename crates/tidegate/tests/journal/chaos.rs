//! Seeded runs in which requests and replies are lost, orders land late, look-ups lag and forget, and processes die.
//! The bots place plain orders, stops and batches, edit some of them and cancel others, while the market fills them.

mod unchanged_bot;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::Duration;

use tidegate::{Decimal, ErrorKind, Order, OrderEdit, OrderRequest, OrderState, Orders, Verdict};

use crate::market::{Action, Fault, Market, REMEMBERS, bid, buy, stop};
use crate::{finish, secs};

const OPERATIONS_PER_SEED: usize = 25;
const PROCESSES: usize = 3;
const EDITS_PER_ORDER: i64 = 2;
/// The operations that a bot places with one call.
const JOBS: [Range<usize>; 17] = [
    0..1,
    1..2,
    2..3,
    3..4,
    4..5,
    5..10,
    10..11,
    11..12,
    12..13,
    13..14,
    14..15,
    15..20,
    20..21,
    21..22,
    22..23,
    23..24,
    24..25,
];

type Task = Pin<Box<dyn Future<Output = ()>>>;
type Counts = BTreeMap<&'static str, usize>;

/// 400 make 10,000 operations, besides their edits.
fn seeds() -> u64 {
    std::env::var("TIDEGATE_TEST_SEEDS").map_or(24, |count| count.parse().unwrap())
}

fn poll(task: &mut Task) -> bool {
    task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

/// Pairs of operations share a position.
fn request(number: usize) -> OrderRequest {
    [bid(), buy(), stop(), bid()][number % 4].clone().with_position((number / 2).to_string())
}

/// The order as its edit number `step` leaves it. Each step has its own price, and the second doubles the amount.
fn edited(number: usize, step: i64) -> OrderRequest {
    let original = request(number);
    let amount = original.amount() * Decimal::from(step.max(1));
    let order = OrderRequest::new(original.symbol(), original.side(), original.order_type(), amount);
    match (original.price(), original.trigger_price()) {
        (Some(price), _) => order.with_price(price + Decimal::from(step)),
        (_, Some(price)) => order.with_trigger_price(price + Decimal::from(step)),
        _ => order,
    }
}

fn edit(number: usize, step: i64) -> OrderEdit {
    let (order, edit) = (edited(number, step), OrderEdit::new());
    let edit = edit.with_amount(order.amount());
    match order.trigger_price() {
        Some(price) => edit.with_trigger_price(price),
        None => edit.with_price(order.price().unwrap()),
    }
}

fn steps(number: usize) -> std::ops::RangeInclusive<i64> {
    1..=if number % 4 >= 2 { EDITS_PER_ORDER } else { 0 }
}

fn level(request: &OrderRequest) -> Option<Decimal> {
    request.price().or(request.trigger_price())
}

/// A bot that wants its orders, and asks again whenever it is told that one was not placed or an edit not applied.
/// After a crash it starts again from its first call.
fn bot(orders: Orders<Market>, job: Range<usize>) -> Task {
    let is_absent = |order: &Order| order.state() == OrderState::NotPlaced;
    Box::pin(async move {
        if job.len() == 1 {
            let operation = job.start.to_string();
            while orders.place(&operation, request(job.start)).await.is_ok_and(|order| is_absent(&order)) {}
        } else {
            // An entry that its position holds up is `not_placed` too, and that can last for the rest of the run.
            for _ in 0..8 {
                let batch = job.clone().map(|number| (number.to_string(), request(number)));
                if !orders.place_batch(batch).await.unwrap().iter().any(is_absent) {
                    break;
                }
            }
        }
        for number in job {
            let operation = number.to_string();
            for step in steps(number) {
                for _ in 0..4 {
                    match orders.edit(&operation, &step.to_string(), edit(number, step)).await {
                        Ok(order) if is_absent(&order) => {}
                        Ok(order) if order.state() == OrderState::Open && order.reason().is_some() => {}
                        Ok(_) => break,
                        Err(error) => {
                            assert!(
                                matches!(error.kind(), ErrorKind::Unsettled | ErrorKind::Invalid),
                                "{error}"
                            );
                            break;
                        }
                    }
                }
            }
            if number.is_multiple_of(6) {
                let _ = orders.cancel(&operation).await;
            }
        }
    })
}

/// Counts the orders that were placed beside another of their operation or after it had filled, or else the placements
/// and edits that were executed twice. One duplicate can be both.
fn duplicates(market: &Market) -> usize {
    let book = market.book();
    let distinct: HashSet<_> =
        book.executed.iter().map(|(operation, order)| (operation, level(order))).collect();
    book.second_orders.max(book.executed.len() - distinct.len())
}

/// Once the faults have stopped: every order at the venue is in the journal, and the journal is true or says unknown.
fn settle_and_check(market: &Market, context: &str) -> Counts {
    market.book().dice = None;
    market.clock.advance(market.book().clock_error + secs(200));
    let orders = market.start(secs(30));
    for _ in 0..2 {
        market.clock.advance(secs(30));
        finish(orders.reconcile()).unwrap();
    }
    assert_eq!(duplicates(market), 0, "{context}");
    let (mut states, mut known, book) = (Counts::new(), 0, market.book());
    let doubts: Vec<String> = market.store.journal_items().unwrap().into_iter().map(|case| case.id).collect();
    for number in 0..OPERATIONS_PER_SEED {
        let Some(order) = finish(orders.get(&number.to_string())).unwrap() else { continue };
        let at_venue: Vec<_> =
            book.orders.iter().filter(|placed| placed.operation == order.operation()).collect();
        let context = format!("{context}: {order:#?} {at_venue:#?}");
        let mut traded = Decimal::ZERO;
        for placed in &at_venue {
            let step =
                level(&placed.request).unwrap_or_default() - level(&request(number)).unwrap_or_default();
            let whole = edited(number, step.try_into().unwrap()).amount();
            assert_eq!(traded + placed.request.amount(), whole, "an order is not for the rest; {context}");
            traded += placed.filled;
        }
        let latest = at_venue.last().filter(|placed| placed.client_id == order.client_id());
        match (order.state(), latest) {
            (OrderState::Unknown, _) => assert!(doubts.iter().any(|id| id == order.operation()), "{context}"),
            (OrderState::NotPlaced | OrderState::Cancelled, None) => {
                assert!(at_venue.iter().all(|placed| placed.state == OrderState::Cancelled), "{context}");
                assert_eq!(order.filled(), traded, "{context}");
            }
            (state, latest) => {
                assert_eq!(latest.map(|placed| placed.state), Some(state), "{context}");
                if state != OrderState::Cancelled {
                    let truth = (level(&latest.unwrap().request), traded);
                    assert_eq!((level(order.request()), order.filled()), truth, "{context}");
                }
            }
        }
        known += at_venue.len();
        *states.entry(order.state().as_str()).or_default() += 1;
    }
    assert_eq!(known, book.orders.len(), "{context}: an order that the journal does not know");
    states
}

/// Venues differ in whether they amend in place, and in whether their replies say what a request did.
fn market_of(seed: u64) -> Market {
    let mut market = Market::new(&[]);
    market.amends = !seed.is_multiple_of(3);
    market.book().only_acknowledges = seed.is_multiple_of(2);
    market.book().dice = Some(fastrand::Rng::with_seed(seed));
    market
}

/// Fills all or a part of one of the latest orders.
fn trade(market: &Market, dice: &mut fastrand::Rng) {
    let at = market.book().orders.len().saturating_sub(dice.usize(1..6));
    market.trade(at, if dice.bool() { Decimal::new(1, 3) } else { Decimal::ONE });
}

/// Gives the number of crashes.
fn run(market: &Market, dice: &mut fastrand::Rng) -> usize {
    let start = || market.start(secs(45));
    let mut processes: Vec<_> = (0..PROCESSES).map(|_| (start(), Vec::<(usize, Task)>::new())).collect();
    let (mut next, mut crashes) = (0, 0);
    while next < JOBS.len() || processes.iter().any(|(_, tasks)| !tasks.is_empty()) {
        let (orders, tasks) = &mut processes[dice.usize(..PROCESSES)];
        match dice.u32(..1_000) {
            0..10 if !tasks.is_empty() => {
                let wanted: Vec<usize> = tasks.drain(..).map(|(job, _)| job).collect();
                market.clock.advance(if dice.u8(..40) == 0 {
                    REMEMBERS
                } else {
                    Duration::from_millis(dice.u64(..5_000))
                });
                *orders = start();
                tasks.extend(wanted.into_iter().map(|job| (job, bot(orders.clone(), JOBS[job].clone()))));
                crashes += 1;
            }
            // Every process stalls, wherever it is.
            15..20 => market.clock.advance(secs(dice.u64(..60))),
            20 => market.step_the_bots_clock(secs(dice.u64(..120))),
            21..36 => trade(market, dice),
            // Half of the jobs are wanted by two bots at once.
            _ if tasks.is_empty() && next < JOBS.len() => {
                tasks.push((next, bot(orders.clone(), JOBS[next].clone())));
                next += usize::from(dice.bool());
            }
            _ => tasks.retain_mut(|(_, task)| !poll(task)),
        }
    }
    crashes
}

/// What the bots of one run ask for, and what the venue has executed of it.
fn kinds(market: &Market) -> Counts {
    let (book, numbers) = (market.book(), 0..OPERATIONS_PER_SEED);
    let operations: HashSet<_> = book.orders.iter().map(|order| &order.operation).collect();
    Counts::from([
        ("stops", numbers.clone().filter(|number| request(*number).trigger_price().is_some()).count()),
        ("orders in batches", JOBS.iter().map(Range::len).filter(|size| *size > 1).sum()),
        ("batches partly executed", book.partial_batches),
        ("edits", numbers.map(|number| steps(number).count()).sum()),
        ("amendments executed", book.executed.len() - book.orders.len()),
        ("replacements executed", book.orders.len() - operations.len()),
    ])
}

#[test]
fn operations_under_every_fault_make_no_duplicate() {
    let (mut states, mut all_kinds, mut crashes) = (Counts::new(), Counts::new(), 0);
    for seed in 0..seeds() {
        let market = market_of(seed);
        crashes += run(&market, &mut fastrand::Rng::with_seed(!seed));
        let ended = settle_and_check(&market, &format!("seed {seed}"));
        for (totals, counts) in [(&mut states, ended), (&mut all_kinds, kinds(&market))] {
            for (name, count) in counts {
                *totals.entry(name).or_default() += count;
            }
        }
    }
    let operations = seeds() as usize * OPERATIONS_PER_SEED;
    println!("{operations} operations, {crashes} crashes, no duplicate: {all_kinds:?} {states:?}");
    let placed: usize = ["open", "filled", "cancelled"].iter().filter_map(|state| states.get(state)).sum();
    assert!(placed > operations * 8 / 10, "too few were placed: {states:?}");
    assert!(
        all_kinds.values().all(|count| *count >= seeds() as usize / 2),
        "too few of a kind: {all_kinds:?}"
    );
}

#[test]
fn the_same_runs_do_make_a_duplicate_if_the_venue_ignores_expiries() {
    let has_duplicate = |seed| {
        let market = market_of(seed);
        market.book().ignores_deadlines = true;
        run(&market, &mut fastrand::Rng::with_seed(!seed));
        duplicates(&market) > 0
    };
    assert!((0..32).any(has_duplicate));
}

/// Sends a request until the venue has answered for each of its orders. It even keeps its client ids, gives each
/// request an expiry, and leaves out the orders that are known to be placed.
fn simply_retry(market: &Market, mut actions: Vec<Action>) {
    while !actions.is_empty() {
        let mut results = market.send(actions.clone(), Some(market.clock.now() + secs(10))).into_iter();
        let is_final =
            |verdict| matches!(verdict, Verdict::Duplicate | Verdict::NotFound | Verdict::Permanent);
        actions.retain(|_| results.next().unwrap().is_err_and(|setback| !is_final(setback.verdict())));
        market.clock.advance(secs(1));
    }
}

#[test]
fn a_bot_that_simply_retries_makes_duplicates_under_the_same_faults() {
    let place = |number: usize, step| {
        let (operation, client_id) = (number.to_string(), format!("{number}-{step}"));
        Action::Place { operation, client_id, request: edited(number, step) }
    };
    let mut copies = 0;
    for seed in 0..seeds() {
        let (market, dice) = (market_of(seed), &mut fastrand::Rng::with_seed(!seed));
        for job in JOBS {
            simply_retry(&market, job.clone().map(|number| place(number, 0)).collect());
            for (number, step) in job.flat_map(|number| steps(number).map(move |step| (number, step))) {
                if dice.u8(..4) == 0 {
                    trade(&market, dice);
                }
                let request = edited(number, step);
                if market.amends && request.trigger_price().is_none() {
                    simply_retry(&market, vec![Action::Amend { client_id: format!("{number}-0"), request }]);
                } else {
                    simply_retry(
                        &market,
                        vec![Action::Cancel { client_id: format!("{number}-{}", step - 1) }],
                    );
                    simply_retry(&market, vec![place(number, step)]);
                }
            }
        }
        market.clock.advance(secs(200));
        copies += market.book().second_orders;
    }
    println!(
        "{} operations, simply retried: {copies} duplicate orders",
        seeds() as usize * OPERATIONS_PER_SEED
    );
    assert!(copies > seeds() as usize, "{copies}");
}

#[test]
fn a_crash_at_each_step_of_each_fault_ends_in_exactly_the_orders_that_were_wanted() {
    let faults =
        [Fault::None, Fault::LostRequest, Fault::LostReply, Fault::Late(secs(12)), Fault::Late(secs(40))];
    // A job, and how many requests go well before the fault: a cancelled bid, a market order, a stop's placement and
    // its replacement, a quote's amendment, and a batch. `None` puts the fault on the cancel before a replacement.
    let cases = [
        (0..1, Some(0)),
        (1..2, Some(0)),
        (2..3, Some(0)),
        (2..3, Some(1)),
        (2..3, None),
        (3..4, Some(1)),
        (4..6, Some(0)),
    ];
    for (job, sound_requests) in cases {
        for (fault, downtime) in faults.into_iter().flat_map(|fault| [(fault, 0), (fault, 50)]) {
            // The later steps are mostly the same look-up over again, so only some of them are tried.
            for polls in (0..24).chain((24..).step_by(5)) {
                let market = Market::new(&vec![Fault::None; sound_requests.unwrap_or(0)]);
                match sound_requests {
                    Some(_) => market.book().faults.push_back(fault),
                    None => market.book().cancel_faults.push_back(fault),
                }
                market.book().lag = secs(if steps(job.start).is_empty() { 3 } else { 0 });
                let mut task = bot(market.start(secs(120)), job.clone());
                let has_ended = (0..polls).any(|_| poll(&mut task));
                drop(task);
                market.clock.advance(secs(downtime));
                finish(bot(market.start(secs(120)), job.clone()));

                let context = format!("{job:?}, {fault:?}, crash after {polls} steps, down for {downtime} s");
                assert!(!settle_and_check(&market, &context).contains_key("unknown"), "{context}");
                for number in job.clone() {
                    let (book, last_step) = (market.book(), steps(number).last().unwrap_or(0));
                    let last = book.orders.iter().rfind(|order| order.operation == number.to_string());
                    let last =
                        last.map(|order| (level(&order.request), order.state == OrderState::Cancelled));
                    assert_eq!(last, Some((level(&edited(number, last_step)), number == 0)), "{context}");
                }
                if has_ended {
                    break;
                }
            }
        }
    }
}
