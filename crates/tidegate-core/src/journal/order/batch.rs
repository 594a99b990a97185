//! The rules for several operations that are journalled in one transaction. Each is still an operation of its own.

use std::collections::HashSet;

use super::record::{Order, OrderState};
use super::{OrderMachine, SendDecision, Signer, index};
use crate::journal::request::OrderRequest;
use crate::journal::txn::JournalTxn;
use crate::values::names::printable;
use crate::values::{Error, UnixTime};

/// This bounds the size of one transaction. A venue takes far fewer in one request.
const LARGEST_BATCH: usize = 200;

/// One order of a batch.
#[derive(Clone, Debug)]
pub struct BatchMember {
    /// The caller's id for it.
    pub operation: String,
    /// What is to be placed.
    pub request: OrderRequest,
    /// How many such orders the adapter can send in one request. With zero, the batch is refused.
    pub per_request: usize,
    /// Whether the caller has just obeyed [`SendDecision::LookFirst`].
    pub has_looked: bool,
    /// Whether the caller has finished trying to send it.
    pub is_done: bool,
}

impl BatchMember {
    /// A member that is yet to be sent.
    pub fn new(operation: String, request: OrderRequest, per_request: usize) -> BatchMember {
        BatchMember { operation, request, per_request, has_looked: false, is_done: false }
    }
}

impl OrderMachine {
    /// Validates a batch, before anything is stored.
    pub fn check_batch(&self, batch: &[BatchMember]) -> Result<(), Error> {
        if batch.len() > LARGEST_BATCH {
            return Err(Error::invalid(format!(
                "a batch has {LARGEST_BATCH} orders at most, not {}",
                batch.len()
            )));
        }
        let mut seen = HashSet::new();
        for BatchMember { operation, request, per_request, .. } in batch {
            self.check(operation, request)?;
            if !seen.insert(operation) {
                return Err(Error::invalid(format!(
                    "operation `{}` is in the batch twice",
                    printable(operation)
                )));
            }
            if *per_request == 0 {
                let symbol = printable(request.symbol());
                return Err(Error::invalid(format!(
                    "the adapter cannot place {symbol} orders in a batch; place them one at a time"
                )));
            }
        }
        Ok(())
    }

    /// Does what [`begin`](Self::begin) does for each member that is not done, except that members do not wait for each
    /// other. It gives each one's place in the batch, its own order, and the decision. A member that must wait is
    /// journalled as not placed, so that the caller has a true result for it however the wait ends.
    pub fn begin_batch(
        &self,
        txn: &mut JournalTxn,
        batch: &[BatchMember],
        signer: &Signer,
        send_by: UnixTime,
    ) -> Result<Vec<(usize, Order, SendDecision)>, Error> {
        let is_member = |operation: &str| batch.iter().any(|member| member.operation == operation);
        let mut decisions = Vec::new();
        for (at, member) in batch.iter().enumerate().filter(|(_, member)| !member.is_done) {
            let decision = self.begin_beside(txn, member, &is_member, signer, send_by)?;
            let order = match &decision {
                SendDecision::Blocked(other) | SendDecision::BlockedFor(other, _) => {
                    self.hold_back(txn, member, other, signer)?
                }
                SendDecision::Send(order, _)
                | SendDecision::Exists(order)
                | SendDecision::LookFirst(order) => order.clone(),
            };
            decisions.push((at, order, decision));
        }
        Ok(decisions)
    }

    fn hold_back(
        &self,
        txn: &mut JournalTxn,
        member: &BatchMember,
        other: &Order,
        signer: &Signer,
    ) -> Result<Order, Error> {
        let mut record = match self.get(txn, &member.operation)? {
            // Its reason says on whose word it counts as absent, which the next try needs to know.
            Some(order) if order.record.is_only_missing => return Ok(order),
            Some(order) => *order.record,
            None => self.new_record(txn, member, signer, None),
        };
        let reason =
            format!("operation `{}` on this position is {}", printable(other.operation()), other.state());
        record.set_state(OrderState::NotPlaced, Some(reason), txn.now, "a batch");
        index::save(txn, &record)?;
        Ok(Order::of(record))
    }
}
