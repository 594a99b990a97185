//! The steps of placing a batch: journal its orders together, send them in as few requests as the venue allows, and
//! settle each one.

use std::time::Duration;

use tidegate_core::journal::{
    BatchMember, Order, OrderEvent, OrderMachine, OrderState, SendDecision, Setback,
};
use tidegate_core::{Error, Time, UnixTime, Verdict};

use super::{BRIEF_SEARCH, Flows};
use crate::adapter::{Adapter, Errand};
use crate::orders::repository::{OrderRepository, VenueResponse};
use crate::runtime::Urgency;

/// An order that is journalled and must be sent.
struct Outgoing {
    /// Its place in the batch.
    at: usize,
    order: Order,
    deadline: Option<UnixTime>,
}

/// What the members that could not be sent in a round are waiting for.
#[derive(Default)]
struct Obstacles {
    /// The members that need one more look-up, by their places in the batch.
    look_ups: Vec<(usize, Order)>,
    /// Another operation that holds a possible exit, and for how long.
    hold: Option<(Order, Duration)>,
    /// Another operation that holds an entry until it settles.
    unsettled: Option<Order>,
}

impl<A: Adapter> Flows<'_, A> {
    pub(in crate::orders) async fn place_batch(
        &self,
        mut batch: Vec<BatchMember>,
    ) -> Result<Vec<Order>, Error> {
        self.repository.machine.check_batch(&batch)?;
        let may_exit = batch.iter().any(|member| member.request.may_exit());
        let urgency = if may_exit { Urgency::Urgent } else { Urgency::Usual };
        self.look_before_batch(&mut batch, urgency).await?;

        let mut results = vec![None; batch.len()];
        let (mut obstacles, mut unconfirmed) = self.send_round(&mut batch, &mut results, urgency).await?;
        // The caller must learn soon what became of an exit, so the rest of its batch gets no more time than it does.
        let is_brief = batch.iter().any(|member| member.request.is_exit()) && !self.has_own_timeout;
        let search = if is_brief { self.strictly(BRIEF_SEARCH) } else { Flows { ..*self } };
        let mut waited_for = None;
        loop {
            search.refresh_members(&unconfirmed, &mut results).await;
            let Obstacles { look_ups, hold, unsettled } = obstacles;
            let has_cleared = match (hold, unsettled) {
                _ if !look_ups.is_empty() => {
                    for (at, order) in look_ups {
                        results[at] = Some(search.look_again(&mut batch[at], order).await);
                    }
                    true
                }
                (Some((other, length)), _) => search.wait_out(other, length).await.is_ok(),
                (None, Some(other)) => {
                    // The same send holds the batch twice only if its outcome could not be journalled.
                    let send = Some((other.operation().to_owned(), other.sent_at()));
                    std::mem::replace(&mut waited_for, send.clone()) != send
                        && search.wait_for(other).await.is_ok()
                }
                (None, None) => false,
            };
            if !has_cleared {
                break;
            }
            // An error promises that nothing was sent. The members that are left already have the result `not_placed`.
            let Ok(next) = self.send_round(&mut batch, &mut results, urgency).await else { break };
            (obstacles, unconfirmed) = next;
        }

        let mut orders = Vec::new();
        for mut order in results.into_iter().flatten() {
            if !search.time_left().is_zero() {
                order = search.poll_while_pending(order).await;
            }
            orders.push(self.cancel_if_wanted(order).await);
        }
        Ok(orders)
    }

    /// Looks up the orders at these places in the batch. Those for which no time is left are reconciled later, or a
    /// large batch could keep its caller for minutes. Even a timeout of zero leaves a moment for the first ones.
    async fn refresh_members(&self, places: &[usize], results: &mut [Option<Order>]) {
        let clock = &self.repository.journal.clock;
        let end = clock.time() + self.time_left().max(BRIEF_SEARCH).into();
        for &at in places.iter().take_while(|_| clock.time() < end) {
            if let Some(order) = results[at].take() {
                results[at] = Some(self.refresh(order).await);
            }
        }
    }

    /// Makes the look-ups that cannot come after the first send: those that can end in a conflict, and those that an
    /// exit needs before it is sent again.
    async fn look_before_batch(&self, batch: &mut [BatchMember], urgency: Urgency) -> Result<(), Error> {
        let operations: Vec<String> = batch.iter().map(|member| member.operation.clone()).collect();
        let known = self.journal_with(urgency, move |repository| repository.get_each(&operations)).await?;
        let briefly = self.strictly(BRIEF_SEARCH);
        for (member, order) in batch.iter_mut().zip(known) {
            match order {
                Some(order) if self.is_foreign(&order) => drop(self.replay(order).await?),
                Some(order) if member.request.may_exit() && OrderMachine::is_only_missing(&order) => {
                    briefly.look_again(member, order).await;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Looks up a member that was found absent. An entry is left out of the batch if the look-up gets no answer.
    async fn look_again(&self, member: &mut BatchMember, order: Order) -> Order {
        let response = self.query_venue(&order).await;
        let is_excused = member.request.may_exit() || OrderMachine::is_resolved_by_operator(&order);
        let is_answered = response.failure().is_none();
        let recorded = self.record(&order, response).await;
        member.has_looked = recorded.is_ok() && (is_answered || is_excused);
        member.is_done = !member.has_looked;
        recorded.unwrap_or(order)
    }

    /// Journals and sends every member that can go now. It gives what the others wait for, and the places of the
    /// members whose results need a look-up.
    async fn send_round(
        &self,
        batch: &mut [BatchMember],
        results: &mut [Option<Order>],
        urgency: Urgency,
    ) -> Result<(Obstacles, Vec<usize>), Error> {
        let (members, signer, (max_wait, within)) = (batch.to_vec(), self.signer(), self.send_times());
        let begin = move |repository: &OrderRepository| repository.begin_batch(&members, &signer, within);
        let decisions = self.journal_with(urgency, begin).await?;
        let wait_until = self.repository.journal.clock.time() + max_wait.into();

        let (mut outgoing, mut obstacles, mut unconfirmed) = (Vec::new(), Obstacles::default(), Vec::new());
        for (at, order, decision) in decisions {
            batch[at].is_done = matches!(decision, SendDecision::Send(..) | SendDecision::Exists(_));
            results[at] = Some(order);
            match decision {
                SendDecision::Send(order, deadline) => outgoing.push(Outgoing { at, order, deadline }),
                SendDecision::Exists(order) if !order.state().is_settled() => unconfirmed.push(at),
                SendDecision::Exists(_) => {}
                SendDecision::LookFirst(order) => obstacles.look_ups.push((at, order)),
                SendDecision::Blocked(other) => obstacles.unsettled = Some(other),
                SendDecision::BlockedFor(other, hold) => obstacles.hold = Some((other, hold.duration())),
            }
        }
        for chunk in chunks(batch, outgoing) {
            for (Outgoing { at, .. }, order) in chunk.iter().zip(self.send_chunk(&chunk, wait_until).await) {
                // Unlike a single order, one that rests is not looked up, or a ladder would spend the budget for reads.
                let is_trading =
                    order.state() == OrderState::Open && order.request().order_type() == "market";
                if is_trading || matches!(order.state(), OrderState::Pending | OrderState::Rejected) {
                    unconfirmed.push(*at);
                }
                results[*at] = Some(order);
            }
        }
        unconfirmed.sort_by_key(|at| !batch[*at].request.is_exit());
        Ok((obstacles, unconfirmed))
    }

    /// Sends one request, which may wait for budget until `wait_until`, and records each order's result.
    async fn send_chunk(&self, chunk: &[Outgoing], wait_until: Time) -> Vec<Order> {
        let max_wait = (wait_until - self.repository.journal.clock.time()).duration();
        let call = |Outgoing { order, deadline, .. }: &Outgoing| {
            Errand::placement(order.clone(), *deadline, max_wait)
        };
        let calls: Vec<Errand> = chunk.iter().map(call).collect();
        let mut replies = match &calls[..] {
            [only] => vec![self.adapter.place(only).await],
            calls => self.adapter.place_batch(calls).await,
        };
        if replies.len() != calls.len() {
            let cause = format!("the adapter gave {} results for {} orders", replies.len(), calls.len());
            replies = vec![Err(Setback::new(Verdict::Ambiguous, cause)); calls.len()];
        }
        let mut orders = Vec::new();
        for (Outgoing { order, .. }, reply) in chunk.iter().zip(replies) {
            orders.push(self.record_or_assume(order, VenueResponse::Event(OrderEvent::Placed(reply))).await);
        }
        orders
    }
}

/// Divides orders into requests. Exits go first and by themselves, so that they wait for no entry's budget. The orders
/// of one request have the same symbol and params, since several venues state those once for the whole batch.
fn chunks(batch: &[BatchMember], mut outgoing: Vec<Outgoing>) -> Vec<Vec<Outgoing>> {
    outgoing.sort_by_key(|next| (!batch[next.at].request.is_exit(), !batch[next.at].request.may_exit()));
    let mut chunks: Vec<Vec<Outgoing>> = Vec::new();
    for next in outgoing {
        let member = &batch[next.at];
        let has_room = |chunk: &&mut Vec<Outgoing>| {
            let first = &batch[chunk[0].at];
            chunk.len() < first.per_request.min(member.per_request)
                && first.request.is_exit() == member.request.is_exit()
                && first.request.symbol() == member.request.symbol()
                && first.request.params().eq(member.request.params())
        };
        match chunks.iter_mut().find(has_room) {
            Some(chunk) => chunk.push(next),
            None => chunks.push(vec![next]),
        }
    }
    chunks
}
