//! Bans: the venue has blocked a whole IP address or account, so every call in that scope is paused. If the venue does
//! not say for how long, each repeated ban is assumed to last twice as long as the one before.

use serde::{Deserialize, Serialize};

use super::gate::Gate;
use crate::values::{Span, Time};

/// A ban that begins within this time of the last one's end counts as a repeat.
const STRIKES_LAST: Span = Span::secs(86_400);
const MOST_BANS: usize = 1_000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct BanDuration {
    /// The length that the reply stated, if any.
    pub(crate) stated: Option<Span>,
    /// The length of a first ban, from the venue file.
    pub(crate) default: Span,
    /// The cap on doubling.
    pub(crate) longest: Span,
}

/// The latest ban of one scope. It is kept after it ends, to recognise a repeat.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ban {
    /// Who is banned, such as `ip=default`.
    pub(crate) scope: String,
    pub(crate) gate: Gate,
    /// How many bans there have been in a row, including this one.
    pub(crate) strikes: u32,
    pub(crate) since: Time,
    /// The bot whose call met the ban first. Format 1 did not record it.
    pub(crate) bot: Option<String>,
}

impl Ban {
    fn forgotten_at(&self) -> Time {
        self.gate.pause_end() + STRIKES_LAST
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Bans(pub(crate) Vec<Ban>);

impl Bans {
    pub(crate) fn age(&mut self, now: Time) {
        self.0.retain(|ban| now < ban.forgotten_at());
    }

    pub(crate) fn expires(&self) -> Option<Time> {
        self.0.iter().map(Ban::forgotten_at).max()
    }

    /// Records a ban that starts at `from`, in reply to a call that `bot` sent at `sent`. Returns its length if it is a
    /// new ban.
    pub(crate) fn impose(
        &mut self,
        scope: &str,
        bot: &str,
        duration: BanDuration,
        sent: Time,
        from: Time,
    ) -> Option<Span> {
        let ban = self.entry(scope)?;
        // A call that was sent before the last ban was known, or during it, met that same ban.
        let is_new = ban.strikes == 0 || (sent > ban.since && sent >= ban.gate.pause_end());
        // Doubling is only our own caution, so calls that serve an exit wait just for the stated or the default length.
        if duration.stated.is_some() || (sent > ban.since && sent >= ban.gate.confirmed_until) || is_new {
            ban.gate.pause_all(from + duration.stated.unwrap_or(duration.default));
        }
        if !is_new {
            return None;
        }
        let length = duration.stated.unwrap_or(duration.default.doubled(ban.strikes, duration.longest));
        ban.gate.pause(from + length);
        (ban.strikes, ban.since, ban.bot) = (ban.strikes.saturating_add(1), from, Some(bot.to_owned()));
        Some(length)
    }

    /// Adopts the bans in `other` that are newer and last longer than ours.
    pub(crate) fn merge(&mut self, other: &Bans) {
        for theirs in &other.0 {
            if let Some(ours) = self.entry(&theirs.scope).filter(|ours| theirs.since >= ours.since)
                && theirs.gate.pause_end() > ours.gate.pause_end()
            {
                *ours = theirs.clone();
            }
        }
    }

    pub(crate) fn shift(&mut self, by: Span) {
        for ban in &mut self.0 {
            ban.gate.shift(by);
            ban.since = ban.since + by;
        }
    }

    /// Finds or adds the scope's ban. If the list is full, the ban that ends first is dropped.
    fn entry(&mut self, scope: &str) -> Option<&mut Ban> {
        if self.0.iter().all(|ban| ban.scope != scope) {
            if self.0.len() >= MOST_BANS {
                self.0.sort_by_key(|ban| std::cmp::Reverse(ban.gate.pause_end()));
                self.0.pop();
            }
            let (gate, since) = Default::default();
            self.0.push(Ban { scope: scope.to_owned(), gate, strikes: 0, since, bot: None });
        }
        self.0.iter_mut().find(|ban| ban.scope == scope)
    }
}
