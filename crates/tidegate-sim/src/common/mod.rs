//! Holds the parts from which a venue's simulator is built, with [`Venue`] at the centre. Binance has its own
//! request handling, because one weight budget governs it, and uses only the helpers here.

mod call;
mod enforcer;
mod error;
pub(crate) mod keys;
mod market_data;
mod order_fields;
mod route;
mod signer;
mod trader;
mod venue;

pub(crate) use self::call::{Call, Handler, Listing, OrderAction, OrderResult, empty_list, parse_batch};
pub(crate) use self::enforcer::Enforcer;
pub(crate) use self::error::{CallError, CallResult};
pub(crate) use self::keys::*;
pub(crate) use self::market_data::*;
pub(crate) use self::order_fields::{OrderFields, is_identifier};
pub(crate) use self::route::{Route, get, post};
pub(crate) use self::signer::Signer;
pub(crate) use self::trader::uuid;
pub(crate) use self::venue::{Venue, VenueRules, VenueState};
