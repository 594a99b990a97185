//! A set of records that change together, as one writer sees it: a ledger, or the journal.
//!
//! Two more records sit beside them. The *epoch* is written once, with the first record. Each writer's *mark* counts
//! its writes. A mark makes a write that is sent twice harmless, and the two together show when the server has
//! lost something: a flush takes the epoch, and a failover to a replica that lags turns a mark back.

use std::time::Duration;

use tidegate_core::{Error, Span, Time, UnixTime};

use super::connection::PrimaryConnection;
use super::contention::Contention;
use super::script::ScriptRequest;
use super::server::Server;
use crate::runtime::unique_number;

const EPOCH: &str = "epoch";
const TURN: &str = "turn";
const MARK_LASTS: Duration = Duration::from_secs(3_600);
/// Beyond this, a time is too large for the script's numbers.
const LONGEST_LIFE: Duration = Duration::from_secs(20 * 365 * 86_400);
/// How much longer than needed the keys are kept, so that few writes have to extend that.
const KEPT_BEYOND: Duration = Duration::from_secs(600);
/// A writer prunes at its first write, and then at every so many.
const PRUNE_EVERY: u64 = 16;
const MOST_PRUNED: u32 = 500;

/// One record in a compare-and-set.
pub(super) struct CasEntry<'a> {
    pub(super) field: String,
    /// Empty if it should be absent.
    pub(super) expected: &'a [u8],
    pub(super) put: Option<Put<'a>>,
}

pub(super) struct Put<'a> {
    pub(super) bytes: &'a [u8],
    /// `None` keeps the record for ever.
    pub(super) lasts: Option<Span>,
    /// `None` leaves the listing as it is.
    pub(super) is_listed: Option<bool>,
}

/// Which records to read besides those named.
#[derive(Clone, Copy)]
pub(super) enum AlsoRead<'a> {
    None,
    /// All of them, if there are at most so many with the table's own.
    UpTo(u32),
    /// The listed ones with this prefix.
    Listed(&'a str),
}

#[derive(Debug)]
pub(super) struct TableRead {
    /// Empty for an absent record.
    pub(super) values: Vec<Vec<u8>>,
    /// The other records by name, unless there were too many.
    pub(super) others: Option<Vec<(String, Vec<u8>)>>,
    pub(super) wall: UnixTime,
    /// The server no longer has something that it was known to have. Each loss is reported once.
    pub(super) has_lost: bool,
}

/// The epoch and the write that the server is known to have. If either goes missing, the server has lost data.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Watermark {
    epoch: Vec<u8>,
    /// A writer's mark, its count, and until when it cannot have been pruned.
    write: Option<(String, u64, Time)>,
}

impl Watermark {
    /// Merges in what a copy has learnt since it was `before`. Replies come back in any order, so a write gives way
    /// only to one that the server made later, or to a loss.
    pub(super) fn merge(&mut self, before: &Watermark, after: &Watermark) {
        if after.epoch != before.epoch {
            self.epoch.clone_from(&after.epoch);
        }
        let until = |watermark: &Watermark| watermark.write.as_ref().map(|(.., until)| *until);
        if after.write != before.write && (after.write.is_none() || until(self) <= until(after)) {
            self.write.clone_from(&after.write);
        }
    }
}

#[derive(Debug)]
pub(super) struct Table {
    keys: Vec<String>,
    /// Until when we know the keys to be kept. Those of a lasting table never expire, so no `volatile` policy
    /// can evict them.
    kept_until: Time,
    writer: String,
    writes: u64,
    prunes_at: u64,
    /// Our mark, as last seen.
    mark: Vec<u8>,
    marked_at: Time,
    pub(super) watermark: Watermark,
    contention: Contention,
}

impl Table {
    /// A table whose keys expire. It has no listing, since a server that is short of memory could evict that and leave
    /// the records.
    pub(super) fn expiring(server: &Server, name: &str) -> Table {
        let keys = ["store", "catalogue", name, &format!("expiries:{name}")];
        Table {
            keys: keys.map(|key| server.key(key)).into(),
            kept_until: Time(0),
            writer: format!("writer-{:016x}", unique_number()),
            writes: 0,
            prunes_at: 0,
            mark: Vec::new(),
            marked_at: Time(0),
            watermark: Watermark::default(),
            contention: Contention::default(),
        }
    }

    pub(super) fn lasting(server: &Server, name: &str) -> Table {
        let mut table = Table { kept_until: Time::NEVER, ..Table::expiring(server, name) };
        table.keys.push(server.key(&format!("listed:{name}")));
        table
    }

    /// Whether nothing has ever been written, as far as is known.
    pub(super) fn is_new(&self) -> bool {
        self.watermark.epoch.is_empty()
    }

    pub(super) fn read(
        &mut self,
        primary: &mut PrimaryConnection,
        fields: &[String],
        others: AlsoRead<'_>,
    ) -> Result<TableRead, Error> {
        let witness = self.watermark.write.as_ref().map_or(&self.writer, |(writer, ..)| writer);
        let (operation, prefix, most) = match others {
            AlsoRead::None => ("read", "", 0),
            AlsoRead::UpTo(most) => ("read", "", most),
            AlsoRead::Listed(prefix) => ("list", prefix, 0),
        };
        // No UTF-8 has the byte 255, so every name with the prefix sorts before that.
        let (from, to) = (format!("[{prefix}"), [b"(", prefix.as_bytes(), &[255]].concat());
        let request = ScriptRequest::new(operation, &self.keys).with(from).with(to).with(most);
        let mut reply = primary.run(&request.with_list((&self.writer, EPOCH, witness, fields)))?;
        let rest = reply.values.split_off(reply.values.len().min(3 + fields.len()));
        let [mark, epoch, witnessed] = split_off(&mut reply.values, fields.len(), primary)?;
        let has_lost = self.on_reply(mark, epoch, Some(&witnessed), primary.server.clock.origin.time());
        let others = (reply.status == "done").then(|| {
            let pairs = rest.as_chunks().0.iter().filter(|[_, value]| !value.is_empty());
            pairs.map(|[field, value]| (String::from_utf8_lossy(field).into_owned(), value.clone())).collect()
        });
        self.contention.round_trip = reply.round_trip;
        Ok(TableRead { values: reply.values, others, wall: reply.wall, has_lost })
    }

    /// Writes, if every entry is as expected. Otherwise gives them as they are.
    pub(super) fn swap(
        &mut self,
        primary: &mut PrimaryConnection,
        entries: &[CasEntry<'_>],
    ) -> Result<Option<TableRead>, Error> {
        let is_write = entries.iter().any(|entry| entry.put.is_some());
        self.writes += u64::from(is_write);
        let mark = is_write.then(|| self.writes.to_string().into_bytes());
        let epoch =
            (is_write && self.is_new()).then(|| format!("{}-{}", self.writer, self.writes).into_bytes());
        self.contention.begin(primary.server.clock.origin.time());
        loop {
            let now = primary.server.clock.origin.time();
            if self.contention.gives_up(now, primary.server.address.timeout.into()) {
                return Err(primary.server.problem("other processes keep writing first"));
            }
            let (request, kept_until) = self.swap_request(entries, mark.as_deref(), epoch.as_deref(), now);
            let mut reply = primary.run(&request)?;
            self.contention.round_trip = reply.round_trip;
            if reply.status == "done" {
                self.contention.won(primary.server.clock.origin.time());
                self.kept_until = kept_until;
                if is_write && self.prunes_at <= self.writes {
                    self.prunes_at = self.writes + PRUNE_EVERY;
                }
                if let Some(mark) = mark {
                    (self.mark, self.marked_at) = (mark, reply.now);
                }
                self.watermark.epoch = epoch.unwrap_or_else(|| self.watermark.epoch.clone());
                return Ok(None);
            }
            if self.contention.lost(now) || reply.status == "busy" {
                std::thread::sleep(self.contention.pause(now));
                continue;
            }
            let [_turn, mark, epoch] = split_off(&mut reply.values, entries.len(), primary)?;
            let is_own = self.watermark.write.as_ref().is_some_and(|(writer, ..)| *writer == self.writer);
            let has_lost = self.on_reply(mark.clone(), epoch, is_own.then_some(&mark), now);
            return Ok(Some(TableRead { values: reply.values, others: None, wall: reply.wall, has_lost }));
        }
    }

    /// From now on, it is a loss if the latest write is missing.
    pub(super) fn rely_on_write(&mut self) {
        let until = self.marked_at + (MARK_LASTS / 10 * 9).into();
        self.watermark.write = Some((self.writer.clone(), count(&self.mark), until));
    }

    /// Builds the compare-and-set. Also returns until when the keys are kept if the server accepts it.
    fn swap_request(
        &self,
        entries: &[CasEntry<'_>],
        mark: Option<&[u8]>,
        epoch: Option<&[u8]>,
        now: Time,
    ) -> (ScriptRequest<'_>, Time) {
        let put = |bytes, lasts| Put { bytes, lasts, is_listed: None };
        let own = [
            CasEntry {
                field: self.writer.clone(),
                expected: &self.mark,
                put: mark.map(|it| put(it, Some(MARK_LASTS.into()))),
            },
            CasEntry {
                field: EPOCH.to_owned(),
                expected: &self.watermark.epoch,
                put: epoch.map(|it| put(it, None)),
            },
        ];
        let (mut fields, mut expected, mut values) = (vec![TURN], Vec::new(), Vec::new());
        let (mut expiring, mut lasting, mut listed, mut unlisted) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for CasEntry { field, expected: bytes, put } in own.iter().chain(entries) {
            fields.push(field);
            expected.push(*bytes);
            let Some(put) = put else { continue };
            values.push((field, put.bytes));
            match put.lasts {
                Some(lasts) => expiring.push(((now + lasts.min(LONGEST_LIFE.into())).0, field)),
                None => lasting.push(field),
            }
            listed.extend((put.is_listed == Some(true)).then_some((0, field)));
            unlisted.extend((put.is_listed == Some(false)).then_some(field));
        }
        let needed_until = expiring.iter().map(|(at, _)| Time(*at)).max();
        let keep_until = needed_until.filter(|at| self.kept_until < *at).map(|at| at + KEPT_BEYOND.into());
        let request = ScriptRequest::new("swap", &self.keys)
            .with(mark.unwrap_or_default())
            .with(self.contention.claim().unwrap_or_default().0)
            .with(Span::from(self.contention.turn_length()).0)
            .with_list(fields)
            .with_list(expected)
            .with_list(expiring)
            .with_list(lasting)
            .with_list(listed)
            .with_list(unlisted)
            .with_list(values)
            .with(keep_until.unwrap_or_default().0)
            .with(if mark.is_some() && self.prunes_at <= self.writes { MOST_PRUNED } else { 0 });
        (request, keep_until.unwrap_or(self.kept_until))
    }

    /// Returns whether something has been lost.
    fn on_reply(&mut self, mark: Vec<u8>, epoch: Vec<u8>, witnessed: Option<&Vec<u8>>, now: Time) -> bool {
        let is_turned_back = (self.watermark.write.as_ref().zip(witnessed))
            .is_some_and(|((_, written, until), found)| now < *until && count(found) < *written);
        let has_lost = is_turned_back || (!self.is_new() && self.watermark.epoch != epoch);
        if has_lost {
            self.watermark.write = None;
        }
        if (has_lost || self.watermark.epoch != epoch) && self.kept_until < Time::NEVER {
            self.kept_until = Time(0);
        }
        (self.mark, self.watermark.epoch) = (mark, epoch);
        has_lost
    }
}

fn count(mark: &[u8]) -> u64 {
    str::from_utf8(mark).ok().and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

/// Takes the table's own values from the front of a reply, which leaves the `asked` ones.
fn split_off<const N: usize>(
    values: &mut Vec<Vec<u8>>,
    asked: usize,
    primary: &PrimaryConnection,
) -> Result<[Vec<u8>; N], Error> {
    let own: Vec<_> = values.drain(..values.len().saturating_sub(asked)).collect();
    own.try_into().map_err(|_| primary.server.problem("its answer makes no sense"))
}
