//! Tests that the audit log has a line for each call, keeps to its size, and never delays a call.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tidegate::{Audit, Call, Config, ErrorKind, Limiter, Pool};

use crate::bench::{Bench, any, candles, millis, ok, order, secs};
use crate::stores::servers::eventually;

/// A flush that has taken this long has given up, as it may on a busy machine.
const FLUSH_TIMEOUT: Duration = secs(2);

fn is_in_time(flush: impl FnOnce()) -> bool {
    let began = Instant::now();
    flush();
    began.elapsed() < FLUSH_TIMEOUT
}

fn flush(audit: &Audit) {
    eventually("a flush is complete", || is_in_time(|| audit.flush()));
}

/// Drops the last handle to a log, which should leave `count` lines in its file.
fn close(holder: impl Sized, file: &Path, count: usize) {
    if !is_in_time(|| drop(holder)) {
        eventually("the lines arrive", || fs::read_to_string(file).unwrap().matches('\n').count() >= count);
    }
}

fn lines(file: &Path) -> Vec<Value> {
    fs::read_to_string(file).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn audited(audit: &Audit, limit: u32) -> Bench {
    Bench::new(Limiter::builder("api").pool("calls", Pool::sliding(limit, secs(60))).audit(audit))
}

#[test]
fn a_line_has_the_bot_the_cost_and_the_venues_reply() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("audit.jsonl");
    let bench = Bench::new(Limiter::builder("binance").audit(&Audit::open(&file).unwrap()));
    let permit = bench.take(order("grid-7").bot("grid").api_key("secret"));
    let id = permit.request_id().unwrap().to_owned();
    bench.clock.advance(millis(42));
    bench.finish(permit, 400, &[("x-mbx-uuid", "theirs")], r#"{"code":-2010}"#);
    close(bench, &file, 1);
    let expected = json!({
        "time": "2027-01-15T08:00:00.042Z", "venue": "binance", "bot": "grid", "route": "POST /api/v3/order",
        "priority": "order", "ending": "replied", "reason": null,
        "costs": { "weight": 1, "raw": 1, "orders_10s": 1, "orders_1d": 1 },
        "wait_ms": 0.0, "duration_ms": 42.0, "status": 400, "verdict": "permanent",
        "request_id": id, "venue_request_id": "theirs", "client_order_ids": ["grid-7"],
    });
    assert_eq!(lines(&file), [expected]);
}

#[test]
fn every_way_in_which_a_call_can_end_gives_exactly_one_line() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("audit.jsonl");
    let bench = audited(&Audit::open(&file).unwrap(), 1);
    bench.take(any()).not_sent();
    ok(bench.take(any()));
    bench.refusal(any());
    bench.refusal(any().cost("calls", 2));
    drop(bench.queue(any()));
    let mut late = bench.queue(any());
    bench.clock.advance(secs(60));
    close((late.permit(), late, bench), &file, 6);
    let summary =
        |line: &Value| json!([line["ending"], line["reason"], line["costs"]["calls"], line["wait_ms"]]);
    let expected = json!([
        ["not_sent", null, null, 0.0],
        ["replied", null, 1, 0.0],
        ["refused", "budget", null, 0.0],
        ["refused", "never_fits", null, 0.0],
        ["abandoned", null, null, 0.0],
        ["maybe_sent", null, 1, 60_000.0],
    ]);
    assert_eq!(lines(&file).iter().map(summary).collect::<Value>(), expected);
}

#[test]
fn writers_that_share_a_file_rotate_it_and_lose_no_line() {
    let folder = tempfile::tempdir().unwrap();
    let open = |file: &str, keep| Audit::rotating(folder.path().join(file), 2_000, keep).unwrap();
    let write = |audit: &Audit, count| {
        let bench = audited(audit, 1_000);
        for _ in 0..count {
            ok(bench.take(any()));
            flush(audit);
        }
    };
    let writers = [(); 3].map(|()| open("all", 1_000));
    // The writers work in rounds. Otherwise some could put all their lines in one file while another is rotating it.
    for _ in 0..20 {
        std::thread::scope(|scope| {
            for audit in &writers {
                scope.spawn(|| write(audit, 5));
            }
        });
    }
    let files: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().path()).collect();
    let ids: HashSet<_> =
        files.iter().flat_map(|file| lines(file)).map(|line| line["request_id"].to_string()).collect();
    assert!(ids.len() == 300 && files.len() > 10, "{} lines in {} files", ids.len(), files.len());

    write(&open("few", 2), 100);
    assert_eq!(
        ["few.1", "few.2", "few.3"].map(|name| folder.path().join(name).exists()),
        [true, true, false]
    );
}

#[test]
fn lines_that_cannot_be_written_are_counted_and_reported() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("audit.jsonl");
    let audit = Audit::open(&file).unwrap();
    let bench = audited(&audit, 10);
    fs::remove_dir_all(folder.path()).unwrap();
    for _ in 0..3 {
        ok(bench.take(any()));
    }
    flush(&audit);
    assert_eq!(audit.dropped(), 3);

    fs::create_dir(folder.path()).unwrap();
    ok(bench.take(any()));
    flush(&audit);
    let [confession, call] = &lines(&file)[..] else { panic!("{:?}", lines(&file)) };
    assert_eq!((&confession["dropped"], &call["ending"]), (&json!(3), &json!("replied")));
}

#[cfg(unix)]
#[test]
fn a_file_that_takes_nothing_holds_up_no_call() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let unread = fs::File::options().read(true).write(true).open(&pipe).unwrap();
    let audit = Audit::open(&pipe).unwrap();
    let bench = audited(&audit, 100_000);
    for _ in 0..15_000 {
        ok(bench.take(any()));
    }
    assert!(audit.dropped() > 1_000, "{}", audit.dropped());
    drop(unread);
}

#[test]
fn other_peoples_text_stays_on_its_line_and_secrets_stay_out() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("audit.jsonl");
    let bench = Bench::new(Limiter::builder("binance").audit(&Audit::open(&file).unwrap()));
    let bot = "<b>\"a\\\u{2028}b";
    ok(bench.take(candles().bot(bot)));
    ok(bench.take(Call::get("/a\n\"b\"/Confidential0123456789?signature=Confidential")));
    close(bench, &file, 2);
    let text = fs::read_to_string(&file).unwrap();
    assert!(!text.contains('\u{2028}') && !text.contains("Confidential"), "{text}");
    assert_eq!([&lines(&file)[0]["bot"], &lines(&file)[1]["route"]], [bot, "GET /a\\n\"b\"/{…}"]);
}

#[test]
fn a_wrong_setting_is_named() {
    let error = Audit::open("absent/folder/audit.jsonl").unwrap_err();
    assert!(error.kind() == ErrorKind::Config && error.to_string().contains("absent/folder"), "{error}");
    for (toml, hint) in
        [("audit = true", "a file"), ("audit.keep_files = 0", "1 to 1000"), ("audit.fiel = 'a'", "`file`")]
    {
        assert!(Config::parse(toml).unwrap_err().to_string().contains(hint), "{toml}");
    }
}
