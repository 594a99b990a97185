//! The simulated venues, and the table in which `tidegate sim` finds them by name.
//!
//! To add an exchange, write a module that implements [`TableVenue`], and list its simulators in [`simulators`].

mod binance;
mod bingx;
mod bitget;
mod bitvavo;
mod bybit;
mod coinbase;
mod deribit;
mod gate;
mod htx;
mod hyperliquid;
mod kraken;
mod kraken_futures;
mod kucoin;
mod mexc;
mod okx;
mod prelude;

use std::time::Duration;

pub use self::binance::{Binance, Product, sign};
pub use self::bitget::Bitget;
pub use self::bybit::Bybit;
pub use self::kraken::Kraken;
pub use self::kraken_futures::KrakenFutures;
pub use self::okx::Okx;
use crate::common::{Venue, VenueRules, header};
use crate::table::TableVenue;
use crate::time::millis;
use crate::{Exchange, Request, SECRET, SECRET_BASE64, Shape};

/// Returns every venue that can be simulated.
pub fn simulators() -> impl Iterator<Item = &'static Simulator> {
    let by_exchange = [
        SIMULATORS,
        bingx::SIMULATORS,
        bitvavo::SIMULATORS,
        coinbase::SIMULATORS,
        deribit::SIMULATORS,
        gate::SIMULATORS,
        htx::SIMULATORS,
        hyperliquid::SIMULATORS,
        kucoin::SIMULATORS,
        mexc::SIMULATORS,
    ];
    by_exchange.into_iter().flatten()
}

const BINANCE_KEY: KeyOf = |request| key_in(request, "x-mbx-apikey");

const SIMULATORS: &[Simulator] = &[
    row("binance", BINANCE_KEY, |options| binance::build(Product::Spot, options)),
    row("binance-usdm", BINANCE_KEY, |options| binance::build(Product::Futures, options)),
    row("binance-coinm", BINANCE_KEY, |options| binance::build(Product::Futures, options)),
    row("binance-us", BINANCE_KEY, |options| binance::build(Product::Us, options)),
    row("binance-portfolio", BINANCE_KEY, |options| binance::build(Product::Portfolio, options)),
    row("binance-options", BINANCE_KEY, |options| binance::build(Product::Options, options)),
    row("okx", |request| key_in(request, "ok-access-key"), build::<okx::OkxRules>),
    row("bybit", |request| key_in(request, "x-bapi-api-key"), build::<bybit::BybitRules>),
    row("bitget", |request| key_in(request, "access-key"), build::<bitget::BitgetRules>),
    Simulator {
        secret: SECRET_BASE64,
        posted_look_ups: &["/OpenOrders", "/ClosedOrders", "/QueryOrders", "/TradesHistory"],
        ..row("kraken", |request| key_in(request, "api-key"), build::<kraken::KrakenRules>)
    },
    Simulator {
        secret: SECRET_BASE64,
        posted_look_ups: &["/orders/status"],
        ..row(
            "kraken-futures",
            |request| key_in(request, "apikey"),
            build::<kraken_futures::KrakenFuturesRules>,
        )
    },
];

fn key_in(request: &Request, name: &str) -> Option<String> {
    header(request, name).map(str::to_owned)
}

/// A venue that can be simulated.
#[derive(Debug)]
pub struct Simulator {
    /// The venue's name, which is the same as in Tidegate's config.
    pub name: &'static str,
    /// The secret of every API key, in the form in which this venue issues secrets.
    pub secret: &'static str,
    /// Creates the exchange, or fails on an option that the venue does not have.
    pub build: fn(&VenueOptions) -> BuildResult,
    /// Reads the API key of a request. A fault can select calls by it.
    pub(crate) key_of: KeyOf,
    /// The ends of the paths at which the venue reads orders with a POST. A `lag_ms` fault applies to these
    /// as it does to every GET.
    pub(crate) posted_look_ups: &'static [&'static str],
}

type KeyOf = fn(&Request) -> Option<String>;
type BuildResult = Result<Box<dyn Exchange>, String>;

const fn row(name: &'static str, key_of: KeyOf, build: fn(&VenueOptions) -> BuildResult) -> Simulator {
    Simulator { name, secret: SECRET, build, key_of, posted_look_ups: &[] }
}

impl Simulator {
    const fn of<T: TableVenue>(name: &'static str) -> Self {
        row(name, |request| T::AUTH.key_of(request), build::<T>)
    }
}

/// The flags of `tidegate sim` that change a venue's limits.
#[derive(Clone, Debug, Default)]
pub struct VenueOptions {
    /// How to count the windows whose shape the venue does not publish.
    pub shape: Shape,
    /// The name of every account's tier.
    pub tier: Option<String>,
    /// The weight allowed in one window, on a venue that has a weight budget.
    pub weight_limit: Option<u64>,
    /// The length of the weight window.
    pub weight_window: Option<Duration>,
    /// The percentage of the weight that someone else on the same IP address uses.
    pub outsider_percent: u64,
}

fn build<R: VenueRules + Default + 'static>(options: &VenueOptions) -> BuildResult {
    if !R::HAS_WEIGHT && (options.weight_limit.is_some() || options.weight_window.is_some()) {
        return Err("this venue has no weight budget; leave out --weight-limit and --window".to_owned());
    }
    if options.outsider_percent > 0 {
        return Err("this venue's simulator has no outsider; leave out --outsider".to_owned());
    }
    let mut venue = Venue::<R>::new().shape(options.shape);
    let enforcer = &mut venue.state.enforcer;
    enforcer.weight_limit = options.weight_limit.map(|limit| limit.try_into().unwrap_or(u32::MAX));
    enforcer.weight_period_ms = options.weight_window.map(|window| millis(window).max(1));
    with_tier(venue, options)
}

fn with_tier<R: VenueRules + 'static>(venue: Venue<R>, options: &VenueOptions) -> BuildResult {
    match &options.tier {
        Some(name) => Ok(Box::new(venue.tier(name)?)),
        None => Ok(Box::new(venue)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_finds_the_key_where_its_venue_takes_it() {
        for simulator in simulators() {
            let mut request = crate::Request::default();
            let venue = (simulator.build)(&VenueOptions::default()).unwrap();
            venue.sign(&mut request, "ann", Duration::ZERO, None);
            assert_eq!((simulator.key_of)(&request).as_deref(), Some("ann"), "{}", simulator.name);
        }
    }
}
