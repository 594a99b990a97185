//! Keeps a bot's waiting reads from taking up all of its connections, which would leave none for a cancel.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use parking_lot::Mutex;
use tidegate::embed::Quote;

/// Async ccxt has 100 connections, and some are busy with calls that are out.
const MOST_READS_HELD: usize = 80;
/// A read that an exit needs still has a place when the bot's other reads have taken theirs.
const MOST_READS_HELD_FOR_EXITS: usize = 90;
/// How long a read without a slot may wait. It is just long enough for the limiter's first call to a venue to return.
pub(crate) const SHORT_WAIT: Duration = Duration::from_millis(1_100);

/// Counts each bot's waiting reads. Only a read that gets a slot may wait for as long as it likes.
#[derive(Debug, Default)]
pub(crate) struct ReadSlots {
    /// The count of waiting reads, by a hash of the bot's name.
    waiting: Mutex<HashMap<u64, usize>>,
    names: RandomState,
}

pub(crate) struct ReadSlot<'a> {
    read_slots: &'a ReadSlots,
    bot: u64,
}

impl ReadSlots {
    /// Takes a slot for a read, unless its bot has too many reads waiting already.
    pub(crate) fn take(&self, read: &Quote) -> Option<ReadSlot<'_>> {
        let bot = self.names.hash_one(read.bot());
        let most = if read.serves_exit() { MOST_READS_HELD_FOR_EXITS } else { MOST_READS_HELD };
        let mut waiting = self.waiting.lock();
        let count = waiting.entry(bot).or_default();
        (*count < most).then(|| {
            *count += 1;
            ReadSlot { read_slots: self, bot }
        })
    }
}

impl Drop for ReadSlot<'_> {
    fn drop(&mut self) {
        let mut waiting = self.read_slots.waiting.lock();
        match waiting.get_mut(&self.bot) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(waiting.remove(&self.bot)),
        }
    }
}
