//! Works out which orders a call places or cancels, so that a cancel never overtakes the placement of its order.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::quote::Quote;
use crate::spec::Venue;
use crate::spec::fields::{Fields, Params};
use crate::spec::routes::Route;
use crate::values::{Call, Priority, Span};

impl Venue {
    /// Whether a field of a route's `places` or `cancels` names an instrument, and not one order.
    pub(crate) fn names_an_instrument(&self, field: &str) -> bool {
        self.orders.rejection_key_fields.iter().any(|known| field.ends_with(known))
    }

    /// The sorted hashes of the order ids and instruments in `fields`. An instrument stands for all the orders that
    /// rest in one of its order books.
    pub(crate) fn order_names(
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
                true => order_book(route, params, account),
                false => account,
            };
            names.extend(params.texts(field).iter().map(|name| xxh3_64_with_seed(name.as_bytes(), seed)));
        }
        names.sort_unstable();
        names
    }

    /// Whether the call places only market orders. In a batch, an order's type is in the same item as its id.
    fn executes_at_once(&self, fields: &[String], params: &Params<'_>) -> bool {
        let batch = fields.iter().find_map(|field| Some(&field[..=field.rfind('.')?])).unwrap_or_default();
        let all = |field: &str| params.texts(&format!("{batch}{field}"));
        let types: Vec<_> = self.orders.type_fields.iter().flat_map(|field| all(field)).collect();
        let is_stop = self.orders.trigger_fields.iter().any(|field| !all(field).is_empty());
        !types.is_empty() && types.iter().all(|word| self.orders.is_market_type(word)) && !is_stop
    }
}

impl Quote {
    /// Whether `call` is a cancel that names each of its orders. Unlike a cancel-all, such a cancel can be sent late
    /// without hitting an order that was placed after it.
    pub fn is_named_cancel(&self, call: &Call) -> bool {
        let client_ids = self.route.cancels.iter().filter(|field| !self.venue.names_an_instrument(field));
        let mut fields = client_ids.chain(&self.venue.orders.cancel_ids);
        let params = self.params(call);
        self.priority == Priority::Cancel && fields.any(|field| params.text(field).is_some())
    }

    /// Whether the call cancels by client id or by instrument, and so may refer to an order that has not been sent yet.
    pub fn has_cancel_names(&self) -> bool {
        !self.cancels.is_empty()
    }

    /// Whether the call cancels an order that `placement` places.
    pub fn cancels_order_of(&self, placement: &Quote) -> bool {
        self.cancels_any(&placement.places)
    }

    /// Lets the call wait at least this long, unless its signature expires first.
    pub fn extend_wait(&mut self, wait: Span) {
        self.max_wait = self.max_wait.max(wait);
    }
}

fn order_book(route: &Route, params: &Params<'_>, account: u64) -> u64 {
    let book = route.book.as_ref().map(|book| params.text(book).unwrap_or_else(|| book.clone()));
    xxh3_64_with_seed(book.unwrap_or_default().to_lowercase().as_bytes(), account)
}
