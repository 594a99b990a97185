//! Lists and resolves a store's journal entries, for `tidegate guard` and the status pages.

use tidegate_core::journal::{JournalItem, Resolution};
use tidegate_core::{Error, ErrorKind, UnixTime, printable, shell_word};

use super::Journal;
use super::backend::Outlives;
use crate::Store;

impl Journal {
    /// Every entry that is blocked, in doubt, out or open, oldest first, and the time.
    pub(crate) fn items(&self) -> Result<(Vec<JournalItem>, UnixTime), Error> {
        let (records, now) = self.listed("")?;
        let items = records.iter().filter_map(|(key, json)| JournalItem::read(key, json, now).transpose());
        let mut items = items.collect::<Result<Vec<_>, _>>()?;
        items.sort_by_key(|item| item.since);
        Ok((items, now))
    }
}

#[doc(hidden)]
impl Store {
    /// Every entry that is blocked, in doubt, out or open, oldest first.
    pub fn journal_items(&self) -> Result<Vec<JournalItem>, Error> {
        Ok(self.open_journal()?.items()?.0)
    }

    /// The orders that are in doubt, oldest first.
    pub fn orders_in_doubt(&self) -> Result<Vec<JournalItem>, Error> {
        Ok(self.journal_items()?.into_iter().filter(JournalItem::is_order_in_doubt).collect())
    }

    /// The entry with this operation id, client id or key. One that is finished is not found by its client id.
    pub fn journal_item(&self, id: &str) -> Result<JournalItem, Error> {
        let mut found = self.journal_items()?;
        found.retain(|item| item.id == id || item.key == id || item.client_id.as_deref() == Some(id));
        if found.is_empty() {
            found = self.open_journal()?.read(|txn| JournalItem::find(txn, id))?;
        }
        let name = printable(id);
        let wrong = |message| Err(Error::new(ErrorKind::Invalid, message));
        match &found[..] {
            [item] => Ok(item.clone()),
            [] => wrong(format!("the journal of {self} has nothing named `{name}`")),
            several => {
                let keys: Vec<_> = several.iter().map(|item| shell_word(&item.key)).collect();
                wrong(format!("several entries are named `{name}`; give one of {}", keys.join(", ")))
            }
        }
    }

    /// Settles an entry as an operator has decided.
    pub fn resolve(&self, item: &JournalItem, resolution: Resolution, remark: &str) -> Result<(), Error> {
        self.open_journal()?.update(Outlives::PowerCut, |txn| item.resolve(txn, resolution, remark))
    }

    /// Puts a journal that has lost entries back in use, at an operator's request. Returns whether it had lost any.
    pub fn accept_loss(&self) -> Result<bool, Error> {
        let _work = crate::runtime::fork::Work::begin();
        self.open_journal()?.backend.accept_loss()
    }
}
