//! The rules of the journal: the durable record that keeps a lost reply from turning into a second order.
//!
//! It has three users. `retry` decides whether a failed operation may be tried again, for `Guard` and `Retry`. `order`
//! turns an operation into at most one order, for `Orders`. `watch` and `hold` follow the orders that a bot sends by
//! itself, and hold back copies. An *operation* is something that the caller wants done once, under an id of its
//! choosing.
//!
//! Each rule is a pure function over a [`JournalTxn`]. A store runs it atomically, and saves what it wrote. A rule
//! fails if a record that it reads is damaged or from a newer version, and then changes nothing.

pub(crate) mod evidence;
mod history;
mod hold;
mod item;
pub(crate) mod order;
mod placement;
mod request;
mod retry;
mod retry_budget;
mod terms;
mod txn;
mod watch;

// The `tidegate` crate exports these as they are, so their public methods are part of its API.
pub use rust_decimal::Decimal;

pub use self::evidence::Miss;
pub use self::history::HistoryEntry;
pub use self::hold::{EarlierOrder, Hold};
pub use self::item::{JournalItem, JournalItemKind, Resolution};
pub use self::order::batch::BatchMember;
pub use self::order::capabilities::{Capabilities, IdFormat};
pub use self::order::edit::{EditDecision, EditRequest};
pub use self::order::record::{Order, OrderState};
pub use self::order::report::{Setback, Sighting};
pub use self::order::{ORDERS, OrderEvent, OrderMachine, SendDecision, Signer, no_such_operation};
pub use self::request::{OrderRequest, Side};
pub use self::retry::decision::{Decision, RetryReason, RetryState};
pub use self::retry::{Failure, Presence, RetryRules};
pub use self::retry_budget::RetryBudget;
pub use self::terms::OrderEdit;
pub use self::txn::{JournalTxn, Write};
pub use self::watch::doubt::Doubt;
pub use self::watch::reports::{LookupResult, OrderReports};
pub use self::watch::search::{SearchPlan, SearchRound};
pub use self::watch::submission::{Delivery, Submission};
pub use crate::request::inquiry::{Inquiry, Lookup};
pub use crate::request::orders::{OrderAction, OutgoingOrder, Placement};
pub use crate::spec::orders::{OrderKind, signer_of};
pub use crate::values::names::text_of;

use crate::values::{Error, Span};

/// How long a finished operation is remembered, unless the caller says otherwise.
const DEFAULT_KEEP: Span = Span::secs(30 * 86_400);
const LONGEST_ID: usize = 256;

/// Validates an id or another name that the journal stores. It is not trimmed, and its letter case matters.
fn checked_id<'a>(noun: &str, id: &'a str) -> Result<&'a str, Error> {
    let problem = match id {
        _ if id.trim().is_empty() => "is empty",
        _ if id.len() > LONGEST_ID => &format!("is longer than {LONGEST_ID} bytes"),
        _ if id.contains(char::is_control) => "has a control character",
        _ => return Ok(id),
    };
    Err(Error::invalid(format!("the {noun} {problem}")))
}
