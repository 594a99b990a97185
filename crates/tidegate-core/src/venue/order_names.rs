//! The names by which a cancel and a placement are known to concern the same order.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Venue;
use super::fields::{Fields, Params};
use super::orders::is_market_type;
use super::routes::Route;

impl Venue {
    /// Whether a field of a route's `places` or `cancels` names an instrument, and not one order.
    pub(crate) fn names_an_instrument(&self, field: &str) -> bool {
        self.order_fields.iter().any(|known| field.ends_with(known))
    }

    /// The sorted hashes of what `fields` name. An instrument stands for the orders that rest in one of its books.
    pub(super) fn order_names(
        &self,
        fields: &[String],
        route: &Route,
        params: &Params<'_>,
        account: u64,
    ) -> Vec<u64> {
        let mut names = Vec::new();
        for field in fields {
            let seed = if self.names_an_instrument(field) {
                self.book(route, params, account)
            } else {
                Some(account)
            };
            let Some(seed) = seed else { continue };
            names.extend(params.texts(field).iter().map(|name| xxh3_64_with_seed(name.as_bytes(), seed)));
        }
        names.sort_unstable();
        names
    }

    /// `None` for a market order, which never rests.
    fn book(&self, route: &Route, params: &Params<'_>, account: u64) -> Option<u64> {
        if self.order_fields.iter().filter_map(|field| params.text(field)).any(|word| is_market_type(&word)) {
            return None;
        }
        let book = route.book.as_ref().map(|book| params.text(book).unwrap_or_else(|| book.clone()));
        Some(xxh3_64_with_seed(book.unwrap_or_default().to_lowercase().as_bytes(), account))
    }
}
