//! A store of each kind, with ways to put it out of reach and bring it back.

use rusqlite::Connection;
use tidegate::{Error, Store};

use super::machine::{Machine, with_long_timeout};
use super::servers::Server;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum StoreKind {
    Memory,
    Sqlite,
    Redis,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outage {
    SqliteLocked,
    SqliteFull,
    RedisKilled,
    RedisOutOfMemory,
}

impl StoreKind {
    pub(crate) fn outages(self) -> &'static [Outage] {
        match self {
            StoreKind::Memory => &[],
            StoreKind::Sqlite => &[Outage::SqliteLocked, Outage::SqliteFull],
            StoreKind::Redis => &[Outage::RedisKilled, Outage::RedisOutOfMemory],
        }
    }
}

pub(crate) struct FailingStore {
    machine: Machine,
    memory: Option<Store>,
    server: Option<Server>,
}

impl FailingStore {
    pub(crate) fn new(kind: StoreKind) -> FailingStore {
        // What a killed server has written is in the system's cache, so it loses nothing without a sync.
        let server = (kind == StoreKind::Redis).then(|| Server::with("appendonly yes\nappendfsync no"));
        let machine = server
            .as_ref()
            .map_or_else(Machine::sqlite, |server| Machine::at(&with_long_timeout(&server.url())));
        FailingStore { machine, memory: (kind == StoreKind::Memory).then(Store::memory), server }
    }

    /// How a process opens it.
    pub(crate) fn opener(&self) -> Box<dyn Fn() -> Result<Store, Error>> {
        let (memory, url) = (self.memory.clone(), self.machine.url.clone());
        Box::new(move || memory.clone().map_or_else(|| Store::open(&url), Ok))
    }

    pub(crate) fn during(&self, outage: Outage, meanwhile: impl FnOnce()) {
        match (outage, &self.server) {
            (Outage::RedisKilled, Some(server)) => {
                server.kill();
                meanwhile();
                server.restart();
            }
            (Outage::RedisOutOfMemory, Some(server)) => {
                server.run("CONFIG SET maxmemory 1");
                meanwhile();
                server.run("CONFIG SET maxmemory 0");
            }
            (Outage::SqliteLocked, None) => {
                let _suspended_process = self.machine.sql("BEGIN IMMEDIATE");
                meanwhile();
            }
            (Outage::SqliteFull, None) => {
                self.on_each_write(|name, write| {
                    format!("CREATE TRIGGER {name} BEFORE {write} BEGIN SELECT raise(FAIL, 'disk full'); END")
                });
                meanwhile();
                self.on_each_write(|name, _| format!("DROP TRIGGER IF EXISTS {name}"));
            }
            _ => panic!("{outage:?} is another store's"),
        }
    }

    /// Runs a statement for each way to write to the budgets and the journal, given a name for it.
    fn on_each_write(&self, statement: impl Fn(&str, &str) -> String) {
        for file in [self.machine.file(), self.machine.file().with_file_name("journal.db")] {
            let database = Connection::open(file).unwrap();
            let mut tables = database.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").unwrap();
            let tables: Vec<String> = tables.query_map([], |row| row.get(0)).unwrap().flatten().collect();
            for (table, write) in tables.iter().flat_map(|table| [(table, "INSERT"), (table, "UPDATE")]) {
                database
                    .execute_batch(&statement(&format!("{table}_{write}"), &format!("{write} ON {table}")))
                    .unwrap();
            }
        }
    }
}
