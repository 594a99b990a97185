//! The rules of the journal: which operation may be tried again, and what became of each order.
//!
//! Each rule is a function over [`Pages`]. A store runs it atomically, and writes what it has put there.

mod entry;
pub(crate) mod evidence;
mod history;
mod hold;
pub(crate) mod order;
mod request;
mod retry;
mod retry_budget;
mod txn;
pub(crate) mod watch;

// The `tidegate` crate exports these as they are, so their public methods are part of its API.
pub use rust_decimal::Decimal;

pub use self::entry::{Case, CaseKind, Resolution};
pub use self::evidence::Miss;
pub use self::history::Note;
pub use self::hold::{Earlier, Hold};
pub use self::order::capabilities::{Capabilities, IdFormat};
pub use self::order::record::{Order, OrderState};
pub use self::order::report::{Setback, Sighting};
pub use self::order::{Leave, News, ORDERS, OrderDesk, Signer};
pub use self::request::{OrderRequest, Side};
pub use self::retry::decision::{Decision, RetryReason, RetryState};
pub use self::retry::{Failure, Presence, RetryRules};
pub use self::retry_budget::RetryBudget;
pub use self::txn::{Pages, Write};
pub use self::watch::{Arrival, Fate};
pub use crate::request::orders::{Asking, Concern, Outgoing, Placing};
pub use crate::spec::orders::{OrderKind, signer_of};

use crate::values::error::Error;
use crate::values::time::Span;

/// How long a finished operation is remembered, unless the caller says otherwise.
const USUAL_KEEP: Span = Span::secs(30 * 86_400);
const LONGEST_ID: usize = 256;

/// Checks an id or another text that the journal keeps. It is taken as it is, spaces and letter case included.
fn checked_id<'a>(noun: &str, id: &'a str) -> Result<&'a str, Error> {
    match id {
        _ if id.trim().is_empty() => Err(Error::invalid(format!("the {noun} is empty"))),
        _ if id.len() > LONGEST_ID => {
            Err(Error::invalid(format!("the {noun} is longer than {LONGEST_ID} bytes")))
        }
        _ if id.contains(char::is_control) => {
            Err(Error::invalid(format!("the {noun} has a control character")))
        }
        _ => Ok(id),
    }
}

/// The text of a journal's file, however an editor has saved it.
pub fn text_of(bytes: &[u8]) -> String {
    crate::spec::document::any_encoding(bytes)
}
