//! Holds the parts from which a venue's simulator is built, with [`Venue`] at the centre.

mod call;
mod enforcer;
pub(crate) mod keys;
mod market_data;
mod order_fields;
mod route;
mod signer;
mod trader;
mod venue;

pub(crate) use self::call::{Call, Handler, Listing, OrderAction, OrderResult, empty_list, parse_batch};
pub(crate) use self::enforcer::{Enforcer, Outcome};
pub(crate) use self::keys::*;
pub(crate) use self::market_data::*;
pub(crate) use self::order_fields::{OrderFields, is_identifier};
pub(crate) use self::route::{Route, by_size, get, post};
pub(crate) use self::signer::Signer;
pub(crate) use self::trader::uuid;
pub(crate) use self::venue::{Venue, VenueRules, VenueState};
pub(crate) use crate::error::{CallError, CallResult};
