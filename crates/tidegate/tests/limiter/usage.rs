//! Tests of a snapshot's statistics: where the budget went, why calls wait, and what observe mode would have done.

use std::time::Instant;

use tidegate::{Call, Limiter, Pool, Priority, Snapshot, Store, UsageSnapshot};

use crate::bench::{Bench, any, cancel, candles, millis, ok, order, secs};

fn seen(bench: &Bench) -> Snapshot {
    bench.limiter.snapshot().unwrap()
}

fn row(bench: &Bench, bot: &str) -> UsageSnapshot {
    seen(bench).usage.into_iter().find(|row| row.bot == bot).unwrap()
}

#[test]
fn each_bot_and_route_is_shown_with_what_it_finally_spent() {
    let bench = Bench::binance();
    bench.answer(candles().bot("reader"), 200, &[], "[]");
    bench.take(candles().bot("reader")).not_sent();
    drop(bench.take(candles().bot("reader")));
    bench.answer(order("a").bot("trader"), 200, &[], "{}");
    bench.answer(Call::get("/api/v9/new").bot("lost"), 404, &[], "{}");

    let reader = row(&bench, "reader");
    assert_eq!(
        (&*reader.route, reader.calls.admitted, reader.spent["weight"]),
        ("GET /api/v3/klines", 3, 4.0)
    );
    assert_eq!(reader.calls.sent, 2);
    // A placement that succeeds costs no weight.
    let trader = row(&bench, "trader").spent;
    assert_eq!((trader.get("weight"), trader["orders_10s"]), (None, 1.0));
    assert_eq!(row(&bench, "lost").route, "(unlisted)");
    assert_eq!((seen(&bench).replies["ok"], seen(&bench).replies["none"]), (5, 1));
}

#[test]
fn recent_figures_fade_while_totals_only_rise() {
    let bench = Bench::with(Pool::sliding(10, secs(1)));
    ok(bench.take(any().bot("early")));
    bench.clock.advance(secs(590));
    assert_eq!((row(&bench, "early").recent_spent["calls"], seen(&bench).recent), (1.0, secs(590)));
    bench.clock.advance(secs(20));
    let early = row(&bench, "early");
    assert_eq!(
        (early.recent_spent["calls"], early.spent["calls"], seen(&bench).recent),
        (0.0, 1.0, secs(310))
    );
    bench.clock.advance(secs(3_600));
    assert_eq!((seen(&bench).usage, seen(&bench).calls.admitted), (vec![], 1));
}

#[test]
fn any_number_of_bots_take_bounded_space_and_are_forgotten_once_idle() {
    let bench = Bench::with(Pool::sliding(10_000, secs(1)));
    for bot in 0..1_000 {
        ok(bench.take(any().bot(bot.to_string())));
    }
    assert_eq!((seen(&bench).usage.len(), row(&bench, "(others)").spent["calls"]), (321, 680.0));
    bench.clock.advance(secs(600));
    ok(bench.take(any().bot("new")));
    assert_eq!((seen(&bench).usage.len(), seen(&bench).calls.admitted), (1, 1_001));
}

#[test]
fn the_heaviest_bot_keeps_its_name_however_many_others_there_are() {
    let bench = Bench::with(Pool::sliding(1_000_000, secs(1)));
    for bot in 0..2_000 {
        ok(bench.take(any().bot(bot.to_string()).cost("calls", 10)));
        if bot >= 1_000 {
            ok(bench.take(any().bot("heavy")));
        }
    }
    let (heavy, usage) = (row(&bench, "heavy"), seen(&bench).usage);
    assert_eq!((&*heavy.route, heavy.spent["calls"]), ("(others)", 1_000.0));
    assert_eq!(usage.iter().map(|row| row.spent["calls"]).sum::<f64>(), 21_000.0);
}

#[test]
fn a_waiting_call_says_why_and_for_how_long_and_its_wait_is_counted() {
    let bench = Bench::with(Pool::sliding(1, secs(60)));
    ok(bench.take(any()));
    let mut waiting = [bench.queue(any().bot("slow")), bench.queue(any().bot("slow"))];
    bench.clock.advance(secs(20));
    let [queue] = &seen(&bench).queues[..] else { panic!("{:?}", seen(&bench).queues) };
    assert_eq!(
        (&*queue.bot, queue.calls, queue.waited, queue.goes_in),
        ("slow", 2, secs(20), Some(secs(40)))
    );
    assert_eq!(queue.reason, "pool `calls` is at 1 of 1 and the call costs 1");

    bench.clock.advance(secs(40));
    assert!(waiting[0].permit().is_some());
    drop(waiting);
    let (calls, after) = (row(&bench, "slow").calls, seen(&bench));
    assert_eq!((calls.delayed, calls.waited, after.queues), (1, secs(60), vec![]));
    assert_eq!((after.waits[0].within[0], after.waits[0].within[7]), ((millis(5), 1), (secs(60), 2)));
}

#[test]
fn a_reserve_a_ban_and_a_full_pool_give_different_reasons_for_a_wait() {
    let bench = Bench::binance();
    bench.exhaust(candles);
    let _waiting = bench.queue(candles().cost("weight", 100));
    assert!(
        seen(&bench).queues[0].reason.contains("market calls may fill it to"),
        "{:?}",
        seen(&bench).queues
    );
    bench.answer(cancel("a"), 418, &[("retry-after", "100")], "{}");
    assert_eq!(seen(&bench).queues[0].reason, "a ban by binance is in force");
}

#[test]
fn the_ceiling_that_is_shown_is_where_admission_stops() {
    for elapsed in [0, 20, 50] {
        let bench = Bench::binance();
        bench.clock.advance(secs(elapsed));
        for priority in [Priority::History, Priority::Market, Priority::Account, Priority::Cancel] {
            bench.exhaust(|| candles().priority(priority).cost("weight", 10));
            let pool = bench.pool("weight");
            assert!((0.0..10.0).contains(&(pool.ceilings[&priority] - pool.used)), "{priority}: {pool:?}");
        }
    }
}

#[test]
fn an_observer_admits_everything_at_once_and_counts_what_would_have_happened() {
    let bench = Bench::new(Limiter::builder("api").pool("calls", Pool::sliding(1, secs(60))).observe());
    for call in [any(), any().max_wait(secs(100)), any().max_wait(secs(1)), any().cost("calls", 5)] {
        ok(bench.queue(call).permit().unwrap());
    }
    let calls = seen(&bench).calls;
    assert_eq!((calls.admitted, calls.would_delay, calls.would_refuse, calls.delayed), (4, 1, 2, 0));
    assert_eq!(bench.pool("calls").used, 8.0);
}

#[test]
fn counts_reach_a_store_unasked_and_are_not_lost_at_exit() {
    let folder = tempfile::tempdir().unwrap();
    let open = || {
        let store = Store::open(&format!("sqlite:{}", folder.path().display())).unwrap();
        Limiter::builder("api").pool("calls", Pool::sliding(1_000, secs(60))).store(store).build().unwrap()
    };
    let (bot, onlooker, started) = (open(), open(), Instant::now());
    let spent = || onlooker.snapshot().unwrap().usage.first().and_then(|row| row.spent.get("calls").copied());
    for _ in 0..100 {
        ok(bot.acquire_blocking(any()).unwrap());
    }
    while spent() != Some(100.0) {
        assert!(started.elapsed() < secs(30), "{:?}", spent());
        std::thread::sleep(millis(20));
    }
    ok(bot.acquire_blocking(any()).unwrap());
    drop(bot);
    assert_eq!(spent(), Some(101.0));
}
