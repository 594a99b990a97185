//! Seeded runs in which requests and replies are lost, orders land late, look-ups lag and forget, and processes die.

use std::collections::{BTreeMap, HashSet};
use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::Duration;

use tidegate::{OrderRequest, OrderState, Orders};

use crate::market::{Fault, Market, REMEMBERS, bid, buy};
use crate::{finish, secs};

const OPERATIONS_PER_SEED: usize = 25;
const PROCESSES: usize = 3;

type Task = Pin<Box<dyn Future<Output = ()>>>;

/// 400 make 10,000 operations.
fn seeds() -> u64 {
    std::env::var("TIDEGATE_TEST_SEEDS").map_or(24, |count| count.parse().unwrap())
}

fn poll(task: &mut Task) -> bool {
    task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

/// Pairs of operations share a position.
fn request(number: usize) -> OrderRequest {
    if number.is_multiple_of(3) { bid() } else { buy() }.with_position((number / 2).to_string())
}

/// A bot that wants its order, and asks again whenever it is told that the order was not placed.
fn bot(orders: Orders<Market>, number: usize) -> Task {
    Box::pin(async move {
        let operation = number.to_string();
        while orders
            .place(&operation, request(number))
            .await
            .is_ok_and(|order| order.state() == OrderState::NotPlaced)
        {}
        if number.is_multiple_of(6) {
            let _ = orders.cancel(&operation).await;
        }
    })
}

fn duplicates(market: &Market) -> usize {
    let book = market.book();
    book.orders.len() - book.orders.iter().map(|order| &order.client_id).collect::<HashSet<_>>().len()
}

/// Once the faults have stopped: every order at the venue is in the journal, and the journal is true or says unknown.
fn settle_and_check(market: &Market, operations: usize, context: &str) -> BTreeMap<&'static str, usize> {
    market.book().dice = None;
    market.clock.advance(market.book().clock_error + secs(200));
    let orders = market.start(secs(30));
    for _ in 0..2 {
        market.clock.advance(secs(30));
        finish(orders.reconcile()).unwrap();
    }
    assert_eq!(duplicates(market), 0, "{context}");
    let (mut states, mut known) = (BTreeMap::new(), 0);
    let doubts: Vec<String> = market.store.journal_items().unwrap().into_iter().map(|case| case.id).collect();
    for order in (0..operations).filter_map(|number| finish(orders.get(&number.to_string())).unwrap()) {
        let truth = market
            .book()
            .orders
            .iter()
            .find(|placed| placed.client_id == order.client_id())
            .map(|placed| placed.state);
        match order.state() {
            OrderState::Unknown => {
                assert!(doubts.iter().any(|id| id == order.operation()), "{context}: {order:?}")
            }
            OrderState::NotPlaced => assert_eq!(truth, None, "{context}: {order:?}"),
            state => assert_eq!(truth, Some(state), "{context}: {order:?}"),
        }
        known += usize::from(truth.is_some());
        *states.entry(order.state().as_str()).or_default() += 1;
    }
    assert_eq!(known, market.book().orders.len(), "{context}: an order that the journal does not know");
    states
}

/// Gives the number of crashes.
fn run(market: &Market, dice: &mut fastrand::Rng) -> usize {
    let start = || {
        Box::pin(
            Orders::builder(market.clone(), market.store.clone())
                .clock(&market.clock)
                .timeout(secs(45))
                .start(),
        )
    };
    let mut processes: Vec<_> =
        (0..PROCESSES).map(|_| (finish(start()).unwrap(), Vec::<(usize, Task)>::new())).collect();
    let (mut next, mut crashes) = (0, 0);
    while next < OPERATIONS_PER_SEED || processes.iter().any(|(_, tasks)| !tasks.is_empty()) {
        let (orders, tasks) = &mut processes[dice.usize(..PROCESSES)];
        match dice.u32(..1_000) {
            0..15 if !tasks.is_empty() => {
                let wanted: Vec<usize> = tasks.drain(..).map(|(number, _)| number).collect();
                market.clock.advance(if dice.u8(..40) == 0 {
                    REMEMBERS
                } else {
                    Duration::from_millis(dice.u64(..5_000))
                });
                *orders = finish(start()).unwrap();
                tasks.extend(wanted.into_iter().map(|number| (number, bot(orders.clone(), number))));
                crashes += 1;
            }
            // Every process stalls, wherever it is.
            15..20 => market.clock.advance(secs(dice.u64(..60))),
            20 => market.step_the_bots_clock(secs(dice.u64(..120))),
            // Half of the operations are wanted by two bots at once.
            _ if tasks.is_empty() && next < OPERATIONS_PER_SEED => {
                tasks.push((next, bot(orders.clone(), next)));
                next += usize::from(dice.bool());
            }
            _ => tasks.retain_mut(|(_, task)| !poll(task)),
        }
    }
    crashes
}

#[test]
fn operations_under_every_fault_make_no_duplicate() {
    let (mut states, mut crashes) = (BTreeMap::<_, usize>::new(), 0);
    for seed in 0..seeds() {
        let market = Market::new(&[]);
        market.book().dice = Some(fastrand::Rng::with_seed(seed));
        crashes += run(&market, &mut fastrand::Rng::with_seed(!seed));
        for (state, count) in settle_and_check(&market, OPERATIONS_PER_SEED, &format!("seed {seed}")) {
            *states.entry(state).or_default() += count;
        }
    }
    println!(
        "{} operations, {crashes} crashes, no duplicate: {states:?}",
        seeds() as usize * OPERATIONS_PER_SEED
    );
    let placed: usize = ["open", "filled", "cancelled"].iter().filter_map(|state| states.get(state)).sum();
    assert!(placed > seeds() as usize * OPERATIONS_PER_SEED * 8 / 10, "too few were placed: {states:?}");
}

#[test]
fn the_same_runs_do_make_a_duplicate_if_the_venue_ignores_expiries() {
    let has_duplicate = |seed| {
        let market = Market::new(&[]);
        market.book().dice = Some(fastrand::Rng::with_seed(seed));
        market.book().ignores_deadlines = true;
        run(&market, &mut fastrand::Rng::with_seed(!seed));
        duplicates(&market) > 0
    };
    assert!((0..32).any(has_duplicate));
}

#[test]
fn a_bot_that_simply_retries_makes_duplicates_under_the_same_faults() {
    let mut copies = 0;
    for seed in 0..seeds() {
        let market = Market::new(&[]);
        market.book().dice = Some(fastrand::Rng::with_seed(seed));
        for number in 0..OPERATIONS_PER_SEED {
            // It even keeps its client id, gives each request an expiry, and never crashes.
            let send = || {
                market.send(
                    &number.to_string(),
                    number.is_multiple_of(3),
                    Some(market.clock.now() + secs(10)),
                )
            };
            while send().is_err_and(|setback| setback.verdict() != tidegate::Verdict::Duplicate) {
                market.clock.advance(secs(1));
            }
        }
        market.clock.advance(secs(200));
        copies += duplicates(&market);
    }
    println!("{} operations, simply retried: {copies} duplicates", seeds() as usize * OPERATIONS_PER_SEED);
    assert!(copies > seeds() as usize, "{copies}");
}

#[test]
fn a_crash_at_each_step_of_each_fault_ends_in_exactly_one_order() {
    let faults =
        [Fault::None, Fault::LostRequest, Fault::LostReply, Fault::Late(secs(12)), Fault::Late(secs(40))];
    for (fault, number, downtime) in
        faults.into_iter().flat_map(|f| [(f, 0, 0), (f, 1, 0), (f, 0, 50), (f, 1, 50)])
    {
        for steps in 0.. {
            let market = Market::new(&[fault]);
            market.book().lag = secs(3);
            let mut task = bot(market.start(secs(120)), number);
            let has_ended = (0..steps).any(|_| poll(&mut task));
            drop(task);
            market.clock.advance(secs(downtime));
            finish(bot(market.start(secs(120)), number));

            let context = format!("{fault:?}, crash after {steps} steps, down for {downtime} s");
            assert!(!settle_and_check(&market, 2, &context).contains_key("unknown"), "{context}");
            assert_eq!(market.book().orders.len(), 1, "{context}");
            if has_ended {
                break;
            }
        }
    }
}
