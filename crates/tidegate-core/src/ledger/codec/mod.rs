//! Converts a ledger to and from the records that a store keeps: a version byte, postcard bytes and a checksum.
//!
//! Postcard depends on the order of fields and variants, so any change to a stored type needs a new version and a
//! migration here.

pub(crate) mod format_1;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::activity::ACTIVITY_KEY;
use super::pool::Pool;
use super::{Key, Ledger};
use crate::values::{Error, ErrorKind, Span, Time};

const VERSION: u8 = 2;
/// How long the venue's record and the statistics are kept after their last write.
const VENUE_KEPT_FOR: Span = Span::secs(86_400);

/// The key of the record that describes the venue as a whole.
pub const VENUE_KEY: Key = 0;

/// What a store keeps under one key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The encoded content, which is opaque to the store.
    pub bytes: Vec<u8>,
    /// When the store may delete it.
    pub expires: Time,
}

impl Record {
    /// Whether these bytes are intact, but in a format that only a later version of Tidegate reads.
    pub fn is_newer(bytes: &[u8]) -> bool {
        bytes
            .split_last_chunk()
            .is_some_and(|(content, sum)| checksum(content) == *sum && content.first() > Some(&VERSION))
    }
}

impl Ledger {
    /// Replaces one record with the bytes that the store holds for it, or clears it if there are none.
    ///
    /// # Errors
    /// If the bytes are damaged, or from a newer version.
    pub fn load(&mut self, key: Key, bytes: Option<&[u8]>) -> Result<(), Error> {
        if key == VENUE_KEY {
            self.venue = bytes.map(decode::<_, format_1::VenueState>).transpose()?.unwrap_or_default();
        } else if key == ACTIVITY_KEY {
            self.activity = bytes.map(decode::<_, format_1::Activity>).transpose()?.unwrap_or_default();
        } else if let Some(bytes) = bytes {
            let (mut pool, rest) = decode_start::<Pool, format_1::Pool>(bytes)?;
            if !rest.is_empty() {
                pool.corrections = postcard::from_bytes(rest).map_err(|_| damaged())?;
            }
            if !pool.is_valid() {
                return Err(damaged());
            }
            self.pools.insert(key, pool);
        } else {
            self.pools.remove(&key);
        }
        Ok(())
    }

    /// The keys of all the ledger's records.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.pools.keys().copied().chain([VENUE_KEY, ACTIVITY_KEY])
    }

    /// Encodes one record for the store. `None` if there is no such record.
    pub fn save(&self, key: Key, now: Time) -> Option<Record> {
        if key == VENUE_KEY {
            let expires = (now + VENUE_KEPT_FOR).max(self.venue.bans.expires().unwrap_or(now));
            return Some(Record { bytes: encode(&self.venue)?, expires });
        }
        if key == ACTIVITY_KEY {
            return Some(Record { bytes: encode(&self.activity)?, expires: now + VENUE_KEPT_FOR });
        }
        let pool = self.pools.get(&key)?;
        debug_assert!(pool.is_valid(), "{pool:?}");
        Some(Record { bytes: encode(&(pool, &pool.corrections))?, expires: pool.expires() })
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Option<Vec<u8>> {
    let mut bytes = postcard::to_extend(value, vec![VERSION]).ok()?;
    bytes.extend(checksum(&bytes));
    Some(bytes)
}

/// Decodes a kind of record that format 1 did not have.
pub(crate) fn decode_current<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    decode::<T, T>(bytes)
}

fn decode<T: DeserializeOwned, Format1: DeserializeOwned + Into<T>>(bytes: &[u8]) -> Result<T, Error> {
    decode_start::<T, Format1>(bytes).map(|(value, _)| value)
}

/// Decodes the value at the start of a record, and returns it with the content that follows it.
fn decode_start<T: DeserializeOwned, Format1: DeserializeOwned + Into<T>>(
    bytes: &[u8],
) -> Result<(T, &[u8]), Error> {
    let (content, sum) = bytes.split_last_chunk().ok_or_else(damaged)?;
    match content.split_first() {
        _ if checksum(content) != *sum => Err(damaged()),
        Some((&VERSION, value)) => postcard::take_from_bytes(value).map_err(|_| damaged()),
        Some((1, value)) => postcard::take_from_bytes::<Format1>(value)
            .map(|(old, rest)| (old.into(), rest))
            .map_err(|_| damaged()),
        Some((version, _)) if *version > VERSION => Err(Error::new(
            ErrorKind::Store,
            format!("a record has format {version}, from a newer Tidegate; this one reads format {VERSION}"),
        )),
        _ => Err(damaged()),
    }
}

/// Without a checksum, a flipped bit could turn into a ban of a hundred years, or erase one.
fn checksum(bytes: &[u8]) -> [u8; 4] {
    (xxhash_rust::xxh3::xxh3_64(bytes) as u32).to_le_bytes()
}

fn damaged() -> Error {
    Error::new(ErrorKind::Store, "a record is damaged")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::limits::{PoolLimits, Shape};
    use crate::ledger::meter::Meter;
    use crate::values::Units;

    #[test]
    fn a_pool_that_breaks_an_invariant_is_damaged_even_with_a_good_checksum() {
        let (one, period) = (Units::ONE, Span::secs(1));
        let limits =
            PoolLimits { shape: Shape::Fixed, limit: one, usable: one, floor: one, refill: one, period };
        let loads = |change: fn(&mut Pool)| {
            let mut pool = Pool::new("weight", "", limits, false, Time::default());
            change(&mut pool);
            Ledger::default().load(2, encode(&pool).as_deref()).is_ok()
        };
        assert!(loads(|_| ()));
        assert!(!loads(|pool| pool.agreement.limits.period = Span::ZERO));
        assert!(!loads(|pool| pool.meter = Meter::new(Shape::Quota)));
        assert!(!loads(|pool| pool.gate.confirmed_until = Time::NEVER));
    }
}
