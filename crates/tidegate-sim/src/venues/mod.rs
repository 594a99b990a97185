//! The simulated venues, and the table in which `tidegate sim` finds them by name.
//!
//! To add a venue, write a module that implements [`VenueRules`], and give it a row in [`SIMULATORS`].

mod binance;
mod bitget;
mod bybit;
mod kraken;
mod kraken_futures;
mod okx;
mod prelude;

use std::time::Duration;

pub use self::binance::{Binance, Product, sign};
pub use self::bitget::Bitget;
pub use self::bybit::Bybit;
pub use self::kraken::Kraken;
pub use self::kraken_futures::KrakenFutures;
pub use self::okx::Okx;
use crate::common::{Venue, VenueRules};
use crate::{Exchange, SECRET, SECRET_BASE64, Shape};

/// Every venue that can be simulated.
pub static SIMULATORS: &[Simulator] = &[
    row("binance", "x-mbx-apikey", |options| binance::build(Product::Spot, options)),
    row("binance-usdm", "x-mbx-apikey", |options| binance::build(Product::Futures, options)),
    row("binance-coinm", "x-mbx-apikey", |options| binance::build(Product::Futures, options)),
    row("binance-us", "x-mbx-apikey", |options| binance::build(Product::Us, options)),
    row("okx", "ok-access-key", build::<okx::OkxRules>),
    row("bybit", "x-bapi-api-key", build::<bybit::BybitRules>),
    row("bitget", "access-key", build::<bitget::BitgetRules>),
    Simulator {
        secret: SECRET_BASE64,
        posted_look_ups: &["/OpenOrders", "/ClosedOrders", "/QueryOrders", "/TradesHistory"],
        ..row("kraken", "api-key", build::<kraken::KrakenRules>)
    },
    Simulator {
        secret: SECRET_BASE64,
        posted_look_ups: &["/orders/status"],
        ..row("kraken-futures", "apikey", build::<kraken_futures::KrakenFuturesRules>)
    },
];

/// One row of [`SIMULATORS`].
#[derive(Debug)]
pub struct Simulator {
    /// The venue's name, which is the same as in Tidegate's config.
    pub name: &'static str,
    /// The secret of every API key, in the form in which this venue issues secrets.
    pub secret: &'static str,
    /// Creates the exchange, or fails on an option that the venue does not have.
    pub build: fn(&VenueOptions) -> BuildResult,
    /// The request header that carries the API key. A fault can select calls by it.
    pub(crate) key_header: &'static str,
    /// The ends of the paths at which the venue reads orders with a POST. A `lag_ms` fault applies to these
    /// as it does to every GET.
    pub(crate) posted_look_ups: &'static [&'static str],
}

type BuildResult = Result<Box<dyn Exchange>, String>;

const fn row(
    name: &'static str,
    key_header: &'static str,
    build: fn(&VenueOptions) -> BuildResult,
) -> Simulator {
    Simulator { name, secret: SECRET, build, key_header, posted_look_ups: &[] }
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
    if options.weight_limit.is_some() || options.weight_window.is_some() || options.outsider_percent > 0 {
        let message = "this venue has no weight budget; leave out --outsider, --weight-limit and --window";
        return Err(message.to_owned());
    }
    with_tier(Venue::<R>::new().shape(options.shape), options)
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
    fn each_row_names_the_header_in_which_its_venue_takes_the_key() {
        for simulator in SIMULATORS {
            let mut request = crate::Request::default();
            let venue = (simulator.build)(&VenueOptions::default()).unwrap();
            venue.sign(&mut request, "ann", Duration::ZERO, None);
            assert_eq!(request.headers()[simulator.key_header], "ann", "{}", simulator.name);
        }
    }
}
