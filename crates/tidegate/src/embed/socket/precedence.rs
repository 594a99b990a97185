//! Which of a connection's waiting messages may be sent before an earlier one.

use tidegate_core::{MessageKind, OutboundMessage, Priority, Quote};

use crate::Limiter;

/// What decides a message's place among others that wait.
#[derive(Debug, Default)]
pub struct Precedence {
    /// `None` for a message that is no call.
    quote: Option<Box<Quote>>,
    is_named_cancel: bool,
    may_log_in: bool,
}

impl Precedence {
    pub(super) fn of(outgoing: &OutboundMessage, limiter: &Limiter) -> Precedence {
        let call = match &outgoing.call {
            Ok(call) if outgoing.kind == MessageKind::Call => call.as_ref(),
            _ => None,
        };
        let quote = call.and_then(|call| limiter.quote(call).ok()).map(Box::new);
        let is_named_cancel =
            quote.as_ref().zip(call).is_some_and(|(quote, call)| quote.is_named_cancel(call));
        Precedence { quote, is_named_cancel, may_log_in: outgoing.may_log_in }
    }

    /// `None` for a message that is no call.
    pub fn priority(&self) -> Option<Priority> {
        self.quote.as_ref().map(|quote| quote.priority())
    }

    /// Whether it is a cancel, an exit, a possible exit, or a read that an exit needs.
    pub fn serves_exit(&self) -> bool {
        self.quote.as_ref().is_some_and(|quote| quote.serves_exit())
    }

    /// Whether it is a cancel that names each of its orders.
    pub fn is_named_cancel(&self) -> bool {
        self.is_named_cancel
    }

    /// Whether both are calls with the same priority and the same pools. The limiter admits such calls in the order in
    /// which they ask.
    pub fn shares_lane_with(&self, other: &Precedence) -> bool {
        let both = self.quote.as_ref().zip(other.quote.as_ref());
        both.is_some_and(|(one, other)| one.priority() == other.priority() && one.keys().eq(other.keys()))
    }

    /// Whether it may be sent before an earlier message that has to wait. Only a call that serves an exit may, and
    /// never where the other order would change what the two do.
    pub fn may_overtake(&self, earlier: &Precedence) -> bool {
        let Some(call) = self.quote.as_ref().filter(|call| call.serves_exit()) else { return false };
        let Some(other) = &earlier.quote else { return !earlier.may_log_in };
        match (call.priority(), other.priority()) {
            (Priority::Cancel, Priority::Exit | Priority::Order) => {
                let says_which_orders = self.is_named_cancel || call.has_cancel_names();
                says_which_orders && !call.cancels_order_of(other)
            }
            // A cancel-all that came after an exit would cancel it.
            (Priority::Exit, Priority::Cancel) => earlier.is_named_cancel && !other.cancels_order_of(call),
            (own, others) => own < others,
        }
    }
}
