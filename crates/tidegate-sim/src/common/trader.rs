//! Maps API keys to traders, and finds a trader's orders across spot and futures.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::num::NonZeroU8;

use super::keys::account_of;
use crate::account::{Account, Balance, Order};
use crate::error::CallError;
use crate::market::{Instrument, Segment};

/// How many API keys a venue accepts. Any further key is refused as invalid.
const MAX_KEYS: usize = 1_000;
/// The same maximum on a venue where each key is a trader of its own.
const MAX_LONE_KEYS: usize = 10_000;
/// How many digits an order id has. Twelve fit in the last group of a UUID.
const ID_DIGITS: usize = 12;
const FIRST_ID: u64 = 100_000_000_000;
/// Each account and segment numbers its orders in a range of its own, so that no two share an id.
const IDS_PER_RANGE: u64 = 100_000_000;

/// One customer of a venue, with an [`Account`] for each segment.
#[derive(Debug, Default)]
pub(crate) struct Trader {
    /// The account's name, or `None` for callers without a key.
    name: Option<String>,
    pub(super) accounts: [Account; 3],
}

impl Trader {
    /// Returns the name of this trader's own count of a limit. Callers without a key share the IP address's count.
    pub(crate) fn limit_name(&self, limit: &str) -> String {
        self.name.as_ref().map_or_else(|| limit.to_owned(), |name| format!("{limit}@{name}"))
    }

    pub(crate) fn is_anonymous(&self) -> bool {
        self.name.is_none()
    }

    pub(crate) fn account(&self, segment: Segment) -> &Account {
        &self.accounts[segment as usize]
    }

    pub(crate) fn account_mut(&mut self, segment: Segment) -> &mut Account {
        &mut self.accounts[segment as usize]
    }

    /// Returns the orders of every segment, newest first within each.
    pub(crate) fn orders(&self) -> impl Iterator<Item = &Order> {
        self.accounts.iter().flat_map(|account| account.orders().rev())
    }

    pub(crate) fn open_orders(&self) -> impl Iterator<Item = &Order> {
        self.accounts.iter().flat_map(Account::open_orders)
    }

    pub(crate) fn open_orders_in(&self, instrument: Instrument) -> usize {
        self.open_orders().filter(|order| order.spec.instrument == instrument).count()
    }

    /// Finds an order by the venue's id, ignoring anything in it but the digits. Without an id, finds the latest order
    /// with the client id.
    pub(crate) fn find(&self, id: Option<&str>, client_id: Option<&str>) -> Result<&Order, CallError> {
        let found = match (id, client_id) {
            (Some(id), _) => {
                let digits: String = id.chars().filter(char::is_ascii_digit).collect();
                let number = digits[digits.len().saturating_sub(ID_DIGITS)..].parse().ok();
                self.accounts.iter().find_map(|account| account.order(number?))
            }
            (None, Some(name)) => {
                let named = self.accounts.iter().filter_map(|account| account.order_by_client_id(name));
                named.max_by_key(|order| order.placed_ms)
            }
            (None, None) => return Err(CallError::Parameter("order id")),
        };
        found.ok_or(CallError::UnknownOrder)
    }

    /// Returns the balances of all segments added together, as a unified account shows them.
    pub(crate) fn pooled_balances(&self) -> BTreeMap<&'static str, Balance> {
        let mut pooled = BTreeMap::<_, Balance>::new();
        for (asset, balance) in self.accounts.iter().flat_map(|account| &account.balances) {
            let sum = pooled.entry(*asset).or_default();
            *sum = Balance { total: sum.total + balance.total, locked: sum.locked + balance.locked };
        }
        pooled
    }

    pub(crate) fn set_leverage(&mut self, instrument: Instrument, leverage: NonZeroU8) {
        self.account_mut(instrument.segment).position_mut(instrument).leverage = leverage.get().into();
    }
}

#[derive(Debug, Default)]
pub(crate) struct Traders {
    /// Whether each key is a trader of its own, whose accounts all number their orders from 1.
    pub(crate) has_lone_keys: bool,
    keys: HashSet<String>,
    by_name: HashMap<String, Trader>,
    /// Makes every public call. No public route reads or changes its accounts.
    anonymous: Trader,
}

impl Traders {
    /// Returns every account with its trader's name.
    pub(crate) fn accounts(&self) -> impl Iterator<Item = (&str, &Account)> {
        self.by_name
            .iter()
            .flat_map(|(name, trader)| trader.accounts.iter().map(|account| (&**name, account)))
    }

    pub(crate) fn accounts_mut(&mut self) -> impl Iterator<Item = &mut Account> {
        self.by_name.values_mut().flat_map(|trader| &mut trader.accounts)
    }

    /// Returns the trader who owns a verified key, creating one at first use. Public calls get the anonymous trader.
    pub(crate) fn of(&mut self, key: Option<&str>) -> Result<&mut Trader, CallError> {
        let Some(key) = key else { return Ok(&mut self.anonymous) };
        let (max_keys, name) =
            if self.has_lone_keys { (MAX_LONE_KEYS, key) } else { (MAX_KEYS, account_of(key)) };
        if self.keys.len() >= max_keys && !self.keys.contains(key) {
            return Err(CallError::DeadKey);
        }
        self.keys.insert(key.to_owned());
        let first_range = self.by_name.len() as u64 * 3;
        let account = |segment| {
            let range = FIRST_ID + (first_range + segment as u64) * IDS_PER_RANGE;
            Account::new(segment, if self.has_lone_keys { 0 } else { range })
        };
        Ok(self.by_name.entry(name.to_owned()).or_insert_with(|| Trader {
            name: Some(name.to_owned()),
            accounts: [Segment::Spot, Segment::Linear, Segment::Inverse].map(account),
        }))
    }
}

/// Formats an order's id as a UUID.
pub(crate) fn uuid(order: &Order) -> String {
    format!("00000000-0000-4000-8000-{}", order.id)
}
