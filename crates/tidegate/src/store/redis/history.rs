//! The history on Redis, in one table. Its keys expire, so a server that is short of memory may evict it.

use std::sync::Arc;

use redis::InfoDict;
use tidegate_core::{Error, Ledger, UnixTime};

use super::budgets::RedisBudgets;
use super::connection::PrimaryConnection;
use super::server::Server;
use super::table::{AlsoRead, CasEntry, Put, Table};
use crate::history::backend::{HistoryBackend, HistoryRead, Swap};
use crate::store::backend::BudgetBackend;
use crate::store::usable_ledger;

const TABLE: &str = "history";

#[derive(Debug)]
pub(super) struct RedisHistory {
    /// The ledgers are read over the same connection, since a hosted server often allows only a few.
    budgets: RedisBudgets,
    table: Table,
}

impl RedisHistory {
    pub(super) fn new(server: &Arc<Server>) -> RedisHistory {
        RedisHistory {
            budgets: RedisBudgets(PrimaryConnection::new(server)),
            table: Table::expiring(server, TABLE),
        }
    }
}

impl HistoryBackend for RedisHistory {
    fn read(&mut self, keys: &[String], _: UnixTime) -> Result<HistoryRead, Error> {
        let fields: Vec<_> = keys.iter().map(|key| field(key)).collect();
        let found = self.table.read(&mut self.budgets.0, &fields, AlsoRead::None)?;
        Ok((found.values.into_iter().map(|bytes| (!bytes.is_empty()).then_some(bytes)).collect(), found.wall))
    }

    fn swap(&mut self, records: &[Swap], _: UnixTime) -> Result<bool, Error> {
        let entries = records.iter().map(|Swap { key, expected, bytes, lasts }| CasEntry {
            field: field(key),
            expected: expected.as_deref().unwrap_or_default(),
            put: Some(Put { bytes, lasts: Some(*lasts), is_listed: None }),
        });
        Ok(self.table.swap(&mut self.budgets.0, &entries.collect::<Vec<_>>())?.is_none())
    }

    /// A server that is out of memory stops the journal, so usage is kept only while half of it is free.
    fn has_room(&mut self) -> Result<bool, Error> {
        let memory = self.budgets.0.query_optional::<InfoDict>(redis::cmd("INFO").arg("memory"))?;
        let figure = |name| memory.as_ref().and_then(|memory| memory.get::<u64>(name)).unwrap_or_default();
        Ok(figure("maxmemory") == 0 || figure("used_memory") < figure("maxmemory") / 2)
    }

    fn is_silent(&self) -> bool {
        self.budgets.0.server.is_silent()
    }

    fn inspect(&mut self, ledger: &str, inspect: &mut dyn FnMut(&mut Ledger)) -> Result<(), Error> {
        let rows = self.budgets.read(ledger)?;
        inspect(&mut usable_ledger(&self.budgets.0.server.address.to_string(), &rows)?);
        Ok(())
    }
}

/// The slash keeps a record's name apart from those of the table's own.
fn field(key: &str) -> String {
    format!("/{key}")
}
