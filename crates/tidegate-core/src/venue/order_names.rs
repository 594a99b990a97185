//! The names by which a cancel and a placement are known to concern the same order.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Venue;
use super::fields::{Fields, Params};
use super::orders::is_market_type;
use super::routes::Route;

/// Bybit and Bitget call a stop a market order, and tell it by this field.
const TRIGGER: &str = "triggerPrice";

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
            let seed = match self.names_an_instrument(field) {
                true if self.executes_at_once(fields, params) => continue,
                true => book(route, params, account),
                false => account,
            };
            names.extend(params.texts(field).iter().map(|name| xxh3_64_with_seed(name.as_bytes(), seed)));
        }
        names.sort_unstable();
        names
    }

    /// Whether the call has only market orders. A batch has their types beside the fields that name them.
    fn executes_at_once(&self, fields: &[String], params: &Params<'_>) -> bool {
        let batch = fields.iter().find_map(|field| Some(&field[..=field.rfind('.')?])).unwrap_or_default();
        let all = |field: &str| params.texts(&format!("{batch}{field}"));
        let types: Vec<_> = self.orders.type_fields.iter().flat_map(|field| all(field)).collect();
        !types.is_empty() && types.iter().all(|word| is_market_type(word)) && all(TRIGGER).is_empty()
    }
}

fn book(route: &Route, params: &Params<'_>, account: u64) -> u64 {
    let book = route.book.as_ref().map(|book| params.text(book).unwrap_or_else(|| book.clone()));
    xxh3_64_with_seed(book.unwrap_or_default().to_lowercase().as_bytes(), account)
}
