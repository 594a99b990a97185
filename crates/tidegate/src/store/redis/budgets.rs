//! Ledgers on Redis: one table each.

use std::collections::BTreeMap;

use tidegate_core::{Error, Key};

use super::link::Link;
use super::script::Request;
use super::table::{Entry, Found, Others, Put, Table};
use crate::store::backend::{self, Access, Backend, Change, Courier, Failure, Offer, Rows, Seen, Wanted};

const TABLE: &str = "budgets:";
const RECORD: &str = "/";
/// A ledger up to this size, with its writers' marks, is read whole whenever it is read at all.
const SMALL_LEDGER: u32 = 128;

/// The store's own connection, for whatever is not a limiter's step.
#[derive(Debug)]
pub(super) struct Ledgers(pub(super) Link);

/// One limiter's connection to its ledger.
#[derive(Debug)]
struct Ledger {
    link: Link,
    table: Table,
}

impl Ledgers {
    fn table(&self, ledger: &str) -> Table {
        Table::expiring(&self.0.server, &format!("{TABLE}{ledger}"))
    }

    fn read_from(&mut self, table: &mut Table, wanted: Wanted<'_>) -> Result<Rows, Error> {
        let (keys, others) = match wanted {
            Wanted::All => (&[][..], Others::UpTo(u32::MAX)),
            Wanted::Only(keys) => (keys, Others::None),
        };
        Ok(read(table, &mut self.0, keys, others)?.rows)
    }
}

impl Backend for Ledgers {
    fn update(&mut self, ledger: &str, wanted: Wanted<'_>, change: Change<'_>) -> Result<(), Failure> {
        let mut table = self.table(ledger);
        let mut expected = self.read_from(&mut table, wanted)?;
        let mut keys = backend::keys_of(&expected);
        loop {
            let (records, now) = change(expected.clone())?;
            keys = backend::sorted(keys.into_iter().chain(records.iter().map(|(key, _)| *key)));
            match swap(&mut table, &mut self.0, &Offer { keys: keys.clone(), expected, records, now })? {
                Some(seen) => expected = seen.rows,
                None => return Ok(()),
            }
        }
    }

    fn read(&mut self, ledger: &str, wanted: Wanted<'_>) -> Result<Rows, Error> {
        self.read_from(&mut self.table(ledger), wanted)
    }

    fn ledgers(&mut self) -> Result<Vec<String>, Error> {
        let [store, catalogue, start] = ["store", "catalogue", TABLE].map(|name| self.0.server.key(name));
        let tables = self.0.run(&Request::new("catalogue", &[store, catalogue]))?.values;
        let name = |table: &Vec<u8>| Some(str::from_utf8(table).ok()?.strip_prefix(&start)?.to_owned());
        let mut names: Vec<String> = tables.iter().filter_map(name).collect();
        names.sort();
        Ok(names)
    }

    fn access(&mut self, ledger: &str) -> Result<(Access, Rows), Error> {
        let mut table = self.table(ledger);
        // The hook makes a venue's limiter at its first call, which may be a cancel during an outage.
        let rows = self.read_from(&mut table, Wanted::All).unwrap_or_default();
        let (link, timeout) = (Link::new(&self.0.server), self.0.server.address.timeout);
        Ok((Access::Remote { courier: Box::new(Ledger { link, table }), timeout }, rows))
    }
}

impl Courier for Ledger {
    fn read(&mut self, keys: &[Key]) -> Result<Seen, Error> {
        read(&mut self.table, &mut self.link, keys, Others::UpTo(SMALL_LEDGER))
    }

    fn swap(&mut self, offer: &Offer) -> Result<Option<Seen>, Error> {
        swap(&mut self.table, &mut self.link, offer)
    }
}

fn read(table: &mut Table, link: &mut Link, keys: &[Key], others: Others<'_>) -> Result<Seen, Error> {
    let fields: Vec<String> = keys.iter().copied().map(field).collect();
    Ok(seen(keys, table.read(link, &fields, others)?))
}

fn swap(table: &mut Table, link: &mut Link, offer: &Offer) -> Result<Option<Seen>, Error> {
    let entry = |key: &Key| {
        let expected = backend::find(&offer.expected, *key);
        let put = offer.record(*key).map(|record| Put {
            bytes: &record.bytes,
            lasts: Some(record.expires - offer.now),
            is_listed: None,
        });
        Entry { field: field(*key), expected: expected.unwrap_or_default(), put }
    };
    let found = table.swap(link, &offer.keys.iter().map(entry).collect::<Vec<_>>())?;
    if found.is_none() && !offer.records.is_empty() {
        table.rely_on_write();
    }
    Ok(found.map(|found| seen(&offer.keys, found)))
}

fn field(key: Key) -> String {
    format!("{RECORD}{key:016x}")
}

fn seen(keys: &[Key], found: Found) -> Seen {
    let row = |(field, bytes): (String, _)| {
        Some((Key::from_str_radix(field.strip_prefix(RECORD)?, 16).ok()?, bytes))
    };
    let (keys, rows) = match found.others {
        Some(all) => {
            (None, all.into_iter().filter_map(row).collect::<BTreeMap<_, _>>().into_iter().collect())
        }
        None => {
            let named = keys.iter().copied().zip(found.values);
            (Some(keys.to_vec()), named.filter(|(_, bytes)| !bytes.is_empty()).collect())
        }
    };
    Seen { keys, rows, has_lost: found.has_lost }
}
