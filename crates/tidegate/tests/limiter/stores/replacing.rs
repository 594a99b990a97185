//! A SQLite store that is damaged, removed or replaced, while processes start or run.

#![cfg(unix)]

use std::fs;
use std::sync::Barrier;

use tidegate::{ErrorKind, Guard, Store};

use super::machine::{Machine, api};
use super::servers::eventually;
use super::starting::{HOUR_IN_MICROSECONDS, assert_waits_an_hour, binance, hourly, meet_a_ban};
use crate::bench::{any, candles, ok, secs};

const NONSENSE: [u8; 8_192] = [0x55; 8_192];

fn delete_folder(machine: &Machine) {
    let folder = machine.file().with_file_name("");
    // On a slow machine a process may put a new file in it before it is gone.
    eventually("the folder is gone", || fs::remove_dir_all(&folder).is_ok());
}

#[test]
fn processes_that_find_the_file_damaged_at_once_set_it_aside_once_and_share_the_new_one() {
    let machine = Machine::sqlite();
    fs::write(machine.file(), NONSENSE).unwrap();
    let error = Store::locate(&machine.url).unwrap().check().unwrap_err();
    assert!(error.to_string().contains("it is damaged"), "{error}");
    assert_eq!(fs::read(machine.file()).unwrap(), NONSENSE);

    let together = Barrier::new(8);
    let start = || {
        together.wait();
        let limiter = hourly(&machine.url);
        ok(limiter.try_acquire(any()).unwrap());
        limiter
    };
    let limiters =
        std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(start)).map(|it| it.join().unwrap()));
    eventually("each has counted all eight", || {
        limiters.iter().all(|limiter| limiter.snapshot().unwrap().pool("calls").unwrap().used == 8.0)
    });
    assert_eq!(fs::read(machine.file().with_added_extension("damaged")).unwrap(), NONSENSE);
}

#[test]
fn running_processes_take_their_use_to_the_store_that_replaces_theirs() {
    type Harm = fn(&Machine);
    let harms: [(&str, Harm); 5] = [
        ("the folder is deleted", delete_folder),
        ("the file is deleted", |machine| fs::remove_file(machine.file()).unwrap()),
        ("its log is deleted", |machine| fs::remove_file(machine.file().with_extension("db-wal")).unwrap()),
        ("a table is gone", |machine| drop(machine.sql("DROP TABLE records"))),
        ("it is overwritten", |machine| {
            machine.sql("PRAGMA wal_checkpoint(TRUNCATE)");
            fs::write(machine.file(), NONSENSE).unwrap();
        }),
    ];
    for (harm, inflict) in harms {
        let machine = Machine::sqlite();
        let [first, second] = [(); 2].map(|()| machine.start(api(100)));
        ok(first.take(any().cost("calls", 10)));
        ok(second.take(any().cost("calls", 20)));
        inflict(&machine);
        machine.clock.advance(secs(1));
        ok(second.take(any()));
        machine.clock.advance(secs(1));
        ok(first.take(any()));

        let third = machine.start(api(100));
        assert_eq!((third.exhaust(any), first.exhaust(any), second.exhaust(any)), (68, 0, 0), "{harm}");
        assert_eq!(first.limiter.snapshot().unwrap().notices, [], "{harm}");
    }
}

#[test]
fn idle_processes_take_their_use_and_bans_to_a_new_store_on_its_own_timeline() {
    for hours in [0, 5, -5] {
        let machine = Machine::sqlite();
        drop(machine.open());
        machine.sql(&format!("UPDATE anchor SET origin = origin + {}", hours * HOUR_IN_MICROSECONDS));
        let (spender, banned) = (hourly(&machine.url), binance(&machine.url));
        ok(spender.try_acquire(any().cost("calls", 10)).unwrap());
        spender.flush_blocking();
        meet_a_ban(&banned);
        delete_folder(&machine);

        for (newcomer, old, call) in
            [(hourly(&machine.url), spender, any()), (binance(&machine.url), banned, candles())]
        {
            eventually("the newcomer is told", || newcomer.wait_time(&call).unwrap() > Some(secs(1)));
            assert_waits_an_hour(&newcomer, &call);
            assert_waits_an_hour(&old, &call);
        }
    }
}

#[test]
fn a_journal_that_was_deleted_while_in_use_is_refused_until_a_person_accepts_the_loss() {
    let machine = Machine::sqlite();
    let guard = || Guard::builder().store(machine.open()).build();
    let running = guard().unwrap();
    assert!(running.claim("op").unwrap());
    fs::remove_file(machine.file().with_file_name("journal.db")).unwrap();

    for error in [running.claim("op").unwrap_err(), guard().unwrap_err()] {
        assert!(error.kind() == ErrorKind::Store && error.to_string().contains("accept-loss"), "{error}");
    }
    assert_eq!([(); 2].map(|()| machine.open().accept_loss().unwrap()), [true, false]);
    assert!(guard().unwrap().claim("op").unwrap());
    assert!(running.claim("next").is_err());
}
