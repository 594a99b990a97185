//! Reads the history for people: events, usage, and the problems that processes are reporting. Nothing is written.

use std::collections::BTreeSet;
use std::time::Duration;

use tidegate_core::history::{
    Archive, EVENTS_KEPT_FOR, Event, EventLog, Source, Stored, UsageHistory, UsageHour, Venues,
};
use tidegate_core::journal::JournalItem;
use tidegate_core::{Error, ErrorKind, Problem, UnixTime};

use super::History;
use super::backend::{HistoryBackend, HistoryRead};
use crate::runtime::fork::Work;
use crate::runtime::lock;

/// Redis does nothing else while it answers a request, so a long read is made in parts.
const KEYS_AT_ONCE: usize = 8;

impl History {
    /// The events that have gone on within the last `length`, oldest first.
    ///
    /// # Errors
    /// If the history cannot be read.
    pub fn events(&self, length: Duration) -> Result<Vec<Event>, Error> {
        let (mut log, now) = self.record_at::<EventLog>(EventLog::KEY)?;
        // An event stays open in the store if no process was left to see its end.
        for source in log.open_sources().cloned().collect::<BTreeSet<_>>() {
            if let Some(problems) = self.problems_of(&source) {
                log.end_missing(&source, &problems, now);
            }
        }
        log.expire(now);
        let since = now - EVENTS_KEPT_FOR.min(length.into());
        let archives = self.records_at::<Archive>(&Archive::keys(since, now).collect::<Vec<_>>())?;
        let mut events: Vec<_> =
            archives.into_iter().flat_map(|archive| archive.0).chain(log.events().cloned()).collect();
        events.retain(|event| event.ended.is_none_or(|ended| ended >= since));
        events.sort_by_cached_key(|event| (event.started, event.id()));
        // An event that is archived between the two reads is in both.
        events.dedup_by_key(|event| event.id());
        Ok(events)
    }

    /// The problems that processes are reporting now, which no ledger shows.
    ///
    /// # Errors
    /// If the history cannot be read.
    pub fn reported(&self) -> Result<Vec<Problem>, Error> {
        let (log, now) = self.record_at::<EventLog>(EventLog::KEY)?;
        Ok(log.reported(now).collect())
    }

    /// Each venue's usage over the last `length`, in about `points` steps or fewer. It can be a minute behind.
    ///
    /// # Errors
    /// If the history cannot be read.
    pub fn usage(&self, length: Duration, points: u16) -> Result<Vec<UsageHistory>, Error> {
        let (venues, now) = self.record_at::<Venues>(Venues::KEY)?;
        let fill = |mut venue: UsageHistory| {
            let keys: Vec<_> = venue.hours().map(|hour| UsageHour::key(&venue.ledger, hour)).collect();
            for (hour, usage) in venue.hours().zip(self.records_at(&keys)?) {
                venue.add(hour, usage);
            }
            Ok(venue)
        };
        venues.histories(length.into(), points.into(), now).map(fill).collect()
    }

    /// The orders in doubt and the orphans, oldest first, and how many entries the journal has in all.
    pub(super) fn journal_problems(&self) -> Result<(Vec<Problem>, u32), Error> {
        let gone = || Error::new(ErrorKind::Store, "the store has been closed");
        let journal = self.shared.journal.upgrade().ok_or_else(gone)?;
        if !journal.exists() {
            return Ok(Default::default());
        }
        let (items, now) = journal.open(self.clock.clone())?.items()?;
        let in_doubt = items.iter().filter(|item| JournalItem::is_order_in_doubt(item));
        let entries = u32::try_from(items.len()).unwrap_or(u32::MAX);
        Ok((in_doubt.map(|item| Problem::of_order(item, now)).collect(), entries))
    }

    fn problems_of(&self, source: &Source) -> Option<Vec<Problem>> {
        match source {
            Source::Process => None,
            Source::Journal => self.journal_problems().ok().map(|(problems, _)| problems),
            Source::Ledger(name) => {
                let mut problems = None;
                let mut inspect = |ledger: &mut tidegate_core::Ledger| {
                    problems = Some(ledger.snapshot(name, None, self.clock.now()).problems);
                };
                self.with_reader(|reader| reader.inspect(name, &mut inspect)).ok().and(problems)
            }
        }
    }

    /// A record, and the store's calendar time.
    pub(super) fn record_at<T: Stored>(&self, key: &str) -> Result<(T, UnixTime), Error> {
        let (mut found, stated) = self.read(&[key.to_owned()])?;
        Ok((T::load(found.pop().flatten().as_deref())?, self.clock.journal_date(stated)))
    }

    fn records_at<T: Stored>(&self, keys: &[String]) -> Result<Vec<T>, Error> {
        let mut records = Vec::new();
        for keys in keys.chunks(KEYS_AT_ONCE) {
            for bytes in self.read(keys)?.0 {
                records.push(T::load(bytes.as_deref())?);
            }
        }
        Ok(records)
    }

    /// A damaged history is an error here, since an empty one would look as if all had been well.
    fn read(&self, keys: &[String]) -> Result<HistoryRead, Error> {
        self.with_reader(|reader| {
            let found = reader.read(keys, self.clock.wall())?;
            reader.check_intact().map(|()| found)
        })
    }

    pub(super) fn with_reader<T>(&self, read: impl FnOnce(&mut dyn HistoryBackend) -> T) -> T {
        let _work = Work::begin();
        read(&mut **lock(&self.shared.reader).get_or_insert_with(&self.shared.connect))
    }
}
