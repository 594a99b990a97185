//! What every store promises of its history: each event once, for 30 days, and a week of usage.

use std::time::Duration;

use serde_json::{Value, json};
use tidegate::embed::UnixTime;
use tidegate::embed::history::Event;
use tidegate::{Limiter, Problem, ProblemKind, Store};

use super::machine::{Machine, api, with_long_timeout};
use super::servers::{Server, eventually};
use crate::bench::{Bench, any, candles, headers, ok, secs};

const DAY: u64 = 86_400;
const MONTH: Duration = secs(30 * DAY);

fn events(bench: &Bench) -> Vec<Event> {
    bench.limiter.record_history().events(MONTH).unwrap()
}

fn usage(bench: &Bench, length: Duration, points: u16) -> Value {
    json!(bench.limiter.record_history().usage(length, points).unwrap())
}

fn ban(bench: &Bench) {
    bench.answer(candles(), 418, &[("retry-after", "120")], "");
}

/// Scenario 68.
#[test]
fn a_ban_in_the_night_is_listed_once_with_its_time_length_and_bot_for_thirty_days() {
    for machine in Machine::each() {
        let bot = |name| machine.start(Limiter::builder("binance").bot(name));
        let (began, bots) = (UnixTime::from(machine.clock.now()), [bot("grid"), bot("other")]);
        ban(&bots[0]);
        for bench in &bots {
            assert_eq!(Vec::from_iter(events(bench).iter().map(|event| event.ended)), [None]);
        }
        // Nobody is running when it ends.
        drop(bots);
        for (hours, count) in [(8, 1), (24 * 29, 1), (24, 0)] {
            machine.clock.advance(secs(hours * 3_600));
            let found = events(&bot("later"));
            assert_eq!(found.len(), count);
            for event in found {
                let facts = (
                    event.kind,
                    event.bot.as_deref(),
                    event.started,
                    event.length().unwrap().duration().as_secs(),
                );
                assert_eq!(facts, (ProblemKind::Banned, Some("grid"), began, 120));
            }
        }
    }
}

#[test]
fn a_ban_that_is_lifted_by_hand_ends_then_and_the_next_is_another_event() {
    let machine = Machine::sqlite();
    let bench = machine.start(Limiter::builder("binance"));
    ban(&bench);
    events(&bench);
    bench.clock.advance(secs(30));
    bench.limiter.resume().unwrap();
    events(&bench);
    bench.clock.advance(secs(1));
    ban(&bench);
    let lengths: Vec<_> =
        events(&bench).iter().map(|event| event.length().map(|length| length.duration())).collect();
    assert_eq!(lengths, [Some(secs(30)), None]);
    let recent = |length| bench.limiter.record_history().events(length).unwrap().len();
    bench.clock.advance(secs(60));
    assert_eq!([recent(secs(50)), recent(secs(70))], [1, 2]);
}

#[test]
fn usage_is_counted_once_however_many_processes_sample_it_and_is_kept_for_a_week() {
    for machine in Machine::each() {
        let bots = ["light", "heavy"].map(|bot| machine.start(api(100).bot(bot)));
        for minute in 0..70 {
            for (bench, cost) in bots.iter().zip([1, if minute == 7 { 90 } else { 10 }]) {
                ok(bench.take(any().cost("calls", cost)));
                bench.limiter.record_history();
            }
            machine.clock.advance(secs(60));
        }
        let day = &usage(&bots[0], secs(DAY), 288)[0];
        let last = |list: &Value| Value::from(&list.as_array().unwrap()[288 - 15..]);
        let steps = |usual: f64, second: f64| {
            Value::from_iter([usual, second].into_iter().chain([usual; 12]).chain([0.0]))
        };
        assert_eq!(
            [&day["name"], &day["step_ms"], &day["bots"][0]["bot"]],
            [&json!("api"), &json!(300_000), &json!("heavy")]
        );
        assert_eq!([0, 1].map(|bot| last(&day["bots"][bot]["spent"])), [steps(50.0, 130.0), steps(5.0, 5.0)]);
        let peaks = last(&day["pools"][0]["peaks"]);
        assert_eq!([&peaks[0][0], &peaks[1][0], &peaks[1][3]], [11.0, 91.0, 100.0]);

        machine.clock.advance(secs(6 * DAY));
        let week = &usage(&bots[0], secs(7 * DAY), 336)[0];
        let spent = week["bots"][0]["spent"].as_array().unwrap();
        assert_eq!((spent.len(), spent.iter().filter_map(Value::as_f64).sum::<f64>()), (336, 780.0));
        machine.clock.advance(secs(2 * DAY));
        assert_eq!(usage(&bots[0], secs(7 * DAY), 336), json!([]));
    }
}

#[test]
fn old_records_are_deleted_and_a_flood_of_one_kind_leaves_the_others() {
    let machine = Machine::sqlite();
    let bench = machine.start(Limiter::builder("binance"));
    bench.answer(candles(), 429, &[("retry-after", "1")], r#"{"code":-1003}"#);
    events(&bench);
    for _ in 0..400 {
        machine.clock.advance(secs(125));
        ban(&bench);
        bench.limiter.record_history();
    }
    machine.clock.advance(secs(7_200));
    let kinds: Vec<_> = events(&bench).iter().map(|event| event.kind).collect();
    assert_eq!((kinds.len(), kinds[0]), (200, ProblemKind::Paused));

    machine.clock.advance(secs(32 * DAY));
    ok(bench.take(candles()));
    assert_eq!(events(&bench), []);
    let file = rusqlite::Connection::open(machine.file().with_file_name("history.db")).unwrap();
    let keys: String =
        file.query_row("SELECT group_concat(key, ' ') FROM records", [], |row| row.get(0)).unwrap();
    assert!(!keys.contains("events/") && keys.matches("usage/").count() == 1, "{keys}");
}

#[test]
fn a_redis_that_is_short_of_memory_gets_events_and_no_usage() {
    let server = Server::with("maxmemory 8mb");
    server.run("SETRANGE ballast 4000000 x");
    let machine = Machine::at(&with_long_timeout(&server.url()));
    let bench = machine.start(Limiter::builder("binance"));
    ban(&bench);
    assert_eq!((events(&bench).len(), usage(&bench, secs(DAY), 288)), (1, json!([])));
    server.run("DEL ballast");
    assert_eq!(usage(&bench, secs(DAY), 288)[0]["name"], "binance");
}

#[test]
fn a_damaged_history_is_set_aside_and_costs_no_call() {
    let machine = Machine::sqlite();
    let bench = machine.start(Limiter::builder("binance"));
    let file = machine.file().with_file_name("history.db");
    std::fs::write(&file, "not a database ".repeat(500)).unwrap();
    assert!(machine.open().history().events(MONTH).unwrap_err().to_string().contains("it is damaged"));
    ok(bench.take(candles()));
    ban(&bench);
    assert_eq!(events(&bench).len(), 1);
    assert!(file.with_extension("db.damaged").exists());
}

#[test]
fn a_ban_is_one_event_however_long_the_history_cannot_be_written() {
    let machine = Machine::sqlite();
    let file = machine.file().with_file_name("history.db");
    std::fs::create_dir_all(&file).unwrap();
    let bench = machine.start(Limiter::builder("binance"));
    ban(&bench);
    for _ in 0..10 {
        bench.limiter.record_history();
        bench.clock.advance(secs(100));
    }
    std::fs::remove_dir(&file).unwrap();
    assert_eq!(Vec::from_iter(events(&bench).iter().map(|event| event.kind)), [ProblemKind::Banned]);
}

#[test]
fn a_redis_that_hangs_is_waited_for_once_and_not_for_each_record() {
    let server = Server::plain();
    let store = Store::locate(&server.url()).unwrap();
    server.pause();
    let errors = [(); 2].map(|()| store.history().claim_store_id().unwrap_err().to_string());
    assert!(errors[0].contains("gave no answer in") && errors[1].ends_with("gives no answer"), "{errors:?}");
    server.resume();
}

#[test]
fn a_process_that_ends_at_once_leaves_its_ban_and_its_usage() {
    let (folder, server) = (Machine::sqlite(), Server::plain());
    for url in [folder.url.clone(), with_long_timeout(&server.url())] {
        let limiter =
            Limiter::builder("binance").bot("cron").store(Store::open(&url).unwrap()).build().unwrap();
        let permit = limiter.try_acquire(candles()).unwrap();
        permit.finish(tidegate::Reply::new(418, &headers(&[("retry-after", "120")]), ""));
        drop(limiter);

        let store = Store::open(&url).unwrap();
        let spender = || json!(store.history().usage(secs(DAY), 288).unwrap())[0]["bots"][0]["bot"].clone();
        eventually("the history is written", || spender() == "cron");
        assert_eq!(store.history().events(MONTH).unwrap()[0].kind, ProblemKind::Banned);
    }
}

#[test]
fn a_problem_that_a_process_reports_lasts_until_it_is_withdrawn() {
    let machine = Machine::sqlite();
    let (reporter, reader) = (machine.open(), machine.open());
    let problem = Problem::new(ProblemKind::Unprotected, "host", "Calls pass by.");
    reporter.history().report(problem.clone());
    eventually("it shows", || reader.history().reported().unwrap() == [problem.clone()]);
    reporter.history().withdraw(&problem);
    eventually("it is gone", || reader.history().reported().unwrap().is_empty());
    assert!(reader.history().events(MONTH).unwrap()[0].ended.is_some());
}
