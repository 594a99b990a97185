//! What earlier versions have stored, every later one must open and go on from. See `tests/fixtures/README.md`.

mod budgets;
mod journal;
mod keyspace;

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use tempfile::tempdir;
use tidegate::Store;

use super::machine::with_long_timeout;
use super::servers::Server;

const JSON: &str = "journal.json";
const REDIS: &str = "redis.txt";
const SNAPSHOTS: [&str; 2] = ["snapshot-of-sqlite.json", "snapshot-of-redis.json"];
const SQLITE: [&str; 3] = ["budgets.db", "journal.db", "history.db"];
/// What the writer saw of each store's history. Format 1 had none.
const HISTORIES: [&str; 2] = ["history-of-sqlite.json", "history-of-redis.json"];

fn sqlite(folder: &Path) -> Store {
    Store::open(&format!("sqlite:{}", folder.display())).unwrap()
}

fn json(folder: &Path) -> Store {
    Store::open(&format!("json:{}", folder.join(JSON).display())).unwrap()
}

/// Leaves each store's contents in `out`, as a process that is killed would.
async fn write(out: &Path) {
    let (folder, server) = (tempdir().unwrap(), Server::plain());
    let (folder, redis) = (folder.path(), Store::open(&with_long_timeout(&server.url())).unwrap());
    let mut orders_out = Vec::new();
    for store in [&sqlite(folder), &json(folder), &redis] {
        orders_out.push(journal::fill(store).await);
    }
    let at_work = [budgets::fill(&sqlite(folder)), budgets::fill(&redis)];

    for (name, processes) in SNAPSHOTS.iter().zip(&at_work) {
        fs::write(out.join(name), format!("{}\n", processes.snapshot())).unwrap();
    }
    for (name, processes) in HISTORIES.iter().zip(&at_work) {
        fs::write(out.join(name), format!("{}\n", processes.record_history())).unwrap();
    }
    fs::write(out.join(REDIS), keyspace::dump(&server)).unwrap();
    fs::write(out.join(JSON), fs::read(folder.join(JSON)).unwrap()).unwrap();
    let sql = |file: PathBuf, statement| Connection::open(file).unwrap().execute_batch(statement).unwrap();
    for name in SQLITE {
        sql(folder.join(name), "PRAGMA wal_checkpoint(TRUNCATE)");
        fs::write(out.join(name), fs::read(folder.join(name)).unwrap()).unwrap();
    }
    // Whoever opens it has booted since.
    sql(out.join(SQLITE[0]), "UPDATE anchor SET boot = '00000000-0000-0000-0000-000000000000'");
    for order in orders_out {
        order.lost("the files are written");
        order.flush().await;
    }
}

async fn go_on_from(written: &Path) {
    let (folder, server) = (tempdir().unwrap(), Server::plain());
    let has_history = !written.ends_with("format-1");
    for name in SQLITE.into_iter().chain([JSON]).filter(|name| has_history || *name != "history.db") {
        fs::copy(written.join(name), folder.path().join(name)).unwrap();
    }
    let text = |name| fs::read_to_string(written.join(name)).unwrap();
    keyspace::restore(&server, &text(REDIS));

    journal::check(&json(folder.path())).await;
    let stores = [sqlite(folder.path()), Store::open(&with_long_timeout(&server.url())).unwrap()];
    for ((store, snapshot), history) in stores.into_iter().zip(SNAPSHOTS).zip(HISTORIES) {
        println!("{} on {store}", written.display());
        if has_history {
            budgets::check_history(&store, &text(history).parse().unwrap());
        }
        budgets::check(&store, &text(snapshot).parse().unwrap());
        journal::check(&store).await;
    }
}

#[tokio::test]
async fn this_build_goes_on_from_every_format_that_there_has_been() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let folders = (1..).map(|version| fixtures.join(format!("format-{version}")));
    let folders: Vec<_> = folders.take_while(|folder| folder.exists()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        go_on_from(&folder).await;
    }
}

/// `TIDEGATE_TEST_FIXTURES` names a folder in which to keep what this writes.
#[tokio::test]
async fn this_build_goes_on_from_what_it_writes() {
    let scratch = tempdir().unwrap();
    let folder = std::env::var_os("TIDEGATE_TEST_FIXTURES").map_or(scratch.path().to_owned(), PathBuf::from);
    fs::create_dir_all(&folder).unwrap();
    assert!(fs::read_dir(&folder).unwrap().next().is_none(), "fixtures are never written over");
    write(&folder).await;
    go_on_from(&folder).await;
}
