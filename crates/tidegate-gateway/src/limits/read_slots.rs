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
/// How long any further read may wait: just long enough for first contact.
pub(crate) const A_MOMENT: Duration = Duration::from_millis(1_100);

/// How many reads each bot has waiting at their leisure.
#[derive(Debug, Default)]
pub(crate) struct Crowd {
    /// By a hash of the bot's name.
    seated: Mutex<HashMap<u64, usize>>,
    names: RandomState,
}

pub(crate) struct Seat<'a> {
    crowd: &'a Crowd,
    bot: u64,
}

impl Crowd {
    /// `None` if the bot has too many reads waiting already.
    pub(crate) fn seat(&self, read: &Quote) -> Option<Seat<'_>> {
        let bot = self.names.hash_one(read.bot());
        let most = if read.serves_exit() { MOST_READS_HELD_FOR_EXITS } else { MOST_READS_HELD };
        let mut seated = self.seated.lock();
        let count = seated.entry(bot).or_default();
        (*count < most).then(|| {
            *count += 1;
            Seat { crowd: self, bot }
        })
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let mut seated = self.crowd.seated.lock();
        match seated.get_mut(&self.bot) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(seated.remove(&self.bot)),
        }
    }
}
