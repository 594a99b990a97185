//! Learns which clients reject the proxy's certificate, as one that pins the venue's own does.
//!
//! Some clients say so with an alert. Others only hang up, which a client also does when its call is cancelled. So a
//! kind of client that has accepted the certificate before must hang up several times running to be believed, and is
//! later tried again.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::MOST_REMEMBERED;

const HANG_UPS_BELIEVED: u8 = 3;
const HANG_UPS_BELIEVED_FOR: Duration = Duration::from_secs(600);

/// One kind of client in one bot, at one host.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ClientKey {
    pub(super) bot: Option<std::sync::Arc<str>>,
    pub(super) host: String,
    pub(super) kind: u64,
    /// Whether a shim has seen that the client trusts the certificate. It may still check a pin by hand.
    pub(super) is_checked: bool,
}

/// What a client did when it was shown the certificate.
#[derive(Clone, Copy, Debug)]
pub(super) enum Reaction {
    Accepted,
    Refused,
    /// It hung up without a request, on a connection that it had begun at this time.
    HungUp(Instant),
}

#[derive(Clone, Copy, Debug)]
enum Record {
    Accepts {
        hang_ups: u8,
        last_hang_up: Option<Instant>,
    },
    /// It hung up on the first connection that ended. Another that it had opened already may yet show otherwise.
    SeemsToReject,
    Rejects,
}

impl Record {
    const ACCEPTS: Record = Record::Accepts { hang_ups: 0, last_hang_up: None };

    fn rejects(self, now: Instant) -> bool {
        match self {
            Record::SeemsToReject | Record::Rejects => true,
            Record::Accepts { hang_ups, last_hang_up } => {
                hang_ups >= HANG_UPS_BELIEVED
                    && last_hang_up.is_some_and(|last| now - last < HANG_UPS_BELIEVED_FOR)
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Rejections(Mutex<HashMap<ClientKey, Record>>);

impl Rejections {
    pub(super) fn clear(&self) {
        self.0.lock().clear();
    }

    pub(super) fn rejects(&self, client: &ClientKey) -> bool {
        self.0.lock().get(client).is_some_and(|record| record.rejects(Instant::now()))
    }

    /// Returns whether the client is now taken to reject the certificate.
    pub(super) fn note(&self, client: &ClientKey, reaction: Reaction) -> bool {
        let (mut records, now) = (self.0.lock(), Instant::now());
        if records.len() >= MOST_REMEMBERED && !records.contains_key(client) {
            records.clear();
        }
        let known = records.get(client).copied().or(client.is_checked.then_some(Record::ACCEPTS));
        let record = after(known, reaction, now);
        records.insert(client.clone(), record);
        record.rejects(now)
    }
}

fn after(record: Option<Record>, reaction: Reaction, now: Instant) -> Record {
    match (record, reaction) {
        (Some(Record::Rejects), _) | (_, Reaction::Refused) => Record::Rejects,
        (None | Some(Record::SeemsToReject), Reaction::HungUp(_)) => Record::SeemsToReject,
        (_, Reaction::Accepted) => Record::ACCEPTS,
        // Connections that end together count once, since a bot that cancels its tasks drops them all.
        (Some(same @ Record::Accepts { last_hang_up: Some(last), .. }), Reaction::HungUp(began))
            if began < last =>
        {
            same
        }
        (Some(Record::Accepts { hang_ups, .. }), Reaction::HungUp(_)) => {
            Record::Accepts { hang_ups: hang_ups.saturating_add(1), last_hang_up: Some(now) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a reaction, a second after the last: `a`ccepted, `r`efused, `h`ung up, or hung up `t`ogether
    /// with the one before. A dot is an hour's pause.
    fn rejects(reactions: &str) -> bool {
        let (start, mut record) = (Instant::now(), None);
        let mut now = start;
        for letter in reactions.chars() {
            now += Duration::from_secs(if letter == '.' { 3_600 } else { 1 });
            let reaction = match letter {
                '.' => continue,
                'a' => Reaction::Accepted,
                'r' => Reaction::Refused,
                'h' => Reaction::HungUp(now),
                _ => Reaction::HungUp(start),
            };
            record = Some(after(record, reaction, now));
        }
        record.unwrap().rejects(now)
    }

    #[test]
    fn a_hang_up_is_a_rejection_unless_the_client_has_shown_otherwise() {
        assert_eq!(["h.", "ar", "ahhh", "ra.", "ahhh.h"].map(rejects), [true; 5]);
        assert_eq!(["ha", "ahh", "ahhahh", "ahtttt", "ahhh."].map(rejects), [false; 5]);
    }
}
