//! Processes that share a clock and a store, of each kind that there is.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use rusqlite::Connection;
use tempfile::TempDir;
use tidegate::{Limiter, LimiterBuilder, ManualClock, Pool, Store};

use super::servers::{Cluster, Sentinels, Server};
use crate::bench::{Bench, secs};

/// Tests keep apart on these by their prefixes.
static SERVER: LazyLock<Server> = LazyLock::new(Server::plain);
static SENTINELS: LazyLock<Sentinels> = LazyLock::new(Sentinels::start);
static CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::start);

pub(super) fn api(limit: u32) -> LimiterBuilder {
    Limiter::builder("api").pool("calls", Pool::sliding(limit, secs(60)))
}

pub(super) fn with_option(url: &str, option: &str) -> String {
    format!("{url}{}{option}", if url.contains('?') { '&' } else { '?' })
}

/// A busy machine must not pass for an outage.
pub(super) fn with_long_timeout(url: &str) -> String {
    with_option(url, "timeout_ms=30000")
}

/// For a test that waits for the timeout. It still outlasts a stall of the machine.
pub(super) fn with_short_timeout(url: &str) -> String {
    with_option(url, "timeout_ms=4000")
}

/// Unless the store is in memory, each process opens it for itself.
pub(super) struct Machine {
    pub(super) clock: ManualClock,
    pub(super) url: String,
    folder: TempDir,
    memory: Option<Store>,
}

impl Machine {
    pub(super) fn sqlite() -> Machine {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite:{}", folder.path().display());
        Machine { clock: ManualClock::new(), url, folder, memory: None }
    }

    pub(super) fn at(url: &str) -> Machine {
        Machine { url: url.to_owned(), ..Machine::sqlite() }
    }

    /// One at a time, and each named in the output of a test that fails.
    pub(super) fn each() -> impl Iterator<Item = Machine> {
        static PREFIXES: AtomicU32 = AtomicU32::new(0);
        let prefix = format!("prefix=test-{}", PREFIXES.fetch_add(1, Ordering::Relaxed));
        let urls: [fn() -> String; 3] = [|| SERVER.url(), || SENTINELS.url(), || CLUSTER.url()];
        let remote =
            urls.into_iter().map(move |url| Machine::at(&with_long_timeout(&with_option(&url(), &prefix))));
        let local = [Machine { memory: Some(Store::memory()), ..Machine::at("memory") }, Machine::sqlite()];
        local.into_iter().chain(remote).inspect(|machine| println!("on {}", machine.url))
    }

    pub(super) fn open(&self) -> Store {
        self.memory.clone().unwrap_or_else(|| Store::open(&self.url).unwrap())
    }

    pub(super) fn start(&self, builder: LimiterBuilder) -> Bench {
        Bench::on(&self.clock, builder.store(self.open()))
    }

    pub(super) fn file(&self) -> PathBuf {
        self.folder.path().join("budgets.db")
    }

    pub(super) fn sql(&self, statements: &str) -> Connection {
        let connection = Connection::open(self.file()).unwrap();
        connection.execute_batch(statements).unwrap();
        connection
    }
}
