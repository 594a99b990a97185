//! Lets a frontend follow which venues this process calls, from the history's thread, so that no call waits for it.

use tidegate_core::history::StoreId;
use tidegate_core::{Error, Span, Venue};

use super::History;
use super::backend::Transaction;
use crate::runtime::{lock, unique_number};

/// A bot may go through any number of proxies, and each is a use of its own.
const MOST_USES: usize = 64;
const ID_LASTS: Span = tidegate_core::history::EVENTS_KEPT_FOR;

/// A venue that this process has called, and the address that the calls leave from.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct VenueUse {
    /// The venue's name.
    pub venue: String,
    /// The name of its ledger, which tells its test hosts from the live ones.
    pub ledger: String,
    /// Its first live host, which tells apart the venues that two users' files give one name.
    pub live_host: Option<String>,
    /// Whether it is known where the calls go.
    pub has_host: bool,
    /// The IP label, or else the source address.
    pub address: Option<String>,
    /// The bot that made the first call.
    pub bot: String,
}

impl VenueUse {
    pub(crate) fn new(venue: &Venue, bot: &str) -> VenueUse {
        let source = || venue.access.source_address.map(|address| format!("source-{address}"));
        VenueUse {
            venue: venue.name.clone(),
            ledger: venue.ledger_name(),
            live_host: venue.access.live_host().and_then(|url| url.authority()).map(ToString::to_string),
            has_host: venue.access.upstream.is_some(),
            address: venue.ip_label().map(str::to_owned).or_else(source),
            bot: bot.to_owned(),
        }
    }

    /// Whether the venue counts both against the same limits per IP.
    pub fn shares_limits_with(&self, other: &VenueUse) -> bool {
        (&self.ledger, &self.address) == (&other.ledger, &other.address)
            && (self.venue != other.venue || self.live_host == other.live_host)
    }
}

/// Is called about once a second, and once more as the process ends. It may block briefly.
pub type Observer = Box<dyn FnMut(&History, &[VenueUse]) + Send>;

impl History {
    /// Sets the observer, unless there is one already. Limiters on a test's clock are not shown to it.
    pub fn observe(&self, observer: impl FnOnce() -> Observer) {
        self.update(|inbox| {
            if !std::mem::replace(&mut inbox.is_observed, true) {
                (inbox.is_on, *lock(&self.shared.observer)) = (true, Some(observer()));
            }
        });
    }

    pub(crate) fn note_use(&self, used: VenueUse) {
        let uses = &mut lock(&self.shared.inbox).uses;
        if uses.len() < MOST_USES && !uses.iter().any(|known| known.shares_limits_with(&used)) {
            uses.push(used);
        }
    }

    pub(super) fn run_observer(&self) {
        let uses = lock(&self.shared.inbox).uses.clone();
        if let Some(observer) = &mut *lock(&self.shared.observer) {
            observer(self, &uses);
        }
    }

    /// A number by which two URLs can be found to lead to one store. It is made if the store has none.
    ///
    /// # Errors
    /// If the history cannot be read or written.
    pub fn claim_store_id(&self) -> Result<Option<u64>, Error> {
        self.with_reader(|backend| {
            if backend.is_silent() {
                return Err(self.silence());
            }
            let mut transaction = Transaction::new(&self.clock);
            let StoreId(known) = transaction.get(backend, &self.clock, StoreId::KEY)?;
            transaction.put(StoreId::KEY, &StoreId(known.or_else(|| Some(unique_number()))), ID_LASTS);
            transaction.commit(backend)
        })?;
        self.store_id()
    }

    /// The same number, if a process has made it.
    ///
    /// # Errors
    /// If the history cannot be read.
    pub fn store_id(&self) -> Result<Option<u64>, Error> {
        Ok(self.record_at::<StoreId>(StoreId::KEY)?.0.0)
    }
}
