//! Gathers the parts from which a venue's simulator is built, so that each of its files imports them at once.

pub(super) use serde_json::{Value, json};

pub(super) use crate::account::{
    Account, Change, Order, OrderEvent, OrderSpec, Position, Side, Status, StopKind, Trigger, WHOLE_POSITION,
};
pub(super) use crate::common::*;
pub(super) use crate::exchange::json_reply;
pub(super) use crate::json::{decimal, echoing, items, merged, rounded, text, unquoted};
pub(super) use crate::market::{Candle, Instrument, Market, Segment};
pub(super) use crate::meter::Limit;
pub(super) use crate::params::{BARE_LIST, Params};
pub(super) use crate::streams::{MessageContext, OrderFeed, SocketRules, coin_in};
pub(super) use crate::table::*;
pub(super) use crate::time::{DAY_MS, HOUR_MS, MINUTE_MS, iso, parse_iso};
pub(super) use crate::{Request, Response, SECRET, Shape, StreamProtocol};
