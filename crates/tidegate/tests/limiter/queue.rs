//! The order in which waiting calls are admitted, and the refusal of those that cannot be.

use std::time::Duration;

use tidegate::{Call, ErrorKind, Limiter, Pool, Priority, Route};

use crate::bench::{Bench, Queued, any, cancel, candles, millis, ok, order, secs};

/// Lets time pass, answering each call as it is admitted. Returns their places in `queued`, in that order.
fn serve(bench: &Bench, queued: &mut [Queued], length: Duration) -> Vec<usize> {
    let mut order = Vec::new();
    for _ in 0..length.as_millis() / 50 {
        bench.clock.advance(millis(50));
        order.extend(
            queued.iter_mut().enumerate().filter_map(|(at, call)| call.permit().map(ok).map(|()| at)),
        );
    }
    order
}

fn spent(pool: Pool) -> Bench {
    let bench = Bench::with(pool);
    bench.exhaust(any);
    bench
}

/// Binance with so much of its weight spent that only cancels fit.
fn saturated_binance() -> Bench {
    let bench = Bench::binance();
    bench.exhaust(candles);
    bench.exhaust(|| candles().priority(Priority::Exit).cost("weight", 1));
    bench
}

#[test]
fn higher_priorities_go_first() {
    let bench = spent(Pool::bucket(1, 20, secs(1)));
    let priorities = [Priority::Market, Priority::Order, Priority::Cancel];
    let mut queued = priorities.map(|priority| bench.queue(any().priority(priority)));
    assert_eq!(serve(&bench, &mut queued, secs(1)), [2, 1, 0]);
}

/// Scenario 2.
#[test]
fn a_small_bot_does_not_wait_for_the_warm_up_of_large_ones() {
    let bench = spent(Pool::bucket(1, 20, secs(1)));
    let bots = [70, 25, 23, 1].into_iter().flat_map(|symbols| (0..symbols).map(move |_| symbols.to_string()));
    let mut queued: Vec<_> = bots.map(|bot| bench.queue(any().bot(bot))).collect();
    let order = serve(&bench, &mut queued, secs(7));
    assert!(order[..4].contains(&118), "{order:?}");
    assert!(order.iter().filter(|at| **at < 70).is_sorted(), "one bot's calls keep their order");
    assert_eq!(order.len(), 119);
}

#[test]
fn bots_take_turns_by_cost_not_by_call() {
    let bench = spent(Pool::bucket(10, 20, secs(1)));
    let calls =
        (0..400).map(|at| if at < 200 { any().bot("heavy").cost("calls", 10) } else { any().bot("light") });
    let mut queued: Vec<_> = calls.map(|call| bench.queue(call)).collect();
    let order = serve(&bench, &mut queued, secs(10));
    let heavy = order.iter().filter(|at| **at < 200).count();
    assert!((heavy * 10).abs_diff(order.len() - heavy) <= 10, "{heavy} heavy calls of {}", order.len());
}

#[test]
fn a_call_blocks_only_those_that_need_the_same_spent_pool() {
    let bench = Bench::binance();
    assert_eq!(bench.exhaust(|| order("a")), 94);
    let mut waiting = bench.queue(order("b"));
    bench.clock.advance(millis(500));
    ok(bench.take(candles()));
    ok(bench.take(order("c").account("other")));
    assert!(!waiting.is_decided());
}

#[test]
fn light_calls_use_up_a_window_that_a_heavy_one_cannot_fit_in() {
    let bench = Bench::binance();
    ok(bench.take(candles().priority(Priority::Exit).cost("weight", 5_800)));
    bench.clock.advance(secs(58));
    let mut heavy = bench.queue(candles().bot("heavy").cost("weight", 250));
    bench.clock.advance(millis(500));
    assert!(bench.exhaust(candles) > 70);
    bench.clock.advance(secs(1));
    assert!(heavy.permit().is_some());
}

/// Scenario 12.
#[test]
fn a_cancel_leaves_at_once_past_a_thousand_queued_reads() {
    let bench = saturated_binance();
    let mut reads: Vec<_> = (0..1_000).map(|_| bench.queue(candles())).collect();
    assert!(bench.queue(cancel("a")).permit().is_some());
    assert!(reads.iter_mut().all(|read| !read.is_decided()));
}

/// Scenario 13.
#[test]
fn ten_cancels_pass_when_orders_and_reads_have_saturated_the_budget() {
    let bench = saturated_binance();
    assert_eq!(bench.refusal(order("a")).pool(), Some("weight"));
    let _waiting = [bench.queue(order("a")), bench.queue(candles())];
    bench.clock.advance(secs(1));
    let permits: Vec<_> = (0..10).map(|id| bench.take(cancel(&id.to_string()))).collect();
    assert_eq!(bench.pool("weight").held, permits.len() as f64);
}

/// Scenario 14.
#[test]
fn a_cancel_withdraws_the_queued_order_that_it_names_and_no_other() {
    let bench = saturated_binance();
    let wait = |call: Call| bench.queue(call.max_wait(secs(90)));
    let mut orders = [wait(order("a")), wait(order("b")), wait(order("a").account("other"))];
    ok(bench.take(cancel("a")));
    assert_eq!(orders[0].error().map(|error| error.kind()), Some(ErrorKind::Withdrawn));
    assert!(!orders[1].is_decided());
    ok(bench.take(Call::delete("/api/v3/openOrders?symbol=BTCUSDT")));
    assert_eq!(orders[1].error().map(|error| error.kind()), Some(ErrorKind::Withdrawn));
    assert!(!orders[2].is_decided());
}

#[test]
fn a_cancel_lets_an_order_that_has_just_left_the_queue_arrive_first() {
    let bench = Bench::binance();
    bench.exhaust(|| order("earlier").priority(Priority::Exit));
    let mut placement = bench.queue(order("a"));
    bench.clock.advance(millis(9_100));
    let placed = placement.permit().unwrap();
    let mut cancelling = bench.queue(cancel("a"));
    ok(bench.take(cancel("b")));
    assert!(!cancelling.is_decided());
    ok(placed);
    assert!(cancelling.permit().is_some());
}

/// Scenario 15.
#[test]
fn twenty_thousand_reads_leave_a_bounded_queue_prompt_refusals_and_room_for_a_cancel() {
    let bench = saturated_binance();
    let mut reads: Vec<_> = (0..20_000).map(|_| bench.queue(candles())).collect();
    let refusals: Vec<_> = reads.iter_mut().filter_map(Queued::error).collect();
    assert_eq!((refusals.len(), bench.limiter.snapshot().unwrap().waiting), (10_000, 10_000));
    assert!(
        refusals
            .iter()
            .all(|error| error.kind() == ErrorKind::Overloaded && error.retry_after() > Some(secs(120)))
    );
    assert!(bench.queue(cancel("a")).permit().is_some());
}

#[test]
fn a_full_queue_sheds_its_lowest_priority() {
    let bench = Bench::new(Limiter::builder("api").pool("calls", Pool::sliding(1, secs(1))).max_waiters(2));
    bench.exhaust(any);
    let mut queued =
        [Priority::History, Priority::Market, Priority::Order].map(|p| bench.queue(any().priority(p)));
    assert_eq!(
        queued.each_mut().map(|call| call.error().map(|e| e.kind())),
        [Some(ErrorKind::Overloaded), None, None]
    );
}

#[test]
fn a_new_pool_past_the_hundred_thousandth_is_refused_until_idle_ones_expire() {
    let builder = Limiter::builder("api").pool("calls", Pool::sliding(5, secs(1)).per_field("id"));
    let bench = Bench::new(
        builder.route("cancel", Route::new(Priority::Cancel)).route("read", Route::new(Priority::Market)),
    );
    let read = |id: u32| Call::named("read").param("id", id);
    for id in 0..100_000 {
        bench.take(read(id)).not_sent();
    }
    assert_eq!(bench.refusal(read(100_000)).kind(), ErrorKind::Overloaded);
    ok(bench.take(read(7)));
    ok(bench.take(Call::named("cancel").param("id", "new")));
    bench.clock.advance(secs(70));
    ok(bench.take(read(100_000)));
}

/// Scenario 16.
#[test]
fn waiters_that_go_away_are_never_charged() {
    let bench = spent(Pool::sliding(10, secs(1)));
    drop((0..100).map(|_| bench.queue(any())).collect::<Vec<_>>());
    let admitted_but_never_woken = bench.queue(any());
    bench.clock.advance(secs(1));
    drop(admitted_but_never_woken);
    assert_eq!((bench.exhaust(any), bench.clock.next_wake()), (10, None));
}

/// Scenario 17.
#[test]
fn a_wait_known_to_pass_the_deadline_is_refused_at_once_with_the_pool_and_the_time() {
    let bench = spent(Pool::sliding(1, secs(40)));
    let mut queued = bench.queue(any().max_wait(secs(10)));
    let error = queued.error().unwrap();
    assert_eq!(
        (error.kind(), error.pool(), error.retry_after()),
        (ErrorKind::Budget, Some("calls"), Some(secs(40)))
    );
    assert_eq!(
        error.to_string(),
        "api has no budget in pool `calls` for this call in time; try again in 40s"
    );
}

#[test]
fn the_bots_own_backlog_counts_towards_that_wait() {
    let bench = spent(Pool::sliding(2, secs(1)));
    let mut queued: Vec<_> = (0..7).map(|_| bench.queue(any().max_wait(secs(3)))).collect();
    assert_eq!(
        queued.iter_mut().map(Queued::is_decided).collect::<Vec<_>>(),
        [false, false, false, false, false, false, true]
    );
    assert_eq!(bench.wait_time(any()), secs(4));
    assert_eq!(bench.wait_time(any().priority(Priority::Cancel)), secs(1));
}

#[test]
fn a_wait_that_could_not_be_known_ends_at_the_deadline() {
    let bench = Bench::with(Pool::sliding(1, secs(1)));
    let (_never_ends, mut queued) = (bench.take(any()), bench.queue(any().max_wait(millis(2_500))));
    bench.clock.advance(millis(2_499));
    assert!(!queued.is_decided());
    bench.clock.advance(millis(1));
    assert_eq!(queued.error().map(|error| error.kind()), Some(ErrorKind::Budget));
}

/// Scenario 18.
#[test]
fn a_signed_call_is_refused_where_an_unsigned_one_waits() {
    let bench = Bench::binance();
    bench.clock.advance(secs(1));
    bench.exhaust(|| order("earlier").priority(Priority::Exit));
    let now = bench.clock.now().duration_since(std::time::UNIX_EPOCH).unwrap().as_millis();
    let signed = |window: u32| order("a").param("timestamp", now).param("recvWindow", window).signed();
    let mut queued = [bench.queue(signed(5_000)), bench.queue(signed(10_000)), bench.queue(order("b"))];
    assert_eq!(queued[0].error().map(|error| error.pool()), Some(Some("orders_10s")));
    assert_eq!(serve(&bench, &mut queued, secs(9)), [1, 2]);
}

#[test]
fn a_signature_that_is_stale_already_goes_on_if_it_need_not_wait() {
    // The client must see the venue's own complaint, or it will never correct its clock.
    ok(Bench::binance()
        .queue(order("a").param("timestamp", 1_700_000_000_000u64).signed())
        .permit()
        .unwrap());
}

#[test]
fn waiters_sleep_until_their_time_instead_of_polling() {
    let bench = spent(Pool::sliding(1, millis(900)));
    let _queued = bench.queue(any());
    bench.clock.advance(millis(100));
    assert_eq!(bench.clock.next_wake(), Some(millis(800)));
}

#[tokio::test(flavor = "multi_thread")]
async fn tasks_and_threads_share_a_limiter_on_the_real_clock() {
    let limiter = Limiter::builder("api").pool("calls", Pool::sliding(10, millis(50))).build().unwrap();
    let started = std::time::Instant::now();
    let (for_thread, for_tasks) = (limiter.clone(), limiter.clone());
    let thread =
        std::thread::spawn(move || (0..20).for_each(|_| ok(for_thread.acquire_blocking(any()).unwrap())));
    let spawn = |limiter: Limiter| tokio::spawn(async move { ok(limiter.acquire(any()).await.unwrap()) });
    for task in (0..30).map(|_| spawn(for_tasks.clone())).collect::<Vec<_>>() {
        task.await.unwrap();
    }
    thread.join().unwrap();
    assert!(started.elapsed() >= millis(200));
    assert_eq!(limiter.snapshot().unwrap().bots[0].admitted, 50);
}

#[test]
fn hundreds_of_lanes_keep_their_order_and_hold_up_neither_a_cancel_nor_another_pool() {
    let folder = tempfile::tempdir().unwrap();
    for url in ["memory".to_owned(), format!("sqlite:{}", folder.path().display())] {
        let builder = Limiter::builder("api")
            .pool("calls", Pool::sliding(101, secs(1)).floor(1))
            .pool("other", Pool::sliding(100, secs(1)))
            .route("read", tidegate::Route::new(Priority::Market).cost("calls", 1))
            .route("pull", tidegate::Route::new(Priority::Cancel).cost("calls", 1))
            .route("aside", tidegate::Route::new(Priority::History).cost("other", 1));
        let bench = Bench::new(builder.store(tidegate::Store::open(&url).unwrap()));
        let read = |bot: usize| Call::named("read").bot(format!("bot-{bot}"));
        assert_eq!(bench.exhaust(|| read(0)), 100);
        let mut waiters: Vec<_> = (1..=400).map(|bot| bench.queue(read(bot))).collect();
        for second in 1..=4 {
            ok(bench.take(Call::named("pull")));
            ok(bench.take(Call::named("aside")));
            assert_eq!(bench.refusal(read(0)).kind(), ErrorKind::Budget);
            let mut served = 0;
            for _ in 0..101 {
                bench.clock.advance(millis(10));
                served += waiters.iter_mut().filter_map(|waiter| waiter.permit().map(ok)).count();
            }
            assert!(served >= 99, "{url}: {served} in second {second}");
            let decided: Vec<_> = waiters.iter_mut().map(|waiter| waiter.is_decided()).collect();
            assert!(decided.is_sorted_by(|earlier, later| earlier >= later), "{url}: out of order");
        }
    }
}
