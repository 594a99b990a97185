//! What every store promises of budgets and pauses.

use std::time::{Instant, SystemTime};

use tidegate::{Call, Config, ErrorKind, Limiter, Pool};

use super::machine::{Machine, api};
use crate::bench::{Bench, any, candles, millis, ok, order, secs};

#[test]
fn processes_share_one_budget_and_what_each_holds() {
    for machine in Machine::each() {
        let (first, second) = (machine.start(api(10)), machine.start(api(10)));
        let held = first.take(any().cost("calls", 4));
        assert_eq!(second.exhaust(any), 6);
        let mut waiting = second.queue(any());
        held.not_sent();
        machine.clock.advance(millis(20));
        assert!(waiting.permit().is_some());
    }
}

/// Scenario 20.
#[test]
fn a_ban_outlives_every_restart_and_each_refusal_gives_the_time_left() {
    for machine in Machine::each() {
        machine.start(Limiter::builder("binance")).answer(candles(), 418, &[("retry-after", "120")], "");
        for left in (1..=120).rev().step_by(7) {
            let error = machine.start(Limiter::builder("binance")).refusal(candles());
            assert_eq!((error.kind(), error.retry_after().unwrap().as_secs()), (ErrorKind::Banned, left));
            machine.clock.advance(secs(7));
        }
        ok(machine.start(Limiter::builder("binance")).take(candles()));
    }
}

#[test]
fn a_step_of_the_wall_clock_frees_nothing() {
    let bench = Bench::with(Pool::sliding(1, secs(60)));
    ok(bench.take(any()));
    for wall in [bench.clock.now() + secs(86_400), SystemTime::UNIX_EPOCH] {
        bench.clock.set_wall_clock(wall);
        assert_eq!(bench.wait_time(any()), secs(60));
    }
}

#[test]
fn a_killed_process_cannot_keep_budget() {
    for machine in Machine::each() {
        std::mem::forget(machine.start(api(1)).take(any()));
        let survivor = machine.start(api(1));
        let mut waiting = survivor.queue(any());
        machine.clock.advance(secs(79));
        assert!(!waiting.is_decided());
        machine.clock.advance(secs(3));
        assert!(waiting.permit().is_some());
    }
}

#[test]
fn hosts_ips_and_products_keep_apart_only_what_the_venue_does() {
    for machine in Machine::each() {
        let binance = || Limiter::builder("binance");
        let live = machine.start(binance());
        live.exhaust(|| order("a"));
        live.answer(candles(), 418, &[], "");
        assert_eq!(
            machine.start(binance().upstream("https://api3.binance.com")).refusal(candles()).kind(),
            ErrorKind::Banned
        );
        for separate in [
            binance().upstream("testnet"),
            binance().upstream("http://127.0.0.1:1"),
            Limiter::builder("binance-us"),
        ] {
            ok(machine.start(separate).take(order("a")));
        }
        let other_ip = machine.start(binance().ip("vpn"));
        ok(other_ip.take(candles()));
        assert_eq!(other_ip.refusal(order("b")).pool(), Some("orders_10s"));

        ok(machine.start(Limiter::builder("binance-usdm")).take(Call::get("/fapi/v1/trades")));
        assert_eq!(machine.start(Limiter::builder("binance-coinm")).pool("weight").used, 5.0);
    }
}

#[test]
fn where_processes_disagree_the_stricter_limit_holds_and_both_are_told() {
    for machine in Machine::each() {
        let (loose, strict) = (machine.start(api(10)), machine.start(api(4)));
        ok(loose.take(any()));
        ok(strict.take(any()));
        assert_eq!(loose.exhaust(any), 2);
        for bench in [&loose, &strict] {
            assert!(
                bench.limiter.snapshot().unwrap().notices[0]
                    .text
                    .ends_with("4 per 1m (sliding) holds, not 10 per 1m (sliding)")
            );
        }
        drop(strict);
        machine.clock.advance(secs(121));
        assert_eq!(loose.exhaust(any), 10);
    }
}

#[test]
fn a_change_of_period_forgets_nothing_that_was_spent() {
    for machine in Machine::each() {
        ok(machine.start(Limiter::builder("binance")).take(candles().cost("weight", 4_000)));
        let config = Config::parse("[venues.binance.pools.weight]\nperiod = '2m'").unwrap();
        let changed = machine.start(Limiter::builder("binance").config(&config));
        ok(changed.take(candles()));
        assert_eq!((changed.pool("weight").used, changed.pool("weight").period), (4_002.0, Some(secs(120))));
    }
}

#[test]
fn threads_that_race_to_make_and_spend_a_store_never_exceed_its_budget() {
    for machine in Machine::each() {
        // Returns the permits that it got in all, and those before any wait so long that it may have become degraded.
        let spend = || {
            let Bench { limiter, .. } =
                machine.start(Limiter::builder("api").pool("calls", Pool::quota(200)));
            let (mut granted, mut by_the_store, mut may_be_degraded) = (0, 0, false);
            for _ in 0..100 {
                let began = Instant::now();
                let is_granted = limiter.try_acquire(any()).map(ok).is_ok();
                may_be_degraded |= began.elapsed() >= millis(250);
                granted += usize::from(is_granted);
                by_the_store += usize::from(is_granted && !may_be_degraded);
            }
            [granted, by_the_store]
        };
        let counts =
            std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(spend)).map(|one| one.join().unwrap()));
        let [granted, by_the_store] = [0, 1].map(|at| counts.iter().map(|count| count[at]).sum::<usize>());
        assert!(granted >= 100 && by_the_store <= 200, "{counts:?}");
    }
}

#[test]
fn a_kraken_key_takes_one_call_at_a_time_whichever_process_makes_it() {
    let balance =
        |nonce: u32| Call::post("/0/private/Balance").api_key("key").body(format!("nonce={nonce}")).signed();
    for machine in Machine::each() {
        let [first, second] = [(); 2].map(|()| machine.start(Limiter::builder("kraken")));
        let out = first.take(balance(10));
        let mut next = second.queue(balance(11));
        assert!(!next.is_decided());
        ok(out);
        machine.clock.advance(millis(5));
        ok(next.permit().unwrap());
        assert_eq!(first.refusal(balance(9)).kind(), ErrorKind::Overtaken);
    }
}

#[test]
fn any_process_can_list_the_ledgers_and_lift_a_ban() {
    for machine in Machine::each() {
        let [banned, other] = [(); 2].map(|()| machine.start(Limiter::builder("binance")));
        ok(machine.start(api(1)).take(any()));
        banned.answer(candles(), 418, &[], "");
        assert_eq!(machine.open().ledgers().unwrap(), ["api", "binance"]);
        assert_eq!(other.limiter.resume().unwrap(), 1);
        ok(banned.take(candles()));
    }
}

#[test]
fn bots_take_even_turns_however_often_another_process_writes_first() {
    for machine in Machine::each() {
        let paced = || Limiter::builder("api").pool("calls", Pool::sliding(1, millis(500)));
        let (busy, other) = (machine.start(paced()), machine.start(paced().ip("other")));
        ok(busy.take(any()));
        let mut waiting = ["a", "b"].map(|bot| [(); 6].map(|()| busy.queue(any().bot(bot))));
        let mut served = [0; 2];
        for _ in 0..6 {
            ok(other.take(any()));
            machine.clock.advance(millis(500));
            for (count, calls) in served.iter_mut().zip(&mut waiting) {
                *count += calls.iter_mut().filter_map(|call| call.permit().map(ok)).count();
            }
        }
        assert_eq!(served, [3, 3]);
    }
}
