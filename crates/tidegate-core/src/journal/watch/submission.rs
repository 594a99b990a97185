//! Records an order as it is sent, and then what its bot has learnt from the reply.

use super::doubt::Doubt;
use super::key;
use super::record::{Found, State, WatchRecord};
use crate::journal::evidence::ProofWindow;
use crate::journal::history::History;
use crate::journal::txn::JournalTxn;
use crate::request::orders::{OutgoingOrder, Placement};
use crate::spec::orders::OrderKind;
use crate::values::{Error, Span, UnixTime};

/// A request with no expiry counts as gone after this long. The watch sends nothing because of that; it only stops
/// listing the order.
const ASSUMED_LIFETIME: Span = Span::secs(120);

/// What a bot knows about whether its order was placed.
#[derive(Clone, Debug)]
pub enum Delivery {
    /// The bot knows that the venue took the order.
    Placed,
    /// The bot knows that the order was refused, or never sent.
    NotPlaced,
    /// The bot is still waiting, for the reply or for the hook's search.
    Awaited,
    /// The bot got no clear reply, for this reason.
    InDoubt(String),
    /// The venue took the order after the bot had stopped waiting.
    PlacedUnacked,
}

/// A placement that has been submitted to the order watch, to be sent once.
pub struct Submission<'a> {
    /// The call, with the orders that it places.
    pub placement: &'a Placement,
    /// When it was submitted. Identical orders that were sent after that do not make it wait.
    pub at: UnixTime,
    /// A unique id of the submission. It also names an order that has no client id.
    pub token: u64,
    /// Tells whether this process and its bot are still waiting for the reply to the submission with a given token.
    pub is_awaited: &'a dyn Fn(u64) -> bool,
}

impl std::fmt::Debug for Submission<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Submission").field("placement", self.placement).finish_non_exhaustive()
    }
}

impl Submission<'_> {
    /// Each order, with its key in the journal.
    pub fn orders(&self) -> impl Iterator<Item = (&OutgoingOrder, String)> {
        let Placement { venue, account, orders, .. } = self.placement;
        orders.iter().enumerate().map(move |(at, order)| {
            let unnamed = || format!("no-id-{:08x}", self.token.wrapping_add(at as u64) as u32);
            (order, key(venue, account, &order.client_id.clone().unwrap_or_else(unnamed)))
        })
    }

    /// Records the orders as sent at `sent`, without checking for a [hold](Self::hold). A second call changes nothing.
    pub fn record(&self, txn: &mut JournalTxn, sent: UnixTime) -> Result<(), Error> {
        for (order, key) in self.orders() {
            let mut watched = self.new_record(txn, order, sent);
            match txn.get::<WatchRecord>(&key)? {
                Some(earlier) if earlier.token == self.token => continue,
                Some(earlier) if earlier.is_orphan(txn.now) => {
                    // An orphan stays listed, so it moves to a key of its own.
                    let own_key = format!("{key}~{:08x}", earlier.token as u32);
                    txn.text(&own_key);
                    earlier.save(txn, &own_key)?;
                }
                // A look-up cannot tell two orders with one client id apart, so they share one record.
                Some(earlier) if earlier.state == State::InDoubt => {
                    watched.history = earlier.history.clone();
                    watched.reason = Some("its client id was used again while it was in doubt".to_owned());
                    watched.replaced = Some(Box::new(WatchRecord { replaced: None, ..earlier }));
                }
                _ => {}
            }
            watched.history.note(sent, format!("about to be sent: {}", self.placement.route));
            watched.is_copy = order.kind != OrderKind::Entry && self.is_copy(txn, order, &key)?;
            watched.save(txn, &key)?;
        }
        Ok(())
    }

    /// The orders as the journal will have them, so that this process can recognise them without reading it.
    pub fn doubts(&self) -> Vec<Doubt> {
        let txn = JournalTxn::new([], self.at, self.at);
        let doubt = |(order, key)| Doubt { key, record: self.new_record(&txn, order, self.at), now: self.at };
        self.orders().map(doubt).collect()
    }

    fn new_record(&self, txn: &JournalTxn, order: &OutgoingOrder, sent: UnixTime) -> WatchRecord {
        let Placement { venue, account, bot, look_ups, signed, expires, lag, remembers, .. } = self.placement;
        let can_be_found = !look_ups.is_empty();
        let window = ProofWindow::new(txn, expires.filter(|_| can_be_found), *lag, *remembers).sent_at(sent);
        WatchRecord {
            state: State::InFlight,
            reason: None,
            venue: venue.clone(),
            account: account.clone(),
            bot: bot.clone(),
            order: order.clone(),
            window: if can_be_found { window.or_opening_after(ASSUMED_LIFETIME + *lag) } else { window },
            look_ups: look_ups.clone(),
            missed: 0,
            history: History::default(),
            token: self.token,
            route: Some(self.placement.route.clone()),
            signed: *signed,
            awaited_at: None,
            in_doubt_since: None,
            searched_at: None,
            is_copy: false,
            replaced: None,
            found: None,
        }
    }
}

impl Delivery {
    /// Whether the order is in doubt for its bot.
    pub fn is_in_doubt(&self) -> bool {
        matches!(self, Delivery::InDoubt(_) | Delivery::PlacedUnacked)
    }

    /// Records this as what became known at `at` about the order that has this key and token.
    pub fn record(&self, txn: &mut JournalTxn, key: &str, token: u64, at: UnixTime) -> Result<(), Error> {
        let watched = WatchRecord::unsettled(txn, key)?;
        let Some(mut watched) = watched.filter(|watched| watched.token == token) else { return Ok(()) };
        match self {
            Delivery::Awaited => watched.awaited_at = Some(at),
            Delivery::InDoubt(reason) => watched.mark_in_doubt(at, reason),
            Delivery::PlacedUnacked => {
                watched.mark_in_doubt(at, "the venue took it, but its bot had hung up");
                watched.found.get_or_insert(Found::at(at)).is_by_contents = false;
            }
            // The venue may have refused the copy just because it has the first order.
            Delivery::NotPlaced if let Some(earlier) = watched.replaced.take() => {
                watched = WatchRecord { history: watched.history, ..*earlier };
                watched.history.note(at, "that copy was not placed, so the earlier order is still in doubt");
            }
            Delivery::Placed | Delivery::NotPlaced if watched.state == State::InFlight => {
                (watched.state, watched.replaced) = (State::Settled, None);
            }
            Delivery::Placed | Delivery::NotPlaced => {
                watched.settle(at, "its outcome has become known");
                let found = watched.found.take().unwrap_or(Found::at(at));
                watched.found = matches!(self, Delivery::Placed).then_some(found);
            }
        }
        if watched.is_copy && matches!(self, Delivery::Placed) {
            watched.forget_failed_tries(txn)?;
        }
        watched.save(txn, key)
    }
}
