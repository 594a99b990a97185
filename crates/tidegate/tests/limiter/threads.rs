//! How many threads the library starts. Each test counts them in a process of its own.

#![cfg(target_os = "linux")]

use std::future::ready;
use std::process::Command;

use tidegate::{Guard, Limiter, NoReply, Pool, Retry, RetryState, Store};

use crate::bench::any;

const IS_CHILD: &str = "TIDEGATE_TEST_CHILD";

/// Runs `test` in a new process that runs no other test. `name` is that of the calling test.
fn in_own_process(name: &str, test: impl Future<Output = ()>) {
    if std::env::var_os(IS_CHILD).is_some() {
        return tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(test);
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.args(["--exact", &format!("threads::{name}")]).env(IS_CHILD, "1").output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("1 passed"), "{printed}");
}

fn thread_ids() -> impl Iterator<Item = std::ffi::OsString> {
    std::fs::read_dir("/proc/self/task").unwrap().flatten().map(|thread| thread.file_name())
}

/// Makes a hundred successful calls, and returns how many different threads were seen that were not there before.
async fn threads_started(store: Store, is_journalled: bool) -> usize {
    let mut seen: std::collections::HashSet<_> = thread_ids().collect();
    let before = seen.len();
    let limiter = Limiter::builder("api").pool("calls", Pool::quota(1_000)).store(store.clone());
    let retry = Retry::new(limiter.build().unwrap(), Guard::builder().store(store).build().unwrap());
    for number in 0..100 {
        let send = || {
            seen.extend(thread_ids());
            ready(Ok::<_, NoReply>(http::Response::new("{}")))
        };
        let retried = match is_journalled {
            true => retry.call_once(&format!("operation-{number}"), any(), send).await,
            false => retry.call(any(), send).await,
        };
        assert_eq!(retried.unwrap().decision().state(), RetryState::Done);
    }
    seen.len() - before
}

#[test]
fn reads_through_retry_on_the_memory_store_start_no_thread() {
    in_own_process("reads_through_retry_on_the_memory_store_start_no_thread", async {
        assert_eq!(threads_started(Store::memory(), false).await, 0);
    });
}

#[test]
fn journalled_calls_on_sqlite_share_the_drivers_thread_and_the_journals_workers() {
    in_own_process("journalled_calls_on_sqlite_share_the_drivers_thread_and_the_journals_workers", async {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&format!("sqlite:{}", folder.path().display())).unwrap();
        let started = threads_started(store, true).await;
        assert!((2..=8).contains(&started), "{started}");
    });
}
