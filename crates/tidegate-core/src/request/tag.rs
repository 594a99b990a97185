//! The ids that the audit log shows for a call. They are read from the request when it is priced.

use serde::Serialize;

use super::quote::Quote;
use crate::spec::fields::Fields;
use crate::values::Call;
use crate::values::names::printable;

const MOST_ORDER_IDS: usize = 50;

/// The ids by which a call can be found in the audit log.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Tag {
    request_id: String,
    client_order_ids: Vec<String>,
}

impl Quote {
    /// Attaches the ids for the audit log. `call` must be the call that this quote was made from.
    pub fn tag(&mut self, request_id: String, call: &Call) {
        let params = self.params(call);
        // A cancel can also select orders by their instrument, which is not an order id.
        let is_id = |field: &&String| !self.venue.names_an_instrument(field);
        let fields = self.route.places.iter().chain(&self.route.cancels).filter(is_id);
        let ids = fields.flat_map(|field| params.texts(field)).take(MOST_ORDER_IDS).map(|id| printable(&id));
        self.tag = Some(Box::new(Tag { request_id, client_order_ids: ids.collect() }));
    }

    /// The call's id in the audit log, if there is one.
    pub fn request_id(&self) -> Option<&str> {
        Some(&self.tag.as_ref()?.request_id)
    }
}
