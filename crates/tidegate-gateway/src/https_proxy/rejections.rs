//! Learns which clients reject the proxy's certificate, as one that pins the venue's own does.
//!
//! Some clients say so with an alert. Others only hang up, which a client also does when its call is cancelled. So a
//! kind of client that has accepted the certificate before must hang up several times running to be believed.

use std::collections::HashMap;
use std::time::Instant;

use parking_lot::Mutex;

use super::MOST_REMEMBERED;

const HANG_UPS_BELIEVED: u8 = 3;

/// One kind of client in one bot, at one host.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ClientKey {
    pub(super) bot: Option<std::sync::Arc<str>>,
    pub(super) host: String,
    pub(super) kind: u64,
}

/// What a client did when it was shown the certificate.
#[derive(Clone, Copy, Debug)]
pub(super) enum Reaction {
    Accepted,
    Refused,
    /// It hung up without a request, on a connection that it had begun at this time.
    HungUp(Instant),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Record {
    Accepts { hang_ups: u8, last_hang_up: Option<Instant> },
    Rejects,
}

#[derive(Default)]
pub(super) struct Rejections(Mutex<HashMap<ClientKey, Record>>);

impl Rejections {
    pub(super) fn rejects(&self, client: &ClientKey) -> bool {
        self.0.lock().get(client) == Some(&Record::Rejects)
    }

    /// Returns whether the client is known to reject the certificate.
    pub(super) fn note(&self, client: &ClientKey, reaction: Reaction) -> bool {
        let mut records = self.0.lock();
        if records.len() >= MOST_REMEMBERED && !records.contains_key(client) {
            records.clear();
        }
        let record = after(records.get(client).copied(), reaction, Instant::now());
        records.insert(client.clone(), record);
        record == Record::Rejects
    }
}

fn after(record: Option<Record>, reaction: Reaction, now: Instant) -> Record {
    match (record, reaction) {
        (Some(Record::Rejects), _) | (_, Reaction::Refused) | (None, Reaction::HungUp(_)) => Record::Rejects,
        (_, Reaction::Accepted) => Record::Accepts { hang_ups: 0, last_hang_up: None },
        (Some(unchanged @ Record::Accepts { hang_ups, last_hang_up }), Reaction::HungUp(began)) => {
            // Connections that end together count once, since a bot that cancels its tasks drops them all.
            if last_hang_up.is_some_and(|last| began < last) {
                unchanged
            } else if hang_ups + 1 >= HANG_UPS_BELIEVED {
                Record::Rejects
            } else {
                Record::Accepts { hang_ups: hang_ups + 1, last_hang_up: Some(now) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Each letter is a reaction, a second after the last: `a`ccepted, `r`efused, `h`ung up, or hung up `t`ogether
    /// with the one before.
    fn rejects(reactions: &str) -> bool {
        let (start, mut record) = (Instant::now(), None);
        for (second, letter) in (1..).zip(reactions.chars()) {
            let now = start + Duration::from_secs(second);
            let reaction = match letter {
                'a' => Reaction::Accepted,
                'r' => Reaction::Refused,
                'h' => Reaction::HungUp(now),
                _ => Reaction::HungUp(start),
            };
            record = Some(after(record, reaction, now));
        }
        record == Some(Record::Rejects)
    }

    #[test]
    fn a_hang_up_is_a_rejection_unless_the_client_has_shown_otherwise() {
        assert_eq!(["h", "ar", "ahhh", "ha"].map(rejects), [true; 4]);
        assert_eq!(["a", "ahh", "ahhahh", "ahtttt"].map(rejects), [false; 4]);
    }
}
