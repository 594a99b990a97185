//! Holds back the copy of an order that a bot sends when it never learnt the fate of the first.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::USUAL_KEEP;
use super::case::{Case, CaseKind, Resolution};
use super::evidence::{Miss, OVERDUE, Window};
use super::history::History;
use super::pages::{Keep, Pages};
use crate::error::{Error, ErrorKind};
use crate::names::{named, printable, stored_by_name};
use crate::time::{Span, UnixTime};
use crate::venue::orders::{Asking, Outgoing, Placing};

pub(super) const PREFIX: &str = "watch/";
const LOOK_ALIKES_HELD: Span = Span::secs(60);
/// A longer queue of one kind of order drops its oldest, so that the record stays small.
const MOST_ALIKE: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Out,
    InDoubt,
    /// The bot has been told, or has found out.
    Settled,
}

named!(State, "state", { Out => "out", InDoubt => "in_doubt", Settled => "settled" });
stored_by_name!(State);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Watched {
    state: State,
    reason: Option<String>,
    venue: String,
    account: String,
    bot: String,
    order: Outgoing,
    window: Window,
    /// The look-ups that must all miss it, in this order, and how many of them have.
    look_ups: Vec<String>,
    missed: usize,
    history: History,
}

/// The latest orders of one kind whose fate their bot does not know.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Alike {
    orders: Vec<Twin>,
}

#[derive(Serialize, Deserialize)]
struct Twin {
    key: String,
    sent: UnixTime,
    in_doubt_since: Option<UnixTime>,
}

impl Twin {
    fn held_until(&self) -> UnixTime {
        self.in_doubt_since.unwrap_or(self.sent + OVERDUE) + LOOK_ALIKES_HELD
    }
}

/// What the bot has learnt of a watched order.
#[derive(Clone, Debug)]
pub enum Fate {
    /// It was told what became of the order.
    Told,
    /// It was not, for this reason.
    Untold(String),
}

/// A placement that asks to pass.
pub struct Arrival<'a> {
    /// What it places.
    pub placing: &'a Placing,
    /// When it first asked. Orders sent since then do not make it wait.
    pub at: UnixTime,
    /// Names an order that has no client id. No other arrival has the same.
    pub token: u64,
    /// Whether this very process is still waiting, with its bot, for the reply to the order of a key.
    pub is_awaited: &'a dyn Fn(&str) -> bool,
}

impl std::fmt::Debug for Arrival<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Arrival").field("placing", self.placing).finish_non_exhaustive()
    }
}

impl Arrival<'_> {
    /// Journals the orders, and gives their keys. `None` means ask again in a moment: one like them is out, and its
    /// sender may or may not be alive.
    ///
    /// # Errors
    /// [`ErrorKind::InDoubt`] if one of them may be a copy, and [`ErrorKind::Store`] if a record is damaged.
    pub fn pass(&self, pages: &mut Pages) -> Result<Option<Vec<String>>, Error> {
        let Placing { venue, account, bot, orders, .. } = self.placing;
        let name = |(at, order): (usize, &Outgoing)| match &order.client_id {
            Some(id) => key(venue, account, id),
            None => key(venue, account, &format!("no-id-{:08x}", self.token.wrapping_add(at as u64) as u32)),
        };
        let keys: Vec<String> = orders.iter().enumerate().map(name).collect();
        let mut must_wait = false;
        for (order, key) in orders.iter().zip(&keys) {
            must_wait |= self.check_id(pages, key)?;
            must_wait |= self.check_likeness(pages, order)?;
        }
        if must_wait {
            return Ok(None);
        }
        for (order, key) in orders.iter().zip(&keys) {
            let mut watched = Watched {
                state: State::Out,
                reason: None,
                venue: venue.clone(),
                account: account.clone(),
                bot: bot.clone(),
                order: order.clone(),
                window: self.placing.window(pages),
                look_ups: self.placing.look_ups.clone(),
                missed: 0,
                history: History::default(),
            };
            watched.history.note(pages.now, format!("about to be sent: {}", self.placing.route));
            watched.save(pages, key)?;
        }
        Ok(Some(keys))
    }

    /// Whether to wait.
    fn check_id(&self, pages: &mut Pages, key: &str) -> Result<bool, Error> {
        match pages.get::<Watched>(key)?.filter(|first| first.state != State::Settled) {
            Some(first) if first.state == State::Out && pages.now - first.window.sent < OVERDUE => Ok(true),
            Some(_) => Err(held("with this client id", key, None)),
            None => Ok(false),
        }
    }

    /// Whether to wait.
    fn check_likeness(&self, pages: &mut Pages, order: &Outgoing) -> Result<bool, Error> {
        let Some(key) = alike_key(&self.placing.venue, &self.placing.account, order) else {
            return Ok(false);
        };
        let (alike, now) = (pages.get::<Alike>(&key)?.unwrap_or_default(), pages.now);
        // A bot that is still waiting for a reply, however slow, is not retrying.
        let is_unheard = |twin: &&Twin| twin.in_doubt_since.is_some() || !(self.is_awaited)(&twin.key);
        let mut twins = alike.orders.iter().filter(|twin| now < twin.held_until()).filter(is_unheard);
        match twins.clone().rfind(|twin| twin.in_doubt_since.is_some() || now - twin.sent >= OVERDUE) {
            Some(twin) => Err(held("just like it", &twin.key, Some(twin.held_until() - now))),
            None => Ok(twins.any(|twin| twin.sent <= self.at)),
        }
    }
}

fn held(how: &str, key: &str, wait: Option<Span>) -> Error {
    let name = printable(name_in(key));
    let message = format!(
        "an order {how} may have been placed already; look that one up, or see tidegate guard show {name}"
    );
    Error::new(ErrorKind::InDoubt, message).retry_in(wait)
}

impl Fate {
    /// Journals the fate of the order of this key.
    ///
    /// # Errors
    /// If its record is damaged.
    pub fn record(&self, pages: &mut Pages, key: &str) -> Result<(), Error> {
        let Some(mut watched) = pages.get::<Watched>(key)?.filter(|watched| watched.state != State::Settled)
        else {
            return Ok(());
        };
        match self {
            Fate::Told if watched.state == State::Out => watched.state = State::Settled,
            Fate::Told => watched.settle(pages.now, "its fate has become known"),
            Fate::Untold(reason) => {
                watched.history.note(pages.now, format!("in doubt: {reason}"));
                (watched.state, watched.reason) = (State::InDoubt, Some(reason.clone()));
            }
        }
        watched.save(pages, key)
    }
}

impl Asking {
    /// Whether the order asked for is watched, and not settled.
    ///
    /// # Errors
    /// If its record is damaged.
    pub fn concerns_a_doubt(&self, pages: &mut Pages) -> Result<bool, Error> {
        Ok(self.watched(pages)?.is_some())
    }

    /// Takes in the look-up's answer: a miss, or with `None` the order.
    ///
    /// # Errors
    /// If its record is damaged.
    pub fn record(&self, pages: &mut Pages, miss: Option<Miss>) -> Result<(), Error> {
        let Some((key, mut watched)) = self.watched(pages)? else { return Ok(()) };
        let is_next = watched.look_ups.get(watched.missed) == Some(&self.route);
        let mut instrument = self.instrument.iter().zip(&watched.order.instrument);
        let is_right_place = instrument.all(|(asked, placed)| asked.is_empty() || asked == placed);
        match miss {
            None => watched.settle(pages.now, "a look-up has shown it to its bot"),
            Some(miss) if is_next && is_right_place && watched.window.proves_absence(miss, pages.now) => {
                watched.missed += 1;
                if watched.missed == watched.look_ups.len() {
                    watched.settle(pages.now, "not found after the request had expired");
                }
            }
            Some(_) => return Ok(()),
        }
        watched.save(pages, &key)
    }

    fn watched(&self, pages: &mut Pages) -> Result<Option<(String, Watched)>, Error> {
        let key = key(&self.venue, &self.account, &self.client_id);
        Ok(pages
            .get::<Watched>(&key)?
            .filter(|watched| watched.state != State::Settled)
            .map(|watched| (key, watched)))
    }
}

impl Watched {
    fn settle(&mut self, now: UnixTime, how: &str) {
        self.history.note(now, how);
        (self.state, self.reason) = (State::Settled, Some(how.to_owned()));
    }

    /// Writes the order, and keeps the list of its look-alikes in step with it.
    pub(super) fn save(&self, pages: &mut Pages, key: &str) -> Result<(), Error> {
        let now = pages.now;
        if let Some(alike_key) = alike_key(&self.venue, &self.account, &self.order) {
            let mut alike: Alike = pages.get(&alike_key)?.unwrap_or_default();
            let before = alike.orders.iter().find(|twin| twin.key == key).map(|twin| twin.in_doubt_since);
            alike.orders.retain(|twin| twin.key != key && now < twin.held_until());
            alike.orders.drain(..alike.orders.len().saturating_sub(MOST_ALIKE));
            let in_doubt_since = match (self.state, before) {
                (State::Out, _) => Some(None),
                (State::InDoubt, Some(since)) => Some(since.or(Some(now))),
                _ => None,
            };
            let twin = |in_doubt_since| Twin { key: key.to_owned(), sent: self.window.sent, in_doubt_since };
            alike.orders.extend(in_doubt_since.map(twin));
            let until = alike.orders.iter().map(Twin::held_until).max().unwrap_or(now);
            pages.put(&alike_key, &alike, Keep::Until(until))?;
        }
        let keep = match (self.state, &self.reason) {
            // An order that was never in doubt is of no more interest.
            (State::Settled, None) => Keep::Until(now),
            (State::Settled, Some(_)) => Keep::Until(now + USUAL_KEEP),
            _ => Keep::Listed,
        };
        pages.put(key, self, keep)
    }

    pub(super) fn case(self, key: &str, now: UnixTime) -> Case {
        let is_overdue = self.state == State::Out && now - self.window.sent >= OVERDUE;
        let state = if is_overdue { State::InDoubt } else { self.state };
        let reason = self
            .reason
            .unwrap_or_else(|| if is_overdue { "no reply has been recorded" } else { "" }.to_owned());
        let choices = [Resolution::Placed, Resolution::NotPlaced];
        Case {
            needs_attention: state == State::InDoubt,
            choices: if state == State::Settled { Vec::new() } else { choices.to_vec() },
            order: Some(self.order.to_string()),
            venue: Some(self.venue),
            account: Some(self.account),
            bot: Some(self.bot),
            client_id: self.order.client_id,
            absence_counts_from: self.window.opens(),
            look_ups: self.look_ups,
            ..Case::new(key, CaseKind::Watched, name_in(key), state.as_str(), reason, self.history)
        }
    }

    pub(super) fn resolve(&mut self, resolution: Resolution, note: &str, now: UnixTime) -> Result<(), Error> {
        if resolution == Resolution::NotPlaced {
            self.window.check_expired(now)?;
        }
        self.settle(now, note);
        Ok(())
    }
}

/// The venue and the account are hashed, as either may have a slash in it.
fn key(venue: &str, account: &str, name: &str) -> String {
    format!("{PREFIX}{:016x}/{name}", xxh3_128(format!("{venue}\n{account}").as_bytes()) as u64)
}

fn name_in(key: &str) -> &str {
    key.splitn(3, '/').last().unwrap_or(key)
}

/// Whatever may be an exit has no look-alikes.
fn alike_key(venue: &str, account: &str, order: &Outgoing) -> Option<String> {
    let hash = || xxh3_128(format!("{venue}\n{account}\n{order}").as_bytes());
    (!order.is_exit).then(|| format!("alike/{:032x}", hash()))
}
